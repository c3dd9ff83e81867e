//! Which lines of a loop gain nothing by waiting in the queue, so that their mid-sized operations may run at once.
//!
//! Waiting pays when fusion saves more passes over memory than queueing and planning cost. It does not for one
//! operation between two reads, for a few whose shapes or windows never repeat, nor for a small grid with many writes to
//! its edges. Only counts decide, never times, so a program runs the same kernels each time.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bytecode::{Action, Line};
use crate::plan::Entry;

/// Costs, as the bytes of a pass that takes as long: for each kernel, and for each instruction.
const QUEUE_COST: (usize, usize) = (48 << 10, 8 << 10);
const PLAN_COST: (usize, usize) = (192 << 10, 24 << 10);
/// A longer batch is a loop in itself. Its plan will be used again, unless it has more sizes than this too.
const SHORT_BATCH: usize = 32;
/// Once this many long batches in a row have been planned, the loop is taken never to repeat one.
const NEW_BATCHES: u8 = 4;
/// A line runs at once after waiting has not paid this many times in a row.
const PATIENCE: u8 = 16;
/// What runs at once cannot show that it would have fused, so every line waits again after this many operations, or
/// after so many times those of the batch that did not pay.
const EAGER_OPERATIONS: usize = 4096;
const EAGER_BATCHES: usize = 8;
/// A pass over fewer bytes is taken for one along the edge of a grid.
const EDGE_BYTES: usize = 8 << 10;
const MOST_LINES: usize = 256;

/// A line, an operation on it, and the power of two in its size. Names are told apart by their addresses.
type Site = (usize, u32, usize, u32);

fn site(line: Line, action: Action, size: usize) -> Site {
    (line.file.as_ptr().addr(), line.number, action.name().as_ptr().addr(), size.leading_zeros())
}

#[derive(Default)]
pub(super) struct Payoff {
    /// The times in a row that waiting has not paid.
    losses: FxHashMap<Site, u8>,
    /// How many operations may yet run at once.
    allowance: usize,
    /// The long batches in a row that had to be planned.
    new_batches: u8,
}

/// What a flush did.
#[derive(Clone, Copy)]
pub(super) struct Flushed {
    pub launches: usize,
    pub nests: usize,
    pub was_planned: bool,
}

impl Payoff {
    /// Whether any line may run at once.
    #[inline]
    pub fn has_eager_lines(&self) -> bool {
        self.allowance > 0
    }

    /// Whether an operation of this size from this line should run at once.
    #[inline]
    pub fn is_eager(&mut self, line: Line, action: Action, size: usize) -> bool {
        let is_eager = self.has_eager_lines() && self.losses.get(&site(line, action, size)) == Some(&PATIENCE);
        self.allowance -= usize::from(is_eager);
        if is_eager && self.allowance == 0 {
            self.losses.clear();
        }
        is_eager
    }

    /// Learns from a flush of these entries. Those of `limit` elements always wait.
    pub fn judge<'a>(&mut self, entries: impl Iterator<Item = &'a Entry> + Clone, flushed: Flushed, limit: usize) {
        let count = entries.clone().count();
        if count > SHORT_BATCH {
            self.new_batches = if flushed.was_planned { NEW_BATCHES.min(self.new_batches + 1) } else { 0 };
        }
        let has_lost = self.has_lost(entries.clone(), count, flushed, limit);
        if !has_lost && self.losses.is_empty() {
            return;
        }
        if self.losses.len() >= MOST_LINES {
            *self = Payoff::default();
        }
        let (mut latest, allowance) = (None, EAGER_OPERATIONS.max(EAGER_BATCHES * count));
        for site in entries.map(|entry| site(entry.origin.into(), entry.instruction.action, entry.size())) {
            if latest.replace(site) == Some(site) {
                continue;
            }
            if !has_lost {
                self.losses.remove(&site);
                continue;
            }
            let losses = self.losses.entry(site).or_default();
            *losses = PATIENCE.min(*losses + 1);
            if *losses == PATIENCE && self.allowance == 0 {
                self.allowance = allowance;
            }
        }
    }

    fn has_lost<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry> + Clone,
        count: usize,
        Flushed { launches, nests, was_planned }: Flushed,
        limit: usize,
    ) -> bool {
        let cost_of = |(kernel, instruction): (usize, usize), kernels: usize| kernel * kernels + instruction * count;
        let planning = if was_planned { cost_of(PLAN_COST, nests) } else { 0 };
        let cost = cost_of(QUEUE_COST, launches) + planning;
        let is_slight = |entry: &Entry| {
            entry.size() < limit && pass_bytes(entry).saturating_mul(count.saturating_sub(nests)) < cost
        };
        if count <= SHORT_BATCH {
            return entries.clone().all(is_slight);
        }
        let sizes = || entries.clone().map(Entry::size).collect::<FxHashSet<usize>>().len();
        let keeps_changing = was_planned && entries.clone().all(is_slight) && sizes() > SHORT_BATCH;
        let is_mid_sized = entries.clone().all(|entry| entry.size() < limit);
        let lasting_cost = cost_of(QUEUE_COST, nests) + if self.new_batches == NEW_BATCHES { planning } else { 0 };
        keeps_changing || is_mid_sized && saved_bytes(entries, nests) < lasting_cost
    }
}

fn pass_bytes(entry: &Entry) -> usize {
    let widest = entry.instruction.arrays().map(|view| view.dtype().size()).max().unwrap_or(0);
    entry.size().saturating_mul(widest)
}

/// The passes that fusion has saved. An edge saves none, and takes a nest of its own.
fn saved_bytes<'a>(entries: impl Iterator<Item = &'a Entry>, nests: usize) -> usize {
    let (mut bytes, mut grids, mut edges) = (0, 0usize, 0);
    for pass in entries.map(pass_bytes) {
        if pass < EDGE_BYTES {
            edges += 1;
        } else {
            (bytes, grids) = (bytes + pass, grids + 1);
        }
    }
    bytes / grids.max(1) * grids.saturating_sub(nests.saturating_sub(edges))
}
