//! The fourteen element types, and the families that say which operations each has.

use std::fmt::{Debug, Display};

use half::f16;
use ndfuse_core::{DType, Scalar};
use num_complex::Complex;

/// Out of users' reach, so that they cannot add element types.
pub trait Sealed: Copy {
    /// The dtype with this type's size and layout.
    const DTYPE: DType;
}

/// A type that arrays can hold: `bool`, the eight integers, [`f16`](struct@f16), `f32`, `f64`, and [`Complex`] of
/// `f32` or `f64`.
pub trait Element: Sealed + Debug + Display + PartialEq + Send + Sync + 'static {
    /// The type of sums and products: `i64` for `bool` and signed integers, `u64` for unsigned ones, else `Self`.
    type Total: Numeric;
    /// The type of absolute values: that of a complex number's parts, else `Self`.
    type Magnitude: Element;
}

/// Any element but `bool`.
pub trait Numeric: Element {}

/// Integers and floats.
pub trait Real: Numeric {}

/// `bool` and integers.
pub trait Bits: Element {}

/// The eight integers.
pub trait Integer: Real + Bits {}

/// Floats and complex numbers.
pub trait Inexact: Numeric {}

/// [`f16`](struct@f16), `f32` and `f64`.
pub trait Float: Real + Inexact {}

macro_rules! elements {
    ($($element:ty => $dtype:ident, $total:ty, $magnitude:ty: $($family:ident)*;)*) => {$(
        const _: () = assert!(size_of::<$element>() == DType::$dtype.size());

        impl Sealed for $element {
            const DTYPE: DType = DType::$dtype;
        }

        impl Element for $element {
            type Total = $total;
            type Magnitude = $magnitude;
        }

        $(impl $family for $element {})*
    )*};
}

elements! {
    bool => Bool, i64, bool: Bits;
    u8 => U8, u64, u8: Numeric Real Bits Integer;
    u16 => U16, u64, u16: Numeric Real Bits Integer;
    u32 => U32, u64, u32: Numeric Real Bits Integer;
    u64 => U64, u64, u64: Numeric Real Bits Integer;
    i8 => I8, i64, i8: Numeric Real Bits Integer;
    i16 => I16, i64, i16: Numeric Real Bits Integer;
    i32 => I32, i64, i32: Numeric Real Bits Integer;
    i64 => I64, i64, i64: Numeric Real Bits Integer;
    f16 => F16, f16, f16: Numeric Real Inexact Float;
    f32 => F32, f32, f32: Numeric Real Inexact Float;
    f64 => F64, f64, f64: Numeric Real Inexact Float;
    Complex<f32> => C64, Complex<f32>, f32: Numeric Inexact;
    Complex<f64> => C128, Complex<f64>, f64: Numeric Inexact;
}

pub(crate) fn to_scalar<T: Element>(value: T) -> Scalar {
    // SAFETY: an element has the size of its dtype, and no padding.
    unsafe { Scalar::read(T::DTYPE, (&raw const value).cast()) }
}

pub(crate) fn from_scalar<T: Element>(scalar: Scalar) -> T {
    assert_eq!(scalar.dtype(), T::DTYPE, "a typed array holds its own dtype");
    // SAFETY: these are the bytes of one `T`. Any are valid but for `bool`, which kernels keep to 0 and 1.
    unsafe { scalar.bytes().as_ptr().cast::<T>().read_unaligned() }
}
