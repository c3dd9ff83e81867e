//! Reductions and scans. Where the kept axes alone give too few groups, the folded ones are cut into parts, whose
//! totals are then merged in a fixed order: by a later launch, or for a single result by the group that finishes last.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Kernel, Sink};
use ndfuse_core::{Axes, DType, Dims, Flags, Layout, Result};

use super::{Array, Launcher, PACK_BYTES, Plan, Work, push_load, push_sink, signal};
use crate::driver::Driver;
use crate::grid::{COLUMN_LANES, Grid};
use crate::nest::{Level, Nest, Track, locates};
use crate::variant::{Form, Pass, scan_run, total_dtype};

/// The totals that a lone thread keeps along a row of at least this length.
const ROW_LANES: usize = 64;

/// As in [`Form::Reduce`].
#[derive(Clone, Copy)]
pub(super) struct Packing {
    pack: usize,
    /// Every row of the launch starts on a pack.
    pub aligned: bool,
    run: usize,
}

const UNPACKED: Packing = Packing { pack: 1, aligned: false, run: 1 };

/// The room for the parts' totals in scratch memory: dense arrays of parts by kept axes. The parts of a row lie
/// side by side, so that they are combined alike however many rows there are.
struct Totals {
    shape: Dims<usize>,
    /// For each sink that folds, its values and, if it locates, their positions.
    arrays: Vec<(Sink, Layout, Option<Layout>)>,
    bytes: usize,
}

impl Totals {
    fn new<M>(work: &Work<'_, M>, grid: &Grid) -> Totals {
        let kept = work.nest.kept_axes().map(|axis| work.nest.extents[axis]);
        let (shape, mut bytes): (Dims<usize>, usize) = ([grid.parts(&work.nest)].into_iter().chain(kept).collect(), 0);
        let mut order: Dims<usize> = (0..shape.len()).collect();
        order.rotate_left(usize::from(work.nest.inner_is_folded));
        let mut reserve = |dtype: DType| {
            let layout = Layout {
                offset: (bytes / dtype.size()) as isize,
                ..Layout::dense_in(dtype, &shape, order.iter().copied())
            };
            bytes += (layout.size() * dtype.size()).next_multiple_of(PACK_BYTES);
            layout
        };
        let arrays = work.kernel.sinks.iter().filter_map(|&sink| {
            let values = reserve(total_dtype(sink.fold?, work.kernel.nodes[sink.value].dtype));
            Some((sink, values, locates(sink.fold).then(|| reserve(DType::I64))))
        });
        Totals { arrays: arrays.collect(), shape, bytes }
    }

    fn part_stride(&self) -> isize {
        self.arrays[0].1.strides[0]
    }
}

/// The way through the first part's totals.
fn first_part(nest: &Nest, totals: &Layout) -> Track {
    let mut strides = Dims::from_elem(0, nest.extents.len());
    nest.kept_axes().zip(&totals.strides[1..]).for_each(|(axis, &stride)| strides[axis] = stride);
    Track { offset: totals.offset, strides }
}

impl<'a, M> Work<'a, M> {
    /// The type of each total that the sinks keep.
    pub(super) fn total_dtypes(&self) -> impl Iterator<Item = DType> {
        self.kernel.sinks.iter().filter_map(|sink| Some(total_dtype(sink.fold?, self.kernel.nodes[sink.value].dtype)))
    }

    fn push_totals(&mut self, memory: &'a M, totals: &Layout) {
        self.kernel.args.push(totals.dtype);
        self.nest.tracks.push(first_part(&self.nest, totals));
        self.memories.push(memory);
    }

    /// Sends the sinks that fold to the parts' totals.
    fn redirect(&mut self, memory: &'a M, totals: &Totals) {
        for (sink, values, places) in &totals.arrays {
            let result = places.as_ref().unwrap_or(values);
            self.kernel.args[sink.arg] = result.dtype;
            self.nest.tracks[sink.arg] = first_part(&self.nest, result);
            self.memories[sink.arg] = memory;
            if places.is_some() {
                self.push_totals(memory, values);
            }
        }
    }
}

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn fold(&mut self, work: Work<'_, D::Memory>) -> Result<()> {
        let is_scan = |fold: Option<Fold>| matches!(fold, Some(Fold::Scan(_)));
        let is_reduction = |fold: Option<Fold>| fold.is_some() && !is_scan(fold);
        let has = |test: &dyn Fn(Option<Fold>) -> bool| work.kernel.sinks.iter().any(|sink| test(sink.fold));
        if !has(&is_scan) {
            return self.reduce(work);
        }
        // The stores go last, because they may overwrite what is loaded.
        if has(&is_reduction) {
            self.reduce(work.with_sinks(is_reduction))?;
        }
        self.scan(work.with_sinks(|fold| !is_reduction(fold)))
    }

    /// The grid of a reduction, and how it packs.
    pub(super) fn reduction_grid(&self, work: &Work<'_, D::Memory>) -> (Grid, Packing) {
        let (nest, threads) = (&work.nest, self.tuning.threads);
        if !nest.inner_is_folded || threads == 1 {
            return (Grid::new(nest, self.tuning, 1), UNPACKED);
        }
        let (pack, aligned) = work.packing(threads);
        let Some(run) = nest.ordered.map(|ordered| PACK_BYTES / ordered.dtype.size()) else {
            return (
                Grid::along_rows(nest, self.tuning, if aligned { pack } else { 1 }),
                Packing { pack, aligned, run: 1 },
            );
        };
        // Which thread takes an element must not depend on how the arrays are aligned.
        (Grid::along_rows(nest, self.tuning, run), Packing { pack: if pack >= run { run } else { 1 }, aligned, run })
    }

    fn reduce(&mut self, work: Work<'_, D::Memory>) -> Result<()> {
        let (grid, packing) = self.reduction_grid(&work);
        if grid.parts(&work.nest) == 1 {
            return self.reduction_pass(work, grid, packing, None, Pass::Whole);
        }
        let totals = Totals::new(&work, &grid);
        let scratch = self.scratch(totals.bytes)?;
        let has_one_result = work.nest.inner_is_folded && work.nest.count(Level::Outer) == 1;
        let merges = has_one_result && self.tuning.threads > 1 && self.driver.device().groups_cooperate;
        let signals = merges.then(|| self.signals()).transpose()?;
        let mut parts = work.with_sinks(|_| true);
        parts.redirect(&scratch, &totals);
        if let Some(signals) = &signals {
            for &(Sink { arg, .. }, ..) in &totals.arrays {
                parts.push_whole(work.memories[arg], work.kernel.args[arg], work.nest.tracks[arg].offset);
            }
            parts.push_whole(signals, DType::U32, signal::FINISHED);
            return self.reduction_pass(parts, grid, packing, Some(&totals), Pass::PartsAndMerge);
        }
        self.reduction_pass(parts, grid, packing, Some(&totals), Pass::Parts)?;

        let result = |sink: &Sink| {
            let Track { offset, strides } = &work.nest.tracks[sink.arg];
            let strides = [0].into_iter().chain(work.nest.kept_axes().map(|axis| strides[axis])).collect();
            Layout { dtype: work.kernel.args[sink.arg], offset: *offset, shape: totals.shape.clone(), strides }
        };
        let results: Vec<Layout> = totals.arrays.iter().map(|(sink, ..)| result(sink)).collect();
        let (mut kernel, mut arrays) = (Kernel::default(), Vec::new());
        for ((sink, values, places), result) in totals.arrays.iter().zip(&results) {
            let value = kernel.nodes.len();
            for layout in [values].into_iter().chain(places) {
                push_load(&mut kernel, layout.dtype);
                arrays.push(Array { memory: &*scratch, layout });
            }
            push_sink(&mut kernel, result.dtype, value, sink.fold);
            arrays.push(Array { memory: work.memories[sink.arg], layout: result });
        }
        let merge = Work::new(kernel, &arrays, Axes::one(0), &[]);
        let grid = Grid::new(&merge.nest, self.tuning, 1).unsplit(&merge.nest);
        self.reduction_pass(merge, grid, UNPACKED, None, Pass::Merge)
    }

    pub(super) fn reduction_form(&self, nest: &Nest, Packing { pack, run, .. }: Packing, pass: Pass) -> Form {
        let lanes = match (self.tuning.threads, nest.inner_is_folded) {
            (1, false) => COLUMN_LANES,
            (1, true) if pass != Pass::Merge && nest.count(Level::Inner) >= ROW_LANES => ROW_LANES,
            _ => 1,
        };
        Form::Reduce { pass, pack, run, lanes }
    }

    fn reduction_pass(
        &mut self,
        work: Work<'_, D::Memory>,
        grid: Grid,
        packing: Packing,
        totals: Option<&Totals>,
        pass: Pass,
    ) -> Result<()> {
        let (part_stride, reach) = totals.map_or((0, 0), |totals| (totals.part_stride(), totals.bytes));
        let merging_threads = grid.parts(&work.nest).next_power_of_two().min(self.tuning.threads);
        let (form, own) = (
            self.reduction_form(&work.nest, packing, pass),
            &[packing.aligned.into(), part_stride, merging_threads as isize],
        );
        self.run(work, Plan { form, grid, own, reach })
    }

    fn scan_grid(&self, nest: &Nest) -> Grid {
        Grid::new(nest, self.tuning, if nest.inner_is_folded { scan_run(self.tuning.threads) } else { 1 })
    }

    /// In parts, a scan is the parts' totals, a scan of those, and then each part's scan from the total before it.
    fn scan(&mut self, work: Work<'_, D::Memory>) -> Result<()> {
        let grid = self.scan_grid(&work.nest);
        if grid.parts(&work.nest) == 1 {
            return self.run(work, Plan { form: Form::Scan { carried: false }, grid, own: &[], reach: 0 });
        }
        let totals = Totals::new(&work, &grid);
        let scratch = self.scratch(totals.bytes)?;
        let mut parts = work.with_sinks(|fold| fold.is_some());
        for sink in &mut parts.kernel.sinks {
            if let Some(Fold::Scan(op)) = sink.fold {
                sink.fold = Some(Fold::Reduce(op));
            }
        }
        parts.redirect(&scratch, &totals);
        self.reduction_pass(parts, grid, UNPACKED, Some(&totals), Pass::Parts)?;

        let (mut kernel, mut arrays, mut last) = (Kernel::default(), Vec::new(), work.with_sinks(|_| true));
        for (arg, (sink, layout, _)) in totals.arrays.iter().enumerate() {
            let value = push_load(&mut kernel, layout.dtype);
            kernel.sinks.push(Sink { arg, value, fold: sink.fold, watch: Flags::NONE });
            arrays.push(Array { memory: &*scratch, layout });
            last.push_totals(&scratch, layout);
        }
        let across = Work::new(kernel, &arrays, Axes::one(0), &[]);
        let whole = self.scan_grid(&across.nest).unsplit(&across.nest);
        self.run(across, Plan { form: Form::Scan { carried: false }, grid: whole, own: &[], reach: 0 })?;
        let own = &[0, totals.part_stride()];
        self.run(last, Plan { form: Form::Scan { carried: true }, grid, own, reach: totals.bytes })
    }
}
