//! Gathers roots into groups, each of which is one loop nest.
//!
//! Roots are placed in program order. One may share a group with an earlier root that it depends on only if both use
//! the same elements at the same indices; after any other overlap it needs a later group.

use smallvec::SmallVec;

use super::duration;
use super::expand::visit_tree;
use super::inline::{Role, Roles};
use super::peak::Segments;
use super::select::Demand;
use super::{BaseId, Batch, FusionBreak};
use crate::array::{Overlap, View, overlap};
use crate::backend::{Abilities, Shift};
use crate::bytecode::{Action, Axes};
use crate::kernel::FoldOrder;
use crate::runtime::Side;

/// A kernel takes no further root that would bring it past these.
const MOST_OPERATIONS: usize = 256;
const MOST_ARGUMENTS: usize = 32;
/// Accesses to one base that are told apart. Past this, the earlier ones count as touching all of it.
const MOST_REMEMBERED: usize = 24;
/// A smaller grid stays in the cache with no wavefront, and a thicker part of one is no edge.
const LARGE_GRID_BYTES: usize = 128 << 10;
const EDGES_IN_A_GRID: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub base: BaseId,
    pub view: &'a View,
    pub writes: bool,
    /// It is the write that makes the base.
    pub fresh: bool,
    /// It is a read at other indices than the group's own, such as a piece of a roll. The view has a shape of its own.
    pub scattered: bool,
    /// The elements are final only when the whole group has run.
    late: bool,
}

impl Access<'_> {
    fn repeats(&self, other: &Access<'_>) -> bool {
        (self.base, self.writes, self.scattered) == (other.base, other.writes, other.scattered)
            && self.view.layout.same_elements(&other.view.layout)
    }
}

pub(crate) struct Group<'a> {
    /// Entries, in program order.
    pub roots: Vec<usize>,
    pub shape: &'a [usize],
    pub folded: Option<Axes>,
    pub order: Option<FoldOrder>,
    pub shift: Option<Shift>,
    pub side: Side,
    pub ending: FusionBreak,
    /// The first entry that could not join it, if that is why it ended.
    pub ended_by: Option<usize>,
    /// It holds one root that shares with no other.
    pub(super) closed: bool,
    pub(super) segment: usize,
    /// The library call that alone needs its results.
    pub(super) consumer: Option<usize>,
    /// It is a product that shares a launch, and a matrix, with the one before it.
    pub(super) is_paired: bool,
    pub(super) accesses: Vec<Access<'a>>,
    pub(super) operations: usize,
    arguments: usize,
    /// The elements of the nest, and the additions for each.
    pub(super) size: usize,
    pub(super) cost: usize,
}

impl<'a> Group<'a> {
    /// The bases that the group touches, some more than once.
    pub fn bases(&self) -> impl Iterator<Item = BaseId> {
        self.accesses.iter().map(|access| access.base)
    }

    /// Whether the group is one queued instruction, with nothing inlined.
    pub fn is_one_instruction(&self) -> bool {
        self.operations == 1
    }

    fn end(&mut self, ending: FusionBreak, refused: &Group<'a>) {
        if self.ended_by.is_none() {
            (self.ending, self.ended_by) = (ending, Some(refused.roots[0]));
        }
    }

    /// Why the group cannot take in another, if it cannot.
    pub(super) fn refusal(&self, other: &Group<'a>) -> Option<FusionBreak> {
        let folds_differ = self.folded.zip(other.folded).is_some_and(|(a, b)| a != b)
            || self.order.as_ref().zip(other.order.as_ref()).is_some_and(|(a, b)| a != b);
        if self.closed || other.closed || folds_differ || self.shape != other.shape || self.consumer != other.consumer {
            Some(FusionBreak::Mismatch)
        } else if self.segment != other.segment
            || self.operations + other.operations > MOST_OPERATIONS
            || self.arguments + self.new_arguments(other) > MOST_ARGUMENTS
            || duration::are_too_long([self, other].into_iter())
        {
            Some(FusionBreak::Limit)
        } else {
            None
        }
    }

    fn new_arguments(&self, other: &Group<'a>) -> usize {
        let is_new = |access: &&Access<'a>| {
            !self.accesses.iter().any(|known| known.repeats(&Access { writes: known.writes, ..**access }))
        };
        other.accesses.iter().filter(is_new).count()
    }

    pub(super) fn take_in(&mut self, other: Group<'a>) {
        self.arguments += self.new_arguments(&other);
        self.operations += other.operations;
        self.cost += other.cost;
        self.folded = self.folded.or(other.folded);
        self.order = self.order.take().or(other.order);
        self.roots.extend(other.roots);
        other.accesses.into_iter().for_each(|access| note(&mut self.accesses, access));
    }
}

fn note<'a>(accesses: &mut Vec<Access<'a>>, access: Access<'a>) {
    if !accesses.iter().any(|known| known.repeats(&access)) {
        accesses.push(access);
    }
}

/// The accesses to one base so far, each with the latest group that makes it.
#[derive(Clone, Default)]
struct History<'a> {
    accesses: SmallVec<[(usize, Access<'a>); 2]>,
    /// The first group in which a read, and a write, is clear of the accesses that were forgotten.
    clear_from: [usize; 2],
}

impl<'a> History<'a> {
    fn remember(&mut self, group: usize, access: Access<'a>) {
        if let Some(known) = self.accesses.iter_mut().find(|known| known.1.repeats(&access)) {
            *known = (known.0.max(group), access);
            return;
        }
        if self.accesses.len() == MOST_REMEMBERED {
            for (group, forgotten) in self.accesses.drain(..) {
                let blocked = &mut self.clear_from[usize::from(!forgotten.writes)..];
                blocked.iter_mut().for_each(|first| *first = (*first).max(group + 1));
            }
        }
        self.accesses.push((group, access));
    }
}

pub(super) fn gather<'a>(
    batch: &Batch<'a>,
    demands: &[Demand],
    Roles { roles, shifts, .. }: &Roles,
    segments: &Segments,
    consumers: &[Option<usize>],
    ending: FusionBreak,
    abilities: Abilities,
) -> Vec<Group<'a>> {
    let (mut groups, mut histories) = (Vec::<Group<'a>>::new(), vec![History::default(); batch.bases.len()]);
    for root in (0..roles.len()).filter(|&at| roles[at].is_root()) {
        let mut alone = group_of_one(batch, roles, root, shifts[root], ending);
        (alone.segment, alone.consumer) = (segments.of(root), consumers.get(root).copied().flatten());
        let is_unused = demands[root] == Demand::Unused;
        let place = find_place(&mut groups, &histories, &alone, is_unused, abilities);
        alone.closed |= is_unused;
        for &access in &alone.accesses {
            histories[access.base].remember(place, access);
        }
        match groups.get_mut(place) {
            Some(group) => group.take_in(alone),
            None => groups.push(alone),
        }
    }
    groups
}

fn group_of_one<'a>(
    batch: &Batch<'a>,
    roles: &[Role],
    root: usize,
    shift: Option<Shift>,
    ending: FusionBreak,
) -> Group<'a> {
    let entry = &batch.entries[root];
    let (folded, order) = match (entry.instruction.action, entry.instruction.reads().next()) {
        (Action::Fold { fold, dtype, axes }, Some(operand)) => {
            (Some(axes), FoldOrder::new(fold, dtype, axes, &[&operand.layout]))
        }
        _ => (None, None),
    };
    let mut accesses = Vec::new();
    let mut read = |base, view, scattered| {
        note(&mut accesses, Access { base, view, writes: false, fresh: false, scattered, late: false })
    };
    let operations = visit_tree(batch, roles, root, &mut read);
    let late = folded.is_some() || !entry.has_kernel();
    let (base, view) = (batch.links[root].out, &entry.instruction.out);
    accesses.push(Access { base, view, writes: true, fresh: entry.fresh, scattered: false, late });
    Group {
        roots: vec![root],
        shape: entry.shape(),
        folded,
        order,
        shift,
        side: entry.side,
        ending,
        ended_by: None,
        closed: shift.is_some() || !entry.fuses(),
        segment: 0,
        consumer: None,
        is_paired: false,
        arguments: accesses.len(),
        accesses,
        operations,
        size: entry.shape().iter().product(),
        cost: duration::cost(batch, roles, root),
    }
}

/// Whether the root would overwrite what the group writes and nothing reads, so that a compiler might skip it.
fn hides_write(group: &Group<'_>, root: &Group<'_>, earlier: &Access<'_>) -> bool {
    let reads = |group: &Group<'_>| group.accesses.iter().any(|access| access.base == earlier.base && !access.writes);
    earlier.writes && !earlier.fresh && !reads(root) && !reads(group)
}

/// Whether both write an edge of a large grid, such as `u[0]` and `u[-1]`, which a wavefront reaches at different
/// times.
fn are_far_edges(group: &Group<'_>, root: &Group<'_>) -> bool {
    // In eighths of the base.
    let place = |Access { view, writes, .. }: &Access<'_>| {
        let (span, bytes) = (view.layout.byte_span(), view.base.bytes);
        let is_edge = *writes && bytes >= LARGE_GRID_BYTES && span.len() <= bytes / EDGES_IN_A_GRID;
        is_edge.then(|| span.start as f64 * 8.0 / bytes as f64)
    };
    let Some(own) = root.accesses.last().and_then(place) else { return false };
    group.accesses.iter().filter_map(place).any(|other| (other - own).abs() > 1.0)
}

/// The group that a root joins: the one that makes its input if it can, else the last one with data in common, else
/// a new one. An unused root joins only the first kind, so that the turns of a timed loop do not share their loads.
fn find_place<'a>(
    groups: &mut [Group<'a>],
    histories: &[History<'a>],
    root: &Group<'a>,
    is_unused: bool,
    abilities: Abilities,
) -> usize {
    let (mut earliest, mut producer) = (0, None);
    let mut neighbours = SmallVec::<[usize; 8]>::new();
    for access in &root.accesses {
        let history = &histories[access.base];
        earliest = earliest.max(history.clear_from[usize::from(access.writes)]);
        for &(group, earlier) in history.accesses.iter().rev() {
            if group < earliest {
                continue;
            }
            neighbours.push(group);
            if !access.writes && !earlier.writes {
                continue;
            }
            let is_in_step = !(earlier.late || earlier.scattered || access.scattered);
            match overlap(&access.view.layout, &earlier.view.layout) {
                Overlap::Disjoint => {}
                Overlap::Same if is_in_step && !hides_write(&groups[group], root, &earlier) => {
                    earliest = group;
                    producer = if earlier.writes && !(is_unused && access.writes) { Some(group) } else { producer };
                }
                _ => {
                    earliest = group + 1;
                    groups[group].end(if earlier.late { FusionBreak::Result } else { FusionBreak::Overlap }, root);
                }
            }
        }
    }
    if producer == Some(earliest) {
        match groups[earliest].refusal(root) {
            None => return earliest,
            Some(ending) => groups[earliest].end(ending, root),
        }
    }
    if is_unused {
        return groups.len();
    }
    neighbours.sort_unstable();
    neighbours.dedup();
    let mut candidates = neighbours.into_iter().rev().filter(|&group| group >= earliest);
    let suits = |group: &Group<'a>| group.refusal(root).is_none() && !(abilities.stages && are_far_edges(group, root));
    candidates.find(|&group| suits(&groups[group])).unwrap_or(groups.len())
}
