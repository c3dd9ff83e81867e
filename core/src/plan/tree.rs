//! A value as an expression over arrays in memory: its size, its cost, and how long its inputs stay as they are.

use ndfuse_types::{Flags, Op};
use smallvec::SmallVec;

use super::inline::{Role, inlined};
use super::{BaseId, Batch, Entry};
use crate::bytecode::{Action, Operand};

/// What recomputing a value may cost, in additions, and in how many flushes, if it saves one pass over memory.
const CHEAP: (u32, u8) = (8, 2);
/// The same for a value that is this many times larger than what it comes from, and too large for the cache.
const CHEAP_IF_EXPANDING: (u32, u8) = (96, 4);
const EXPANSION: usize = 6;
pub(super) const CACHED_BYTES: usize = 1 << 20;
/// The additions that a gathered element and a random number are taken to cost. Neither is ever cheap.
const GATHER_COST: u32 = 100;
const DRAW_COST: u32 = 100;
pub(super) const NEVER: usize = usize::MAX;

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub base: BaseId,
    bytes: usize,
    /// It is read at other indices than the value's own, as `x` is in `np.roll(x, 1)`.
    pub is_moved: bool,
}

/// Shared parts are counted each time they appear.
#[derive(Clone, Default)]
pub(super) struct Tree {
    pub operations: u32,
    pub loads: u32,
    /// The additions and the loads for each element.
    pub cost: u32,
    loads_for_each: u32,
    pub leaves: SmallVec<[Leaf; 4]>,
    /// The first entry that overwrites a leaf.
    pub expiry: usize,
    recomputed: u8,
    /// False for a constant, such as a fill.
    pub varies: bool,
    /// It reads a temporary that would otherwise never reach memory.
    pub needs_temporary: bool,
    /// An element that is not computed might have given a warning.
    pub may_warn: bool,
}

impl Tree {
    /// The tree of an entry, from those of the inlined values that it reads, which are listed by base.
    pub fn grow(batch: &Batch<'_>, roles: &[Role], trees: &[Tree], at: usize, expiry: usize) -> Tree {
        let entry = &batch.entries[at];
        let (cost, varies) = match entry.instruction.action {
            Action::Map(op, _) => (op.cost(), false),
            Action::Gather => (GATHER_COST, true),
            Action::Random { .. } => (DRAW_COST, true),
            _ => (1, true),
        };
        let (recomputed, may_warn) = (entry.recomputed, may_warn(entry));
        let mut tree = Tree { operations: 1, cost, expiry, recomputed, varies, may_warn, ..Tree::default() };
        for (position, base, view) in batch.distinct_reads(at) {
            if let Some(&input) = inlined(batch, roles, base).first() {
                let input_tree = &trees[base];
                (tree.cost, tree.loads_for_each) =
                    (tree.cost + input_tree.cost, tree.loads_for_each + input_tree.loads_for_each);
                tree.absorb(input_tree, !view.layout.same_elements(&batch.entries[input].instruction.out.layout));
                continue;
            }
            let is_moved = entry.instruction.action == Action::Gather && position == 0;
            tree.add_leaf(Leaf { base, bytes: view.layout.distinct_size() * view.dtype().size(), is_moved });
            (tree.loads, tree.loads_for_each, tree.varies) = (tree.loads + 1, tree.loads_for_each + 1, true);
            let is_root_formula = |entry: usize| roles[entry] == Role::Root && batch.is_formula(entry);
            tree.needs_temporary |= !batch.named[base]
                && view.layout.distinct_size() == view.size()
                && batch.definition[base].is_some_and(is_root_formula);
        }
        tree
    }

    /// The tree of a value that is written in parts. An element costs what it does in the dearest, and a copy.
    pub fn of_parts(parts: impl Iterator<Item = Tree>) -> Tree {
        parts.fold(Tree { expiry: NEVER, varies: true, ..Tree::default() }, |mut tree, part| {
            tree.cost = tree.cost.max(part.cost + 1);
            tree.loads_for_each = tree.loads_for_each.max(part.loads_for_each);
            tree.absorb(&part, true);
            tree
        })
    }

    fn add_leaf(&mut self, leaf: Leaf) {
        match self.leaves.iter_mut().find(|known| known.base == leaf.base) {
            Some(known) => {
                (known.bytes, known.is_moved) = (known.bytes.max(leaf.bytes), known.is_moved | leaf.is_moved)
            }
            None => self.leaves.push(leaf),
        }
    }

    fn absorb(&mut self, input: &Tree, is_moved: bool) {
        self.operations += input.operations;
        self.loads += input.loads;
        input.leaves.iter().for_each(|&leaf| self.add_leaf(Leaf { is_moved: leaf.is_moved | is_moved, ..leaf }));
        self.expiry = self.expiry.min(input.expiry);
        self.recomputed = self.recomputed.max(input.recomputed);
        self.varies |= input.varies;
        self.needs_temporary |= input.needs_temporary;
        self.may_warn |= input.may_warn;
    }

    /// Whether computing a value of this size again beats storing it and reading it back.
    pub fn is_cheap(&self, bytes: usize) -> bool {
        let read: usize = self.leaves.iter().map(|leaf| leaf.bytes).sum();
        let (cost, flushes) = if is_expanding(read, bytes) { CHEAP_IF_EXPANDING } else { CHEAP };
        read <= bytes + bytes / 4 && self.cost <= cost && self.recomputed < flushes
    }

    /// Whether computing `seen` elements of a value beats storing its `size`. In the cache a store costs less.
    pub fn is_worth_repeating(&self, seen: usize, size: usize, bytes: usize) -> bool {
        let saved = if bytes >= CACHED_BYTES { CHEAP.0 } else { CHEAP.0 / 2 };
        seen.saturating_sub(size).saturating_mul((self.cost + self.loads_for_each) as usize)
            <= size.saturating_mul(saved as usize)
    }

    /// The bytes of the arrays that it reads and that the program has let go of.
    pub fn held_bytes(&self, batch: &Batch<'_>) -> usize {
        self.leaves.iter().filter(|leaf| !batch.named[leaf.base]).map(|leaf| batch.bases[leaf.base].bytes).sum()
    }
}

/// Whether a value of this many bytes is too large for the cache, and far larger than what is read to compute it.
pub(super) fn is_expanding(read: usize, bytes: usize) -> bool {
    bytes >= CACHED_BYTES && read <= bytes / EXPANSION
}

fn may_warn(Entry { instruction, origin, .. }: &Entry) -> bool {
    let Action::Map(op, signature) = instruction.action else { return false };
    let dtypes = instruction.inputs.iter().map(|input| match input {
        Operand::Array(view) => view.dtype(),
        Operand::Scalar(scalar) => scalar.dtype(),
    });
    let casts = dtypes.zip(signature.inputs).chain([(signature.output, instruction.out.dtype())]);
    let own = if op == Op::Copy { Flags::NONE } else { op.raises(op.computes_in(&signature)) };
    (casts.filter(|(from, to)| from != to).fold(own, |all, (from, to)| all | from.cast_raises(to)) & origin.watch).any()
}
