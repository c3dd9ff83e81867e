//! Cuts a piece of work into one or a few pieces for each rank.

use std::ops::Range;

use ndfuse_core::Layout;

use super::Rank;
use crate::command::Array;
use crate::geometry::{Rows, Share, Sharing, outermost, slice};

/// An array, and what some work does with it.
#[derive(Clone)]
pub struct Use {
    pub array: Array,
    pub reads: bool,
    pub writes: bool,
    /// Its axis along which the work is cut. With `None`, every piece needs all of it.
    pub axis: Option<usize>,
}

impl Use {
    pub fn input(array: &Array, axis: Option<usize>) -> Use {
        Use { array: array.clone(), reads: true, writes: false, axis }
    }

    pub fn output(array: &Array, axis: Option<usize>) -> Use {
        Use { array: array.clone(), reads: false, writes: true, axis }
    }
}

pub struct Piece {
    /// `None` if every rank does it, on its own copies of the arrays.
    pub rank: Option<usize>,
    pub rows: Range<usize>,
    /// One for each use.
    pub layouts: Vec<Layout>,
    /// Its results are stored only once every piece has run.
    pub holds_back: bool,
}

impl Piece {
    pub fn of(uses: &[Use], share: &Share) -> Piece {
        let part = |one: &Use| match one.axis {
            Some(axis) => slice(&one.array.layout, axis, &share.rows),
            None => one.array.layout.clone(),
        };
        let layouts = uses.iter().map(part).collect();
        Piece { rank: Some(share.rank), rows: share.rows.clone(), layouts, holds_back: false }
    }

    pub fn each(uses: &[Use], shares: &[Share]) -> Vec<Piece> {
        shares.iter().map(|share| Piece::of(uses, share)).collect()
    }
}

/// How finely work may be cut.
#[derive(Clone, Copy)]
pub enum Cutting {
    /// One share for each rank.
    Blocks,
    /// Edges too, at multiples of `grain` rows, in a loop over this many `elements`.
    Edges { grain: usize, elements: usize },
}

impl Rank {
    /// Whether every rank should simply do all of some work on this many elements.
    pub(super) fn is_for_everyone(&self, uses: &[Use], elements: usize) -> bool {
        self.ranks == 1 || (elements < self.split_from && self.are_replicated(uses))
    }

    pub(super) fn are_replicated(&self, uses: &[Use]) -> bool {
        uses.iter().all(|one| self.cuts(&one.array).is_none())
    }

    /// All of the work as one piece: for every rank if all have the arrays, and otherwise for rank 0.
    pub(super) fn whole(&self, uses: &[Use]) -> Piece {
        let layouts = uses.iter().map(|one| one.array.layout.clone()).collect();
        Piece { rank: (!self.are_replicated(uses)).then_some(0), rows: 0..0, layouts, holds_back: false }
    }

    /// Rows go where they lie in the largest array that is split along them, an output if there is a tie.
    pub(super) fn shares(&self, uses: &[Use], cutting: Cutting) -> Vec<Share> {
        let count = uses.iter().find_map(|one| Some(one.array.layout.shape[one.axis?])).expect("some array is cut");
        let rows = |one: &Use| Rows::of(self.cuts(&one.array)?, &one.array.layout, one.axis?);
        let (grain, elements, neighbours) = match cutting {
            Cutting::Blocks => (1, 0, Vec::new()),
            Cutting::Edges { grain, elements } => (grain, elements, uses.iter().filter_map(rows).collect()),
        };
        // An array that is small beside the work should not draw all of that to its own few ranks.
        let may_lead = |one: &&Use| {
            let layout = &one.array.layout;
            self.cuts(&one.array).is_some()
                && outermost(layout, |_| true) == one.axis
                && layout.distinct_size().saturating_mul(self.ranks) > elements
        };
        let leader = uses.iter().filter(may_lead).max_by_key(|one| (one.array.layout.distinct_size(), one.writes));
        Sharing { count, ranks: self.ranks, grain, owner: leader.and_then(rows), neighbours }.shares()
    }
}
