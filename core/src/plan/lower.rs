//! Writes a group as a kernel and its arguments.

use ndfuse_types::{DType, Flags, Op, Scalar};
use rustc_hash::FxHashMap;

use super::inline::inlined;
use super::{BaseId, Entry, Group, Plan};
use crate::array::{Dims, Layout, View};
use crate::backend::Shift;
use crate::bytecode::{Action, Axes, Fold, Operand};
use crate::kernel::{Expr, FoldOrder, Kernel, Node, Sink, Site, Value};

pub(crate) struct Argument {
    pub base: BaseId,
    pub layout: Layout,
    /// The first entry that needs it.
    pub entry: usize,
    pub written: bool,
    /// Nothing that the base held before is read or survives.
    pub overwritten: bool,
    /// The base exists only inside the launch.
    pub local: bool,
}

#[derive(Default)]
pub(crate) struct Lowered {
    pub kernel: Kernel,
    pub arguments: Vec<Argument>,
    pub scalars: Vec<Scalar>,
    pub shape: Dims<usize>,
    pub folded: Axes,
    pub order: Option<FoldOrder>,
    pub shift: Option<Shift>,
    /// The entry that each scalar comes from, and its position there.
    scalar_places: Vec<(usize, usize)>,
    /// The entry that each node, and each sink, comes from.
    node_entries: Vec<usize>,
    sink_entries: Vec<usize>,
}

impl Lowered {
    /// Fits it to another batch with the same outline, in which each base's views have moved by these many bytes.
    #[inline]
    pub fn refit(&mut self, entries: &[Entry], moved: impl Fn(BaseId) -> isize) {
        for (scalar, &(entry, position)) in self.scalars.iter_mut().zip(&self.scalar_places) {
            match entries[entry].instruction.inputs[position] {
                Operand::Scalar(value) => *scalar = value,
                Operand::Array(_) => unreachable!("the outlines agree"),
            }
        }
        for Argument { base, layout, .. } in &mut self.arguments {
            layout.offset += moved(*base) >> layout.dtype.size().trailing_zeros();
        }
    }

    /// The entry behind a site, and whether the site is only one of its casts.
    pub fn blame(&self, site: Site) -> (usize, bool) {
        match site {
            Site::Node(node) => (self.node_entries[node], matches!(self.kernel.nodes[node].expr, Expr::Cast(_))),
            Site::Sink(sink) => (self.sink_entries[sink], false),
        }
    }
}

/// A view that the kernel has touched, and what it holds by now.
struct Cell<'a> {
    base: BaseId,
    view: &'a View,
    value: Value,
    argument: Option<usize>,
    writer: Option<usize>,
}

struct Lowering<'p, 'a> {
    plan: &'p Plan<'a>,
    lowered: Lowered,
    cells: Vec<Cell<'a>>,
    known_nodes: FxHashMap<Node, Value>,
    known_entries: FxHashMap<usize, Value>,
    /// The scalar that holds each whole exponent.
    exponents: FxHashMap<(u8, DType), usize>,
}

impl<'a> Plan<'a> {
    /// The kernel for these roots of a group. It stores only what is read later.
    pub fn lower(&self, group: usize, roots: &[usize]) -> Lowered {
        // An operation brings about one scalar or load with it.
        let nodes = 2 * self.groups[group].operations;
        let (mut lowered, cells) = (Lowered::default(), Vec::with_capacity(self.groups[group].accesses.len()));
        let Group { shape, folded, shift, .. } = self.groups[group];
        (lowered.shape, lowered.folded, lowered.shift) = (shape.into(), folded.unwrap_or(Axes::NONE), shift);
        lowered.order = self.groups[group].order.clone();
        lowered.kernel.nodes.reserve(nodes);
        lowered.node_entries.reserve(nodes);
        let known_nodes = FxHashMap::with_capacity_and_hasher(nodes, Default::default());
        let known_entries = FxHashMap::with_capacity_and_hasher(nodes / 2, Default::default());
        let mut lowering =
            Lowering { plan: self, lowered, cells, known_nodes, known_entries, exponents: FxHashMap::default() };
        for &root in roots {
            let (value, entry) = (lowering.compute(root), &self.batch.entries[root]);
            let (base, out) = (self.batch.links[root].out, &entry.instruction.out);
            if let Action::Fold { fold, .. } = entry.instruction.action {
                let argument = lowering.argument(base, out.layout.broadcast(self.groups[group].shape), root);
                lowering.sink(argument, value, Some(fold), root, true);
            } else if let Some(cell) = lowering.cell(base, out) {
                (cell.value, cell.writer) = (value, Some(root));
            } else {
                lowering.cells.push(Cell { base, view: out, value, argument: None, writer: Some(root) });
            }
        }
        for cell in std::mem::take(&mut lowering.cells) {
            let life = self.lives[cell.base];
            if let Some(root) = cell.writer.filter(|_| life.kept || life.last_read > group) {
                let shared = cell.argument.filter(|_| self.groups[group].shift.is_none());
                let argument = shared.unwrap_or_else(|| lowering.argument(cell.base, cell.view.layout.clone(), root));
                lowering.sink(argument, cell.value, None, root, cell.argument.is_none() && cell.view.covers_base());
            }
        }
        lowering.lowered
    }
}

impl<'a> Lowering<'_, 'a> {
    /// The value that an entry writes, or that it folds.
    fn compute(&mut self, at: usize) -> Value {
        let batch = &self.plan.batch;
        let instruction = &batch.entries[at].instruction;
        let mut bases = batch.links[at].reads.iter();
        let mut values = [0; 3];
        for (position, input) in instruction.inputs.iter().enumerate() {
            let value = match input {
                Operand::Array(view) => self.read(*bases.next().expect("each array has a base"), view, at),
                Operand::Scalar(scalar) => self.scalar(*scalar, at, position),
            };
            let value = match instruction.action {
                Action::Map(_, signature) => self.cast(value, signature.inputs[position], at),
                Action::Fold { dtype, .. } => self.cast(value, dtype, at),
                _ => value,
            };
            values[position..if position == 0 { 3 } else { position + 1 }].fill(value);
        }
        let result = match instruction.action {
            Action::Fold { .. } => return values[0],
            Action::Map(Op::Copy | Op::Positive, _) => values[0],
            Action::Map(op, signature) => {
                self.node(Expr::Apply(op, values), signature.output, op.raises(op.computes_in(&signature)), at)
            }
            Action::Range => self.node(Expr::Index, DType::I64, Flags::NONE, at),
            action => unreachable!("{action:?} has no kernel"),
        };
        self.cast(result, instruction.out.dtype(), at)
    }

    fn scalar(&mut self, scalar: Scalar, at: usize, position: usize) -> Value {
        let exponent = self.plan.batch.entries[at].whole_exponent().filter(|_| position == 1);
        let number = self.lowered.scalars.len();
        let shared = exponent.map_or(number, |whole| *self.exponents.entry((whole, scalar.dtype())).or_insert(number));
        if shared == number {
            self.lowered.scalars.push(scalar);
            self.lowered.scalar_places.push((at, position));
        }
        self.node(Expr::Scalar(shared), scalar.dtype(), Flags::NONE, at)
    }

    fn read(&mut self, base: BaseId, view: &'a View, at: usize) -> Value {
        if let Some(input) = inlined(&self.plan.batch, &self.plan.roles, base) {
            let value = self.known_entries.get(&input).copied().unwrap_or_else(|| self.compute(input));
            self.known_entries.insert(input, value);
            return value;
        }
        if let Some(cell) = self.cell(base, view) {
            return cell.value;
        }
        let argument = self.argument(base, view.layout.clone(), at);
        let value = self.node(Expr::Load(argument), view.dtype(), Flags::NONE, at);
        self.cells.push(Cell { base, view, value, argument: Some(argument), writer: None });
        value
    }

    fn cell(&mut self, base: BaseId, view: &View) -> Option<&mut Cell<'a>> {
        self.cells.iter_mut().find(|cell| cell.base == base && cell.view.layout.same_elements(&view.layout))
    }

    fn cast(&mut self, value: Value, to: DType, at: usize) -> Value {
        let from = self.lowered.kernel.nodes[value].dtype;
        if from == to { value } else { self.node(Expr::Cast(value), to, from.cast_raises(to), at) }
    }

    fn node(&mut self, expr: Expr, dtype: DType, raises: Flags, at: usize) -> Value {
        let node = Node { expr, dtype, watch: raises & self.plan.batch.entries[at].origin.watch };
        *self.known_nodes.entry(node).or_insert_with(|| {
            self.lowered.kernel.nodes.push(node);
            self.lowered.node_entries.push(at);
            self.lowered.node_entries.len() - 1
        })
    }

    fn argument(&mut self, base: BaseId, layout: Layout, entry: usize) -> usize {
        self.lowered.kernel.args.push(layout.dtype);
        let local = self.plan.lives[base].local;
        self.lowered.arguments.push(Argument { base, layout, entry, written: false, overwritten: false, local });
        self.lowered.arguments.len() - 1
    }

    fn sink(&mut self, arg: usize, value: Value, fold: Option<Fold>, at: usize, overwrites: bool) {
        let raises = fold.map_or(Flags::NONE, |fold| fold.raises(self.lowered.kernel.nodes[value].dtype));
        let watch = raises & self.plan.batch.entries[at].origin.watch;
        self.lowered.kernel.sinks.push(Sink { arg, value, fold, watch });
        self.lowered.sink_entries.push(at);
        let argument = &mut self.lowered.arguments[arg];
        (argument.written, argument.overwritten) = (true, overwrites);
    }
}
