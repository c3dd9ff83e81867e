//! The accumulators of a walk's reductions and scans.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use ndfuse_core::kernel::Site;
use ndfuse_core::{Dims, Flags, Result};
use ndfuse_tiles::{FoldLoop, Folder, Position, Strided};
use smallvec::{SmallVec, smallvec};

use super::{Cursor, Origins, Part, Walker};
use crate::nest::Nest;
use crate::program::FoldStep;
use crate::scratch::Scratch;
use crate::strided::{self, Run};

type Merge = unsafe fn(accumulators: *mut u8, later: *const u8, n: usize);

/// The unfinished results of a part's folds: for each fold, one accumulator for each index of the other axes.
pub struct Accumulators {
    memory: Scratch,
    count: usize,
    /// Where each fold's accumulators begin, and then where its finished results may go.
    starts: SmallVec<[usize; 4]>,
    /// The exceptions of each reduction. They are reported only at its end, since a sum may be added again.
    raised: SmallVec<[AtomicU8; 4]>,
}

impl Accumulators {
    pub(super) fn of(&self, fold: usize) -> *mut u8 {
        self.memory.ptr().wrapping_add(self.starts[fold])
    }

    /// A fold's accumulators for the tile at the cursor, which are these `steps` apart down it and along it.
    #[inline]
    pub(super) fn at(&self, number: usize, fold: &FoldStep, cursor: &Cursor, steps: [isize; 2]) -> Strided {
        let size = fold.folder.accumulator_size as isize;
        let ptr = self.of(number).wrapping_offset(cursor.accumulator * size);
        Strided { ptr, pitch: steps[0] * size, step: steps[1] * size }
    }

    /// Takes the processor's exceptions as the fold's, and returns all that it has had.
    pub(super) fn take_exceptions(&self, fold: usize) -> Flags {
        let (new, all) = (Flags::take(), &self.raised[fold]);
        Flags::from_bits(if new.any() { all.fetch_or(new.bits(), Relaxed) } else { all.load(Relaxed) }) | new
    }
}

impl Walker<'_> {
    pub(super) fn start_folds(&self, count: usize) -> Result<Option<Accumulators>> {
        if self.program.folds.is_empty() {
            return Ok(None);
        }
        let mut starts: SmallVec<[usize; 4]> = smallvec![0];
        for fold in &self.program.folds {
            starts.push(starts[starts.len() - 1] + (count * fold.folder.accumulator_size).next_multiple_of(64));
        }
        let widest = self.program.folds.iter().map(|fold| self.program.operands[fold.arg].dtype.size()).max();
        let memory = Scratch::new(starts[starts.len() - 1] + count * widest.unwrap_or(0))?;
        let raised = self.program.folds.iter().map(|_| AtomicU8::new(0)).collect();
        let accumulators = Accumulators { memory, count, starts, raised };
        for (number, fold) in self.program.folds.iter().enumerate() {
            // SAFETY: the fold has room for `count` accumulators.
            unsafe { (fold.folder.start)(accumulators.of(number), count) };
        }
        Ok(Some(accumulators))
    }

    /// Folds in the accumulators of a later part along a folded axis.
    pub fn merge(&self, accumulators: &Accumulators, later: &Accumulators, how: fn(&Folder) -> Merge) {
        assert_eq!(accumulators.count, later.count);
        for (number, fold) in self.program.folds.iter().enumerate() {
            // SAFETY: `walk` made both for this program, with this many accumulators.
            unsafe { how(&fold.folder)(accumulators.of(number), later.of(number), later.count) };
            accumulators.raised[number].fetch_or(later.take_exceptions(number).bits(), Relaxed);
        }
    }

    /// Adds the sums in `from` to those in `to`, and starts them anew. Their exceptions are noted in `noted`.
    pub(super) fn move_sums(&self, to: &Accumulators, from: &Accumulators, noted: &Accumulators) {
        assert_eq!(to.count, from.count);
        for (number, fold) in self.program.sums() {
            // SAFETY: both were made for this program, with this many accumulators.
            unsafe {
                (fold.folder.merge)(to.of(number), from.of(number), to.count);
                (fold.folder.start)(from.of(number), to.count);
            }
            if self.checks_each_step {
                noted.take_exceptions(number);
            }
        }
    }

    /// Stores the results of a part's reductions.
    ///
    /// # Safety
    /// As for [`Walker::run`], and `walk` made the accumulators for this part.
    pub unsafe fn finish(&mut self, origins: &Origins, part: &Part, accumulators: &Accumulators) {
        let (nest, results) = (self.nest, accumulators.of(self.program.folds.len()));
        let (steps, _) = accumulator_steps(nest, part);
        for (number, fold) in self.program.folds.iter().enumerate().filter(|(_, fold)| fold.totals.is_none()) {
            let size = self.program.operands[fold.arg].dtype.size();
            let runs = nest.axes.iter().enumerate().filter(|(_, axis)| !axis.folded).map(|(number, axis)| Run {
                extent: part.extent(nest, number),
                to: axis.strides[fold.arg],
                from: steps[number] * size as isize,
            });
            let skipped = part.range.start as isize * nest.axes[part.axis].strides[fold.arg];
            // SAFETY: `results` has room for one result for each accumulator, and the runs are the part's.
            unsafe {
                let out = origins[fold.arg].wrapping_offset(skipped);
                if runs.clone().all(|run| run.to == run.from || run.extent == 1) {
                    (fold.folder.finish)(out, accumulators.of(number), accumulators.count);
                } else {
                    (fold.folder.finish)(results, accumulators.of(number), accumulators.count);
                    strided::copy(size, out, results, runs);
                }
            }
            let mut raised = accumulators.take_exceptions(number);
            // One row has been added in NumPy's order already.
            let has_rows = nest.sums.is_some_and(|sums| sums.rows > 1);
            if let Some(terms) = fold.terms.as_ref().filter(|_| has_rows && (raised & Flags::OVERFLOW).any()) {
                // SAFETY: the results have just been stored.
                raised = unsafe { self.add_again(fold, terms, origins, part) }.unwrap_or(raised);
            }
            self.note(Site::Sink(fold.sink), raised & fold.watch);
        }
    }

    /// Folds the tile that has just been computed into these accumulators of one fold.
    #[inline]
    pub(super) unsafe fn fold_tile(
        &mut self,
        number: usize,
        cursor: &Cursor,
        all: &Accumulators,
        accumulators: Strided,
        rows: usize,
        cols: usize,
    ) {
        let fold = &self.program.folds[number];
        if self.has_summed && fold.sums_lanes {
            let Some(sums) = &self.lane_sums else { return };
            let earlier = self.program.folds[..number].iter().filter(|fold| fold.sums_lanes).count();
            // SAFETY: the tile has just been computed, and the accumulators are those of its rows.
            return unsafe { sums.absorb(earlier, self.table[fold.values], accumulators) };
        }
        let (row, col) = (self.nest.axes[self.nest.down].position as i64, self.nest.along().position as i64);
        let position = Position { start: cursor.position as i64, row, col };
        let totals = self.target(fold.totals.unwrap_or(fold.values));
        // SAFETY: the values are this tile's, and the accumulators are those of its indices.
        unsafe { self.fold_loop(fold)(accumulators, self.table[fold.values], totals, position, rows, cols) };
        if fold.totals.is_some() {
            self.check(Site::Sink(fold.sink), fold.watch);
        } else if self.checks_each_step {
            all.take_exceptions(number);
        }
    }

    #[inline]
    pub(super) fn fold_loop(&self, fold: &FoldStep) -> FoldLoop {
        if self.nest.is_turned { fold.folder.fold_turned } else { fold.folder.fold }
    }
}

/// The distance between a part's accumulators along each axis, and their number.
pub(super) fn accumulator_steps(nest: &Nest, part: &Part) -> (Dims<isize>, usize) {
    let (mut steps, mut count): (Dims<isize>, _) = (smallvec![0; nest.axes.len()], 1);
    for axis in (0..steps.len()).rev().filter(|&axis| !nest.axes[axis].folded) {
        steps[axis] = count as isize;
        count *= part.extent(nest, axis);
    }
    (steps, count)
}
