//! `power` as `exp(y ln x)`. The product magnifies the logarithm's error, so `f32` is computed in `f64`, and `f64` in
//! pairs of `f64`. Small whole exponents, which formulas are full of, are multiplied out in the same precisions.
//!
//! `**` on a lone number is libm's in every language, so the results are too. The `pow` of glibc and musl rounds
//! correctly unless the true value is very near halfway between two numbers, and such lanes are left to it.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{EXP_EXTENDED, EXP2_WIDENED, LOG_EXTENDED, LOG2_WIDENED, ROOTS_OF_TWO};
use super::exp::{EXP_NORMAL_LIMIT, LN_2_LOW, Scaled};
use super::log::{Split, split};
use crate::driver::Evaluated;
use crate::simd::{Element, HUGE, Mask, ROUNDER, Registers, Vector, power_of_two};

type Double<R> = Vector<f64, R>;

const TWELFTH: f64 = 1.0 / 12.0;
/// What `TWELFTH` lost in rounding.
const TWELFTH_LOW: f64 = 4.625929269271485e-18;

/// The largest exponent that is multiplied out, and the range of bases for which nothing leaves the normal range.
const MOST_FACTORS: f64 = 16.0;
const LARGEST_FACTOR: f64 = power_of_two(40);

/// Bounds on the relative error before the last rounding, ours and libm's together, apart from the logarithm's.
const DOUBLE_DOUBT: f64 = 0.014 * power_of_two(-53);
const SINGLE_DOUBT: f64 = power_of_two(-33);

/// Two to this power, of either sign, is well outside the range of `f32`.
const SATURATED: f64 = 200.0;

#[inline(always)]
pub fn power<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>) -> Evaluated<T, R> {
    // Most exponents are scalars, which one test settles for all lanes.
    let mut count = as_count(y.first());
    if count.is_some() && y.differs_from(Vector::splat(y.first())).any() {
        count = None;
    }
    let uncountable = match count {
        Some(_) => Mask::none(),
        None => y.is_sign_negative() | y.above(MOST_FACTORS) | y.differs_from(y.round()),
    };
    if count.is_none() && !y.below(2.0 * MOST_FACTORS).and_not(uncountable).any() {
        return by_logarithm(x, y);
    }
    let magnitude = x.abs();
    let extreme = magnitude.above(LARGEST_FACTOR) | magnitude.below(1.0 / LARGEST_FACTOR);
    let others = uncountable | extreme.and_not(magnitude.is_zero());
    let (product, in_doubt) = multiplied_out(x.without(others), y.without(others), count);
    if !others.any() {
        return (product, in_doubt);
    }
    let (result, rare) = by_logarithm(others.select(x, 1.0).opaque(), y);
    (others.select(result, product), (rare & others) | in_doubt)
}

/// The exponent, if it is a whole number from 1 to [`MOST_FACTORS`]. A conversion could raise a flag, so this takes bits.
#[inline(always)]
fn as_count(y: f64) -> Option<u32> {
    let (bits, fraction_bits) = (y.to_bits(), 1075u64.wrapping_sub(y.to_bits() >> 52));
    let is_count =
        (1f64.to_bits()..=MOST_FACTORS.to_bits()).contains(&bits) && u64::from(bits.trailing_zeros()) >= fraction_bits;
    is_count.then(|| ((bits & ((1 << 52) - 1) | 1 << 52) >> fraction_bits) as u32)
}

#[inline(always)]
fn multiplied_out<T: Element, R: Registers>(x: Vector<T, R>, y: Vector<T, R>, count: Option<u32>) -> Evaluated<T, R> {
    if T::IS_DOUBLE {
        let (head, tail) = square_and_multiply::<R, true>(x.cast(), y.cast(), count);
        let (farther, nearer) = (head + head.mul_add(DOUBLE_DOUBT, tail), head + head.neg_mul_add(DOUBLE_DOUBT, tail));
        return ((farther | head.sign()).cast(), farther.differs_from(nearer).cast());
    }
    let (x, y) = (x.cast::<f32>().widen(), y.cast::<f32>().widen());
    let powers =
        (square_and_multiply::<R, false>(x.0, y.0, count).0, square_and_multiply::<R, false>(x.1, y.1, count).0);
    let doubt = Vector::splat(3.0 * SINGLE_DOUBT);
    narrowed(powers, (doubt, doubt))
}

/// The values as `f32`, and the lanes that these relative errors could round otherwise.
#[inline(always)]
fn narrowed<T, R: Registers>((low, high): (Double<R>, Double<R>), doubts: (Double<R>, Double<R>)) -> Evaluated<T, R> {
    let farther = Vector::narrow(low.mul_add(doubts.0, low), high.mul_add(doubts.1, high));
    let nearer = Vector::narrow(low.neg_mul_add(doubts.0, low), high.neg_mul_add(doubts.1, high));
    (farther.cast(), farther.differs_from(nearer).cast())
}

/// The power, and if `EXTENDED` what it lost in rounding. `count` is the exponent, if all lanes have the same. Otherwise
/// a step that only other lanes need multiplies by one.
#[inline(always)]
fn square_and_multiply<R: Registers, const EXTENDED: bool>(
    x: Double<R>,
    mut y: Double<R>,
    count: Option<u32>,
) -> (Double<R>, Double<R>) {
    let (mut head, mut tail, mut started) = (Vector::splat(1.0), Vector::splat(0.0), false);
    for bit in (0..=count.unwrap_or(MOST_FACTORS as u32).ilog2()).rev() {
        if started {
            let square = head * head;
            if EXTENDED {
                tail = (head + head).mul_add(tail, head.mul_sub(head, square));
            }
            head = square;
        }
        let factor = match count {
            Some(count) if count >> bit & 1 == 0 => continue,
            Some(_) => x,
            None => {
                let has_bit = y.above(f64::from(1 << bit) - 0.5);
                if !has_bit.any() {
                    continue;
                }
                y = y - has_bit.select(f64::from(1 << bit), 0.0);
                has_bit.select(x, 1.0)
            }
        };
        let product = head * factor;
        if EXTENDED {
            tail = tail.mul_add(factor, head.mul_sub(factor, product));
        }
        (head, started) = (product, true);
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
    // The logarithm's error is bounded both outright and relative to its value, which is below `|k| + 2 |f|`.
    let (y, magnitude) = (y.cast::<f32>(), f.abs().mul_add(2.0, k.abs()));
    let scale = (y.abs() * (magnitude * 16.0).min(1.0)).min(16.0 * SATURATED);
    let (k, f, y, doubts) = (k.widen(), f.widen(), y.widen(), scale.mul_add(power_of_two(-35), SINGLE_DOUBT).widen());
    let exponents = (y.0 * log2_widened(k.0, f.0), y.1 * log2_widened(k.1, f.1));
    narrowed((exp2_widened(exponents.0), exp2_widened(exponents.1)), doubts)
}

/// `log2(2^k (1 + f))` to about 37 bits.
#[inline(always)]
fn log2_widened<R: Registers>(k: Double<R>, f: Double<R>) -> Double<R> {
    let s = f / (f + 2.0);
    s.mul_add((s * s).polynomial(LOG2_WIDENED), k)
}

/// `2^x` to about 40 bits, saturating well outside the range of `f32`.
#[inline(always)]
fn exp2_widened<R: Registers>(mut x: Double<R>) -> Double<R> {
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
    // The product is `k ln 2 + high + low`, where `k` is a multiple of 1/128 and `high` is exact.
    let rounded = product.mul_add(LOG2_E, ROUNDER.double / 128.0);
    let (k, (root, root_tail)) = (rounded - ROUNDER.double / 128.0, rounded.look_up(&ROOTS_OF_TWO));
    let (high, low) = (k.neg_mul_add(LN_2, product), k.neg_mul_add(LN_2_LOW, product_low));
    let r = high + low;
    let small = (r * r).mul_add(r.polynomial(EXP_EXTENDED), root_tail.mul_add(r, root_tail) + low);

    let logarithms_doubt = (y.abs() * 0.35).min(product.abs()).mul_add(32.0, product.abs());
    let doubt = logarithms_doubt.mul_add(power_of_two(-67), DOUBLE_DOUBT);
    let (fraction, nearer) = (root.mul_add(high + (small + doubt), root), root.mul_add(high + (small - doubt), root));
    (Scaled { fraction, rounded: k.floor() + ROUNDER }.normal(), out_of_range | fraction.differs_from(nearer))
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
