//! The registers of NEON, which every AArch64 processor has.

use std::arch::{aarch64::*, asm};
use std::mem::transmute;

use super::{Element, Lanewise, Register, Registers};

pub type Neon = uint32x4_t;

/// Each line has an operation's function for `f32` and for `f64`.
macro_rules! lanewise {
    ($($name:ident($($other:ident),*) = $single:expr, $double:expr;)*) => {
        impl Lanewise for Neon {$(
            #[inline(always)]
            fn $name<T: Element>(self $(, $other: Self)*) -> Self {
                // SAFETY: NEON is part of AArch64; the casts are between types of one size.
                #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute, clippy::redundant_closure_call)]
                unsafe {
                    if T::IS_DOUBLE {
                        transmute($double(transmute(self) $(, transmute($other))*))
                    } else {
                        transmute($single(transmute(self) $(, transmute($other))*))
                    }
                }
            }
        )*}
    };
}

lanewise! {
    add(b) = vaddq_f32, vaddq_f64;
    sub(b) = vsubq_f32, vsubq_f64;
    mul(b) = vmulq_f32, vmulq_f64;
    div(b) = vdivq_f32, vdivq_f64;
    bitand(b) = vandq_u32, vandq_u64;
    bitor(b) = vorrq_u32, vorrq_u64;
    bitxor(b) = veorq_u32, veorq_u64;
    not_and(b) = |a, b| vbicq_u32(b, a), |a, b| vbicq_u64(b, a);
    mul_add(b, c) = |a, b, c| vfmaq_f32(c, a, b), |a, b, c| vfmaq_f64(c, a, b);
    mul_sub(b, c) = |a, b, c| vfmaq_f32(vnegq_f32(c), a, b), |a, b, c| vfmaq_f64(vnegq_f64(c), a, b);
    neg_mul_add(b, c) = |a, b, c| vfmsq_f32(c, a, b), |a, b, c| vfmsq_f64(c, a, b);
    // NEON's own minimum and maximum differ from x86's for NaN and for zeros of both signs.
    min(b) = |a, b| vbslq_f32(vcltq_f32(a, b), a, b), |a, b| vbslq_f64(vcltq_f64(a, b), a, b);
    max(b) = |a, b| vbslq_f32(vcgtq_f32(a, b), a, b), |a, b| vbslq_f64(vcgtq_f64(a, b), a, b);
    sqrt() = vsqrtq_f32, vsqrtq_f64;
    round() = vrndnq_f32, vrndnq_f64;
    floor() = vrndmq_f32, vrndmq_f64;
    add_bits(b) = vaddq_u32, vaddq_u64;
    sub_bits(b) = vsubq_u32, vsubq_u64;
    shift_to_exponent() = vshlq_n_u32::<23>, vshlq_n_u64::<52>;
    shift_from_exponent() = vshrq_n_u32::<23>, vshrq_n_u64::<52>;
    lowest_bit_as_sign() = vshlq_n_u32::<31>, vshlq_n_u64::<63>;
    second_bit_to_sign() = vshlq_n_u32::<30>, vshlq_n_u64::<62>;
    differs_from(b) = |a, b| vmvnq_u32(vceqq_f32(a, b)), |a, b| vmvnq_u32(vreinterpretq_u32_u64(vceqq_f64(a, b)));
    replace_where(b, signs) = |a, b, signs| vbslq_u32(vcltzq_s32(signs), b, a),
        |a, b, signs| vbslq_u64(vcltzq_s64(signs), b, a);
    even_lanes(b) = vuzp1q_u32, vuzp1q_u64;
    odd_lanes(b) = vuzp2q_u32, vuzp2q_u64;
    interleave_low(b) = vzip1q_u32, vzip1q_u64;
    interleave_high(b) = vzip2q_u32, vzip2q_u64;
    opaque() = hide, hide;
}

#[inline(always)]
fn hide(mut register: Neon) -> Neon {
    // SAFETY: the assembly is empty.
    unsafe { asm!("/* {0:v} */", inout(vreg) register, options(nomem, nostack, preserves_flags)) };
    register
}

impl Registers for Neon {
    #[inline(always)]
    fn from_bits<T: Element>(bits: u64) -> Self {
        // SAFETY: NEON is part of AArch64.
        unsafe { if T::IS_DOUBLE { vreinterpretq_u32_u64(vdupq_n_u64(bits)) } else { vdupq_n_u32(bits as u32) } }
    }

    #[inline(always)]
    fn signs<T: Element>(self) -> u64 {
        // What each 32-bit word's sign adds to the result. That of a `f64` is in its upper word.
        let weights: [u32; 4] = if T::IS_DOUBLE { [0, 1, 0, 2] } else { [1, 2, 4, 8] };
        // SAFETY: NEON is part of AArch64, and the array fills a register.
        unsafe { vaddvq_u32(vandq_u32(vcltzq_s32(vreinterpretq_s32_u32(self)), vld1q_u32(weights.as_ptr()))).into() }
    }

    #[inline(always)]
    fn widen(self) -> (Self, Self) {
        // SAFETY: NEON is part of AArch64.
        unsafe {
            let register = vreinterpretq_f32_u32(self);
            let (low, high) = (vcvt_f64_f32(vget_low_f32(register)), vcvt_high_f64_f32(register));
            (vreinterpretq_u32_f64(low), vreinterpretq_u32_f64(high))
        }
    }

    #[inline(always)]
    fn narrow(low: Self, high: Self) -> Self {
        // SAFETY: NEON is part of AArch64.
        unsafe {
            let low = vcvt_f32_f64(vreinterpretq_f64_u32(low));
            vreinterpretq_u32_f32(vcvt_high_f32_f64(low, vreinterpretq_f64_u32(high)))
        }
    }
}

impl Register for Neon {
    fn is_detected() -> bool {
        cfg!(target_endian = "little")
    }

    #[inline(never)]
    unsafe fn enable<Output>(work: impl FnOnce() -> Output) -> Output {
        work()
    }

    #[inline(always)]
    unsafe fn load_first(source: *const i32, words: usize, mut padding: Self) -> Self {
        for word in (0..3).filter(|&word| word < words) {
            // SAFETY: the caller vouches for this word, and a register is an array of four.
            unsafe { (&raw mut padding).cast::<i32>().add(word).write(source.add(word).read()) };
        }
        padding
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut i32, words: usize) {
        for word in (0..3).filter(|&word| word < words) {
            // SAFETY: as in `load_first`.
            unsafe { target.add(word).write((&raw const self).cast::<i32>().add(word).read()) };
        }
    }
}
