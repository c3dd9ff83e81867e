//! The elementwise operations that have no operator. They have the names and meanings of NumPy's ufuncs.

use ndfuse_core::{Op, Order};
use num_complex::Complex;

use super::Expr;
use super::operand::{IntoValue, Operand, apply};
use crate::element::{Element, Float, Inexact, Integer, Numeric, Real, Sealed};

macro_rules! ufuncs {
    (impl[$($generics:tt)*] $element:ty {$(
        $doc:literal $op:ident $name:ident($($argument:ident: $type:ty)?) -> $output:ty;
    )*}) => {
        shared_methods!(impl[$($generics)*] $element {$(
            #[doc = $doc]
            fn $name(self $(, $argument: impl Operand<$type>)?) -> Expr<$output> {
                Expr::new(apply(Op::$op, <$element>::DTYPE, [self.into_value() $(, $argument.into_value())?]))
            }
        )*});
    };
}

shared_methods!(impl[T: Element] T {
    /// A new array with the same elements.
    fn copy(self) -> Expr<T> {
        self.cast()
    }

    /// A new array of another type, as by NumPy's `astype`. Integers wrap, floats are truncated towards zero, and
    /// an imaginary part with no place is dropped.
    fn cast<U: Element>(self) -> Expr<U> {
        self.then(|on, view| on.cast(view, U::DTYPE, Order::Like(view.layout())))
    }
});

shared_methods!(impl[] bool {
    /// `yes` where this is true and `no` elsewhere: NumPy's `where`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let x = Array::from_vec(Device::from_env()?, [3], vec![-2.0, 0.5, 3.0])?;
    /// assert_eq!(x.greater(0.0).select(&x, 0.0).to_vec()?, [0.0, 0.5, 3.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn select<U: Element>(self, yes: impl Operand<U>, no: impl Operand<U>) -> Expr<U> {
        Expr::new(apply(Op::Where, U::DTYPE, [self.into_value(), yes.into_value(), no.into_value()]))
    }
});

macro_rules! complex_parts {
    ($($part:ty),*) => {$(
        shared_methods!(impl[] Complex<$part> {
            /// A view of the real parts.
            fn real(self) -> Expr<$part> {
                self.then(|_, view| Ok(view.real()))
            }

            /// A view of the imaginary parts.
            fn imag(self) -> Expr<$part> {
                self.then(|_, view| Ok(view.imag().expect("the elements are complex")))
            }
        });
    )*};
}

complex_parts!(f32, f64);

ufuncs!(impl[T: Element] T {
    "The absolute value." Absolute abs() -> T::Magnitude;
    "The greater of each pair, or NaN if either is." Maximum maximum(other: T) -> T;
    "The lesser of each pair, or NaN if either is." Minimum minimum(other: T) -> T;
    "The greater of each pair, ignoring NaN." Fmax fmax(other: T) -> T;
    "The lesser of each pair, ignoring NaN." Fmin fmin(other: T) -> T;
    "`self == other`, element by element." Equal equal(other: T) -> bool;
    "`self != other`, element by element." NotEqual not_equal(other: T) -> bool;
    "`self < other`, element by element." Less less(other: T) -> bool;
    "`self <= other`, element by element." LessEqual less_equal(other: T) -> bool;
    "`self > other`, element by element." Greater greater(other: T) -> bool;
    "`self >= other`, element by element." GreaterEqual greater_equal(other: T) -> bool;
    "Whether each element is NaN." IsNan isnan() -> bool;
    "Whether each element is infinite." IsInf isinf() -> bool;
    "Whether each element is neither NaN nor infinite." IsFinite isfinite() -> bool;
});

ufuncs!(impl[] bool {
    "The same as `&`." LogicalAnd logical_and(other: bool) -> bool;
    "The same as `|`." LogicalOr logical_or(other: bool) -> bool;
    "The same as `^`." LogicalXor logical_xor(other: bool) -> bool;
    "The same as `!`." LogicalNot logical_not() -> bool;
});

ufuncs!(impl[T: Numeric] T {
    "`self` to the power `exponent`. A negative power of an integer is an error." Power power(exponent: T) -> T;
    "The unary plus: a copy." Positive positive() -> T;
    "-1, 0 or 1; for complex numbers, `self / |self|`." Sign sign() -> T;
    "The complex conjugate." Conjugate conjugate() -> T;
    "`self * self`." Square square() -> T;
    "`1 / self`, in the same type." Reciprocal reciprocal() -> T;
});

ufuncs!(impl[T: Real] T {
    "The quotient, rounded down. An integer divided by zero gives zero." FloorDivide floor_divide(divisor: T) -> T;
    "The remainder with the sign of the divisor, which is Python's `%`." Remainder remainder(divisor: T) -> T;
    "The remainder with the sign of `self`, which is `%` here and in Rust." Fmod fmod(divisor: T) -> T;
    "Rounds down." Floor floor() -> T;
    "Rounds up." Ceil ceil() -> T;
    "Rounds towards zero." Trunc trunc() -> T;
});

ufuncs!(impl[T: Integer] T {
    "The greatest common divisor." Gcd gcd(other: T) -> T;
    "The least common multiple." Lcm lcm(other: T) -> T;
    "The number of ones in the absolute value." BitwiseCount bitwise_count() -> u8;
});

ufuncs!(impl[T: Inexact] T {
    "The square root." Sqrt sqrt() -> T;
    "Rounds to the nearest whole number, ties to even." Rint rint() -> T;
    "`e` to the power `self`." Exp exp() -> T;
    "2 to the power `self`." Exp2 exp2() -> T;
    "`exp(self) - 1`, accurate near zero." Expm1 expm1() -> T;
    "The natural logarithm." Log log() -> T;
    "The logarithm to base 2." Log2 log2() -> T;
    "The logarithm to base 10." Log10 log10() -> T;
    "`log(1 + self)`, accurate near zero." Log1p log1p() -> T;
    "The sine, of radians." Sin sin() -> T;
    "The cosine, of radians." Cos cos() -> T;
    "The tangent, of radians." Tan tan() -> T;
    "The inverse sine." Arcsin arcsin() -> T;
    "The inverse cosine." Arccos arccos() -> T;
    "The inverse tangent." Arctan arctan() -> T;
    "The hyperbolic sine." Sinh sinh() -> T;
    "The hyperbolic cosine." Cosh cosh() -> T;
    "The hyperbolic tangent." Tanh tanh() -> T;
    "The inverse hyperbolic sine." Arcsinh arcsinh() -> T;
    "The inverse hyperbolic cosine." Arccosh arccosh() -> T;
    "The inverse hyperbolic tangent." Arctanh arctanh() -> T;
});

ufuncs!(impl[T: Float] T {
    "The absolute value." Fabs fabs() -> T;
    "The cube root." Cbrt cbrt() -> T;
    "Whether the sign bit is set, as it is in -0.0." Signbit signbit() -> bool;
    "The magnitude of `self` with the sign of `sign`." Copysign copysign(sign: T) -> T;
    "0 below zero, `at_zero` at zero, and 1 above." Heaviside heaviside(at_zero: T) -> T;
    "The next float in the direction of `toward`." Nextafter nextafter(toward: T) -> T;
    "The step to the next float away from zero." Spacing spacing() -> T;
    "`self` times 2 to the power `exponent`." Ldexp ldexp(exponent: i64) -> T;
    "The fractional part, with the sign of `self`." ModfFraction modf_fraction() -> T;
    "The `m` of `self = m * 2^e`, with `0.5 <= |m| < 1`." FrexpMantissa frexp_mantissa() -> T;
    "The `e` of `self = m * 2^e`, with `0.5 <= |m| < 1`." FrexpExponent frexp_exponent() -> i32;
    "Converts radians to degrees." Degrees degrees() -> T;
    "Converts degrees to radians." Radians radians() -> T;
    "`log(exp(self) + exp(other))`, without overflow." Logaddexp logaddexp(other: T) -> T;
    "`log2(exp2(self) + exp2(other))`, without overflow." Logaddexp2 logaddexp2(other: T) -> T;
    "The angle of the point `(x, self)`." Arctan2 arctan2(x: T) -> T;
    "`sqrt(self² + other²)`, without overflow." Hypot hypot(other: T) -> T;
});
