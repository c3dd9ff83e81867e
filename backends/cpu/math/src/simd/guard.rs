//! Keeps arguments that would raise a spurious flag, or need special treatment, out of the vector arithmetic.

use super::{Constant, Element, Mask, Operand, Registers, Vector, constant};

/// Magnitudes from `TINY` to `HUGE` can be cubed without leaving the normal range.
pub const TINY: Constant = constant(power_of_two(-40), power_of_two(-200));
pub const HUGE: Constant = constant(power_of_two(40), power_of_two(200));

pub const MIN_NORMAL: Constant = constant(f32::MIN_POSITIVE as f64, f64::MIN_POSITIVE);
pub const MAX_FINITE: Constant = constant(f32::MAX as f64, f64::MAX);

pub const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl<T: Element, R: Registers> Vector<T, R> {
    /// NaN, larger in magnitude than `limit`, or nonzero and smaller than [`TINY`].
    #[inline(always)]
    pub fn is_tiny_or_beyond(self, limit: impl Operand<T, R>) -> Mask<T, R> {
        let magnitude = self.abs();
        magnitude.above(limit) | magnitude.below(TINY).and_not(magnitude.is_zero())
    }

    /// Negative, zero, subnormal, infinite or NaN.
    #[inline(always)]
    pub fn is_not_positive_normal(self) -> Mask<T, R> {
        self.is_sign_negative() | self.below(MIN_NORMAL) | self.above(MAX_FINITE)
    }

    /// Replaces the `rare` lanes by 1, which every function accepts.
    #[inline(always)]
    pub fn without(self, rare: Mask<T, R>) -> Self {
        if rare.any() { rare.select(1.0, self).opaque() } else { self }
    }
}
