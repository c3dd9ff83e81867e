//! Gathering and scattering tiles.

use crate::Strided;
use crate::tile::keep_rolled;

/// Copies a tile of elements of `size` bytes, which is 1, 2, 4, 8 or 16.
///
/// # Safety
/// Both tiles are valid for `rows` by `cols` elements, and they share none.
pub unsafe fn copy_tile(size: usize, to: Strided, from: Strided, rows: usize, cols: usize) {
    if rows == 0 || cols == 0 {
        return;
    }
    let contiguous = size as isize;
    let (mut to, mut from, mut rows, mut cols) = (to, from, rows, cols);
    if cols == 1 || rows > 1 && to.pitch == contiguous && to.step != contiguous {
        (to, from, rows, cols) = (to.transposed(), from.transposed(), cols, rows);
    }
    if to.step == -contiguous {
        let mirrored = |tile: Strided| Strided { ptr: tile.at(0, cols - 1), step: -tile.step, ..tile };
        (to, from) = (mirrored(to), mirrored(from));
    }
    // SAFETY: these are the caller's elements, in another order.
    unsafe {
        if to.step == contiguous && from.step == contiguous {
            return contiguous_rows(to, from, rows, cols * size);
        }
        match size {
            1 => spaced_rows::<u8>(to, from, rows, cols),
            2 => spaced_rows::<u16>(to, from, rows, cols),
            4 => spaced_rows::<u32>(to, from, rows, cols),
            8 => spaced_rows::<u64>(to, from, rows, cols),
            _ => spaced_rows::<[u64; 2]>(to, from, rows, cols),
        }
    }
}

/// Short rows are moved as two pieces that may overlap, which beats calling `memcpy`.
unsafe fn contiguous_rows(to: Strided, from: Strided, rows: usize, bytes: usize) {
    unsafe fn in_two_pieces<const PIECE: usize>(to: Strided, from: Strided, rows: usize, bytes: usize) {
        for row in 0..rows {
            let (to, from) = (to.at::<u8>(row, 0), from.at::<u8>(row, 0));
            // SAFETY: `PIECE <= bytes`, so both pieces lie in the row.
            unsafe {
                to.copy_from_nonoverlapping(from, PIECE);
                to.add(bytes - PIECE).copy_from_nonoverlapping(from.add(bytes - PIECE), PIECE);
            }
        }
    }
    // SAFETY: the caller vouches for `bytes` in each row.
    unsafe {
        match bytes {
            1..=2 => in_two_pieces::<1>(to, from, rows, bytes),
            3..=4 => in_two_pieces::<2>(to, from, rows, bytes),
            5..=8 => in_two_pieces::<4>(to, from, rows, bytes),
            9..=16 => in_two_pieces::<8>(to, from, rows, bytes),
            17..=32 => in_two_pieces::<16>(to, from, rows, bytes),
            33..=64 => in_two_pieces::<32>(to, from, rows, bytes),
            65..=128 => in_two_pieces::<64>(to, from, rows, bytes),
            _ => (0..rows).for_each(|row| to.at::<u8>(row, 0).copy_from_nonoverlapping(from.at(row, 0), bytes)),
        }
    }
}

unsafe fn spaced_rows<T: Copy>(to: Strided, from: Strided, rows: usize, cols: usize) {
    // SAFETY: the caller's promises are passed on, and AVX2 is used only once it has been detected.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if crate::x86::detected() {
            return spaced_rows_avx2::<T>(to, from, rows, cols);
        }
        by_step::<T>(to, from, rows, cols)
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn spaced_rows_avx2<T: Copy>(to: Strided, from: Strided, rows: usize, cols: usize) {
    use crate::x86::transpose::{side, square};

    let (size, side) = (size_of::<T>() as isize, side(size_of::<T>()));
    // SAFETY: every square lies in the caller's tile.
    unsafe {
        if to.step != size || from.pitch != size || from.step == 0 || rows < side || cols < side {
            return by_step::<T>(to, from, rows, cols);
        }
        // Each band of the side with the longer stride is finished before the next, so its cache lines are used once.
        // The last squares overlap their neighbours where the sides do not divide.
        let gathering = from.step.unsigned_abs() >= to.pitch.unsigned_abs();
        let (bands, length) = if gathering { (cols, rows) } else { (rows, cols) };
        for band in (0..bands.div_ceil(side)).map(|band| (band * side).min(bands - side)) {
            for along in (0..length.div_ceil(side)).map(|along| (along * side).min(length - side)) {
                let (row, col) = if gathering { (along, band) } else { (band, along) };
                square::<T>(to, from, row, col);
            }
        }
    }
}

#[inline(always)]
unsafe fn by_step<T: Copy>(to: Strided, from: Strided, rows: usize, cols: usize) {
    let size = size_of::<T>() as isize;
    // SAFETY: the caller's promises are passed on, and each constant is the step that it replaces.
    unsafe {
        if cols < 8 && rows > cols {
            // A few long passes down the columns beat many short ones. Bands keep the rows in cache between them.
            const BAND: usize = 256;
            for first in (0..rows).step_by(BAND) {
                let band = |tile: Strided| Strided { ptr: tile.at(first, 0), ..tile }.transposed();
                any_steps::<T>(band(to), band(from), cols, BAND.min(rows - first));
            }
        } else if to.step != size {
            any_steps::<T>(to, from, rows, cols)
        } else if from.step == 0 {
            gather::<T, 0>(to, from, rows, cols)
        } else if from.step == -size {
            gather::<T, -1>(to, from, rows, cols)
        } else if from.step == 2 * size {
            gather::<T, 2>(to, from, rows, cols)
        } else {
            any_steps::<T>(to, from, rows, cols)
        }
    }
}

/// With the step a constant, the compiler makes shuffles of this.
#[inline(always)]
unsafe fn gather<T: Copy, const STEP: isize>(to: Strided, from: Strided, rows: usize, cols: usize) {
    for row in 0..rows {
        let (to, from) = (to.at::<T>(row, 0), from.at::<T>(row, 0));
        // SAFETY: the caller vouches for the row, which is contiguous in `to` and has this step in `from`.
        unsafe {
            let first = from.read_unaligned();
            for col in 0..cols {
                let value = if STEP == 0 { first } else { from.offset(col as isize * STEP).read_unaligned() };
                to.add(col).write_unaligned(value);
            }
        }
    }
}

unsafe fn any_steps<T: Copy>(to: Strided, from: Strided, rows: usize, cols: usize) {
    for row in 0..rows {
        // SAFETY: only called for columns of the caller's tile.
        let copy = |col| unsafe { to.at::<T>(row, col).write_unaligned(from.at::<T>(row, col).read_unaligned()) };
        for four in 0..cols / 4 {
            keep_rolled();
            (0..4).for_each(|lane| copy(4 * four + lane));
        }
        for col in cols & !3..cols {
            keep_rolled();
            copy(col);
        }
    }
}
