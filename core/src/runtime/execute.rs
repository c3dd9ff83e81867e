//! Runs a plan. A failure poisons the arrays that it touches, and only those.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ndfuse_types::{Flags, Op};
use rustc_hash::FxHashMap;

use super::profile::{self, Kind, Timer};
use super::queue::{Queue, SOFT_LENGTH};
use super::record::declined;
use super::{Runtime, Side, State};
use crate::array::{Base, View};
use crate::backend::{Arg, Buffer, Compiler, Place, Program, Stage, StageArg};
use crate::bytecode::{Axes, Instruction, Origin, Warning};
use crate::error::{Error, Result, panic_text};
use crate::plan::{BaseId, Ending, Goal, Lowered, Plan};

/// What a flush has to tell its caller once the lock is released.
#[derive(Default)]
pub(super) struct Outcome {
    pub warnings: Vec<Warning>,
    /// The first failure.
    pub failure: Option<Error>,
}

impl Outcome {
    fn warn(&mut self, raised: Flags, operation: &'static str, origin: Origin) {
        let warning = Warning { flags: raised & origin.watch, operation, origin };
        if warning.flags.any() && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn poison(&mut self, state: &mut State, base: &Base, error: Error) {
        self.failure.get_or_insert_with(|| error.clone());
        base.storage_mut(&mut state.key).failure.get_or_insert(Box::new(error));
    }
}

/// A group whose arguments are resident.
pub(super) struct Ready {
    pub group: usize,
    pub lowered: Lowered,
}

impl Ready {
    pub fn has_work(&self) -> bool {
        !self.lowered.kernel.sinks.is_empty()
    }
}

impl Runtime {
    /// Makes room in a full queue.
    pub(super) fn shorten_queue(&self, state: &mut State, outcome: &mut Outcome) {
        self.flush(state, Goal::Everything { keep_recipes: true }, Ending::QueueFull, outcome);
        if state.queue.entries.len() > SOFT_LENGTH / 4 {
            self.flush(state, Goal::Everything { keep_recipes: false }, Ending::QueueFull, outcome);
        }
    }

    pub(super) fn flush(&self, state: &mut State, goal: Goal<'_>, ending: Ending, outcome: &mut Outcome) {
        let Some(compiler) = self.device.compiler().filter(|_| !state.queue.entries.is_empty()) else { return };
        let (timer, mut entries) = (Timer::start(), std::mem::take(&mut state.queue.entries));
        let run = AssertUnwindSafe(|| {
            let plan = Plan::new(&entries, goal, ending, compiler.abilities());
            plan.launches.iter().for_each(|groups| self.run_launch(state, &plan, groups.clone(), outcome));
            (0..entries.len()).map(|at| plan.stays[at].then(|| plan.recomputes(at))).collect::<Vec<_>>()
        });
        let mut stays = catch_unwind(run).unwrap_or_else(|panic| {
            let error = Error::Device(format!("internal error on '{}': {}", self.device(), panic_text(&*panic)));
            for entry in &entries {
                outcome.poison(state, &entry.instruction.out.base, error.clone().at(&entry.origin));
            }
            Vec::new()
        });
        stays.reverse();
        entries.retain_mut(|entry| {
            let recomputed = stays.pop().flatten();
            match recomputed {
                Some(recomputed) => entry.recomputed = entry.recomputed.saturating_add(u8::from(recomputed)),
                None => Queue::forget(entry, &mut state.key),
            }
            recomputed.is_some()
        });
        state.queue.entries = entries;
        if let Some(timer) = timer {
            profile::finish_flush(timer);
        }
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

    fn run_launch(&self, state: &mut State, plan: &Plan<'_>, groups: std::ops::Range<usize>, outcome: &mut Outcome) {
        let first = &plan.groups[groups.start];
        let entry = &plan.batch.entries[first.roots[0]];
        if entry.has_kernel() {
            let prepare = |group| self.prepare(state, plan, group, outcome);
            let stages: Vec<Ready> = groups.clone().filter_map(prepare).collect();
            if let Err(error) = self.launch(state, plan, &stages, first.side, outcome) {
                let written = stages.iter().flat_map(|stage| &stage.lowered.arguments).filter(|arg| arg.written);
                for argument in written {
                    let origin = &plan.batch.entries[argument.entry].origin;
                    outcome.poison(state, plan.batch.bases[argument.base], error.clone().at(origin));
                }
            }
        } else {
            let (instruction, action) = (entry.instruction.map(|view| view), &entry.instruction.action);
            profile::work_for(entry.origin);
            let raised = if profile::is_on() {
                self.run_raw_timed(state, &instruction, (entry.side, Kind::Library), entry.fresh)
            } else {
                self.run_raw(state, &instruction, entry.side, entry.fresh)
            };
            match raised.and_then(|raised| raised.ok_or_else(|| declined(self, action))) {
                Ok(raised) => outcome.warn(raised, action.name(), entry.origin),
                Err(error) => outcome.poison(state, &instruction.out.base, error.at(&entry.origin)),
            }
        }
        if let Some(observer) = self.observer.get() {
            let roots = plan.groups[groups.clone()].iter().flat_map(|group| &group.roots);
            let origins: Vec<Origin> = roots.map(|&root| plan.batch.entries[root].origin).collect();
            observer.launched(&origins, plan.groups[groups.end - 1].ending);
        }
        for base in plan.groups[groups.clone()].iter().flat_map(|group| group.bases()) {
            let life = plan.lives[base];
            if !life.kept && life.groups.is_some_and(|(_, last)| last < groups.end) {
                plan.batch.bases[base].storage_mut(&mut state.key).release(self);
            }
        }
    }

    /// Lowers a group and makes its arguments resident, leaving out the roots that a failure reaches.
    fn prepare(&self, state: &mut State, plan: &Plan<'_>, group: usize, outcome: &mut Outcome) -> Option<Ready> {
        let (all_roots, side) = (&plan.groups[group].roots, plan.groups[group].side);
        let failure = |base: BaseId| Some((base, *plan.batch.bases[base].storage(&state.key).failure.clone()?));
        let mut causes: FxHashMap<BaseId, Error> = plan.groups[group].bases().filter_map(failure).collect();
        loop {
            let (mut failed, mut roots) = (causes.clone(), all_roots.clone());
            if !failed.is_empty() {
                roots.retain(|&root| {
                    let out = plan.batch.links[root].out;
                    let cause = plan.bases_read(root).iter().chain([&out]).find_map(|base| failed.get(base)).cloned();
                    cause.map(|cause| failed.insert(out, cause)).is_none()
                });
            }
            let lowered = plan.lower(group, &roots);
            let refused = lowered.arguments.iter().filter(|arg| !plan.lives[arg.base].local).find_map(|argument| {
                let (base, origin) = (plan.batch.bases[argument.base], &plan.batch.entries[argument.entry].origin);
                profile::work_for(*origin);
                let error = self.make_resident(state, base, side, argument.overwritten).err()?;
                Some((argument.base, error.at(origin)))
            });
            if let Some((base, error)) = refused {
                causes.insert(base, error);
                continue;
            }
            // An input that could not be brought to the device has lost nothing.
            for out in all_roots.iter().map(|&root| plan.batch.links[root].out) {
                if let Some(error) = failed.remove(&out) {
                    outcome.poison(state, plan.batch.bases[out], error);
                }
            }
            return Some(Ready { group, lowered }).filter(Ready::has_work);
        }
    }

    fn launch(
        &self,
        state: &mut State,
        plan: &Plan<'_>,
        ready: &[Ready],
        side: Side,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let Some(compiler): Option<&dyn Compiler> = self.backend(side).compiler().filter(|_| !ready.is_empty()) else {
            return Ok(());
        };
        let timer = self.start_timer(side)?;
        let State { key, caches, stats, .. } = &mut *state;
        let compile =
            |stage: &Ready| caches[side as usize].get(&stage.lowered.kernel, compiler, &mut stats.compilations);
        let programs = ready.iter().map(compile).collect::<Result<Vec<Arc<Program>>>>()?;

        let stages = stages(plan, ready, &programs, |base| self.buffer(plan.batch.bases[base].storage(key), side));
        let submission = timer.and_then(|_| Timer::start());
        // SAFETY: views lie inside their bases, whose buffers the lock keeps; each program is its kernel's.
        let report = unsafe { compiler.launch(&stages) }?;
        if let Some(timers) = timer.zip(submission) {
            self.finish_launch(timers.into(), plan, ready, report.compilations)?;
        }

        stats.kernels += 1;
        stats.machine_code_kernels += u64::from(report.machine_code);
        stats.compilations += report.compilations;
        for (stage, site, raised) in report.raised {
            let (entry, is_cast) = ready[stage].lowered.blame(site);
            let entry = &plan.batch.entries[entry];
            outcome.warn(raised, if is_cast { Op::Copy.name() } else { entry.instruction.action.name() }, entry.origin);
        }
        let arguments = ready.iter().flat_map(|stage| &stage.lowered.arguments);
        let mut resident = arguments.filter(|argument| !plan.lives[argument.base].local);
        resident.try_for_each(|argument| self.settle(state, plan.batch.bases[argument.base], side, argument.written))
    }
}

/// The groups of a launch as a backend takes them.
pub(super) fn stages<'a>(
    plan: &'a Plan<'_>,
    ready: &'a [Ready],
    programs: &'a [Arc<Program>],
    buffer: impl Fn(BaseId) -> &'a Buffer,
) -> Vec<Stage<'a>> {
    let mut locals = Vec::new();
    let mut place = |base: BaseId| {
        if !plan.lives[base].local {
            return Place::Buffer(buffer(base));
        }
        Place::Local(locals.iter().position(|&local| local == base).unwrap_or_else(|| {
            locals.push(base);
            locals.len() - 1
        }))
    };
    let mut stages = Vec::with_capacity(ready.len());
    for (Ready { group, lowered }, program) in ready.iter().zip(programs) {
        let group = &plan.groups[*group];
        stages.push(Stage {
            kernel: &lowered.kernel,
            program: &**program,
            shape: group.shape,
            folded: group.folded.unwrap_or(Axes::NONE),
            args: lowered.arguments.iter().map(|a| StageArg { place: place(a.base), layout: &a.layout }).collect(),
            scalars: &lowered.scalars,
            shift: group.shift,
        });
    }
    stages
}
