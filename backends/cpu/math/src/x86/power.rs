//! `power` as `exp(y ln x)`. The product magnifies the logarithm's error, so `f32` is computed in `f64`, and `f64` in
//! pairs of `f64`. The error before the last rounding is small enough for representable results to be exact.
//! Small whole exponents, which formulas are full of, are multiplied out in the same precisions.

use super::coefficients::{EXP, EXP2_WIDENED, LOG_EXTENDED, LOG2_WIDENED};
use super::driver::{BinaryKernel, Evaluated};
use super::exp::{EXP_NORMAL_LIMIT, LN_2_LOW, Reduced, Scaled, reduce};
use super::guard::{HUGE, power_of_two};
use super::log::{Split, split};
use super::vector::{Element, Mask, ROUNDER, Registers, Vector};
use std::f64::consts::LN_2;

type Double<R> = Vector<f64, R>;

const TWELFTH: f64 = 1.0 / 12.0;
/// What `TWELFTH` lost in rounding.
const TWELFTH_LOW: f64 = 4.625929269271485e-18;

/// The largest exponent that is multiplied out, and the range of bases for which nothing leaves the normal range.
const MOST_FACTORS: f64 = 16.0;
const LARGEST_FACTOR: f64 = power_of_two(40);

pub struct Power;

impl BinaryKernel for Power {
    const LIBM_F32: fn(f32, f32) -> f32 = f32::powf;
    const LIBM_F64: fn(f64, f64) -> f64 = f64::powf;

    #[inline(always)]
    fn evaluate<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
        let uncountable = y.is_sign_negative() | y.above(MOST_FACTORS) | y.differs_from(y.round());
        if !y.below(2.0 * MOST_FACTORS).and_not(uncountable).any() {
            return by_logarithm(x, y);
        }
        let magnitude = x.abs();
        let extreme = magnitude.above(LARGEST_FACTOR) | magnitude.below(1.0 / LARGEST_FACTOR);
        let others = uncountable | extreme.and_not(magnitude.is_zero());
        let product = multiplied_out(x.without(others), y.without(others));
        if !others.any() {
            return (product, Mask::none());
        }
        let (result, rare) = by_logarithm(others.select(x, 1.0).opaque(), y);
        (others.select(result, product), rare & others)
    }
}

#[inline(always)]
fn multiplied_out<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Vector<T, R> {
    if T::IS_DOUBLE {
        let (head, tail) = square_and_multiply::<R, true>(x.cast(), y.cast());
        return ((head + tail) | head.sign()).cast();
    }
    let (x, y) = (x.cast::<f32>().widen(), y.cast::<f32>().widen());
    Vector::narrow(square_and_multiply::<R, false>(x.0, y.0).0, square_and_multiply::<R, false>(x.1, y.1).0).cast()
}

/// The power, and if `EXTENDED` what it lost in rounding. A step that only other lanes need multiplies by one.
#[inline(always)]
fn square_and_multiply<R: Registers, const EXTENDED: bool>(x: Double<R>, mut y: Double<R>) -> (Double<R>, Double<R>) {
    let (mut head, mut tail, mut started, mut bit) = (Vector::splat(1.0), Vector::splat(0.0), false, MOST_FACTORS);
    while bit >= 1.0 {
        if started {
            let square = head * head;
            if EXTENDED {
                tail = (head + head).mul_add(tail, head.mul_sub(head, square));
            }
            head = square;
        }
        let has_bit = y.above(bit - 0.5);
        if has_bit.any() {
            let factor = has_bit.select(x, 1.0);
            let product = head * factor;
            if EXTENDED {
                tail = tail.mul_add(factor, head.mul_sub(factor, product));
            }
            (head, y, started) = (product, y - has_bit.select(bit, 0.0), true);
        }
        bit *= 0.5;
    }
    (head, tail)
}

#[inline(always)]
fn by_logarithm<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
    let rare = y.is_tiny_or_beyond(HUGE);
    if !(rare | x.is_not_positive_normal()).any() {
        return positive_base(x, y);
    }
    let y = y.without(rare);
    let magnitude = x.abs();
    let abnormal = magnitude.is_not_positive_normal();
    let zero = magnitude.is_zero().and_not(y.is_sign_negative() | y.abs().is_zero());
    let half = y * 0.5;
    let sign = x & half.differs_from(half.round()).as_sign();
    let no_real_result = x.is_sign_negative() & y.differs_from(y.round());
    let rare = rare | abnormal.and_not(zero) | no_real_result;
    let (result, out_of_range) = positive_base((rare | zero).select(1.0, magnitude).opaque(), y);
    (zero.select(0.0, result) | sign, rare | out_of_range)
}

#[inline(always)]
fn positive_base<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
    if T::IS_DOUBLE {
        let (result, out_of_range) = power_extended(x.cast(), y.cast());
        return (result.cast(), out_of_range.cast());
    }
    let Split { k, f, .. } = split(x.cast::<f32>());
    let (k, f, y) = (k.widen(), f.widen(), y.cast::<f32>().widen());
    let exponents = (y.0 * log2_widened(k.0, f.0), y.1 * log2_widened(k.1, f.1));
    (Vector::narrow(exp2_widened(exponents.0), exp2_widened(exponents.1)).cast(), Mask::none())
}

/// `log2(2^k (1 + f))` to about 37 bits.
#[inline(always)]
fn log2_widened<R: Registers>(k: Double<R>, f: Double<R>) -> Double<R> {
    let s = f / (f + 2.0);
    s.mul_add((s * s).polynomial(LOG2_WIDENED), k)
}

/// `2^x` to about 29 bits, saturating well outside the range of `f32`.
#[inline(always)]
fn exp2_widened<R: Registers>(mut x: Double<R>) -> Double<R> {
    const SATURATED: f64 = 200.0;
    if x.abs().above(SATURATED).any() {
        x = x.min(SATURATED).max(-SATURATED);
    }
    let rounded = x + ROUNDER;
    let r = x - (rounded - ROUNDER);
    Scaled { fraction: r.polynomial(EXP2_WIDENED).mul_add(r, 1.0), rounded }.normal()
}

/// Leaves results at the edge of the normal range, or beyond it, to libm.
#[inline(always)]
fn power_extended<R: Registers>(x: Double<R>, y: Double<R>) -> Evaluated<f64, R> {
    let (log, log_low) = log_extended(x);
    let mut product = y * log;
    let mut product_low = y.mul_add(log_low, y.mul_sub(log, product));
    let out_of_range = product.abs().above(EXP_NORMAL_LIMIT);
    if out_of_range.any() {
        product = out_of_range.select(0.0, product).opaque();
        product_low = out_of_range.select(0.0, product_low).opaque();
    }
    let Reduced { rounded, high, low } = reduce(product);
    let low = low + product_low;
    let r = high + low;
    let head = high + 1.0;
    let tail = (r * r).mul_add(r.polynomial(EXP.double), high - (head - 1.0) + low);
    (Scaled { fraction: head + tail, rounded }.normal(), out_of_range)
}

/// `ln x` to about 64 bits, as the sum of two numbers.
#[inline(always)]
fn log_extended<R: Registers>(x: Double<R>) -> (Double<R>, Double<R>) {
    let Split { k, f, .. } = split(x);
    // ln(1 + f) = 2 atanh(u / 2), with u = f / (1 + f / 2).
    let half = f * 0.5;
    let inverse = Vector::splat(1.0) / (half + 1.0);
    let u = f * inverse;
    let u_low = u.neg_mul_add(half, f - u) * inverse;

    let square = u * u;
    let cube = square * u;
    let cube_low = u.mul_sub(u, square).mul_add(u, square.mul_sub(u, cube));
    let series = square.mul_add(square.polynomial(LOG_EXTENDED), TWELFTH_LOW);
    let head = cube.mul_add(TWELFTH, u);
    let mut tail = cube.mul_add(TWELFTH, u - head);
    // `u_low` enters through the derivative, 1 / (1 - u² / 4).
    tail = u_low.mul_add(square.polynomial(&[1.0, 0.25, 0.0625]), tail);
    tail = cube_low.mul_add(series + TWELFTH, tail);

    let total = k.mul_add(LN_2, head);
    tail = k.mul_add(LN_2_LOW, tail + (k.mul_sub(LN_2, total) + head));
    tail = cube.mul_add(series, tail);
    let log = total + tail;
    (log, total - log + tail)
}
