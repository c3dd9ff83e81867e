//! Running a batch as an earlier one with the same plan key was run. Planning costs more than a small kernel.

use rustc_hash::FxHashMap;

use super::execute::Outcome;
use super::launch::{Launch, Work};
use super::{Runtime, State, profile};
use crate::plan::{Argument, Entry, PlanKey};

/// The words of all the plan keys in a generation. An instruction has about 15, and a full queue about 40,000.
const WORDS_IN_A_GENERATION: usize = 1 << 17;
/// What a schedule counts for besides its plan key, which bounds the compiled kernels that schedules keep alive.
const WORDS_FOR_A_LAUNCH: usize = 128;

/// What a flush did.
pub(super) struct Schedule {
    pub launches: Vec<Launch>,
    pub stays: Vec<Option<bool>>,
    /// Those of the batch that its launches fit.
    anchors: Vec<isize>,
}

impl Schedule {
    pub fn new(launches: Vec<Launch>, stays: &[Option<bool>]) -> Schedule {
        Schedule { launches, stays: stays.to_vec(), anchors: Vec::new() }
    }
}

/// A schedule that goes unused for a whole generation is dropped.
#[derive(Default)]
pub(super) struct Schedules {
    /// The present batch's.
    pub plan_key: PlanKey,
    recent: FxHashMap<Box<[u64]>, usize>,
    schedules: Vec<Schedule>,
    words: usize,
    older: FxHashMap<Box<[u64]>, Schedule>,
}

impl Schedules {
    /// The schedule for the present plan key, fitted to its entries.
    pub fn find(&mut self, entries: &[Entry]) -> Option<&mut Schedule> {
        let at = self.recent.get(&self.plan_key.words[..]).copied().or_else(|| {
            let schedule = self.older.remove(&self.plan_key.words[..])?;
            Some(self.insert(schedule))
        })?;
        let Schedule { launches, anchors, .. } = &mut self.schedules[at];
        for stage in launches.iter_mut().flat_map(|launch| &mut launch.stages) {
            stage.lowered.refit(entries, |base| self.plan_key.anchors[base] - anchors[base]);
        }
        anchors.copy_from_slice(&self.plan_key.anchors);
        Some(&mut self.schedules[at])
    }

    /// Keeps the schedule that was made for the present plan key.
    pub fn keep(&mut self, schedule: Schedule) {
        self.insert(Schedule { anchors: self.plan_key.anchors.clone(), ..schedule });
    }

    fn insert(&mut self, schedule: Schedule) -> usize {
        if self.words >= WORDS_IN_A_GENERATION {
            let mut schedules: Vec<_> = self.schedules.drain(..).map(Some).collect();
            self.older = self.recent.drain().filter_map(|(words, at)| Some((words, schedules[at].take()?))).collect();
            self.words = 0;
        }
        self.words += self.plan_key.words.len() + WORDS_FOR_A_LAUNCH * schedule.launches.len().max(1);
        self.recent.insert(self.plan_key.words[..].into(), self.schedules.len());
        self.schedules.push(schedule);
        self.schedules.len() - 1
    }
}

impl Runtime {
    /// Runs the launches until anything fails or stops, which takes a plan to contain. Returns how many it ran.
    pub(super) fn replay(
        &self,
        state: &mut State,
        work: Work<'_>,
        schedule: &mut Schedule,
        outcome: &mut Outcome,
    ) -> usize {
        for (done, launch) in schedule.launches.iter_mut().enumerate() {
            let side = work.entries[launch.entry].side;
            let mut make_resident = |argument: &Argument| {
                profile::work_for(work.entries[argument.entry].origin);
                self.make_resident(state, work.bases[argument.base], side, argument.overwritten)
            };
            let mut arguments =
                launch.stages.iter().flat_map(|stage| &stage.lowered.arguments).filter(|arg| !arg.local);
            if outcome.failure.is_some()
                || outcome.cancellation.stops_before(launch.additions)
                || arguments.any(|argument| make_resident(argument).is_err())
                || !self.perform(state, work, launch, outcome)
            {
                return done;
            }
        }
        schedule.launches.len()
    }
}
