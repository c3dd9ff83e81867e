//! The fourteen element types, and the families that say which operations each has.

use std::fmt::{Debug, Display};

use half::f16;
use ndfuse_core::{DType, Scalar};
use num_complex::Complex;

/// Out of users' reach, so that they cannot add element types.
#[doc(hidden)]
pub trait Sealed: Copy {
    /// The dtype with this type's size and layout.
    const DTYPE: DType;
}

/// A type that arrays can hold: `bool`, the eight integers, [`f16`](struct@f16), `f32`, `f64`, and [`Complex`] of
/// `f32` or `f64`.
///
/// ```
/// # use ndfuse::{Array, Device, Element, Result};
/// fn first<T: Element>(a: &Array<T>) -> Result<T> {
///     a.get([0])
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![true, false])?;
/// assert!(first(&a)?);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Element: Sealed + Debug + Display + PartialEq + Send + Sync + 'static {
    /// The type of sums and products: `i64` for `bool` and signed integers, `u64` for unsigned ones, else `Self`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, Element};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![200u8, 100])?;
    /// let total: <u8 as Element>::Total = a.sum(..).item()?;
    /// assert_eq!(total, 300u64);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    type Total: Numeric;
    /// The type of absolute values: that of a complex number's parts, else `Self`.
    ///
    /// ```
    /// # use ndfuse::{Array, Complex, Device, Element};
    /// let a = Array::from_vec(Device::from_env()?, [1], vec![Complex::new(3.0f32, 4.0)])?;
    /// let length: <Complex<f32> as Element>::Magnitude = a.abs().item()?;
    /// assert_eq!(length, 5.0f32);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    type Magnitude: Element;
}

/// Any element but `bool`.
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Numeric};
/// fn doubled<T: Numeric>(a: &Array<T>) -> Expr<T> {
///     a + a
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
/// assert_eq!(doubled(&a).to_vec()?, [2, 4]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Numeric: Element {}

/// Integers and floats.
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Real};
/// fn rounded_down<T: Real>(a: &Array<T>, step: T) -> Expr<T> {
///     a.floor_divide(step) * step
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![7, -7])?;
/// assert_eq!(rounded_down(&a, 5).to_vec()?, [5, -10]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Real: Numeric {}

/// `bool` and integers.
///
/// ```
/// # use ndfuse::{Array, Bits, Device, Expr};
/// fn nand<T: Bits>(a: &Array<T>, b: T) -> Expr<T> {
///     !(a & b)
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![true, false])?;
/// assert_eq!(nand(&a, true).to_vec()?, [false, true]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Bits: Element {}

/// The eight integers.
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Integer};
/// fn shifted<T: Integer>(a: &Array<T>, bits: T) -> Expr<T> {
///     a << bits
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1u8, 3])?;
/// assert_eq!(shifted(&a, 2).to_vec()?, [4, 12]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Integer: Real + Bits {}

/// Floats and complex numbers.
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Inexact};
/// fn centred<T: Inexact>(a: &Array<T>) -> Expr<T> {
///     a - a.mean(..)
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0, 3.0])?;
/// assert_eq!(centred(&a).to_vec()?, [-1.0, 1.0]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Inexact: Numeric {}

/// [`f16`](struct@f16), `f32` and `f64`.
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Float};
/// fn with_sign<T: Float>(a: &Array<T>, sign: T) -> Expr<T> {
///     a.copysign(sign)
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1.5, -2.0])?;
/// assert_eq!(with_sign(&a, -1.0).to_vec()?, [-1.5, -2.0]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Float: Real + Inexact {}

/// `f32`, `f64` and [`Complex`] of them: the types of Fourier transforms and linear algebra.
///
/// ```
/// # use ndfuse::{Array, Device, Expr, Precise};
/// fn spectrum<T: Precise>(signal: &Array<T>) -> Expr<T::Complex> {
///     signal.fft(-1)
/// }
/// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f32, 1.0])?;
/// assert_eq!(spectrum(&a).abs().to_vec()?, [2.0, 0.0]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub trait Precise: Inexact {
    /// The complex type with the same precision.
    ///
    /// ```
    /// # use ndfuse::{Array, Complex, Device, Precise};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f32, 2.0])?;
    /// let constant: <f32 as Precise>::Complex = a.fft(0).get([0])?;
    /// assert_eq!(constant, Complex::new(3.0f32, 0.0));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    type Complex: Precise;
}

macro_rules! precise {
    ($($element:ty => $part:ty),*) => {$(
        impl Precise for $element {
            type Complex = Complex<$part>;
        }
    )*};
}

precise!(f32 => f32, f64 => f64, Complex<f32> => f32, Complex<f64> => f64);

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
