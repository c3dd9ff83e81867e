//! The instructions that wait, and the limits on them.

use std::iter::once_with;
use std::sync::Arc;

use arrayvec::ArrayVec;
use rustc_hash::FxHashSet;

use super::Side;
use crate::array::{Key, Layout, View};
use crate::bytecode::{Action, Instruction, Operand, Origin};
use crate::plan::Entry;

/// From this length the queue looks for a good place to end its batch.
pub(super) const SOFT_LENGTH: usize = 1024;
/// From this length the start of any new line is good enough.
const FIRM_LENGTH: usize = 1536;
const MOST_ENTRIES: usize = 2048;
/// The most memory that the queue alone may keep alive, and how much may enter between two looks at it.
const MOST_PINNED_BYTES: usize = 128 << 20;
const PINNED_CHECK_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Queue {
    pub entries: Vec<Entry>,
    unchecked_bytes: usize,
    /// Where the last batch was cut. Cutting a loop at the same place each time gives the same kernels.
    cut: Option<(Origin, Action)>,
}

impl Queue {
    /// Adds an entry for the instruction. An entry is half a kilobyte, so it is built in its place and never moved.
    #[inline]
    pub fn push(&mut self, instruction: &Instruction<&View>, origin: Origin, fresh: bool, side: Side, key: &mut Key) {
        let (action, out) = (instruction.action, instruction.out);
        self.entries.extend(once_with(|| {
            let instruction = Instruction { action, out: share(out), inputs: ArrayVec::new() };
            Entry { instruction, origin, fresh, side, recomputed: 0 }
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
            if storage.readers + storage.writers == 0 {
                self.unchecked_bytes += view.base.bytes;
            }
            storage.readers += 1;
        }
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
            if self.pinned_bytes(key) > MOST_PINNED_BYTES {
                return true;
            }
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

    /// The memory of arrays that only queued instructions still hold.
    fn pinned_bytes(&self, key: &Key) -> usize {
        let mut seen = FxHashSet::default();
        let bases = self.entries.iter().flat_map(|entry| entry.instruction.reads()).map(|view| &view.base);
        let pinned = bases.filter(|base| {
            let storage = base.storage(key);
            (storage.host.is_some() || storage.device.is_some())
                && Arc::strong_count(base) == (storage.readers + storage.writers) as usize
                && seen.insert(Arc::as_ptr(base))
        });
        pinned.map(|base| base.bytes).sum()
    }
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
