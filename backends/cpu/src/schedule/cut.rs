//! One stage, cut into tasks along one axis. A float sum is cut only where its order has a seam.

use std::sync::OnceLock;

use ndfuse_core::{Flags, Result, Stop};
use smallvec::SmallVec;

use super::{FEWEST_TASKS, Job, TASK_ELEMENTS, wanted_tasks};
use crate::interpret::{Accumulators, Origins, Part, Walker};
use crate::nest::{Axis, FOLD_TILE, NARROWEST_STRIP, Nest};
use crate::scratch::Scratch;

/// With this many tasks an axis is good enough, and those further in are not considered.
const ENOUGH_TASKS: usize = 16;
/// Each task along a folded axis has accumulators for the whole result, so they are limited in number, and in size
/// relative to the elements that they fold.
const MOST_FOLDED_TASKS: usize = 64;
const ELEMENTS_PER_ACCUMULATOR: usize = 32;
/// Such a task also takes longer to start. A thread gets several only if each has this many elements.
const FOLDED_TASK: usize = 1 << 15;
const FOLDED_TASKS_FOR_A_THREAD: usize = 16;
/// The columns in a task of a sum down columns, whose accumulators should stay in the first-level cache.
const WIDEST_STRIP: usize = 3 << 10;

pub(super) struct Cut {
    axis: usize,
    /// The indices of the axis in each task, unless the tasks are the nodes of a sum's row.
    chunk: usize,
    pub tasks: usize,
}

impl Cut {
    /// The tasks for this many threads. It may reshape the tiles, so that all threads have some.
    pub fn new(nest: &mut Nest, threads: usize) -> Cut {
        // A cut across an inner folded axis may change which of two equal extremes wins, so it must not follow the threads.
        let is_fixed = nest.sums.is_none() && nest.axes.iter().filter(|axis| axis.folded).count() > 1;
        let threads = if is_fixed { FEWEST_TASKS } else { threads };
        if nest.sums.is_some() && threads > 1 && choose_cut(nest, threads).tasks < threads {
            nest.share_columns(threads);
        }
        // Even one thread gains from tasks, by turning round.
        if threads == 1 && nest.size() <= TASK_ELEMENTS {
            return Cut { axis: 0, chunk: nest.axes[0].extent, tasks: 1 };
        }
        choose_cut(nest, threads)
    }

    /// Up to this many tasks of a nest that folds all its axes, and whose sums have one long row.
    pub fn of_fold(nest: &Nest, most: usize) -> Cut {
        if let Some(axis) = nest.row_axis() {
            return Cut { axis, chunk: 0, tasks: 1 << most.ilog2() };
        }
        let (extent, chunk) = (nest.axes[nest.outer].extent, nest.axes[nest.outer].extent.div_ceil(most));
        Cut { axis: nest.outer, chunk, tasks: extent.div_ceil(chunk) }
    }

    #[inline]
    pub fn part(&self, nest: &Nest, task: usize) -> Part {
        let Cut { axis, chunk, tasks } = *self;
        match nest.sums.filter(|_| nest.axes[axis].in_row) {
            Some(sums) => Part { axis, range: sums.node(task, tasks) },
            None => Part { axis, range: task * chunk..nest.axes[axis].extent.min((task + 1) * chunk) },
        }
    }

    /// # Safety
    /// The job's one stage is that which this was made for, and its buffers are its own to use as the kernel does.
    #[inline]
    pub unsafe fn run(&self, job: &Job<'_>) {
        let (nest, arguments) = (&job.stages[0].nest, &job.arguments[0]);
        // SAFETY: the parts write different elements of the launch's arguments.
        unsafe {
            if self.tasks == 1 {
                job.on_this_thread(Stop::current(), |walkers| walkers[0].run(&arguments.origins, &self.part(nest, 0)))
            } else if nest.axes[self.axis].folded {
                self.fold(job, None, |_, _, _, _| Ok(()))
            } else {
                job.share(self.tasks, |walkers, mut tasks| {
                    tasks.try_for_each(|task| walkers[0].run(&{ arguments }.origins, &self.part(nest, task)))
                })
            }
        }
    }

    /// Runs the job's last stage, which is cut along a folded axis. Before each task, `feed` may compute its inputs in a
    /// thread's `room`, and point the origins to them.
    ///
    /// # Safety
    /// As for [`Cut::run`], once `feed` has run.
    pub unsafe fn fold(
        &self,
        job: &Job<'_>,
        room: Option<usize>,
        feed: impl Fn(&mut [Walker<'_>], usize, Option<&Scratch>, &mut Origins) -> Result<()> + Sync,
    ) {
        let (last, tasks) = (job.stages.len() - 1, self.tasks);
        let (nest, arguments) = (&job.stages[last].nest, &job.arguments[last]);
        let partials: SmallVec<[OnceLock<Accumulators>; 4]> = (0..tasks).map(|_| OnceLock::new()).collect();
        job.share(tasks, |walkers, tasks| {
            let (room, mut origins) =
                (room.map(Scratch::new).transpose()?, Origins::from_slice(&{ arguments }.origins));
            for task in tasks {
                feed(walkers, task, room.as_ref(), &mut origins)?;
                // SAFETY: the parts store different elements, and each folds into accumulators of its own.
                let accumulators = unsafe { walkers[last].walk(&origins, &self.part(nest, task)) }?;
                _ = accumulators.map(|accumulators| partials[task].set(accumulators));
            }
            Ok(())
        });
        let Some(partials) = partials.iter().map(OnceLock::get).collect::<Option<SmallVec<[_; 4]>>>() else { return };
        job.on_this_thread(Stop::current(), |walkers| {
            Flags::take();
            if nest.axes[self.axis].in_row {
                for gap in (0..tasks.ilog2()).map(|level| 1 << level) {
                    let join = |node: &[&Accumulators]| walkers[last].merge(node[0], node[gap], |folder| folder.join);
                    partials.chunks(2 * gap).for_each(join);
                }
            } else {
                partials[1..].iter().for_each(|later| walkers[last].merge(partials[0], later, |folder| folder.merge));
            }
            // SAFETY: the first part's accumulators now hold the whole result, which only this thread stores.
            unsafe { walkers[last].finish(&arguments.origins, &self.part(nest, 0), partials[0]) };
            Ok(())
        });
    }
}

fn folded_tasks(elements: usize, folded_elements: usize, threads: usize) -> usize {
    let wanted = (elements / FOLDED_TASK).clamp(threads, threads * FOLDED_TASKS_FOR_A_THREAD);
    wanted.min(wanted_tasks(elements)).min(MOST_FOLDED_TASKS).min(folded_elements / ELEMENTS_PER_ACCUMULATOR).max(1)
}

fn choose_cut(nest: &Nest, threads: usize) -> Cut {
    let folded_elements: usize = nest.axes.iter().filter(|axis| axis.folded).map(|axis| axis.extent).product();
    let cut = |axis: usize| {
        let Axis { extent, tile, folded, .. } = nest.axes[axis];
        let chunk = match nest.sums {
            // A flat tile's rows lie end to end only if they are whole.
            _ if nest.flat && axis + 1 == nest.axes.len() && !nest.axes[axis].in_row => return None,
            // Narrow strips of a tall array are slow to read.
            Some(sums) if !folded && axis + 1 == nest.axes.len() && sums.rows > 1 => {
                extent.div_ceil(threads).min(WIDEST_STRIP).next_multiple_of(NARROWEST_STRIP).max(tile)
            }
            _ if !folded => {
                let grain = if nest.tile_size() > 2 * FOLD_TILE { tile.div_ceil(FEWEST_TASKS) } else { tile };
                extent.div_ceil(wanted_tasks(nest.size())).next_multiple_of(grain)
            }
            _ if nest.is_sequential => return None,
            None => extent
                .div_ceil(folded_tasks(nest.size(), folded_elements, threads))
                .next_multiple_of(tile.min(FOLD_TILE)),
            Some(sums) if sums.rows == 1 && sums.node_room.is_some() && nest.row_axis() == Some(axis) => {
                let tasks = folded_tasks(nest.size(), folded_elements, threads).min(sums.row.div_ceil(FOLD_TILE));
                // A node's first and last lines are partial, which costs most where tiles are high.
                let tasks = tasks.min((sums.row / (4 * sums.node_room?)).max(threads.next_power_of_two()));
                return Some(Cut { axis, chunk: 0, tasks: 1 << tasks.ilog2() });
            }
            Some(_) => nest.sections().filter(|sections| threads > 1 && sections.0 == axis)?.1,
        };
        Some(Cut { axis, chunk, tasks: extent.div_ceil(chunk) })
    };
    // Of equals `max_by_key` takes the last, which is here the outermost.
    let best = (0..nest.axes.len()).rev().filter_map(cut).max_by_key(|cut| cut.tasks.min(ENOUGH_TASKS));
    best.unwrap_or(Cut { axis: 0, chunk: nest.axes[0].extent, tasks: 1 })
}
