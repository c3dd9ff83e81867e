//! Which entries a goal needs, which can wait, and which need never run.
//!
//! Fusion saves memory traffic, never work. So a result that nothing reads still runs: `timeit(lambda: a @ a)` times
//! the product, and a dropped `sqrt(-x)` warns.

use std::sync::atomic::Ordering::Relaxed;

use ndfuse_types::Op;

use super::tree::is_expanding;
use super::{Batch, Goal};
use crate::array::Outlook;
use crate::bytecode::Action;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Demand {
    /// Nothing reads it, and it has been evaluated already or the program never asked for it.
    Dead,
    Waits,
    Selected,
    /// Nothing reads it. It is stored all the same, so that no compiler can drop it.
    Unused,
}

impl Demand {
    pub fn runs(self) -> bool {
        matches!(self, Demand::Selected | Demand::Unused)
    }
}

/// How a value is tied to the work that runs now.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    None,
    /// It comes from a named value that is being computed.
    Named,
    /// It comes from a temporary, which would have to be stored if this waited.
    Temporary,
}

pub(super) fn select(batch: &Batch<'_>, goal: Goal<'_>) -> Vec<Demand> {
    let mut demands = find_unread(batch);
    let mut pick = |is_wanted: &dyn Fn(usize) -> bool| {
        let waiting = demands.iter_mut().enumerate().filter(|(_, demand)| **demand == Demand::Waits);
        waiting.filter(|&(at, _)| is_wanted(at)).for_each(|(_, demand)| *demand = Demand::Selected);
    };
    match goal {
        Goal::Value(base) => batch.id(base).map_or((), |base| pick(&|at| batch.links[at].out == base)),
        Goal::Claim(base) => batch
            .id(base)
            .map_or((), |base| pick(&|at| batch.links[at].out == base || batch.links[at].reads.contains(&base))),
        Goal::Held => {
            pick(&|at| batch.held[batch.links[at].out] || batch.links[at].reads.iter().any(|&base| batch.held[base]))
        }
        Goal::Backlog => {
            let expanding = find_expanding(batch);
            pick(&|at| !expanding[at]);
        }
        Goal::Evaluated => pick(&|at| is_owed(batch, at)),
        Goal::Everything => pick(&|_| true),
    }
    add_dependencies(batch, &mut demands);
    if add_sharers(batch, &mut demands) {
        add_dependencies(batch, &mut demands);
    }
    demands
}

/// Whether the program asked for this entry's value, and no flush has evaluated it yet.
pub(super) fn is_owed(batch: &Batch<'_>, at: usize) -> bool {
    let entry = &batch.entries[at];
    entry.is_owed && !entry.instruction.out.base.is_optional.load(Relaxed)
}

/// Finds the entries whose output is neither named nor read before it is overwritten. The others wait.
fn find_unread(batch: &Batch<'_>) -> Vec<Demand> {
    let (mut wanted, mut demands) = (batch.named.clone(), vec![Demand::Dead; batch.entries.len()]);
    for (at, (entry, links)) in batch.entries.iter().zip(&batch.links).enumerate().rev() {
        // In `out = zeros(n); out[:] = x` the zeros are only traffic, which a shared kernel saves.
        let is_overwritten_copy = entry.fresh
            && batch.definition[links.out] != Some(at)
            && matches!(entry.instruction.action, Action::Map(Op::Copy, _));
        demands[at] = match () {
            () if wanted[links.out] || is_overwritten_copy => Demand::Waits,
            () if is_owed(batch, at) => Demand::Unused,
            () => continue,
        };
        wanted[links.out] = !entry.overwrites_base();
        links.reads.iter().for_each(|&base| wanted[base] = true);
    }
    demands
}

/// Finds the formulas that are far larger than the arrays that they come from, as `x[:, None] - x` is.
fn find_expanding(batch: &Batch<'_>) -> Vec<bool> {
    let mut sources: Vec<Option<usize>> = vec![None; batch.bases.len()];
    let expands = |at: usize| {
        let out = batch.links[at].out;
        let read = batch.reads(at).map(|(base, view)| {
            sources[base].unwrap_or_else(|| view.layout.distinct_size().saturating_mul(view.dtype().size()))
        });
        sources[out] = batch.is_formula(at).then(|| read.max().unwrap_or(0));
        // A formula of fills and ranges alone is an ordinary array, whose work is not to pile up.
        sources[out].is_some_and(|read| read > 0 && is_expanding(read, batch.bases[out].bytes))
    };
    (0..batch.entries.len()).map(expands).collect()
}

/// Selects whatever must come before an entry that runs: writers of what it touches, and readers of what it writes.
fn add_dependencies(batch: &Batch<'_>, demands: &mut [Demand]) {
    let (mut touched, mut written) = (vec![false; batch.bases.len()], vec![false; batch.bases.len()]);
    for (demand, links) in demands.iter_mut().zip(&batch.links).rev() {
        if *demand == Demand::Waits && (touched[links.out] || links.reads.iter().any(|&base| written[base])) {
            *demand = Demand::Selected;
        }
        if demand.runs() {
            (touched[links.out], written[links.out]) = (true, true);
            links.reads.iter().for_each(|&base| touched[base] = true);
        }
    }
}

/// Selects the results that are cheaper now, while the values they come from are in registers. Says if there are any.
fn add_sharers(batch: &Batch<'_>, demands: &mut [Demand]) -> bool {
    let (mut ties, mut added) = (vec![Tie::None; batch.bases.len()], false);
    for (at, links) in batch.links.iter().enumerate() {
        let named = batch.named[links.out];
        let tie = links.reads.iter().map(|&base| ties[base]).max().unwrap_or(Tie::None);
        let shares = if batch.is_formula(at) {
            named && tie == Tie::Temporary && batch.bases[links.out].outlook() == Outlook::Kept
        } else {
            tie != Tie::None
        };
        if demands[at] == Demand::Waits && shares {
            (demands[at], added) = (Demand::Selected, true);
        }
        ties[links.out] = match demands[at] {
            Demand::Selected if named => Tie::Named,
            Demand::Selected => Tie::Temporary,
            Demand::Waits => ties[links.out].max(tie),
            Demand::Dead | Demand::Unused => ties[links.out],
        };
    }
    added
}
