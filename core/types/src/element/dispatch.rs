//! From an operation and a dtype to the function that computes it.

use std::convert::identity;
use std::f64::consts::{LOG2_E, LOG10_E};

use super::system_math::SystemMath;
use super::{Bool, Complex, Element, Float, Integer, Real, complex, f16, inverse, real};
use crate::{DType, Op, with_element};

/// Receives an element function with its types, and makes a loop of it.
///
/// Functions capture nothing. Their types have the sizes of the signature's, but where several dtypes give the same
/// bits they share one function, on the unsigned integer, so that fewer loops are compiled.
pub trait Visitor: Sized {
    type Output;

    fn unary<X: Element, R: Element>(self, function: impl Fn(X) -> R + Copy) -> Self::Output;

    fn binary<X: Element, Y: Element, R: Element>(self, function: impl Fn(X, Y) -> R + Copy) -> Self::Output;

    fn ternary<X: Element, Y: Element>(self, function: impl Fn(X, Y, Y) -> Y + Copy) -> Self::Output;

    /// A function with branches or calls, which no compiler will vectorise.
    fn costly_unary<X: Element, R: Element>(self, function: impl Fn(X) -> R + Copy) -> Self::Output {
        self.unary(function)
    }

    /// As [`Visitor::costly_unary`].
    fn costly_binary<X: Element, Y: Element, R: Element>(self, function: impl Fn(X, Y) -> R + Copy) -> Self::Output {
        self.binary(function)
    }
}

/// Hands `visitor` the function for `op` computed in `dtype`, if [`Op::signature`] has one.
pub fn visit_op<V: Visitor>(op: Op, dtype: DType, visitor: V) -> Option<V::Output> {
    op.signature(dtype)?;
    match dtype {
        DType::Bool => on_bools(op, visitor),
        DType::U8 => on_integers::<u8, V>(op, visitor),
        DType::U16 => on_integers::<u16, V>(op, visitor),
        DType::U32 => on_integers::<u32, V>(op, visitor),
        DType::U64 => on_integers::<u64, V>(op, visitor),
        DType::I8 => on_integers::<i8, V>(op, visitor),
        DType::I16 => on_integers::<i16, V>(op, visitor),
        DType::I32 => on_integers::<i32, V>(op, visitor),
        DType::I64 => on_integers::<i64, V>(op, visitor),
        DType::F16 => on_floats::<f16, V>(op, visitor),
        DType::F32 => on_floats::<f32, V>(op, visitor),
        DType::F64 => on_floats::<f64, V>(op, visitor),
        DType::C64 => on_complex::<f32, V>(op, visitor),
        DType::C128 => on_complex::<f64, V>(op, visitor),
    }
}

/// Hands `visitor` the function that casts between two dtypes.
pub fn visit_cast<V: Visitor>(from: DType, to: DType, visitor: V) -> V::Output {
    if from == to && from != DType::Bool {
        return match from.size() {
            1 => visitor.unary(identity::<u8>),
            2 => visitor.unary(identity::<u16>),
            4 => visitor.unary(identity::<u32>),
            8 => visitor.unary(identity::<u64>),
            _ => visitor.unary(identity::<Complex<f64>>),
        };
    }
    with_element!(from, X => cast_from::<X, V>(to, visitor))
}

fn cast_from<X: Element, V: Visitor>(to: DType, visitor: V) -> V::Output {
    match to {
        DType::Bool => visitor.unary(X::cast::<Bool>),
        DType::U8 | DType::I8 => visitor.unary(X::cast::<u8>),
        DType::U16 | DType::I16 => visitor.unary(X::cast::<u16>),
        DType::I32 if const { X::DTYPE.is_inexact() } => visitor.unary(X::cast::<i32>),
        DType::I64 if const { X::DTYPE.is_inexact() } => visitor.unary(X::cast::<i64>),
        DType::U32 | DType::I32 => visitor.unary(X::cast::<u32>),
        DType::U64 | DType::I64 => visitor.unary(X::cast::<u64>),
        DType::F16 => visitor.costly_unary(X::cast::<f16>),
        DType::F32 => visitor.unary(X::cast::<f32>),
        DType::F64 => visitor.unary(X::cast::<f64>),
        DType::C64 => visitor.unary(X::cast::<Complex<f32>>),
        DType::C128 => visitor.unary(X::cast::<Complex<f64>>),
    }
}

#[inline(always)]
fn choose<T: Element>(condition: Bool, x: T, y: T) -> T {
    if condition.get() { x } else { y }
}

#[inline(always)]
fn constant<T: Element, const VALUE: bool>(_: T) -> Bool {
    Bool::new(VALUE)
}

/// The operations that need only an order. `Same` is a type whose elements are equal whenever those of `T` are.
fn on_ordered<T: Element, Same: Element, V: Visitor>(op: Op, visitor: V) -> Option<V::Output> {
    #[inline(always)]
    fn equality<T: Element, const EQUAL: bool>(x: T, y: T) -> Bool {
        Bool::new(x.equals(y) == EQUAL)
    }
    Some(match op {
        Op::Equal => visitor.binary(equality::<Same, true>),
        Op::NotEqual => visitor.binary(equality::<Same, false>),
        Op::Less => visitor.binary(|x: T, y: T| Bool::new(x.less(y))),
        Op::LessEqual => visitor.binary(|x: T, y: T| Bool::new(x.less_equal(y))),
        Op::Greater => visitor.binary(|x: T, y: T| Bool::new(y.less(x))),
        Op::GreaterEqual => visitor.binary(|x: T, y: T| Bool::new(y.less_equal(x))),
        Op::Fmax if const { T::DTYPE.is_inexact() } => visitor.binary(real::fmax::<T>),
        Op::Fmin if const { T::DTYPE.is_inexact() } => visitor.binary(real::fmin::<T>),
        Op::Maximum | Op::Fmax => visitor.binary(T::greatest),
        Op::Minimum | Op::Fmin => visitor.binary(T::least),
        Op::IsNan => visitor.unary(|x: T| Bool::new(x.is_nan())),
        _ => return None,
    })
}

fn on_bools<V: Visitor>(op: Op, visitor: V) -> Option<V::Output> {
    Some(match op {
        Op::Copy | Op::Absolute | Op::Floor | Op::Ceil | Op::Trunc => visitor.unary(Bool::cast::<Bool>),
        Op::Where => visitor.ternary(|condition, x: Bool, y| choose(condition, x, y).cast()),
        Op::Add | Op::LogicalOr | Op::BitwiseOr => visitor.binary(Bool::plus),
        Op::Multiply | Op::LogicalAnd | Op::BitwiseAnd => visitor.binary(Bool::times),
        Op::LogicalXor | Op::BitwiseXor => return on_bools(Op::NotEqual, visitor),
        Op::LogicalNot | Op::Invert => visitor.unary(|x: Bool| Bool::new(!x.get())),
        Op::IsInf => visitor.unary(constant::<u8, false>),
        Op::IsFinite => visitor.unary(constant::<u8, true>),
        _ => return on_ordered::<Bool, Bool, V>(op, visitor),
    })
}

fn on_integers<T: Integer, V: Visitor>(op: Op, visitor: V) -> Option<V::Output> {
    Some(match op {
        Op::FloorDivide => visitor.costly_binary(T::floor_divide),
        Op::Remainder => visitor.costly_binary(T::remainder),
        Op::Fmod => visitor.costly_binary(T::fmod),
        Op::Reciprocal => visitor.costly_unary(T::reciprocal),
        Op::Gcd => visitor.costly_binary(T::gcd),
        Op::Lcm => visitor.costly_binary(T::lcm),
        Op::Absolute if const { T::SIGNED } => visitor.unary(T::absolute),
        Op::Sign => visitor.unary(T::sign),
        Op::RightShift => visitor.binary(T::right_shift),
        Op::BitwiseCount => visitor.unary(|x: T| x.absolute().ones()),
        Op::Maximum | Op::Minimum | Op::Fmax | Op::Fmin => return on_ordered::<T, T::Unsigned, V>(op, visitor),
        _ if op.is_comparison() => return on_ordered::<T, T::Unsigned, V>(op, visitor),
        _ => return on_bits::<T::Unsigned, V>(op, visitor),
    })
}

/// The operations on integers that do not depend on their being signed.
fn on_bits<T: Integer, V: Visitor>(op: Op, visitor: V) -> Option<V::Output> {
    Some(match op {
        Op::Copy | Op::Positive | Op::Absolute | Op::Conjugate | Op::Floor | Op::Ceil | Op::Trunc => {
            visitor.unary(identity::<T>)
        }
        Op::Where => visitor.ternary(choose::<T>),
        Op::Add => visitor.binary(T::plus),
        Op::Subtract => visitor.binary(T::minus),
        Op::Multiply => visitor.binary(T::times),
        Op::Power => visitor.costly_binary(T::power),
        Op::Negative => visitor.unary(T::negative),
        Op::Square => visitor.unary(|x: T| x.times(x)),
        Op::BitwiseAnd => visitor.binary(T::bitand),
        Op::BitwiseOr => visitor.binary(T::bitor),
        Op::BitwiseXor => visitor.binary(T::bitxor),
        Op::Invert => visitor.unary(T::not),
        Op::LeftShift => visitor.binary(T::left_shift),
        Op::IsNan | Op::IsInf => visitor.unary(constant::<T, false>),
        Op::IsFinite => visitor.unary(constant::<T, true>),
        _ => return None,
    })
}

fn on_floats<T: Float, V: Visitor>(op: Op, visitor: V) -> Option<V::Output> {
    // Each widens the operands and rounds the result, which costs nothing but for float16.
    macro_rules! unary {
        ($method:ident, $function:expr) => {
            visitor.$method(|x: T| T::narrow($function(x.widen())))
        };
    }
    macro_rules! binary {
        ($method:ident, $function:expr) => {
            visitor.$method(|x: T, y: T| T::narrow($function(x.widen(), widen_apart(y))))
        };
    }
    Some(match op {
        Op::Copy | Op::Positive | Op::Conjugate | Op::Where => return on_bits::<T::Bits, V>(op, visitor),
        Op::Add => visitor.binary(T::plus),
        Op::Subtract => binary!(binary, std::ops::Sub::sub),
        Op::Multiply => visitor.binary(T::times),
        Op::Divide => binary!(binary, std::ops::Div::div),
        Op::FloorDivide => binary!(costly_binary, real::floor_divide),
        Op::Remainder => binary!(costly_binary, real::remainder),
        Op::Fmod => binary!(costly_binary, SystemMath::fmod),
        Op::Power => binary!(costly_binary, SystemMath::pow),
        Op::Negative => unary!(unary, std::ops::Neg::neg),
        Op::Absolute | Op::Fabs => unary!(unary, Real::abs),
        Op::Sign => unary!(unary, real::sign),
        Op::Square => visitor.unary(|x: T| x.times(x)),
        Op::Reciprocal => visitor.unary(|x: T| T::narrow(T::Wide::ONE / x.widen())),
        Op::Sqrt => unary!(unary, Real::sqrt),
        Op::Cbrt => unary!(costly_unary, SystemMath::cbrt),
        Op::IsInf => visitor.unary(|x: T| Bool::new(x.widen().is_infinite())),
        Op::IsFinite => visitor.unary(|x: T| Bool::new(x.widen().is_finite())),
        Op::Signbit => visitor.unary(|x: T| Bool::new(x.widen().is_sign_negative())),
        Op::Floor => unary!(unary, Real::floor),
        Op::Ceil => unary!(unary, Real::ceil),
        Op::Trunc => unary!(unary, Real::trunc),
        Op::Rint => unary!(unary, Real::round_ties_even),
        Op::Copysign => binary!(binary, Real::copysign),
        Op::Heaviside => binary!(binary, real::heaviside),
        Op::Nextafter => visitor.costly_binary(T::next_after),
        Op::Spacing => visitor.costly_unary(T::spacing),
        Op::Ldexp => visitor.costly_binary(|x: T, exponent| T::narrow(real::ldexp(x.widen(), exponent))),
        Op::ModfFraction => unary!(unary, real::modf_fraction),
        Op::FrexpMantissa => visitor.unary(|x: T| T::narrow(real::frexp(x.widen()).0)),
        Op::FrexpExponent => visitor.unary(|x: T| real::frexp(x.widen()).1),
        Op::Degrees => unary!(unary, real::degrees),
        Op::Radians => unary!(unary, real::radians),
        Op::Exp => unary!(costly_unary, SystemMath::exp),
        Op::Exp2 => unary!(costly_unary, SystemMath::exp2),
        Op::Expm1 => unary!(costly_unary, SystemMath::expm1),
        Op::Log => unary!(costly_unary, SystemMath::log),
        Op::Log2 => unary!(costly_unary, SystemMath::log2),
        Op::Log10 => unary!(costly_unary, SystemMath::log10),
        Op::Log1p => unary!(costly_unary, SystemMath::log1p),
        Op::Logaddexp => binary!(costly_binary, real::logaddexp),
        Op::Logaddexp2 => binary!(costly_binary, real::logaddexp2),
        Op::Sin => unary!(costly_unary, SystemMath::sin),
        Op::Cos => unary!(costly_unary, SystemMath::cos),
        Op::Tan => unary!(costly_unary, SystemMath::tan),
        Op::Arcsin => unary!(costly_unary, SystemMath::asin),
        Op::Arccos => unary!(costly_unary, SystemMath::acos),
        Op::Arctan => unary!(costly_unary, SystemMath::atan),
        Op::Arctan2 => binary!(costly_binary, SystemMath::atan2),
        Op::Hypot => binary!(costly_binary, SystemMath::hypot),
        Op::Sinh => unary!(costly_unary, SystemMath::sinh),
        Op::Cosh => unary!(costly_unary, SystemMath::cosh),
        Op::Tanh => unary!(costly_unary, SystemMath::tanh),
        Op::Arcsinh => unary!(costly_unary, SystemMath::asinh),
        Op::Arccosh => unary!(costly_unary, SystemMath::acosh),
        Op::Arctanh => unary!(costly_unary, SystemMath::atanh),
        _ => return on_ordered::<T, T, V>(op, visitor),
    })
}

fn on_complex<R: Real, V: Visitor>(op: Op, visitor: V) -> Option<V::Output> {
    Some(match op {
        Op::Copy | Op::Positive => visitor.unary(identity::<Complex<R>>),
        Op::Where => visitor.ternary(choose::<Complex<R>>),
        Op::Add => visitor.binary(Complex::<R>::plus),
        Op::Subtract => visitor.binary(|x: Complex<R>, y: Complex<R>| Complex::new(x.re - y.re, x.im - y.im)),
        Op::Multiply => visitor.costly_binary(Complex::<R>::times),
        Op::Divide => visitor.costly_binary(complex::divide::<R>),
        Op::Power => visitor.costly_binary(complex::power::<R>),
        Op::Negative => visitor.unary(|z| complex::each_part(z, R::neg)),
        Op::Absolute => visitor.unary(complex::absolute::<R>),
        Op::Sign => visitor.costly_unary(complex::sign::<R>),
        Op::Conjugate => visitor.unary(|z: Complex<R>| Complex::new(z.re, -z.im)),
        Op::Square => visitor.costly_unary(|z: Complex<R>| z.times(z)),
        Op::Reciprocal => visitor.costly_unary(complex::reciprocal::<R>),
        Op::Sqrt => visitor.costly_unary(R::csqrt),
        Op::IsInf => visitor.unary(|z: Complex<R>| Bool::new(z.re.is_infinite() | z.im.is_infinite())),
        Op::IsFinite => visitor.unary(|z: Complex<R>| Bool::new(z.re.is_finite() & z.im.is_finite())),
        Op::Rint => visitor.unary(|z| complex::each_part(z, R::round_ties_even)),
        Op::Exp => visitor.costly_unary(R::cexp),
        Op::Exp2 => visitor.costly_unary(complex::exp2::<R>),
        Op::Expm1 => visitor.costly_unary(complex::expm1::<R>),
        Op::Log => visitor.costly_unary(R::clog),
        Op::Log2 => visitor.costly_unary(|z| complex::scale(R::clog(z), LOG2_E)),
        Op::Log10 => visitor.costly_unary(|z| complex::scale(R::clog(z), LOG10_E)),
        Op::Log1p => visitor.costly_unary(complex::log1p::<R>),
        Op::Sin => visitor.costly_unary(R::csin),
        Op::Cos => visitor.costly_unary(R::ccos),
        Op::Tan => visitor.costly_unary(R::ctan),
        Op::Arcsin => visitor.costly_unary(inverse::arcsin::<R>),
        Op::Arccos => visitor.costly_unary(R::cacos),
        Op::Arctan => visitor.costly_unary(inverse::arctan::<R>),
        Op::Sinh => visitor.costly_unary(R::csinh),
        Op::Cosh => visitor.costly_unary(R::ccosh),
        Op::Tanh => visitor.costly_unary(R::ctanh),
        Op::Arcsinh => visitor.costly_unary(inverse::arcsinh::<R>),
        Op::Arccosh => visitor.costly_unary(R::cacosh),
        Op::Arctanh => visitor.costly_unary(inverse::arctanh::<R>),
        _ => return on_ordered::<Complex<R>, Complex<R>, V>(op, visitor),
    })
}

/// Widens the second operand where the optimiser cannot see. For AArch64 it would otherwise widen two float16 in one
/// vector, and compute `y - y` or `y / y` in the spare lane, which can raise an exception.
#[inline(always)]
fn widen_apart<T: Float>(y: T) -> T::Wide {
    if size_of::<T>() == 2 { std::hint::black_box(y.widen()) } else { y.widen() }
}
