//! A launch in which a kernel feeds a scatter, a compaction or a product.

use super::execute::Outcome;
use super::launch::{Ready, Work, stages};
use super::observe::Summary;
use super::profile::{self, Timer};
use super::{Runtime, Side, State};
use crate::array::View;
use crate::backend::{Buffer, Compiler, Place, Report, StageArg};
use crate::bytecode::Instruction;
use crate::error::Result;
use crate::plan::{BaseId, Entry};
use crate::{Flags, Op};

impl Runtime {
    /// Runs the producer, which has its arguments resident, and the consumer. A failed input may have left no producer.
    pub(super) fn run_fed(
        &self,
        state: &mut State,
        work: Work<'_>,
        producer: &mut [Ready],
        consumer: &Entry,
        summary: Option<&Summary>,
        outcome: &mut Outcome,
    ) {
        let (instruction, origin) = (&consumer.instruction, &consumer.origin);
        let is_local = |view: &View| local_number(producer, |base| is_base(work, base, view)).is_some();
        profile::work_for(*origin);
        let prepared = instruction.reads().try_for_each(|view| match &view.base.storage(&state.key).failure {
            Some(failure) => Err((**failure).clone()),
            None if is_local(view) => Ok(()),
            None => self.make_resident(state, &view.base, Side::Device, false),
        });
        match prepared.and_then(|()| self.make_resident(state, &instruction.out.base, Side::Device, consumer.fresh)) {
            Err(error) => outcome.skip(state, consumer, error.at(origin)),
            Ok(()) => {
                if let Err(error) = self.feed(state, work, producer, consumer, summary, outcome) {
                    outcome.poison(state, &instruction.out.base, error.at(origin));
                }
            }
        }
    }

    fn feed(
        &self,
        state: &mut State,
        work: Work<'_>,
        producer: &mut [Ready],
        consumer: &Entry,
        summary: Option<&Summary>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (instruction, side) = (&consumer.instruction, Side::Device);
        let compiler = self.device.compiler().expect("only a backend with a compiler has a queue");
        let timer = self.start_timer(side)?;
        let State { key, caches, stats, .. } = &mut *state;
        for Ready { lowered, program, .. } in producer.iter_mut().filter(|stage| stage.program.is_none()) {
            *program = Some(caches.kernels[side as usize].get(&lowered.kernel, compiler, &mut stats.compilations)?);
        }
        let number = |view: &View| (0..work.bases.len()).rfind(|&base| is_base(work, base, view));
        let numbered = instruction.map(|view| (number(view).expect("the batch has numbered every base"), view));
        let submission = timer.and_then(|_| Timer::start());
        let buffer = |base: BaseId| self.buffer(work.bases[base].storage(key), side);
        // SAFETY: views lie inside their bases, whose buffers the lock keeps, and the plan has paired the two.
        let (report, raised) = unsafe { launch_into(compiler, producer, &numbered, buffer) }?;
        if let Some((timers, summary)) = timer.zip(submission).zip(summary) {
            self.finish_launch(timers.into(), work, summary, producer, report.compilations)?;
        }

        stats.kernels += 1;
        stats.machine_code_kernels += u64::from(report.machine_code);
        stats.compilations += report.compilations;
        let lowered = &producer[0].lowered;
        for (_, site, raised) in report.raised {
            let (entry, is_cast) = lowered.blame(site);
            let entry = &work.entries[entry];
            outcome.warn(raised, if is_cast { Op::Copy.name() } else { entry.instruction.action.name() }, entry);
        }
        outcome.warn(raised, instruction.action.name(), consumer);
        let is_stored = |&base: &BaseId| local_number(producer, |local| local == base).is_none();
        let read = lowered.arguments.iter().map(|argument| argument.base).chain(numbered.reads().map(|read| read.0));
        read.filter(is_stored).try_for_each(|base| self.settle(state, work.bases[base], side, false))?;
        self.settle(state, &instruction.out.base, side, true)
    }
}

fn is_base(work: Work<'_>, base: BaseId, view: &View) -> bool {
    std::sync::Arc::ptr_eq(work.bases[base], &view.base)
}

/// The number that [`stages`] gives the local array of which `is_it` holds.
fn local_number(producer: &[Ready], is_it: impl Fn(BaseId) -> bool) -> Option<usize> {
    let locals = producer.iter().flat_map(|stage| &stage.lowered.arguments).filter(|argument| argument.local);
    locals.map(|argument| argument.base).position(is_it)
}

/// # Safety
/// As for [`Compiler::launch_into`]. The producer is one compiled stage.
pub(super) unsafe fn launch_into<'a>(
    compiler: &dyn Compiler,
    producer: &'a [Ready],
    consumer: &Instruction<(BaseId, &View)>,
    buffer: impl Fn(BaseId) -> &'a Buffer,
) -> Result<(Report, Flags)> {
    let consumer = consumer.map(|&(base, view)| {
        let local = local_number(producer, |local| local == base);
        StageArg { place: local.map_or_else(|| Place::Buffer(buffer(base)), Place::Local), layout: &view.layout }
    });
    // SAFETY: the caller's promises are passed on.
    unsafe { compiler.launch_into(&stages(producer, &buffer)[0], &consumer) }
}
