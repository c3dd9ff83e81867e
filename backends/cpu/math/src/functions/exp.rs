//! `exp`, `exp2` and `expm1`: write `x = k ln 2 + r`, approximate at `r`, and scale by `2^k`.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{EXP, EXP2, EXPM1};
use crate::driver::Evaluated;
use crate::simd::{Constant, Element, MAX_FINITE, MIN_NORMAL, Mask, ROUNDER, Registers, Vector, constant};

/// What `LN_2` loses when it is rounded to the element type.
pub const LN_2_LOW: Constant = constant(-1.9046542e-9, 2.3190468138462996e-17);
/// Up to this magnitude `exp(x) / 2` is a normal number.
pub const EXP_NORMAL_LIMIT: Constant = constant(86.0, 707.0);
/// At this magnitude `exp` has certainly overflowed or reached zero.
const EXP_SATURATED: Constant = constant(110.0, 750.0);
const EXP2_NORMAL_LIMIT: Constant = constant(125.0, 1021.0);
const EXP2_SATURATED: Constant = constant(160.0, 1080.0);

/// `fraction * 2^k`, with `fraction` near 1.
pub struct Scaled<T, R> {
    pub fraction: Vector<T, R>,
    /// `k + ROUNDER`.
    pub rounded: Vector<T, R>,
}

impl<T: Element, R: Registers> Scaled<T, R> {
    /// The value, which must be a normal number.
    #[inline(always)]
    pub fn normal(self) -> Vector<T, R> {
        self.fraction.add_bits(self.rounded.shift_to_exponent())
    }

    /// The value, by a multiplication that overflows or underflows when it should.
    #[inline(always)]
    fn saturating(self) -> Vector<T, R> {
        let half = (self.rounded - ROUNDER).mul_add(0.5, ROUNDER).shift_to_exponent();
        let rest = self.rounded.shift_to_exponent().sub_bits(half);
        let value = self.fraction.add_bits(half) * rest.add_bits(1.0);
        // A subnormal product can be exact by chance, which sets no flag; its square always underflows.
        let subnormal = (value.below(MIN_NORMAL) & self.fraction.differs_from(Vector::splat(1.0))).select(value, 0.0);
        let subnormal = subnormal.opaque();
        (subnormal * subnormal).opaque();
        value
    }
}

/// `x = k ln 2 + high + low`, where `high` is exact.
pub struct Reduced<T, R> {
    /// `k + ROUNDER`.
    pub rounded: Vector<T, R>,
    pub high: Vector<T, R>,
    pub low: Vector<T, R>,
}

#[inline(always)]
pub fn reduce<T: Element, R: Registers>(x: Vector<T, R>) -> Reduced<T, R> {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    Reduced { rounded, high: k.neg_mul_add(LN_2, x), low: k * -Vector::splat(LN_2_LOW) }
}

#[inline(always)]
pub fn scaled_exp<T: Element, R: Registers>(x: Vector<T, R>) -> Scaled<T, R> {
    let Reduced { rounded, high, .. } = reduce(x);
    let r = (rounded - ROUNDER).neg_mul_add(LN_2_LOW, high);
    Scaled { fraction: r.polynomial(EXP.get::<T>()).mul_add(r, 1.0).mul_add(r, 1.0), rounded }
}

#[inline(always)]
fn scaled_exp2<T: Element, R: Registers>(x: Vector<T, R>) -> Scaled<T, R> {
    let rounded = x + ROUNDER;
    let r = x - (rounded - ROUNDER);
    Scaled { fraction: r.polynomial(EXP2.get::<T>()).mul_add(r, 1.0), rounded }
}

/// `exp(x) - 1` for `x` that is not tiny and within [`EXP_NORMAL_LIMIT`]. Both zeros give +0.
#[inline(always)]
pub fn expm1_in_range<T: Element, R: Registers>(x: Vector<T, R>) -> Vector<T, R> {
    let Reduced { rounded, high, low } = reduce(x);
    let r = high + low;
    let tail = (r * r).mul_add(r.polynomial(EXPM1.get::<T>()), low);
    let scale = rounded.shift_to_exponent().add_bits(1.0);
    scale.mul_add(tail, scale.mul_add(high, scale - 1.0))
}

/// Masked scores and Gaussian tails make underflow common, so it is handled in vector code, and so is -inf.
macro_rules! exponential {
    ($name:ident, $function:ident, $normal_limit:expr, $saturated:expr) => {
        #[inline(always)]
        pub fn $name<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
            let magnitude = x.abs();
            if !magnitude.above($normal_limit).any() {
                return ($function(x).normal(), Mask::none());
            }
            let not_finite = magnitude.above(MAX_FINITE);
            let minus_infinity = (not_finite & x.is_sign_negative()).and_not(magnitude.above(f64::INFINITY));
            let clamped = not_finite.select(0.0, magnitude).opaque().min($saturated) | x.sign();
            (not_finite.select(0.0, $function(clamped).saturating()), not_finite.and_not(minus_infinity))
        }
    };
}

exponential!(exp, scaled_exp, EXP_NORMAL_LIMIT, EXP_SATURATED);
exponential!(exp2, scaled_exp2, EXP2_NORMAL_LIMIT, EXP2_SATURATED);

#[inline(always)]
pub fn expm1<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(f64::INFINITY) | x.above(EXP_NORMAL_LIMIT).and_not(x.is_sign_negative());
    // Below -40 the result rounds to -1.
    let x = x.without(rare).max(-40.0);
    (expm1_in_range(x) | x.sign(), rare)
}
