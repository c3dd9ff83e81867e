//! `cbrt`: take a cube of a power of two out of the argument, refine a guess at the inverse root of the rest, and
//! correct the root by its exact residual. Perfect cubes come out exact.

use super::driver::{Evaluated, UnaryKernel};
use super::log::{Split, split};
use super::vector::{Element, PerType, ROUNDER, Registers, Vector};

/// The start of the series of `(1 + f)^(-1/3)`.
const INVERSE_ROOT: [f64; 5] = [1.0, -1.0 / 3.0, 2.0 / 9.0, -14.0 / 81.0, 35.0 / 243.0];
/// The terms of it that take the guess to more than half of the precision.
const REFINING_TERMS: PerType<usize> = PerType { single: 3, double: 5 };
/// The parabola through `2^(-r/3)` at -1, 0 and 1.
const INVERSE_ROOT_OF_POWER: [f64; 3] = [1.0, -0.23311, 0.02681];

pub struct Cbrt;

impl UnaryKernel for Cbrt {
    const LIBM_F32: fn(f32) -> f32 = f32::cbrt;
    const LIBM_F64: fn(f64) -> f64 = f64::cbrt;

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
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
}
