//! Sums, extremes and searches along a row.
//!
//! The compiler cannot find these by itself: it may not reorder floats, and its own ways across lanes compute padding,
//! which raises exceptions.

use std::arch::x86_64::*;
use std::hint::select_unpredictable;
use std::mem::{transmute, transmute_copy};

use ndfuse_types::DType;
use ndfuse_types::element::Element;

use crate::tile::keep_rolled;

/// A search of a row up to this long goes on past what it finds, which costs less than a mispredicted branch.
const UNBRANCHED_BYTES: usize = 512;
const PREFETCHED_BYTES: usize = 2048;

/// Hides which lanes of a vector are used, so that the compiler fills none of them with something else.
#[inline(always)]
fn all_lanes<V: Copy>(vector: V) -> V {
    // SAFETY: callers pass vectors of 16 bytes, and no instruction is emitted.
    unsafe {
        let mut bits: __m128 = transmute_copy(&vector);
        std::arch::asm!("/* {} */", inout(xmm_reg) bits, options(pure, nomem, nostack, preserves_flags));
        transmute_copy(&bits)
    }
}

/// Sums in eight lanes of floats, and then the lanes as a balanced tree. `Partial` is `T`, or float32 for float16.
///
/// # Safety
/// The processor has AVX2 and F16C, and the row is a whole number of lanes and not empty.
#[inline(always)]
pub unsafe fn sum_in_lanes<T: Element, Partial: Element>(row: &[T]) -> Partial {
    // SAFETY: every group of lanes lies in the row.
    unsafe {
        let mut lanes = Lanes::load(row, 0);
        for group in 1..Lanes::groups(row) {
            lanes.add(row, group);
        }
        lanes.total::<T, Partial>()
    }
}

/// As [`sum_in_lanes`] for two rows at once, so that twice as many additions are in flight.
///
/// # Safety
/// The same for each row, and the second is as long as the first or has one more group of lanes.
#[inline(always)]
pub unsafe fn two_sums_in_lanes<T: Element, Partial: Element>(first: &[T], second: &[T]) -> [Partial; 2] {
    // SAFETY: every group of lanes lies in its row.
    unsafe {
        let (mut left, mut right, groups) = (Lanes::load(first, 0), Lanes::load(second, 0), Lanes::groups(first));
        for group in 1..groups {
            keep_rolled();
            // The processor does not foresee reads that alternate like these.
            let ahead =
                first.as_ptr().wrapping_add(2 * group * Lanes::width::<T>()).wrapping_byte_add(PREFETCHED_BYTES);
            _mm_prefetch::<_MM_HINT_T0>(ahead.cast());
            _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(Lanes::width::<T>()).cast());
            left.add(first, group);
            right.add(second, group);
        }
        if second.len() > first.len() {
            right.add(second, groups);
        }
        [left.total::<T, Partial>(), right.total::<T, Partial>()]
    }
}

/// Eight floats: float64 in both vectors, or float32 in the first.
#[derive(Clone, Copy)]
struct Lanes(__m256d, __m256d);

impl Lanes {
    #[inline(always)]
    fn width<T: Element>() -> usize {
        if T::DTYPE == T::DTYPE.real() { 8 } else { 4 }
    }

    #[inline(always)]
    fn groups<T: Element>(row: &[T]) -> usize {
        row.len() / Lanes::width::<T>()
    }

    #[inline(always)]
    unsafe fn load<T: Element>(row: &[T], group: usize) -> Lanes {
        // SAFETY: the caller vouches for the group, and for AVX2 and F16C.
        unsafe {
            let first = row.as_ptr().add(group * Lanes::width::<T>());
            if T::DTYPE.real() == DType::F64 {
                Lanes(_mm256_loadu_pd(first.cast()), _mm256_loadu_pd(first.cast::<f64>().add(4)))
            } else {
                Lanes(_mm256_castps_pd(load_singles(first)), _mm256_setzero_pd())
            }
        }
    }

    #[inline(always)]
    unsafe fn add<T: Element>(&mut self, row: &[T], group: usize) {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            let Lanes(low, high) = Lanes::load(row, group);
            if T::DTYPE.real() == DType::F64 {
                *self = Lanes(_mm256_add_pd(self.0, low), _mm256_add_pd(self.1, high));
            } else {
                self.0 = _mm256_castps_pd(_mm256_add_ps(_mm256_castpd_ps(self.0), _mm256_castpd_ps(low)));
            }
        }
    }

    #[inline(always)]
    unsafe fn total<T: Element, Partial: Element>(self) -> Partial {
        let (Lanes(low, high), is_complex) = (self, T::DTYPE != T::DTYPE.real());
        // SAFETY: the caller vouches for AVX2, and the sum is in the low bytes of the last vector.
        unsafe {
            if T::DTYPE.real() == DType::F64 {
                if is_complex {
                    return transmute_copy(&_mm_add_pd(add_halves(low), add_halves(high)));
                }
                let fours = add_halves(_mm256_add_pd(_mm256_unpacklo_pd(low, high), _mm256_unpackhi_pd(low, high)));
                let [left, right]: [f64; 2] = transmute(all_lanes(fours));
                return (left + right).cast();
            }
            let sums = _mm256_castpd_ps(low);
            let (low, high) = (_mm256_castps256_ps128(sums), _mm256_extractf128_ps::<1>(sums));
            let pairs = if is_complex {
                _mm_add_ps(_mm_movelh_ps(low, high), _mm_movehl_ps(high, low))
            } else {
                _mm_add_ps(_mm_shuffle_ps::<0b1000_1000>(low, high), _mm_shuffle_ps::<0b1101_1101>(low, high))
            };
            if is_complex {
                return transmute_copy(&all_lanes(_mm_add_ps(pairs, _mm_permute_ps::<0b0100_1110>(pairs))));
            }
            let fours = all_lanes(_mm_add_ps(pairs, _mm_permute_ps::<0b1011_0001>(pairs)));
            transmute_copy(&all_lanes(_mm_add_ps(fours, _mm_permute_ps::<0b0100_1110>(fours))))
        }
    }
}

#[inline(always)]
unsafe fn add_halves(vector: __m256d) -> __m128d {
    // SAFETY: the caller vouches for AVX2.
    unsafe { _mm_add_pd(_mm256_castpd256_pd128(vector), _mm256_extractf128_pd::<1>(vector)) }
}

#[inline(always)]
unsafe fn load_singles<T: Element>(from: *const T) -> __m256 {
    // SAFETY: the caller vouches for eight floats, and for AVX2 and F16C.
    unsafe {
        if T::DTYPE == DType::F16 {
            _mm256_cvtph_ps(_mm_loadu_si128(from.cast()))
        } else {
            _mm256_loadu_ps(from.cast())
        }
    }
}

pub const fn has_extreme(dtype: DType) -> bool {
    !matches!(dtype, DType::F16 | DType::C64 | DType::C128)
}

/// The lanewise extreme. With a NaN in a lane, that lane means nothing.
#[inline(always)]
unsafe fn better<T: Element, const GREATEST: bool>(a: __m256i, b: __m256i) -> __m256i {
    macro_rules! either {
        ($max:ident, $min:ident) => {
            if GREATEST { $max(a, b) } else { $min(a, b) }
        };
    }
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        match T::DTYPE {
            DType::F32 => {
                let (a, b) = (_mm256_castsi256_ps(a), _mm256_castsi256_ps(b));
                _mm256_castps_si256(if GREATEST { _mm256_max_ps(a, b) } else { _mm256_min_ps(a, b) })
            }
            DType::F64 => {
                let (a, b) = (_mm256_castsi256_pd(a), _mm256_castsi256_pd(b));
                _mm256_castpd_si256(if GREATEST { _mm256_max_pd(a, b) } else { _mm256_min_pd(a, b) })
            }
            DType::Bool | DType::U8 => either!(_mm256_max_epu8, _mm256_min_epu8),
            DType::U16 => either!(_mm256_max_epu16, _mm256_min_epu16),
            DType::U32 => either!(_mm256_max_epu32, _mm256_min_epu32),
            DType::I8 => either!(_mm256_max_epi8, _mm256_min_epi8),
            DType::I16 => either!(_mm256_max_epi16, _mm256_min_epi16),
            DType::I32 => either!(_mm256_max_epi32, _mm256_min_epi32),
            _ => {
                let bias = _mm256_set1_epi64x(if T::DTYPE == DType::U64 { i64::MIN } else { 0 });
                let greater = _mm256_cmpgt_epi64(_mm256_xor_si256(a, bias), _mm256_xor_si256(b, bias));
                if GREATEST { _mm256_blendv_epi8(b, a, greater) } else { _mm256_blendv_epi8(a, b, greater) }
            }
        }
    }
}

/// All ones in the lanes where the comparison holds, for floats.
#[inline(always)]
unsafe fn compare<T: Element, const PREDICATE: i32>(a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        match T::DTYPE {
            DType::F32 => {
                _mm256_castps_si256(_mm256_cmp_ps::<PREDICATE>(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b)))
            }
            DType::F64 => {
                _mm256_castpd_si256(_mm256_cmp_pd::<PREDICATE>(_mm256_castsi256_pd(a), _mm256_castsi256_pd(b)))
            }
            _ => _mm256_setzero_si256(),
        }
    }
}

#[inline(always)]
unsafe fn load<T>(row: &[T], index: usize) -> __m256i {
    // SAFETY: the caller vouches for AVX2, and for a vector of elements from `index` on.
    unsafe { _mm256_loadu_si256(row.as_ptr().add(index).cast()) }
}

/// The greatest or least element, or `None` if there is a NaN.
///
/// # Safety
/// The processor has AVX2, the type is one of [`has_extreme`], and the row fills a vector.
#[inline(always)]
pub unsafe fn extreme<T: Element, const GREATEST: bool>(row: &[T]) -> Option<T> {
    let lanes = size_of::<__m256i>() / size_of::<T>();
    // SAFETY: every vector lies in the row; the last one overlaps those before it, which does no harm.
    unsafe {
        let (first, last) = (load(row, 0), load(row, row.len() - lanes));
        let mut best = better::<T, GREATEST>(first, last);
        let mut nans = compare::<T, _CMP_UNORD_Q>(first, last);
        let mut index = lanes;
        while index + 4 * lanes < row.len() {
            let (a, b) = (load(row, index), load(row, index + lanes));
            let (c, d) = (load(row, index + 2 * lanes), load(row, index + 3 * lanes));
            let four = better::<T, GREATEST>(better::<T, GREATEST>(a, b), better::<T, GREATEST>(c, d));
            best = better::<T, GREATEST>(best, four);
            nans = _mm256_or_si256(
                nans,
                _mm256_or_si256(compare::<T, _CMP_UNORD_Q>(a, b), compare::<T, _CMP_UNORD_Q>(c, d)),
            );
            index += 4 * lanes;
        }
        while index + lanes < row.len() {
            let one = load(row, index);
            best = better::<T, GREATEST>(best, one);
            nans = _mm256_or_si256(nans, compare::<T, _CMP_UNORD_Q>(one, one));
            index += lanes;
        }
        if _mm256_movemask_epi8(nans) != 0 {
            return None;
        }
        best = better::<T, GREATEST>(best, _mm256_permute2x128_si256::<1>(best, best));
        best = better::<T, GREATEST>(best, _mm256_bsrli_epi128::<8>(best));
        if size_of::<T>() <= 4 {
            best = better::<T, GREATEST>(best, _mm256_bsrli_epi128::<4>(best));
        }
        if size_of::<T>() <= 2 {
            best = better::<T, GREATEST>(best, _mm256_bsrli_epi128::<2>(best));
        }
        if size_of::<T>() == 1 {
            best = better::<T, GREATEST>(best, _mm256_bsrli_epi128::<1>(best));
        }
        // The cast makes a bool 0 or 1.
        Some(transmute_copy::<__m256i, T>(&best).cast())
    }
}

/// Where `wanted` first occurs, or else the last place: another process may have written over it in shared memory.
///
/// # Safety
/// As for [`extreme`], and the row fills a vector.
#[inline(always)]
pub unsafe fn position<T: Element>(row: &[T], wanted: T) -> usize {
    let lanes = size_of::<__m256i>() / size_of::<T>();
    // SAFETY: the copies fill a vector, and every load lies in the row.
    unsafe {
        let wanted: __m256i = transmute_copy(&[wanted; 32]);
        let (mut index, mut first) = (0, row.len() - 1);
        if size_of::<T>() >= 4 && row.len() <= u64::BITS as usize {
            return first.min(matching_elements(row, wanted).trailing_zeros() as usize);
        }
        if size_of_val(row) <= UNBRANCHED_BYTES {
            while index < row.len() {
                let (low, found) = matches_in_two(row, index, wanted);
                let at = low + found.trailing_zeros() as usize / size_of::<T>();
                first = first.min(select_unpredictable(found != 0, at, usize::MAX));
                index += 2 * lanes;
            }
            return first;
        }
        while index < row.len() {
            let (low, found) = matches_in_two(row, index, wanted);
            if found != 0 {
                return low + found.trailing_zeros() as usize / size_of::<T>();
            }
            index += 2 * lanes;
        }
        first
    }
}

/// A bit for each element that is equal, in a row of at most 64 elements of four or eight bytes.
#[inline(always)]
unsafe fn matching_elements<T: Element>(row: &[T], wanted: __m256i) -> u64 {
    let lanes = size_of::<__m256i>() / size_of::<T>();
    // SAFETY: the caller vouches for AVX2 and that the row fills a vector, so every load lies in it.
    unsafe {
        let mut found = 0;
        for vector in (0..(row.len() - 1) / lanes).rev() {
            found = found << lanes | lane_bits::<T>(equal::<T>(load(row, vector * lanes), wanted));
        }
        let last = row.len() - lanes;
        found | lane_bits::<T>(equal::<T>(load(row, last), wanted)) << last
    }
}

/// A bit for each lane of a mask whose lanes have four or eight bytes.
#[inline(always)]
unsafe fn lane_bits<T>(mask: __m256i) -> u64 {
    // SAFETY: the caller vouches for AVX2.
    let bits = unsafe {
        match size_of::<T>() {
            4 => _mm256_movemask_ps(_mm256_castsi256_ps(mask)),
            _ => _mm256_movemask_pd(_mm256_castsi256_pd(mask)),
        }
    };
    u64::from(bits as u32)
}

/// The [`matches`] of two vectors from `index` on, moved back to fit in the row, and where they then start.
#[inline(always)]
unsafe fn matches_in_two<T: Element>(row: &[T], index: usize, wanted: __m256i) -> (usize, u64) {
    let lanes = size_of::<__m256i>() / size_of::<T>();
    let (low, high) = (index.min(row.len() - lanes), (index + lanes).min(row.len() - lanes));
    // SAFETY: the caller vouches for AVX2 and that the row fills a vector, so both loads lie in it.
    let [first, second] = unsafe { [matches::<T>(load(row, low), wanted), matches::<T>(load(row, high), wanted)] };
    (low, first | second << ((high - low) * size_of::<T>()))
}

/// A bit for each byte of the elements that are equal.
#[inline(always)]
unsafe fn matches<T: Element>(values: __m256i, wanted: __m256i) -> u64 {
    // SAFETY: the caller vouches for AVX2.
    u64::from(unsafe { _mm256_movemask_epi8(equal::<T>(values, wanted)) } as u32)
}

/// All ones in the lanes that are equal.
#[inline(always)]
unsafe fn equal<T: Element>(values: __m256i, wanted: __m256i) -> __m256i {
    // SAFETY: the caller vouches for AVX2.
    unsafe {
        match (T::DTYPE, size_of::<T>()) {
            (DType::F32 | DType::F64, _) => compare::<T, _CMP_EQ_OQ>(values, wanted),
            (DType::Bool, _) => _mm256_cmpeq_epi8(_mm256_min_epu8(values, _mm256_set1_epi8(1)), wanted),
            (_, 1) => _mm256_cmpeq_epi8(values, wanted),
            (_, 2) => _mm256_cmpeq_epi16(values, wanted),
            (_, 4) => _mm256_cmpeq_epi32(values, wanted),
            _ => _mm256_cmpeq_epi64(values, wanted),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_search_for_a_value_that_is_gone_ends_in_the_row() {
        if !is_x86_feature_detected!("avx2") {
            return;
        }
        for len in [4, 64, 65, 1000] {
            // SAFETY: the processor has AVX2, and four doubles fill a vector.
            assert_eq!(unsafe { super::position(&vec![0.0f64; len], 1.0) }, len - 1);
        }
    }
}
