//! Which values are computed where they are used, and which instructions are roots with a place of their own.
//!
//! Inlining moves a computation later, so it is sound only while nothing writes the memory that the value comes from.
//! A named value that is cheap and inlined stays queued, as a recipe.

use smallvec::SmallVec;

use super::peak::Segments;
use super::select::{Fate, is_owed};
use super::{BaseId, Batch, Goal};
use crate::array::{Overlap, View, overlap};
use crate::backend::{Abilities, Shift};
use crate::bytecode::Action;

/// Limits on one inlined expression. Past them a value becomes a root, which may still share its user's kernel.
const MOST_OPERATIONS: u32 = 48;
const MOST_LOADS: u32 = 24;
/// What recomputing a value may cost, in additions, and in how many flushes, if it saves one pass over memory.
const CHEAP: (u32, u8) = (8, 2);
/// The same for a value that is this many times larger than what it comes from, and too large for the cache.
const CHEAP_IF_EXPANDING: (u32, u8) = (96, 4);
const EXPANSION: usize = 6;
const CACHED_BYTES: usize = 1 << 20;
/// A shifted store must have this many times more rows than it holds back.
const ROWS_PER_REACH: usize = 8;
/// A recipe may keep this much more memory alive than its value would take, and a quarter besides.
const HELD_SLACK_BYTES: usize = 64 << 10;
const NEVER: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Takes no part in this flush.
    Absent,
    Inlined,
    Root,
}

pub(super) struct Roles {
    pub roles: Vec<Role>,
    pub stays: Vec<bool>,
    /// False for a recipe that no root uses.
    pub computed: Vec<bool>,
    pub shifts: Vec<Option<Shift>>,
}

/// How the entries after a definition use it.
#[derive(Clone, Copy, Default)]
struct Uses {
    /// How many selected entries do, and the last of them.
    count: u32,
    last: usize,
    /// One of them sees it through another view.
    through_other_view: bool,
    /// One of them needs it in memory.
    in_memory: bool,
    /// An entry that waits uses it.
    later: bool,
}

/// A value as an expression over arrays in memory, with shared parts counted each time they appear.
#[derive(Clone, Default)]
struct Tree {
    operations: u32,
    loads: u32,
    cost: u32,
    /// The bytes read from each base.
    leaves: SmallVec<[(BaseId, usize); 4]>,
    /// The first entry that overwrites one of them.
    expiry: usize,
    recomputed: u8,
    /// False for a constant, such as a fill.
    varies: bool,
    /// It reads a temporary that would otherwise never reach memory.
    needs_temporary: bool,
}

impl Tree {
    fn add_leaf(&mut self, base: BaseId, bytes: usize) {
        match self.leaves.iter_mut().find(|leaf| leaf.0 == base) {
            Some(leaf) => leaf.1 = leaf.1.max(bytes),
            None => self.leaves.push((base, bytes)),
        }
    }

    fn absorb(&mut self, input: &Tree) {
        self.operations += input.operations;
        self.loads += input.loads;
        self.cost += input.cost;
        input.leaves.iter().for_each(|&(base, bytes)| self.add_leaf(base, bytes));
        self.expiry = self.expiry.min(input.expiry);
        self.recomputed = self.recomputed.max(input.recomputed);
        self.varies |= input.varies;
        self.needs_temporary |= input.needs_temporary;
    }

    /// Whether computing a value of this size again beats storing it and reading it back.
    fn is_cheap(&self, bytes: usize) -> bool {
        let read: usize = self.leaves.iter().map(|leaf| leaf.1).sum();
        let (cost, flushes) = if is_expanding(read, bytes) { CHEAP_IF_EXPANDING } else { CHEAP };
        read <= bytes + bytes / 4 && self.cost <= cost && self.recomputed < flushes
    }

    /// The bytes of the arrays that it reads and that the program has let go of.
    fn held_bytes(&self, batch: &Batch<'_>) -> usize {
        self.leaves.iter().filter(|leaf| !batch.named[leaf.0]).map(|leaf| batch.bases[leaf.0].bytes).sum()
    }
}

/// Whether a value of this many bytes is too large for the cache, and far larger than what is read to compute it.
pub(super) fn is_expanding(read: usize, bytes: usize) -> bool {
    bytes >= CACHED_BYTES && read <= bytes / EXPANSION
}

pub(super) fn assign_roles(
    batch: &Batch<'_>,
    fates: &[Fate],
    segments: &Segments,
    goal: Goal<'_>,
    abilities: Abilities,
) -> Roles {
    let count = batch.entries.len();
    let asked = if let Goal::Value(base) | Goal::Claim(base) = goal { batch.id(base) } else { None };
    let is_claimed = |base: BaseId| match goal {
        Goal::Claim(_) => asked == Some(base),
        Goal::Held => batch.held[base],
        _ => false,
    };
    let ((uses, expiries), keep_recipes) = (survey(batch, fates, is_claimed), !matches!(goal, Goal::Everything));
    let mut stays: Vec<bool> = fates.iter().map(|&fate| fate == Fate::Waits).collect();
    let (mut roles, mut shifts) = (vec![Role::Absent; count], vec![None; count]);
    let mut trees = vec![Tree::default(); count];
    for at in (0..count).filter(|&at| fates[at].runs()) {
        roles[at] = Role::Root;
        let (out, uses) = (batch.links[at].out, uses[batch.links[at].out]);
        if !batch.is_formula(at) || fates[at] == Fate::Unused {
            shifts[at] = resolve_self_overlap(batch, &mut roles, &trees, at, abilities);
            continue;
        }
        let tree = grow_tree(batch, &roles, &trees, at, expiries[at]);
        let (bytes, held) = (batch.bases[out].bytes, tree.held_bytes(batch));
        let cheap = tree.is_cheap(bytes);
        let kept = batch.named[out] || uses.later;
        let worthwhile = if kept {
            let is_due = asked == Some(out) || matches!(goal, Goal::Evaluated) && uses.count == 0 && is_owed(batch, at);
            let holds_little = held <= bytes + bytes / 4 + HELD_SLACK_BYTES;
            keep_recipes && cheap && holds_little && !is_due && tree.expiry == NEVER && !tree.needs_temporary
        } else {
            (uses.count == 1 || cheap) && uses.last <= tree.expiry
        };
        let prolongs_temporary = held > HELD_SLACK_BYTES && segments.of(uses.last) > segments.of(at);
        let possible = !(uses.in_memory || (uses.through_other_view && tree.varies) || prolongs_temporary);
        if worthwhile && possible && tree.operations <= MOST_OPERATIONS && tree.loads <= MOST_LOADS {
            (roles[at], stays[at], trees[at]) = (Role::Inlined, kept, tree);
        }
    }
    // A recipe keeps the inlined values that it is made of, and a root computes them.
    let mut computed: Vec<bool> = roles.iter().map(|&role| role == Role::Root).collect();
    for at in (0..count).rev() {
        for input in batch.links[at].reads.iter().filter_map(|&base| inlined(batch, &roles, base)) {
            stays[input] |= stays[at];
            computed[input] |= computed[at];
        }
    }
    Roles { roles, stays, computed, shifts }
}

/// The entry whose inlined value a base is, if it is one.
pub(super) fn inlined(batch: &Batch<'_>, roles: &[Role], base: BaseId) -> Option<usize> {
    batch.definition[base].filter(|&entry| roles[entry] == Role::Inlined)
}

/// The uses of each base, and for each entry the next selected one that writes a base that it reads.
fn survey(batch: &Batch<'_>, fates: &[Fate], is_claimed: impl Fn(BaseId) -> bool) -> (Vec<Uses>, Vec<usize>) {
    let (mut uses, mut next_write) = (vec![Uses::default(); batch.bases.len()], vec![NEVER; batch.bases.len()]);
    let mut expiries = vec![NEVER; fates.len()];
    (0..batch.bases.len()).filter(|&base| is_claimed(base)).for_each(|base| next_write[base] = fates.len());
    for (at, links) in batch.links.iter().enumerate().rev() {
        if fates[at] == Fate::Waits {
            links.reads.iter().for_each(|&base| uses[base].later = true);
        } else if fates[at].runs() {
            for (position, (base, view)) in batch.reads(at).enumerate() {
                expiries[at] = expiries[at].min(next_write[base]);
                let Some(definition) = batch.definition[base] else { continue };
                let (uses, defined) = (&mut uses[base], &batch.entries[definition].instruction.out);
                uses.count += u32::from(!links.reads[..position].contains(&base));
                uses.last = uses.last.max(at);
                uses.through_other_view |= !view.layout.same_elements(&defined.layout);
                uses.in_memory |= !batch.entries[at].fuses() || view.dtype() != defined.dtype();
            }
            next_write[links.out] = at;
        }
    }
    (uses, expiries)
}

fn grow_tree(batch: &Batch<'_>, roles: &[Role], trees: &[Tree], at: usize, expiry: usize) -> Tree {
    let entry = &batch.entries[at];
    let (cost, varies) = match entry.instruction.action {
        Action::Map(op, _) => (op.cost(), false),
        _ => (1, true),
    };
    let mut tree = Tree { operations: 1, cost, expiry, recomputed: entry.recomputed, varies, ..Tree::default() };
    for (position, (base, view)) in batch.reads(at).enumerate() {
        match inlined(batch, roles, base) {
            Some(_) if batch.links[at].reads[..position].contains(&base) => {}
            Some(input) => tree.absorb(&trees[input]),
            None => {
                let bytes = view.layout.distinct_size() * view.dtype().size();
                tree.add_leaf(base, bytes);
                tree.loads += 1;
                tree.varies = true;
                let is_root_formula = |entry: usize| roles[entry] == Role::Root && batch.is_formula(entry);
                tree.needs_temporary |= !batch.named[base]
                    && view.layout.distinct_size() == view.size()
                    && batch.definition[base].is_some_and(is_root_formula);
            }
        }
    }
    tree
}

/// Calls `visit` on each array in memory that an entry reads, itself or through inlined values, and counts the
/// operations on the way.
pub(super) fn visit_tree<'a>(
    batch: &Batch<'a>,
    roles: &[Role],
    at: usize,
    visit: &mut impl FnMut(BaseId, &'a View),
) -> usize {
    let mut operations = 1;
    for (position, (base, view)) in batch.reads(at).enumerate() {
        match inlined(batch, roles, base) {
            Some(_) if batch.links[at].reads[..position].contains(&base) => {}
            Some(input) => operations += visit_tree(batch, roles, input, visit),
            None => visit(base, view),
        }
    }
    operations
}

/// Makes a root of each inlined input that reads what this root writes, unless the store can be held back instead.
/// Direct inputs never do: such an instruction was split in two when it was recorded.
fn resolve_self_overlap(
    batch: &Batch<'_>,
    roles: &mut [Role],
    trees: &[Tree],
    root: usize,
    abilities: Abilities,
) -> Option<Shift> {
    let (written, out) = (batch.links[root].out, &batch.entries[root].instruction.out);
    let mut held_back: Option<Shift> = None;
    for &base in &batch.links[root].reads {
        let Some(input) = inlined(batch, roles, base) else { continue };
        if trees[input].leaves.iter().all(|leaf| leaf.0 != written) {
            continue;
        }
        let (mut widest, mut safe) = (held_back, true);
        visit_tree(batch, roles, input, &mut |base, view| match if base == written {
            overlap(&view.layout, &out.layout)
        } else {
            Overlap::Disjoint
        } {
            Overlap::Same | Overlap::Disjoint => {}
            Overlap::Shifted(shift)
                if abilities.shifted_stores && shift.reach * ROWS_PER_REACH <= out.shape()[shift.axis] =>
            {
                widest = widest.filter(|widest| widest.reach > shift.reach).or(Some(shift));
            }
            _ => safe = false,
        });
        if safe {
            held_back = widest;
        } else {
            roles[input] = Role::Root;
        }
    }
    held_back
}
