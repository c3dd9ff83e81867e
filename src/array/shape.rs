//! Other arrangements of the same elements.

use ndfuse_core::Dims;

use super::Expr;
use crate::{Element, Index, Integer};

shared_methods!(impl[T: Element] T {
    /// A view of some of the elements, which [`s!`](crate::s) picks. Writes go through it.
    fn slice(self, indices: impl AsRef<[Index]>) -> Expr<T> {
        let indices = indices.as_ref().iter().map(|index| index.resolve());
        self.then(|_, view| view.slice(&indices.collect::<Result<Dims<_>, _>>()?))
    }

    /// A view with the axes reversed.
    fn transpose(self) -> Expr<T> {
        self.then(|_, view| view.transpose(None))
    }

    /// A view with the axes in this order.
    fn permute(self, axes: impl AsRef<[isize]>) -> Expr<T> {
        self.then(|_, view| view.transpose(Some(axes.as_ref())))
    }

    /// The elements in row-major order under another shape, in which one length may be -1. It is a view if strides can
    /// express it, and else a copy.
    fn reshape(self, shape: impl AsRef<[isize]>) -> Expr<T> {
        self.then(|on, view| on.reshape(view, shape.as_ref()))
    }

    /// A read-only view that repeats the elements to fill `shape`.
    fn broadcast_to(self, shape: impl AsRef<[usize]>) -> Expr<T> {
        self.then(|_, view| view.broadcast_to(shape.as_ref()))
    }

    /// A copy of the elements at these row-major positions, in the shape of `positions`. Negative ones count from the
    /// end. They are computed at once, to be checked.
    fn take<I: Integer>(self, positions: impl Into<Expr<I>>) -> Expr<T> {
        self.then_with(positions.into(), |on, view, positions| on.take(view, positions))
    }
});
