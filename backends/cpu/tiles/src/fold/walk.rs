//! The order in which a reduction or scan goes through a tile.

use super::Folder;
use super::reductions::Reduction;
use crate::tile::keep_rolled;
use crate::{Position, Source, Strided, Target};

/// Columns are folded in bands of about this many elements, which stay in cache from one strip to the next.
const BAND: usize = 2048;

pub fn folder<R: Reduction, const SCAN: bool, const VECTOR: bool>() -> Folder {
    let fold = if const { VECTOR } { vector_fold::<R, SCAN> } else { scalar_fold::<R, SCAN> };
    Folder {
        accumulator_size: size_of::<R::Total>(),
        start: start::<R>,
        fold,
        fold_turned: fold,
        merge: merge::<R>,
        join: merge::<R>,
        finish: if const { VECTOR } { vector_finish::<R> } else { finish::<R> },
    }
}

unsafe fn start<R: Reduction>(accumulators: *mut u8, n: usize) {
    for index in 0..n {
        // SAFETY: the caller vouches for `n` accumulators.
        unsafe { accumulators.cast::<R::Total>().add(index).write(R::EMPTY) };
    }
}

unsafe fn merge<R: Reduction>(accumulators: *mut u8, later: *const u8, n: usize) {
    let (totals, later) = (accumulators.cast::<R::Total>(), later.cast::<R::Total>());
    for index in 0..n {
        // SAFETY: the caller vouches for `n` accumulators on each side.
        unsafe { *totals.add(index) = R::merge(*totals.add(index), *later.add(index)) };
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,popcnt"))]
unsafe fn vector_finish<R: Reduction>(out: *mut u8, accumulators: *const u8, n: usize) {
    // SAFETY: the caller's promises are passed on.
    unsafe { finish::<R>(out, accumulators, n) }
}

#[inline(always)]
unsafe fn finish<R: Reduction>(out: *mut u8, accumulators: *const u8, n: usize) {
    for index in 0..n {
        // SAFETY: the caller vouches for `n` accumulators and `n` results.
        unsafe { out.cast::<R::Value>().add(index).write(R::finish(*accumulators.cast::<R::Total>().add(index))) };
    }
}

unsafe fn scalar_fold<R: Reduction, const SCAN: bool>(
    accumulators: Strided,
    values: Source,
    totals: Target,
    _: Position,
    rows: usize,
    cols: usize,
) {
    // SAFETY: the caller vouches for the tile, and every index lies in it.
    unsafe {
        if accumulators.step == 0 {
            return along_rows::<R, SCAN, false>(accumulators, values, totals, rows, cols);
        }
        for row in 0..rows {
            for col in 0..cols {
                keep_rolled();
                let total = accumulators.at::<R::Total>(row, col);
                *total = R::absorb(*total, *values.row::<R::Value>(row).add(col));
                if SCAN {
                    totals.row::<R::Value>(row).add(col).write(R::finish(*total));
                }
            }
        }
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,popcnt"))]
unsafe fn vector_fold<R: Reduction, const SCAN: bool>(
    accumulators: Strided,
    values: Source,
    totals: Target,
    _: Position,
    rows: usize,
    cols: usize,
) {
    // SAFETY: the caller vouches for the tile, and the bands and strips divide it.
    unsafe {
        if accumulators.step == 0 {
            return along_rows::<R, SCAN, true>(accumulators, values, totals, rows, cols);
        }
        // Rows that lie end to end, as their accumulators do, are one row.
        let joins = |pitch: isize, size: usize| pitch == (cols * size) as isize;
        let is_one_row =
            !SCAN && joins(accumulators.pitch, size_of::<R::Total>()) && joins(values.pitch, size_of::<R::Value>());
        let (rows, cols) = if is_one_row { (1, rows * cols) } else { (rows, cols) };
        let height = match accumulators.pitch {
            0 if rows * cols <= BAND => rows,
            0 => (BAND / cols).max(4),
            _ => 1,
        };
        let mut row = 0;
        while row < rows {
            let mut band = Band::<R> {
                accumulators: accumulators.at(row, 0),
                values: Source { ptr: values.row(row), ..values },
                totals: Target { ptr: totals.row(row), ..totals },
                rows: height.min(rows - row),
                col: 0,
                cols,
            };
            if const { size_of::<R::Total>() <= 4 } {
                band.strips::<32, SCAN>();
                band.strips::<8, SCAN>();
            } else if const { size_of::<R::Total>() == 8 } {
                band.strips::<32, SCAN>();
                band.strips::<16, SCAN>();
            }
            band.strips::<4, SCAN>();
            band.strips::<3, SCAN>();
            band.strips::<2, SCAN>();
            band.strips::<1, SCAN>();
            row += height;
        }
    }
}

#[inline(always)]
unsafe fn along_rows<R: Reduction, const SCAN: bool, const VECTOR: bool>(
    accumulators: Strided,
    values: Source,
    totals: Target,
    rows: usize,
    cols: usize,
) {
    // SAFETY: the caller vouches for the tile, and each constant is the width that it replaces.
    unsafe {
        // Rows of a few elements are common, as points and colours, and a known width unrolls them.
        match cols {
            2 if VECTOR && !SCAN => each_row::<R, SCAN, VECTOR>(accumulators, values, totals, rows, 2),
            3 if VECTOR && !SCAN => each_row::<R, SCAN, VECTOR>(accumulators, values, totals, rows, 3),
            4 if VECTOR && !SCAN => each_row::<R, SCAN, VECTOR>(accumulators, values, totals, rows, 4),
            _ => each_row::<R, SCAN, VECTOR>(accumulators, values, totals, rows, cols),
        }
    }
}

#[inline(always)]
unsafe fn each_row<R: Reduction, const SCAN: bool, const VECTOR: bool>(
    accumulators: Strided,
    values: Source,
    totals: Target,
    rows: usize,
    cols: usize,
) {
    let mut total = R::EMPTY;
    for row in 0..rows {
        keep_rolled();
        let (accumulator, values) = (accumulators.at::<R::Total>(row, 0), values.row::<R::Value>(row));
        // SAFETY: the caller vouches for the row and its accumulator. No slice is made when totals may overwrite it.
        unsafe {
            // Rows that share an accumulator would otherwise wait for it to be stored and loaded.
            if row == 0 || accumulators.pitch != 0 {
                total = *accumulator;
            }
            if SCAN {
                for col in 0..cols {
                    total = R::absorb(total, *values.add(col));
                    totals.row::<R::Value>(row).add(col).write(R::finish(total));
                }
            } else {
                total = R::absorb_row::<VECTOR>(total, std::slice::from_raw_parts(values, cols));
            }
            *accumulator = total;
        }
    }
}

/// Rows that share one accumulator for each column. The columns before `col` are done.
struct Band<R: Reduction> {
    accumulators: *mut R::Total,
    values: Source,
    totals: Target,
    rows: usize,
    col: usize,
    cols: usize,
}

impl<R: Reduction> Band<R> {
    /// Folds as many strips of `N` columns as are left, each with its totals in registers.
    #[inline(always)]
    unsafe fn strips<const N: usize, const SCAN: bool>(&mut self) {
        while self.cols - self.col >= N {
            // SAFETY: the strip lies in the band, which the caller vouches for.
            unsafe {
                let accumulators = self.accumulators.add(self.col).cast::<[R::Total; N]>();
                let mut running = *accumulators;
                for row in 0..self.rows {
                    keep_rolled();
                    let values = *self.values.row::<R::Value>(row).add(self.col).cast::<[R::Value; N]>();
                    for lane in 0..N {
                        running[lane] = R::absorb(running[lane], values[lane]);
                        if SCAN {
                            self.totals.row::<R::Value>(row).add(self.col + lane).write(R::finish(running[lane]));
                        }
                    }
                }
                *accumulators = running;
            }
            self.col += N;
        }
    }
}
