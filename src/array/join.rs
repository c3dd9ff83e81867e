//! New arrays from the elements of others: joined, rolled, repeated or padded.

use ndfuse_core::ops::{Joining, Padding};
use ndfuse_core::{Error as Cause, Recorder, View};

use super::Expr;
use crate::element::{Element, to_scalar};
use crate::error::{Result, located, record};

/// The arrays end to end along an axis. Their other axes must match.
///
/// ```
/// # use ndfuse::{Array, Device};
/// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
/// assert_eq!(ndfuse::concatenate(0, [&a * 2, -&a]).to_vec()?, [2, 4, 6, -1, -2, -3]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[track_caller]
pub fn concatenate<T: Element>(axis: isize, arrays: impl IntoIterator<Item = impl Into<Expr<T>>>) -> Expr<T> {
    of_all(arrays, |on, views| on.join(views, Joining::Concatenate(Some(axis)), None))
}

/// Arrays of one shape, side by side along a new axis.
///
/// ```
/// # use ndfuse::{Array, Device};
/// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
/// assert_eq!(ndfuse::stack(-1, [&a, &a]).to_vec()?, [1, 1, 2, 2, 3, 3]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[track_caller]
pub fn stack<T: Element>(axis: isize, arrays: impl IntoIterator<Item = impl Into<Expr<T>>>) -> Expr<T> {
    of_all(arrays, |on, views| on.join(views, Joining::Stack(axis), None))
}

/// An operation on any number of arrays, on the first one's device.
#[track_caller]
pub(super) fn of_all<T: Element>(
    arrays: impl IntoIterator<Item = impl Into<Expr<T>>>,
    make: impl FnOnce(Recorder<'_>, &[View]) -> ndfuse_core::Result<View>,
) -> Expr<T> {
    let views: Result<Vec<View>> = arrays.into_iter().map(|array| Ok(array.into().into_array()?.view)).collect();
    Expr::new(match views {
        Ok(views) if views.is_empty() => located(Err(Cause::Value("at least one array is needed".into()))),
        Ok(views) => record(views[0].runtime(), |on| make(on, &views)),
        Err(error) => Err(error),
    })
}

/// What [`Array::pad`](crate::Array::pad) puts in the margins.
///
/// ```
/// # use ndfuse::{Array, Device, Pad};
/// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
/// assert_eq!(a.pad([[2, 0]], Pad::Edge).to_vec()?, [1, 1, 1, 2, 3]);
/// assert_eq!(a.pad([[2, 0]], Pad::Wrap).to_vec()?, [2, 3, 1, 2, 3]);
/// assert_eq!(a.pad([[2, 0]], Pad::Reflect).to_vec()?, [3, 2, 1, 2, 3]);
/// assert_eq!(a.pad([[2, 0]], Pad::Symmetric).to_vec()?, [2, 1, 1, 2, 3]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pad<T> {
    /// This value.
    Constant(T),
    /// The nearest element.
    Edge,
    /// The elements from the other end.
    Wrap,
    /// A mirror image that leaves out the element at the edge.
    Reflect,
    /// A mirror image that starts with the element at the edge.
    Symmetric,
}

shared_methods!(impl[T: Element] T {
    /// A copy whose elements have moved `shift` places along an axis. Those that leave one end enter at the other.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.roll(1, 0).to_vec()?, [3, 1, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn roll(self, shift: isize, axis: isize) -> Expr<T> {
        self.then(|on, view| on.roll(view, &[shift], Some(&[axis])))
    }

    /// The whole array, repeated this many times along each axis. The shorter of its shape and `counts` gains leading
    /// ones.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.tile([2]).to_vec()?, [1, 2, 3, 1, 2, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn tile(self, counts: impl AsRef<[usize]>) -> Expr<T> {
        self.then(|on, view| on.tile(view, counts.as_ref()))
    }

    /// Each element `count` times in a row along an axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.repeat(2, 0).to_vec()?, [1, 1, 2, 2, 3, 3]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn repeat(self, count: usize, axis: isize) -> Expr<T> {
        self.then(|on, view| on.repeat(view, count, Some(axis)))
    }

    /// A copy with margins. `widths` has a pair for each axis: the elements to add before it and after it.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, Pad};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.pad([[1, 0], [0, 1]], Pad::Constant(9)).to_vec()?, [9, 9, 9, 1, 2, 9, 3, 4, 9]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn pad(self, widths: impl AsRef<[[usize; 2]]>, with: Pad<T>) -> Expr<T> {
        let constants;
        let padding = match with {
            Pad::Constant(value) => {
                constants = vec![[to_scalar(value); 2]; widths.as_ref().len()];
                Padding::Constant(&constants)
            }
            Pad::Edge => Padding::Edge,
            Pad::Wrap => Padding::Wrap,
            Pad::Reflect => Padding::Reflect,
            Pad::Symmetric => Padding::Symmetric,
        };
        self.then(|on, view| on.pad(view, widths.as_ref(), padding))
    }
});
