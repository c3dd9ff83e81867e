//! A kernel as steps on tiles, for one pattern of access to its arguments.
//!
//! A tile is done in four parts: packed arguments are gathered into slots, the steps run, folds take their values,
//! and packed results are scattered. Steps form segments, each of which the emitter can make into one loop. Between
//! segments, `fetches` bring in the values that have addresses of their own.

mod fetches;

use std::ops::Range;

use fetches::Piece;
pub use fetches::{Fetch, Fetched};
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Expr, Kernel, Value};
use ndfuse_core::{DType, Flags, Op};
use ndfuse_tiles::{Folder, MapLoop, arg_folder, cast_loop, map_loop, reduce_folder, scan_folder};

use crate::jit;
use crate::sums::is_float_sum;
use crate::terms::terms_of;

/// How the steps reach an argument's part of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Where it is: its rows are contiguous.
    Direct,
    /// Where it is: each row is one element.
    Repeated,
    /// Through a slot.
    Packed,
    /// From a slot, round the caches: its rows are contiguous, and it is only written.
    Streamed,
}

/// The position of an operand in [`Program::operands`]. The kernel's arguments come first.
pub type OperandId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Arg(Access),
    Scalar(usize),
    /// Room for one tile in the thread's scratch memory.
    Slot(usize),
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub home: Home,
    pub dtype: DType,
    /// The last step that reads it. `usize::MAX` if it must outlast the steps.
    pub last_use: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Apply(Op, DType),
    /// From the first type to the second. Between equal types it is a copy.
    Cast(DType, DType),
}

impl Work {
    /// What computes a node, and from which others. `None` if it is loaded or fetched.
    pub fn of(kernel: &Kernel, value: Value) -> Option<(Work, [Value; 3])> {
        let dtype = |value: Value| kernel.nodes[value].dtype;
        match kernel.nodes[value].expr {
            Expr::Cast(input) => Some((Work::Cast(dtype(input), dtype(value)), [input; 3])),
            Expr::Apply(op, inputs) => Some((Work::Apply(op, dtype(inputs[op.promoted_operands().start])), inputs)),
            _ => None,
        }
    }
}

pub struct Step {
    pub work: Work,
    pub run: MapLoop,
    inputs: [OperandId; 3],
    pub out: OperandId,
    /// It saves an argument that a later step overwrites, so that the steps after it can be run again.
    pub is_backup: bool,
    pub node: Value,
    /// It runs only on the part of a tile that lies in this window.
    pub window: Option<usize>,
    pub raises: Flags,
    pub watch: Flags,
}

impl Step {
    pub fn inputs(&self) -> &[OperandId] {
        &self.inputs[..if let Work::Apply(op, _) = self.work { op.arity() } else { 1 }]
    }

    /// The inputs, padded as a [`MapLoop`] takes them.
    pub fn padded_inputs(&self) -> [OperandId; 3] {
        self.inputs
    }
}

pub struct Segment {
    pub steps: Range<usize>,
    /// The bytes in a lane of its machine code. `None` if the emitter does not know its steps.
    pub width: Option<usize>,
}

pub struct FoldStep {
    pub sink: usize,
    pub arg: usize,
    pub folder: Folder,
    pub values: OperandId,
    /// Where a scan puts its running totals.
    pub totals: Option<OperandId>,
    /// It is a float sum.
    pub is_sum: bool,
    /// Its values are computed into a slot, which may as well lie where terms are collected.
    pub is_computed: bool,
    /// It is a float sum of values that the last segment computes, which machine code may add up in registers.
    pub sums_lanes: bool,
    /// The kernel with which a float sum gets its terms again, if it overflows.
    pub terms: Option<Kernel>,
    pub watch: Flags,
}

#[derive(Default)]
pub struct Program {
    pub operands: Vec<Operand>,
    pub slots: usize,
    /// Arguments, each with the operand that it is gathered into or scattered from.
    pub gathers: Vec<(usize, OperandId)>,
    pub scatters: Vec<(usize, OperandId)>,
    /// The operand that holds the kernel's index.
    pub index: Option<OperandId>,
    /// In the order in which they run.
    pub fetches: Vec<Fetch>,
    /// For each value in pieces, the operand that the pieces are written through, and the one that is read.
    pub joins: Vec<[OperandId; 2]>,
    pub steps: Vec<Step>,
    pub segments: Vec<Segment>,
    pub folds: Vec<FoldStep>,
    /// The exceptions that anyone wants to hear of, or that have a sum added again.
    pub watched: Flags,
    /// It overwrites an argument that it reads, so a part cannot be run twice.
    pub updates: bool,
    /// Time for one element, in additions, roughly.
    pub cost: usize,
}

const TO_THE_END: usize = usize::MAX;
const UNPLACED: OperandId = usize::MAX;

/// A kernel, how its arguments are reached, and the window of each node.
type Given<'a> = (&'a Kernel, &'a [Access], &'a [Option<usize>]);

impl Program {
    pub fn new(kernel: &Kernel, accesses: &[Access]) -> Program {
        let mut program = Program::default();
        for (&dtype, &access) in kernel.args.iter().zip(accesses) {
            program.add_operand(Home::Arg(access), dtype, TO_THE_END);
        }
        let windows = kernel.windows();
        let mut places = program.place_leaves(kernel, accesses, &windows);
        program.add_nodes((kernel, accesses, &windows), None, &mut places);
        program.add_sinks(kernel, accesses, &places);
        program.cut_segments();
        program.assign_slots();
        program.confine_lane_sums();
        let watches = kernel.nodes.iter().map(|node| node.watch).chain(kernel.sinks.iter().map(|sink| sink.watch));
        program.watched = watches.fold(Flags::NONE, |all, watch| all | watch);
        if program.folds.iter().any(|fold| fold.terms.is_some()) {
            program.watched |= Flags::OVERFLOW;
        }
        program.updates = kernel.sinks.iter().any(|sink| kernel.loads(sink.arg));
        let step_cost = |step: &Step| if let Work::Apply(op, _) = step.work { op.cost() as usize } else { 1 };
        program.cost = program.steps.iter().map(step_cost).sum::<usize>()
            + kernel.args.len()
            + program.fetches.iter().map(Fetch::cost).sum::<usize>()
            + 2 * (program.gathers.len() + program.scatters.len() + program.folds.len());
        program
    }

    fn add_operand(&mut self, home: Home, dtype: DType, last_use: usize) -> OperandId {
        self.operands.push(Operand { home, dtype, last_use });
        self.operands.len() - 1
    }

    /// A slot that nothing else ever uses.
    fn own_slot(&mut self, dtype: DType) -> OperandId {
        self.slots += 1;
        self.add_operand(Home::Slot(self.slots - 1), dtype, TO_THE_END)
    }

    /// A slot that `assign_slots` chooses.
    fn temporary(&mut self, dtype: DType) -> OperandId {
        self.add_operand(Home::Slot(usize::MAX), dtype, self.steps.len())
    }

    fn push(&mut self, work: Work, inputs: [OperandId; 3], out: OperandId, node: Value) -> &mut Step {
        let (run, raises) = match work {
            Work::Apply(op, dtype) => (map_loop(op, dtype).expect("the kernel is well typed"), op.raises(dtype)),
            Work::Cast(from, to) => (cast_loop(from, to), from.cast_raises(to)),
        };
        for input in inputs {
            self.operands[input].last_use = self.operands[input].last_use.max(self.steps.len());
        }
        self.steps.push(Step {
            work,
            run,
            inputs,
            out,
            is_backup: false,
            node,
            window: None,
            raises,
            watch: Flags::NONE,
        });
        self.steps.last_mut().expect("a step was just added")
    }

    fn copy(&mut self, from: OperandId, to: OperandId, node: Value) -> &mut Step {
        let dtype = self.operands[from].dtype;
        self.push(Work::Cast(dtype, dtype), [from; 3], to, node)
    }

    /// The operand of each node that is not computed.
    fn place_leaves(&mut self, kernel: &Kernel, accesses: &[Access], windows: &[Option<usize>]) -> Vec<OperandId> {
        let computed = kernel.nodes.iter().filter(|node| !node.expr.inputs().is_empty()).count();
        let needs_backups = computed > 1 || kernel.sinks.len() > 1;
        let mut places = vec![UNPLACED; kernel.nodes.len()];
        for (value, node) in kernel.nodes.iter().enumerate() {
            places[value] = match node.expr {
                Expr::Load(arg) if accesses[arg] == Access::Packed && windows[value].is_some() => continue,
                Expr::Load(arg) if accesses[arg] == Access::Packed => {
                    let slot = self.own_slot(node.dtype);
                    self.gathers.push((arg, slot));
                    slot
                }
                Expr::Load(arg) if needs_backups && kernel.sinks.iter().any(|sink| sink.arg == arg) => {
                    let backup = self.temporary(node.dtype);
                    self.copy(arg, backup, value).is_backup = true;
                    backup
                }
                Expr::Load(arg) => arg,
                Expr::Scalar(scalar) => self.add_operand(Home::Scalar(scalar), node.dtype, TO_THE_END),
                Expr::Index => {
                    let slot = self.index.unwrap_or_else(|| self.own_slot(node.dtype));
                    *self.index.insert(slot)
                }
                _ => continue,
            };
        }
        places
    }

    /// Adds the nodes of a window, and the stores that need no scatter. A node is computed straight into its first
    /// store. A piece's value is computed into the slot of the whole.
    fn add_nodes(&mut self, given: Given<'_>, piece: Option<Piece>, places: &mut [OperandId]) {
        let ((kernel, accesses, windows), window) = (given, piece.map(|piece| piece.window));
        let own = || kernel.nodes.iter().enumerate().filter(|&(value, _)| windows[value] == window);
        // Fetches come as early as they can, so that they cut no segment in two.
        own().for_each(|(value, _)| self.add_fetch(given, value, piece, places));
        for (value, node) in own() {
            self.add_fetch(given, value, piece, places);
            let stores = kernel.sinks.iter().filter(|sink| sink.value == value && sink.fold.is_none());
            let mut targets = stores.map(|sink| sink.arg).filter(|&arg| accesses[arg] == Access::Direct);
            if let Some((work, inputs)) = Work::of(kernel, value) {
                let whole = piece.filter(|piece| piece.value == value).map(|piece| piece.slot);
                places[value] = whole.or_else(|| targets.next()).unwrap_or_else(|| self.temporary(node.dtype));
                let step = self.push(work, inputs.map(|input| places[input]), places[value], value);
                (step.watch, step.window) = (node.watch, window);
            }
            targets.for_each(|target| _ = self.copy(places[value], target, value));
        }
    }

    fn add_sinks(&mut self, kernel: &Kernel, accesses: &[Access], places: &[OperandId]) {
        for (number, sink) in kernel.sinks.iter().enumerate() {
            let (mut values, dtype) = (places[sink.value], kernel.nodes[sink.value].dtype);
            let direct = accesses[sink.arg] == Access::Direct;
            let repeats = matches!(self.operands[values].home, Home::Scalar(_) | Home::Arg(Access::Repeated));
            if repeats && (sink.fold.is_some() || accesses[sink.arg] == Access::Streamed) {
                let spread = self.temporary(dtype);
                self.copy(std::mem::replace(&mut values, spread), spread, sink.value);
            }
            match sink.fold {
                None if direct => continue,
                None => self.scatters.push((sink.arg, values)),
                Some(fold) => {
                    let scans = matches!(fold, Fold::Scan(_));
                    let totals = scans.then(|| if direct { sink.arg } else { self.own_slot(dtype) });
                    self.scatters.extend(totals.filter(|_| !direct).map(|totals| (sink.arg, totals)));
                    let folder = folder(fold, dtype);
                    self.folds.push(FoldStep {
                        sink: number,
                        arg: sink.arg,
                        folder,
                        values,
                        totals,
                        is_sum: is_float_sum(fold, dtype),
                        is_computed: matches!(self.operands[values].home, Home::Slot(_))
                            && self.steps.iter().any(|step| step.out == values),
                        sums_lanes: fold == Fold::Reduce(Op::Add) && matches!(dtype, DType::F32 | DType::F64),
                        terms: terms_of(kernel, sink),
                        watch: sink.watch,
                    });
                }
            }
            self.operands[values].last_use = TO_THE_END;
        }
    }

    /// A segment is a run of steps that the emitter knows, of one width, whose values fit in its registers.
    fn cut_segments(&mut self) {
        let (mut start, mut width) = (0, None);
        for (at, step) in self.steps.iter().enumerate() {
            let lanes = jit::lanes(step.work);
            let held = self.steps[start..at].iter().filter(|s| self.operands[s.out].last_use >= at);
            let joins = match lanes {
                jit::Lanes::Unknown => false,
                jit::Lanes::Any => true,
                jit::Lanes::Of(bytes) => width.is_none_or(|width| width == bytes),
            };
            let follows =
                self.steps[start].window == step.window && self.fetches.iter().all(|fetch| fetch.before != at);
            if at > start && !(joins && follows && held.count() < jit::REGISTERS) {
                self.segments.push(Segment { steps: start..at, width: width.or(Some(1)) });
                (start, width) = (at, None);
            }
            match lanes {
                jit::Lanes::Unknown => {
                    self.segments.push(Segment { steps: at..at + 1, width: None });
                    start = at + 1;
                }
                jit::Lanes::Any => {}
                jit::Lanes::Of(bytes) => width = Some(bytes),
            }
        }
        if start < self.steps.len() {
            self.segments.push(Segment { steps: start..self.steps.len(), width: width.or(Some(1)) });
        }
    }

    fn confine_lane_sums(&mut self) {
        for fold in &mut self.folds {
            fold.sums_lanes &= self.segments.last().is_some_and(|last| {
                last.width == Some(self.operands[fold.values].dtype.size())
                    && self.fetches.iter().all(|fetch| fetch.before <= last.steps.start)
                    && self.steps[last.steps.clone()].iter().any(|step| step.out == fold.values && !step.is_backup)
            });
        }
    }

    /// The float sums, each with its number among the folds.
    #[inline]
    pub fn sums(&self) -> impl Iterator<Item = (usize, &FoldStep)> {
        self.folds.iter().enumerate().filter(|(_, fold)| fold.is_sum)
    }

    /// Whether it is one loop with nothing but lane sums after it, so that machine code leaves its slots alone.
    pub fn only_sums_lanes(&self) -> bool {
        let is_alone =
            self.segments.len() == 1 && self.gathers.is_empty() && self.scatters.is_empty() && !self.has_addresses();
        is_alone && self.index.is_none() && !self.updates && self.folds.iter().all(|fold| fold.sums_lanes)
    }

    /// Whether it has fetches or windows, which take the general way through a tile.
    #[inline]
    pub fn has_addresses(&self) -> bool {
        !self.fetches.is_empty() || !self.joins.is_empty()
    }

    /// The folds that [`FoldStep::sums_lanes`].
    pub fn lane_sums(&self) -> impl Iterator<Item = &FoldStep> {
        self.folds.iter().filter(|fold| fold.sums_lanes)
    }

    /// Reuses slots. What a segment reads from memory stays intact to its end, so that it can be run again.
    fn assign_slots(&mut self) {
        let (mut free, mut busy) = (Vec::new(), Vec::<(usize, usize)>::new());
        for segment in &self.segments {
            for at in segment.steps.clone() {
                let (step, operand) = (&self.steps[at], self.operands[self.steps[at].out]);
                free.extend(busy.extract_if(.., |&mut (_, until)| until < at).map(|(slot, _)| slot));
                if operand.home != Home::Slot(usize::MAX) {
                    continue;
                }
                let slot = free.pop().unwrap_or(self.slots);
                self.slots = self.slots.max(slot + 1);
                self.operands[step.out].home = Home::Slot(slot);
                let in_registers = !step.is_backup && segment.steps.contains(&operand.last_use);
                let last_segment = self.segments.iter().find(|segment| segment.steps.contains(&operand.last_use));
                let until = last_segment.map_or(TO_THE_END, |segment| segment.steps.end - 1);
                busy.push((slot, if in_registers { operand.last_use } else { until }));
            }
        }
    }
}

pub fn folder(fold: Fold, dtype: DType) -> Folder {
    let folder = match fold {
        Fold::Reduce(op) => reduce_folder(op, dtype),
        Fold::Scan(op) => scan_folder(op, dtype),
        Fold::ArgMax | Fold::ArgMin => Some(arg_folder(fold == Fold::ArgMax, dtype)),
    };
    folder.expect("the fold is well typed")
}
