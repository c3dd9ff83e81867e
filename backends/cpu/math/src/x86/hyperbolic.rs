//! `sinh`, `cosh` and `tanh`, from one exponential in forms that do not cancel near zero.

use super::driver::{Evaluated, UnaryKernel};
use super::exp::{EXP_NORMAL_LIMIT, exp, expm1};
use super::vector::{Element, Registers, Vector};

pub struct Sinh;

impl UnaryKernel for Sinh {
    const LIBM_F32: fn(f32) -> f32 = f32::sinh;
    const LIBM_F64: fn(f64) -> f64 = f64::sinh;

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
        let rare = x.is_tiny_or_beyond(EXP_NORMAL_LIMIT);
        let e = expm1(x.abs().without(rare));
        (((e + e / (e + 1.0)) * 0.5) | x.sign(), rare)
    }
}

pub struct Cosh;

impl UnaryKernel for Cosh {
    const LIBM_F32: fn(f32) -> f32 = f32::cosh;
    const LIBM_F64: fn(f64) -> f64 = f64::cosh;

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
        let rare = x.abs().above(EXP_NORMAL_LIMIT);
        let e = exp(x.abs().without(rare)).normal();
        (e.mul_add(0.5, Vector::splat(0.5) / e), rare)
    }
}

pub struct Tanh;

impl UnaryKernel for Tanh {
    const LIBM_F32: fn(f32) -> f32 = f32::tanh;
    const LIBM_F64: fn(f64) -> f64 = f64::tanh;

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
        let rare = x.is_tiny_or_beyond(f64::INFINITY);
        // Beyond 20 the result rounds to 1.
        let magnitude = x.abs().without(rare).min(20.0);
        let e = expm1(magnitude + magnitude);
        ((e / (e + 2.0)) | x.sign(), rare)
    }
}
