//! Operations that combine elements: reductions, running totals and the matrix product.

use ndfuse_core::Op;

use super::Expr;
use crate::Axes;
use crate::element::{Element, Inexact};

impl<T: Element> Expr<T> {
    #[track_caller]
    fn reduce<U: Element>(self, op: Op, axes: Axes) -> Expr<U> {
        self.then(|on, view| on.reduce(op, view, axes.of(view)?, Some(U::DTYPE), axes.keep))
    }

    #[track_caller]
    fn position_of(self, greatest: bool, axes: Axes) -> Expr<i64> {
        self.then(|on, view| on.arg_reduce(greatest, view, axes.single()?, axes.keep))
    }
}

shared_methods!(impl[T: Element] T {
    /// The sum along some [`Axes`]; `..` is all of them. For `bool` it counts the true elements.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.sum(1).to_vec()?, [6, 15]);
    /// assert_eq!(a.greater(2).sum(..).item()?, 4);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn sum(self, axes: impl Into<Axes>) -> Expr<T::Total> {
        self.reduce(Op::Add, axes.into())
    }

    /// The product along some [`Axes`].
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.prod(0).to_vec()?, [4, 10, 18]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn prod(self, axes: impl Into<Axes>) -> Expr<T::Total> {
        self.reduce(Op::Multiply, axes.into())
    }

    /// The least element along some [`Axes`], or NaN if there is one. It is an error if there are no elements.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.min(1).to_vec()?, [1, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn min(self, axes: impl Into<Axes>) -> Expr<T> {
        self.reduce(Op::Minimum, axes.into())
    }

    /// The greatest element along some [`Axes`], or NaN if there is one. It is an error if there are no elements.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.max(0).to_vec()?, [4, 5, 6]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn max(self, axes: impl Into<Axes>) -> Expr<T> {
        self.reduce(Op::Maximum, axes.into())
    }

    /// The position of the first NaN, or else the first least element: along one axis, or with `..` in row-major order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![3, 1, 1])?;
    /// assert_eq!(a.argmin(..).item()?, 1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn argmin(self, axis: impl Into<Axes>) -> Expr<i64> {
        self.position_of(false, axis.into())
    }

    /// The position of the first NaN, or else the first greatest element: along one axis, or with `..` in row-major
    /// order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.argmax(1).to_vec()?, [2, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn argmax(self, axis: impl Into<Axes>) -> Expr<i64> {
        self.position_of(true, axis.into())
    }

    /// The running sums along one axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.cumsum(1).to_vec()?, [1, 3, 6, 4, 9, 15]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn cumsum(self, axis: isize) -> Expr<T::Total> {
        self.then(|on, view| on.scan(Op::Add, view, Some(axis), None))
    }

    /// The running products along one axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![1i32, 2, 3, 4])?;
    /// assert_eq!(a.cumprod(0).to_vec()?, [1, 2, 6, 24]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn cumprod(self, axis: isize) -> Expr<T::Total> {
        self.then(|on, view| on.scan(Op::Multiply, view, Some(axis), None))
    }

    /// The matrix product, with NumPy's rules for vectors and for stacks of matrices.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1i32, 2, 3, 4])?;
    /// assert_eq!(a.matmul(a.transpose()).to_vec()?, [5, 11, 11, 25]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn matmul(self, other: impl Into<Expr<T>>) -> Expr<T> {
        self.then_with(other.into(), |on, left, right| on.matmul(left, right))
    }
});

shared_methods!(impl[] bool {
    /// Whether any element is true along some [`Axes`].
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.greater(4).any(1).to_vec()?, [false, true]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn any(self, axes: impl Into<Axes>) -> Expr<bool> {
        self.reduce(Op::LogicalOr, axes.into())
    }

    /// Whether all elements are true along some [`Axes`].
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    /// assert!(a.greater(0).all(..).item()?);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn all(self, axes: impl Into<Axes>) -> Expr<bool> {
        self.reduce(Op::LogicalAnd, axes.into())
    }
});

shared_methods!(impl[T: Inexact] T {
    /// The mean along some [`Axes`].
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1.0, 2.0, 6.0])?;
    /// assert_eq!(a.mean(..).item()?, 3.0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn mean(self, axes: impl Into<Axes>) -> Expr<T> {
        let axes = axes.into();
        self.then(|on, view| on.mean(view, axes.of(view)?, None, axes.keep))
    }

    /// The variance along some [`Axes`]. Its divisor is the count less `ddof`: 0 for a population, 1 for a sample.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f64, 3.0])?;
    /// assert_eq!((a.var(.., 0).item()?, a.var(.., 1).item()?), (1.0, 2.0));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn var(self, axes: impl Into<Axes>, ddof: usize) -> Expr<T::Magnitude> {
        let axes = axes.into();
        self.then(|on, view| on.var(view, axes.of(view)?, None, ddof as f64, axes.keep))
    }

    /// The standard deviation: the square root of [`var`](Self::var).
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f64, 5.0])?;
    /// assert_eq!(a.std(.., 0).item()?, 2.0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn std(self, axes: impl Into<Axes>, ddof: usize) -> Expr<T::Magnitude> {
        let axes = axes.into();
        self.then(|on, view| on.std(view, axes.of(view)?, None, ddof as f64, axes.keep))
    }
});
