//! Layouts that other code describes, whose numbers may be anything.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::{DType, Dims, Error, Layout, Result};

/// Sums of offsets below this cannot overflow.
const MOST_BYTES: i128 = isize::MAX as i128 / 4;

/// A layout with no offset, whose size and [`Layout::byte_span`] can be computed. With no strides it is in C order.
pub fn from_elements(dtype: DType, shape: &[i64], strides: Option<&[i64]>) -> Result<Layout> {
    if shape.len() > MAX_AXES {
        return Err(Error::Value(format!("an array has at most {MAX_AXES} axes, not {}", shape.len())));
    }
    let negative = |_| Error::Value(format!("negative dimensions are not allowed, as in {shape:?}"));
    let extents =
        shape.iter().map(|&extent| usize::try_from(extent)).collect::<Result<Dims<_>, _>>().map_err(negative)?;
    let size = dtype.size() as i128;
    if shape.iter().fold(size, |bytes, &extent| bytes.saturating_mul(extent.max(1).into())) > MOST_BYTES {
        return Err(Error::Value(format!("array is too big: shape {shape:?} of {dtype} overflows its size")));
    }
    let mut layout = Layout::dense(dtype, &extents);
    let Some(strides) = strides else { return Ok(layout) };
    if strides.len() != shape.len() {
        return Err(Error::Value(format!("shape {shape:?} needs {} strides, not {}", shape.len(), strides.len())));
    }
    let mut reach = 0i128;
    // The stride of an axis that never steps means nothing, and some libraries leave anything there.
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
        reach += (i128::from(shape[axis]) - 1) * size * i128::from(strides[axis]).abs();
        if reach > MOST_BYTES {
            return Err(Error::Value(format!("the strides of an array of shape {shape:?} reach past all memory")));
        }
        layout.strides[axis] = strides[axis] as isize;
    }
    Ok(layout)
}

/// As [`from_elements`], with strides in bytes.
pub fn from_bytes(dtype: DType, shape: &[i64], strides: Option<&[i64]>) -> Result<Layout> {
    let Some(strides) = strides else { return from_elements(dtype, shape, None) };
    let size = dtype.size() as i64;
    if strides.iter().zip(shape).any(|(stride, &extent)| stride % size != 0 && extent > 1) {
        return Err(Error::Value(format!("strides {strides:?} are not multiples of the {size} bytes of {dtype}")));
    }
    from_elements(dtype, shape, Some(&strides.iter().map(|stride| stride / size).collect::<Dims<_>>()))
}
