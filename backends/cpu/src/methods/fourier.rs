//! Fourier transforms, by the rustfft crate.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use ndfuse_core::Result;
use ndfuse_core::backend::Arg;
use num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use crate::stacks::{block, share, working_memory};
use crate::strided::{self, Run};
use crate::threads::Threads;

const MOST_PLANS: usize = 16;
/// A plan holds about as much memory as its signal, so older ones go once their lengths add up to this.
const MOST_PLANNED_POINTS: usize = 1 << 22;
/// Signals that lie across the memory are read this many at a time, which uses whole cache lines.
const NEIGHBOURS: usize = 16;

/// # Safety
/// The arrays are an `Fft` instruction's, of `Complex<R>`, as `Backend::execute` gets them.
pub unsafe fn transform<R: FftNum + Default>(
    threads: &Threads,
    signals: &Arg<'_>,
    out: &Arg<'_>,
    inverse: bool,
) -> Result<()> {
    let (size, mut axes) = (size_of::<Complex<R>>() as isize, signals.layout.axes().rev());
    let ((length, step), (rows, pitch)) = (axes.next().unwrap_or((1, 1)), axes.next().unwrap_or((1, 0)));
    let (plan, together) = (plan::<R>(length, inverse)?, if step == 1 { 1 } else { NEIGHBOURS });
    let count = out.layout.size() / length;
    let prepare = || working_memory(plan.get_inplace_scratch_len());
    share(threads, count.div_ceil(together), length * together, prepare, |scratch, groups| {
        let (mut first, end) = (groups.start * together, count.min(groups.end * together));
        while first < end {
            let taken = (end - first).min(rows - first % rows);
            let runs = [
                Run { extent: taken, to: length as isize * size, from: pitch * size },
                Run { extent: length, to: size, from: step * size },
            ];
            // SAFETY: these rows of the input lie in one of its matrices, and those of the dense output are this task's.
            let spectra = unsafe {
                let to = block(out, 1, first);
                strided::copy(size as usize, to, block(signals, 1, first), runs.into_iter());
                std::slice::from_raw_parts_mut(to.cast(), taken * length)
            };
            plan.process_with_scratch(spectra, scratch);
            first += taken;
        }
    })
}

fn plan<R: FftNum + Default>(length: usize, inverse: bool) -> Result<Arc<dyn Fft<R>>> {
    /// With their lengths, the most recently used first.
    static PLANS: Mutex<Vec<(usize, Box<dyn Any + Send>)>> = Mutex::new(Vec::new());
    let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
    let mut plans = PLANS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = plans.iter().enumerate().find_map(|(at, (_, plan))| {
        let plan = plan.downcast_ref::<Arc<dyn Fft<R>>>()?;
        (plan.len() == length && plan.fft_direction() == direction).then(|| (at, plan.clone()))
    });
    if let Some((at, plan)) = known {
        plans[..=at].rotate_right(1);
        return Ok(plan);
    }
    // The planner aborts if it gets no memory, so the most that it needs is asked for first.
    let mut probe = Vec::<Complex<R>>::new();
    let refusal = |_| ndfuse_core::Error::Memory(format!("unable to plan a transform of {length} points"));
    probe.try_reserve_exact(length.saturating_mul(4)).map_err(refusal)?;
    drop(probe);
    let plan = FftPlanner::new().plan_fft(length, direction);
    plans.insert(0, (length, Box::new(plan.clone())));
    while plans.len() > MOST_PLANS
        || plans.iter().skip(2).map(|(length, _)| length).sum::<usize>() > MOST_PLANNED_POINTS
    {
        plans.pop();
    }
    Ok(plan)
}
