//! The discrete distributions.

use std::f64::consts::TAU;

use ndfuse_types::{DType, Number};

use super::MOST_ATTEMPTS;
use super::functions::{exp, log, log1p};
use super::philox::{Block, Round, open_unit, unit};
use crate::bytecode::{Distribution, Draw};

/// From this mean up, rejection is quicker than inversion, and Stirling's series is exact enough for it.
const LEAST_REJECTION_MEAN: f64 = 16.0;
const LARGEST_COUNT: f64 = Distribution::LARGEST_COUNT as f64;

/// The value of a key, or of a parameter that is bool or an integer.
#[inline]
pub fn whole(number: Number) -> i128 {
    if let Number::Int(value) = number { value } else { (number.parts().0 as i64).into() }
}

/// Equally likely integers, by the method of Lemire, "Fast random integer generation in an interval" (2019). Values
/// are held as their lower 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    low: u64,
    /// How many values there are, with 0 for 2^64.
    span: u64,
}

impl Interval {
    #[inline(always)]
    pub fn new(low: i128, high: i128) -> Interval {
        if low <= high {
            Interval { low: low as u64, span: (high - low + 1) as u64 }
        } else {
            Interval { low: 0, span: 1 }
        }
    }

    /// How many bits of the first round an element of this type has. Narrow ones share a word, the first one lowest.
    #[inline(always)]
    pub fn bits(dtype: DType) -> u32 {
        (16 * dtype.size() as u32).min(u64::BITS)
    }

    /// The element `at`, whose `bits` of the first round are in `word`.
    #[inline(always)]
    pub fn element(self, word: u64, bits: u32, draw: Draw, at: usize) -> u64 {
        if self.span == 0 {
            return self.low.wrapping_add(word);
        }
        let own = word >> (at as u32 % (u64::BITS / bits) * bits) << (u64::BITS - bits);
        let mut product = u128::from(own) * u128::from(self.span);
        if (product as u64) >> (u64::BITS - bits) < self.span {
            product = self.without_bias(product, bits, draw, at);
        }
        self.low.wrapping_add((product >> 64) as u64)
    }

    /// Elements of one byte from their 16 bits, in vector code. They are right unless the result is false, which says
    /// that one of them needs another attempt.
    #[inline(always)]
    pub fn try_bytes(self, bits: &[u16], out: &mut [u8]) -> bool {
        let span = self.span as u16;
        let (excess, mut accepted) = (span.wrapping_neg() % span, true);
        for (out, &own) in out.iter_mut().zip(bits) {
            *out = (self.low as u8).wrapping_add(((u32::from(own) * u32::from(span)) >> 16) as u8);
            accepted &= own.wrapping_mul(span) >= excess;
        }
        accepted
    }

    /// Later attempts have a whole word.
    #[cold]
    fn without_bias(self, mut product: u128, mut bits: u32, draw: Draw, at: usize) -> u128 {
        for attempt in 0..MOST_ATTEMPTS {
            let unused = u64::BITS - bits;
            if (product as u64) >> unused >= ((u64::MAX >> unused) - self.span + 1) % self.span {
                break;
            }
            product = u128::from(draw.word(Round::attempt(attempt, false), at)) * u128::from(self.span);
            bits = u64::BITS;
        }
        product
    }
}

/// A binomial or Poisson distribution.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    /// Infinite for a Poisson.
    trials: f64,
    /// At most a half: if success is more likely, it is the failures that are counted.
    chance: f64,
    mean: f64,
    counts_failures: bool,
}

impl Count {
    #[inline]
    pub fn binomial(trials: i64, chance: f64) -> Count {
        if !(0..=Distribution::LARGEST_COUNT).contains(&trials) || !(0.0..=1.0).contains(&chance) {
            return Count::poisson(0.0);
        }
        let (trials, counts_failures) = (trials as f64, chance > 0.5);
        let chance = if counts_failures { 1.0 - chance } else { chance };
        Count { trials, chance, mean: trials * chance, counts_failures }
    }

    #[inline]
    pub fn poisson(mean: f64) -> Count {
        let mean = if (0.0..=LARGEST_COUNT).contains(&mean) { mean } else { 0.0 };
        Count { trials: f64::INFINITY, chance: 0.0, mean, counts_failures: false }
    }

    #[inline(always)]
    pub fn is_poisson(self) -> bool {
        self.trials == f64::INFINITY
    }

    /// Whether it is drawn by [`Inversion`], not by [`Rejection`].
    #[inline]
    pub fn is_inverted(self) -> bool {
        self.mean < LEAST_REJECTION_MEAN
    }

    /// The element for what either method has counted.
    #[inline(always)]
    pub fn finish(self, counted: f64) -> i64 {
        (if self.counts_failures { self.trials - counted } else { counted }) as i64
    }

    /// The element `at`, whose word in the first round is `word`.
    #[inline]
    pub fn element(self, word: u64, draw: Draw, at: usize) -> i64 {
        if self.is_inverted() {
            return self.finish(Inversion::new(self).take_while(|&sum| sum <= unit(word)).count() as f64);
        }
        let method = Rejection::new(self);
        let attempt = |attempt| {
            let block = draw.block(Round::attempt(attempt, false), at);
            let quick = method.attempt(block, self.is_poisson(), false);
            if quick >= 0.0 { quick } else { method.attempt(block, self.is_poisson(), true) }
        };
        self.finish((0..MOST_ATTEMPTS).map(attempt).find(|&counted| counted >= 0.0).unwrap_or(0.0))
    }
}

/// The chances of counting at most 0, 1, 2 and so on, for as long as they grow. The count for a uniform number is how
/// many of them it reaches.
#[derive(Clone, Debug)]
pub struct Inversion {
    count: Count,
    odds: f64,
    k: f64,
    term: f64,
    sum: f64,
}

impl Inversion {
    #[inline]
    pub fn new(count: Count) -> Inversion {
        let term = exp(if count.is_poisson() { -count.mean } else { count.trials * log1p(-count.chance) });
        Inversion { count, odds: count.chance / (1.0 - count.chance), k: 0.0, term, sum: term }
    }
}

impl Iterator for Inversion {
    type Item = f64;

    #[inline]
    fn next(&mut self) -> Option<f64> {
        let growth = if self.count.is_poisson() { self.count.mean } else { (self.count.trials - self.k) * self.odds };
        let sum = self.sum;
        self.k += 1.0;
        self.term *= growth / self.k;
        self.sum += self.term;
        (self.sum > sum).then_some(sum)
    }
}

/// Hörmann's transformed rejection: PTRS from "The transformed rejection method for generating Poisson random
/// variables", and BTRS from "The generation of binomial random variates" (both 1993).
#[derive(Clone, Copy, Debug)]
pub struct Rejection {
    trials: f64,
    a: f64,
    b: f64,
    /// The middle of the hat, in two parts so that a large one keeps its fraction.
    whole: f64,
    fraction: f64,
    height: f64,
    /// Away from its ends, this share of the hat lies under the distribution.
    sure: f64,
    /// Logarithms are taken relative to this, where they do not cancel.
    centre: f64,
    /// What `log_chance` gives for the chance that the hat is scaled to.
    level: f64,
}

impl Rejection {
    #[inline]
    pub fn new(count: Count) -> Rejection {
        let Count { trials, chance, mean, .. } = count;
        let (deviation, whole) = ((mean * (1.0 - chance)).sqrt(), mean.floor());
        if count.is_poisson() {
            let b = 0.931 + 2.53 * deviation;
            let (a, height) = (0.02483 * b - 0.059, (1.1239 + 1.1328 / (b - 3.4)) * (TAU * mean).sqrt());
            let (fraction, sure) = (mean - whole + 0.43, 0.9277 - 3.6224 / (b - 2.0));
            return Rejection { trials, a, b, whole, fraction, height, sure, centre: mean, level: 0.0 };
        }
        let b = 1.15 + 2.53 * deviation;
        let (a, height) = (0.0248 * b - 0.0873 + 0.01 * chance, (2.83 + 5.1 / b) * deviation);
        let (fraction, sure, centre) = (mean - whole + 0.5, 0.92 - 4.2 / b, (trials + 2.0) * chance);
        let method = Rejection { trials, a, b, whole, fraction, height, sure, centre, level: 0.0 };
        Rejection { level: method.log_chance(((trials + 1.0) * chance).floor(), false), ..method }
    }

    /// As [`Gamma::attempt`](super::Gamma::attempt). The kind of count is an argument so that a loop can have it as a
    /// constant.
    #[inline(always)]
    pub fn attempt(self, [first, second]: Block, is_poisson: bool, thorough: bool) -> f64 {
        let (u, v) = (open_unit(first) - 0.5, open_unit(second));
        let inverse = 1.0 / (0.5 - u.abs());
        let k = self.whole + ((2.0 * self.a * inverse + self.b) * u + self.fraction).floor();
        let mut accepted = (u.abs() <= 0.43) & (v <= self.sure);
        if thorough {
            let under_hat = v * self.height / (self.a * inverse * inverse + self.b);
            accepted |=
                (k >= 0.0) & (k <= self.trials) & (log(under_hat) <= self.log_chance(k, is_poisson) - self.level);
        }
        if accepted { k } else { -1.0 }
    }

    /// The logarithm of the chance of `k`, but for a constant.
    #[inline(always)]
    fn log_chance(self, k: f64, is_poisson: bool) -> f64 {
        let excess = k + 1.0 - self.centre;
        let successes = log_factorial_part(k, excess / self.centre);
        if is_poisson {
            return excess - successes;
        }
        -successes - log_factorial_part(self.trials - k, -excess / (self.trials + 2.0 - self.centre))
    }
}

/// The terms of Stirling's series for `ln k!` that are not linear in `k`, where `k + 1` is a centre times `1 + offset`.
#[inline(always)]
fn log_factorial_part(k: f64, offset: f64) -> f64 {
    let inverse = 1.0 / (k + 1.0);
    let square = inverse * inverse;
    let tail = inverse * (1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square * (1.0 / 1680.0))));
    (k + 0.5) * log1p(offset) + tail
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bias that rejection removes here is too small for a test of fit to see.
    #[test]
    fn each_narrow_integer_has_equally_many_bit_patterns() {
        let mut patterns = [0; 171];
        for word in 0..1 << 16 {
            let values = [1, 2, 3, 4].map(|key| Interval::new(0, 170).element(word, 16, Draw { key, call: 0 }, 0));
            // Only a pattern that is rejected gives a value that depends on the key.
            patterns[values[0] as usize] += u32::from(values == [values[0]; 4]);
        }
        assert_eq!(patterns, [(1 << 16) / 171; 171]);
    }
}
