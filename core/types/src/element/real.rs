//! Float32 and float64, and the functions on them that the C library lacks.
//!
//! The compiler assumes that nobody reads the status register, so it may compute a branch that is not taken or use a
//! comparison that signals on NaN. Where that would raise an exception that counts, `black_box` holds it back.

use std::f64::consts::{LOG2_E, PI};
use std::hint::black_box;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::system_math::SystemMath;
use super::{Element, Integer};
use crate::{DType, Flags};

/// One of the three float types.
pub trait Float: Element {
    /// The type that it is computed in.
    type Wide: Real;
    /// The unsigned integer of its size.
    type Bits: Integer;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn next_after(self, toward: Self) -> Self;
    fn spacing(self) -> Self;
}

/// A float type that the processor computes in.
pub trait Real:
    Element
    + SystemMath
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const NAN: Self;
    const COMPLEX: DType;

    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn is_sign_negative(self) -> bool;

    #[inline(always)]
    fn is_infinite(self) -> bool {
        self.abs() == Self::HIGHEST
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.abs() < Self::HIGHEST
    }
}

macro_rules! reals {
    ($($real:ident $dtype:ident $complex:ident $bits:ident $convert:ident,)*) => {$(
        impl Element for $real {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = 0.0;
            const NEUTRAL: Self = -0.0;
            const ONE: Self = 1.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self == other
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn less_equal(self, other: Self) -> bool {
                self <= other
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                $real::is_nan(self)
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                let greater = if self > other { self } else { other };
                if self.is_nan() { self } else { greater }
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let lesser = if self < other { self } else { other };
                if self.is_nan() { self } else { lesser }
            }

            #[inline(always)]
            fn cast<To: Element>(self) -> To {
                To::of_real(self)
            }

            #[inline(always)]
            fn of_i64(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of_u64(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of_real<R: Real>(value: R) -> Self {
                value.$convert()
            }
        }

        impl Float for $real {
            type Wide = Self;
            type Bits = $bits;

            #[inline(always)]
            fn widen(self) -> Self {
                self
            }

            #[inline(always)]
            fn narrow(wide: Self) -> Self {
                wide
            }

            #[inline(always)]
            fn next_after(self, toward: Self) -> Self {
                Self::nextafter(self, toward)
            }

            /// The step away from zero; from either zero it is upward.
            #[inline(always)]
            fn spacing(self) -> Self {
                if self.is_nan() || self.is_infinite() {
                    return Self::NAN;
                }
                let start = black_box(self) + 0.0;
                let next = Self::from_bits(start.to_bits() + 1);
                if next.is_infinite() {
                    Flags::OVERFLOW.raise();
                } else if next.is_subnormal() && start != 0.0 {
                    Flags::UNDERFLOW.raise();
                }
                next - start
            }
        }

        impl Real for $real {
            const NAN: Self = $real::NAN;
            const COMPLEX: DType = DType::$complex;

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                $real::copysign(self, sign)
            }

            #[inline(always)]
            fn is_sign_negative(self) -> bool {
                $real::is_sign_negative(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                $real::mul_add(self, factor, term)
            }

            reals!(@inherent $real: abs sqrt floor ceil trunc round_ties_even);
        }
    )*};
    (@inherent $real:ident: $($method:ident)*) => {$(
        #[inline(always)]
        fn $method(self) -> Self {
            $real::$method(self)
        }
    )*};
}

reals! {
    f32 F32 C64 u32 to_f32,
    f64 F64 C128 u64 to_f64,
}

/// The greater, ignoring NaN. Ties go as in [`Element::greatest`].
#[inline(always)]
pub fn fmax<T: Element>(x: T, y: T) -> T {
    let unless_nan = if x.is_nan() { y } else { x.greatest(y) };
    if y.is_nan() { x } else { unless_nan }
}

/// The lesser, ignoring NaN. Ties go as in [`Element::least`].
#[inline(always)]
pub fn fmin<T: Element>(x: T, y: T) -> T {
    let unless_nan = if x.is_nan() { y } else { x.least(y) };
    if y.is_nan() { x } else { unless_nan }
}

/// Both zeros give positive zero.
#[inline(always)]
pub fn sign<R: Real>(x: R) -> R {
    let unit = if x == R::ZERO { R::ZERO } else { R::ONE.copysign(x) };
    if x.is_nan() { x } else { unit }
}

#[inline(always)]
pub fn heaviside<R: Real>(x: R, at_zero: R) -> R {
    let step = if x < R::ZERO { R::ZERO } else { R::ONE };
    let step = if x == R::ZERO { at_zero } else { step };
    if x.is_nan() { R::NAN } else { step }
}

#[inline(always)]
pub fn modf_fraction<R: Real>(x: R) -> R {
    (if x.is_infinite() { R::ZERO } else { x - x.trunc() }).copysign(x)
}

/// The mantissa and the exponent. Zero, infinity and NaN are their own mantissas, with the exponent 0.
#[inline(always)]
pub fn frexp<R: Real>(x: R) -> (R, i32) {
    const FIELD: u64 = f64::INFINITY.to_bits();
    const HALF: u64 = 0.5f64.to_bits();
    // A subnormal number's bits are a whole multiple of the least one, and that multiple is normal as a float.
    let bits = x.to_f64().to_bits();
    let (magnitude, is_subnormal) = (bits << 1 >> 1, bits & FIELD == 0);
    let multiple = f64::from_bits(magnitude & !FIELD | 1075 << 52) - (1u64 << 52) as f64;
    let (normal, bias) = if is_subnormal { (multiple.to_bits(), 1022 + 1074) } else { (magnitude, 1022) };
    let mantissa = R::of_real(f64::from_bits(bits ^ magnitude | normal & !FIELD | HALF));
    if magnitude == 0 || magnitude >= FIELD { (x, 0) } else { (mantissa, (normal >> 52) as i32 - bias) }
}

#[inline(always)]
pub fn ldexp<R: Real>(x: R, exponent: i64) -> R {
    R::ldexp(x, exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}

#[inline(always)]
pub fn degrees<R: Real>(x: R) -> R {
    x * (R::of_i64(180) / R::of_real(PI))
}

#[inline(always)]
pub fn radians<R: Real>(x: R) -> R {
    x * (R::of_real(PI) / R::of_i64(180))
}

/// Python's `%`: the remainder with the sign of the divisor.
#[inline(always)]
pub fn remainder<R: Real>(x: R, y: R) -> R {
    let rest = R::fmod(x, y);
    if rest == R::ZERO {
        R::ZERO.copysign(y)
    } else if rest.is_sign_negative() != y.is_sign_negative() {
        black_box(rest) + y
    } else {
        rest
    }
}

/// Python's `//`: the quotient that goes with [`remainder`], which `floor(x / y)` is not always.
#[inline(always)]
pub fn floor_divide<R: Real>(x: R, y: R) -> R {
    if y == R::ZERO {
        return black_box(x) / y;
    }
    let rest = R::fmod(black_box(x), y);
    let mut quotient = (x - rest) / y;
    if quotient.is_nan() {
        return quotient;
    }
    if rest != R::ZERO && rest.is_sign_negative() != y.is_sign_negative() {
        quotient = quotient - R::ONE;
    }
    if quotient == R::ZERO {
        return R::ZERO.copysign(black_box(x) / y);
    }
    // The division may have landed just beside the integer.
    let floor = black_box(quotient).floor();
    if quotient - floor > R::of_real(0.5) { floor + R::ONE } else { floor }
}

#[inline(always)]
pub fn logaddexp<R: Real>(x: R, y: R) -> R {
    add_logarithms(x, y, R::of_real(std::f64::consts::LN_2), |gap| R::log1p(R::exp(gap)))
}

#[inline(always)]
pub fn logaddexp2<R: Real>(x: R, y: R) -> R {
    add_logarithms(x, y, R::ONE, |gap| R::of_real(LOG2_E) * R::log1p(R::exp2(gap)))
}

/// The greater of `x` and `y`, plus the `excess` for their negated distance.
#[inline(always)]
fn add_logarithms<R: Real>(x: R, y: R, log_of_two: R, excess: impl Fn(R) -> R) -> R {
    // Equal infinities have no difference.
    if x == y {
        return x + log_of_two;
    }
    let gap = black_box(x) - y;
    if gap.is_nan() {
        Flags::INVALID.raise();
        return gap;
    }
    (if gap.is_sign_negative() { y } else { x }) + excess(-gap.abs())
}
