//! The indices that make a slice.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use ndfuse_core::{Error as Cause, Index as Basic};

/// The indices for [`Array::slice`](crate::Array::slice), with the meaning that they have in NumPy.
///
/// | Here | NumPy |
/// |---|---|
/// | `s![3, -1]` | `[3, -1]` |
/// | `s![1..-1, ..]` | `[1:-1, :]` |
/// | `s![..;2, 5..1;-1]` | `[::2, 5:1:-1]` |
/// | `s![Index::ELLIPSIS, Index::NEW_AXIS]` | `[..., None]` |
///
/// Ranges are clamped to their axis, and the axes left over are kept whole.
///
/// ```
/// use ndfuse::{Array, Device, s};
///
/// let a = Array::arange(Device::from_env()?, 0, 12, 1)?.reshape([3, 4]).into_array()?;
/// assert_eq!(a.slice(s![1.., ..;-2]).to_vec()?, [7, 5, 11, 9]);
/// a.slice(s![.., 1..-1]).assign(0)?;
/// assert_eq!(a.slice(s![-1]).to_vec()?, [8, 0, 0, 11]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    ($($index:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(clippy::reversed_empty_ranges)]
        let indices: [$crate::Index; _] = [$($crate::Index::from($index)$(.step($step))?),*];
        indices
    }};
}

/// One item of [`s!`]: a position or a range, from `isize`, `usize` or `i32`. Negative ones count from the end.
///
/// ```
/// # use ndfuse::{Array, Device, Index};
/// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// let last_column = [Index::from(..), Index::from(-1)];
/// assert_eq!(a.slice(last_column).to_vec()?, [3, 6]);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index {
    basic: Basic,
    step: Option<isize>,
}

impl Index {
    /// Adds an axis of length 1.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, Index, s};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    /// assert_eq!(a.slice(s![.., Index::NEW_AXIS]).into_array()?.shape(), [3, 1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub const NEW_AXIS: Index = Index::new(Basic::NewAxis);
    /// Stands for all the axes that the other items leave.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, Index, s};
    /// let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.slice(s![Index::ELLIPSIS, 0]).to_vec()?, [1, 4]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub const ELLIPSIS: Index = Index::new(Basic::Ellipsis);

    const fn new(basic: Basic) -> Index {
        Index { basic, step: None }
    }

    fn range(start: Option<isize>, stop: Option<isize>) -> Index {
        Index::new(Basic::Range { start, stop, step: 1 })
    }

    /// Every `step`th element of a range, going down from its start if `step` is negative.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, Index};
    /// let a = Array::from_vec(Device::from_env()?, [5], vec![1, 2, 3, 4, 5])?;
    /// assert_eq!(a.slice([Index::from(..).step(-2)]).to_vec()?, [5, 3, 1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn step(self, step: isize) -> Index {
        Index { step: Some(step), ..self }
    }

    pub(crate) fn resolve(self) -> Result<Basic, Cause> {
        match (self.basic, self.step) {
            (basic, None) => Ok(basic),
            (Basic::Range { start, stop, .. }, Some(step)) => Ok(Basic::Range { start, stop, step }),
            _ => Err(Cause::Index("only a range can have a step".into())),
        }
    }
}

/// A position too large for `isize` stays beyond every axis, where `as` would make it count from the end.
pub(crate) fn signed(position: impl TryInto<isize>) -> isize {
    position.try_into().unwrap_or(isize::MAX)
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Index {
        Index::range(None, None)
    }
}

macro_rules! positions {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Index {
            fn from(position: $integer) -> Index {
                Index::new(Basic::At(signed(position)))
            }
        }

        impl From<Range<$integer>> for Index {
            fn from(range: Range<$integer>) -> Index {
                Index::range(Some(signed(range.start)), Some(signed(range.end)))
            }
        }

        impl From<RangeFrom<$integer>> for Index {
            fn from(range: RangeFrom<$integer>) -> Index {
                Index::range(Some(signed(range.start)), None)
            }
        }

        impl From<RangeTo<$integer>> for Index {
            fn from(range: RangeTo<$integer>) -> Index {
                Index::range(None, Some(signed(range.end)))
            }
        }
    )*};
}

positions!(isize, usize, i32);
