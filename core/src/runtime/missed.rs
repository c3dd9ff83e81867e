//! Updates that never began, because an input failed. The array keeps its old value, as it would in NumPy.
//!
//! The program has not heard of the failure yet, so it must not go on with the old value as if it were the new. The
//! array counts as failed until one call has returned the error, and then it can be used again.

use std::sync::Arc;

use super::State;
use super::execute::Outcome;
use crate::array::Base;
use crate::error::Error;
use crate::plan::{Entry, FusionBreak, Goal};
use crate::record::Recorder;

impl Outcome {
    /// Notes that an entry was skipped for this error.
    pub fn skip(&mut self, state: &mut State, entry: &Entry, error: Error) {
        let base: &Arc<Base> = &entry.instruction.out.base;
        self.failure.get_or_insert_with(|| error.clone());
        let first = *self.first_skipped.insert(self.first_skipped.unwrap_or(u64::MAX).min(entry.serial));
        let storage = base.storage_mut(&mut state.key);
        if storage.failure.is_none() {
            storage.failure = Some(Box::new(error));
            // An array made after the failure, such as a `stack` of failed ones, never had a value to go back to.
            if !entry.fresh && base.born <= first && storage.is_allocated() {
                state.missed.push(Arc::downgrade(base));
            }
        }
    }
}

impl Recorder<'_> {
    /// Restores the arrays that missed an update for this error, which is on its way to the program.
    #[cold]
    pub(super) fn hand_over_error(&self, error: &Error) {
        let runtime = self.runtime;
        if !matches!(error, Error::Deferred { .. }) {
            return;
        }
        _ = self.run_locked(|state, outcome| {
            let has_missed = |state: &State, base: &Base| base.storage(&state.key).failure.as_deref() == Some(error);
            // What was recorded after the failure must fail too, and that may add to the list.
            let mut next = 0;
            while let Some(base) = state.missed.get(next).map(std::sync::Weak::upgrade) {
                if let Some(base) = base.filter(|base| has_missed(state, base)) {
                    runtime.flush(state, Goal::Claim(&base), FusionBreak::Read, outcome);
                }
                next += 1;
            }
            for base in std::mem::take(&mut state.missed).iter().filter_map(std::sync::Weak::upgrade) {
                if has_missed(state, &base) {
                    base.storage_mut(&mut state.key).failure = None;
                } else {
                    state.missed.push(Arc::downgrade(&base));
                }
            }
            Ok(())
        });
    }
}
