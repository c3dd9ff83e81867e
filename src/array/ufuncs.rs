//! The elementwise operations that have no operator. They have the names and meanings of NumPy's ufuncs.

use ndfuse_core::Op;

use super::operand::{IntoValue, Operand, apply};
use super::{Expr, Traced};
use crate::element::{Element, Float, Inexact, Integer, Numeric, Real, Sealed};

/// The assertion of an example. A result that is given as text is rounded to three places.
macro_rules! assertion {
    ($call:expr, $rounded:literal) => {
        concat!("assert_eq!(format!(\"{:.3}\", ", $call, "), ", stringify!($rounded), ");")
    };
    ($call:expr, $exact:tt) => {
        concat!("assert_eq!(", $call, ".to_vec()?, ", stringify!($exact), ");")
    };
}

/// Each method ends with its example: `[elements](argument) => result`.
macro_rules! ufuncs {
    (impl[$($generics:tt)*] $element:ty {$(
        $doc:literal $op:ident $name:ident($($argument:ident: $type:ty)?) -> $output:ty,
        $elements:tt $given:tt => $result:tt;
    )*}) => {
        shared_methods!(impl[$($generics)*] $element {$(
            #[doc = concat!(
                $doc, "\n\n```\n# use ndfuse::{Array, Device, ndarray::array};\n",
                "let a = Array::from_ndarray(Device::from_env()?, &array!", stringify!($elements), ")?;\n",
                assertion!(concat!("a.", stringify!($name), stringify!($given)), $result),
                "\n# Ok::<(), ndfuse::Error>(())\n```"
            )]
            fn $name(self $(, $argument: impl Operand<$type>)?) -> Expr<$output> {
                Expr::new(apply(Op::$op, <$element>::DTYPE, [self.into_value() $(, $argument.into_value())?]))
            }
        )*});

        impl<'t, $($generics)*> Traced<'t, $element> {$(
            #[doc = $doc]
            #[track_caller]
            pub fn $name(self $(, $argument: impl Operand<$type>)?) -> Traced<'t, $output> {
                self.derive(self.expr().$name($($argument)?))
            }
        )*}
    };
}

ufuncs!(impl[T: Element] T {
    "The absolute value." Absolute abs() -> T::Magnitude,
        [-2i32, 3]() => [2, 3];
    "The greater of each pair, or NaN if either is." Maximum maximum(other: T) -> T,
        [1, 5](3) => [3, 5];
    "The lesser of each pair, or NaN if either is." Minimum minimum(other: T) -> T,
        [1, 5](3) => [1, 3];
    "The greater of each pair, ignoring NaN." Fmax fmax(other: T) -> T,
        [f64::NAN, 5.0](3.0) => [3.0, 5.0];
    "The lesser of each pair, ignoring NaN." Fmin fmin(other: T) -> T,
        [f64::NAN, 1.0](3.0) => [3.0, 1.0];
    "`self == other`, element by element." Equal equal(other: T) -> bool,
        [1, 2](2) => [false, true];
    "`self != other`, element by element." NotEqual not_equal(other: T) -> bool,
        [1, 2](2) => [true, false];
    "`self < other`, element by element." Less less(other: T) -> bool,
        [1, 2](2) => [true, false];
    "`self <= other`, element by element." LessEqual less_equal(other: T) -> bool,
        [2, 3](2) => [true, false];
    "`self > other`, element by element." Greater greater(other: T) -> bool,
        [2, 3](2) => [false, true];
    "`self >= other`, element by element." GreaterEqual greater_equal(other: T) -> bool,
        [1, 2](2) => [false, true];
    "Whether each element is NaN." IsNan isnan() -> bool,
        [f32::NAN, 1.0]() => [true, false];
    "Whether each element is infinite." IsInf isinf() -> bool,
        [f32::NAN, f32::INFINITY]() => [false, true];
    "Whether each element is neither NaN nor infinite." IsFinite isfinite() -> bool,
        [f32::NAN, 1.0]() => [false, true];
});

ufuncs!(impl[] bool {
    "The same as `&`." LogicalAnd logical_and(other: bool) -> bool,
        [false, true](true) => [false, true];
    "The same as `|`." LogicalOr logical_or(other: bool) -> bool,
        [false, true](true) => [true, true];
    "The same as `^`." LogicalXor logical_xor(other: bool) -> bool,
        [false, true](true) => [true, false];
    "The same as `!`." LogicalNot logical_not() -> bool,
        [false, true]() => [true, false];
});

ufuncs!(impl[T: Numeric] T {
    "`self` to the power `exponent`. A negative power of an integer is an error." Power power(exponent: T) -> T,
        [2, -3](3) => [8, -27];
    "The unary plus: a copy." Positive positive() -> T,
        [2, -3]() => [2, -3];
    "-1, 0 or 1; for complex numbers, `self / |self|`." Sign sign() -> T,
        [2, -3]() => [1, -1];
    "The complex conjugate." Conjugate conjugate() -> T,
        [ndfuse::Complex::new(1.0, 2.0)]() => [ndfuse::Complex::new(1.0, -2.0)];
    "`self * self`." Square square() -> T,
        [2, -3]() => [4, 9];
    "`1 / self`, in the same type." Reciprocal reciprocal() -> T,
        [2.0, 0.25]() => [0.5, 4.0];
});

ufuncs!(impl[T: Real] T {
    "The quotient, rounded down. An integer divided by zero gives zero." FloorDivide floor_divide(divisor: T) -> T,
        [7, -7](2) => [3, -4];
    "The remainder with the sign of the divisor, which is Python's `%`." Remainder remainder(divisor: T) -> T,
        [7, -7](3) => [1, 2];
    "The remainder with the sign of `self`, which is `%` here and in Rust." Fmod fmod(divisor: T) -> T,
        [7, -7](3) => [1, -1];
    "Rounds down." Floor floor() -> T,
        [1.5, -1.5]() => [1.0, -2.0];
    "Rounds up." Ceil ceil() -> T,
        [1.5, -1.5]() => [2.0, -1.0];
    "Rounds towards zero." Trunc trunc() -> T,
        [1.5, -1.5]() => [1.0, -1.0];
});

ufuncs!(impl[T: Integer] T {
    "The greatest common divisor." Gcd gcd(other: T) -> T,
        [12, 7](18) => [6, 1];
    "The least common multiple." Lcm lcm(other: T) -> T,
        [4, 5](6) => [12, 30];
    "The number of ones in the absolute value." BitwiseCount bitwise_count() -> u8,
        [7, -1]() => [3, 1];
});

ufuncs!(impl[T: Inexact] T {
    "The square root." Sqrt sqrt() -> T,
        [4.0, 2.25]() => [2.0, 1.5];
    "Rounds to the nearest whole number, ties to even." Rint rint() -> T,
        [1.5, 2.5]() => [2.0, 2.0];
    "`e` to the power `self`." Exp exp() -> T,
        [0.0, 1.0]() => "[1.000, 2.718]";
    "2 to the power `self`." Exp2 exp2() -> T,
        [-1.0, 3.0]() => "[0.500, 8.000]";
    "`exp(self) - 1`, accurate near zero." Expm1 expm1() -> T,
        [0.0, 1.0]() => "[0.000, 1.718]";
    "The natural logarithm." Log log() -> T,
        [1.0, 10.0]() => "[0.000, 2.303]";
    "The logarithm to base 2." Log2 log2() -> T,
        [0.5, 8.0]() => "[-1.000, 3.000]";
    "The logarithm to base 10." Log10 log10() -> T,
        [0.1, 100.0]() => "[-1.000, 2.000]";
    "`log(1 + self)`, accurate near zero." Log1p log1p() -> T,
        [0.0, 1.0]() => "[0.000, 0.693]";
    "The sine, of radians." Sin sin() -> T,
        [0.0, 1.0]() => "[0.000, 0.841]";
    "The cosine, of radians." Cos cos() -> T,
        [0.0, 1.0]() => "[1.000, 0.540]";
    "The tangent, of radians." Tan tan() -> T,
        [0.0, 1.0]() => "[0.000, 1.557]";
    "The inverse sine." Arcsin arcsin() -> T,
        [0.0, 1.0]() => "[0.000, 1.571]";
    "The inverse cosine." Arccos arccos() -> T,
        [0.0, -1.0]() => "[1.571, 3.142]";
    "The inverse tangent." Arctan arctan() -> T,
        [0.0, 1.0]() => "[0.000, 0.785]";
    "The hyperbolic sine." Sinh sinh() -> T,
        [0.0, 1.0]() => "[0.000, 1.175]";
    "The hyperbolic cosine." Cosh cosh() -> T,
        [0.0, 1.0]() => "[1.000, 1.543]";
    "The hyperbolic tangent." Tanh tanh() -> T,
        [0.0, 1.0]() => "[0.000, 0.762]";
    "The inverse hyperbolic sine." Arcsinh arcsinh() -> T,
        [0.0, 1.0]() => "[0.000, 0.881]";
    "The inverse hyperbolic cosine." Arccosh arccosh() -> T,
        [1.0, 2.0]() => "[0.000, 1.317]";
    "The inverse hyperbolic tangent." Arctanh arctanh() -> T,
        [0.0, 0.5]() => "[0.000, 0.549]";
});

ufuncs!(impl[T: Float] T {
    "The absolute value." Fabs fabs() -> T,
        [-1.5, 2.0]() => [1.5, 2.0];
    "The cube root." Cbrt cbrt() -> T,
        [-8.0, 27.0]() => "[-2.000, 3.000]";
    "Whether the sign bit is set, as it is in -0.0." Signbit signbit() -> bool,
        [-0.0, 0.0]() => [true, false];
    "The magnitude of `self` with the sign of `sign`." Copysign copysign(sign: T) -> T,
        [1.5, -2.0](-1.0) => [-1.5, -2.0];
    "0 below zero, `at_zero` at zero, and 1 above." Heaviside heaviside(at_zero: T) -> T,
        [-2.0, 0.0, 2.0](0.5) => [0.0, 0.5, 1.0];
    "The next float in the direction of `toward`." Nextafter nextafter(toward: T) -> T,
        [1.0](2.0) => [1.0 + f64::EPSILON];
    "The step to the next float away from zero." Spacing spacing() -> T,
        [1.0]() => [f64::EPSILON];
    "`self` times 2 to the power `exponent`." Ldexp ldexp(exponent: i64) -> T,
        [1.0, 0.75](3) => [8.0, 6.0];
    "The fractional part, with the sign of `self`." ModfFraction modf_fraction() -> T,
        [1.25, -2.5]() => [0.25, -0.5];
    "The `m` of `self = m * 2^e`, with `0.5 <= |m| < 1`." FrexpMantissa frexp_mantissa() -> T,
        [8.0, 6.0]() => [0.5, 0.75];
    "The `e` of `self = m * 2^e`, with `0.5 <= |m| < 1`." FrexpExponent frexp_exponent() -> i32,
        [8.0, 6.0]() => [4, 3];
    "Converts radians to degrees." Degrees degrees() -> T,
        [0.0, 1.0]() => "[0.000, 57.296]";
    "Converts degrees to radians." Radians radians() -> T,
        [0.0, 180.0]() => "[0.000, 3.142]";
    "`log(exp(self) + exp(other))`, without overflow." Logaddexp logaddexp(other: T) -> T,
        [0.0, 1000.0](1000.0) => "[1000.000, 1000.693]";
    "`log2(exp2(self) + exp2(other))`, without overflow." Logaddexp2 logaddexp2(other: T) -> T,
        [0.0, 2000.0](2000.0) => "[2000.000, 2001.000]";
    "The angle of the point `(x, self)`." Arctan2 arctan2(x: T) -> T,
        [0.0, 1.0](-1.0) => "[3.142, 2.356]";
    "`sqrt(self² + other²)`, without overflow." Hypot hypot(other: T) -> T,
        [0.0, 3.0](4.0) => "[4.000, 5.000]";
});
