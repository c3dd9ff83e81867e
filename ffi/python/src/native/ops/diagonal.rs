//! Diagonals and triangles.

use ndfuse_core::{DType, Dims, Layout};

use super::{accepted, make, ours};
use crate::arguments::{self, Argument, Call, flag, given, integer, no_device};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::assign;
use crate::operand::{array_or_scalar, discards_imaginary};
use crate::{Object, device};

/// The number of a diagonal, which NumPy takes as a C `int`.
fn offset_of(argument: Argument<'_, '_>) -> Native<isize> {
    Ok(i32::try_from(argument.map_or(Ok(0), integer)?).or_decline()? as isize)
}

/// The rows and columns of a matrix, which is square unless both are given.
fn sides(rows: Argument<'_, '_>, columns: Argument<'_, '_>) -> Native<(usize, usize)> {
    let extent = |argument: Argument<'_, '_>| usize::try_from(integer(argument.or_decline()?)?).or_decline();
    Ok((extent(rows)?, extent(given(columns).or(rows))?))
}

pub fn diagonal<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, offset, first, second] = call.bind(["a", "offset", "axis1", "axis2"], 4)?;
    let (first, second) = (first.map_or(Ok(0), integer)?, second.map_or(Ok(1), integer)?);
    let diagonal = accepted(ours(a)?.diagonal(offset_of(offset)?, first, second))?;
    Array::viewing(a.or_decline()?, diagonal.read_only())
}

pub fn trace<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, offset, first, second, dtype, out] = call.bind(["a", "offset", "axis1", "axis2", "dtype", "out"], 6)?;
    let (a, offset, dtype) = (ours(a)?, offset_of(offset)?, arguments::dtype(dtype)?);
    let axes = [first.map_or(Ok(0), integer)?, second.map_or(Ok(1), integer)?];
    require(given(out).is_none() && !dtype.is_some_and(|dtype| discards_imaginary(a.dtype(), dtype)))?;
    record(call.py, a.runtime(), |recorder| {
        array_or_scalar(call.py, recorder, accepted(recorder.trace(&a, offset, axes, dtype))?)
    })
}

pub fn eye<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [rows, columns, diagonal, dtype, device] = call.bind(["N", "M", "k", "dtype", "device"], 4)?;
    let ((rows, columns), diagonal) = (sides(rows, columns)?, diagonal.map_or(Ok(0), integer)?);
    let dtype = no_device(device).and(arguments::dtype(dtype))?.unwrap_or(DType::F64);
    make(call.py, device::current()?, |recorder| recorder.eye(dtype, rows, columns, diagonal))
}

pub fn identity<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [side, dtype] = call.bind(["n", "dtype"], 2)?;
    let ((side, _), dtype) = (sides(side, None)?, arguments::dtype(dtype)?.unwrap_or(DType::F64));
    make(call.py, device::current()?, |recorder| recorder.eye(dtype, side, side, 0))
}

pub fn diag<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [v, offset] = call.bind(["v", "k"], 2)?;
    let (view, offset) = (ours(v)?, offset_of(offset)?);
    if view.ndim() == 2 {
        return Array::viewing(v.or_decline()?, view.diagonal(offset, 0, 1)?.read_only());
    }
    make(call.py, view.runtime(), |recorder| recorder.diag(&view, offset))
}

pub fn fill_diagonal<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, values, wrap] = call.bind(["a", "val", "wrap"], 3)?;
    let (view, values) = (a.and_then(Array::of).or_decline()?.view(), values.or_decline()?);
    let is_plain = match *view.shape() {
        [] | [_] => false,
        [rows, columns] => rows <= columns || !flag(wrap, false)?,
        [side, ..] => view.shape().iter().all(|&extent| extent == side),
    };
    require(is_plain && !Array::of(values).is_some_and(|values| values.view().shares_base(&view)))?;
    let shape = Dims::from_elem(view.shape()[0].min(view.shape()[1]), 1);
    let strides = Dims::from_elem(view.layout().strides.iter().sum(), 1);
    // NumPy repeats or cuts values of another length, where an assignment refuses them.
    assign(&view.with_layout(Layout { shape, strides, ..*view.layout() })?, values).or_decline()?;
    Ok(call.py.None().into_bound(call.py))
}

pub fn tri<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [rows, columns, diagonal, dtype] = call.bind(["N", "M", "k", "dtype"], 4)?;
    let ((rows, columns), diagonal) = (sides(rows, columns)?, diagonal.map_or(Ok(0), integer)?);
    let dtype = arguments::dtype(dtype)?.unwrap_or(DType::F64);
    make(call.py, device::current()?, |recorder| recorder.tri(dtype, rows, columns, diagonal))
}

/// `triu` if `upper`, else `tril`.
pub fn triangle<'py>(upper: bool, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [m, diagonal] = call.bind(["m", "k"], 2)?;
    let (view, diagonal) = (ours(m)?, diagonal.map_or(Ok(0), integer)?);
    make(call.py, view.runtime(), |on| if upper { on.triu(&view, diagonal) } else { on.tril(&view, diagonal) })
}
