//! Writes a group as a kernel and its arguments.
//!
//! `y = 2 * x; y.sum()` becomes the nodes `array0[i]`, `scalar0` and their product, with one sink that stores the
//! product and one that folds it. If `y` has been dropped, the first sink is left out.

use std::borrow::Cow;

use ndfuse_types::{DType, Flags, Number, Op, Scalar};
use rustc_hash::FxHashMap;

use super::expand::{Input, Sight, constant, input, is_whole, pieces, whole};
use super::inline::{Role, inlined};
use super::{BaseId, Entry, Group, Plan};
use crate::array::{Dims, Layout, View};
use crate::backend::Shift;
use crate::bytecode::{Action, Axes, Fold, Operand};
use crate::kernel::{Addresses, Builder, Expr, FoldOrder, Kernel, Node, Sink, Site, Value, Window};

/// The position that a draw's call is said to have among its inputs.
const CALL: usize = usize::MAX;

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
    pub addresses: Addresses,
    /// It must run for its warnings, even if it has no sink.
    pub checks: bool,
    /// The entry that each scalar comes from, and its position there.
    scalar_places: Vec<(usize, usize)>,
    /// The entry that each node, and each sink, comes from.
    node_entries: Vec<usize>,
    sink_entries: Vec<usize>,
}

impl Lowered {
    /// Fits it to another batch with the same plan key, in which each base's views have moved by these many bytes.
    #[inline]
    pub fn refit(&mut self, entries: &[Entry], moved: impl Fn(BaseId) -> isize) {
        for (scalar, &(entry, position)) in self.scalars.iter_mut().zip(&self.scalar_places) {
            *scalar = scalar_at(&entries[entry], position);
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

#[inline]
fn scalar_at(Entry { instruction, .. }: &Entry, position: usize) -> Scalar {
    match (instruction.inputs.get(position), instruction.action) {
        (Some(Operand::Scalar(scalar)), _) => *scalar,
        (None, Action::Random { call, .. }) => Scalar::new(DType::U64, Number::Int(call.into())),
        _ => unreachable!("the entry has a scalar there"),
    }
}

/// A view that the kernel has touched, and what it holds by now.
struct Cell<'a> {
    base: BaseId,
    layout: Cow<'a, Layout>,
    window: Option<usize>,
    value: Value,
    argument: Option<usize>,
    writer: Option<usize>,
}

struct Lowering<'p, 'a> {
    plan: &'p Plan<'a>,
    lowered: Lowered,
    /// Views of arrays in memory, and of inlined values.
    cells: Vec<Cell<'a>>,
    inlined_cells: Vec<Cell<'a>>,
    /// The window of the piece that is being written.
    window: Option<usize>,
    known_nodes: FxHashMap<(Node, Option<usize>), Value>,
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
        lowered.checks = roots.iter().any(|&root| self.roles[root] == Role::Checked);
        lowered.kernel.nodes.reserve(nodes);
        lowered.node_entries.reserve(nodes);
        let known_nodes = FxHashMap::with_capacity_and_hasher(nodes, Default::default());
        let (inlined_cells, exponents) = (Vec::with_capacity(nodes / 2), FxHashMap::default());
        let mut lowering = Lowering { plan: self, lowered, cells, inlined_cells, window: None, known_nodes, exponents };
        for &root in roots {
            let (value, entry) = (lowering.compute(root, None), &self.batch.entries[root]);
            let (base, out) = (self.batch.links[root].out, &entry.instruction.out.layout);
            if let Action::Fold { fold, .. } = entry.instruction.action {
                let argument = lowering.argument(base, out.broadcast(self.groups[group].shape), root);
                lowering.sink(argument, value, Some(fold), root, true);
            } else if let Some(cell) = find(&mut lowering.cells, base, out, None) {
                (cell.value, cell.writer) = (value, Some(root));
            } else {
                let (layout, writer) = (Cow::Borrowed(out), Some(root));
                lowering.cells.push(Cell { base, layout, window: None, value, argument: None, writer });
            }
        }
        for cell in std::mem::take(&mut lowering.cells) {
            let life = self.lives[cell.base];
            if let Some(root) = cell.writer.filter(|_| life.kept || life.last_read > group) {
                let shared = cell.argument.filter(|_| self.groups[group].shift.is_none());
                let argument = shared.unwrap_or_else(|| lowering.argument(cell.base, cell.layout.into_owned(), root));
                let overwrites = cell.argument.is_none() && self.batch.entries[root].instruction.out.covers_base();
                lowering.sink(argument, cell.value, None, root, overwrites);
            }
        }
        lowering.lowered
    }
}

fn find<'c, 'a>(
    cells: &'c mut [Cell<'a>],
    base: BaseId,
    layout: &Layout,
    window: Option<usize>,
) -> Option<&'c mut Cell<'a>> {
    cells.iter_mut().find(|cell| cell.base == base && cell.window == window && cell.layout.same_elements(layout))
}

impl Builder for Lowering<'_, '_> {
    /// The entry.
    type Source = usize;

    fn kernel(&self) -> &Kernel {
        &self.lowered.kernel
    }

    fn node(&mut self, expr: Expr, dtype: DType, raises: Flags, at: usize) -> Value {
        let node = Node { expr, dtype, watch: raises & self.plan.batch.entries[at].origin.watch };
        let window = self.window.filter(|_| !matches!(expr, Expr::Scalar(_)));
        *self.known_nodes.entry((node, window)).or_insert_with(|| {
            self.lowered.kernel.nodes.push(node);
            self.lowered.node_entries.push(at);
            self.lowered.node_entries.len() - 1
        })
    }
}

impl<'a> Lowering<'_, 'a> {
    /// The value that an entry writes, or that it folds.
    fn compute(&mut self, at: usize, sight: Option<Sight<'_>>) -> Value {
        let batch = &self.plan.batch;
        let entry: &'a Entry = &batch.entries[at];
        let (instruction, mut bases) = (&entry.instruction, batch.links[at].reads.iter().copied());
        match instruction.action {
            Action::Range if sight.is_none() => return self.node(Expr::Index, DType::I64, Flags::NONE, at),
            Action::Range => return self.position(at, sight),
            Action::Random { distribution, .. } => {
                let (position, scalars) = (self.position(at, sight), self.lowered.kernel.nodes.len());
                [CALL, 0, 1, instruction.inputs.len() - 1].into_iter().for_each(|place| _ = self.new_scalar(at, place));
                let draw = Expr::Draw { distribution, position, scalars };
                return self.node(draw, instruction.out.dtype(), Flags::NONE, at);
            }
            Action::Gather => {
                let mut reads = batch.reads(at);
                let [(base, source), (of_indices, indices)] =
                    [(); 2].map(|()| reads.next().expect("it has two inputs"));
                let position = self.input(of_indices, indices, at, sight);
                return self.gather(base, &source.layout, position, at);
            }
            _ => {}
        }
        self.instruction(instruction.action, instruction.out.dtype(), at, |this, position| {
            match &instruction.inputs[position] {
                Operand::Array(view) => this.input(bases.next().expect("each array has a base"), view, at, sight),
                Operand::Scalar(scalar) => this.scalar(scalar.dtype(), at, position),
            }
        })
    }

    fn scalar(&mut self, dtype: DType, at: usize, position: usize) -> Value {
        let exponent = self.plan.batch.entries[at].whole_exponent().filter(|_| position == 1);
        let known = match exponent {
            Some(whole) => self.exponents.get(&(whole, dtype)).copied(),
            None => self.lowered.scalar_places.iter().rposition(|&place| place == (at, position)),
        };
        if let Some(number) = known {
            return self.node(Expr::Scalar(number), dtype, Flags::NONE, at);
        }
        self.exponents.extend(exponent.map(|whole| ((whole, dtype), self.lowered.scalars.len())));
        self.new_scalar(at, position)
    }

    fn new_scalar(&mut self, at: usize, position: usize) -> Value {
        let scalar = scalar_at(&self.plan.batch.entries[at], position);
        self.lowered.scalars.push(scalar);
        self.lowered.scalar_places.push((at, position));
        self.node(Expr::Scalar(self.lowered.scalars.len() - 1), scalar.dtype(), Flags::NONE, at)
    }

    /// The position of the present element in an entry's output, which is dense.
    fn position(&mut self, at: usize, sight: Option<Sight<'_>>) -> Value {
        let layout = sight.map_or(&self.plan.batch.entries[at].instruction.out.layout, |sight| sight.view);
        self.lowered.addresses.positions.push(Layout { dtype: DType::I64, ..layout.clone() });
        self.node(Expr::Position(self.lowered.addresses.positions.len() - 1), DType::I64, Flags::NONE, at)
    }

    fn gather(&mut self, base: BaseId, source: &Layout, position: Value, at: usize) -> Value {
        let first = Layout { offset: source.offset, ..Layout::dense(source.dtype, &[]) };
        let argument = self.argument(base, first.broadcast(&self.lowered.shape), at);
        self.lowered.addresses.sources.push((argument, Layout { offset: 0, ..source.clone() }));
        self.node(Expr::Gather(argument, position), source.dtype, Flags::NONE, at)
    }

    fn input(&mut self, base: BaseId, view: &'a View, at: usize, sight: Option<Sight<'_>>) -> Value {
        if let Some(input) = constant(&self.plan.batch, &self.plan.roles, base) {
            return self.compute(input, None);
        }
        match input(&self.plan.batch.entries[at], view, sight).expect("what cannot be expanded is stored") {
            Input::Strided(layout) => self.read(base, layout, at),
            Input::ByPosition(source) => {
                let position = self.position(at, sight);
                self.gather(base, &source, position, at)
            }
        }
    }

    fn read(&mut self, base: BaseId, layout: Cow<'a, Layout>, at: usize) -> Value {
        let (parts, window) = (inlined(&self.plan.batch, &self.plan.roles, base), self.window);
        let cells = if parts.is_empty() { &mut self.cells } else { &mut self.inlined_cells };
        if let Some(cell) = find(cells, base, &layout, window) {
            return cell.value;
        }
        if parts.is_empty() {
            let argument = self.argument(base, layout.clone().into_owned(), at);
            let value = self.node(Expr::Load(argument), layout.dtype, Flags::NONE, at);
            self.cells.push(Cell { base, layout, window, value, argument: Some(argument), writer: None });
            return value;
        }
        let ranges = window.map_or_else(|| whole(&layout.shape), |own| self.lowered.addresses.windows[own].clone());
        let sight = Sight { view: &layout, window: &ranges };
        let value = match parts {
            &[only] => self.compute(only, sight.of(&self.plan.batch.entries[only])),
            _ => self.join(parts, sight, None),
        };
        self.inlined_cells.push(Cell { base, layout, window, value, argument: None, writer: None });
        value
    }

    /// Lays the pieces of a value that was written in parts on top of an earlier piece, if there is one.
    fn join(&mut self, parts: &[usize], sight: Sight<'_>, mut earlier: Option<Value>) -> Value {
        let (batch, outer) = (&self.plan.batch, self.window);
        let pieces = pieces(batch, parts, sight).expect("what cannot be expanded is stored");
        for (part, window) in &pieces {
            let (entry, own) = (&batch.entries[*part], Some(Sight { window, ..sight }));
            if pieces.len() == 1 && earlier.is_none() && self.is_present_window(window) {
                return self.compute(*part, own);
            }
            // The pieces of a roll of a roll are laid once, not copied again.
            if let (Action::Map(Op::Copy, _), Some((base, view))) =
                (entry.instruction.action, batch.reads(*part).next())
                && let inner @ [_, _, ..] = inlined(batch, &self.plan.roles, base)
                && view.dtype() == entry.instruction.out.dtype()
                && let Some(Input::Strided(layout)) = input(entry, view, own)
                && !self.is_present_window(window)
            {
                earlier = Some(self.join(inner, Sight { view: &layout, window }, earlier));
                continue;
            }
            let number = self.lowered.addresses.windows.len();
            self.lowered.addresses.windows.push(window.clone());
            self.window = Some(number);
            let value = self.compute(*part, own);
            self.window = outer;
            let piece = Expr::Piece(number, [value, earlier.unwrap_or(value)]);
            earlier = Some(self.node(piece, sight.view.dtype, Flags::NONE, *part));
        }
        earlier.expect("the parts cover the value")
    }

    fn is_present_window(&self, window: &Window) -> bool {
        let windows = &self.lowered.addresses.windows;
        self.window.map_or_else(|| is_whole(window, &self.lowered.shape), |own| windows[own] == *window)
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
