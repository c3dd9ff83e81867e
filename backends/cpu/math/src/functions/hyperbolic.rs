//! `sinh`, `cosh` and `tanh` from one exponential, and their inverses from one `log1p`, in forms that do not cancel
//! near a zero of the function.

use super::exp::{EXP_NORMAL_LIMIT, expm1_in_range, scaled_exp};
use super::log::log1p_in_range;
use crate::driver::Evaluated;
use crate::simd::{Element, HUGE, Registers, Vector};

#[inline(always)]
pub fn sinh<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(EXP_NORMAL_LIMIT);
    let e = expm1_in_range(x.abs().without(rare));
    (((e + e / (e + 1.0)) * 0.5) | x.sign(), rare)
}

#[inline(always)]
pub fn cosh<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.abs().above(EXP_NORMAL_LIMIT);
    let e = scaled_exp(x.abs().without(rare)).normal();
    (e.mul_add(0.5, Vector::splat(0.5) / e), rare)
}

#[inline(always)]
pub fn tanh<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(f64::INFINITY);
    // Beyond 20 the result rounds to 1.
    let magnitude = x.abs().without(rare).min(20.0);
    let e = expm1_in_range(magnitude + magnitude);
    ((e / (e + 2.0)) | x.sign(), rare)
}

#[inline(always)]
pub fn arcsinh<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(HUGE);
    let magnitude = x.abs().without(rare);
    let ratio = magnitude / (magnitude.mul_add(magnitude, 1.0).sqrt() + 1.0);
    (log1p_in_range(magnitude.mul_add(ratio, magnitude)) | x.sign(), rare)
}

#[inline(always)]
pub fn arccosh<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_sign_negative() | x.below(1.0) | x.above(HUGE);
    let x = x.without(rare);
    (log1p_in_range(x - 1.0 + x.mul_sub(x, 1.0).sqrt()), rare)
}

#[inline(always)]
pub fn arctanh<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    // 1 is this function's pole, so rare lanes become 0.
    let rare = x.is_tiny_or_beyond(1.0) | (x.abs() ^ 1.0).is_zero();
    let magnitude = rare.select(0.0, x.abs()).opaque();
    let twice = magnitude + magnitude;
    let ratio = magnitude / (Vector::splat(1.0) - magnitude);
    ((log1p_in_range(twice.mul_add(ratio, twice)) * 0.5) | x.sign(), rare)
}
