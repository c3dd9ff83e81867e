//! A run of like tiles, for a program that is at most one step or loop of machine code, and one fold. Small tiles
//! would otherwise spend as long in the general walk as in their steps.

use ndfuse_tiles::{Position, Strided, Target};
use smallvec::SmallVec;

use super::tile::run_step;
use super::{Accumulators, Cursor, Walker};

/// The tiles that follow the present one along an axis, and have its size.
pub(super) struct Repeats {
    pub axis: usize,
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
}

impl Walker<'_> {
    pub(super) fn can_repeat_along(&self, axis: usize) -> bool {
        let program = self.program;
        let is_emitted = program.segments.len() == 1 && self.code.is_some_and(|code| code.entry(0).is_some());
        (is_emitted || program.steps.len() <= 1)
            && program.folds.len() <= 1
            && program.folds.iter().all(|fold| fold.totals.is_none())
            && program
                .gathers
                .iter()
                .all(|&(arg, slot)| self.nest.axes[axis].strides[arg] == 0 || self.is_bypassed(slot))
            && program.scatters.is_empty()
            && program.index.is_none()
            && !program.has_addresses()
            && self.lane_sums.is_none()
            && !self.checks_each_step
    }

    /// It leaves off early once it is asked to stop.
    ///
    /// # Safety
    /// The cursor's tile has just been run, and the others lie in the part, as `can_repeat_along` allows.
    pub(super) unsafe fn repeat_tile(
        &mut self,
        &Repeats { axis, count, rows, cols }: &Repeats,
        cursor: &Cursor,
        accumulators: Option<&Accumulators>,
        steps: &[isize],
    ) {
        let (nest, moving) = (self.nest, &self.nest.axes[axis]);
        let tile = moving.tile as isize;
        let moves = moving.strides.iter().map(|stride| stride * tile).enumerate().filter(|&(_, bytes)| bytes != 0);
        let mut moves: SmallVec<[(usize, isize); 8]> = moves.collect();
        let mut entry = self.code.and_then(|code| code.entry(0));
        let (mut code_rows, mut code_cols) = if nest.flat { (1, rows * cols) } else { (rows, cols) };
        let totals = self.table.get(self.program.operands.len()).copied().filter(|_| self.has_summed);
        if let Some(sums) = self.column_sums.as_ref().filter(|_| self.has_summed) {
            (entry, code_rows, code_cols) = (Some(sums.entry), rows / sums.depth, cols);
            moves.push((self.program.operands.len(), steps[axis] * tile * size_of::<f64>() as isize));
        }
        let (row, col) = (nest.axes[nest.down].position as i64, nest.along().position as i64);
        let mut position = Position { start: cursor.position as i64, row, col };
        let mut fold = self.program.folds.first().zip(accumulators).filter(|_| !self.has_summed).map(|(fold, all)| {
            let size = fold.folder.accumulator_size as isize;
            let ptr = all.of(0).wrapping_offset(cursor.accumulator * size);
            let accumulators = Strided { ptr, pitch: steps[nest.down] * size, step: steps[steps.len() - 1] * size };
            (fold, self.fold_loop(fold), accumulators, steps[axis] * tile * size)
        });
        let (table, moves, no_totals) =
            (&mut self.table[..], &moves[..], Target { ptr: std::ptr::null_mut(), pitch: 0 });
        for _ in (0..count).take_while(|_| !self.stop.is_asked()) {
            moves.iter().for_each(|&(arg, bytes)| table[arg].ptr = table[arg].ptr.wrapping_offset(bytes));
            if let Some(entry) = entry {
                // SAFETY: the table describes the next tile, and what was gathered is the same for it.
                unsafe { entry(table.as_ptr(), code_rows, code_cols, self.scalars.as_ptr()) };
            } else if let Some(step) = self.program.steps.first() {
                // SAFETY: as above.
                unsafe { run_step(step, table, code_rows, code_cols) };
            }
            if let Some((fold, run, accumulators, bytes)) = &mut fold {
                accumulators.ptr = accumulators.ptr.wrapping_offset(*bytes);
                position.start += (moving.position * tile) as i64;
                // SAFETY: the values are this tile's, and the accumulators are those of its indices.
                unsafe { run(*accumulators, table[fold.values], no_totals, position, rows, cols) };
            }
        }
        if let Some(totals) = totals {
            table[self.program.operands.len()] = totals;
        }
    }
}
