//! Has two products of one large matrix with vectors share a launch, so that the matrix is read from memory once.
//!
//! In `x += A @ p; y += q @ A` the second product moves ahead of the first addition. One takes a dot with each row, and
//! the other adds the rows up, so a backend can do both with each block of rows. That includes `(A @ x) @ A`.

use super::feed::MOST_DISTANCE;
use super::tree::CACHED_BYTES;
use super::{BaseId, Batch, Group, Life};
use crate::array::View;
use crate::bytecode::Action;
use crate::runtime::Side;

/// A smaller matrix cannot be shared out by rows, and one with shorter rows is better left to a library.
const FEWEST_ROWS: usize = 128;
const SHORTEST_ROW: usize = 64;

/// A large matrix that is multiplied by a vector. Its rows are what is contiguous in memory.
pub(super) struct Swept<'a> {
    pub base: BaseId,
    pub view: &'a View,
    pub rows: usize,
    takes_dots: bool,
}

impl<'a> Swept<'a> {
    pub fn of(batch: &Batch<'a>, root: usize) -> Option<Swept<'a>> {
        let entry = &batch.entries[root];
        if entry.instruction.action != Action::Matmul || entry.side != Side::Device {
            return None;
        }
        let (factor, summed) = match entry.instruction.out.shape() {
            [_, 1] => (0, 1),
            [1, _] => (1, 0),
            _ => return None,
        };
        let (base, view) = batch.reads(root).nth(factor)?;
        let along = view.layout.strides.iter().rposition(|&stride| stride == 1)?;
        let (rows, length, dtype) = (view.shape()[1 - along], view.shape()[along], view.dtype());
        let is_large = rows >= FEWEST_ROWS && length >= SHORTEST_ROW && view.size() * dtype.size() >= CACHED_BYTES;
        (is_large && dtype.real().size() >= 4 && dtype.is_inexact()).then_some(Swept {
            base,
            view,
            rows,
            takes_dots: along == summed,
        })
    }

    fn complements(&self, other: &Swept<'_>) -> bool {
        let place = |swept: &Swept<'_>| (swept.base, swept.rows, swept.view.layout.byte_span());
        place(self) == place(other) && self.takes_dots != other.takes_dots
    }
}

/// Moves the second product of each pair next to the first, and marks it. So far only what is fed is local.
pub(super) fn pair(batch: &Batch<'_>, groups: &mut [Group<'_>], lives: &[Life]) {
    let swept = |group: &Group<'_>| Swept::of(batch, group.roots[0]).filter(|swept| !lives[swept.base].local);
    for first in 0..groups.len() {
        let Some(matrix) = swept(&groups[first]).filter(|_| !groups[first].is_paired) else { continue };
        let later = first + 1..groups.len().min(first + MOST_DISTANCE);
        let fits = |&at: &usize| swept(&groups[at]).is_some_and(|other| other.complements(&matrix));
        let Some(second) = later.into_iter().find(fits) else { continue };
        let mut between = groups[first + 1..second].iter().flat_map(|group| &group.accesses);
        let is_blocked = between.any(|access| access.writes && groups[second].bases().any(|base| base == access.base));
        if !is_blocked && groups[first].segment == groups[second].segment {
            groups[second].is_paired = true;
            groups[first + 1..=second].rotate_right(1);
        }
    }
}
