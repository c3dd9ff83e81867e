//! Floats to integers, as x86-64 converts them: NaN and values out of range raise `INVALID` and give the least
//! signed integer.

use super::{Element, Real};

macro_rules! signed {
    ($name:ident, $float:ty, $integer:ty, $load:ident, $convert:ident) => {
        #[inline(always)]
        fn $name(value: $float) -> $integer {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: SSE2 is part of x86-64.
            unsafe {
                std::arch::x86_64::$convert(std::arch::x86_64::$load(value))
            }
            #[cfg(not(target_arch = "x86_64"))]
            {
                let least = <$integer>::MIN as $float;
                if (least..-least).contains(&value.trunc()) {
                    return value as $integer;
                }
                crate::Flags::INVALID.raise();
                <$integer>::MIN
            }
        }
    };
}

signed!(single_to_i32, f32, i32, _mm_set_ss, _mm_cvttss_si32);
signed!(single_to_i64, f32, i64, _mm_set_ss, _mm_cvttss_si64);
signed!(double_to_i32, f64, i32, _mm_set_sd, _mm_cvttsd_si32);
signed!(double_to_i64, f64, i64, _mm_set_sd, _mm_cvttsd_si64);

#[inline(always)]
pub fn to_i32<R: Real>(value: R) -> i32 {
    if size_of::<R>() == 4 { single_to_i32(value.to_f32()) } else { double_to_i32(value.to_f64()) }
}

#[inline(always)]
pub fn to_i64<R: Real>(value: R) -> i64 {
    if size_of::<R>() == 4 { single_to_i64(value.to_f32()) } else { double_to_i64(value.to_f64()) }
}

/// Moves the upper half of an unsigned range down into the signed one, and tells whether it did.
#[inline(always)]
fn lower<R: Real>(value: R, half_range: u64) -> (R, bool) {
    let half_range = R::of_u64(half_range);
    let upper = value >= half_range;
    (value - if upper { half_range } else { R::ZERO }, upper)
}

/// Out of range this is what NumPy's vector loop gives; its loop for the last few elements gives something else.
#[inline(always)]
pub fn to_u32<R: Real>(value: R) -> u32 {
    let (lowered, upper) = lower(value, 1 << 31);
    to_i32(lowered).cast::<u32>() ^ u32::from(upper) << 31
}

#[inline(always)]
pub fn to_u64<R: Real>(value: R) -> u64 {
    let (lowered, upper) = lower(value, 1 << 63);
    to_i64(lowered).cast::<u64>() ^ u64::from(upper) << 63
}
