//! `hypot`, directly for arguments whose squares stay in range.

use super::driver::{BinaryKernel, Evaluated};
use super::guard::HUGE;
use super::vector::{Element, Registers, Vector};

pub struct Hypot;

impl BinaryKernel for Hypot {
    const LIBM_F32: fn(f32, f32) -> f32 = f32::hypot;
    const LIBM_F64: fn(f64, f64) -> f64 = f64::hypot;

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
        let rare = x.is_tiny_or_beyond(HUGE) | y.is_tiny_or_beyond(HUGE);
        let (x, y) = (x.abs().without(rare), y.abs().without(rare));
        // Ordering makes the result symmetric, and leaves the rounding to the smaller square.
        let (small, large) = (x.min(y), x.max(y));
        (large.mul_add(large, small * small).sqrt(), rare)
    }
}
