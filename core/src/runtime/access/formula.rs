//! Reads a pending array's formula off the queue.
//!
//! After `t = d * d; m = t < 1; del t`, the formula of `m` is `less, multiply, d, d, 1`, with `d` as it is now. An array
//! with an equal formula has equal values, whichever of the two has been computed since.

use std::sync::Arc;

use crate::array::{Formula, Key, Stamp, Term, View};
use crate::bytecode::{Action, Operand};
use crate::plan::Entry;
use crate::record::Recorder;

/// Only this many of the latest entries are searched, for a formula of at most this many terms.
const MOST_ENTRIES: usize = 32;
const MOST_TERMS: usize = 32;

impl Recorder<'_> {
    /// `None` if the array has been computed, or what it is computed from has changed or may do so unseen.
    pub(crate) fn formula_of(&self, view: &View) -> Option<Formula> {
        self.check_device(view).ok()?;
        let state = self.runtime.lock();
        let entries = &state.queue.entries[state.queue.entries.len().saturating_sub(MOST_ENTRIES)..];
        let (queue, mut formula) = (Recent { entries, key: &state.key }, Formula::default());
        queue.expand(view, queue.definition(view)?, &mut formula).then_some(formula)
    }
}

struct Recent<'a> {
    entries: &'a [Entry],
    key: &'a Key,
}

impl Recent<'_> {
    /// The elementwise entry that makes the view's base, if nothing else writes that.
    fn definition(&self, view: &View) -> Option<usize> {
        if view.base.storage(self.key).writers != 1 {
            return None;
        }
        let at = self.entries.iter().rposition(|entry| entry.instruction.out.shares_base(view))?;
        (self.entries[at].fresh && matches!(self.entries[at].instruction.action, Action::Map(..))).then_some(at)
    }

    fn is_named(&self, view: &View) -> bool {
        let storage = view.base.storage(self.key);
        Arc::strong_count(&view.base) > (storage.readers + storage.writers) as usize
    }

    /// Adds the terms of the entry that defines the view. Says whether it could.
    fn expand(&self, view: &View, at: usize, formula: &mut Formula) -> bool {
        let Entry { instruction, origin, .. } = &self.entries[at];
        let Action::Map(op, signature) = instruction.action else { return false };
        let mut casts = instruction.inputs.iter().zip(signature.inputs).filter_map(|(input, to)| match input {
            Operand::Array(input) => Some((input.dtype(), to)),
            Operand::Scalar(_) => None,
        });
        let warns = |flags| (origin.watch & flags).any();
        formula.may_warn |= warns(op.raises(op.computes_in(&signature)))
            || warns(signature.output.cast_raises(instruction.out.dtype()))
            || casts.any(|(from, to)| warns(from.cast_raises(to)));
        formula.parts.push(Arc::downgrade(&view.base));
        formula.terms.push(Term::Apply(instruction.action, [view.layout.clone(), instruction.out.layout.clone()]));
        let is_written_later =
            |input: &View| self.entries[at..].iter().any(|entry| entry.instruction.out.shares_base(input));
        formula.terms.len() < MOST_TERMS
            && instruction.inputs.iter().all(|input| {
                let term = match input {
                    Operand::Scalar(scalar) => Term::Scalar(*scalar),
                    Operand::Array(input) => match self.definition(input).filter(|_| !self.is_named(input)) {
                        Some(definition) => return self.expand(input, definition, formula),
                        None if input.base.is_shared() || is_written_later(input) => return false,
                        None => Term::Array(Stamp::of(input)),
                    },
                };
                formula.terms.push(term);
                true
            })
    }
}
