//! Float16, which is computed in float32 and rounded.

use super::{Element, Float, Real, f16, truncate};
use crate::{DType, Flags};

const SIGN: u16 = 0x8000;
const INFINITY: u16 = 0x7c00;
/// The difference between the exponent biases, in float32's exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal float16, as a float32.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);
/// How many more fraction bits float32 has.
const EXTRA_BITS: u32 = 13;

/// Narrows so that a second rounding, to float16, gives what rounding once would: any lost bits set the last bit kept.
#[inline(always)]
pub fn round_to_odd(value: f64) -> f32 {
    const LOST: u64 = (1 << 29) - 1;
    let bits = value.to_bits();
    f64::from_bits((bits | ((bits & LOST) + LOST)) & !LOST) as f32
}

impl Float for f16 {
    type Wide = f32;
    type Bits = u16;

    /// Written without branches, so that loops over it vectorise.
    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let magnitude = bits & u32::from(!SIGN);
        let normal = (magnitude << EXTRA_BITS) + REBIAS;
        let subnormal = (f32::from_bits(normal + (1 << 23)) - f32::from_bits(LEAST_NORMAL)).to_bits();
        let finite = if magnitude < 0x0400 { subnormal } else { normal };
        let widened = if magnitude >= u32::from(INFINITY) { normal + REBIAS } else { finite };
        f32::from_bits(widened | (bits & u32::from(SIGN)) << 16)
    }

    #[inline]
    fn narrow(wide: f32) -> f16 {
        let sign = (wide.to_bits() >> 16) as u16 & SIGN;
        let magnitude = wide.abs().to_bits();
        let narrowed = if magnitude >= 65520f32.to_bits() {
            if magnitude < f32::INFINITY.to_bits() {
                Flags::OVERFLOW.raise();
            }
            let is_nan = magnitude > f32::INFINITY.to_bits();
            if is_nan { (magnitude >> EXTRA_BITS) as u16 & !SIGN | 0x0200 } else { INFINITY }
        } else if magnitude >= LEAST_NORMAL {
            let just_under_half = (1 << (EXTRA_BITS - 1)) - 1;
            ((magnitude - REBIAS + just_under_half + (magnitude >> EXTRA_BITS & 1)) >> EXTRA_BITS) as u16
        } else {
            // Float32 has float16's subnormal spacing just above a half, so the addition does the rounding.
            let rounded = f32::from_bits(magnitude) + 0.5;
            if (rounded - 0.5).to_bits() != magnitude {
                Flags::UNDERFLOW.raise();
            }
            (rounded.to_bits() - 0.5f32.to_bits()) as u16
        };
        f16::from_bits(sign | narrowed)
    }

    #[inline(always)]
    fn next_after(self, toward: f16) -> f16 {
        if self.is_nan() || toward.is_nan() {
            return f16::NAN;
        }
        if self == toward {
            return self;
        }
        let next = f16::from_bits(match self.to_bits() {
            0 | SIGN => toward.to_bits() & SIGN | 1,
            bits if (self < toward) == self.is_sign_positive() => bits + 1,
            bits => bits - 1,
        });
        if next.is_infinite() {
            Flags::OVERFLOW.raise();
        }
        next
    }

    /// The step upward, unlike that of the wider floats.
    #[inline(always)]
    fn spacing(self) -> f16 {
        if !self.is_finite() {
            Flags::INVALID.raise();
            return f16::NAN;
        }
        f16::narrow(self.next_after(f16::INFINITY).widen() - self.widen())
    }
}

impl Element for f16 {
    const DTYPE: DType = DType::F16;
    const ZERO: f16 = f16::ZERO;
    const NEUTRAL: f16 = f16::NEG_ZERO;
    const ONE: f16 = f16::ONE;
    const LOWEST: f16 = f16::NEG_INFINITY;
    const HIGHEST: f16 = f16::INFINITY;

    #[inline(always)]
    fn plus(self, other: f16) -> f16 {
        f16::narrow(self.widen() + other.widen())
    }

    #[inline(always)]
    fn times(self, other: f16) -> f16 {
        f16::narrow(self.widen() * other.widen())
    }

    #[inline(always)]
    fn equals(self, other: f16) -> bool {
        !self.is_nan() & (rank(self) == rank(other))
    }

    #[inline(always)]
    fn less(self, other: f16) -> bool {
        !self.is_nan() & !other.is_nan() & (rank(self) < rank(other))
    }

    #[inline(always)]
    fn less_equal(self, other: f16) -> bool {
        !self.is_nan() & !other.is_nan() & (rank(self) <= rank(other))
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        f16::is_nan(self)
    }

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        // NumPy has no vector loop for this cast, so infinities and NaN go through int64.
        if To::DTYPE == DType::U32 { To::of_i64(truncate::to_i64(self.widen())) } else { To::of_real(self.widen()) }
    }

    // Float32 holds every integer that does not overflow float16, so these round once.
    #[inline(always)]
    fn of_i64(value: i64) -> f16 {
        f16::narrow(value as f32)
    }

    #[inline(always)]
    fn of_u64(value: u64) -> f16 {
        f16::narrow(value as f32)
    }

    #[inline(always)]
    fn of_real<R: Real>(value: R) -> f16 {
        f16::narrow(if size_of::<R>() == 4 { value.to_f32() } else { round_to_odd(value.to_f64()) })
    }
}

/// An integer that orders as the number does, with both zeros alike.
#[inline(always)]
fn rank(value: f16) -> i16 {
    let magnitude = (value.to_bits() & !SIGN) as i16;
    if value.is_sign_negative() { -magnitude } else { magnitude }
}
