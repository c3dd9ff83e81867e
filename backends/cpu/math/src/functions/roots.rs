//! `cbrt` and `hypot`.

use super::log::{Split, split};
use crate::driver::Evaluated;
use crate::simd::{Element, HUGE, PerType, ROUNDER, Registers, Vector};

/// The start of the series of `(1 + f)^(-1/3)`.
const INVERSE_ROOT: [f64; 5] = [1.0, -1.0 / 3.0, 2.0 / 9.0, -14.0 / 81.0, 35.0 / 243.0];
/// The terms of it that take the guess to more than half of the precision.
const REFINING_TERMS: PerType<usize> = PerType { single: 3, double: 5 };
/// The parabola through `2^(-r/3)` at -1, 0 and 1.
const INVERSE_ROOT_OF_POWER: [f64; 3] = [1.0, -0.23311, 0.02681];

/// Takes a cube of a power of two out of the argument, refines a guess at the inverse root of the rest, and
/// corrects the root by its exact residual. Perfect cubes come out exact.
#[inline(always)]
pub fn cbrt<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let (abnormal, zero) = (x.abs().is_not_positive_normal(), x.abs().is_zero());
    let magnitude = x.abs().without(abnormal);
    let Split { k, f, .. } = split(magnitude);
    let rounded = k.mul_add(1.0 / 3.0, ROUNDER);
    let third = rounded.shift_to_exponent();
    let rest = magnitude.sub_bits(third).sub_bits(third).sub_bits(third);
    let power = (rounded - ROUNDER).neg_mul_add(3.0, k);

    let guess = f.polynomial(&INVERSE_ROOT[..4]) * power.polynomial(&INVERSE_ROOT_OF_POWER);
    let excess = (rest * guess).mul_sub(guess * guess, 1.0);
    let inverse = (guess * excess).mul_add(excess.polynomial(&INVERSE_ROOT[1..REFINING_TERMS.get::<T>()]), guess);

    let inverse_square = inverse * inverse;
    let root = rest * inverse_square;
    let square = root * root;
    let residual = root.mul_sub(root, square).neg_mul_add(root, square.neg_mul_add(root, rest));
    let root = residual.mul_add(inverse_square * (1.0 / 3.0), root);
    (zero.select(0.0, root.add_bits(third)) | x.sign(), abnormal.and_not(zero))
}

/// Directly, for arguments whose squares stay in range.
#[inline(always)]
pub fn hypot<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(HUGE) | y.is_tiny_or_beyond(HUGE);
    let (x, y) = (x.abs().without(rare), y.abs().without(rare));
    // Ordering makes the result symmetric, and leaves the rounding to the smaller square.
    let (small, large) = (x.min(y), x.max(y));
    (large.mul_add(large, small * small).sqrt(), rare)
}
