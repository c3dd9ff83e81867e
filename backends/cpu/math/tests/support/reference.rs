//! Errors in ULP against a higher precision: libm's `f64` for `f32`, and multiprecision arithmetic for `f64`.

use super::functions::{Float, Function};
use astro_float::{BigFloat, Consts, RoundingMode};

const PRECISION: usize = 128;
const ROUNDING: RoundingMode = RoundingMode::None;

/// The gap between consecutive values of `T` around `value`.
pub fn ulp<T: Float>(value: f64) -> f64 {
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits()).max(T::MIN_NORMAL);
    binade * f64::from(1 - T::DIGITS).exp2()
}

/// The largest error on `count` seeded arguments, and where it occurs.
pub fn worst_error<T: Float>(function: &Function<T>, count: usize) -> (f64, (T, T)) {
    let mut constants = Consts::new().expect("memory for the constants");
    let double = f64::libm(function.name);
    let (xs, ys) = function.arguments(count);
    let mut worst = (0.0, (xs[0], ys[0]));
    for ((&x, &y), result) in xs.iter().zip(&ys).zip(function.apply(&xs, &ys)) {
        let (result, approximate): (f64, f64) = (result.into(), double(x.into(), y.into()));
        let rounded: f64 = T::nearest(approximate).into();
        let finite = [x.into(), y.into(), rounded, result].iter().all(|value| value.is_finite());
        let error = if !finite || approximate == 0.0 {
            let agree = result == rounded || (result.is_nan() && rounded.is_nan());
            if agree { 0.0 } else { ((result - rounded).abs() / ulp::<T>(0.0)).min(f64::INFINITY) }
        } else if T::DIGITS < f64::MANTISSA_DIGITS as i32 {
            (result - approximate).abs() / ulp::<T>(approximate)
        } else {
            let exact = multiprecision(function.name, x.into(), y.into(), &mut constants);
            let difference = exact.sub(&big(result), PRECISION, ROUNDING);
            magnitude(&difference.div(&big(ulp::<T>(approximate)), PRECISION, ROUNDING))
        };
        if error > worst.0 {
            worst = (error, (x, y));
        }
    }
    worst
}

fn big(value: f64) -> BigFloat {
    // `from_f64` halves subnormals, so they are scaled into the normal range first.
    if value.is_subnormal() {
        let scale = 64.0_f64.exp2();
        return big(value * scale).div(&big(scale), PRECISION, ROUNDING);
    }
    BigFloat::from_f64(value, PRECISION)
}

fn magnitude(value: &BigFloat) -> f64 {
    let (words, _, _, exponent, _) = value.as_raw_parts().expect("a finite reference");
    words.last().map_or(0.0, |&top| top as f64 * (f64::from(exponent) - 8.0 * size_of_val(&top) as f64).exp2())
}

fn multiprecision(name: &str, x: f64, y: f64, constants: &mut Consts) -> BigFloat {
    let (p, r, c) = (PRECISION, ROUNDING, constants);
    let (a, b, one) = (big(x), big(y), big(1.0));
    match name {
        // The next term is below 2^-80 of the result, and the general formulas would cancel.
        "expm1" | "log1p" if x.abs() < 1e-12 => {
            a.add(&a.mul(&a, p, r).mul(&big(if name == "expm1" { 0.5 } else { -0.5 }), p, r), p, r)
        }
        // Saturated to within 2^-140, and beyond the exponent range of `BigFloat` further out.
        "expm1" if x < -100.0 => big(-1.0),
        "tanh" if x.abs() > 50.0 => big(x.signum()),
        // Trivially exact, and `ln` then `exp` does not give a number for all of them.
        "power" if y == 0.0 || x.abs() == 1.0 => big(x.powf(y)),
        "exp" => a.exp(p, r, c),
        "exp2" => big(2.0).pow(&a, p, r, c),
        "expm1" => a.exp(p, r, c).sub(&one, p, r),
        "log" => a.ln(p, r, c),
        "log2" => a.ln(p, r, c).div(&c.ln_2(p, r), p, r),
        "log10" => a.ln(p, r, c).div(&c.ln_10(p, r), p, r),
        "log1p" => a.add(&one, p, r).ln(p, r, c),
        "sin" => a.sin(p, r, c),
        "cos" => a.cos(p, r, c),
        "tan" => a.tan(p, r, c),
        "sinh" => a.sinh(p, r, c),
        "cosh" => a.cosh(p, r, c),
        "tanh" => a.tanh(p, r, c),
        "arcsin" => a.asin(p, r, c),
        "arccos" => a.acos(p, r, c),
        "arctan" => a.atan(p, r, c),
        "arcsinh" => a.asinh(p, r, c),
        "arccosh" => a.acosh(p, r, c),
        "arctanh" => a.atanh(p, r, c),
        "cbrt" => a.cbrt(p, r),
        "power" => {
            let magnitude = a.abs().ln(p, r, c).mul(&b, p, r).exp(p, r, c);
            if x < 0.0 && y % 2.0 != 0.0 { magnitude.neg() } else { magnitude }
        }
        // `big` drops the sign of zero, which the division below would need.
        "arctan2" if y == 0.0 => c.pi(p, r).mul(&big(0.5 * x.signum()), p, r),
        "arctan2" => {
            let half_turns = big(if y.is_sign_negative() { x.signum() } else { 0.0 });
            a.div(&b, p, r).atan(p, r, c).add(&c.pi(p, r).mul(&half_turns, p, r), p, r)
        }
        "hypot" => a.mul(&a, p, r).add(&b.mul(&b, p, r), p, r).sqrt(p, r),
        _ => panic!("unknown function {name}"),
    }
}
