//! Stages that work row by row, as one kernel in which each group takes a few rows through all of them.
//!
//! A local array has room for those rows in local memory if it fits there, and is otherwise whole, in scratch memory.

use ndfuse_core::backend::{Place, Stage, leading_axes};
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::FoldOrder;
use ndfuse_core::{Layout, Result};

use super::{Array, Launcher, PACK_BYTES, Plan, Work, bind};
use crate::driver::Driver;
use crate::functions::Source;
use crate::grid::Grid;
use crate::nest::{Arrangement, Level};
use crate::variant::{Form, Pass, ROW_BYTES, RowStage};

/// A group takes rows with about this many elements in all.
const GROUP_ELEMENTS: usize = 2048;
/// The local memory that OpenCL promises, less that for rows, is left for the totals that threads exchange.
const MOST_EXCHANGE_BYTES: usize = (32 << 10) - ROW_BYTES;

/// A stage, the order of its folds, and its arrays' memories: `None` for a local array.
pub(crate) struct BoundStage<'a, M> {
    pub stage: &'a Stage<'a>,
    pub order: Option<&'a FoldOrder>,
    pub memories: Vec<Option<&'a M>>,
}

/// How a stage runs within a group.
struct Shared {
    form: Form,
    grid: Grid,
    is_aligned: bool,
}

/// The stage and the argument of each use of a local array, with the array's number and its layout there.
fn local_uses<'a, M>(stages: &'a [BoundStage<'a, M>]) -> impl Iterator<Item = ([usize; 3], &'a Layout)> {
    stages.iter().enumerate().flat_map(|(at, bound)| {
        bound.stage.args.iter().enumerate().filter_map(move |(arg, given)| match given.place {
            Place::Local(local) => Some(([at, arg, local], given.layout)),
            Place::Buffer(_) => None,
        })
    })
}

impl<D: Driver> Launcher<'_, D> {
    pub fn stages(&mut self, stages: &[BoundStage<'_, D::Memory>]) -> Result<()> {
        // Until a local array has memory of its own, any stands in. With none at all, nothing is stored.
        let Some(any) = stages.iter().flat_map(|bound| &bound.memories).find_map(|&memory| memory) else {
            return Ok(());
        };
        let works = |launcher: &Self, arrangement| -> Vec<Work<'_, D::Memory>> {
            let works = stages.iter().map(|BoundStage { stage, order, memories }| {
                let arrays = stage.args.iter().zip(memories);
                let arrays: Vec<_> =
                    arrays.map(|(arg, memory)| Array { memory: memory.unwrap_or(any), layout: arg.layout }).collect();
                let order = order.map(|order| (order, launcher.enough_for_a_row()));
                Work::arranged(
                    (stage.kernel.clone(), stage.addresses),
                    &arrays,
                    (stage.folded, order, arrangement),
                    stage.scalars,
                )
            });
            works.collect()
        };
        let folds = |stage: &&Stage<'_>| stage.kernel.sinks.iter().any(|sink| sink.fold.is_some());
        let fold = stages.iter().map(|bound| bound.stage).find(folds).filter(|_| stages.len() > 1);
        let leading = fold.map_or(0, |stage| leading_axes(stage.shape, stage.folded));
        let joined = (leading > 0).then(|| works(self, Arrangement::Rows { leading }));
        let joined = joined.and_then(|works| Some((self.share_rows(&works)?, works)));
        let (shares, works) =
            joined.map_or_else(|| (None, works(self, Arrangement::Free)), |(shares, works)| (Some(shares), works));

        let rows =
            shares.as_ref().filter(|_| self.exchanges_fit(&works)).map(|shares| shares[0].grid[Level::Outer].tile);
        let (mut used, mut homes) = (0, Vec::new());
        for local in 0..local_uses(stages).map(|([.., local], _)| local + 1).max().unwrap_or(0) {
            let layouts = || local_uses(stages).filter(move |used| used.0[2] == local).map(|used| used.1);
            let bytes = rows.and_then(|rows| layouts().map(|layout| first_rows(layout, leading, rows)).max());
            homes.push(match bytes.filter(|bytes| used + bytes <= ROW_BYTES) {
                Some(bytes) => {
                    let next = (used + bytes).next_multiple_of(PACK_BYTES);
                    Ok(std::mem::replace(&mut used, next))
                }
                None => Err(self.scratch(layouts().map(|layout| layout.byte_span().end as usize).max().unwrap_or(0))?),
            });
        }
        let mut works: Vec<Work<'_, D::Memory>> = works;
        let mut in_group = vec![Vec::new(); stages.len()];
        for ([stage, arg, local], layout) in local_uses(stages) {
            match &homes[local] {
                Ok(start) => {
                    works[stage].nest.tracks[arg].offset += (start / layout.dtype.size()) as isize;
                    in_group[stage].push(arg);
                }
                Err(scratch) => works[stage].memories[arg] = scratch,
            }
        }
        match shares {
            Some(shares) => self.run_rows(works, shares, in_group),
            None => works.into_iter().try_for_each(|work| self.map_or_fold(work)),
        }
    }

    /// How each stage shares out a group's rows. `None` unless each keeps its order there, and the parameters fit.
    fn share_rows(&self, works: &[Work<'_, D::Memory>]) -> Option<Vec<Shared>> {
        let share = |work: &Work<'_, D::Memory>| {
            if !work.nest.folds {
                let (pack, is_aligned) = work.packing(self.tuning.threads);
                let grid = Grid::new(&work.nest, self.tuning, if is_aligned { pack } else { 1 });
                return Some(Shared { form: Form::Map { pack }, grid, is_aligned });
            }
            let (grid, packing) = self.reduction_grid(work);
            let scans = work.kernel.sinks.iter().any(|sink| matches!(sink.fold, Some(Fold::Scan(_))));
            let shared = Shared {
                form: self.reduction_form(&work.nest, packing, Pass::Whole),
                grid,
                is_aligned: packing.aligned,
            };
            (work.nest.inner_is_folded && !scans && grid.parts(&work.nest) == 1).then_some(shared)
        };
        let mut shares = works.iter().map(share).collect::<Option<Vec<_>>>()?;
        let (count, longest) = (works[0].nest.count(Level::Outer), works.iter().map(|work| work.nest.size()).max()?);
        let folding = shares.iter().zip(works).filter(|(_, work)| work.nest.folds);
        let rows = folding
            .map(|(share, _)| share.grid[Level::Outer].threads)
            .fold(GROUP_ELEMENTS / (longest / count), usize::max);
        shares.iter_mut().for_each(|share| share.grid = share.grid.by_rows(count, rows));
        let bytes = works.iter().zip(&shares).map(|(work, share)| {
            // With the widest indices, which one stage may force on the others.
            let variant = self.variant(work.kernel.clone(), work, share.form.clone(), true);
            8 * work.memories.len() + variant.struct_bytes()
        });
        (bytes.sum::<usize>() <= self.driver.device().most_parameter_bytes).then_some(shares)
    }

    /// Whether local memory has room for rows, beside an exchange for each type of total and one for positions.
    fn exchanges_fit(&self, works: &[Work<'_, D::Memory>]) -> bool {
        let mut dtypes: Vec<_> = works.iter().flat_map(Work::total_dtypes).collect();
        dtypes.sort_unstable_by_key(|dtype| dtype.name());
        dtypes.dedup();
        (8 + dtypes.iter().map(|dtype| dtype.size()).sum::<usize>()) * self.tuning.threads <= MOST_EXCHANGE_BYTES
    }

    fn run_rows(
        &mut self,
        works: Vec<Work<'_, D::Memory>>,
        shares: Vec<Shared>,
        in_group: Vec<Vec<usize>>,
    ) -> Result<()> {
        let (is_wide, groups) = (works.iter().any(|work| self.is_wide(work, 0)), shares[0].grid.groups());
        let (mut stages, mut memories, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for ((mut work, Shared { form, grid, is_aligned }), in_group) in works.into_iter().zip(shares).zip(in_group) {
            let variant = self.variant(std::mem::take(&mut work.kernel), &work, form.clone(), is_wide);
            words.extend(bind(&variant, &work, &Plan { form, grid, own: &[is_aligned.into()], reach: 0 }));
            memories
                .extend((0..work.memories.len()).filter(|arg| !in_group.contains(arg)).map(|arg| work.memories[arg]));
            stages.push(RowStage { variant, in_group });
        }
        // SAFETY: as in `run`, for each stage. A group touches only its own rows of a local array, for which there is room.
        unsafe { self.queue(&Source::Rows(stages), groups, &memories, &words) }
    }
}

/// The bytes up to the end of a layout's first rows, which are evenly spaced.
fn first_rows(layout: &Layout, leading: usize, rows: usize) -> usize {
    let count: usize = layout.shape[..leading].iter().product();
    let pitch = layout.strides[leading - 1] as usize * layout.dtype.size();
    layout.byte_span().end as usize - count.saturating_sub(rows) * pitch
}
