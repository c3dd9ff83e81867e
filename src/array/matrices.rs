//! Diagonals, triangles, and the products other than `matmul`. Diagonal 0 is the main one, and 1 lies above it.

use ndfuse_core::View;
use ndfuse_core::ops::Subscripts;

use super::join::of_all;
use super::{Array, Expr};
use crate::Device;
use crate::element::{Element, Numeric};
use crate::error::{Result, record};

/// Sums of products, in the notation of NumPy's `einsum`. It chooses the order of the products, and whether each is a
/// matrix product or fuses with the work around it. With one operand and no sum, the result is a view.
///
/// ```
/// # use ndfuse::{Array, Device};
/// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
/// assert_eq!(ndfuse::einsum("ij,jk->ik", [&a, &a]).to_vec()?, [7, 10, 15, 22]);
/// assert_eq!(ndfuse::einsum("ii", [&a]).item()?, 5);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[track_caller]
pub fn einsum<T: Element>(subscripts: &str, operands: impl IntoIterator<Item = impl Into<Expr<T>>>) -> Expr<T> {
    of_all(operands, |on, views| on.einsum(&Subscripts::parse(subscripts, views.iter().map(View::ndim))?, views))
}

impl<T: Element> Array<T> {
    /// The identity matrix.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// assert_eq!(Array::<u8>::eye(Device::from_env()?, 2)?.to_vec()?, [1, 0, 0, 1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn eye(device: Device, side: usize) -> Result<Array<T>> {
        record(device.0, |on| on.eye(T::DTYPE, side, side, 0)).map(Array::new)
    }
}

shared_methods!(impl[T: Element] T {
    /// A view of a diagonal of the last two axes. Offset 0 is the main one, and 1 lies above it.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.diagonal(0).to_vec()?, [1, 4]);
    /// a.diagonal(-1).fill(0)?;
    /// assert_eq!(a.to_vec()?, [1, 2, 0, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn diagonal(self, offset: isize) -> Expr<T> {
        self.then(|_, view| view.diagonal(offset, -2, -1))
    }

    /// A square matrix with this vector on a [diagonal](Self::diagonal), and zeros elsewhere.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    /// assert_eq!(a.diag(0).to_vec()?, [1, 0, 0, 2]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn diag(self, offset: isize) -> Expr<T> {
        self.then(|on, view| on.diag(view, offset))
    }

    /// The sum of the main diagonal of the last two axes.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1i32, 2, 3, 4])?;
    /// assert_eq!(a.trace().item()?, 5);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn trace(self) -> Expr<T::Total> {
        self.then(|on, view| on.trace(view, 0, [-2, -1], None))
    }

    /// A copy with zeros above a [diagonal](Self::diagonal).
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.tril(0).to_vec()?, [1, 0, 3, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn tril(self, offset: isize) -> Expr<T> {
        self.then(|on, view| on.tril(view, offset))
    }

    /// A copy with zeros below a [diagonal](Self::diagonal).
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.triu(1).to_vec()?, [0, 2, 0, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn triu(self, offset: isize) -> Expr<T> {
        self.then(|on, view| on.triu(view, offset))
    }
});

shared_methods!(impl[T: Numeric] T {
    /// The Kronecker product: a block for each element, which holds that element times `other`.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// let b = Array::from_vec(a.device(), [2], vec![1, 10])?;
    /// assert_eq!(a.kron(&b).to_vec()?, [1, 10, 2, 20, 3, 30]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn kron(self, other: impl Into<Expr<T>>) -> Expr<T> {
        self.then_with(other.into(), |on, a, b| on.kron(a, b))
    }

    /// The cross products of vectors of three, which lie along the last axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// let b = Array::from_vec(a.device(), [3], vec![0, 0, 1])?;
    /// assert_eq!(a.cross(&b).to_vec()?, [2, -1, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn cross(self, other: impl Into<Expr<T>>) -> Expr<T> {
        self.then_with(other.into(), |on, a, b| on.cross(a, b, [-1; 3]))
    }

    /// Sums of products over pairs of axes, of this array and of `other`. The result has the remaining axes of each in
    /// turn.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.tensordot(&a, [0], [0]).to_vec()?, [10, 14, 14, 20]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn tensordot(
        self, other: impl Into<Expr<T>>, axes: impl AsRef<[isize]>, other_axes: impl AsRef<[isize]>
    ) -> Expr<T> {
        self.then_with(other.into(), |on, a, b| on.tensordot(a, b, [axes.as_ref(), other_axes.as_ref()]))
    }
});
