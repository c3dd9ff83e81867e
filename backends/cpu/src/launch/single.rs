//! One stage, cut into tasks along one axis. The cuts of a fold depend on the shape alone.

use std::sync::OnceLock;

use ndfuse_core::backend::Stage;
use smallvec::SmallVec;

use super::{Job, TASK_ELEMENTS, layouts, wanted_tasks};
use crate::nest::{FOLD_TILE, Nest};
use crate::walker::{Accumulators, Part};

/// With this many tasks an axis is good enough, and those further in are not considered.
const ENOUGH_TASKS: usize = 16;
/// Each task along a folded axis has accumulators for the whole result, so they are limited in number, and in size
/// relative to the elements that they fold.
pub const MOST_FOLDED_TASKS: usize = 64;
const ELEMENTS_PER_ACCUMULATOR: usize = 32;

pub(super) unsafe fn run(job: &mut Job<'_>, stage: &Stage<'_>) {
    job.bind(stage, &[], &layouts(stage), None);
    let (bound, parallel) = (&job.stages[0], job.is_worth_threads());
    // Where nothing is folded, the cuts change no bit. Even one thread gains from them, by turning round.
    let stays_whole = !parallel && bound.variant.program.folds.is_empty() && bound.nest.size() <= TASK_ELEMENTS;
    let (axis, chunk) = if stays_whole { (0, usize::MAX) } else { choose_cut(&bound.nest) };
    let extent = bound.nest.axes[axis].extent;
    let tasks = extent.div_ceil(chunk);
    let part = |task: usize| Part { axis, range: task * chunk..extent.min((task + 1) * chunk) };
    if tasks == 1 || !bound.nest.axes[axis].folded {
        // SAFETY: the parts write different elements of the launch's arguments.
        return job.share(tasks, parallel, |walkers, mut tasks| unsafe {
            tasks.try_for_each(|task| walkers[0].run(&{ bound }.origins, &part(task)))
        });
    }
    let partials: SmallVec<[OnceLock<Accumulators>; 4]> = (0..tasks).map(|_| OnceLock::new()).collect();
    job.share(tasks, parallel, |walkers, tasks| {
        for task in tasks {
            // SAFETY: the parts store different elements, and each folds into accumulators of its own.
            let accumulators = unsafe { walkers[0].walk(&{ bound }.origins, &part(task)) }?;
            _ = accumulators.map(|accumulators| partials[task].set(accumulators));
        }
        Ok(())
    });
    let Some(partials) = partials.iter().map(OnceLock::get).collect::<Option<SmallVec<[_; 4]>>>() else { return };
    job.share(1, false, |walkers, _| {
        ndfuse_core::Flags::take();
        partials[1..].iter().for_each(|later| walkers[0].merge(partials[0], later));
        // SAFETY: the first part's accumulators now hold the whole result, which only this thread stores.
        unsafe { walkers[0].finish(&{ bound }.origins, &part(0), partials[0]) };
        Ok(())
    });
}

fn folded_tasks(elements: usize, folded_elements: usize) -> usize {
    wanted_tasks(elements).min(MOST_FOLDED_TASKS).min(folded_elements / ELEMENTS_PER_ACCUMULATOR).max(1)
}

/// The elements in each task, when a dense array of this size is reduced to one value.
#[inline]
pub fn folded_chunk(elements: usize) -> usize {
    elements.div_ceil(folded_tasks(elements, elements)).next_multiple_of(FOLD_TILE)
}

/// The axis to cut, and the indices of it in each task.
fn choose_cut(nest: &Nest) -> (usize, usize) {
    let folded_elements: usize = nest.axes.iter().filter(|axis| axis.folded).map(|axis| axis.extent).product();
    let cut = |axis: usize| {
        let (extent, tile) = (nest.axes[axis].extent, nest.axes[axis].tile);
        let tasks = match nest.axes[axis].folded {
            false => wanted_tasks(nest.size()),
            true if nest.is_sequential => 1,
            true => folded_tasks(nest.size(), folded_elements),
        };
        let chunk = extent.div_ceil(tasks).next_multiple_of(tile);
        (extent.div_ceil(chunk).min(ENOUGH_TASKS), axis, chunk)
    };
    // Of equals `max_by_key` takes the last, which is here the outermost.
    let (_, axis, chunk) = (0..nest.axes.len()).rev().map(cut).max_by_key(|cut| cut.0).expect("a nest has axes");
    (axis, chunk)
}
