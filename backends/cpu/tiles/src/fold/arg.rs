//! Argmax and argmin.

use std::hint::select_unpredictable;

use ndfuse_types::element::Element;

use super::{Folder, extreme};
use crate::tile::keep_rolled;
use crate::{Position, Source, Strided, Target};

/// The best element so far.
#[derive(Clone, Copy)]
struct Best<T, const GREATEST: bool> {
    value: T,
    index: i64,
}

impl<T: Element, const GREATEST: bool> Best<T, GREATEST> {
    #[inline(always)]
    fn beats(value: T, other: T) -> bool {
        if GREATEST { other.less(value) } else { value.less(other) }
    }

    /// Keeps the better of the two. Ties and NaNs go to the lower index, so the order of offers does not matter.
    #[inline(always)]
    fn offer(&mut self, value: T, index: i64) {
        if Self::beats(self.value, value) {
            return;
        }
        let wins = match (value.is_nan(), self.value.is_nan()) {
            (false, false) => Self::beats(value, self.value) | (index < self.index),
            (true, true) => index < self.index,
            (is_nan, _) => is_nan,
        };
        if wins {
            *self = Best { value, index };
        }
    }

    /// Offers the first best element of a row that is not empty.
    #[inline(always)]
    unsafe fn offer_row<const VECTOR: bool>(&mut self, row: &[T], start: i64, step: i64) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the caller vouches for AVX2, and a row with an extreme fills a vector.
        unsafe {
            if let Some(value) = extreme::in_any_order::<T, GREATEST, VECTOR>(row) {
                // Most pieces of a long row hold nothing better, and need no search.
                if !Self::beats(self.value, value) {
                    self.offer(value, start + crate::x86::rows::position(row, value) as i64 * step);
                }
                return;
            }
        }
        let (mut best, mut best_col, mut any_nan) = (row[0], 0, row[0].is_nan());
        for (col, &value) in row.iter().enumerate().skip(1) {
            let better = Self::beats(value, best);
            best_col = select_unpredictable(better, col, best_col);
            best = if better { value } else { best };
            any_nan |= value.is_nan();
        }
        if any_nan && let Some(col) = row.iter().position(|value| value.is_nan()) {
            (best, best_col) = (row[col], col);
        }
        self.offer(best, start + best_col as i64 * step);
    }
}

pub fn folder<T: Element, const GREATEST: bool, const VECTOR: bool>() -> Folder {
    let fold = if const { VECTOR } { vector_fold::<T, GREATEST> } else { fold::<T, GREATEST, false> };
    Folder {
        accumulator_size: size_of::<Best<T, GREATEST>>(),
        start: start::<T, GREATEST>,
        fold,
        fold_turned: fold,
        merge: merge::<T, GREATEST>,
        join: merge::<T, GREATEST>,
        finish: finish::<T, GREATEST>,
    }
}

unsafe fn start<T: Element, const GREATEST: bool>(accumulators: *mut u8, n: usize) {
    let empty = Best::<T, GREATEST> { value: extreme::worst::<T, GREATEST>(), index: i64::MAX };
    for index in 0..n {
        // SAFETY: the caller vouches for `n` accumulators.
        unsafe { accumulators.cast::<Best<T, GREATEST>>().add(index).write(empty) };
    }
}

unsafe fn merge<T: Element, const GREATEST: bool>(accumulators: *mut u8, later: *const u8, n: usize) {
    for index in 0..n {
        // SAFETY: the caller vouches for `n` accumulators on each side.
        unsafe {
            let other = *later.cast::<Best<T, GREATEST>>().add(index);
            (*accumulators.cast::<Best<T, GREATEST>>().add(index)).offer(other.value, other.index);
        }
    }
}

unsafe fn finish<T: Element, const GREATEST: bool>(out: *mut u8, accumulators: *const u8, n: usize) {
    for index in 0..n {
        // SAFETY: the caller vouches for `n` accumulators and `n` results.
        unsafe { out.cast::<i64>().add(index).write((*accumulators.cast::<Best<T, GREATEST>>().add(index)).index) };
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,popcnt"))]
unsafe fn vector_fold<T: Element, const GREATEST: bool>(
    accumulators: Strided,
    values: Source,
    totals: Target,
    position: Position,
    rows: usize,
    cols: usize,
) {
    // SAFETY: the caller's promises are passed on, and each constant is the width that it replaces.
    unsafe {
        match cols {
            3 => fold::<T, GREATEST, true>(accumulators, values, totals, position, rows, 3),
            _ => fold::<T, GREATEST, true>(accumulators, values, totals, position, rows, cols),
        }
    }
}

#[inline(always)]
unsafe fn fold<T: Element, const GREATEST: bool, const VECTOR: bool>(
    accumulators: Strided,
    values: Source,
    _: Target,
    position: Position,
    rows: usize,
    cols: usize,
) {
    if cols == 0 {
        return;
    }
    for row in 0..rows {
        keep_rolled();
        let best = accumulators.at::<Best<T, GREATEST>>(row, 0);
        // SAFETY: the caller vouches for the row, for its one or `cols` accumulators, and with `VECTOR` for AVX2.
        unsafe {
            let values = std::slice::from_raw_parts(values.row::<T>(row), cols);
            if accumulators.step == 0 {
                for (number, piece) in values.chunks(extreme::SEARCHED).enumerate() {
                    (*best).offer_row::<VECTOR>(piece, position.at(row, number * extreme::SEARCHED), position.col);
                }
            } else {
                for (col, &value) in values.iter().enumerate() {
                    (*best.add(col)).offer(value, position.at(row, col));
                }
            }
        }
    }
}
