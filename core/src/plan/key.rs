//! All that the planner's decisions depend on, as words. Batches with the same plan key have the same plan.
//!
//! It leaves out most scalars, lines, and where a base's views lie as a whole, so the turns of a loop have one plan
//! key.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{BaseId, Entry, Goal};
use crate::array::{Base, Key, View};
use crate::bytecode::{Action, Operand};

/// A batch's bases, numbered as in [`Batch`](super::Batch).
pub(crate) type Bases<'a> = SmallVec<[&'a Arc<Base>; 32]>;

/// It is kept from flush to flush for the sake of its memory.
#[derive(Default)]
pub(crate) struct PlanKey {
    pub words: Vec<u64>,
    /// For each base, whether anything outside the queue holds it, and the offset in bytes of its first view.
    pub named: Vec<bool>,
    pub anchors: Vec<isize>,
    /// For each base, whether a library holds it.
    pub held: Vec<bool>,
    /// For each base, whether it has no memory yet.
    pub unallocated: Vec<bool>,
    ids: FxHashMap<usize, BaseId>,
}

impl PlanKey {
    /// Makes this the plan key of the whole queue.
    pub fn draw<'a>(&mut self, entries: &'a [Entry], goal: Goal<'_>, key: &Key, bases: &mut Bases<'a>) {
        self.words.clear();
        self.named.clear();
        self.anchors.clear();
        self.held.clear();
        self.unallocated.clear();
        self.ids.clear();
        for entry in entries {
            self.add_action(entry);
            for input in &entry.instruction.inputs {
                match input {
                    Operand::Array(view) => self.add_view(view, key, bases),
                    Operand::Scalar(scalar) => self.words.push(pack([0, scalar.dtype() as u8])),
                }
            }
            self.add_view(&entry.instruction.out, key, bases);
        }
        let id = |base: &Base| self.ids.get(&std::ptr::from_ref(base).addr()).map_or(u64::MAX, |&id| id as u64);
        let goal = match goal {
            Goal::Value(base) => [0, id(base)],
            Goal::Claim(base) => [1, id(base)],
            Goal::Backlog => [2, 0],
            Goal::Evaluated => [3, 0],
            Goal::Everything => [4, 0],
            Goal::Held => [5, 0],
        };
        self.words.extend(goal);
        self.words.push(entries.len() as u64);
    }

    #[inline]
    fn add_action(&mut self, entry: &Entry) {
        let Entry { instruction, origin, fresh, side, recomputed, is_owed, serial: _ } = entry;
        let head = |kind: u8| {
            let (inputs, watch) = (instruction.inputs.len() as u8, origin.watch.bits());
            pack([kind, inputs, watch, (*fresh).into(), *side as u8, *recomputed, (*is_owed).into()])
        };
        match instruction.action {
            Action::Map(op, signature) => {
                let [a, b, c] = signature.inputs;
                let exponent = entry.whole_exponent().unwrap_or(u8::MAX);
                let types = pack([op as u8, a as u8, b as u8, c as u8, signature.output as u8, exponent]);
                self.words.extend([head(0), types]);
            }
            // Each call draws other numbers, in the same place of the plan.
            Action::Random { distribution, .. } => self.words.extend([head(1), distribution as u64]),
            action => {
                self.words.push(head(2));
                action.hash(&mut Words(&mut self.words));
            }
        }
    }

    #[inline]
    fn add_view<'a>(&mut self, view: &'a View, key: &Key, bases: &mut Bases<'a>) {
        let (base, layout) = (&view.base, &view.layout);
        let offset = layout.offset * layout.dtype.size() as isize;
        let id = *self.ids.entry(Arc::as_ptr(base).addr()).or_insert(bases.len());
        let head = pack([1, layout.dtype as u8, layout.ndim() as u8, view.covers_base().into()]) | (id as u64) << 32;
        if id == bases.len() {
            let storage = base.storage(key);
            let held = base.is_held();
            let named = held || Arc::strong_count(base) > (storage.readers + storage.writers) as usize;
            let (is_optional, is_assembled) = (base.is_optional.load(Relaxed), base.is_assembled.load(Relaxed));
            bases.push(base);
            self.named.push(named);
            self.held.push(held);
            self.unallocated.push(!storage.is_allocated());
            self.anchors.push(offset);
            let facts = [storage.is_allocated(), is_assembled, held, is_optional, named]
                .into_iter()
                .fold(base.outlook() as u64, |all, bit| all << 1 | u64::from(bit));
            self.words.extend([head, (base.bytes as u64).rotate_left(8) ^ facts]);
        } else {
            self.words.extend([head, (offset - self.anchors[id]) as u64]);
        }
        layout.axes().for_each(|(extent, stride)| self.words.extend([extent as u64, stride as u64]));
    }
}

#[inline(always)]
fn pack<const N: usize>(fields: [u8; N]) -> u64 {
    fields.iter().rev().fold(0, |word, &field| word << 8 | u64::from(field))
}

/// Keeps all that it is given.
struct Words<'a>(&'a mut Vec<u64>);

impl Hasher for Words<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.chunks(8).map(|chunk| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))));
    }

    fn finish(&self) -> u64 {
        unreachable!("the words are compared, not hashed")
    }
}
