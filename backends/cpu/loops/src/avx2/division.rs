//! Floor division and remainders, four at a time in float64 wherever that is exact and raises nothing.

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::transmute;

use ndfuse_types::element::{Element, Integer, Real, floor_divide, remainder};
use ndfuse_types::{DType, Op};

use super::casts::{small_to_double, whole_to_long};
use crate::MapLoop;
use crate::map::kernel::{Kernel, vector_loop};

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
        DType::U8 => vector_loop::<Integers<u8, OP>>,
        DType::U16 => vector_loop::<Integers<u16, OP>>,
        DType::U32 => vector_loop::<Integers<u32, OP>>,
        DType::U64 => vector_loop::<Integers<u64, OP>>,
        DType::I8 => vector_loop::<Integers<i8, OP>>,
        DType::I16 => vector_loop::<Integers<i16, OP>>,
        DType::I32 => vector_loop::<Integers<i32, OP>>,
        DType::I64 => vector_loop::<Integers<i64, OP>>,
        DType::F32 => vector_loop::<Floats<f32, OP>>,
        DType::F64 => vector_loop::<Floats<f64, OP>>,
        _ => return None,
    })
}

/// A chunk that tries `$four` on each four elements, and takes them singly if it declines.
macro_rules! in_fours {
    ($four:expr) => {
        type X = T;
        type Y = T;
        type Z = ();
        type Out = T;

        #[inline(always)]
        unsafe fn chunk<const N: usize>(out: *mut T, x: *const T, y: *const T, _: *const ()) {
            let (out, x, y) = (out.cast::<[T; 4]>(), x.cast::<[T; 4]>(), y.cast::<[T; 4]>());
            for four in 0..N / 4 {
                // SAFETY: these elements lie in the chunk, and the caller has AVX2 and FMA.
                unsafe {
                    match $four(*x.add(four), *y.add(four)) {
                        Some(results) => *out.add(four) = results,
                        None => singly::<Self>(out.add(four), x.add(four), y.add(four)),
                    }
                }
            }
        }
    };
}

#[inline(never)]
unsafe fn singly<K: Kernel<Z = ()>>(out: *mut [K::Out; 4], x: *const [K::X; 4], y: *const [K::Y; 4]) {
    for lane in 0..4 {
        // SAFETY: the caller vouches for the three arrays.
        unsafe { (*out)[lane] = K::element((*x)[lane], (*y)[lane], ()) };
    }
}

#[inline(always)]
fn cast_four<From: Element, To: Element>([a, b, c, d]: [From; 4]) -> [To; 4] {
    [a.cast(), b.cast(), c.cast(), d.cast()]
}

struct Integers<T, const OP: u8>(PhantomData<T>);

impl<T: Integer, const OP: u8> Kernel for Integers<T, OP> {
    in_fours!(four_integers::<T, OP>);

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
unsafe fn four_integers<T: Integer, const OP: u8>(x: [T; 4], y: [T; 4]) -> Option<[T; 4]> {
    // SAFETY: the caller vouches for AVX2 and FMA, and a vector is four integers.
    unsafe {
        let [x, y] = transmute::<[[i64; 4]; 2], [__m256i; 2]>([cast_four(x), cast_four(y)]);
        let mut awkward = _mm256_cmpeq_epi64(y, _mm256_setzero_si256());
        if size_of::<T>() == 8 {
            let bias = _mm256_set1_epi64x(if T::SIGNED { 1 << 49 } else { 0 });
            let either = _mm256_or_si256(_mm256_add_epi64(x, bias), _mm256_add_epi64(y, bias));
            awkward = _mm256_or_si256(awkward, _mm256_srli_epi64::<50>(either));
        } else if T::SIGNED && OP == FLOOR_DIVIDE {
            awkward = _mm256_or_si256(awkward, _mm256_cmpeq_epi64(x, _mm256_set1_epi64x(T::LOWEST.cast())));
        }
        if _mm256_testz_si256(awkward, awkward) == 0 {
            return None;
        }
        let (x, y) = (small_to_double(x), small_to_double(y));
        let ratio = _mm256_div_pd(x, y);
        let quotient = if OP == FMOD { _mm256_round_pd::<_MM_FROUND_TRUNC>(ratio) } else { _mm256_floor_pd(ratio) };
        let result = if OP == FLOOR_DIVIDE { quotient } else { _mm256_fnmadd_pd(quotient, y, x) };
        Some(cast_four(transmute::<__m256i, [i64; 4]>(whole_to_long(result))))
    }
}

struct Floats<T, const OP: u8>(PhantomData<T>);

impl<T: Real, const OP: u8> Kernel for Floats<T, OP> {
    in_fours!(four_floats::<T, OP>);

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
unsafe fn four_floats<T: Real, const OP: u8>(x: [T; 4], y: [T; 4]) -> Option<[T; 4]> {
    // Powers of two: within `reach` of one nothing underflows, and up to `gap` the quotient is exact in `T`.
    let (reach, gap): (i64, i64) = if size_of::<T>() == 4 { (50, 19) } else { (400, 48) };
    // SAFETY: the caller vouches for AVX2 and FMA, and a vector is four doubles.
    unsafe {
        let [x, y] = transmute::<[[f64; 4]; 2], [__m256d; 2]>([cast_four(x), cast_four(y)]);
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
            return None;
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
        Some(cast_four(transmute::<__m256d, [f64; 4]>(result)))
    }
}
