//! Other arrangements of the same elements.

use ndfuse_core::Dims;
use ndfuse_core::bytecode::normalize_axis;

use super::{Array, Expr};
use crate::{Axes, Element, Index, Result};

shared_methods!(impl[T: Element] T {
    /// A view of some of the elements, which [`s!`](crate::s) picks. Writes go through it.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, s};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.slice(s![-1, 1..]).to_vec()?, [5, 6]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn slice(self, indices: impl AsRef<[Index]>) -> Expr<T> {
        let indices = indices.as_ref().iter().map(|index| index.resolve());
        self.then(|_, view| view.slice(&indices.collect::<Result<Dims<_>, _>>()?))
    }

    /// A view with the axes reversed.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.transpose().get([2, 0])?, 3);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn transpose(self) -> Expr<T> {
        self.then(|_, view| view.transpose(None))
    }

    /// A view with the axes in this order.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::<u8>::zeros(Device::from_env()?, [2, 3, 4])?;
    /// assert_eq!(a.permute([2, 0, 1]).into_array()?.shape(), [4, 2, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn permute(self, axes: impl AsRef<[isize]>) -> Expr<T> {
        self.then(|_, view| view.transpose(Some(axes.as_ref())))
    }

    /// The elements in row-major order under another shape, in which one length may be -1. It is a view if strides can
    /// express it, and else a copy.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.reshape([-1, 2]).into_array()?.shape(), [3, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn reshape(self, shape: impl AsRef<[isize]>) -> Expr<T> {
        self.then(|on, view| on.reshape(view, shape.as_ref()))
    }

    /// A view with the elements in reverse order along these axes.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.flip(1).to_vec()?, [2, 1, 4, 3]);
    /// assert_eq!(a.flip(..).to_vec()?, [4, 3, 2, 1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn flip(self, axes: impl Into<Axes>) -> Expr<T> {
        self.then(|_, view| view.flip(axes.into().listed.as_deref()))
    }

    /// Views of each position along an axis, which they lack: for axis 0 of a matrix, its rows.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// for (column, elements) in a.axis_iter(1)?.zip([[1, 3], [2, 4]]) {
    ///     assert_eq!(column.to_vec()?, elements);
    /// }
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn axis_iter(self, axis: isize) -> Result<impl DoubleEndedIterator<Item = Array<T>> + ExactSizeIterator + use<T>> {
        let moved = self.consume(|_, view| {
            let (axis, all) = (normalize_axis(axis, view.ndim())? as isize, 0..view.ndim() as isize);
            view.transpose(Some(&[axis].into_iter().chain(all.filter(|&other| other != axis)).collect::<Dims<_>>()))
        })?;
        Ok((0..moved.shape()[0]).map(move |at| {
            Array::new(moved.slice(&[ndfuse_core::Index::At(at as isize)]).expect("the position is on the axis"))
        }))
    }

    /// A read-only view that repeats the elements to fill `shape`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    /// assert_eq!(a.broadcast_to([2, 2]).to_vec()?, [1, 2, 1, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn broadcast_to(self, shape: impl AsRef<[usize]>) -> Expr<T> {
        self.then(|_, view| view.broadcast_to(shape.as_ref()))
    }
});
