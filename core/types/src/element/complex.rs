//! Complex numbers. They are ordered by real part, then by imaginary part.

use std::f64::consts::LN_2;
use std::hint::black_box;

use super::{Complex, Element, Real};
use crate::{DType, Flags};

impl<R: Real> Element for Complex<R> {
    const DTYPE: DType = R::COMPLEX;
    const ZERO: Self = Complex::new(R::ZERO, R::ZERO);
    const NEUTRAL: Self = Complex::new(R::NEUTRAL, R::NEUTRAL);
    const ONE: Self = Complex::new(R::ONE, R::ZERO);
    const LOWEST: Self = Complex::new(R::LOWEST, R::LOWEST);
    const HIGHEST: Self = Complex::new(R::HIGHEST, R::HIGHEST);

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Complex::new(self.re + other.re, self.im + other.im)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let re = scalar(self.re * other.re - self.im * other.im);
        Complex::new(re, scalar(self.re * other.im + self.im * other.re))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        (self.re == other.re) & (self.im == other.im)
    }

    #[inline(always)]
    fn less(self, other: Self) -> bool {
        less_by_real_part(self, other) | (self.re == other.re) & (self.im < other.im)
    }

    #[inline(always)]
    fn less_equal(self, other: Self) -> bool {
        less_by_real_part(self, other) | (self.re == other.re) & (self.im <= other.im)
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.re.is_nan() | self.im.is_nan()
    }

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        To::of_complex(self)
    }

    #[inline(always)]
    fn of_i64(value: i64) -> Self {
        Complex::new(R::of_i64(value), R::ZERO)
    }

    #[inline(always)]
    fn of_u64(value: u64) -> Self {
        Complex::new(R::of_u64(value), R::ZERO)
    }

    #[inline(always)]
    fn of_real<From: Real>(value: From) -> Self {
        Complex::new(R::of_real(value), R::ZERO)
    }

    #[inline(always)]
    fn of_complex<From: Real>(value: Complex<From>) -> Self {
        Complex::new(R::of_real(value.re), R::of_real(value.im))
    }
}

/// Keeps the computation of one part out of vector registers. Packed with the other part, it would be computed with
/// both signs, or beside padding, and the lanes that are thrown away would raise exceptions.
#[inline(always)]
fn scalar<R: Real>(part: R) -> R {
    black_box(part)
}

#[inline(always)]
fn less_by_real_part<R: Real>(x: Complex<R>, y: Complex<R>) -> bool {
    (x.re < y.re) & !x.im.is_nan() & !y.im.is_nan()
}

#[inline(always)]
pub fn each_part<R: Real>(z: Complex<R>, function: impl Fn(R) -> R) -> Complex<R> {
    Complex::new(function(z.re), function(z.im))
}

#[inline(always)]
pub fn scale<R: Real>(z: Complex<R>, factor: f64) -> Complex<R> {
    each_part(z, |part| part * R::of_real(factor))
}

/// Scaled by the larger part and with one fused step, as in NumPy. Unlike `hypot` it has no branches.
#[inline(always)]
pub fn absolute<R: Real>(z: Complex<R>) -> R {
    let (re, im) = (z.re.abs(), z.im.abs());
    let (larger, smaller) = (if re > im { re } else { im }, if re > im { im } else { re });
    let ratio = smaller / larger;
    let length = if smaller == R::ZERO { larger } else { ratio.mul_add(ratio, R::ONE).sqrt() * larger };
    if re.is_infinite() | im.is_infinite() { R::HIGHEST } else { length }
}

/// Whether the real part is at least as large as the imaginary one. Like NumPy's comparison, it signals on NaN.
#[inline(always)]
fn mostly_real<R: Real>(z: Complex<R>) -> bool {
    if z.is_nan() {
        Flags::INVALID.raise();
    }
    z.re.abs() >= z.im.abs()
}

/// Smith's division, which scales by the larger part of the divisor so that no square overflows.
#[inline(always)]
pub fn divide<R: Real>(x: Complex<R>, y: Complex<R>) -> Complex<R> {
    if y.equals(Element::ZERO) {
        return each_part(x, |part| scalar(black_box(part) / R::ZERO));
    }
    if mostly_real(y) {
        let ratio = black_box(y.im) / y.re;
        let scale = R::ONE / (y.re + y.im * ratio);
        Complex::new(scalar((x.re + x.im * ratio) * scale), scalar((x.im - x.re * ratio) * scale))
    } else {
        let ratio = black_box(y.re) / y.im;
        let scale = R::ONE / (y.im + y.re * ratio);
        Complex::new(scalar((x.re * ratio + x.im) * scale), scalar((x.im * ratio - x.re) * scale))
    }
}

#[inline(always)]
pub fn reciprocal<R: Real>(z: Complex<R>) -> Complex<R> {
    if mostly_real(z) {
        let ratio = black_box(z.im) / z.re;
        let divisor = z.re + z.im * ratio;
        Complex::new(scalar(R::ONE / divisor), scalar(-ratio / divisor))
    } else {
        let ratio = black_box(z.re) / z.im;
        let divisor = z.re * ratio + z.im;
        Complex::new(scalar(ratio / divisor), scalar(-R::ONE / divisor))
    }
}

/// The point of the unit circle in the direction of `z`.
#[inline(always)]
pub fn sign<R: Real>(z: Complex<R>) -> Complex<R> {
    let length = R::hypot(z.re, z.im);
    if length == R::ZERO {
        return Element::ZERO;
    }
    match (length.is_infinite(), z.re.is_infinite(), z.im.is_infinite()) {
        (false, ..) => each_part(z, |part| part / length),
        (true, true, true) => Complex::new(R::NAN, R::NAN),
        (true, true, false) => Complex::new(R::ONE.copysign(z.re), R::ZERO),
        (true, false, _) => Complex::new(R::ZERO, R::ONE.copysign(z.im)),
    }
}

/// Small whole exponents are done by multiplying, as in NumPy, which keeps Gaussian integers exact.
#[inline]
pub fn power<R: Real>(base: Complex<R>, exponent: Complex<R>) -> Complex<R> {
    if exponent.equals(Element::ZERO) {
        return Element::ONE;
    }
    if base.equals(Element::ZERO) {
        if exponent.re > R::ZERO {
            return Element::ZERO;
        }
        Flags::INVALID.raise();
        return Complex::new(R::NAN, R::NAN);
    }
    if exponent.im == R::ZERO {
        let whole = black_box(exponent.re).to_f64();
        if whole.is_nan() {
            Flags::INVALID.raise();
        } else if whole.abs() < 100.0 && whole == whole.trunc() {
            return whole_power(base, black_box(whole) as i32);
        }
    }
    R::cpow(base, exponent)
}

#[inline(always)]
fn whole_power<R: Real>(base: Complex<R>, exponent: i32) -> Complex<R> {
    match exponent {
        // Starting these from one would turn infinite parts into NaN.
        1 => base,
        2 => base.times(base),
        3 => base.times(base.times(base)),
        _ => {
            let (mut result, mut square, mut bits) = (<Complex<R> as Element>::ONE, base, exponent.unsigned_abs());
            loop {
                if bits & 1 != 0 {
                    result = result.times(square);
                }
                bits >>= 1;
                if bits == 0 {
                    return if exponent < 0 { divide(Element::ONE, result) } else { result };
                }
                square = square.times(square);
            }
        }
    }
}

#[inline(always)]
pub fn exp2<R: Real>(z: Complex<R>) -> Complex<R> {
    R::cexp(scale(z, LN_2))
}

/// `cos(y) - 1` is taken as `-2 sin²(y / 2)`, which does not cancel.
#[inline(always)]
pub fn expm1<R: Real>(z: Complex<R>) -> Complex<R> {
    let two = R::of_i64(2);
    let half_sine = R::sin(z.im / two);
    let re = scalar(R::expm1(z.re) * R::cos(z.im) - two * half_sine * half_sine);
    Complex::new(re, scalar(R::exp(z.re) * R::sin(z.im)))
}

/// NumPy's formula, which loses the real part's accuracy near zero.
#[inline(always)]
pub fn log1p<R: Real>(z: Complex<R>) -> Complex<R> {
    let shifted = z.re + R::ONE;
    Complex::new(R::log(R::hypot(shifted, z.im)), R::atan2(z.im, shifted))
}
