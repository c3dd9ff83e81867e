//! Pairwise sums down the columns of a tile, so that short rows can be summed side by side in vectors.

use ndfuse_types::element::Element;

use super::pairwise::Summand;
use crate::tile::keep_rolled;
use crate::{Position, Source, Strided, Target};

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
pub unsafe fn vector_sums<T: Summand>(to: Strided, values: Source, _: Target, _: Position, rows: usize, cols: usize) {
    // SAFETY: the caller vouches for the tile, and each constant is the depth that it replaces.
    unsafe {
        // A known depth unrolls the lanes.
        match rows / T::LANES {
            0 => all_strips::<T>(to, values, (rows, 0), cols),
            1 => all_strips::<T>(to, values, (rows, 1), cols),
            2 => all_strips::<T>(to, values, (rows, 2), cols),
            depth => all_strips::<T>(to, values, (rows, depth), cols),
        }
    }
}

#[inline(always)]
unsafe fn all_strips<T: Summand>(to: Strided, values: Source, rows: (usize, usize), cols: usize) {
    // SAFETY: the caller vouches for the tile, and the strips divide it.
    unsafe {
        let done = if const { size_of::<T::Partial>() <= 8 } { strips::<T, 16>(to, values, rows, 0, cols) } else { 0 };
        let done = strips::<T, 4>(to, values, rows, done, cols);
        strips::<T, 1>(to, values, rows, done, cols);
    }
}

pub unsafe fn scalar_sums<T: Summand>(to: Strided, values: Source, _: Target, _: Position, rows: usize, cols: usize) {
    // SAFETY: the caller vouches for the tile.
    unsafe { strips::<T, 1>(to, values, (rows, rows / T::LANES), 0, cols) };
}

/// Sums as many strips of `N` columns as fit from `col` on, and returns where they end. The depth is the number of
/// rows in each lane.
#[inline(always)]
unsafe fn strips<T: Summand, const N: usize>(
    accumulators: Strided,
    values: Source,
    (rows, depth): (usize, usize),
    mut col: usize,
    cols: usize,
) -> usize {
    while cols - col >= N {
        let strip = Strip::<T, N> { first: values.row::<T>(0).wrapping_add(col), pitch: values.pitch, depth };
        // SAFETY: the strip lies in the tile, and has an accumulator for each column.
        unsafe {
            let mut sums = match (depth, T::LANES) {
                (0, _) => strip.row(0),
                (_, 4) => strip.four_lanes(0),
                _ => add(strip.four_lanes(0), strip.four_lanes(4)),
            };
            for row in (depth * T::LANES).max(1)..rows {
                keep_rolled();
                sums = add(sums, strip.row(row));
            }
            let totals = accumulators.at::<[T::Total; N]>(0, col);
            *totals = add(*totals, cast(sums));
        }
        col += N;
    }
    col
}

struct Strip<T, const N: usize> {
    first: *const T,
    pitch: isize,
    depth: usize,
}

impl<T: Summand, const N: usize> Strip<T, N> {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> [T::Partial; N] {
        // SAFETY: the caller vouches for the row.
        cast(unsafe { *self.first.byte_offset(row as isize * self.pitch).cast::<[T; N]>() })
    }

    #[inline(always)]
    unsafe fn lane(&self, lane: usize) -> [T::Partial; N] {
        // SAFETY: the caller vouches for `depth` rows in each lane, and at least one.
        unsafe {
            let mut sums = self.row(lane);
            for level in 1..self.depth {
                sums = add(sums, self.row(lane + level * T::LANES));
            }
            sums
        }
    }

    #[inline(always)]
    unsafe fn four_lanes(&self, first: usize) -> [T::Partial; N] {
        // SAFETY: the caller's promise is passed on.
        unsafe { add(add(self.lane(first), self.lane(first + 1)), add(self.lane(first + 2), self.lane(first + 3))) }
    }
}

#[inline(always)]
fn add<T: Element, const N: usize>(mut left: [T; N], right: [T; N]) -> [T; N] {
    for lane in 0..N {
        left[lane] = left[lane].plus(right[lane]);
    }
    left
}

#[inline(always)]
fn cast<T: Element, U: Element, const N: usize>(values: [T; N]) -> [U; N] {
    let mut cast = [U::ZERO; N];
    for lane in 0..N {
        cast[lane] = values[lane].cast();
    }
    cast
}
