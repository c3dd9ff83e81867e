//! What those who watch are told of a launch. It is kept with the launch, so that they see its replays too.

use std::ops::Range;

use crate::bytecode::Line;
use crate::plan::{Entry, FusionBreak, Plan};
use crate::runtime::profile::{Ended, name_of};

pub(in crate::runtime) struct Summary {
    pub roots: Vec<usize>,
    /// The roots and what is inlined in them, in program order.
    pub entries: Vec<usize>,
    /// The entry that its one stage feeds.
    pub consumer: Option<usize>,
    /// Why the launch took in no more. `None` if only the flush ended it.
    pub ending: Option<FusionBreak>,
    /// The entry that could not join it.
    refused: Option<usize>,
}

impl Summary {
    pub fn of(plan: &Plan<'_>, groups: Range<usize>) -> Summary {
        let (group, batch) = (&plan.groups[groups.end - 1], &plan.batch);
        let blame = |root: usize| {
            // What needs the group's result may be a value that is inlined in the root, and from another line.
            let is_result = |base: &usize| group.roots.iter().any(|&own| batch.links[own].out == *base);
            let later = plan.entries_of(plan.groups.iter().position(|other| other.roots.contains(&root)).into_iter());
            let is_reader = |&at: &usize| {
                (at == root || (at < root && plan.recomputes(at))) && batch.links[at].reads.iter().any(is_result)
            };
            later.into_iter().rfind(is_reader).unwrap_or(root)
        };
        let roots = plan.groups[groups.clone()].iter().flat_map(|group| group.roots.iter().copied()).collect();
        let (ending, refused) = (group.ended_by.map(|_| group.ending), group.ended_by.map(blame));
        Summary { roots, consumer: plan.consumer(&groups), entries: plan.entries_of(groups), ending, refused }
    }

    /// Why it ended, in a flush with this cause, for a call at this line.
    pub fn ended(&self, entries: &[Entry], cause: FusionBreak, caller: Line) -> Ended {
        let Some((ending, entry)) = self.ending.zip(self.refused.map(|at| &entries[at])) else {
            return Ended { ending: cause, line: caller, operation: None };
        };
        // No other view would have let it fuse.
        let ending = if ending == FusionBreak::Overlap && !entry.has_kernel() { FusionBreak::Mismatch } else { ending };
        Ended { ending, line: entry.origin.into(), operation: Some(name_of(&entry.instruction)) }
    }
}
