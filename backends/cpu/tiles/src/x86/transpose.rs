//! Transposes of small squares in registers.

use std::arch::x86_64::*;

use crate::Strided;

/// The side of the square that [`square`] moves, for elements of `size` bytes.
pub const fn side(size: usize) -> usize {
    match size {
        1 | 2 | 4 => 8,
        8 => 4,
        _ => 2,
    }
}

/// Copies the square with its corner at `row` and `col`.
///
/// # Safety
/// The square lies in both tiles. Rows are contiguous in `to` and columns in `from`, and the processor has AVX2.
#[inline(always)]
pub unsafe fn square<T>(to: Strided, from: Strided, row: usize, col: usize) {
    let (to, from) = (Strided { ptr: to.at(row, col), ..to }, Strided { ptr: from.at(row, col), ..from });
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match size_of::<T>() {
            1 => bytes(to, from),
            2 => words(to, from),
            4 => singles(to, from),
            8 => doubles(to, from),
            _ => (0..2).for_each(|row| _mm256_storeu_pd(to.at(row, 0), halves(from, row, 0, 1))),
        }
    }
}

/// Sixteen bytes from each of two columns. Loading them so saves the shuffles across lanes.
#[inline(always)]
unsafe fn halves(from: Strided, row: usize, low: usize, high: usize) -> __m256d {
    // SAFETY: the caller vouches for both places and for AVX2.
    unsafe { _mm256_loadu2_m128d(from.at(row, high), from.at(row, low)) }
}

#[inline(always)]
unsafe fn doubles(to: Strided, from: Strided) {
    for row in [0, 2] {
        // SAFETY: rows and columns are below 4.
        unsafe {
            let (even, odd) = (halves(from, row, 0, 2), halves(from, row, 1, 3));
            _mm256_storeu_pd(to.at(row, 0), _mm256_unpacklo_pd(even, odd));
            _mm256_storeu_pd(to.at(row + 1, 0), _mm256_unpackhi_pd(even, odd));
        }
    }
}

#[inline(always)]
unsafe fn singles(to: Strided, from: Strided) {
    for row in [0, 4] {
        // SAFETY: rows and columns are below 8.
        unsafe {
            let (a, b) = (_mm256_castpd_ps(halves(from, row, 0, 4)), _mm256_castpd_ps(halves(from, row, 1, 5)));
            let (c, d) = (_mm256_castpd_ps(halves(from, row, 2, 6)), _mm256_castpd_ps(halves(from, row, 3, 7)));
            let upper = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
            let lower = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
            for (row, (left, right)) in [(row, upper), (row + 2, lower)] {
                _mm256_storeu_ps(to.at(row, 0), _mm256_shuffle_ps::<0b0100_0100>(left, right));
                _mm256_storeu_ps(to.at(row + 1, 0), _mm256_shuffle_ps::<0b1110_1110>(left, right));
            }
        }
    }
}

#[inline(always)]
unsafe fn words(to: Strided, from: Strided) {
    // SAFETY: rows and columns are below 8.
    unsafe {
        let mut lines = [_mm_setzero_si128(); 8];
        for (col, line) in lines.iter_mut().enumerate() {
            *line = _mm_loadu_si128(from.at(0, col));
        }
        // Interleaving the first half with the second three times over is a transpose.
        for _ in 0..3 {
            let before = lines;
            for pair in 0..4 {
                lines[2 * pair] = _mm_unpacklo_epi16(before[pair], before[pair + 4]);
                lines[2 * pair + 1] = _mm_unpackhi_epi16(before[pair], before[pair + 4]);
            }
        }
        for (row, line) in lines.into_iter().enumerate() {
            _mm_storeu_si128(to.at(row, 0), line);
        }
    }
}

#[inline(always)]
unsafe fn bytes(to: Strided, from: Strided) {
    // SAFETY: rows and columns are below 8.
    unsafe {
        let mut lines = [_mm_setzero_si128(); 4];
        for (col, line) in lines.iter_mut().enumerate() {
            *line = _mm_unpacklo_epi8(_mm_loadl_epi64(from.at(0, col)), _mm_loadl_epi64(from.at(0, col + 4)));
        }
        // As in `words`; the loads did the first of the three rounds.
        for _ in 0..2 {
            let before = lines;
            for pair in 0..2 {
                lines[2 * pair] = _mm_unpacklo_epi8(before[pair], before[pair + 2]);
                lines[2 * pair + 1] = _mm_unpackhi_epi8(before[pair], before[pair + 2]);
            }
        }
        for (pair, line) in lines.into_iter().enumerate() {
            _mm_storel_epi64(to.at(2 * pair, 0), line);
            _mm_storel_epi64(to.at(2 * pair + 1, 0), _mm_unpackhi_epi64(line, line));
        }
    }
}
