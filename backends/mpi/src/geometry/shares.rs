//! Shares the indices of one axis, the *rows*, among the ranks.

use std::ops::Range;

use ndfuse_core::Layout;

use super::cuts::even_start;
use super::{Cuts, common, slice, span};

#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    pub rank: usize,
    pub rows: Range<usize>,
    /// These rows need a neighbour's data. Cutting them off lets the rest run on the blocks themselves.
    pub is_edge: bool,
}

/// Where the rows of a split array lie.
pub struct Rows<'a> {
    cuts: &'a Cuts,
    /// The bytes of the row that is lowest in memory.
    lowest: Range<usize>,
    pitch: usize,
    count: usize,
    descend: bool,
}

impl<'a> Rows<'a> {
    /// `None` if all rows are the same memory.
    pub fn of(cuts: &'a Cuts, layout: &Layout, axis: usize) -> Option<Rows<'a>> {
        let (count, stride) = (layout.shape[axis], layout.strides[axis]);
        let row = if stride < 0 { count - 1 } else { 0 };
        let (lowest, pitch) =
            (span(&slice(layout, axis, &(row..row + 1))), stride.unsigned_abs() * layout.dtype.size());
        (pitch != 0).then_some(Rows { cuts, lowest, pitch, count, descend: stride < 0 })
    }

    /// The rows that start in a rank's block and, if `wholly`, end there.
    fn on(&self, rank: usize, wholly: bool) -> Range<usize> {
        let block = self.cuts.block(rank);
        let before = |byte: usize, mark: usize| byte.saturating_sub(mark).div_ceil(self.pitch).min(self.count);
        let start = before(block.start, self.lowest.start);
        let end = before(block.end, if wholly { self.lowest.end - 1 } else { self.lowest.start }).max(start);
        if self.descend { self.count - end..self.count - start } else { start..end }
    }
}

pub struct Sharing<'a> {
    pub count: usize,
    pub ranks: usize,
    /// Every share starts at a multiple of this.
    pub grain: usize,
    /// A row goes to the rank on which this array's row starts. Without one, rows are shared evenly.
    pub owner: Option<Rows<'a>>,
    /// The arrays for whose sake edges are cut off.
    pub neighbours: Vec<Rows<'a>>,
}

impl Sharing<'_> {
    /// The shares that are not empty, in the order of their rows. Each rank has at most one that is not an edge.
    pub fn shares(&self) -> Vec<Share> {
        let mut shares = Vec::new();
        let up = |row: usize| row.next_multiple_of(self.grain).min(self.count);
        let down = |row: usize| if row == self.count { row } else { row - row % self.grain };
        for rank in 0..self.ranks {
            let even = || even_start(self.count, rank, self.ranks)..even_start(self.count, rank + 1, self.ranks);
            let rows = self.owner.as_ref().map_or_else(even, |owner| owner.on(rank, false));
            let rows = up(rows.start)..up(rows.end);
            // An array that is mostly elsewhere is fetched for all rows at once.
            let near = self.neighbours.iter().map(|array| common(&array.on(rank, true), &rows));
            let inner = near.filter(|near| 2 * near.len() >= rows.len()).fold(rows.clone(), |a, b| common(&a, &b));
            let inner = Some(up(inner.start)..down(inner.end)).filter(|inner| !inner.is_empty());
            let inner = inner.unwrap_or(rows.clone());
            let parts = [(rows.start..inner.start, true), (inner.clone(), false), (inner.end..rows.end, true)];
            let parts = parts.into_iter().filter(|(rows, _)| !rows.is_empty());
            shares.extend(parts.map(|(rows, is_edge)| Share { rank, rows, is_edge }));
        }
        shares.sort_by_key(|share| share.rows.start);
        shares
    }
}
