//! A base's bytes, cut into one block for each rank.

use std::ops::Range;

/// Where each rank's block starts, and then where the last one ends. Blocks may be empty.
#[derive(Clone, Debug)]
pub struct Cuts(Vec<usize>);

/// Where the part of `rank` starts if `count` things are shared as evenly as can be.
pub(super) fn even_start(count: usize, rank: usize, ranks: usize) -> usize {
    (count as u128 * rank as u128).div_ceil(ranks as u128) as usize
}

impl Cuts {
    /// Whole rows of `row` bytes, shared evenly.
    pub fn even(bytes: usize, row: usize, ranks: usize) -> Cuts {
        Cuts((0..=ranks).map(|rank| (even_start(bytes.div_ceil(row), rank, ranks) * row).min(bytes)).collect())
    }

    pub fn of_lengths(lengths: impl Iterator<Item = usize>) -> Cuts {
        let ends = lengths.scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        Cuts([0].into_iter().chain(ends).collect())
    }

    pub fn block(&self, rank: usize) -> Range<usize> {
        self.0[rank]..self.0[rank + 1]
    }

    pub fn owner(&self, byte: usize) -> usize {
        self.0.partition_point(|&start| start <= byte) - 1
    }

    /// The ranks from the owner of the first of these bytes to the owner of the last.
    pub fn owners(&self, bytes: &Range<usize>) -> Range<usize> {
        self.owner(bytes.start)..self.owner(bytes.end - 1) + 1
    }

    /// Whether no element of this size lies in two blocks. One may in a view of another type than its base's.
    pub fn keeps_whole(&self, size: usize) -> bool {
        self.0[..self.0.len() - 1].iter().all(|start| start.is_multiple_of(size))
    }
}
