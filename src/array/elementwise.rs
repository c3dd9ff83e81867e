//! Copies, casts, choices, bounds, roundings and the parts of complex numbers.

use ndfuse_core::{Op, Order};
use num_complex::Complex;

use super::Expr;
use super::operand::{IntoValue, Operand, apply};
use crate::{Element, Inexact, Real};

shared_methods!(impl[T: Element] T {
    /// A new array with the same elements.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    /// let before = a.copy().into_array()?;
    /// a.fill(0)?;
    /// assert_eq!(before.to_vec()?, [1, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn copy(self) -> Expr<T> {
        self.cast()
    }

    /// A new array of another type, as by NumPy's `astype`. Integers wrap, floats are truncated towards zero, and
    /// an imaginary part with no place is dropped.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1.9, -1.9])?;
    /// assert_eq!(a.cast::<i8>().to_vec()?, [1, -1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn cast<U: Element>(self) -> Expr<U> {
        self.then(|on, view| on.cast(view, U::DTYPE, Order::Like(view.layout())))
    }
});

shared_methods!(impl[T: Real] T {
    /// The elements brought between two bounds. If the bounds cross, the upper wins.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.clip(2, 9).to_vec()?, [2, 2, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn clip(self, low: impl Operand<T>, high: impl Operand<T>) -> Expr<T> {
        self.then_with_operands([low.into_value(), high.into_value()], |on, view, [low, high]| {
            on.clip([view.into(), low, high], None)
        })
    }
});

shared_methods!(impl[T: Inexact] T {
    /// Rounds to a number of decimals, from -22 to 22. Ties go to even.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1.26, 150.0])?;
    /// assert_eq!(a.round(1).to_vec()?, [1.3, 150.0]);
    /// assert_eq!(a.round(-2).to_vec()?, [0.0, 200.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn round(self, decimals: isize) -> Expr<T> {
        self.then(|on, view| on.round(view, decimals))
    }

    /// A copy with `nan` for each NaN, and the greatest finite number of its sign for each infinity.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![f32::NAN, f32::INFINITY])?;
    /// assert_eq!(a.nan_to_num(0.0).to_vec()?, [0.0, f32::MAX]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn nan_to_num(self, nan: f64) -> Expr<T> {
        self.then(|on, view| on.nan_to_num(view, nan, None, None))
    }

    /// Whether `|self - other| <= absolute + relative * |other|`. An infinity is close to itself, and NaN to nothing.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0001, 1.1])?;
    /// assert_eq!(a.isclose(1.0, 1e-3, 0.0).to_vec()?, [true, false]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn isclose(self, other: impl Operand<T>, relative: f64, absolute: f64) -> Expr<bool> {
        self.then_with_operands([other.into_value()], |on, view, [other]| {
            on.isclose([view.into(), other], [relative.into(), absolute.into()], false)
        })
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
            ///
            /// ```
            /// # use ndfuse::{Array, Complex, Device};
            /// let a = Array::from_vec(Device::from_env()?, [1], vec![Complex::new(1.0f64, 2.0)])?;
            /// assert_eq!(a.real().to_vec()?, [1.0]);
            /// # Ok::<(), ndfuse::Error>(())
            /// ```
            fn real(self) -> Expr<$part> {
                self.then(|_, view| Ok(view.real()))
            }

            /// A view of the imaginary parts.
            ///
            /// ```
            /// # use ndfuse::{Array, Complex, Device};
            /// let a = Array::from_vec(Device::from_env()?, [1], vec![Complex::new(1.0f64, 2.0)])?;
            /// a.imag().fill(5.0)?;
            /// assert_eq!(a.to_vec()?, [Complex::new(1.0, 5.0)]);
            /// # Ok::<(), ndfuse::Error>(())
            /// ```
            fn imag(self) -> Expr<$part> {
                self.then(|_, view| Ok(view.imag().expect("the elements are complex")))
            }
        });
    )*};
}

complex_parts!(f32, f64);
