//! Sorting, searching, Fourier transforms and linear systems.

use ndfuse_core::bytecode::{Method, normalize_axis};
use ndfuse_core::{DType, Dims, Index, Input, Number, Op, Order, Recorder, Result, Scalar, View};

use super::Expr;
use crate::element::{Element, Precise};

shared_methods!(impl[T: Element] T {
    /// A copy in ascending order along one axis. NaN comes last, and complex numbers go by their real parts first.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![4, 1, 2, 3])?;
    /// assert_eq!(a.sort(0).to_vec()?, [2, 1, 4, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn sort(self, axis: isize) -> Expr<T> {
        self.then(|on, view| along(on, Method::Sort, view, axis))
    }

    /// The positions along one axis that would [`sort`](Self::sort) it. Equal elements keep their order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![30, 10, 20])?;
    /// assert_eq!(a.argsort(-1).to_vec()?, [1, 2, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn argsort(self, axis: isize) -> Expr<i64> {
        self.then(|on, view| along(on, Method::ArgSort, view, axis))
    }

    /// For each key, the first place in this sorted vector at which inserting it would keep the order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![10, 20, 20, 30])?;
    /// let keys = Array::from_vec(a.device(), [2], vec![20, 35])?;
    /// assert_eq!(a.searchsorted(&keys).to_vec()?, [1, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn searchsorted(self, keys: impl Into<Expr<T>>) -> Expr<i64> {
        self.then_with(keys.into(), |on, view, keys| on.method(Method::SearchSorted { right: false }, &[view, keys]))
    }

    /// For each key, the last place in this sorted vector at which inserting it would keep the order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![10, 20, 20, 30])?;
    /// let keys = Array::from_vec(a.device(), [2], vec![20, 5])?;
    /// assert_eq!(a.searchsorted_right(&keys).to_vec()?, [3, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn searchsorted_right(self, keys: impl Into<Expr<T>>) -> Expr<i64> {
        self.then_with(keys.into(), |on, view, keys| on.method(Method::SearchSorted { right: true }, &[view, keys]))
    }
});

shared_methods!(impl[T: Precise] T {
    /// The discrete Fourier transform along one axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![1.0f64, 0.0, -1.0, 0.0])?;
    /// assert_eq!(format!("{:.1}", a.fft(0).abs()), "[0.0, 2.0, 0.0, 2.0]");
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn fft(self, axis: isize) -> Expr<T::Complex> {
        self.then(|on, view| along(on, Method::Fft { inverse: false }, view, axis))
    }

    /// The inverse of [`fft`](Self::fft), which divides by the length of the axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1.0f64, 2.0, 3.0])?;
    /// assert_eq!(format!("{:.2}", a.fft(0).ifft(0).real()), "[1.00, 2.00, 3.00]");
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn ifft(self, axis: isize) -> Expr<T::Complex> {
        self.then(|on, view| {
            let unscaled = along(on, Method::Fft { inverse: true }, view, axis)?;
            let length = Number::Float(view.shape()[normalize_axis(axis, view.ndim())?] as f64);
            on.map(Op::Divide, &[(&unscaled).into(), Input::Weak(length)], None)
        })
    }

    /// The `x` for which `self.matmul(x)` is `right`, which is a vector, a matrix or a stack of matrices. For a
    /// singular matrix it is all NaN.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![2.0, 1.0, 1.0, 3.0])?;
    /// let b = Array::from_vec(a.device(), [2], vec![4.0, 7.0])?;
    /// assert_eq!(format!("{:.2}", a.solve(&b)), "[1.00, 2.00]");
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn solve(self, right: impl Into<Expr<T>>) -> Expr<T> {
        self.then_with(right.into(), |on, matrices, right| match right.ndim() {
            1 => {
                let column = right.slice(&[Index::Ellipsis, Index::NewAxis])?;
                on.method(Method::Solve, &[matrices, &column])?.slice(&[Index::Ellipsis, Index::At(0)])
            }
            _ => on.method(Method::Solve, &[matrices, right]),
        })
    }

    /// The inverse of a matrix, or of each in a stack. That of a singular one is all NaN.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![2.0, 1.0, 1.0, 1.0])?;
    /// assert_eq!(a.inv().to_vec()?, [1.0, -1.0, -1.0, 2.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn inv(self) -> Expr<T> {
        self.then(|on, matrices| {
            let [zero, one] = [0, 1].map(|value| Scalar::new(DType::I64, Number::Int(value)));
            let columns = on.arange(zero, one, matrices.shape().last().map_or(0, |&side| side))?;
            let rows = columns.slice(&[Index::Ellipsis, Index::NewAxis])?;
            let diagonal = on.map(Op::Equal, &[(&rows).into(), (&columns).into()], None)?;
            on.method(Method::Solve, &[matrices, &on.cast(&diagonal, T::DTYPE, Order::C)?])
        })
    }

    /// The lower Cholesky factor of a matrix, or of each in a stack, from its lower triangle. That of one which is not
    /// positive definite is all NaN.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![4.0, 2.0, 2.0, 10.0])?;
    /// assert_eq!(a.cholesky().to_vec()?, [2.0, 0.0, 1.0, 3.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn cholesky(self) -> Expr<T> {
        self.then(|on, matrices| on.method(Method::Cholesky, &[matrices]))
    }
});

/// A method that works along the last axis, along any.
fn along(on: Recorder<'_>, method: Method, view: &View, axis: isize) -> Result<View> {
    let (axis, mut swapped) = (normalize_axis(axis, view.ndim())?, Dims::from_iter(0..view.ndim() as isize));
    swapped.swap(axis, view.ndim() - 1);
    on.method(method, &[&view.transpose(Some(&swapped))?])?.transpose(Some(&swapped))
}
