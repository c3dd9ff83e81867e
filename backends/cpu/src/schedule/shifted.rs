//! A store that overlaps its own loads, such as a stencil in place, with no temporary of the whole array.
//!
//! The rows are cut into slabs that are at least as thick as the shift's reach, so only a slab's neighbours read its
//! old values. A slab is computed into scratch memory, and stored once both neighbours have been computed.

use std::sync::{Mutex, PoisonError};

use ndfuse_core::Layout;
use ndfuse_core::array::memory_order;
use ndfuse_core::backend::{Arg, Place, Shift, Stage};

use super::{Job, layouts};
use crate::interpret::Part;
use crate::scratch::Scratch;
use crate::strided::{self, Run};

/// The size of a slab, if rows are short and the reach allows. Two should stay in the first or second cache.
const SLAB_BYTES: usize = 16 << 10;
/// A task's first and last slab wait for all tasks, so it must have enough others.
const FEWEST_SLABS_IN_A_TASK: usize = 8;
const TASKS_FOR_A_THREAD: usize = 8;

pub(super) unsafe fn run(job: &mut Job<'_>, stage: &Stage<'_>, shift: Shift) {
    let arg = stage.kernel.sinks[0].arg;
    let (out, Place::Buffer(buffer)) = (stage.args[arg].layout, stage.args[arg].place) else {
        unreachable!("a shifted stage is alone in its launch")
    };
    let mut order = memory_order(out.ndim(), [out].into_iter());
    order.retain(|axis| *axis != shift.axis);
    order.insert(0, shift.axis);
    let staged = Layout::dense_in(out.dtype, stage.shape, order.iter().copied());
    let mut layouts = layouts(stage);
    layouts[arg] = &staged;
    job.bind(stage, &[], &layouts, Some(shift.axis));

    let (job, size, rows) = (&*job, out.dtype.size(), stage.shape[shift.axis]);
    let row_bytes = staged.strides[shift.axis] as usize * size;
    let thickness = shift.reach.max(SLAB_BYTES / row_bytes).clamp(1, rows);
    let slabs = rows.div_ceil(thickness);
    let rows_of = |slab: usize| slab * thickness..rows.min((slab + 1) * thickness);
    let store = |slab: usize, from: &Scratch| {
        let rows = rows_of(slab);
        let runs = order.iter().map(|&axis| Run {
            extent: if axis == shift.axis { rows.len() } else { stage.shape[axis] },
            to: out.strides[axis] * size as isize,
            from: staged.strides[axis] * size as isize,
        });
        let skipped = rows.start as isize * out.strides[shift.axis] * size as isize;
        // SAFETY: `from` holds the slab, and everything that reads its old values has run.
        unsafe { strided::copy(size, Arg { buffer, layout: out }.host_origin().offset(skipped), from.ptr(), runs) };
    };

    let count = (slabs / FEWEST_SLABS_IN_A_TASK).clamp(1, job.threads.count() * TASKS_FOR_A_THREAD);
    let waiting = Mutex::new(Vec::new());
    let wait = |slab| waiting.lock().unwrap_or_else(PoisonError::into_inner).push(slab);
    job.share(count, count > 1 && job.is_worth_threads(), |walkers, tasks| {
        let bound = &job.stages[0];
        let (axis, scale) = (bound.nest.outer, bound.nest.axes[bound.nest.outer].extent / rows);
        let mut origins = bound.origins.clone();
        for task in tasks {
            let (first, mut previous) = (task * slabs / count, None);
            for slab in first..(task + 1) * slabs / count {
                let (scratch, rows) = (Scratch::new(thickness * row_bytes)?, rows_of(slab));
                origins[arg] = scratch.ptr().wrapping_sub(rows.start * row_bytes);
                // SAFETY: the only argument written is the slab's scratch, and no slab in reach has been stored.
                unsafe { walkers[0].run(&origins, &Part { axis, range: rows.start * scale..rows.end * scale }) }?;
                match previous.replace((slab, scratch)) {
                    Some(done) if done.0 == first => wait(done),
                    Some((done, scratch)) => store(done, &scratch),
                    None => {}
                }
            }
            previous.map(wait);
        }
        Ok(())
    });
    for (slab, scratch) in waiting.into_inner().unwrap_or_else(PoisonError::into_inner) {
        store(slab, &scratch);
    }
}
