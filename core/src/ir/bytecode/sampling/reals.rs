//! The continuous distributions. A float32 element is the float64 one, rounded.

use std::f64::consts::FRAC_PI_2;

use ndfuse_types::DType;

use super::functions::{exp, log, sin};
use super::philox::{Block, open_unit, unit};

#[inline(always)]
fn nan_unless(is_valid: bool, value: f64) -> f64 {
    if is_valid { value } else { f64::NAN }
}

/// A float32 takes only 24 bits, so that rounding cannot turn a number below 1 into 1.
#[inline(always)]
pub fn uniform(word: u64, dtype: DType, low: f64, high: f64) -> f64 {
    low + (high - low) * unit(word & if dtype == DType::F32 { u64::MAX << 40 } else { u64::MAX })
}

#[inline(always)]
pub fn exponential(word: u64, scale: f64) -> f64 {
    nan_unless(scale >= 0.0, scale * -log(open_unit(word)))
}

/// Two independent normals, by the Box-Muller transform. The angle is drawn from a quarter of the circle, and two bits
/// that the radius does not use say which quarter.
#[inline(always)]
pub fn standard_normals([first, second]: Block) -> [f64; 2] {
    let radius = (-2.0 * log(open_unit(first))).sqrt();
    let sine = sin((open_unit(second) - 0.5) * FRAC_PI_2);
    let cosine = f64::from_bits((1.0 - sine * sine).sqrt().to_bits() | first << 63);
    let (x, y) = if first & 2 == 0 { (cosine, sine) } else { (sine, cosine) };
    [radius * x, radius * y]
}

#[inline(always)]
pub fn normal(standard: f64, mean: f64, deviation: f64) -> f64 {
    nan_unless(deviation >= 0.0, mean + deviation * standard)
}

#[inline(always)]
pub fn lognormal(standard: f64, mean: f64, deviation: f64) -> f64 {
    exp(normal(standard, mean, deviation))
}

/// The method of Marsaglia and Tsang, "A simple method for generating gamma variables" (2000). It needs a shape of at
/// least 1, so a smaller one is raised by 1, and the variate is then shrunk by a power of a uniform number.
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    d: f64,
    c: f64,
}

impl Gamma {
    #[inline(always)]
    pub fn new(shape: f64) -> Gamma {
        // A shape that is out of range gets candidates as any other does, and its result is replaced.
        let raised = if Gamma::is_raised(shape) { shape + 1.0 } else { shape };
        let d = if is_shape(shape) { raised } else { 1.0 } - 1.0 / 3.0;
        Gamma { d, c: 1.0 / 3.0 / d.sqrt() }
    }

    /// Whether the element needs a word for shrinking.
    #[inline(always)]
    pub fn is_raised(shape: f64) -> bool {
        shape < 1.0
    }

    /// A candidate, or a negative number if it is rejected. A test that is not `thorough` is much quicker, and rejects
    /// a few candidates that the thorough one accepts.
    #[inline(always)]
    pub fn attempt(self, [first, second]: Block, thorough: bool) -> f64 {
        // The angle and the test each have half of the second word.
        let [x, _] = standard_normals([first, second >> 32 << 32 | 1 << 31]);
        let (u, t) = (open_unit(second << 32 | 1 << 31), self.c * x);
        let root = 1.0 + t;
        let v = root * root * root;
        // The chance of acceptance is `exp(-3 d r)`, where `r` is what three terms leave of the series of `ln(1 + t)`.
        // That is at most `t^4 / 4`, over `1 + t` if `t` is negative.
        let mut accepted = 0.75 * self.d * (t * t) * (t * t) < (1.0 - u) * if t < 0.0 { root } else { 1.0 };
        if thorough {
            accepted |= (root > 0.0) & (log(u) < 0.5 * x * x + self.d * (1.0 - v + log(v)));
        }
        if accepted { self.d * v } else { -1.0 }
    }

    /// The variate for a raised shape, from the accepted candidate and the first word of the element's first block.
    #[inline(always)]
    pub fn shrink(candidate: f64, word: u64, shape: f64) -> f64 {
        candidate * exp(shrinkage(word, shape) / shape.abs())
    }

    #[inline(always)]
    pub fn scaled(variate: f64, shape: f64, scale: f64) -> f64 {
        nan_unless(is_shape(shape) & (scale >= 0.0), variate * scale)
    }
}

#[inline(always)]
fn is_shape(shape: f64) -> bool {
    (0.0..f64::INFINITY).contains(&shape)
}

/// The shape times the logarithm of the factor by which a candidate shrinks.
#[inline(always)]
fn shrinkage(word: u64, shape: f64) -> f64 {
    let logarithm = log(open_unit(word));
    if Gamma::is_raised(shape) { logarithm } else { 0.0 }
}

/// `x / (x + y)` for two gammas, from their accepted candidates. `shrinking` is the element's first block; leaving it
/// out changes nothing if neither shape is raised. Only the ratio of the factors is formed, since both may underflow.
#[inline(always)]
pub fn beta([x, y]: [f64; 2], shrinking: Option<Block>, a: f64, b: f64) -> f64 {
    let mut ratio = y / x;
    if let Some([first, second]) = shrinking {
        let least = if a < b { a } else { b };
        ratio *= exp((shrinkage(second, b) * (least / b) - shrinkage(first, a) * (least / a)) / least);
    }
    nan_unless((a > 0.0) & (b > 0.0) & is_shape(a) & is_shape(b), 1.0 / (1.0 + ratio))
}
