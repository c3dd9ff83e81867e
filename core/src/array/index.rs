//! Basic indexing.

use super::layout::copy_dims;
use super::{Dims, Layout, MAX_AXES};
use crate::error::{Error, Result};

/// One item between the brackets of a NumPy index. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    At(isize),
    /// `start:stop:step`, clamped to the axis as in Python.
    Range {
        start: Option<isize>,
        stop: Option<isize>,
        step: isize,
    },
    NewAxis,
    Ellipsis,
}

#[cold]
fn miscounted(ndim: usize, given: usize) -> Error {
    Error::Index(format!("an element of a {ndim}-dimensional array cannot have {given} indices"))
}

#[cold]
fn out_of_bounds(at: isize, axis: usize, extent: isize) -> Error {
    Error::Index(format!("index {at} is out of bounds for axis {axis} with size {extent}"))
}

impl Layout {
    /// The offset of the element at one index for each axis.
    #[inline(always)]
    pub fn offset_of(&self, position: &[isize]) -> Result<isize> {
        if position.len() != self.ndim() {
            return Err(miscounted(self.ndim(), position.len()));
        }
        let mut offset = self.offset;
        for (axis, &at) in position.iter().enumerate() {
            offset += self.step_to(axis, at)?;
        }
        Ok(offset)
    }

    #[inline(always)]
    pub(super) fn step_to(&self, axis: usize, at: isize) -> Result<isize> {
        let extent = self.shape[axis] as isize;
        let counted = if at < 0 { at + extent } else { at };
        if !(0..extent).contains(&counted) {
            return Err(out_of_bounds(at, axis, extent));
        }
        Ok(counted * self.strides[axis])
    }

    #[inline(always)]
    pub(crate) fn slice(&self, indices: &[Index]) -> Result<Layout> {
        match (indices, &self.shape[..]) {
            (&[Index::At(at)], [_, _]) => return self.line(0, at, (None, None, 1)),
            (&[Index::At(at), Index::Range { start, stop, step }], [_, _]) => {
                return self.line(0, at, (start, stop, step));
            }
            (&[Index::Range { start, stop, step }, Index::At(at)], [_, _]) if step != 0 => {
                return self.line(1, at, (start, stop, step));
            }
            _ => {}
        }
        if indices.len() > self.ndim() || !indices.iter().all(|index| matches!(index, Index::Range { .. })) {
            return self.slice_changing_axes(indices);
        }
        let mut sliced = self.clone();
        for ((index, extent), stride) in indices.iter().zip(&mut sliced.shape).zip(&mut sliced.strides) {
            if let Index::Range { start, stop, step } = *index {
                let (first, count) = clamp(start, stop, step, *extent as isize)?;
                sliced.offset += first * *stride;
                (*extent, *stride) = (count, *stride * if count > 1 { step } else { 1 });
            }
        }
        Ok(sliced)
    }

    /// Part of a matrix's row or column, which loops mostly take.
    #[inline(always)]
    fn line(
        &self,
        fixed: usize,
        at: isize,
        (start, stop, step): (Option<isize>, Option<isize>, isize),
    ) -> Result<Layout> {
        let (offset, stride) = (self.offset + self.step_to(fixed, at)?, self.strides[1 - fixed]);
        let (first, count) = clamp(start, stop, step, self.shape[1 - fixed] as isize)?;
        let strides = copy_dims(&[stride * if count > 1 { step } else { 1 }]);
        Ok(Layout { dtype: self.dtype, offset: offset + first * stride, shape: copy_dims(&[count]), strides })
    }

    fn slice_changing_axes(&self, indices: &[Index]) -> Result<Layout> {
        let (ndim, mut axis) = (self.ndim(), 0);
        let used = indices.iter().filter(|index| matches!(index, Index::At(_) | Index::Range { .. })).count();
        if used > ndim {
            let detail = format!("array is {ndim}-dimensional, but {used} were indexed");
            return Err(Error::Index(format!("too many indices for array: {detail}")));
        }
        let tail = match indices.iter().filter(|&&index| index == Index::Ellipsis).count() {
            0 => Some(&Index::Ellipsis),
            1 => None,
            _ => return Err(Error::Index("an index can only have a single ellipsis ('...')".into())),
        };
        let mut sliced = Layout { shape: Dims::new(), strides: Dims::new(), ..*self };
        for index in indices.iter().chain(tail) {
            match *index {
                Index::At(at) => {
                    sliced.offset += self.step_to(axis, at)?;
                    axis += 1;
                }
                Index::Range { start, stop, step } => {
                    let (first, count) = clamp(start, stop, step, self.shape[axis] as isize)?;
                    sliced.offset += first * self.strides[axis];
                    sliced.push(count, self.strides[axis] * if count > 1 { step } else { 1 });
                    axis += 1;
                }
                Index::NewAxis => sliced.push(1, 0),
                Index::Ellipsis => {
                    for _ in used..ndim {
                        sliced.push(self.shape[axis], self.strides[axis]);
                        axis += 1;
                    }
                }
            }
        }
        if sliced.ndim() > MAX_AXES {
            return Err(Error::Index(format!("number of dimensions must be within [0, {MAX_AXES}]")));
        }
        Ok(sliced)
    }

    #[inline]
    pub(super) fn push(&mut self, extent: usize, stride: isize) {
        self.shape.push(extent);
        self.strides.push(stride);
    }
}

/// The first position and the length of a slice.
#[inline]
pub(super) fn clamp(start: Option<isize>, stop: Option<isize>, step: isize, extent: isize) -> Result<(isize, usize)> {
    if step == 0 {
        return Err(Error::Value("slice step cannot be zero".into()));
    }
    let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let place = |at: isize| (if at < 0 { at + extent } else { at }).clamp(low, high);
    let first = start.map_or(if step > 0 { low } else { high }, place);
    let end = stop.map_or(if step > 0 { high } else { low }, place);
    Ok(match (end - first) * step.signum() {
        ..=0 => (0, 0),
        distance if step == 1 => (first, distance as usize),
        distance => (first, (distance as usize).div_ceil(step.unsigned_abs())),
    })
}
