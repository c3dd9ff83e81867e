//! Has a kernel feed a gather, a scatter, a compaction or a product with a vector directly, so that what passes between
//! them is never stored.
//!
//! In `np.add.at(total, (x * 10).astype(int), w * w)` the indices and the values are two groups, and the scatter is a
//! third. The first two become one group, the *producer*, which moves to just before the scatter, its *consumer*. Both
//! are one launch, and the indices and the values are local to it.

use std::ops::Range;

use ndfuse_types::DType;
use smallvec::{SmallVec, smallvec};

use super::chain::has_rows_apart;
use super::inline::Role;
use super::products::Swept;
use super::select::Demand;
use super::{BaseId, Batch, Group, Life};
use crate::array::View;
use crate::backend::Abilities;
use crate::bytecode::{Action, Operand};
use crate::runtime::Side;

/// A producer is looked for among this many groups before its consumer.
pub(super) const MOST_DISTANCE: usize = 64;
/// It is computed some rows at a time, and longer rows than this would leave the cache.
const MOST_ROW_ELEMENTS: usize = 1 << 17;

/// For each entry, the consumer that alone needs its value. Such entries share a group with no others, whose results
/// would have to be stored. The list is empty if the batch has no consumer.
pub(super) fn find_consumers(
    batch: &Batch<'_>,
    demands: &[Demand],
    roles: &[Role],
    abilities: Abilities,
) -> Vec<Option<usize>> {
    if !(0..demands.len()).any(|at| Consumer::of(batch, at, abilities).is_some()) {
        return Vec::new();
    }
    let mut consumers = vec![None; demands.len()];
    // For each base that has been read so far, from the end: its one consumer, if it has no other use.
    let mut needs: Vec<Option<Option<usize>>> = batch.named.iter().map(|&named| named.then_some(None)).collect();
    for (at, links) in batch.links.iter().enumerate().rev().filter(|&(at, _)| demands[at] != Demand::Dead) {
        let consumer = Consumer::of(batch, at, abilities).filter(|_| roles[at] == Role::Root);
        let is_elementwise = matches!(batch.entries[at].instruction.action, Action::Map(..) | Action::Range);
        if demands[at] == Demand::Selected && (is_elementwise || roles[at].is_inlined()) {
            consumers[at] = needs[links.out].flatten();
        }
        for &base in &links.reads {
            let need = consumer.as_ref().map_or(consumers[at], |consumer| consumer.fed.contains(&base).then_some(at));
            needs[base] = Some(need.filter(|_| needs[base].is_none_or(|known| known == need)));
        }
    }
    consumers
}

/// Joins and moves the producers, and marks what they feed as local. So far the lives say only what must be stored.
pub(super) fn attach_producers(
    batch: &Batch<'_>,
    groups: &mut Vec<Group<'_>>,
    lives: &mut [Life],
    abilities: Abilities,
) {
    if !groups.iter().any(|group| group.consumer.is_some()) {
        return;
    }
    let mut users = vec![0; batch.bases.len()];
    for group in groups.iter() {
        let mut bases: SmallVec<[BaseId; 16]> = group.bases().collect();
        bases.sort_unstable();
        bases.dedup();
        bases.into_iter().for_each(|base| users[base] += 1);
    }
    let mut at = 0;
    while at < groups.len() {
        if let Some(consumer) = Consumer::of(batch, groups[at].roots[0], abilities) {
            let mut producer: Option<Group<'_>> = None;
            for earlier in (at.saturating_sub(MOST_DISTANCE)..at).rev() {
                let fits = producer.as_ref().is_none_or(|producer| producer.refusal(&groups[earlier]).is_none());
                if fits && consumer.may_take_in(&groups[earlier], &users, lives) && may_move(&groups[earlier..=at]) {
                    let mut group = groups.remove(earlier);
                    producer.into_iter().for_each(|later| group.take_in(later));
                    (producer, at) = (Some(group), at - 1);
                }
            }
            if let Some(mut producer) = producer {
                let written = producer.accesses.iter().filter(|access| access.writes);
                written.for_each(|access| lives[access.base].local = consumer.fed.contains(&access.base));
                producer.roots.sort_unstable();
                producer.closed = true;
                groups.insert(at, producer);
                at += 1;
            }
        }
        at += 1;
    }
}

/// Makes one launch of each producer and its consumer, and of each pair of products.
pub(super) fn join_launches(batch: &Batch<'_>, groups: &[Group<'_>], lives: &[Life], launches: &mut Vec<Range<usize>>) {
    launches.dedup_by(|next, last| {
        let group = &groups[next.start];
        let is_fed = !batch.entries[group.roots[0]].has_kernel() && group.bases().any(|base| lives[base].local);
        last.end += usize::from(is_fed || group.is_paired);
        is_fed || group.is_paired
    });
}

/// Whether the first group can run just before the last.
fn may_move(groups: &[Group<'_>]) -> bool {
    let [first, between @ .., last] = groups else { return false };
    let mut written = between.iter().flat_map(|group| &group.accesses).filter(|access| access.writes);
    first.segment == last.segment && !written.any(|access| first.bases().any(|base| base == access.base))
}

struct Consumer<'a> {
    out: (BaseId, &'a View),
    /// The elements of its key.
    picks: usize,
    /// The rows that a producer must have, if the consumer takes whole ones.
    rows: Option<usize>,
    /// The bases that it reads whole, in C order and in step with its key, and in no other way.
    fed: SmallVec<[BaseId; 3]>,
    /// It writes each element only after it has read the mask's element there.
    is_masked_put: bool,
}

impl<'a> Consumer<'a> {
    fn of(batch: &Batch<'a>, root: usize, abilities: Abilities) -> Option<Consumer<'a>> {
        match batch.entries[root].instruction.action {
            _ if !abilities.feeds || batch.entries[root].side != Side::Device => None,
            Action::Gather | Action::Scatter { .. } | Action::Index(_) => Consumer::of_indexing(batch, root),
            Action::Matmul if abilities.products => Consumer::of_product(batch, root),
            _ => None,
        }
    }

    fn of_product(batch: &Batch<'a>, root: usize) -> Option<Consumer<'a>> {
        let (Swept { base, view, rows, .. }, links) = (Swept::of(batch, root)?, &batch.links[root]);
        let is_dense = view.covers_base() && (view.layout.is_c_contiguous() || view.layout.is_f_contiguous());
        let (out, fed) = ((links.out, &batch.entries[root].instruction.out), smallvec![base]);
        (is_dense && links.reads[0] != links.reads[1]).then(|| Consumer {
            out,
            picks: view.size(),
            rows: Some(rows),
            fed,
            is_masked_put: false,
        })
    }

    fn of_indexing(batch: &Batch<'a>, root: usize) -> Option<Consumer<'a>> {
        let instruction = &batch.entries[root].instruction;
        let action = instruction.action;
        let key = instruction.reads().last()?;
        let is_mask = key.dtype() == DType::Bool && matches!(action, Action::Index(_));
        let is_masked_put = is_mask && action.updates();
        // A table that integers pick from is read anywhere, and the values of a put by a mask are read by rank.
        let is_first_in_step = is_mask != action.updates() || matches!(instruction.inputs[0], Operand::Scalar(_));
        let skipped = usize::from(!is_first_in_step);
        // A GPU gives the other inputs the producer's shape.
        let is_even = |view: &View| view.layout.merged_axes().len() <= 1;
        if !matches!(action, Action::Index(_)) && !instruction.reads().skip(skipped).all(is_even) {
            return None;
        }
        let is_in_step = |(position, (_, view)): &(usize, (BaseId, &View))| *position >= skipped && is_whole(view);
        let reads = || batch.reads(root).enumerate();
        let is_fed = |base: &BaseId| reads().filter(|(_, read)| read.0 == *base).all(|read| is_in_step(&read));
        let fed = batch.links[root].reads.iter().copied().filter(is_fed).collect();
        Some(Consumer {
            out: (batch.links[root].out, &instruction.out),
            picks: key.size(),
            rows: None,
            fed,
            is_masked_put,
        })
    }

    /// Whether the group makes some of the inputs, stores nothing else, and can be run a block of rows at a time.
    /// `users` has the number of groups that touch each base.
    fn may_take_in(&self, group: &Group<'_>, users: &[usize], lives: &[Life]) -> bool {
        let writes = || group.accesses.iter().filter(|access| access.writes);
        if group.closed || group.folded.is_some() || !writes().any(|access| self.fed.contains(&access.base)) {
            return false;
        }
        let Some(axis) = group.shape.iter().position(|&extent| extent > 1) else { return false };
        let is_private = writes().all(|access| {
            let is_fed = self.fed.contains(&access.base);
            !lives[access.base].is_stored()
                && access.fresh
                && is_whole(access.view)
                && (!is_fed || self.rows.is_none() || access.view.size() == self.picks)
                && users[access.base] == 1 + usize::from(is_fed)
        });
        let (written, out) = self.out;
        is_private
            && self.picks.is_multiple_of(group.shape[axis])
            && self.rows.is_none_or(|rows| rows == group.shape[axis])
            && group.size / group.shape[axis] <= MOST_ROW_ELEMENTS
            && group.accesses.iter().all(|access| match access.base == written {
                true => self.is_masked_put && !access.scattered && access.view.layout.same_elements(&out.layout),
                false => access.scattered || has_rows_apart(&access.view.layout, axis),
            })
    }
}

fn is_whole(view: &View) -> bool {
    view.covers_base() && view.layout.is_c_contiguous()
}
