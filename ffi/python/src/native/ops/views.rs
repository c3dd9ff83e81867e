//! Mirrored views, and what the functions that are written in Python need to make views of their own.

use ndfuse_core::{Index, Layout, View};
use pyo3::prelude::*;

use super::{accepted, as_view};
use crate::Object;
use crate::arguments::{self, Call, given, integers};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require, unless_declined, without_panic};
use crate::native::shape::{WHOLE_AXIS, derive, swap_axes};
use crate::numpy::NumpyArray;

fn flipped(view: &View, axes: Option<&[isize]>) -> Native<View> {
    require(view.ndim() > 0).and_then(|()| accepted(view.flip(axes)))
}

pub fn flip<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [m, axes] = call.bind(["m", "axis"], 2)?;
    derive(m, |view| flipped(view, given(axes).map(integers).transpose()?.as_deref()))
}

/// `flipud` and `fliplr`.
pub fn flip_axis<'py>(axis: isize, call: Call<'_, 'py>) -> Native<Object<'py>> {
    derive(call.bind(["m"], 1)?[0], |view| flipped(view, Some(&[axis])))
}

pub fn atleast_3d<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a] = call.bind([""], 1)?;
    let indices: &[Index] = match a.and_then(Array::of).or_decline()?.view().ndim() {
        0 => &[Index::NewAxis; 3],
        1 => &[Index::NewAxis, WHOLE_AXIS, Index::NewAxis],
        2 => &[Index::Ellipsis, Index::NewAxis],
        _ => return a.cloned().or_decline(),
    };
    derive(a, |view| Ok(view.slice(indices)?))
}

pub fn matrix_transpose<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    derive(call.bind([""], 1)?[0], |view| swap_axes(view, -1, -2))
}

fn none_if_declined<'py>(make: impl FnOnce() -> Native<Object<'py>>) -> PyResult<Option<Object<'py>>> {
    without_panic(|| Ok(unless_declined(make().map(Some), || Ok(None))?))
}

/// The view from an array's first element with this shape and these strides in bytes, if it lies inside the base. It
/// is read-only if some elements may coincide.
#[pyfunction]
pub fn restride<'py>(
    array: &Object<'py>,
    shape: &Object<'py>,
    strides: &Object<'py>,
    writable: bool,
) -> PyResult<Option<Object<'py>>> {
    none_if_declined(|| {
        derive(Some(array), |view| {
            let (size, shape, strides) = (view.dtype().size() as isize, arguments::shape(shape)?, integers(strides)?);
            // Sums of strides must not overflow, even those that no element is reached by.
            let is_sound = |stride: &isize| stride % size == 0 && stride.unsigned_abs() < 1 << 48;
            require(view.size() > 0 && strides.iter().all(is_sound))?;
            let strides = strides.iter().map(|stride| stride / size).collect();
            let view = view.with_layout(Layout { shape, strides, ..*view.layout() }).or_decline()?;
            Ok(if writable { view } else { view.read_only() })
        })
    })
}

/// An array, a list or a number as one of our arrays, on the device of `model` if it is on none. `None` if it cannot be.
#[pyfunction]
pub fn beside<'py>(model: &Object<'py>, object: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    none_if_declined(|| {
        if Array::of(object).is_some() {
            return Ok(object.clone());
        }
        let view = as_view(object, Array::of(model).or_decline()?.view().runtime())?;
        if NumpyArray::of(object).is_some() { Array::viewing(object, view) } else { Array::owning(object.py(), view) }
    })
}
