//! Elementary functions with the same bits everywhere, which a platform's own do not have. They use Taylor series and
//! no fused multiply-add, and are within 4 ULP.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this rounds a small number to an integer, which is left in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// The upper 32 bits of ln 2, whose product with an exponent is exact, and the rest.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 21 << 21);
const LN_2_LOW: f64 = 1.9082149292705877e-10;

/// The sum of `x^n / divisors[n]`. It goes two terms at a time, which halves the chain of dependent operations.
#[inline(always)]
fn series<const N: usize>(x: f64, divisors: [[f64; 2]; N]) -> f64 {
    let pair = |at: usize| 1.0 / divisors[at][0] + 1.0 / divisors[at][1] * x;
    let mut sum = pair(N - 1);
    for at in (0..N - 1).rev() {
        sum = sum * (x * x) + pair(at);
    }
    sum
}

/// The logarithm of a positive, normal number, as `k ln 2 + 2 atanh(s)`.
#[inline(always)]
pub fn log(x: f64) -> f64 {
    let exponent = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let k = f64::from_bits(ROUNDER.to_bits() | exponent) - (ROUNDER + 1023.0);
    let f = f64::from_bits(x.to_bits().wrapping_add(1f64.to_bits()).wrapping_sub(exponent << 52)) - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    let rest = series(square, [[1.5, 2.5], [3.5, 4.5], [5.5, 6.5], [7.5, 8.5], [9.5, 10.5]]);
    k * LN_2 + (f - s * (f - square * rest))
}

/// `ln(1 + x)` for `x > -1`.
#[inline(always)]
pub fn log1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    log(sum) + (x - (sum - 1.0)) / sum
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-750.0, 750.0);
    let k = (x * LOG2_E + ROUNDER) - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let factorials = [
        [2.0, 6.0],
        [24.0, 120.0],
        [720.0, 5040.0],
        [40320.0, 362880.0],
        [3628800.0, 39916800.0],
        [479001600.0, 6227020800.0],
    ];
    let fraction = 1.0 + (r + r * r * series(r, factorials));
    // In two steps, since `2^k` may be out of range when the result is not.
    let power = |k: f64| f64::from_bits((k + (ROUNDER + 1023.0)).to_bits() << 52);
    let half = (k * 0.5 + ROUNDER) - ROUNDER;
    fraction * power(half) * power(k - half)
}

/// The sine of an angle within π/4 of zero.
#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let factorials =
        [[-6.0, 120.0], [-5040.0, 362880.0], [-39916800.0, 6227020800.0], [-1307674368000.0, 355687428096000.0]];
    x + x * (x * x) * series(x * x, factorials)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(ours: fn(f64) -> f64, exact: fn(f64) -> f64, argument: fn(f64) -> f64) {
        for x in (-20_000..=20_000).map(|step| argument(f64::from(step) / 20_001.0)) {
            let (found, wanted) = (ours(x), exact(x));
            let ulp = wanted.abs().next_up() - wanted.abs();
            assert!(found == wanted || (found - wanted).abs() <= 4.0 * ulp, "{found}, not {wanted}, at {x}");
        }
    }

    #[test]
    fn the_functions_are_within_their_bound() {
        assert_close(log, f64::ln, |t| 1.0 + t);
        assert_close(log, f64::ln, |t| (700.0 * t).exp());
        assert_close(log1p, f64::ln_1p, |t| t.powi(9));
        assert_close(exp, f64::exp, |t| 800.0 * t);
        assert_close(sin, f64::sin, |t| t * std::f64::consts::FRAC_PI_4);
        assert_eq!([f64::NEG_INFINITY, 0.0, f64::INFINITY].map(exp), [0.0, 1.0, f64::INFINITY]);
        assert!(exp(f64::NAN).is_nan());
    }
}
