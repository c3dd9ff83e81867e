//! The registers of AVX2 and AVX-512.

use std::arch::{asm, x86_64::*};
use std::mem::transmute;

use super::{Element, Lanewise, Register, Registers};

pub type Avx2 = __m256i;
pub type Avx512 = __m512i;

/// Applies one of two intrinsics, chosen by element type.
macro_rules! by_type {
    ($single:expr, $double:expr; $($argument:expr),+) => {{
        // SAFETY: the register shows that the instructions exist; the casts are between types of one size.
        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
        unsafe {
            if T::IS_DOUBLE {
                transmute($double($(transmute($argument)),+))
            } else {
                transmute($single($(transmute($argument)),+))
            }
        }
    }};
}

macro_rules! lanewise {
    ($($name:ident($($other:ident),*) = $single:expr, $double:expr, $wide_single:expr, $wide_double:expr;)*) => {
        impl Lanewise for __m256i {$(
            #[inline(always)]
            fn $name<T: Element>(self $(, $other: Self)*) -> Self {
                by_type!($single, $double; self $(, $other)*)
            }
        )*}

        impl Lanewise for __m512i {$(
            #[inline(always)]
            fn $name<T: Element>(self $(, $other: Self)*) -> Self {
                by_type!($wide_single, $wide_double; self $(, $other)*)
            }
        )*}
    };
}

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
const EVEN: i32 = 0b10_00_10_00;
const ODD: i32 = 0b11_01_11_01;

lanewise! {
    add(b) = _mm256_add_ps, _mm256_add_pd, _mm512_add_ps, _mm512_add_pd;
    sub(b) = _mm256_sub_ps, _mm256_sub_pd, _mm512_sub_ps, _mm512_sub_pd;
    mul(b) = _mm256_mul_ps, _mm256_mul_pd, _mm512_mul_ps, _mm512_mul_pd;
    div(b) = _mm256_div_ps, _mm256_div_pd, _mm512_div_ps, _mm512_div_pd;
    bitand(b) = _mm256_and_ps, _mm256_and_pd, _mm512_and_ps, _mm512_and_pd;
    bitor(b) = _mm256_or_ps, _mm256_or_pd, _mm512_or_ps, _mm512_or_pd;
    bitxor(b) = _mm256_xor_ps, _mm256_xor_pd, _mm512_xor_ps, _mm512_xor_pd;
    not_and(b) = _mm256_andnot_ps, _mm256_andnot_pd, _mm512_andnot_ps, _mm512_andnot_pd;
    mul_add(b, c) = _mm256_fmadd_ps, _mm256_fmadd_pd, _mm512_fmadd_ps, _mm512_fmadd_pd;
    mul_sub(b, c) = _mm256_fmsub_ps, _mm256_fmsub_pd, _mm512_fmsub_ps, _mm512_fmsub_pd;
    neg_mul_add(b, c) = _mm256_fnmadd_ps, _mm256_fnmadd_pd, _mm512_fnmadd_ps, _mm512_fnmadd_pd;
    min(b) = _mm256_min_ps, _mm256_min_pd, _mm512_min_ps, _mm512_min_pd;
    max(b) = _mm256_max_ps, _mm256_max_pd, _mm512_max_ps, _mm512_max_pd;
    sqrt() = _mm256_sqrt_ps, _mm256_sqrt_pd, _mm512_sqrt_ps, _mm512_sqrt_pd;
    round() = _mm256_round_ps::<NEAREST>, _mm256_round_pd::<NEAREST>,
        _mm512_roundscale_ps::<NEAREST>, _mm512_roundscale_pd::<NEAREST>;
    add_bits(b) = _mm256_add_epi32, _mm256_add_epi64, _mm512_add_epi32, _mm512_add_epi64;
    sub_bits(b) = _mm256_sub_epi32, _mm256_sub_epi64, _mm512_sub_epi32, _mm512_sub_epi64;
    shift_to_exponent() = _mm256_slli_epi32::<23>, _mm256_slli_epi64::<52>,
        _mm512_slli_epi32::<23>, _mm512_slli_epi64::<52>;
    shift_from_exponent() = _mm256_srli_epi32::<23>, _mm256_srli_epi64::<52>,
        _mm512_srli_epi32::<23>, _mm512_srli_epi64::<52>;
    lowest_bit_as_sign() = _mm256_slli_epi32::<31>, _mm256_slli_epi64::<63>,
        _mm512_slli_epi32::<31>, _mm512_slli_epi64::<63>;
    second_bit_to_sign() = _mm256_slli_epi32::<30>, _mm256_slli_epi64::<62>,
        _mm512_slli_epi32::<30>, _mm512_slli_epi64::<62>;
    differs_from(b) = _mm256_cmp_ps::<_CMP_NEQ_UQ>, _mm256_cmp_pd::<_CMP_NEQ_UQ>, differs_ps, differs_pd;
    replace_where(b, signs) = _mm256_blendv_ps, _mm256_blendv_pd, blendv_ps, blendv_pd;
    floor() = _mm256_round_ps::<DOWN>, _mm256_round_pd::<DOWN>,
        _mm512_roundscale_ps::<DOWN>, _mm512_roundscale_pd::<DOWN>;
    even_lanes(b) = _mm256_shuffle_ps::<EVEN>, _mm256_unpacklo_pd, _mm512_shuffle_ps::<EVEN>, _mm512_unpacklo_pd;
    odd_lanes(b) = _mm256_shuffle_ps::<ODD>, _mm256_unpackhi_pd, _mm512_shuffle_ps::<ODD>, _mm512_unpackhi_pd;
    interleave_low(b) = _mm256_unpacklo_ps, _mm256_unpacklo_pd, _mm512_unpacklo_ps, _mm512_unpacklo_pd;
    interleave_high(b) = _mm256_unpackhi_ps, _mm256_unpackhi_pd, _mm512_unpackhi_ps, _mm512_unpackhi_pd;
    opaque() = hide_256, hide_256, hide_512, hide_512;
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn hide_256(mut register: __m256i) -> __m256i {
    // SAFETY: the assembly is empty.
    unsafe { asm!("/* {0} */", inout(ymm_reg) register, options(nomem, nostack, preserves_flags)) };
    register
}

#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn hide_512(mut register: __m512i) -> __m512i {
    // SAFETY: the assembly is empty.
    unsafe { asm!("/* {0} */", inout(zmm_reg) register, options(nomem, nostack, preserves_flags)) };
    register
}

/// AVX-512 compares into mask registers and selects by them, where AVX2 uses the lanes' signs.
macro_rules! through_mask_registers {
    ($vector:ty, $differs:ident = $compare:ident, $spread:ident; $blendv:ident = $signs:ident, $blend:ident) => {
        #[inline]
        #[target_feature(enable = "avx512f,avx512dq")]
        fn $differs(a: $vector, b: $vector) -> __m512i {
            $spread($compare::<_CMP_NEQ_UQ>(a, b))
        }

        #[inline]
        #[target_feature(enable = "avx512f,avx512dq")]
        fn $blendv(a: $vector, b: $vector, signs: __m512i) -> $vector {
            $blend($signs(signs), a, b)
        }
    };
}

through_mask_registers!(__m512, differs_ps = _mm512_cmp_ps_mask, _mm512_movm_epi32;
    blendv_ps = _mm512_movepi32_mask, _mm512_mask_blend_ps);
through_mask_registers!(__m512d, differs_pd = _mm512_cmp_pd_mask, _mm512_movm_epi64;
    blendv_pd = _mm512_movepi64_mask, _mm512_mask_blend_pd);

impl Registers for __m256i {
    #[inline(always)]
    fn from_bits<T: Element>(bits: u64) -> Self {
        // SAFETY: only loops that have AVX2 make these registers.
        unsafe { if T::IS_DOUBLE { _mm256_set1_epi64x(bits as i64) } else { _mm256_set1_epi32(bits as i32) } }
    }

    #[inline(always)]
    fn signs<T: Element>(self) -> u64 {
        let signs: i32 = by_type!(_mm256_movemask_ps, _mm256_movemask_pd; self);
        signs as u64
    }

    #[inline(always)]
    fn widen(self) -> (Self, Self) {
        // SAFETY: the register shows that the instructions exist.
        unsafe {
            let register = _mm256_castsi256_ps(self);
            let (low, high) = (_mm256_castps256_ps128(register), _mm256_extractf128_ps::<1>(register));
            (_mm256_castpd_si256(_mm256_cvtps_pd(low)), _mm256_castpd_si256(_mm256_cvtps_pd(high)))
        }
    }

    #[inline(always)]
    fn narrow(low: Self, high: Self) -> Self {
        // SAFETY: the registers show that the instructions exist.
        unsafe {
            let (low, high) = (_mm256_cvtpd_ps(_mm256_castsi256_pd(low)), _mm256_cvtpd_ps(_mm256_castsi256_pd(high)));
            _mm256_castps_si256(_mm256_set_m128(high, low))
        }
    }
}

/// All bits set in the first `words` 32-bit words.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn first_words(words: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(words as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
}

impl Register for __m256i {
    fn is_detected() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    #[target_feature(enable = "avx2,fma")]
    unsafe fn enable<Output>(work: impl FnOnce() -> Output) -> Output {
        work()
    }

    #[inline(always)]
    unsafe fn load_first(source: *const i32, words: usize, padding: Self) -> Self {
        // SAFETY: a masked load touches only the selected words, for which the caller vouches.
        unsafe { padding.replace_where::<f32>(_mm256_maskload_epi32(source, first_words(words)), first_words(words)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut i32, words: usize) {
        // SAFETY: a masked store touches only the selected words, for which the caller vouches.
        unsafe { _mm256_maskstore_epi32(target, first_words(words), self) }
    }
}

impl Registers for __m512i {
    #[inline(always)]
    fn from_bits<T: Element>(bits: u64) -> Self {
        // SAFETY: only loops that have AVX-512 make these registers.
        unsafe { if T::IS_DOUBLE { _mm512_set1_epi64(bits as i64) } else { _mm512_set1_epi32(bits as i32) } }
    }

    #[inline(always)]
    fn signs<T: Element>(self) -> u64 {
        // SAFETY: the register shows that the instructions exist.
        unsafe { if T::IS_DOUBLE { _mm512_movepi64_mask(self).into() } else { _mm512_movepi32_mask(self).into() } }
    }

    #[inline(always)]
    fn widen(self) -> (Self, Self) {
        // SAFETY: the register shows that the instructions exist.
        unsafe {
            let register = _mm512_castsi512_ps(self);
            let (low, high) = (_mm512_castps512_ps256(register), _mm512_extractf32x8_ps::<1>(register));
            (_mm512_castpd_si512(_mm512_cvtps_pd(low)), _mm512_castpd_si512(_mm512_cvtps_pd(high)))
        }
    }

    #[inline(always)]
    fn narrow(low: Self, high: Self) -> Self {
        // SAFETY: the registers show that the instructions exist.
        unsafe {
            let (low, high) = (_mm512_cvtpd_ps(_mm512_castsi512_pd(low)), _mm512_cvtpd_ps(_mm512_castsi512_pd(high)));
            _mm512_castps_si512(_mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high))
        }
    }
}

impl Register for __m512i {
    fn is_detected() -> bool {
        Avx2::is_detected() && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")
    }

    #[target_feature(enable = "avx512f,avx512dq")]
    unsafe fn enable<Output>(work: impl FnOnce() -> Output) -> Output {
        work()
    }

    #[inline(always)]
    unsafe fn load_first(source: *const i32, words: usize, padding: Self) -> Self {
        // SAFETY: a masked load touches only the selected words, for which the caller vouches.
        unsafe { _mm512_mask_loadu_epi32(padding, (1 << words) - 1, source) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut i32, words: usize) {
        // SAFETY: a masked store touches only the selected words, for which the caller vouches.
        unsafe { _mm512_mask_storeu_epi32(target, (1 << words) - 1, self) }
    }
}
