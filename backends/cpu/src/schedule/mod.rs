//! Runs a launch: binds each stage to its loops and its program, and shares the work between threads.

mod rows;
mod shifted;
mod single;

use std::sync::{Arc, Mutex, PoisonError};

use ndfuse_core::backend::{Arg, Place, Report, Stage, StageArg};
use ndfuse_core::kernel::FoldOrder;
use ndfuse_core::{Error, Layout, Result};
use smallvec::SmallVec;

use crate::MachineCode;
use crate::interpret::{LONGEST_SUMMED, Origins, Walker, slot_bytes, splat};
use crate::jit::Splat;
use crate::nest::Nest;
use crate::program::{Access, Program};
use crate::scratch::Scratch;
use crate::threads::{Tasks, Threads, nanoseconds};
use crate::variants::{Variant, Variants};
use crate::{stream, truths};

/// The elements in a task: enough to hide the cost of starting one, and few enough to stay in the second-level cache.
const TASK_ELEMENTS: usize = 1 << 14;
/// Past this many, tasks grow instead, up to this factor.
const PLENTY_OF_TASKS: usize = 128;
const LARGEST_TASK_FACTOR: usize = 4;
/// Mid-sized work is cut into this many tasks, provided that each has this many elements.
const FEWEST_TASKS: usize = 4;
const SMALLEST_TASK: usize = 1 << 11;
/// The tile of a fold that reads its operand where it lies. A launch can be stopped between tiles.
const LONGEST_TILE: usize = 1 << 16;

/// How many tasks work of this size should have.
fn wanted_tasks(elements: usize) -> usize {
    let many = elements / TASK_ELEMENTS;
    many.min(PLENTY_OF_TASKS)
        .max(many / LARGEST_TASK_FACTOR)
        .max(1 << (elements / SMALLEST_TASK).clamp(1, FEWEST_TASKS).ilog2())
}

/// # Safety
/// As for [`ndfuse_core::backend::Compiler::launch_in_order`].
pub unsafe fn launch(
    threads: &Threads,
    mode: MachineCode,
    stages: &[Stage<'_>],
    orders: &[Option<&FoldOrder>],
) -> Result<Report> {
    let (mut job, first) =
        (Job { threads, mode, orders, stages: SmallVec::new(), outcome: Mutex::default() }, &stages[0]);
    let by_rows = stages.len() > 1 || first.args.iter().any(|arg| matches!(arg.place, Place::Local(_)));
    // SAFETY: the caller's promises are passed on.
    unsafe {
        if let Some(shift) = first.shift {
            shifted::run(&mut job, first, shift);
        } else if by_rows {
            rows::run(&mut job, stages);
        } else if !truths::settle_stage(first) {
            single::run(&mut job, first);
        }
    }
    let Outcome { report, failure } = job.outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
    failure.map_or(Ok(report), Err)
}

/// A stage that is ready to be walked.
struct Bound {
    nest: Nest,
    variant: Arc<Variant>,
    scalars: SmallVec<[Splat; 4]>,
    /// Null for local arrays.
    origins: Origins,
}

// SAFETY: the origins are only addresses. Each way of launching gives threads parts that write different elements.
unsafe impl Sync for Bound {}

#[derive(Default)]
struct Outcome {
    report: Report,
    failure: Option<Error>,
}

struct Job<'a> {
    threads: &'a Threads,
    mode: MachineCode,
    orders: &'a [Option<&'a FoldOrder>],
    stages: SmallVec<[Bound; 1]>,
    outcome: Mutex<Outcome>,
}

impl Job<'_> {
    /// Adds a stage, whose arguments the walkers will see with these layouts, and which the `later` ones follow.
    fn bind(&mut self, stage: &Stage<'_>, later: &[Stage<'_>], layouts: &[&Layout], outermost: Option<usize>) {
        let mut nest = Nest::new(stage, layouts, self.orders[self.stages.len()], outermost);
        let access = |(arg, layout): (usize, &&Layout)| match nest.access(arg, layout.dtype.size()) {
            Access::Direct if nest.is_worth_streaming(arg) && is_only_written(stage, later, arg) => Access::Streamed,
            access => access,
        };
        let accesses: SmallVec<[Access; 32]> = layouts.iter().enumerate().map(access).collect();
        let variants: &Variants = stage.program.downcast_ref().expect("the program came from this backend");
        let variant = variants.get(stage.kernel, &accesses, &nest);
        if variant.program.slots == 0 && variant.program.folds.is_empty() && variant.program.steps.len() == 1 {
            nest.lengthen_tiles();
        } else if variant.program.folds.is_empty()
            && variant.program.steps.iter().filter(|step| step.is_backup).count() > 1
        {
            nest.shorten_tiles();
        }
        variant.warm(
            nest.size(),
            self.mode,
            &mut self.outcome.get_mut().unwrap_or_else(PoisonError::into_inner).report,
        );
        let Program { slots, steps, folds, .. } = &variant.program;
        if *slots == 0 && steps.is_empty() && folds.len() == 1 {
            nest.enlarge_fold(LONGEST_TILE);
        } else if variant.program.only_sums_lanes() && variant.code().is_some_and(|code| code.summing_entry().is_some())
        {
            nest.enlarge_fold(LONGEST_SUMMED);
        }
        let origins = stage.args.iter().map(|arg| match arg.place {
            Place::Buffer(buffer) => Arg { buffer, layout: arg.layout }.host_origin(),
            Place::Local(_) => std::ptr::null_mut(),
        });
        let (scalars, origins) = (stage.scalars.iter().map(splat).collect(), origins.collect());
        self.stages.push(Bound { nest, variant, scalars, origins });
    }

    fn is_worth_threads(&self) -> bool {
        let work = |stage: &Bound| {
            let program = &stage.variant.program;
            let widest = program.operands.iter().map(|operand| operand.dtype.size()).max().unwrap_or(1);
            nanoseconds(stage.nest.size(), program.cost, widest)
        };
        self.threads.would_help(self.stages.iter().map(work).fold(0, usize::saturating_add))
    }

    /// Runs `work` on one or more threads, each with its tasks and a walker for every stage.
    fn share(&self, tasks: usize, parallel: bool, work: impl Fn(&mut [Walker<'_>], Tasks<'_>) -> Result<()> + Sync) {
        self.threads.run(tasks, parallel, &|tasks| {
            let room = |stage: &Bound| stage.variant.program.slots * slot_bytes(&stage.nest, &stage.variant.program);
            let mut walkers = SmallVec::<[Walker<'_>; 1]>::new();
            let done = Scratch::new(self.stages.iter().map(room).max().unwrap_or(0)).and_then(|slots| {
                walkers.extend(self.stages.iter().map(|Bound { nest, variant, scalars, .. }| {
                    Walker::new(nest, &variant.program, variant.code(), scalars, &slots, tasks.stop)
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
}

/// Whether a stage stores an argument that the launch never reads.
fn is_only_written(stage: &Stage<'_>, later: &[Stage<'_>], arg: usize) -> bool {
    let Place::Buffer(buffer) = stage.args[arg].place else { return false };
    let is_same = |other: &StageArg<'_>| matches!(other.place, Place::Buffer(other) if std::ptr::eq(other, buffer));
    stage.shift.is_none()
        && stage.kernel.sinks.iter().any(|sink| sink.arg == arg && sink.fold.is_none())
        && !stage.kernel.loads(arg)
        && !later.iter().flat_map(|stage| &stage.args).any(is_same)
}

fn layouts<'a>(stage: &Stage<'a>) -> SmallVec<[&'a Layout; 8]> {
    stage.args.iter().map(|arg| arg.layout).collect()
}
