//! `power` as `exp(y ln x)`. The product magnifies the logarithm's error, so `f32` is computed in `f64`, and `f64` in
//! pairs of `f64`. Small whole exponents, which formulas are full of, are multiplied out in the same precisions.
//!
//! `**` on a lone number is libm's in every language, so the results are too. The `pow` of glibc and musl rounds
//! correctly unless the true value is very near halfway between two numbers, and such lanes are left to it.

use super::coefficients::{EXP_EXTENDED, EXP2, LOG_EXTENDED, LOG2_WIDENED};
use super::driver::{BinaryKernel, Evaluated};
use super::exp::{EXP_NORMAL_LIMIT, LN_2_LOW, Reduced, Scaled, reduce};
use super::guard::{HUGE, power_of_two};
use super::log::{Split, split};
use super::vector::{Element, ROUNDER, Registers, Vector};
use std::f64::consts::LN_2;

type Double<R> = Vector<f64, R>;

const TWELFTH: f64 = 1.0 / 12.0;
/// What `TWELFTH` lost in rounding.
const TWELFTH_LOW: f64 = 4.625929269271485e-18;

/// The largest exponent that is multiplied out, and the range of bases for which nothing leaves the normal range.
const MOST_FACTORS: f64 = 16.0;
const LARGEST_FACTOR: f64 = power_of_two(40);

/// Bounds on the relative error before the last rounding, ours and libm's together, apart from the logarithm's.
const DOUBLE_DOUBT: f64 = 0.013 * power_of_two(-53);
const SINGLE_DOUBT: f64 = power_of_two(-33);

/// Two to this power, of either sign, is well outside the range of `f32`.
const SATURATED: f64 = 200.0;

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
        let (product, in_doubt) = multiplied_out(x.without(others), y.without(others));
        if !others.any() {
            return (product, in_doubt);
        }
        let (result, rare) = by_logarithm(others.select(x, 1.0).opaque(), y);
        (others.select(result, product), (rare & others) | in_doubt)
    }
}

#[inline(always)]
fn multiplied_out<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
    if T::IS_DOUBLE {
        let (head, tail) = square_and_multiply::<R, true>(x.cast(), y.cast());
        let (result, in_doubt) = added(head, tail, Vector::splat(DOUBLE_DOUBT));
        return ((result | head.sign()).cast(), in_doubt.cast());
    }
    let (x, y) = (x.cast::<f32>().widen(), y.cast::<f32>().widen());
    let powers = (square_and_multiply::<R, false>(x.0, y.0).0, square_and_multiply::<R, false>(x.1, y.1).0);
    let doubt = Vector::splat(3.0 * SINGLE_DOUBT);
    narrowed(powers, (doubt, doubt))
}

/// `head + tail`, and the lanes that a relative error of `doubt` could round otherwise.
#[inline(always)]
fn added<R: Registers>(head: Double<R>, tail: Double<R>, doubt: Double<R>) -> Evaluated<f64, R> {
    let farther = head + head.mul_add(doubt, tail);
    (farther, farther.differs_from(head + head.neg_mul_add(doubt, tail)))
}

/// The values as `f32`, and the lanes that these relative errors could round otherwise.
#[inline(always)]
fn narrowed<T, R: Registers>((low, high): (Double<R>, Double<R>), doubts: (Double<R>, Double<R>)) -> Evaluated<T, R> {
    let farther = Vector::narrow(low * (doubts.0 + 1.0), high * (doubts.1 + 1.0));
    let nearer = Vector::narrow(low.neg_mul_add(doubts.0, low), high.neg_mul_add(doubts.1, high));
    (farther.cast(), farther.differs_from(nearer).cast())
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
    let (result, unsettled) = positive_base((rare | zero).select(1.0, magnitude).opaque(), y);
    (zero.select(0.0, result) | sign, rare | unsettled)
}

#[inline(always)]
fn positive_base<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
    if T::IS_DOUBLE {
        let (result, rare) = power_extended(x.cast(), y.cast());
        return (result.cast(), rare.cast());
    }
    let Split { k, f, .. } = split(x.cast::<f32>());
    let (k, f, y) = (k.widen(), f.widen(), y.cast::<f32>().widen());
    let exponents = (y.0 * log2_widened(k.0, f.0), y.1 * log2_widened(k.1, f.1));
    let doubts = (widened_doubt(y.0, exponents.0), widened_doubt(y.1, exponents.1));
    narrowed((exp2_widened(exponents.0), exp2_widened(exponents.1)), doubts)
}

/// The relative doubt in `2^exponent`. The logarithm's error is bounded both outright and relative to its value.
#[inline(always)]
fn widened_doubt<R: Registers>(y: Double<R>, exponent: Double<R>) -> Double<R> {
    y.abs().min(exponent.abs().min(SATURATED) * 16.0).mul_add(power_of_two(-35), SINGLE_DOUBT)
}

/// `log2(2^k (1 + f))` to about 37 bits.
#[inline(always)]
fn log2_widened<R: Registers>(k: Double<R>, f: Double<R>) -> Double<R> {
    let s = f / (f + 2.0);
    s.mul_add((s * s).polynomial(LOG2_WIDENED), k)
}

/// `2^x` to about 50 bits, saturating well outside the range of `f32`.
#[inline(always)]
fn exp2_widened<R: Registers>(mut x: Double<R>) -> Double<R> {
    if x.abs().above(SATURATED).any() {
        x = x.min(SATURATED).max(-SATURATED);
    }
    let rounded = x + ROUNDER;
    let r = x - (rounded - ROUNDER);
    Scaled { fraction: r.polynomial(EXP2.double).mul_add(r, 1.0), rounded }.normal()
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
    let r_low = high - r + low;
    // The terms up to `r² / 2` are added exactly, so that what is rounded is at most the cubic one.
    let (linear, half_square) = (r + 1.0, r * 0.5 * r);
    let head = linear + half_square;
    let lost = (r - (linear - 1.0)) + (half_square - (head - linear)) + (r * 0.5).mul_sub(r, half_square);
    let cubic = (half_square * r) * r.polynomial(EXP_EXTENDED);
    let tail = r_low.mul_add(head + cubic, lost) + cubic;

    let logarithms_doubt = (y.abs() * 0.35).min(product.abs()).mul_add(32.0, product.abs());
    let doubt = cubic.abs().mul_add(8.0 * power_of_two(-53), logarithms_doubt.mul_add(power_of_two(-67), DOUBLE_DOUBT));
    let (fraction, in_doubt) = added(head, tail, doubt);
    (Scaled { fraction, rounded }.normal(), out_of_range | in_doubt)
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
