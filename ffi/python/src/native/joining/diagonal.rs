//! Diagonals and triangles.

use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::{Axes, DType, Dims, Index, Input, Layout, Number, Op, Order, Recorder, Scalar, View};

use crate::arguments::{self, Argument, Call, flag, given, integer};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::assign;
use crate::operand::{array_or_scalar, discards_imaginary};
use crate::{Object, device};

/// The elements whose index along `second` is `offset` more than along `first`, as the last axis.
fn diagonal_of(view: &View, offset: isize, first: isize, second: isize) -> Native<View> {
    let (first, second) = (normalize_axis(first, view.ndim()), normalize_axis(second, view.ndim()));
    let (first, second, own) = (first.or_decline()?, second.or_decline()?, view.layout());
    require(first != second && i32::try_from(offset).is_ok())?;
    let (row, column) = ((-offset).max(0), offset.max(0));
    let length = (own.shape[first] as isize - row).min(own.shape[second] as isize - column).max(0);
    let skipped = if length > 0 { row * own.strides[first] + column * own.strides[second] } else { 0 };
    let (offset, along) = (own.offset + skipped, (length as usize, own.strides[first] + own.strides[second]));
    if own.ndim() == 2 {
        let (shape, strides) = (Dims::from_buf_and_len([along.0; 4], 1), Dims::from_buf_and_len([along.1; 4], 1));
        return Ok(view.with_layout(Layout { dtype: own.dtype, offset, shape, strides })?);
    }
    let others = own.axes().enumerate().filter(|&(axis, _)| axis != first && axis != second).map(|(_, axis)| axis);
    let (shape, strides) = others.chain([along]).unzip();
    Ok(view.with_layout(Layout { dtype: own.dtype, offset, shape, strides })?)
}

fn chosen_diagonal([a, offset, first, second]: [Argument<'_, '_>; 4]) -> Native<View> {
    let view = a.and_then(Array::of).or_decline()?.view();
    diagonal_of(&view, offset.map_or(Ok(0), integer)?, first.map_or(Ok(0), integer)?, second.map_or(Ok(1), integer)?)
}

pub fn diagonal<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let arguments = call.bind(["a", "offset", "axis1", "axis2"], 4)?;
    Array::viewing(arguments[0].or_decline()?, chosen_diagonal(arguments)?.read_only())
}

pub fn trace<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, offset, first, second, dtype, out] = call.bind(["a", "offset", "axis1", "axis2", "dtype", "out"], 6)?;
    let (diagonal, dtype) = (chosen_diagonal([a, offset, first, second])?, arguments::dtype(dtype)?);
    require(given(out).is_none() && !dtype.is_some_and(|dtype| discards_imaginary(diagonal.dtype(), dtype)))?;
    record(call.py, diagonal.runtime(), |recorder| {
        let total = recorder.reduce(Op::Add, &diagonal, Axes::one(diagonal.ndim() - 1), dtype, false)?;
        array_or_scalar(call.py, recorder, total)
    })
}

pub fn diag<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [v, offset] = call.bind(["v", "k"], 2)?;
    let (object, offset) = (v.or_decline()?, offset.map_or(Ok(0), integer)?);
    let view = Array::of(object).or_decline()?.view();
    if view.ndim() == 2 {
        return Array::viewing(object, diagonal_of(&view, offset, 0, 1)?.read_only());
    }
    require(view.ndim() == 1 && i32::try_from(offset).is_ok())?;
    let side = view.size() + offset.unsigned_abs();
    let matrix = record(call.py, view.runtime(), |recorder| {
        let matrix = recorder.full(Scalar::new(view.dtype(), Number::Int(0)), &[side, side], Order::C)?;
        recorder.assign(&diagonal_of(&matrix, offset, 0, 1)?, Input::Array(&view))?;
        Ok(matrix)
    })?;
    Array::owning(call.py, matrix)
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

/// Whether each element of a matrix lies on or below this diagonal.
fn lower_mask(recorder: Recorder<'_>, rows: usize, columns: usize, diagonal: isize) -> Native<View> {
    let diagonal = diagonal.clamp(-(rows as isize), columns as isize) as i128;
    // Narrow indices compare faster.
    let fits = |dtype: &DType| dtype.integer_range().is_some_and(|(_, most)| rows as i128 + (columns as i128) < most);
    let dtype = [DType::I16, DType::I32, DType::I64].into_iter().find(fits).or_decline()?;
    let count = |from: i128, length| {
        recorder.arange(Scalar::new(dtype, Number::Int(from)), Scalar::new(dtype, Number::Int(from + 1)), length)
    };
    let (last, column) = (count(diagonal, rows)?.slice(&[Index::Ellipsis, Index::NewAxis])?, count(0, columns)?);
    Ok(recorder.map(Op::LessEqual, &[Input::Array(&column), Input::Array(&last)], None)?)
}

pub fn tri<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [rows, columns, diagonal, dtype] = call.bind(["N", "M", "k", "dtype"], 4)?;
    let extent = |argument: Argument<'_, '_>| usize::try_from(integer(argument.or_decline()?)?).or_decline();
    let (rows, columns) = (extent(rows)?, extent(given(columns).or(rows))?);
    let (diagonal, dtype) = (diagonal.map_or(Ok(0), integer)?, arguments::dtype(dtype)?.unwrap_or(DType::F64));
    let ones = record(call.py, device::current()?, |recorder| {
        Ok(recorder.cast(&lower_mask(recorder, rows, columns, diagonal)?, dtype, Order::C)?)
    })?;
    Array::owning(call.py, ones)
}

/// `triu` if `upper`, else `tril`.
pub fn triangle<'py>(upper: bool, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [m, diagonal] = call.bind(["m", "k"], 2)?;
    let (view, diagonal) = (m.and_then(Array::of).or_decline()?.view(), diagonal.map_or(Ok(0), integer)?);
    let columns = *view.shape().last().or_decline()?;
    let rows = view.shape()[view.ndim().saturating_sub(2)];
    let kept = record(call.py, view.runtime(), |recorder| {
        let lower = lower_mask(recorder, rows, columns, diagonal.saturating_sub(upper.into()))?;
        let (own, zero) = (Input::Array(&view), Input::Scalar(Scalar::new(view.dtype(), Number::Int(0))));
        let [below, above] = if upper { [zero, own] } else { [own, zero] };
        Ok(recorder.map(Op::Where, &[Input::Array(&lower), below, above], None)?)
    })?;
    Array::owning(call.py, kept)
}
