//! `sin`, `cos` and `tan`: subtract the nearest multiple of π/2 or π, and approximate at the remainder. `f32` is
//! computed in `f64`, where one short polynomial covers half a period and the reduction needs no compensation.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_PI_2, PI};

use super::coefficients::{COS, COT_WIDENED, SIN, SIN_WIDENED};
use crate::driver::Evaluated;
use crate::simd::{Constant, Element, ROUNDER, Registers, Vector, constant, power_of_two};

type Double<R> = Vector<f64, R>;

/// The next 33 bits of π/2 after `FRAC_PI_2`, so that the product with a 20-bit multiple is exact.
const FRAC_PI_2_MIDDLE: f64 = 6.12323399538461e-17;
const FRAC_PI_2_LOW: f64 = 3.5215598651832e-27;
/// What `PI` lost in rounding.
const PI_LOW: f64 = 1.2246467991473532e-16;
/// Larger arguments need more bits of π, and go to libm.
const REDUCTION_LIMIT: Constant = constant(power_of_two(31), power_of_two(20));

/// The sine and cosine of `x - k π/2`.
struct Quadrant<R> {
    /// `k + ROUNDER`.
    rounded: Double<R>,
    sin: Double<R>,
    cos: Double<R>,
}

impl<R: Registers> Quadrant<R> {
    #[inline(always)]
    fn of(x: Double<R>) -> Self {
        let rounded = x.mul_add(FRAC_2_PI, ROUNDER);
        let k = rounded - ROUNDER;
        let coarse = k.neg_mul_add(FRAC_PI_2, x);
        let r = k.neg_mul_add(FRAC_PI_2_MIDDLE, coarse);
        let r_low = k.neg_mul_add(FRAC_PI_2_LOW, k.neg_mul_add(FRAC_PI_2_MIDDLE, coarse - r));
        let square = r * r;
        let sin = r + (r * square).mul_add(square.polynomial(SIN), r_low);
        let cos = square.mul_sub(square.polynomial(COS).mul_add(square, -0.5), r * r_low) + 1.0;
        Self { rounded, sin, cos }
    }

    /// `sin(x + quarter_turns π/2)`.
    #[inline(always)]
    fn sin_after(self, quarter_turns: u64) -> Double<R> {
        let k = self.rounded.add_bits(Vector::from_bits(quarter_turns));
        let odd = k.lowest_bit_as_sign().is_sign_negative();
        odd.select(self.cos, self.sin) ^ k.second_bit_to_sign().sign()
    }
}

#[inline(always)]
fn sin_double<R: Registers>(x: Double<R>) -> Double<R> {
    Quadrant::of(x).sin_after(0)
}

#[inline(always)]
fn cos_double<R: Registers>(x: Double<R>) -> Double<R> {
    Quadrant::of(x).sin_after(1)
}

#[inline(always)]
fn tan_double<R: Registers>(x: Double<R>) -> Double<R> {
    let Quadrant { rounded, sin, cos } = Quadrant::of(x);
    tan_from_ratio(rounded, sin, cos)
}

/// `tan(r + k π/2)`, given `k + ROUNDER` and `tan(r) = rise / run`.
#[inline(always)]
fn tan_from_ratio<R: Registers>(rounded: Double<R>, rise: Double<R>, run: Double<R>) -> Double<R> {
    let sign = rounded.lowest_bit_as_sign();
    let odd = sign.is_sign_negative();
    (odd.select(run, rise) / odd.select(rise, run).opaque()) ^ sign
}

/// `x - half_turns π`, accurate enough for `f32`.
#[inline(always)]
fn reduce_widened<R: Registers>(x: Double<R>, half_turns: Double<R>) -> Double<R> {
    half_turns.neg_mul_add(PI_LOW, half_turns.neg_mul_add(PI, x))
}

/// `sin(r + k π)`, given `k + ROUNDER`.
#[inline(always)]
fn sin_half_period<R: Registers>(r: Double<R>, rounded: Double<R>) -> Double<R> {
    let square = r * r;
    (r * square).mul_add(square.polynomial(SIN_WIDENED), r) ^ rounded.lowest_bit_as_sign()
}

#[inline(always)]
fn sin_widened<R: Registers>(x: Double<R>) -> Double<R> {
    let rounded = x.mul_add(FRAC_1_PI, ROUNDER);
    sin_half_period(reduce_widened(x, rounded - ROUNDER), rounded)
}

#[inline(always)]
fn cos_widened<R: Registers>(x: Double<R>) -> Double<R> {
    let rounded = x.mul_add(FRAC_1_PI, 0.5) + ROUNDER;
    sin_half_period(reduce_widened(x, rounded - ROUNDER - 0.5), rounded)
}

#[inline(always)]
fn tan_widened<R: Registers>(x: Double<R>) -> Double<R> {
    let rounded = x.mul_add(FRAC_2_PI, ROUNDER);
    let r = reduce_widened(x, (rounded - ROUNDER) * 0.5);
    let square = r * r;
    tan_from_ratio(rounded, r, square.polynomial(COT_WIDENED).mul_add(square, 1.0))
}

macro_rules! trigonometric {
    ($name:ident, $function:ident, $widened:ident, odd: $odd:literal) => {
        #[inline(always)]
        pub fn $name<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
            let rare = x.is_tiny_or_beyond(REDUCTION_LIMIT);
            let magnitude = x.abs().without(rare);
            let result: Vector<T, R> = if T::IS_DOUBLE {
                $function(magnitude.cast()).cast()
            } else {
                let (low, high) = magnitude.cast::<f32>().widen();
                Vector::narrow($widened(low), $widened(high)).cast()
            };
            (if $odd { result ^ x.sign() } else { result }, rare)
        }
    };
}

trigonometric!(sin, sin_double, sin_widened, odd: true);
trigonometric!(cos, cos_double, cos_widened, odd: false);
trigonometric!(tan, tan_double, tan_widened, odd: true);
