//! Which entries a goal needs, which can wait, and which nobody will ever need.

use super::{Batch, Goal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Dead,
    Waits,
    Selected,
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

pub(super) fn select(batch: &Batch<'_>, goal: Goal<'_>) -> Vec<Fate> {
    let mut fates = find_dead(batch);
    let (target, claimed) = match goal {
        Goal::Value(base) => (batch.id(base), false),
        Goal::Claim(base) => (batch.id(base), true),
        Goal::Everything { .. } => {
            fates.iter_mut().filter(|fate| **fate == Fate::Waits).for_each(|fate| *fate = Fate::Selected);
            return fates;
        }
    };
    for (fate, links) in fates.iter_mut().zip(&batch.links) {
        let touches = |base| links.out == base || (claimed && links.reads.contains(&base));
        if *fate == Fate::Waits && target.is_some_and(touches) {
            *fate = Fate::Selected;
        }
    }
    add_dependencies(batch, &mut fates);
    if add_sharers(batch, &mut fates) {
        add_dependencies(batch, &mut fates);
    }
    fates
}

/// An entry is dead if its output is neither named nor read before it is overwritten.
fn find_dead(batch: &Batch<'_>) -> Vec<Fate> {
    let (mut wanted, mut fates) = (batch.named.clone(), vec![Fate::Dead; batch.entries.len()]);
    for (at, links) in batch.links.iter().enumerate().rev() {
        if wanted[links.out] {
            fates[at] = Fate::Waits;
            wanted[links.out] = !batch.entries[at].overwrites_base();
            links.reads.iter().for_each(|&base| wanted[base] = true);
        }
    }
    fates
}

/// Selects whatever must come before a selected entry: writers of what it touches, and readers of what it writes.
fn add_dependencies(batch: &Batch<'_>, fates: &mut [Fate]) {
    let (mut touched, mut written) = (vec![false; batch.bases.len()], vec![false; batch.bases.len()]);
    for (fate, links) in fates.iter_mut().zip(&batch.links).rev() {
        if *fate == Fate::Waits && (touched[links.out] || links.reads.iter().any(|&base| written[base])) {
            *fate = Fate::Selected;
        }
        if *fate == Fate::Selected {
            (touched[links.out], written[links.out]) = (true, true);
            links.reads.iter().for_each(|&base| touched[base] = true);
        }
    }
}

/// Selects the results that are cheaper now, while the values they come from are in registers. Says if there are any.
fn add_sharers(batch: &Batch<'_>, fates: &mut [Fate]) -> bool {
    let (mut ties, mut added) = (vec![Tie::None; batch.bases.len()], false);
    for (at, links) in batch.links.iter().enumerate() {
        let named = batch.named[links.out];
        let tie = links.reads.iter().map(|&base| ties[base]).max().unwrap_or(Tie::None);
        let shares = if batch.is_formula(at) { named && tie == Tie::Temporary } else { tie != Tie::None };
        if fates[at] == Fate::Waits && shares {
            (fates[at], added) = (Fate::Selected, true);
        }
        ties[links.out] = match fates[at] {
            Fate::Selected if named => Tie::Named,
            Fate::Selected => Tie::Temporary,
            Fate::Waits => ties[links.out].max(tie),
            Fate::Dead => ties[links.out],
        };
    }
    added
}
