//! `arcsinh`, `arccosh` and `arctanh`, from one `log1p` in forms that do not cancel near a zero of the function.

use super::driver::{Evaluated, UnaryKernel};
use super::guard::HUGE;
use super::log::log1p;
use super::vector::{Element, Registers, Vector};

// The standard library has formulas of its own for these, whose results and flags are not libm's.
unsafe extern "C" {
    safe fn asinhf(x: f32) -> f32;
    safe fn asinh(x: f64) -> f64;
    safe fn acoshf(x: f32) -> f32;
    safe fn acosh(x: f64) -> f64;
    safe fn atanhf(x: f32) -> f32;
    safe fn atanh(x: f64) -> f64;
}

pub struct Arcsinh;

impl UnaryKernel for Arcsinh {
    const LIBM_F32: fn(f32) -> f32 = |x| asinhf(x);
    const LIBM_F64: fn(f64) -> f64 = |x| asinh(x);

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
        let rare = x.is_tiny_or_beyond(HUGE);
        let magnitude = x.abs().without(rare);
        let ratio = magnitude / (magnitude.mul_add(magnitude, 1.0).sqrt() + 1.0);
        (log1p(magnitude.mul_add(ratio, magnitude)) | x.sign(), rare)
    }
}

pub struct Arccosh;

impl UnaryKernel for Arccosh {
    const LIBM_F32: fn(f32) -> f32 = |x| acoshf(x);
    const LIBM_F64: fn(f64) -> f64 = |x| acosh(x);

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
        let rare = x.is_sign_negative() | x.below(1.0) | x.above(HUGE);
        let x = x.without(rare);
        (log1p(x - 1.0 + x.mul_sub(x, 1.0).sqrt()), rare)
    }
}

pub struct Arctanh;

impl UnaryKernel for Arctanh {
    const LIBM_F32: fn(f32) -> f32 = |x| atanhf(x);
    const LIBM_F64: fn(f64) -> f64 = |x| atanh(x);

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
        // 1 is this function's pole, so rare lanes become 0.
        let rare = x.is_tiny_or_beyond(1.0) | (x.abs() ^ 1.0).is_zero();
        let magnitude = rare.select(0.0, x.abs()).opaque();
        let twice = magnitude + magnitude;
        let ratio = magnitude / (Vector::splat(1.0) - magnitude);
        ((log1p(twice.mul_add(ratio, twice)) * 0.5) | x.sign(), rare)
    }
}
