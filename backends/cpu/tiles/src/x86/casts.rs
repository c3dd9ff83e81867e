//! Casts that have instructions of their own, or that are quicker in two steps.

use std::arch::x86_64::*;

use ndfuse_types::element::{Complex, Element, f16, round_to_odd};
use ndfuse_types::{DType, Flags, with_element};

use crate::MapLoop;
use crate::map::kernel::{Kernel, vector_loop};
use crate::vector::staged::cast_through;

pub fn lookup(from: DType, to: DType) -> Option<MapLoop> {
    use DType::*;
    Some(match (from, to) {
        (F16, F32) => vector_loop::<HalfToSingle>,
        (F32, F16) => vector_loop::<SingleToHalf>,
        (F64, F16) => vector_loop::<DoubleToHalf>,
        (F32, I32) => vector_loop::<SingleToInt>,
        (F64, I32) => vector_loop::<DoubleToInt>,
        (I64, F64) => vector_loop::<LongToDouble>,
        (F64, I64) => vector_loop::<DoubleToLong>,
        (F64, U32) => vector_loop::<DoubleToUnsigned>,
        (F64, U64) => vector_loop::<DoubleToUnsignedLong>,
        (F32, C64) => vector_loop::<SingleToComplex>,
        (F64, C128) => vector_loop::<DoubleToComplex>,
        (F32, U32) => cast_through::<f32, f64, u32>,
        (F32, U64) => cast_through::<f32, f64, u64>,
        (F32, U8 | I8) => cast_through::<f32, i32, u8>,
        (F32, U16 | I16) => cast_through::<f32, i32, u16>,
        (F32, I64) => cast_through::<f32, f64, i64>,
        (F64, U8 | I8) => cast_through::<f64, i32, u8>,
        (F64, U16 | I16) => cast_through::<f64, i32, u16>,
        (F16, F16 | U32) | (C128, F16) => return None,
        (F16, _) => with_element!(to, To => cast_through::<f16, f32, To>),
        (_, F16) => with_element!(from, From => cast_through::<From, f32, f16>),
        (C64 | C128, _) => return None,
        (_, C64) => with_element!(from, From => cast_through::<From, f32, Complex<f32>>),
        (_, C128) => with_element!(from, From => cast_through::<From, f64, Complex<f64>>),
        _ => return None,
    })
}

/// A cast whose chunks are made of `$lanes` elements at a time by `$vector`.
macro_rules! cast_kernel {
    ($name:ident: $from:ty => $to:ty, $lanes:literal, $vector:ident) => {
        struct $name;

        impl Kernel for $name {
            type X = $from;
            type Y = ();
            type Z = ();
            type Out = $to;

            #[inline(always)]
            fn element(x: $from, (): (), (): ()) -> $to {
                x.cast()
            }

            #[inline(always)]
            unsafe fn chunk<const N: usize>(out: *mut $to, x: *const $from, _: *const (), _: *const ()) {
                for vector in 0..N / $lanes {
                    // SAFETY: these lanes lie in the chunk, and the caller has AVX2.
                    unsafe { $vector(out.add(vector * $lanes), x.add(vector * $lanes)) };
                }
            }
        }
    };
}

cast_kernel!(HalfToSingle: f16 => f32, 8, half_to_single);
cast_kernel!(SingleToHalf: f32 => f16, 8, single_to_half);
cast_kernel!(DoubleToHalf: f64 => f16, 4, double_to_half);
cast_kernel!(SingleToInt: f32 => i32, 8, single_to_int);
cast_kernel!(DoubleToInt: f64 => i32, 4, double_to_int);
cast_kernel!(LongToDouble: i64 => f64, 4, long_to_double);
cast_kernel!(DoubleToLong: f64 => i64, 4, double_to_wide);
cast_kernel!(DoubleToUnsigned: f64 => u32, 4, double_to_wide);
cast_kernel!(DoubleToUnsignedLong: f64 => u64, 4, double_to_wide);
cast_kernel!(SingleToComplex: f32 => Complex<f32>, 4, single_to_complex);
cast_kernel!(DoubleToComplex: f64 => Complex<f64>, 2, double_to_complex);

#[inline(always)]
unsafe fn half_to_single(out: *mut f32, x: *const f16) {
    // SAFETY: the caller vouches for eight elements and for F16C.
    unsafe { _mm256_storeu_ps(out, _mm256_cvtph_ps(_mm_loadu_si128(x.cast()))) }
}

#[inline(always)]
unsafe fn round_to_half(singles: __m256) -> __m128i {
    // SAFETY: the caller vouches for AVX2 and F16C.
    unsafe {
        // The processor sees no underflow in the values that round up to the least normal number, but NumPy does.
        let leading = _mm256_and_si256(_mm256_castps_si256(singles), _mm256_set1_epi32(0x7fff_f000));
        if _mm256_movemask_epi8(_mm256_cmpeq_epi32(leading, _mm256_set1_epi32(0x387f_f000))) != 0 {
            Flags::UNDERFLOW.raise();
        }
        _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(singles)
    }
}

#[inline(always)]
unsafe fn single_to_half(out: *mut f16, x: *const f32) {
    // SAFETY: the caller vouches for eight elements and for F16C.
    unsafe { _mm_storeu_si128(out.cast(), round_to_half(_mm256_loadu_ps(x))) }
}

#[inline(always)]
unsafe fn double_to_half(out: *mut f16, x: *const f64) {
    // SAFETY: the caller vouches for four elements and for F16C.
    unsafe {
        let singles = x.cast::<[f64; 4]>().read().map(round_to_odd);
        _mm_storel_epi64(out.cast(), round_to_half(_mm256_zextps128_ps256(_mm_loadu_ps(singles.as_ptr()))));
    }
}

#[inline(always)]
unsafe fn single_to_int(out: *mut i32, x: *const f32) {
    // SAFETY: the caller vouches for eight elements and for AVX2.
    unsafe { _mm256_storeu_si256(out.cast(), _mm256_cvttps_epi32(_mm256_loadu_ps(x))) }
}

#[inline(always)]
unsafe fn double_to_int(out: *mut i32, x: *const f64) {
    // SAFETY: the caller vouches for four elements and for AVX2.
    unsafe { _mm_storeu_si128(out.cast(), _mm256_cvttpd_epi32(_mm256_loadu_pd(x))) }
}

/// Each half of the integer is put in the fraction of a power of two. Taking the powers away is exact, so only the
/// final addition rounds.
#[inline(always)]
unsafe fn long_to_double(out: *mut f64, x: *const i64) {
    const LOW: f64 = (1u64 << 52) as f64;
    /// With 2⁶³ in it, which flips the sign bit and so makes the high half unsigned.
    const HIGH: f64 = ((1u128 << 84) + (1 << 63)) as f64;
    // SAFETY: the caller vouches for four elements and for AVX2.
    unsafe {
        let x = _mm256_loadu_si256(x.cast());
        let low = _mm256_blend_epi32::<0b1010_1010>(x, _mm256_castpd_si256(_mm256_set1_pd(LOW)));
        let high = _mm256_xor_pd(_mm256_castsi256_pd(_mm256_srli_epi64::<32>(x)), _mm256_set1_pd(HIGH));
        let high = _mm256_sub_pd(high, _mm256_set1_pd(HIGH + LOW));
        _mm256_storeu_pd(out, _mm256_add_pd(high, _mm256_castsi256_pd(low)));
    }
}

/// For uint32, int64 and uint64, with the values that are too large for the short way taken singly.
#[inline(always)]
unsafe fn double_to_wide<To: Element>(out: *mut To, x: *const f64) {
    let limit = if size_of::<To>() == 4 { 1u64 << 31 } else { 1 << 51 };
    // SAFETY: the caller vouches for four elements and for AVX2.
    unsafe {
        let whole = _mm256_round_pd::<_MM_FROUND_TRUNC>(_mm256_loadu_pd(x));
        let magnitude = _mm256_andnot_pd(_mm256_set1_pd(-0.0), whole);
        if _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LT_OQ>(magnitude, _mm256_set1_pd(limit as f64))) != 0b1111 {
            (0..4).for_each(|lane| *out.add(lane) = x.add(lane).read().cast());
        } else if size_of::<To>() == 4 {
            double_to_int(out.cast(), x);
        } else {
            // Adding this leaves a whole number below 2⁵¹ in the low bits. AVX2 has no other way to 64-bit integers.
            let offset = _mm256_set1_pd((3u64 << 51) as f64);
            let bits = _mm256_castpd_si256(_mm256_add_pd(whole, offset));
            _mm256_storeu_si256(out.cast(), _mm256_sub_epi64(bits, _mm256_castpd_si256(offset)));
        }
    }
}

#[inline(always)]
unsafe fn single_to_complex(out: *mut Complex<f32>, x: *const f32) {
    // SAFETY: the caller vouches for four elements and for AVX2.
    unsafe { _mm256_storeu_si256(out.cast(), _mm256_cvtepu32_epi64(_mm_loadu_si128(x.cast()))) }
}

#[inline(always)]
unsafe fn double_to_complex(out: *mut Complex<f64>, x: *const f64) {
    // SAFETY: the caller vouches for two elements and for AVX2.
    unsafe {
        let doubled = _mm256_permute4x64_pd::<0b0101_0000>(_mm256_zextpd128_pd256(_mm_loadu_pd(x)));
        _mm256_storeu_pd(out.cast(), _mm256_blend_pd::<0b1010>(doubled, _mm256_setzero_pd()));
    }
}
