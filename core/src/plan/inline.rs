//! Which values are computed where they are used, and which instructions are roots with a place of their own.
//!
//! In `y = a * b; z = np.roll(y, 1) + c`, with `y` dropped, the sum is the one root. The product and the two copies of
//! the roll are inlined in it.
//!
//! Inlining moves a computation later, so it is sound only while nothing writes the memory that the value comes from.
//! A named value that is cheap and inlined stays queued, as a recipe.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::expand::{find_obstacle, visit_tree};
use super::peak::Segments;
use super::reindex::cover;
use super::select::{Demand, is_owed};
use super::transient::{find_passing, is_affordable};
use super::tree::{CACHED_BYTES, NEVER, Tree};
use super::{BaseId, Batch, Goal, MOST_PARTS};
use crate::array::{Layout, Overlap, overlap};
use crate::backend::{Abilities, Shift};
use crate::bytecode::Action;
use crate::runtime::Side;

/// Limits on one inlined expression. Past them a value becomes a root, which may still share its user's kernel.
const MOST_OPERATIONS: u32 = 48;
const MOST_LOADS: u32 = MOST_PARTS as u32;
/// A value that is read through more views than this is stored.
const MOST_VIEWS: usize = 9;
/// A shifted store must have this many times more rows than it holds back.
const ROWS_PER_REACH: usize = 8;
/// A recipe may keep this much more memory alive than its value would take, and a quarter besides.
const HELD_SLACK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Takes no part in this flush.
    Absent,
    Root,
    Inlined,
    /// Inlined, and the same at every index, as a fill is.
    Constant,
    /// Inlined in readers that skip most of it, as in `np.sqrt(x)[::1000]`. So it is also a root, which stores nothing
    /// and gives the warnings of all its elements.
    Checked,
}

impl Role {
    pub fn is_root(self) -> bool {
        matches!(self, Role::Root | Role::Checked)
    }

    pub fn is_inlined(self) -> bool {
        matches!(self, Role::Inlined | Role::Constant | Role::Checked)
    }
}

pub(super) struct Roles {
    pub roles: Vec<Role>,
    pub stays: Vec<bool>,
    /// False for a recipe that no root uses.
    pub computed: Vec<bool>,
    pub shifts: Vec<Option<Shift>>,
}

/// How the entries after a value's last part use it.
#[derive(Clone, Copy, Default)]
struct Uses {
    /// How many selected entries do, and the last of them.
    count: u32,
    last: usize,
    /// One of them sees it through another view.
    through_other_view: bool,
    /// One of them needs it in memory.
    in_memory: bool,
    /// One of them is a gather, which needs it in memory unless that is inlined too.
    as_positions: bool,
    /// An entry that waits uses it.
    later: bool,
}

struct Inlining<'i, 'a> {
    batch: &'i Batch<'a>,
    demands: &'i [Demand],
    segments: &'i Segments,
    goal: Goal<'i>,
    abilities: Abilities,
    /// For each base.
    uses: Vec<Uses>,
    trees: Vec<Tree>,
    passing: Vec<bool>,
    /// For each entry. Its expiry is the next selected entry that writes a base that it reads.
    expiries: Vec<usize>,
    roles: Vec<Role>,
    stays: Vec<bool>,
    /// Some inlined value takes index arithmetic, which may fail.
    has_addresses: bool,
}

pub(super) fn assign_roles(
    batch: &Batch<'_>,
    demands: &[Demand],
    segments: &Segments,
    goal: Goal<'_>,
    abilities: Abilities,
) -> Roles {
    let count = batch.entries.len();
    let ((uses, expiries), trees) = (survey(batch, demands, goal, abilities), vec![Tree::default(); batch.bases.len()]);
    let (roles, stays) = (vec![Role::Absent; count], demands.iter().map(|&demand| demand == Demand::Waits).collect());
    let passing = find_passing(batch);
    let mut inlining = Inlining {
        batch,
        demands,
        segments,
        goal,
        abilities,
        uses,
        trees,
        passing,
        expiries,
        roles,
        stays,
        has_addresses: false,
    };
    let mut shifts = vec![None; count];
    for at in (0..count).filter(|&at| demands[at].runs()) {
        inlining.roles[at] = Role::Root;
        if !inlining.try_inlining(at) {
            inlining.clear_obstacles(at);
            shifts[at] = inlining.resolve_self_overlap(at);
        }
    }
    // A recipe keeps the inlined values that it is made of, and a root computes them.
    let Inlining { roles, mut stays, .. } = inlining;
    let mut computed: Vec<bool> = roles.iter().map(|role| role.is_root()).collect();
    for at in (0..count).rev() {
        for &input in batch.links[at].reads.iter().flat_map(|&base| inlined(batch, &roles, base)) {
            stays[input] |= stays[at];
            computed[input] |= computed[at];
        }
    }
    Roles { roles, stays, computed, shifts }
}

/// The entries that make a base's value, if that is inlined. Otherwise none.
pub(super) fn inlined<'b>(batch: &'b Batch<'_>, roles: &[Role], base: BaseId) -> &'b [usize] {
    let parts = &batch.parts[base][..];
    if parts.first().is_some_and(|&part| roles[part].is_inlined()) { parts } else { &[] }
}

/// The uses of each base, and the expiry of each entry.
fn survey(batch: &Batch<'_>, demands: &[Demand], goal: Goal<'_>, abilities: Abilities) -> (Vec<Uses>, Vec<usize>) {
    let (mut uses, mut next_write) = (vec![Uses::default(); batch.bases.len()], vec![NEVER; batch.bases.len()]);
    let mut expiries = vec![NEVER; demands.len()];
    let is_claimed = |base: BaseId| match goal {
        Goal::Claim(claimed) => std::ptr::eq(claimed, &**batch.bases[base]),
        Goal::Held => batch.held[base],
        _ => false,
    };
    (0..batch.bases.len()).filter(|&base| is_claimed(base)).for_each(|base| next_write[base] = demands.len());
    for (at, (entry, links)) in batch.entries.iter().zip(&batch.links).enumerate().rev() {
        if demands[at] == Demand::Waits {
            links.reads.iter().for_each(|&base| uses[base].later = true);
        } else if demands[at].runs() {
            let gathers =
                abilities.addresses && entry.side == Side::Device && entry.instruction.action == Action::Gather;
            for (position, (base, view)) in batch.reads(at).enumerate() {
                expiries[at] = expiries[at].min(next_write[base]);
                let Some(&part) = batch.parts[base].first() else { continue };
                let (uses, written) = (&mut uses[base], &batch.entries[part].instruction.out);
                uses.count += u32::from(!links.reads[..position].contains(&base));
                uses.last = uses.last.max(at);
                uses.through_other_view |= !view.layout.same_elements(&written.layout);
                uses.as_positions |= gathers;
                uses.in_memory |= !(entry.fuses() || gathers && position == 1) || view.dtype() != written.dtype();
            }
            next_write[links.out] = at;
        }
    }
    (uses, expiries)
}

impl Inlining<'_, '_> {
    /// Inlines the value that an entry completes, if that is possible and pays.
    fn try_inlining(&mut self, at: usize) -> bool {
        let (batch, out) = (self.batch, self.batch.links[at].out);
        let (parts, uses, is_formula) = (&batch.parts[out], self.uses[out], batch.is_formula(at));
        let is_selected = parts.last() == Some(&at) && parts.iter().all(|&part| self.demands[part] == Demand::Selected);
        if !is_selected || uses.in_memory {
            return false;
        }
        let Some(mut tree) = self.tree_of(out) else { return false };
        let (bytes, held) = (batch.bases[out].bytes, tree.held_bytes(batch));
        let prolongs_temporary = held > HELD_SLACK_BYTES && self.segments.of(uses.last) > self.segments.of(at);
        if prolongs_temporary || tree.operations > MOST_OPERATIONS || tree.loads > MOST_LOADS {
            return false;
        }
        let passes = self.passing[out] && is_affordable(batch, out, tree.cost);
        let (cheap, kept) = (passes || tree.is_cheap(bytes), batch.named[out] || uses.later);
        let is_available = if kept {
            let is_asked = match self.goal {
                Goal::Value(base) | Goal::Claim(base) => std::ptr::eq(base, &**batch.bases[out]),
                Goal::Evaluated => uses.count == 0 && parts.iter().any(|&part| is_owed(batch, part)),
                Goal::Everything => true,
                Goal::Held | Goal::Backlog => false,
            };
            let is_new = is_formula
                || passes && batch.definition[out] == Some(at)
                || batch.bases[out].is_assembled.load(Relaxed) && !batch.held[out];
            let holds_little = held <= bytes + bytes / 4 + HELD_SLACK_BYTES;
            is_new && cheap && holds_little && !is_asked && tree.expiry == NEVER && !tree.needs_temporary
        } else {
            uses.last <= tree.expiry
        };
        let role = match () {
            () if !is_available || uses.as_positions && !tree.varies => None,
            () if uses.through_other_view && tree.varies => self.role_through_views(at, &tree, kept),
            () if uses.count == 1 || cheap => Some(if tree.varies { Role::Inlined } else { Role::Constant }),
            () => None,
        };
        let Some(role) = role else { return false };
        parts.iter().for_each(|&part| (self.roles[part], self.stays[part]) = (role, kept));
        self.has_addresses |= !is_formula || uses.through_other_view && tree.varies;
        tree.may_warn &= role == Role::Inlined;
        self.trees[out] = tree;
        if role == Role::Checked {
            self.clear_obstacles(at);
        }
        true
    }

    /// `None` if no kernel of this backend can compute the base's value on the way.
    fn tree_of(&self, base: BaseId) -> Option<Tree> {
        let (batch, parts) = (self.batch, &self.batch.parts[base]);
        let grow = |&part: &usize| Tree::grow(batch, &self.roles, &self.trees, part, self.expiries[part]);
        let first = &batch.entries[parts[0]];
        if batch.is_formula(parts[0]) {
            return Some(grow(&parts[0]));
        } else if !self.abilities.addresses || parts.iter().any(|&part| batch.entries[part].side != Side::Device) {
            return None;
        }
        match first.instruction.action {
            Action::Gather => return (parts.len() == 1).then(|| grow(&parts[0])),
            Action::Random { .. } if parts.len() == 1 && first.instruction.reads().next().is_none() => {
                return Some(grow(&parts[0]));
            }
            Action::Map(..) if !batch.named[base] || batch.bases[base].is_assembled.load(Relaxed) => {}
            _ => return None,
        }
        let dtype = first.instruction.out.dtype();
        let outs: SmallVec<[&Layout; 8]> =
            parts.iter().map(|&part| &batch.entries[part].instruction.out.layout).collect();
        if outs.iter().any(|out| out.dtype != dtype) || !cover(&outs, batch.bases[base].bytes / dtype.size()) {
            return None;
        }
        let trees: SmallVec<[Tree; 2]> = parts.iter().map(grow).collect();
        // Where a later part hides it, a part would not be computed, and so would not warn.
        let is_hidden =
            |part: usize| outs[part + 1..].iter().any(|&later| overlap(outs[part], later) != Overlap::Disjoint);
        let loses_warnings = (0..parts.len()).any(|part| trees[part].may_warn && is_hidden(part));
        (!loses_warnings).then(|| Tree::of_parts(trees.into_iter()))
    }

    /// The role of a value that is read through other views than it is written through. `None` if it is better stored.
    fn role_through_views(&self, at: usize, tree: &Tree, kept: bool) -> Option<Role> {
        let (batch, out) = (self.batch, self.batch.links[at].out);
        self.abilities.addresses.then_some(())?;
        let readers = (at + 1..=self.uses[out].last).filter(|&reader| self.demands[reader].runs());
        let reads = readers.flat_map(|reader| batch.distinct_reads(reader)).filter(|&(_, base, _)| base == out);
        let views: SmallVec<[&Layout; 8]> = reads.map(|(.., view)| &view.layout).take(MOST_VIEWS + 1).collect();
        let (bytes, seen) =
            (batch.bases[out].bytes, views.iter().map(|view| view.size()).fold(0, usize::saturating_add));
        let size = bytes / views[0].dtype.size();
        // Separate readers may each fetch the inputs from memory.
        let is_shared_well = self.uses[out].count == 1 || seen <= size || tree.is_cheap(bytes);
        if views.len() > MOST_VIEWS || !is_shared_well || !tree.is_worth_repeating(seen, size, bytes) {
            None
        } else if !tree.may_warn || self.abilities.never_warns || cover(&views, size) {
            Some(Role::Inlined)
        } else {
            (!kept && batch.is_formula(at) && bytes >= CACHED_BYTES && seen <= size / 4).then_some(Role::Checked)
        }
    }

    /// Stores the inlined values that a root cannot expand.
    fn clear_obstacles(&mut self, root: usize) {
        let is_library_call = !self.batch.entries[root].has_kernel();
        while (self.has_addresses || is_library_call)
            && let Some(base) = find_obstacle(self.batch, &self.roles, root)
        {
            self.store(base);
        }
    }

    /// Makes roots of an inlined value's entries.
    fn store(&mut self, base: BaseId) {
        let parts = &self.batch.parts[base];
        parts.iter().for_each(|&part| (self.roles[part], self.stays[part]) = (Role::Root, false));
        parts.iter().for_each(|&part| self.clear_obstacles(part));
    }

    /// Stores each inlined input that reads what this root writes, unless the root's store can be held back instead.
    /// Direct inputs never do: such an instruction was split in two when it was recorded.
    fn resolve_self_overlap(&mut self, root: usize) -> Option<Shift> {
        let batch = self.batch;
        let (written, out) = (batch.links[root].out, &batch.entries[root].instruction.out);
        let mut held_back: Option<Shift> = None;
        for (base, view) in batch.reads(root) {
            let Some(&input) = inlined(batch, &self.roles, base).first() else { continue };
            let Some(leaf) = self.trees[base].leaves.iter().find(|leaf| leaf.base == written) else { continue };
            let mut safe = !leaf.is_moved && view.layout.same_elements(&batch.entries[input].instruction.out.layout);
            let mut widest = held_back;
            if safe {
                visit_tree(batch, &self.roles, input, &mut |base, view, _| match if base == written {
                    overlap(&view.layout, &out.layout)
                } else {
                    Overlap::Disjoint
                } {
                    Overlap::Same | Overlap::Disjoint => {}
                    Overlap::Shifted(shift)
                        if self.abilities.shifted_stores && shift.reach * ROWS_PER_REACH <= out.shape()[shift.axis] =>
                    {
                        widest = widest.filter(|widest| widest.reach > shift.reach).or(Some(shift));
                    }
                    _ => safe = false,
                });
            }
            if safe {
                held_back = widest;
            } else {
                self.store(base);
            }
        }
        held_back
    }
}
