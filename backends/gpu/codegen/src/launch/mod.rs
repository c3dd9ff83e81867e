//! Turns work into launches: picks each one's variant and grid, and binds its parameters.

mod compact;
mod fold;
mod indexed;
mod map;
mod matmul;
mod random;
mod rows;

use std::sync::Arc;

pub(crate) use indexed::Picks;
use ndfuse_core::backend::pool::{Pool, making_room};
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Addresses, Expr, FoldOrder, Kernel, Node, Sink};
use ndfuse_core::{Axes, DType, Dims, Error, Flags, Layout, Result, Scalar};
pub(crate) use rows::BoundStage;

use crate::addresses::BoundAddresses;
use crate::driver::Driver;
use crate::functions::{Functions, Source};
use crate::grid::Grid;
use crate::memory::Scratch;
use crate::nest::{Arrangement, Level, Nest, Track};
use crate::process::Owned;
use crate::tuning::Tuning;
use crate::variant::{Form, Step, Variant, Word};

/// The widest load of a GPU thread. All memory starts on such a boundary, and ndfuse's own ends on one.
pub(crate) const PACK_BYTES: usize = 16;
/// CUDA's limit, which also keeps a group's number within a narrow index.
const MOST_GROUPS: usize = i32::MAX as usize;
/// A lone thread joins no further axis to a row this long. Where joined axes have gaps, its loop is not vectorised.
const LONE_ROW: usize = 64;

/// A view of device memory.
pub(crate) struct Array<'a, M> {
    pub memory: &'a M,
    pub layout: &'a Layout,
}

/// A kernel on its arrays.
struct Work<'a, M> {
    kernel: Kernel,
    nest: Nest,
    addresses: BoundAddresses,
    memories: Vec<&'a M>,
    scalars: &'a [Scalar],
}

impl<'a, M> Work<'a, M> {
    fn new(kernel: Kernel, arrays: &[Array<'a, M>], folded: Axes, scalars: &'a [Scalar]) -> Work<'a, M> {
        Work::arranged((kernel, Addresses::NONE), arrays, (folded, None, Arrangement::Free), scalars)
    }

    fn arranged(
        (mut kernel, addresses): (Kernel, &Addresses),
        arrays: &[Array<'a, M>],
        demands: (Axes, Option<(&FoldOrder, usize)>, Arrangement),
        scalars: &'a [Scalar],
    ) -> Work<'a, M> {
        // Exceptions are not reported, so kernels that differ only there share their code.
        kernel.nodes.iter_mut().for_each(|node| node.watch = Flags::NONE);
        kernel.sinks.iter_mut().for_each(|sink| sink.watch = Flags::NONE);
        let layouts: Vec<&Layout> = arrays.iter().map(|array| array.layout).collect();
        let nest = Nest::in_order((&kernel, addresses), &layouts, demands);
        let addresses = BoundAddresses::new(addresses, &layouts[0].shape);
        Work { kernel, nest, addresses, memories: arrays.iter().map(|array| array.memory).collect(), scalars }
    }

    /// Appends an array that the loops do not move through.
    fn push_whole(&mut self, memory: &'a M, dtype: DType, offset: isize) {
        self.kernel.args.push(dtype);
        self.nest.tracks.push(Track { offset, strides: Dims::from_elem(0, self.nest.extents.len()) });
        self.memories.push(memory);
    }

    /// The same arrays, with only some of the sinks.
    fn with_sinks(&self, keep: impl Fn(Option<Fold>) -> bool) -> Work<'a, M> {
        let mut kernel = self.kernel.clone();
        kernel.sinks.retain(|sink| keep(sink.fold));
        Work {
            kernel,
            nest: self.nest.clone(),
            addresses: self.addresses.clone(),
            memories: self.memories.clone(),
            scalars: self.scalars,
        }
    }
}

/// How a piece of work is run.
struct Plan<'a> {
    form: Form,
    grid: Grid,
    /// The form's own words.
    own: &'a [isize],
    /// A bound on the offsets that the form reaches outside the nest.
    reach: usize,
}

/// What is kept from one launch to the next.
pub(crate) struct State<D: Driver> {
    pub functions: Functions<D>,
    /// The idle buffers, which arrays and scratch memory share.
    pub pool: Arc<Pool>,
    pending: usize,
    signals: Option<Arc<Owned<D::Memory>>>,
}

/// The places of two uint32 through which kernels signal. Both are zero between launches.
mod signal {
    /// How many groups of a reduction have finished.
    pub const FINISHED: isize = 0;
    /// Whether a key was outside its axis.
    pub const OUTSIDE: isize = 1;
}

impl<D: Driver> State<D> {
    pub fn new(functions: Functions<D>) -> State<D> {
        State { functions, pool: Arc::new(Pool::new(0)), pending: 0, signals: None }
    }
}

/// Queues launches. Whoever makes one promises that the layouts that it is given lie inside their memories, and overlap
/// only as the kernel IR and the instructions allow.
pub(crate) struct Launcher<'a, D: Driver> {
    pub driver: &'a D,
    pub tuning: &'a Tuning,
    pub state: &'a mut State<D>,
}

impl<'a, D: Driver> Launcher<'a, D> {
    /// # Safety
    /// The caller keeps the promise above.
    pub unsafe fn new(driver: &'a D, tuning: &'a Tuning, state: &'a mut State<D>) -> Launcher<'a, D> {
        Launcher { driver, tuning, state }
    }

    /// Runs a kernel of the backend's own.
    fn kernel(
        &mut self,
        kernel: Kernel,
        arrays: &[Array<'_, D::Memory>],
        folded: Axes,
        scalars: &[Scalar],
    ) -> Result<()> {
        self.map_or_fold(Work::new(kernel, arrays, folded, scalars))
    }

    fn map_or_fold(&mut self, work: Work<'_, D::Memory>) -> Result<()> {
        if work.nest.folds { self.fold(work) } else { self.map(work) }
    }

    /// The length from which the inner level takes no further axis of a fold's row.
    fn enough_for_a_row(&self) -> usize {
        if self.tuning.threads == 1 { LONE_ROW } else { usize::MAX }
    }

    /// The memory of the [`signal`]s.
    fn signals(&mut self) -> Result<Arc<Owned<D::Memory>>> {
        if let Some(signals) = &self.state.signals {
            return Ok(signals.clone());
        }
        let memory = making_room(|| self.driver.alloc(PACK_BYTES))?;
        // SAFETY: the memory has that size.
        unsafe { self.driver.write(&memory, 0, &[0; PACK_BYTES]) }?;
        Ok(self.state.signals.insert(Arc::new(Owned::new(memory))).clone())
    }

    /// Copies between arrays of one type and shape.
    pub fn copy_array(&mut self, from: &Array<'_, D::Memory>, to: &Array<'_, D::Memory>) -> Result<()> {
        let mut kernel = Kernel::default();
        let value = push_load(&mut kernel, from.layout.dtype);
        push_sink(&mut kernel, to.layout.dtype, value, None);
        let arrays =
            [Array { memory: from.memory, layout: from.layout }, Array { memory: to.memory, layout: to.layout }];
        self.kernel(kernel, &arrays, Axes::NONE, &[])
    }

    pub fn scratch(&self, bytes: usize) -> Result<Scratch<D>> {
        Scratch::take(&self.state.pool, self.driver, bytes)
    }

    /// Whether the work needs 64-bit indices, if its form reaches this far besides.
    fn is_wide(&self, work: &Work<'_, D::Memory>, reach: usize) -> bool {
        work.nest.reach() + reach + work.addresses.reach >= self.tuning.narrow_below
    }

    fn variant(
        &self,
        kernel: Kernel,
        Work { nest, addresses, .. }: &Work<'_, D::Memory>,
        form: Form,
        wide: bool,
    ) -> Variant {
        Variant {
            kernel,
            form,
            ndim: nest.extents.len(),
            outer_axes: nest.outer_axes,
            inner_axes: nest.inner_axes,
            inner_is_folded: nest.inner_is_folded,
            steps: nest.all_tracks().map(|track| Step::of(nest, track)).collect(),
            addressing: addresses.addressing.clone(),
            threads: self.tuning.threads,
            wide,
        }
    }

    fn run(&mut self, mut work: Work<'_, D::Memory>, plan: Plan<'_>) -> Result<()> {
        let (driver, kernel) = (self.driver, std::mem::take(&mut work.kernel));
        let variant = self.variant(kernel, &work, plan.form.clone(), self.is_wide(&work, plan.reach));
        let mut words = bind(&variant, &work, &plan);
        let mut spilled = None;
        if variant.spills(driver.device().most_parameter_bytes) {
            let memory = spilled.insert(self.scratch(words.len())?);
            // SAFETY: the memory has room for the words.
            unsafe { driver.write(memory, 0, &std::mem::take(&mut words)) }?;
        }
        let arrays: Vec<&D::Memory> = work.memories.into_iter().chain(spilled.as_deref()).collect();
        // SAFETY: the source and the parameters both follow from the variant, and its loops stay within the layouts,
        // which lie inside their memories by the promise of `Launcher::new`.
        unsafe { self.queue(&Source::Kernel(variant), plan.grid.groups(), &arrays, &words) }
    }

    /// # Safety
    /// As for [`Driver::launch`].
    pub unsafe fn queue(&mut self, source: &Source, groups: usize, arrays: &[&D::Memory], words: &[u8]) -> Result<()> {
        if groups > MOST_GROUPS {
            return Err(Error::Device(format!("{groups} work-groups are too many for one launch")));
        }
        let (driver, function) = (self.driver, self.state.functions.get(self.driver, source)?);
        // SAFETY: the caller's promises are passed on.
        making_room(|| unsafe { driver.launch(function, groups, self.tuning.threads, arrays, words) })?;
        self.count_pending()
    }

    pub fn count_pending(&mut self) -> Result<()> {
        let Some(most) = self.driver.most_pending() else { return Ok(()) };
        self.state.pending = (self.state.pending + 1) % most;
        if self.state.pending == 0 { self.driver.sync() } else { Ok(()) }
    }
}

/// The bytes of the parameter struct.
fn bind<M>(variant: &Variant, Work { nest, scalars, addresses, .. }: &Work<'_, M>, plan: &Plan<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (scalar, _) in variant.scalars() {
        bytes.extend(scalars[scalar].bytes());
        bytes.resize(bytes.len().next_multiple_of(8), 0);
    }
    let track = |track: usize| nest.all_tracks().nth(track).expect("each step has a track");
    let share = |level: Level| plan.grid[level];
    for word in variant.words() {
        let value = match word {
            Word::Count(level) => nest.count(level) as isize,
            Word::Tile(level) => share(level).tile as isize,
            Word::Groups(level) => share(level).groups as isize,
            Word::Shift(level) => share(level).threads.ilog2() as isize,
            Word::Extent(axis) => nest.extents[axis] as isize,
            Word::Offset(at) => track(at).offset,
            Word::Stride { track: at, axis } => track(at).strides[axis],
            Word::Address(number) => addresses.words[number],
            Word::Own(number) => plan.own.get(number).copied().unwrap_or(0),
        };
        bytes.extend(&(value as i64).to_le_bytes()[..variant.index_bytes()]);
    }
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

/// Appends a node to a kernel of the backend's own.
fn push_node(kernel: &mut Kernel, expr: Expr, dtype: DType) -> usize {
    kernel.nodes.push(Node { expr, dtype, watch: Flags::NONE });
    kernel.nodes.len() - 1
}

/// Appends an argument and the node that loads it.
fn push_load(kernel: &mut Kernel, dtype: DType) -> usize {
    kernel.args.push(dtype);
    push_node(kernel, Expr::Load(kernel.args.len() - 1), dtype)
}

/// Appends an argument and the sink that writes it.
fn push_sink(kernel: &mut Kernel, dtype: DType, value: usize, fold: Option<Fold>) {
    kernel.args.push(dtype);
    kernel.sinks.push(Sink { arg: kernel.args.len() - 1, value, fold, watch: Flags::NONE });
}
