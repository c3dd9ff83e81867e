//! Float sums down columns, whose terms machine code adds to their totals without storing them.

use super::{Accumulators, Cursor, Walker};
use crate::jit::Entry;

/// See [`Code::column_entry`](crate::jit::Code::column_entry).
pub struct ColumnSums {
    pub entry: Entry,
    pub depth: usize,
    /// The accumulator that the table's entries for the totals point to.
    at: isize,
}

impl ColumnSums {
    pub fn new((entry, depth): (Entry, usize)) -> ColumnSums {
        ColumnSums { entry, depth, at: 0 }
    }

    /// Whether a tile with this many rows has whole groups of them.
    #[inline]
    pub fn takes(&self, rows: usize) -> bool {
        self.depth == 1 || rows == self.depth
    }
}

impl Walker<'_> {
    /// Enters the totals in the table. Those of one row are `pitch` accumulators before the next one's.
    pub(super) fn enter_totals(&mut self, accumulators: &Accumulators, pitch: isize) {
        let Some(sums) = &mut self.column_sums else { return };
        sums.at = 0;
        self.table.truncate(self.program.operands.len());
        let numbers = self.program.folds.iter().enumerate().filter(|(_, fold)| fold.sums_lanes);
        self.table.extend(numbers.map(|(number, _)| ndfuse_tiles::Source {
            ptr: accumulators.of(number),
            pitch: pitch * size_of::<f64>() as isize,
            repeated: false,
        }));
    }

    /// Points the table at the totals of this accumulator's tile.
    #[inline]
    pub(super) fn move_totals(&mut self, accumulator: isize) {
        let Some(sums) = &mut self.column_sums else { return };
        let bytes = (accumulator - std::mem::replace(&mut sums.at, accumulator)) * size_of::<f64>() as isize;
        let totals = &mut self.table[self.program.operands.len()..];
        totals.iter_mut().for_each(|totals| totals.ptr = totals.ptr.wrapping_offset(bytes));
    }

    /// Runs the last segment, and adds its terms to the totals.
    ///
    /// # Safety
    /// The table describes the cursor's tile, which has whole groups of rows, and the totals have been entered.
    #[inline]
    pub(super) unsafe fn sum_columns(&mut self, cursor: &Cursor, rows: usize, cols: usize) {
        self.move_totals(cursor.accumulator);
        if let Some(ColumnSums { entry, depth, .. }) = self.column_sums {
            // SAFETY: the caller vouches for the tile, and each of its columns has a total.
            unsafe { entry(self.table.as_ptr(), if depth == 1 { rows } else { 1 }, cols, self.scalars.as_ptr()) };
        }
    }
}
