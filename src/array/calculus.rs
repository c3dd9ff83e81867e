//! Differences, derivatives, integrals and polynomials.

use ndfuse_core::Number;
use ndfuse_core::ops::Spacing;

use super::Expr;
use crate::element::{Float, Inexact, Numeric};

shared_methods!(impl[T: Numeric] T {
    /// The differences of neighbours along an axis, taken `order` times.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![0.0, 1.0, 4.0, 9.0])?;
    /// assert_eq!(a.diff(1, 0).to_vec()?, [1.0, 3.0, 5.0]);
    /// assert_eq!(a.diff(2, 0).to_vec()?, [2.0, 2.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn diff(self, order: usize, axis: isize) -> Expr<T> {
        self.then(|on, view| on.diff(view, order, axis))
    }

    /// The value at each element of a polynomial. Its coefficients start with the highest power's, and are computed at
    /// once.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// let coefficients = Array::from_vec(a.device(), [3], vec![1, 0, -1])?;
    /// assert_eq!(a.polyval(&coefficients).to_vec()?, [0, 3, 8]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn polyval(self, coefficients: impl Into<Expr<T>>) -> Expr<T> {
        self.then_with(coefficients.into(), |on, x, coefficients| on.polyval(coefficients, x))
    }
});

shared_methods!(impl[T: Inexact] T {
    /// The derivative along an axis, of samples that lie `step` apart. It takes central differences inside, and at the
    /// ends one-sided ones whose `edge_order` is 1 or 2.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![0.0, 1.0, 4.0, 9.0])?;
    /// assert_eq!(a.gradient(1.0, 0, 1).to_vec()?, [1.0, 2.0, 4.0, 5.0]);
    /// assert_eq!(a.gradient(1.0, 0, 2).to_vec()?, [0.0, 2.0, 4.0, 6.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn gradient(self, step: f64, axis: isize, edge_order: usize) -> Expr<T> {
        self.then(|on, view| on.gradient(view, axis, Spacing::Weak(Number::Float(step)), edge_order))
    }

    /// The integral along an axis, by the trapezoid rule, of samples that lie `step` apart.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![0.0, 1.0, 4.0, 9.0])?;
    /// assert_eq!(a.trapezoid(2.0, 0).item()?, 19.0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn trapezoid(self, step: f64, axis: isize) -> Expr<T> {
        self.then(|on, view| on.trapezoid(view, axis, Spacing::Weak(Number::Float(step))))
    }
});

shared_methods!(impl[T: Float] T {
    /// Like [`gradient`](Self::gradient), of samples at a vector of coordinates, which is computed at once.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![0.0, 1.0, 9.0])?;
    /// let x = Array::from_vec(a.device(), [3], vec![0.0, 1.0, 3.0])?;
    /// assert_eq!(format!("{:.1}", a.gradient_at(&x, 0, 1)), "[1.0, 2.0, 4.0]");
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn gradient_at(self, coordinates: impl Into<Expr<T>>, axis: isize, edge_order: usize) -> Expr<T> {
        self.then_with(coordinates.into(), |on, view, at| on.gradient(view, axis, Spacing::At(at), edge_order))
    }

    /// Like [`trapezoid`](Self::trapezoid), of samples at coordinates: a vector, or an array of this one's shape.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![0.0, 1.0, 9.0])?;
    /// let x = Array::from_vec(a.device(), [3], vec![0.0, 1.0, 3.0])?;
    /// assert_eq!(a.trapezoid_at(&x, 0).item()?, 10.5);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn trapezoid_at(self, coordinates: impl Into<Expr<T>>, axis: isize) -> Expr<T> {
        self.then_with(coordinates.into(), |on, view, at| on.trapezoid(view, axis, Spacing::At(at)))
    }
});
