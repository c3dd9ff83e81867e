//! Runs a launch on all threads.
//!
//! `bind` gives each stage its loops and its program. A lone stage has no dependences between its tiles, so `cut` shares
//! it out along whichever axis is best. Stages that depend on each other run as a `wavefront`, which keeps what passes
//! between them in `rings`, or in `pieces` if they end in a fold to one value.
//! All that does not change when a launch is repeated is kept as its [`Schedule`].

mod bind;
mod cut;
mod feed;
mod pieces;
mod rings;
mod wavefront;

use std::sync::{Mutex, PoisonError};

use bind::{Arguments, Bound};
use cut::Cut;
pub use feed::launch_into;
use ndfuse_core::backend::{Place, Report, Stage};
use ndfuse_core::kernel::FoldOrder;
use ndfuse_core::{Error, Result, Stop};
use pieces::Pieces;
use smallvec::SmallVec;
use wavefront::Sweep;

use crate::interpret::Walker;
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
    Pieces(Box<Pieces>),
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
        let feeding = Pieces::sweep(stages, orders);
        let (is_fed, mut sweep) = (feeding.is_some(), feeding.unwrap_or_else(|| Sweep::new(stages, orders, false)));
        let bind = |at| Bound::new(stages, at, orders[at], sweep.binding(at), mode, &mut report);
        bound.extend((0..stages.len()).map(bind));
        let threads = threads_for(&bound);
        let tasks = if is_fed {
            Division::Pieces(Box::new(Pieces::new(sweep, &bound[stages.len() - 1].nest)))
        } else {
            sweep.divide(threads);
            Division::Wavefront(Box::new(sweep))
        };
        Schedule { stages: bound, threads, tasks }
    });
    let (lone, several);
    let arguments: &[Arguments] = if stages.len() == 1 {
        lone = Arguments::of(first);
        std::slice::from_ref(&lone)
    } else {
        several = stages.iter().map(Arguments::of).collect::<Vec<_>>();
        &several
    };
    let outcome = Mutex::new(Outcome { report, failure: None });
    let job = Job { threads, is_parallel: schedule.threads > 1, stages: &schedule.stages, arguments, outcome };
    // SAFETY: the schedule fits these stages, and the caller's promises are passed on.
    unsafe {
        match &schedule.tasks {
            Division::Cut(cut) => cut.run(&job),
            Division::Wavefront(sweep) => sweep.run(&job)?,
            Division::Pieces(pieces) => pieces.run(&job),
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
    arguments: &'a [Arguments],
    outcome: Mutex<Outcome>,
}

impl Job<'_> {
    /// Runs `work` on one or more threads, each with its tasks and a walker for every stage.
    fn share(&self, tasks: usize, work: impl Fn(&mut [Walker<'_>], Tasks<'_>) -> Result<()> + Sync) {
        self.threads
            .run(tasks, self.is_parallel, &|tasks| self.on_this_thread(tasks.stop, |walkers| work(walkers, tasks)));
    }

    /// Runs `work` with a walker for every stage, and notes its exceptions and its failure.
    #[inline]
    fn on_this_thread(&self, stop: Stop, work: impl FnOnce(&mut [Walker<'_>]) -> Result<()>) {
        let slots = match Scratch::new(self.stages.iter().map(|stage| stage.room).max().unwrap_or(0)) {
            Ok(slots) => slots,
            Err(error) => return self.note(&[], Err(error)),
        };
        let walker = |at: usize| {
            let Bound { nest, variant, .. } = &self.stages[at];
            Walker::new(nest, &variant.program, variant.code(), &self.arguments[at].scalars, &slots, stop)
        };
        // A walker is large, and a lone one is never moved.
        let (mut lone, mut several);
        let walkers: &mut [Walker<'_>] = if self.stages.len() == 1 {
            lone = walker(0);
            std::slice::from_mut(&mut lone)
        } else {
            several = (0..self.stages.len()).map(walker).collect::<Vec<_>>();
            &mut several
        };
        let done = work(walkers);
        if self.stages.iter().any(|stage| stage.streams) {
            stream::fence();
        }
        if done.is_err() || walkers.iter().any(|walker| !walker.raised.is_empty()) {
            self.note(walkers, done);
        }
    }

    #[cold]
    fn note(&self, walkers: &[Walker<'_>], done: Result<()>) {
        let mut outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        for (stage, walker) in walkers.iter().enumerate() {
            outcome.report.raised.extend(walker.raised.iter().map(|&(site, flags)| (stage, site, flags)));
        }
        outcome.failure = outcome.failure.take().or(done.err());
    }

    fn has_failed(&self) -> bool {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner).failure.is_some()
    }
}
