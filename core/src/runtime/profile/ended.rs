//! The line that ended a kernel.

use super::{Ended, Line, name_of};
use crate::plan::{Ending, Plan};

impl Ended {
    /// Why a group ended, in a flush for a call at this line.
    pub(in crate::runtime) fn of(plan: &Plan<'_>, group: usize, caller: Line) -> Ended {
        let (group, batch) = (&plan.groups[group], &plan.batch);
        let Some(root) = group.ended_by else { return Ended { ending: group.ending, line: caller, operation: None } };
        // What needs the group's result may be a value that is inlined in the root, and from another line.
        let is_result = |base: &usize| group.roots.iter().any(|&own| batch.links[own].out == *base);
        let later = plan.entries_of(plan.groups.iter().position(|other| other.roots.contains(&root)).into_iter());
        let is_reader = |&at: &usize| {
            (at == root || (at < root && plan.recomputes(at))) && batch.links[at].reads.iter().any(is_result)
        };
        let entry = &batch.entries[later.into_iter().rfind(is_reader).unwrap_or(root)];
        // No other view would have let it fuse.
        let ending =
            if group.ending == Ending::Overlap && !entry.has_kernel() { Ending::Mismatch } else { group.ending };
        Ended { ending, line: entry.origin.into(), operation: Some(name_of(&entry.instruction)) }
    }
}
