//! Logarithms: write `x = 2^k (1 + f)` with `1 + f` between √½ and √2, and use `ln(1 + f) = 2 atanh(f / (2 + f))`.
//! One division costs less than the table look-ups or the longer polynomial that would replace it.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::coefficients::LOG;
use super::exp::LN_2_LOW;
use crate::driver::Evaluated;
use crate::simd::{Constant, Element, HUGE, ROUNDER, Registers, Vector, constant};

// What each constant loses when it is rounded to the element type.
const LOG2_E_LOW: Constant = constant(1.925963e-8, 2.0355273740931033e-17);
const LOG10_E_LOW: Constant = constant(-1.010305e-8, 1.098319650216765e-17);
const LOG10_2_LOW: Constant = constant(-1.4320989e-8, -2.8037281277851704e-18);

const EXPONENT_BIAS: Constant = constant(127.0, 1023.0);

/// `x = 2^k (1 + f)`, exactly.
pub struct Split<T, R> {
    pub k: Vector<T, R>,
    pub f: Vector<T, R>,
    /// `2^k`, if that is finite.
    scale: Vector<T, R>,
}

/// `x` must be positive and normal.
#[inline(always)]
pub fn split<T: Element, R: Registers>(x: Vector<T, R>) -> Split<T, R> {
    // The offset carries into the exponent field exactly when the significand is at least √2.
    let scale = x.add_bits(Vector::splat(1.0).sub_bits(FRAC_1_SQRT_2)) & f64::INFINITY;
    let k = (scale.shift_from_exponent() | ROUNDER) - (Vector::splat(ROUNDER) + EXPONENT_BIAS);
    Split { k, f: x.add_bits(1.0).sub_bits(scale) - 1.0, scale }
}

/// `(s, t)` such that `ln(1 + f) = f - s t`. The product is small, so its rounding errors matter little.
#[inline(always)]
fn correction<T: Element, R: Registers>(f: Vector<T, R>) -> (Vector<T, R>, Vector<T, R>) {
    let s = f / (f + 2.0);
    let square = s * s;
    (s, square.neg_mul_add(square.polynomial(LOG.get::<T>()), f))
}

/// `ln(2^k (1 + f))`.
#[inline(always)]
fn natural<T: Element, R: Registers>(k: Vector<T, R>, f: Vector<T, R>) -> Vector<T, R> {
    let (s, t) = correction(f);
    k.mul_add(LN_2, f + s.neg_mul_add(t, k * LN_2_LOW))
}

#[inline(always)]
pub fn log<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_not_positive_normal();
    let Split { k, f, .. } = split(x.without(rare));
    (natural(k, f), rare)
}

#[inline(always)]
pub fn log2<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_not_positive_normal();
    let Split { k, f, .. } = split(x.without(rare));
    let (s, t) = correction(f);
    (k + f.mul_add(LOG2_E, (s * t).neg_mul_add(LOG2_E, f * LOG2_E_LOW)), rare)
}

#[inline(always)]
pub fn log10<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_not_positive_normal();
    let Split { k, f, .. } = split(x.without(rare));
    let (s, t) = correction(f);
    let low = (s * t).neg_mul_add(LOG10_E, f.mul_add(LOG10_E_LOW, k * LOG10_2_LOW));
    // The largest term goes in last and is rounded once, which makes powers of ten exact.
    (k.mul_add(LOG10_2, f.mul_add(LOG10_E, low)), rare)
}

/// `ln(1 + x)` for `x` above -1 that is neither tiny nor near overflow. Both zeros give +0.
#[inline(always)]
pub fn log1p_in_range<T: Element, R: Registers>(x: Vector<T, R>) -> Vector<T, R> {
    let Split { k, scale, .. } = split(x + 1.0);
    // `f` is formed from `x` itself, because `x + 1` has lost its low bits.
    let inverse_scale = Vector::splat(1.0).add_bits(1.0).sub_bits(scale);
    natural(k, x.mul_add(inverse_scale, inverse_scale - 1.0))
}

#[inline(always)]
pub fn log1p<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(HUGE) | x.is_sign_negative().and_not(x.abs().below(1.0));
    let x = x.without(rare);
    (log1p_in_range(x) | x.sign(), rare)
}
