//! One vector indexed by another: the commonest case, in which working out the picks would cost more than moving them.

use ndfuse_types::DType;

use super::host::{self, Vector};
use super::picked::SHARED_GATHER;
use super::{may_alias, out_of_bounds};
use crate::array::{Layout, View};
use crate::error::Result;
use crate::record::{Input, Recorder};

impl Recorder<'_> {
    /// `source[key]`, or `None` if this is not the simple case.
    #[inline]
    pub fn gather_vector(&self, source: &View, key: &View) -> Result<Option<View>> {
        if !self.is_simple(source, key, None) || key.size() >= SHARED_GATHER {
            return Ok(None);
        }
        let count = if key.dtype() == DType::Bool { self.count_nonzero(key)? } else { key.shape()[0] };
        let out = self.result(Layout::dense(source.dtype(), &[count]))?;
        let outcome = self.loop_on_host(&[source, key], Some(&out), key.shape()[0], |at| {
            let vector = |view: &View| Vector::new(at(view), &view.layout);
            let key = (vector(key), key.dtype());
            // SAFETY: the vectors are these arrays, and `out` is new.
            unsafe { host::move_elements::<true>(source.dtype().size(), vector(source), key, vector(&out)) }
        })?;
        outcome.map_or_else(|index| Err(out_of_bounds(index.into(), source.size())), |()| Ok(Some(out)))
    }

    /// `target[key] = values`, if this is the simple case, which it says.
    #[inline]
    pub fn scatter_vector(&self, target: &View, key: &View, values: Input<'_>) -> Result<bool> {
        let (array, is_mask) = (values.view(), key.dtype() == DType::Bool);
        let fits = match values {
            Input::Array(values) => {
                !is_mask
                    && values.shape() == key.shape()
                    && values.dtype() == target.dtype()
                    && !may_alias(values, target)
            }
            Input::Scalar(scalar) => scalar.dtype() == target.dtype(),
            Input::Weak(_) => false,
        };
        if !fits || !target.writable || !self.is_simple(target, key, array) || may_alias(key, target) {
            return Ok(false);
        }
        let (extent, length) = (target.shape()[0], key.shape()[0]);
        let outcome = self.loop_on_host(&[key, array.unwrap_or(key)], Some(target), length, |at| {
            let vector = |view: &View| Vector::new(at(view), &view.layout);
            let other = match &values {
                Input::Scalar(scalar) => Vector { origin: scalar.bytes().as_ptr().cast_mut(), length, stride: 0 },
                _ => vector(array.unwrap_or(key)),
            };
            let keys = vector(key);
            // SAFETY: the vectors are these arrays or the scalar, and the target overlaps none of the others.
            unsafe {
                if !is_mask
                    && let Some(index) = host::first_outside(keys.origin, &key.layout, -(extent as i64), extent as i64)
                {
                    return Err(index);
                }
                host::move_elements::<false>(target.dtype().size(), vector(target), (keys, key.dtype()), other)
            }
        })?;
        outcome.map_or_else(|index| Err(out_of_bounds(index.into(), extent)), |()| Ok(true))
    }

    /// A large mask is not simple, because it may be better kept as a select.
    #[inline(always)]
    fn is_simple(&self, table: &View, key: &View, values: Option<&View>) -> bool {
        let (&[extent], &[length]) = (table.shape(), key.shape()) else { return false };
        let is_usable = match key.dtype() {
            DType::Bool => {
                length == extent && key.layout.strides[0] == 1 && (1..self.runtime.eager_below()).contains(&length)
            }
            dtype => dtype == DType::I64,
        };
        is_usable && self.may_loop_on_host([table, key].into_iter().chain(values), length)
    }
}
