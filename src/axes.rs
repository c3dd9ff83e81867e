//! The axes that a reduction runs along.

use std::ops::RangeFull;

use ndfuse_core::{Dims, Error as Cause, View};

/// The axes to reduce: `..` for all, one axis, or a list. Negative ones count from the end.
///
/// ```
/// use ndfuse::{Array, Axes, Device};
///
/// let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1.0f32, 3.0, 2.0, 6.0])?;
/// assert_eq!(a.sum(..).item()?, 12.0);
/// assert_eq!(a.sum(0).to_vec()?, [3.0, 9.0]);
/// assert_eq!((&a / a.sum(Axes::keep(-1))).to_vec()?, [0.25, 0.75, 0.25, 0.75]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes {
    pub(crate) listed: Option<Dims<isize>>,
    pub(crate) keep: bool,
}

impl Axes {
    /// The same axes, which stay in the result with length 1, so that it broadcasts against the input.
    ///
    /// ```
    /// # use ndfuse::{Array, Axes, Device};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.sum(Axes::keep(1)).into_array()?.shape(), [2, 1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn keep(axes: impl Into<Axes>) -> Axes {
        Axes { keep: true, ..axes.into() }
    }

    pub(crate) fn of(&self, view: &View) -> Result<ndfuse_core::Axes, Cause> {
        ndfuse_core::Axes::parse(self.listed.as_deref(), view.ndim())
    }

    /// The one axis, or `None` for all.
    pub(crate) fn single(&self) -> Result<Option<isize>, Cause> {
        match self.listed.as_deref() {
            None => Ok(None),
            Some(&[axis]) => Ok(Some(axis)),
            Some(listed) => Err(Cause::Value(format!("argmin and argmax take one axis or all, not {listed:?}"))),
        }
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Axes {
        Axes { listed: None, keep: false }
    }
}

impl From<&[isize]> for Axes {
    fn from(axes: &[isize]) -> Axes {
        Axes { listed: Some(axes.into()), keep: false }
    }
}

impl<const N: usize> From<[isize; N]> for Axes {
    fn from(axes: [isize; N]) -> Axes {
        axes[..].into()
    }
}

impl From<isize> for Axes {
    fn from(axis: isize) -> Axes {
        [axis].into()
    }
}
