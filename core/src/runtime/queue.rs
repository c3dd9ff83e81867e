//! The instructions that wait, and the limits on them.

use std::iter::once_with;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use rustc_hash::FxHashSet;

use super::Side;
use crate::array::{Base, Key, Layout, View};
use crate::bytecode::{Action, Instruction, Operand, Origin};
use crate::plan::Entry;

/// From this length the queue looks for a good place to end its batch.
pub(super) const SOFT_LENGTH: usize = 1024;
/// From this length the start of any new line is good enough.
const FIRM_LENGTH: usize = 1536;
const MOST_ENTRIES: usize = 2048;
/// The most memory that the queue alone may keep alive, and how much may enter between two looks at it.
const MOST_PINNED_BYTES: usize = 64 << 20;
const PINNED_CHECK_BYTES: usize = 16 << 20;
/// The additions that a loop may queue. They take about a third of a second on one core.
const MOST_WORK: u64 = 1 << 32;
/// What an instruction's loads and stores are taken to cost for each element, in additions.
const TRAFFIC_COST: u64 = 2;

#[derive(Default)]
pub(super) struct Queue {
    pub entries: Vec<Entry>,
    unchecked_bytes: usize,
    /// The additions of the entries that have not been evaluated, or more.
    pub work: u64,
    /// The bytes of the largest new array among the entries.
    pub largest_result: usize,
    /// How many small writes have been queued since the last large operation.
    pub small_writes: usize,
    /// Where the last batch was cut. Cutting a loop at the same place each time gives the same kernels.
    cut: Option<(Origin, Action)>,
}

impl Queue {
    /// Adds an entry for the instruction. An entry is half a kilobyte, so it is built in its place and never moved.
    #[inline]
    pub fn push(&mut self, instruction: &Instruction<&View>, origin: Origin, fresh: bool, side: Side, key: &mut Key) {
        let (action, out) = (instruction.action, instruction.out);
        let queued = &out.runtime().queued;
        let serial = queued.load(Relaxed);
        queued.store(serial + 1, Relaxed);
        self.entries.extend(once_with(|| {
            let instruction = Instruction { action, out: share(out), inputs: ArrayVec::new() };
            Entry { instruction, origin, fresh, side, recomputed: 0, is_owed: true, serial }
        }));
        out.base.storage_mut(key).writers += 1;
        let is_map = matches!(action, Action::Map(..));
        let spreads = is_map && instruction.reads().any(|view| !view.layout.has_shape(out.shape()));
        let inputs = &mut self.entries.last_mut().expect("it was just added").instruction.inputs;
        for input in &instruction.inputs {
            match *input {
                Operand::Scalar(scalar) => inputs.push(Operand::Scalar(scalar)),
                Operand::Array(view) if spreads => {
                    inputs.push(Operand::Array(view.derive(view.layout.broadcast(out.shape()))))
                }
                Operand::Array(view) => inputs.push(Operand::Array(share(view))),
            }
        }
        for view in instruction.reads() {
            let storage = view.base.storage_mut(key);
            if storage.readers == 0 && storage.is_allocated() {
                self.unchecked_bytes += view.base.bytes;
            }
            storage.readers += 1;
        }
        self.largest_result = self.largest_result.max(if fresh { out.base.bytes } else { 0 });
        self.work = self.work.saturating_add(work(&self.entries));
    }

    /// Takes the entries that a flush has left, whose inputs may only now have been given memory.
    pub fn put_back(&mut self, entries: Vec<Entry>) {
        self.work = (0..entries.len())
            .filter(|&at| entries[at].is_owed)
            .map(|at| work(&entries[..=at]))
            .fold(0, u64::saturating_add);
        let results = entries.iter().filter(|entry| entry.fresh).map(|entry| entry.instruction.out.base.bytes);
        self.largest_result = results.max().unwrap_or(0);
        let read = entries.iter().flat_map(|entry| entry.instruction.reads()).map(|view| view.base.bytes);
        self.unchecked_bytes = read.fold(0, usize::saturating_add).min(PINNED_CHECK_BYTES);
        self.entries = entries;
    }

    /// Takes back the latest entry.
    pub fn pop(&mut self, key: &mut Key) {
        self.entries.pop().inspect(|entry| Queue::forget(entry, key));
    }

    /// Undoes the counts of `push` for an entry that has left.
    pub fn forget(entry: &Entry, key: &mut Key) {
        for view in entry.instruction.reads() {
            view.base.storage_mut(key).readers -= 1;
        }
        entry.instruction.out.base.storage_mut(key).writers -= 1;
    }

    /// Whether the queue should be emptied before it takes this action from this place.
    #[inline]
    pub fn is_full_before(&mut self, action: Action, origin: Origin, key: &Key) -> bool {
        if self.unchecked_bytes >= PINNED_CHECK_BYTES {
            self.unchecked_bytes = 0;
            if self.holds_too_much(key) {
                return true;
            }
        }
        if self.work >= MOST_WORK && self.ends_turn(action, origin) {
            return true;
        }
        let length = self.entries.len();
        if length < SOFT_LENGTH {
            return false;
        }
        let place = Some((origin, action));
        let new_line = self.entries[length - 1].origin != origin;
        let full = (new_line && (place == self.cut || length >= FIRM_LENGTH))
            || (place == self.cut && length >= FIRM_LENGTH)
            || length >= MOST_ENTRIES;
        if full {
            self.cut = place;
        }
        full
    }

    /// Whether a loop comes round again with this action. Work that is not a loop is never cut for its time alone,
    /// since a cut may store a value that need never reach memory.
    #[cold]
    fn ends_turn(&self, action: Action, origin: Origin) -> bool {
        let ends_statement = self.entries.last().is_some_and(|last| last.origin != origin || !last.fresh);
        let is_repeated = |entry: &Entry| entry.origin == origin && entry.instruction.action.name() == action.name();
        (ends_statement || self.work >= 2 * MOST_WORK) && self.entries.iter().any(is_repeated)
    }

    /// Whether the arrays that only the queue holds take too much more memory than the pending results would.
    pub fn holds_too_much(&self, key: &Key) -> bool {
        let is_allocated = |base: &Base| base.storage(key).is_allocated();
        let is_named = |base: &Arc<Base>| {
            Arc::strong_count(base) > (base.storage(key).readers + base.storage(key).writers) as usize
        };
        let mut seen = FxHashSet::default();
        let arrays = self.entries.iter().flat_map(|entry| entry.instruction.arrays()).map(|view| &view.base);
        let pinned = arrays.filter(|base| is_allocated(base) && !is_named(base) && seen.insert(Arc::as_ptr(base)));
        let (pinned, largest) = pinned.fold((0, 0), |(sum, largest), base| (sum + base.bytes, base.bytes.max(largest)));
        if pinned <= MOST_PINNED_BYTES {
            return false;
        }
        let computed = self.entries.iter().filter(|entry| entry.fresh && entry.instruction.reads().next().is_some());
        let results = computed.map(|entry| &entry.instruction.out.base);
        let pending = results.filter(|base| !is_allocated(base) && is_named(base) && base.bytes <= largest);
        pinned > MOST_PINNED_BYTES + pending.map(|base| base.bytes).sum::<usize>()
    }
}

/// The additions of the last of these entries. It moves no memory if it goes on with the formula of the one before,
/// as the second addition in `u[2:] + u[:-2] + u[1:-1]` does.
#[inline]
fn work(entries: &[Entry]) -> u64 {
    let Some((entry, earlier)) = entries.split_last() else { return 0 };
    let continues = |previous: &Entry| {
        let Instruction { out, .. } = &previous.instruction;
        let is_result = |view: &View| view.shares_base(out) && view.layout.same_elements(&out.layout);
        let is_at_hand =
            |view: &View| is_result(view) || previous.instruction.reads().any(|read| read.shares_base(view));
        previous.fresh && entry.instruction.reads().any(is_result) && entry.instruction.reads().all(is_at_hand)
    };
    let (size, is_large) = (entry.size() as u64, |size| size >= MOST_WORK / (16 * MOST_ENTRIES as u64));
    let is_fused = is_large(size) && entry.fresh && earlier.last().is_some_and(continues);
    (entry.work() as u64).saturating_add(if is_fused { 0 } else { TRAFFIC_COST.saturating_mul(size) })
}

/// A clone that is one block copy. Building it a field at a time stalls the wider loads that then move it.
#[inline(always)]
fn share(view: &View) -> View {
    let View { base, layout: Layout { dtype: _, offset: _, shape, strides }, writable: _ } = view;
    if shape.spilled() || strides.spilled() {
        return view.clone();
    }
    std::mem::forget(Arc::clone(base));
    // SAFETY: with its axes inline, the view owns nothing but a count of its base, and the copy has just got its own.
    unsafe { std::ptr::read(view) }
}
