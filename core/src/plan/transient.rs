//! Named values that need not be stored, because their names are about to go.
//!
//! In `(a * b).sum()` the call holds the product while it reads the sum, so the product counts as named. A front end
//! that knows better marks it as transient. It then stays queued as a recipe, however costly, and dies unstored. If the
//! mark was wrong, the value is computed once more.

use super::{BaseId, Batch};
use crate::array::Outlook;
use crate::bytecode::Action;

/// What a value may cost, in additions, if it is certain to be computed again: the mask of `x[x > 0]` is counted first.
const MOST_REPEATED_COST: u32 = 64;

/// For each base, whether it is transient or unnamed, and is read only on the way to folds of transient values.
pub(super) fn find_passing(batch: &Batch<'_>) -> Vec<bool> {
    let is_transient = |base: BaseId| batch.bases[base].outlook() != Outlook::Kept && !batch.held[base];
    let mut passing: Vec<bool> = (0..batch.bases.len()).map(is_transient).collect();
    if !passing.contains(&true) {
        return passing;
    }
    let mut has_other_reader = vec![false; passing.len()];
    for (entry, links) in batch.entries.iter().zip(&batch.links).rev() {
        passing[links.out] &= !has_other_reader[links.out] && entry.recomputed == 0;
        let is_fold = matches!(entry.instruction.action, Action::Fold { .. });
        for &base in &links.reads {
            if passing[links.out] && !is_fold {
                passing[base] |= !batch.named[base];
            } else {
                has_other_reader[base] |= !(is_fold && batch.named[base]);
            }
        }
    }
    passing
}

/// Whether a passing value of this cost is better computed where it is used.
pub(super) fn is_affordable(batch: &Batch<'_>, base: BaseId, cost: u32) -> bool {
    batch.bases[base].outlook() != Outlook::ReadTwice || cost <= MOST_REPEATED_COST
}
