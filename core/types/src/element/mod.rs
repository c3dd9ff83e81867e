//! What every operation and cast means for single elements: NumPy 2's bits, and its floating-point exceptions.
//!
//! Exceptions go to the processor's status register. Within [`Op::raises`](crate::Op::raises) and
//! [`DType::cast_raises`] a function raises what NumPy warns of and nothing else; outside them it may raise anything.

mod boolean;
mod complex;
mod dispatch;
mod float16;
mod integer;
mod inverse;
mod real;
mod system_math;
mod truncate;

pub use boolean::Bool;
pub use complex::divide as divide_complex;
pub use dispatch::{Visitor, visit_cast, visit_op};
pub use float16::round_to_odd;
pub use half::f16;
pub use integer::Integer;
pub use num_complex::Complex;
pub use real::{Float, Real, floor_divide, remainder};

use crate::DType;

/// The Rust type of one dtype, with the operations that all dtypes have. Every bit pattern is a valid element.
pub trait Element: Copy + Send + Sync + std::fmt::Debug + 'static {
    const DTYPE: DType;
    const ZERO: Self;
    /// What leaves every element as it is under [`Element::plus`]: for floats that is negative zero.
    const NEUTRAL: Self;
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn equals(self, other: Self) -> bool;
    fn less(self, other: Self) -> bool;
    fn less_equal(self, other: Self) -> bool;

    #[inline(always)]
    fn is_nan(self) -> bool {
        false
    }

    /// The first NaN, else the greater. Of two that compare equal, float32 and float64 give the second and the other
    /// types the first.
    #[inline(always)]
    fn greatest(self, other: Self) -> Self {
        if self.is_nan() | other.less_equal(self) { self } else { other }
    }

    /// Like [`Element::greatest`], for the lesser.
    #[inline(always)]
    fn least(self, other: Self) -> Self {
        if self.is_nan() | self.less_equal(other) { self } else { other }
    }

    /// `astype`. It widens the value exactly and hands it to one of the constructors below.
    fn cast<To: Element>(self) -> To;

    fn of_i64(value: i64) -> Self;
    fn of_u64(value: u64) -> Self;
    fn of_real<R: Real>(value: R) -> Self;

    #[inline(always)]
    fn of_complex<R: Real>(value: Complex<R>) -> Self {
        Self::of_real(value.re)
    }
}

/// Evaluates an expression with a name bound to the [`Element`] type of a dtype: `with_element!(dtype, T => T::ONE)`.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $name:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $name, $body,
            Bool $crate::element::Bool, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
            F16 $crate::element::f16, F32 f32, F64 f64,
            C64 $crate::element::Complex<f32>, C128 $crate::element::Complex<f64>)
    };
    (@arms $dtype:expr, $name:ident, $body:expr, $($variant:ident $element:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $name = $element;
                $body
            })*
        }
    };
}
