//! Runs a launch on all threads.
//!
//! `bind` gives each stage its loops and its program. A lone stage has no dependences between its tiles, so `cut` shares
//! it out along whichever axis is best. Stages that depend on each other run as a `wavefront`, which keeps what passes
//! between them in `rings`. All that does not change when a launch is repeated is kept as its [`Schedule`].

mod bind;
mod cut;
mod feed;
mod rings;
mod wavefront;

use std::sync::{Mutex, PoisonError};

use bind::{Arguments, Bound};
use cut::Cut;
pub use feed::launch_into;
use ndfuse_core::backend::{Place, Report, Stage};
use ndfuse_core::kernel::FoldOrder;
use ndfuse_core::{Error, Result};
use smallvec::SmallVec;
use wavefront::Sweep;

use crate::interpret::{Walker, slot_bytes};
use crate::scratch::Scratch;
use crate::threads::{Tasks, Threads};
use crate::{MachineCode, short_circuit, stream};

/// The elements in a task: enough to hide the cost of starting one, and few enough to stay in the second-level cache.
const TASK_ELEMENTS: usize = 1 << 14;
/// Past this many, tasks grow instead, up to this factor.
const PLENTY_OF_TASKS: usize = 128;
const LARGEST_TASK_FACTOR: usize = 4;
/// Mid-sized work is cut into this many tasks, provided that each has this many elements.
const FEWEST_TASKS: usize = 4;
const SMALLEST_TASK: usize = 1 << 11;

/// How many tasks work of this size should have.
fn wanted_tasks(elements: usize) -> usize {
    let many = elements / TASK_ELEMENTS;
    many.min(PLENTY_OF_TASKS)
        .max(many / LARGEST_TASK_FACTOR)
        .max(1 << (elements / SMALLEST_TASK).clamp(1, FEWEST_TASKS).ilog2())
}

/// How to run a launch. It holds for any with the same kernels and layouts, wherever each array lies as a whole.
pub struct Schedule {
    stages: SmallVec<[Bound; 1]>,
    /// The threads that it was made for.
    threads: usize,
    tasks: Division,
}

enum Division {
    Cut(Cut),
    Wavefront(Box<Sweep>),
}

/// Runs the stages. The `schedule` is that of an earlier run of this launch, or is made here.
///
/// # Safety
/// As for [`ndfuse_core::backend::Compiler::launch_again`].
pub unsafe fn launch(
    threads: &Threads,
    mode: MachineCode,
    stages: &[Stage<'_>],
    orders: &[Option<&FoldOrder>],
    schedule: &mut Option<Schedule>,
) -> Result<Report> {
    let (mut report, first) = (Report::default(), &stages[0]);
    let is_lone = stages.len() == 1
        && first.shift.is_none()
        && first.args.iter().all(|arg| matches!(arg.place, Place::Buffer(_)));
    // SAFETY: the caller's promises are passed on.
    if is_lone && unsafe { short_circuit::fold_stage(first) } {
        return Ok(report);
    }
    let threads_for = |bound: &[Bound]| {
        let work = bound.iter().map(|stage| stage.nanoseconds).fold(0, usize::saturating_add);
        if threads.would_help(work) { threads.count() } else { 1 }
    };
    let wanted = schedule.as_ref().map(|schedule| threads_for(&schedule.stages));
    schedule.take_if(|schedule| {
        let is_stale = |stage: &Bound| stage.warm(mode, &mut report);
        schedule.stages.iter().map(is_stale).fold(wanted != Some(schedule.threads), |any, is_stale| any | is_stale)
    });
    let schedule = schedule.get_or_insert_with(|| {
        let mut bound = SmallVec::<[Bound; 1]>::new();
        let threads_for = |bound: &[Bound]| wanted.unwrap_or_else(|| threads_for(bound));
        if is_lone {
            bound.push(Bound::new(stages, 0, orders[0], (None, None), mode, &mut report));
            let threads = threads_for(&bound);
            let tasks = Division::Cut(Cut::new(&mut bound[0].nest, threads));
            return Schedule { stages: bound, threads, tasks };
        }
        let mut sweep = Sweep::new(stages, orders);
        let bind = |at| Bound::new(stages, at, orders[at], sweep.binding(at), mode, &mut report);
        bound.extend((0..stages.len()).map(bind));
        let threads = threads_for(&bound);
        sweep.divide(threads);
        Schedule { stages: bound, threads, tasks: Division::Wavefront(Box::new(sweep)) }
    });
    let (arguments, outcome) =
        (stages.iter().map(Arguments::of).collect(), Mutex::new(Outcome { report, failure: None }));
    let job = Job { threads, is_parallel: schedule.threads > 1, stages: &schedule.stages, arguments, outcome };
    // SAFETY: the schedule fits these stages, and the caller's promises are passed on.
    unsafe {
        match &schedule.tasks {
            Division::Cut(cut) => cut.run(&job),
            Division::Wavefront(sweep) => sweep.run(&job)?,
        }
    }
    let Outcome { mut report, failure } = job.outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
    // Threads finish in any order, and warnings come in the program's.
    report.raised.sort_by_key(|&(stage, ..)| stage);
    failure.map_or(Ok(report), Err)
}

struct Outcome {
    report: Report,
    failure: Option<Error>,
}

/// One run of a schedule.
struct Job<'a> {
    threads: &'a Threads,
    is_parallel: bool,
    stages: &'a [Bound],
    arguments: SmallVec<[Arguments; 1]>,
    outcome: Mutex<Outcome>,
}

impl Job<'_> {
    /// Runs `work` on one or more threads, each with its tasks and a walker for every stage.
    fn share(&self, tasks: usize, work: impl Fn(&mut [Walker<'_>], Tasks<'_>) -> Result<()> + Sync) {
        self.threads.run(tasks, self.is_parallel, &|tasks| {
            let room = |stage: &Bound| stage.variant.program.slots * slot_bytes(&stage.nest, &stage.variant.program);
            let mut walkers = SmallVec::<[Walker<'_>; 1]>::new();
            let done = Scratch::new(self.stages.iter().map(room).max().unwrap_or(0)).and_then(|slots| {
                walkers.extend(self.stages.iter().zip(&self.arguments).map(|(Bound { nest, variant, .. }, own)| {
                    Walker::new(nest, &variant.program, variant.code(), &own.scalars, &slots, tasks.stop)
                }));
                work(&mut walkers, tasks)
            });
            stream::fence();
            if done.is_ok() && walkers.iter().all(|walker| walker.raised.is_empty()) {
                return;
            }
            let mut outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
            for (stage, walker) in walkers.iter().enumerate() {
                outcome.report.raised.extend(walker.raised.iter().map(|&(site, flags)| (stage, site, flags)));
            }
            outcome.failure = outcome.failure.take().or(done.err());
        });
    }

    fn has_failed(&self) -> bool {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner).failure.is_some()
    }
}
