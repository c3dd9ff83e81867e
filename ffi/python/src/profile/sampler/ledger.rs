//! Adds samples up. Work is timed only when it ends, so the samples that fell inside it must be taken back then.

use std::collections::VecDeque;
use std::time::Instant;

use ndfuse_os::sampling::thread_id;
use rustc_hash::FxHashMap;

use super::stacks::Stack;

/// These keep the ledger from growing with the run. Time in further stacks is given to no line.
const MOST_STACKS: usize = 1 << 16;
const MOST_RUNS: usize = 1 << 16;
const MOST_THREADS: usize = 1024;

/// Successive samples of one thread that saw one stack.
struct Run {
    stack: usize,
    first: Instant,
    last: Instant,
    count: u32,
    seconds: f64,
}

#[derive(Default)]
pub struct Ledger {
    /// Each stack's position in `seconds`.
    stacks: FxHashMap<Stack, usize>,
    seconds: Vec<f64>,
    /// Each thread's latest runs, which are in `seconds` already.
    recent: FxHashMap<usize, VecDeque<Run>>,
    latest: Option<Instant>,
}

impl Ledger {
    pub fn add(&mut self, thread: usize, stack: Stack, seconds: f64) {
        let (known, now) = (self.stacks.len(), Instant::now());
        if known == MOST_STACKS && !self.stacks.contains_key(&stack) {
            return;
        }
        let stack = *self.stacks.entry(stack).or_insert(known);
        self.seconds.resize(self.stacks.len(), 0.0);
        self.seconds[stack] += seconds;
        self.latest = Some(now);
        if self.recent.len() > MOST_THREADS {
            let idlest = self.recent.iter().min_by_key(|(_, runs)| runs.back().map(|run| run.last)).map(|(&id, _)| id);
            self.recent.retain(|&id, _| Some(id) != idlest);
        }
        let runs = self.recent.entry(thread).or_default();
        match runs.back_mut().filter(|run| run.stack == stack) {
            Some(run) => (run.last, run.count, run.seconds) = (now, run.count.saturating_add(1), run.seconds + seconds),
            None => runs.push_back(Run { stack, first: now, last: now, count: 1, seconds }),
        }
        if runs.len() > MOST_RUNS {
            runs.pop_front();
        }
    }

    /// Takes back the calling thread's samples.
    pub fn forget_since(&mut self, start: Instant) {
        // Most work is too brief to hold a sample, and asking which thread this is takes a system call.
        if self.latest.is_none_or(|latest| latest < start) {
            return;
        }
        let Some(runs) = self.recent.get_mut(&thread_id()) else { return };
        while let Some(run) = runs.pop_back() {
            if run.last < start {
                return runs.push_back(run);
            }
            if run.first >= start {
                self.seconds[run.stack] -= run.seconds;
                continue;
            }
            // The run began before the work. Its samples are taken to be evenly spread.
            let spacing = (run.last - run.first) / (run.count - 1).max(1);
            let count = ((start - run.first).div_duration_f64(spacing).ceil() as u32).clamp(1, (run.count - 1).max(1));
            let (last, seconds) =
                (run.first + spacing * (count - 1), run.seconds * f64::from(count) / f64::from(run.count));
            self.seconds[run.stack] -= run.seconds - seconds;
            return runs.push_back(Run { last, count, seconds, ..run });
        }
    }

    pub fn into_totals(self) -> Vec<(Stack, f64)> {
        // What was added and taken back leaves a rounding error.
        let totals = self.stacks.into_iter().map(|(stack, at)| (stack, self.seconds[at]));
        totals.filter(|&(_, seconds)| seconds > 1e-7).collect()
    }
}
