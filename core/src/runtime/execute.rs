//! Runs a plan. A failure poisons the arrays that it touches, and only those.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use ndfuse_types::Flags;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::launch::{Launch, Ready, Work};
use super::observe::Summary;
use super::payoff::Flushed;
use super::profile::{self, Timer};
use super::queue::{Queue, SOFT_LENGTH};
use super::replay::{Schedule, Schedules};
use super::stop::Cancellation;
use super::{EAGER_LINE_FACTOR, Runtime, State};
use crate::array::Base;
use crate::backend::Abilities;
use crate::bytecode::Warning;
use crate::error::{Error, panic_text};
use crate::plan::{BaseId, Bases, Batch, Entry, FusionBreak, Goal, Plan};

/// What a flush has to tell its caller once the lock is released.
#[derive(Default)]
pub(super) struct Outcome {
    /// Each with the serial number of its entry.
    pub warnings: Vec<(u64, Warning)>,
    /// The first failure.
    pub failure: Option<Error>,
    /// The serial number of the earliest entry that was skipped.
    pub first_skipped: Option<u64>,
    pub cancellation: Cancellation,
    /// How many loop nests have shared a launch with an earlier one.
    pub chained: usize,
}

impl Outcome {
    /// An entry warns once of each exception, in however many kernels and on however many threads it is computed.
    pub fn warn(&mut self, raised: Flags, operation: &'static str, entry: &Entry) {
        if !(raised & entry.origin.watch).any() {
            return;
        }
        let given =
            self.warnings.iter().filter(|(serial, given)| (*serial, given.operation) == (entry.serial, operation));
        let flags = given.fold(raised & entry.origin.watch, |flags, (_, given)| flags.without(given.flags));
        if flags.any() {
            self.warnings.push((entry.serial, Warning { flags, operation, origin: entry.origin }));
        }
    }

    /// Leaves the base with no value, for good.
    pub fn poison(&mut self, state: &mut State, base: &Base, error: Error) {
        self.failure.get_or_insert_with(|| error.clone());
        base.storage_mut(&mut state.key).failure.get_or_insert(Box::new(error));
        state.missed.retain(|missed| !std::ptr::eq(missed.as_ptr(), base));
    }
}

/// For each entry, `None` if it has left the queue, and otherwise whether the flush computed it without storing it.
pub(super) type Stays = SmallVec<[Option<bool>; 64]>;

impl Runtime {
    /// Makes room in a full queue.
    pub(super) fn shorten_queue(&self, state: &mut State, outcome: &mut Outcome) {
        self.flush(state, Goal::Backlog, FusionBreak::QueueFull, outcome);
        if state.queue.entries.len() > SOFT_LENGTH / 4 {
            self.flush(state, Goal::Everything, FusionBreak::QueueFull, outcome);
        }
        // What is left was left on purpose, and must not make each next instruction look overdue.
        if !outcome.cancellation.has_stopped {
            state.queue.work = 0;
        }
    }

    /// Reaches the goal, unless the outcome's cancellation stops it.
    pub(super) fn flush(&self, state: &mut State, goal: Goal<'_>, ending: FusionBreak, outcome: &mut Outcome) {
        let has_work = !state.queue.entries.is_empty() && !outcome.cancellation.has_stopped;
        let Some(compiler) = self.device.compiler().filter(|_| has_work) else { return };
        let (timer, mut entries) = (Timer::start(), std::mem::take(&mut state.queue.entries));
        let mut schedules = state.caches.schedules.take().unwrap_or_default();
        let (kernels, plans, chained) = (state.stats.kernels, state.stats.plans, outcome.chained);
        let request = (goal, ending, compiler.abilities());
        let run = AssertUnwindSafe(|| self.run_batch(state, &entries, request, &mut schedules, outcome));
        let stays = catch_unwind(run).inspect(|_| state.caches.schedules = Some(schedules)).unwrap_or_else(|panic| {
            let error = Error::Device(format!("internal error on '{}': {}", self.device(), panic_text(&*panic)));
            for entry in &entries {
                outcome.poison(state, &entry.instruction.out.base, error.clone().at(&entry.origin));
            }
            Stays::new()
        });
        self.submit();
        if self.host.is_none() && ending != FusionBreak::Flush {
            let done = entries.iter().zip(&stays).filter(|(_, stay)| **stay != Some(false)).map(|(entry, _)| entry);
            let was_planned = state.stats.plans != plans;
            let limit = self.eager_below().saturating_mul(EAGER_LINE_FACTOR);
            let launches = (state.stats.kernels - kernels) as usize;
            let nests = launches + outcome.chained - chained;
            state.caches.payoff.judge(done, Flushed { launches, nests, was_planned }, limit);
            self.has_eager_lines.store(state.caches.payoff.has_eager_lines(), Relaxed);
        }
        let mut stays = stays.iter().copied();
        entries.retain_mut(|entry| {
            let recomputed = stays.next().flatten();
            match recomputed {
                Some(true) => {
                    (entry.recomputed, entry.is_owed) = (entry.recomputed.saturating_add(1), false);
                    // A recipe has given its warnings.
                    entry.origin.watch = Flags::NONE;
                }
                Some(false) => {}
                None => Queue::forget(entry, &mut state.key),
            }
            recomputed.is_some()
        });
        state.queue.put_back(entries);
        if let Some(timer) = timer {
            profile::finish_flush(timer);
        }
    }

    /// Replays the schedule of an earlier batch with this plan key, and plans whatever that leaves undone.
    fn run_batch(
        &self,
        state: &mut State,
        entries: &[Entry],
        (goal, ending, abilities): (Goal<'_>, FusionBreak, Abilities),
        schedules: &mut Schedules,
        outcome: &mut Outcome,
    ) -> Stays {
        let mut bases = Bases::new();
        schedules.plan_key.draw(entries, goal, &state.key, &mut bases);
        // A schedule that was made unwatched has no summaries.
        let is_watched = self.observer.get().is_some() || profile::is_on();
        schedules.plan_key.words.push(is_watched.into());
        let work = Work { entries, bases: &bases, cause: ending };
        let is_sound = |state: &State| bases.iter().all(|base| base.storage(&state.key).failure.is_none());
        let is_plain = is_sound(state);
        let mut done = 0;
        if is_plain && let Some(schedule) = schedules.find(entries) {
            done = self.replay(state, work, schedule, outcome);
            if done == schedule.launches.len() {
                return Stays::from_slice(&schedule.stays);
            }
        }
        state.stats.plans += 1;
        let views = typed_arena::Arena::new();
        let plan = Plan::new(Batch::new(entries, &views).with_names(&schedules.plan_key), goal, ending, abilities);
        let run = |groups: &Range<usize>| self.run_groups(state, work, &plan, groups.clone(), is_watched, outcome);
        let launches: Vec<Launch> = plan.launches[done..].iter().map_while(run).collect();
        let mut stays: Stays = (0..entries.len()).map(|at| plan.stays[at].then(|| plan.recomputes(at))).collect();
        if let Some(undone) = plan.launches.get(done + launches.len()) {
            // Whatever these conflict with and has run came before them in the program, so they may simply wait.
            plan.entries_of(undone.start..plan.groups.len()).into_iter().for_each(|at| stays[at] = Some(false));
        } else if is_plain && done == 0 && is_sound(state) {
            schedules.keep(Schedule::new(launches, &stays));
        }
        stays
    }

    /// Runs the groups of one launch, and returns what it did. `None` if the flush has stopped.
    fn run_groups(
        &self,
        state: &mut State,
        work: Work<'_>,
        plan: &Plan<'_>,
        groups: Range<usize>,
        is_watched: bool,
        outcome: &mut Outcome,
    ) -> Option<Launch> {
        let (members, entry) = (&plan.groups[groups.clone()], plan.groups[groups.start].roots[0]);
        let consumer = plan.consumer(&groups);
        let (additions, is_repeatable) = (plan.work(members), consumer.is_none() && plan.are_repeatable(members));
        if outcome.cancellation.stops_before(additions) {
            return None;
        }
        let with_kernels = groups.clone().filter(|&group| work.entries[plan.groups[group].roots[0]].has_kernel());
        let stages = with_kernels.filter_map(|group| self.prepare(state, plan, group, outcome)).collect();
        let is_spent = |&base: &BaseId| {
            let life = plan.lives[base];
            !life.kept && life.groups.is_some_and(|(_, last)| last < groups.end)
        };
        let spent = members.iter().flat_map(|group| group.bases()).filter(is_spent).collect();
        let is_alone = matches!(members, [group] if group.is_one_instruction());
        let summary = is_watched.then(|| Box::new(Summary::of(plan, groups.clone())));
        let mut launch =
            Launch { entry, is_alone, additions, is_repeatable, stages, consumer, spent, memo: None, summary };
        self.perform(state, work, &mut launch, outcome).then_some(launch)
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
            let refused = lowered.arguments.iter().filter(|arg| !arg.local).find_map(|argument| {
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
            for &root in all_roots.iter().filter(|root| !failed.is_empty() && !roots.contains(root)) {
                outcome.skip(state, &plan.batch.entries[root], failed[&plan.batch.links[root].out].clone());
            }
            return Some(Ready::new(lowered)).filter(Ready::has_work);
        }
    }
}
