//! How long launches take, and which can be abandoned and run again.
//!
//! One that updates an array in place cannot, so it is kept short enough to wait for.

use super::group::Access;
use super::inline::{Role, inlined};
use super::{Batch, Entry, Group, Plan};
use crate::bytecode::Action;

/// The additions in a launch that cannot be abandoned. They take about a third of a second on one core.
const MOST_WORK: u64 = 1 << 32;
/// It may always do this many for each element. With fewer, another pass over memory would show.
const ALLOWED_COST: usize = 64;
/// What a library call other than a product is taken to cost for each element.
const LIBRARY_COST: usize = 64;

/// The additions for each element of an entry.
#[inline]
pub(super) fn own_cost(Entry { instruction, .. }: &Entry) -> usize {
    match instruction.action {
        Action::Map(op, _) => op.cost().max(1) as usize,
        Action::Fold { .. } | Action::Range => 1,
        Action::Matmul => instruction.reads().next().and_then(|left| left.shape().last().copied()).unwrap_or(1),
        _ => {
            let largest = instruction.arrays().map(|view| view.size()).max().unwrap_or(1);
            LIBRARY_COST.saturating_mul(largest / instruction.out.size().max(1))
        }
    }
}

/// The additions for each element of an entry and of the values that are inlined in it.
pub(super) fn cost(batch: &Batch<'_>, roles: &[Role], at: usize) -> usize {
    let dearest = |base| inlined(batch, roles, base).iter().map(|&part| cost(batch, roles, part)).max();
    let inputs = batch.distinct_reads(at).filter_map(|(_, base, _)| dearest(base));
    inputs.fold(own_cost(&batch.entries[at]), usize::saturating_add)
}

fn work<'g, 'a: 'g>(groups: impl Iterator<Item = &'g Group<'a>>) -> usize {
    groups.map(|group| group.size.saturating_mul(group.cost)).fold(0, usize::saturating_add)
}

/// Whether the groups write a base that they read and that they do not make themselves.
fn update<'g, 'a: 'g>(groups: impl Iterator<Item = &'g Group<'a>> + Clone) -> bool {
    let accesses = groups.flat_map(|group| &group.accesses);
    let is_update = |write: &Access<'_>| {
        let mut same = accesses.clone().filter(|access| access.base == write.base);
        !same.clone().any(|access| access.fresh) && same.any(|access| !access.writes)
    };
    accesses.clone().any(|access| access.writes && !access.fresh && is_update(access))
}

/// Whether these groups would keep Ctrl-C waiting if they were one launch.
pub(super) fn are_too_long<'g, 'a: 'g>(groups: impl Iterator<Item = &'g Group<'a>> + Clone) -> bool {
    let work = work(groups.clone());
    work as u64 > MOST_WORK
        && groups.clone().any(|group| work > group.size.saturating_mul(ALLOWED_COST))
        && update(groups)
}

impl Plan<'_> {
    /// About how many additions a launch of these groups does.
    pub fn work(&self, groups: &[Group<'_>]) -> usize {
        work(groups.iter())
    }

    /// Whether running them again gives the right values, however far they got before.
    pub fn are_repeatable(&self, groups: &[Group<'_>]) -> bool {
        let first = &self.batch.entries[groups[0].roots[0]];
        if first.has_kernel() { !update(groups.iter()) } else { first.fresh }
    }
}
