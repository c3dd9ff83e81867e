//! Copies, casts, choices and the parts of complex numbers.

use ndfuse_core::{Op, Order};
use num_complex::Complex;

use super::Expr;
use super::operand::{IntoValue, Operand, apply};
use crate::Element;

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
