//! Giving work to a backend: one instruction as it is, or the kernels of a launch.

use std::sync::Arc;

use ndfuse_types::{Flags, Op};
use smallvec::SmallVec;

use super::execute::Outcome;
use super::observe::Summary;
use super::profile::Timer;
use super::{Runtime, Side, State};
use crate::array::{Base, View};
use crate::backend::{Arg, Buffer, Memo, Place, Program, Stage, StageArg};
use crate::bytecode::{Action, Instruction, Operand};
use crate::error::Result;
use crate::plan::{BaseId, Entry, FusionBreak, Lowered};

/// The batch that is being run.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub entries: &'a [Entry],
    pub bases: &'a [&'a Arc<Base>],
    /// Why it is run now.
    pub cause: FusionBreak,
}

/// One call of a backend, in terms that hold for any batch with the same plan key.
pub(super) struct Launch {
    /// Its first root.
    pub entry: usize,
    /// It does that entry and no other.
    pub is_alone: bool,
    /// About how much work it is.
    pub additions: usize,
    /// It may be cut short and run again.
    pub is_repeatable: bool,
    pub stages: Vec<Ready>,
    /// The entry that its one stage feeds, or the second of two products.
    pub consumer: Option<usize>,
    /// The bases that nothing needs afterwards.
    pub spent: Vec<BaseId>,
    pub memo: Memo,
    /// Only while an observer or a profile watches.
    pub summary: Option<Box<Summary>>,
}

/// A group as a kernel.
pub(super) struct Ready {
    pub lowered: Lowered,
    /// Once it has been compiled.
    pub program: Option<Arc<Program>>,
}

impl Ready {
    pub fn new(lowered: Lowered) -> Ready {
        Ready { lowered, program: None }
    }

    pub fn has_work(&self) -> bool {
        !self.lowered.kernel.sinks.is_empty() || self.lowered.checks
    }
}

impl Runtime {
    /// Runs a launch whose stages have their arguments resident. `false` if it was cut short, and must be run again.
    pub(super) fn perform(
        &self,
        state: &mut State,
        work: Work<'_>,
        launch: &mut Launch,
        outcome: &mut Outcome,
    ) -> bool {
        let (entry, stop, warned) = (&work.entries[launch.entry], outcome.cancellation.stop, outcome.warnings.len());
        // A device with a host beside it may be several processes, which must keep in step.
        let entered = (stop.0.is_some() && launch.is_repeatable && self.host.is_none()).then(|| stop.enter());
        let result = if !entry.has_kernel() {
            if let Some(second) = launch.consumer {
                self.run_pair(state, [entry, &work.entries[second]], outcome);
                Ok(())
            } else if let Err(error) = self.prepare_library_call(state, entry) {
                outcome.skip(state, entry, error.at(&entry.origin));
                Ok(())
            } else {
                self.run_library_call(state, entry, outcome)
            }
        } else if let Some(consumer) = launch.consumer {
            self.run_fed(state, work, &mut launch.stages, &work.entries[consumer], launch.summary.as_deref(), outcome);
            Ok(())
        } else if launch.stages.is_empty() {
            Ok(())
        } else {
            self.run_kernels(state, work, launch, outcome)
        };
        if entered.is_some() && stop.is_asked() {
            outcome.warnings.truncate(warned);
            outcome.cancellation.has_stopped = true;
            return false;
        }
        if let Err(error) = result {
            let written = launch.stages.iter().flat_map(|stage| &stage.lowered.arguments).filter(|arg| arg.written);
            let written = written.map(|argument| (work.bases[argument.base], &work.entries[argument.entry]));
            for (base, entry) in written.chain((!entry.has_kernel()).then_some((&entry.instruction.out.base, entry))) {
                outcome.poison(state, base, error.clone().at(&entry.origin));
            }
        }
        launch.spent.iter().for_each(|&base| work.bases[base].storage_mut(&mut state.key).release(self));
        if let Some((observer, summary)) = self.observer.get().zip(launch.summary.as_deref()) {
            let origins: Vec<_> = summary.roots.iter().map(|&root| work.entries[root].origin).collect();
            observer.launched(&origins, summary.ending.unwrap_or(work.cause));
        }
        true
    }

    /// Whether the entry makes an array of zeros, and its memory now holds them with no page touched.
    #[inline]
    fn leaves_zeros(&self, state: &State, instruction: &Instruction<&View>, fresh: bool) -> bool {
        let Instruction { action: Action::Map(Op::Copy, _), out, inputs } = instruction else { return false };
        fresh
            && matches!(inputs[0], Operand::Scalar(scalar) if scalar.bytes().iter().all(|&byte| byte == 0))
            && self.fuses
            && self.host.is_none()
            && out.base.storage(&state.key).host.as_ref().is_some_and(Buffer::clear_if_unused)
    }

    /// Gives one instruction to a backend as it is. `None` if the backend declines it.
    #[inline]
    pub(super) fn run_raw(
        &self,
        state: &mut State,
        instruction: &Instruction<&View>,
        side: Side,
        fresh: bool,
    ) -> Result<Option<Flags>> {
        for view in instruction.reads() {
            self.make_resident(state, &view.base, side, false)?;
        }
        self.make_resident(state, &instruction.out.base, side, fresh)?;
        if self.leaves_zeros(state, instruction, fresh) {
            state.stats.kernels += 1;
            return self.settle(state, &instruction.out.base, side, true).map(|()| Some(Flags::NONE));
        }
        let key = &state.key;
        let bound =
            instruction.map(|view| Arg { buffer: self.buffer(view.base.storage(key), side), layout: &view.layout });
        // SAFETY: views lie inside their bases, whose buffers the lock keeps for this call.
        let raised = unsafe { self.backend(side).execute(&bound) }?;
        drop(bound);
        if raised.is_some() {
            state.stats.kernels += 1;
            if self.memory(side).is_some() {
                instruction.reads().try_for_each(|view| self.settle(state, &view.base, side, false))?;
            }
            self.settle(state, &instruction.out.base, side, true)?;
        }
        Ok(raised)
    }

    fn run_kernels(&self, state: &mut State, work: Work<'_>, launch: &mut Launch, outcome: &mut Outcome) -> Result<()> {
        let (first, ready) = (&work.entries[launch.entry], &mut launch.stages[..]);
        if launch.is_alone && self.leaves_zeros(state, &first.instruction.map(|view| view), first.fresh) {
            state.stats.kernels += 1;
            if let Some(timer) = self.start_timer(first.side)? {
                self.finish_zeros(timer, &first.instruction.out, first.side)?;
            }
            return self.settle(state, &first.instruction.out.base, first.side, true);
        }
        let side = first.side;
        let compiler = self.backend(side).compiler().expect("only a backend with a compiler has a queue");
        let timer = self.start_timer(side)?;
        let State { key, caches, stats, .. } = &mut *state;
        for Ready { lowered, program, .. } in ready.iter_mut().filter(|stage| stage.program.is_none()) {
            *program = Some(caches.kernels[side as usize].get(&lowered.kernel, compiler, &mut stats.compilations)?);
        }
        let stages = stages(ready, |base| self.buffer(work.bases[base].storage(key), side));
        let orders: SmallVec<[_; 4]> = ready.iter().map(|stage| stage.lowered.order.as_ref()).collect();
        let submission = timer.and_then(|_| Timer::start());
        // SAFETY: views lie inside their bases, whose buffers the lock keeps; each program is its kernel's; and
        // a launch is repeated only for a batch with the same plan key.
        let report = unsafe { compiler.launch_again(&stages, &orders, &mut launch.memo) }?;
        drop((stages, orders));
        if let Some((timers, summary)) = timer.zip(submission).zip(launch.summary.as_deref()) {
            self.finish_launch(timers.into(), work, summary, ready, report.compilations)?;
        }

        stats.kernels += 1;
        outcome.chained += ready.len() - 1;
        stats.machine_code_kernels += u64::from(report.machine_code);
        stats.compilations += report.compilations;
        for (stage, site, raised) in report.raised {
            let (entry, is_cast) = ready[stage].lowered.blame(site);
            let entry = &work.entries[entry];
            outcome.warn(raised, if is_cast { Op::Copy.name() } else { entry.instruction.action.name() }, entry);
        }
        let mut resident = ready.iter().flat_map(|stage| &stage.lowered.arguments).filter(|argument| !argument.local);
        resident.try_for_each(|argument| self.settle(state, work.bases[argument.base], side, argument.written))
    }
}

/// Compiled groups as a backend takes them.
#[inline]
pub(super) fn stages<'a>(ready: &'a [Ready], buffer: impl Fn(BaseId) -> &'a Buffer) -> SmallVec<[Stage<'a>; 1]> {
    let mut locals = Vec::new();
    let mut place = |base: BaseId, is_local: bool| {
        if !is_local {
            return Place::Buffer(buffer(base));
        }
        Place::Local(locals.iter().position(|&local| local == base).unwrap_or_else(|| {
            locals.push(base);
            locals.len() - 1
        }))
    };
    let stage = |Ready { lowered, program, .. }: &'a Ready| Stage {
        kernel: &lowered.kernel,
        program: &**program.as_ref().expect("the kernel has been compiled"),
        shape: &lowered.shape,
        folded: lowered.folded,
        args: lowered.arguments.iter().map(|a| StageArg { place: place(a.base, a.local), layout: &a.layout }).collect(),
        scalars: &lowered.scalars,
        shift: lowered.shift,
        addresses: &lowered.addresses,
    };
    ready.iter().map(stage).collect()
}
