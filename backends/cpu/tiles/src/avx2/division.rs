//! Floor division and remainders, computed in floats wherever that is exact and raises nothing.

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::transmute;

use ndfuse_types::element::{Element, Integer, Real, floor_divide, remainder};
use ndfuse_types::{DType, Op};

use super::casts::{small_to_double, whole_to_long};
use crate::MapLoop;
use crate::map::kernel::{Kernel, vector_loop};
use crate::tile::keep_rolled;

const FLOOR_DIVIDE: u8 = 0;
const REMAINDER: u8 = 1;
const FMOD: u8 = 2;

pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    match op {
        Op::FloorDivide => for_dtype::<FLOOR_DIVIDE>(dtype),
        Op::Remainder => for_dtype::<REMAINDER>(dtype),
        Op::Fmod => for_dtype::<FMOD>(dtype),
        _ => None,
    }
}

fn for_dtype<const OP: u8>(dtype: DType) -> Option<MapLoop> {
    Some(match dtype {
        DType::U8 => vector_loop::<Narrow<u8, OP>>,
        DType::U16 => vector_loop::<Narrow<u16, OP>>,
        DType::U32 => vector_loop::<Integers<u32, OP>>,
        DType::U64 => vector_loop::<Integers<u64, OP>>,
        DType::I8 => vector_loop::<Narrow<i8, OP>>,
        DType::I16 => vector_loop::<Narrow<i16, OP>>,
        DType::I32 => vector_loop::<Integers<i32, OP>>,
        DType::I64 => vector_loop::<Integers<i64, OP>>,
        DType::F32 => vector_loop::<Floats<f32, OP>>,
        DType::F64 => vector_loop::<Floats<f64, OP>>,
        _ => return None,
    })
}

/// A chunk that tries `$group` on `$lanes` elements at a time, and takes them singly if it declines.
macro_rules! in_groups {
    ($lanes:literal, $group:expr) => {
        type X = T;
        type Y = T;
        type Z = ();
        type Out = T;

        #[inline(always)]
        unsafe fn chunk<const N: usize>(out: *mut T, x: *const T, y: *const T, _: *const ()) {
            for group in 0..N / $lanes {
                keep_rolled();
                // SAFETY: these elements lie in the chunk, and the caller has AVX2 and FMA.
                unsafe {
                    let (out, x, y) = (out.add(group * $lanes), x.add(group * $lanes), y.add(group * $lanes));
                    if !$group(out, x, y) {
                        singly::<Self>(out, x, y, $lanes);
                    }
                }
            }
        }
    };
}

#[inline(never)]
unsafe fn singly<K: Kernel<Z = ()>>(out: *mut K::Out, x: *const K::X, y: *const K::Y, count: usize) {
    for lane in 0..count {
        // SAFETY: the caller vouches for `count` elements of each.
        unsafe { *out.add(lane) = K::element(*x.add(lane), *y.add(lane), ()) };
    }
}

/// Integers of one or two bytes, for which float32 is enough.
struct Narrow<T, const OP: u8>(PhantomData<T>);

impl<T: Integer, const OP: u8> Kernel for Narrow<T, OP> {
    in_groups!(8, eight_narrow::<T, OP>);

    #[inline(always)]
    fn element(x: T, y: T, (): ()) -> T {
        Integers::<T, OP>::element(x, y, ())
    }
}

#[inline(always)]
unsafe fn widen_eight<T: Integer>(from: *const T) -> __m256i {
    // SAFETY: the caller vouches for eight elements and for AVX2.
    unsafe {
        match T::DTYPE {
            DType::U8 => _mm256_cvtepu8_epi32(_mm_loadl_epi64(from.cast())),
            DType::I8 => _mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast())),
            DType::U16 => _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())),
            _ => _mm256_cvtepi16_epi32(_mm_loadu_si128(from.cast())),
        }
    }
}

#[inline(always)]
unsafe fn eight_narrow<T: Integer, const OP: u8>(out: *mut T, x: *const T, y: *const T) -> bool {
    // SAFETY: the caller vouches for eight elements of each, and for AVX2 and FMA.
    unsafe {
        let (x, y) = (widen_eight(x), widen_eight(y));
        let mut awkward = _mm256_cmpeq_epi32(y, _mm256_setzero_si256());
        if T::SIGNED && OP == FLOOR_DIVIDE {
            awkward = _mm256_or_si256(awkward, _mm256_cmpeq_epi32(x, _mm256_set1_epi32(T::LOWEST.cast())));
        }
        if _mm256_movemask_epi8(awkward) != 0 {
            return false;
        }
        let (x, y) = (_mm256_cvtepi32_ps(x), _mm256_cvtepi32_ps(y));
        let ratio = _mm256_div_ps(x, y);
        let quotient = if OP == FMOD { _mm256_round_ps::<_MM_FROUND_TRUNC>(ratio) } else { _mm256_floor_ps(ratio) };
        let result = _mm256_cvttps_epi32(if OP == FLOOR_DIVIDE { quotient } else { _mm256_fnmadd_ps(quotient, y, x) });
        // Every result fits its type, so the packing never saturates.
        let (low, high) = (_mm256_castsi256_si128(result), _mm256_extracti128_si256::<1>(result));
        let words = if T::SIGNED { _mm_packs_epi32(low, high) } else { _mm_packus_epi32(low, high) };
        match T::DTYPE {
            DType::U8 => _mm_storel_epi64(out.cast(), _mm_packus_epi16(words, words)),
            DType::I8 => _mm_storel_epi64(out.cast(), _mm_packs_epi16(words, words)),
            _ => _mm_storeu_si128(out.cast(), words),
        }
        true
    }
}

#[inline(always)]
fn cast_four<From: Element, To: Element>([a, b, c, d]: [From; 4]) -> [To; 4] {
    [a.cast(), b.cast(), c.cast(), d.cast()]
}

struct Integers<T, const OP: u8>(PhantomData<T>);

impl<T: Integer, const OP: u8> Kernel for Integers<T, OP> {
    in_groups!(4, four_integers::<T, OP>);

    #[inline(always)]
    fn element(x: T, y: T, (): ()) -> T {
        match OP {
            FLOOR_DIVIDE => x.floor_divide(y),
            REMAINDER => x.remainder(y),
            _ => x.fmod(y),
        }
    }
}

/// A quotient of integers below 2⁵⁰ that is not whole is too far from a whole number to be rounded to one.
#[inline(always)]
unsafe fn four_integers<T: Integer, const OP: u8>(out: *mut T, x: *const T, y: *const T) -> bool {
    // SAFETY: the caller vouches for four elements of each and for AVX2 and FMA; a vector is four integers.
    unsafe {
        let [x, y] =
            transmute::<[[i64; 4]; 2], [__m256i; 2]>([cast_four::<T, _>(*x.cast()), cast_four::<T, _>(*y.cast())]);
        let mut awkward = _mm256_cmpeq_epi64(y, _mm256_setzero_si256());
        if size_of::<T>() == 8 {
            let bias = _mm256_set1_epi64x(if T::SIGNED { 1 << 49 } else { 0 });
            let either = _mm256_or_si256(_mm256_add_epi64(x, bias), _mm256_add_epi64(y, bias));
            awkward = _mm256_or_si256(awkward, _mm256_srli_epi64::<50>(either));
        } else if T::SIGNED && OP == FLOOR_DIVIDE {
            awkward = _mm256_or_si256(awkward, _mm256_cmpeq_epi64(x, _mm256_set1_epi64x(T::LOWEST.cast())));
        }
        if _mm256_testz_si256(awkward, awkward) == 0 {
            return false;
        }
        let (x, y) = (small_to_double(x), small_to_double(y));
        let ratio = _mm256_div_pd(x, y);
        let quotient = if OP == FMOD { _mm256_round_pd::<_MM_FROUND_TRUNC>(ratio) } else { _mm256_floor_pd(ratio) };
        let result = if OP == FLOOR_DIVIDE { quotient } else { _mm256_fnmadd_pd(quotient, y, x) };
        *out.cast::<[T; 4]>() = cast_four(transmute::<__m256i, [i64; 4]>(whole_to_long(result)));
        true
    }
}

struct Floats<T, const OP: u8>(PhantomData<T>);

impl<T: Real, const OP: u8> Kernel for Floats<T, OP> {
    in_groups!(4, four_floats::<T, OP>);

    #[inline(always)]
    fn element(x: T, y: T, (): ()) -> T {
        match OP {
            FLOOR_DIVIDE => floor_divide(x, y),
            REMAINDER => remainder(x, y),
            _ => T::fmod(x, y),
        }
    }
}

/// The fused multiply-add gives the remainder with one rounding, which is all that the scalar functions have.
#[inline(always)]
unsafe fn four_floats<T: Real, const OP: u8>(out: *mut T, x: *const T, y: *const T) -> bool {
    // Powers of two: within `reach` of one nothing underflows, and up to `gap` the quotient is exact in `T`.
    let (reach, gap): (i64, i64) = if size_of::<T>() == 4 { (50, 19) } else { (400, 48) };
    // SAFETY: the caller vouches for four elements of each and for AVX2 and FMA; a vector is four doubles.
    unsafe {
        let [x, y] =
            transmute::<[[f64; 4]; 2], [__m256d; 2]>([cast_four::<T, _>(*x.cast()), cast_four::<T, _>(*y.cast())]);
        let (sign, zero) = (_mm256_set1_pd(-0.0), _mm256_setzero_pd());
        let (x_size, y_size) = (_mm256_andnot_pd(sign, x), _mm256_andnot_pd(sign, y));
        // Compared as integers, so that NaN raises nothing.
        let (x_bits, y_bits) = (_mm256_castpd_si256(x_size), _mm256_castpd_si256(y_size));
        let (least, most) = (_mm256_set1_epi64x((1023 - reach) << 52), _mm256_set1_epi64x((1023 + reach) << 52));
        let x_is_zero = _mm256_cmpeq_epi64(x_bits, _mm256_setzero_si256());
        let x_tiny = _mm256_andnot_si256(x_is_zero, _mm256_cmpgt_epi64(least, x_bits));
        let x_huge = _mm256_cmpgt_epi64(_mm256_sub_epi64(x_bits, y_bits), _mm256_set1_epi64x(gap << 52));
        let y_extreme = _mm256_or_si256(_mm256_cmpgt_epi64(least, y_bits), _mm256_cmpgt_epi64(y_bits, most));
        if _mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(x_tiny, x_huge), y_extreme)) != 0 {
            return false;
        }
        // Turned round so that the divisor is positive. The result gets its sign back at the end.
        let result_sign = _mm256_and_pd(sign, if OP == FMOD { x } else { y });
        let x = _mm256_xor_pd(x, result_sign);
        let quotient = _mm256_floor_pd(_mm256_div_pd(x, y_size));
        let rest = _mm256_fnmadd_pd(quotient, y_size, x);
        let rounded_up = _mm256_cmp_pd::<_CMP_LT_OQ>(rest, zero);
        let result = if OP == FLOOR_DIVIDE {
            _mm256_sub_pd(quotient, _mm256_and_pd(rounded_up, _mm256_set1_pd(1.0)))
        } else {
            _mm256_or_pd(_mm256_add_pd(rest, _mm256_and_pd(rounded_up, y_size)), result_sign)
        };
        *out.cast::<[T; 4]>() = cast_four(transmute::<__m256d, [f64; 4]>(result));
        true
    }
}
