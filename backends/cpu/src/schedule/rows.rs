//! Several stages, run a block of rows at a time. Each thread holds one block of every local array.

use ndfuse_core::backend::{Place, Stage};

use super::{Job, TASK_ELEMENTS, layouts, wanted_tasks};
use crate::interpret::Part;
use crate::scratch::Scratch;

pub(super) unsafe fn run(job: &mut Job<'_>, stages: &[Stage<'_>]) {
    stages.iter().enumerate().for_each(|(at, stage)| job.bind(stage, &stages[at + 1..], &layouts(stage), Some(0)));
    let rows = stages[0].shape[0];
    let longest_row = stages.iter().map(|stage| stage.shape[1..].iter().product()).max().unwrap_or(1usize);
    // Broadcasting takes no room in the caches.
    let moving = stages.iter().flat_map(|stage| &stage.args).filter(|arg| arg.layout.strides[0] != 0);
    let longest_stored = moving.map(|arg| arg.layout.distinct_size() / rows).fold(1, usize::max);
    let block = (TASK_ELEMENTS / longest_stored).clamp(1, rows.div_ceil(wanted_tasks(rows * longest_row)));

    let mut pitches = Vec::new();
    for arg in stages.iter().flat_map(|stage| &stage.args) {
        if let Place::Local(local) = arg.place {
            pitches.resize(pitches.len().max(local + 1), 0);
            pitches[local] = arg.layout.strides[0] as usize * arg.layout.dtype.size();
        }
    }
    let mut starts = vec![0];
    pitches.iter().for_each(|pitch| starts.push(starts[starts.len() - 1] + (pitch * block).next_multiple_of(64) + 64));

    let job = &*job;
    job.share(rows.div_ceil(block), job.is_worth_threads(), |walkers, tasks| {
        let locals = Scratch::new(starts[pitches.len()])?;
        for task in tasks {
            let (first, end) = (task * block, rows.min((task + 1) * block));
            for ((stage, bound), walker) in stages.iter().zip(&job.stages).zip(&mut *walkers) {
                let mut origins = bound.origins.clone();
                for (origin, arg) in origins.iter_mut().zip(&stage.args) {
                    if let Place::Local(local) = arg.place {
                        let row_zero = locals.ptr().wrapping_add(starts[local]).wrapping_sub(first * pitches[local]);
                        *origin = row_zero.wrapping_offset(arg.layout.offset * arg.layout.dtype.size() as isize);
                    }
                }
                let (axis, scale) = (bound.nest.outer, bound.nest.axes[bound.nest.outer].extent / rows);
                // SAFETY: these rows of every argument are this task's alone, and those of a local are in `locals`.
                unsafe { walker.run(&origins, &Part { axis, range: first * scale..end * scale }) }?;
            }
        }
        Ok(())
    });
}
