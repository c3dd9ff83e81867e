//! Inverse trigonometric functions: a multiple of π/4 plus an odd polynomial at an argument of at most 1/2.

use std::f64::consts::FRAC_PI_4;

use super::coefficients::{ASIN, ATAN};
use crate::driver::Evaluated;
use crate::simd::{Constant, Element, HUGE, Mask, Registers, TINY, Vector, constant};

/// What `FRAC_PI_4` loses when it is rounded to the element type.
const FRAC_PI_4_LOW: Constant = constant(-2.1855694e-8, 3.061616997868383e-17);

/// `octants π/4 + t (1 + series)`.
#[inline(always)]
fn angle<T: Element, R: Registers>(octants: Vector<T, R>, t: Vector<T, R>, series: Vector<T, R>) -> Vector<T, R> {
    octants.mul_add(FRAC_PI_4, t) + t.mul_add(series, octants * FRAC_PI_4_LOW)
}

/// The angle of the point `(run, rise)`, or of `(-run, rise)` where `mirrored`. Neither coordinate is negative.
#[inline(always)]
fn upper_half_plane_angle<T: Element, R: Registers>(
    rise: Vector<T, R>,
    run: Vector<T, R>,
    mirrored: Mask<T, R>,
) -> Vector<T, R> {
    // The lower bound only changes the origin, where it avoids 0 / 0.
    let (small, large) = (rise.min(run), rise.max(run).max(TINY));
    // Near the diagonal, rotate by π/4; the difference is then exact.
    let diagonal = (small + small).above(large);
    let t = diagonal.select(small - large, small) / diagonal.select(small + large, large);
    let octants = diagonal.select(1.0, 0.0);

    let steep = rise.above(run);
    let octants = steep.select(Vector::splat(2.0) - octants, octants);
    let octants = mirrored.select(Vector::splat(4.0) - octants, octants);
    // The negligible addend keeps the square of a very small ratio from underflowing.
    let square = t.mul_add(t, TINY);
    angle(octants, t ^ steep.as_sign() ^ mirrored.as_sign(), square * square.polynomial(ATAN.get::<T>()))
}

#[inline(always)]
pub fn arctan<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(HUGE);
    (upper_half_plane_angle(x.abs().without(rare), Vector::splat(1.0), Mask::none()) | x.sign(), rare)
}

#[inline(always)]
pub fn arctan2<T: Element, R: Registers>(rise: Vector<T, R>, run: Vector<T, R>) -> Evaluated<T, R> {
    let rare = rise.is_tiny_or_beyond(HUGE) | run.is_tiny_or_beyond(HUGE);
    let angle = upper_half_plane_angle(rise.abs().without(rare), run.abs().without(rare), run.is_sign_negative());
    (angle | rise.sign(), rare)
}

/// `(steep, t, series)` such that `t (1 + series)` is `acos(magnitude)` where `steep`, and `asin(magnitude)` elsewhere.
#[inline(always)]
fn reduce_sine<T: Element, R: Registers>(magnitude: Vector<T, R>) -> (Mask<T, R>, Vector<T, R>, Vector<T, R>) {
    // acos(m) = 2 asin(√((1 - m) / 2)).
    let steep = magnitude.above(0.5);
    let square = steep.select(magnitude.neg_mul_add(0.5, 0.5), magnitude * magnitude);
    let root = square.sqrt();
    (steep, steep.select(root + root, magnitude), square * square.polynomial(ASIN.get::<T>()))
}

#[inline(always)]
pub fn arcsin<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(1.0);
    let (steep, t, series) = reduce_sine(x.abs().without(rare));
    (angle(steep.select(2.0, 0.0), t ^ steep.as_sign(), series) | x.sign(), rare)
}

#[inline(always)]
pub fn arccos<T: Element, R: Registers>(x: Vector<T, R>) -> Evaluated<T, R> {
    let rare = x.is_tiny_or_beyond(1.0);
    let (steep, t, series) = reduce_sine(x.abs().without(rare));
    let octants = steep.select(x.is_sign_negative().select(4.0, 0.0), 2.0);
    (angle(octants, -t ^ steep.as_sign() ^ x.sign(), series), rare)
}
