//! Reductions and running totals, as functions and as methods.

use ndfuse_core::{Axes, DType, Input, Kind, Number, Op, Recorder, View};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::ufunc::Destination;
use crate::Object;
use crate::arguments::{self, Argument, Call, flag, given, integer, integers};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::operand::{Source, discards_imaginary, value};

/// Computes a result from the array `a`, and delivers it. `compute` is told the type of `out`, and if its result has
/// another then NumPy takes the call, because it would accumulate in that type.
#[inline]
fn fold<'py>(
    a: Argument<'_, 'py>,
    out: Argument<'_, 'py>,
    compute: impl FnOnce(Recorder<'_>, &View, Option<DType>) -> Native<View>,
) -> Native<Object<'py>> {
    let (py, input) = (a.or_decline()?.py(), Source::sole(a.or_decline()?)?);
    let out_dtype = given(out).map(|out| Source::target(out, input.runtime()).map(|out| out.dtype())).transpose()?;
    record(py, input.runtime(), |recorder| {
        let result = compute(recorder, &input, out_dtype)?;
        require(out_dtype.is_none_or(|dtype| dtype == result.dtype()))?;
        Destination::check(out, &result)?.deliver(py, recorder, result)
    })
}

#[inline]
fn axes(axis: Argument<'_, '_>, input: &View) -> Native<Axes> {
    let Some(axis) = given(axis) else { return Ok(Axes::all(input.ndim())) };
    // NumPy lets some functions name an axis of a 0-d array, and none list axes in a list.
    require(input.ndim() > 0 && !axis.is_exact_instance_of::<PyList>())?;
    Ok(Axes::parse(Some(&integers(axis)?), input.ndim())?)
}

fn one_axis(axis: Argument<'_, '_>, input: &View) -> Native<Option<isize>> {
    given(axis).map(|axis| require(input.ndim() > 0).and(integer(axis))).transpose()
}

/// The type to accumulate in: the one asked for, or that of `out` if it holds the input's.
#[inline]
fn accumulator(dtype: Argument<'_, '_>, input: &View, out: Option<DType>) -> Native<Option<DType>> {
    let dtype = arguments::dtype(dtype)?.or(out.filter(|&out| out.promote(input.dtype()) == out));
    require(!dtype.is_some_and(|dtype| discards_imaginary(input.dtype(), dtype)))?;
    Ok(dtype)
}

/// `sum` and `prod`.
pub fn total<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out, keepdims] = call.bind(["a", "axis", "dtype", "out", "keepdims"], 5)?;
    fold(a, out, |recorder, input, out| {
        Ok(recorder.reduce(op, input, axes(axis, input)?, accumulator(dtype, input, out)?, flag(keepdims, false)?)?)
    })
}

/// `min` and `max`.
pub fn extreme<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, out, keepdims] = call.bind(["a", "axis", "out", "keepdims"], 4)?;
    fold(a, out, |recorder, input, out| {
        Ok(recorder.reduce(op, input, axes(axis, input)?, accumulator(None, input, out)?, flag(keepdims, false)?)?)
    })
}

/// `any` and `all`.
pub fn truth<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, out, keepdims] = call.bind(["a", "axis", "out", "keepdims"], 2)?;
    fold(a, out, |recorder, input, _| {
        Ok(recorder.reduce(op, input, axes(axis, input)?, None, flag(keepdims, false)?)?)
    })
}

/// `argmax` if `greatest`, else `argmin`.
pub fn position<'py>(greatest: bool, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, out, keepdims] = call.bind(["a", "axis", "out", "keepdims"], 3)?;
    fold(a, out, |recorder, input, _| {
        Ok(recorder.arg_reduce(greatest, input, one_axis(axis, input)?, flag(keepdims, false)?)?)
    })
}

/// `cumsum` and `cumprod`.
pub fn running<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out] = call.bind(["a", "axis", "dtype", "out"], 4)?;
    fold(a, out, |recorder, input, out| {
        Ok(recorder.scan(op, input, one_axis(axis, input)?, accumulator(dtype, input, out)?)?)
    })
}

pub fn mean<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out, keepdims] = call.bind(["a", "axis", "dtype", "out", "keepdims"], 5)?;
    fold(a, out, |recorder, input, _| {
        let (axes, dtype) = (axes(axis, input)?, accumulator(dtype, input, None)?);
        // NumPy has a warning of its own for the mean of nothing.
        require(axes.count_in(input.shape()) > 0 && dtype.is_none_or(DType::is_inexact))?;
        Ok(recorder.mean(input, axes, dtype, flag(keepdims, false)?)?)
    })
}

/// `std` if `root`, else `var`.
pub fn spread<'py>(root: bool, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out, ddof, keepdims] = call.bind(["a", "axis", "dtype", "out", "ddof", "keepdims"], 6)?;
    let ddof = match ddof.map(|ddof| value(ddof).or_decline()).transpose()? {
        None => 0.0,
        Some(Input::Weak(number @ (Number::Int(_) | Number::Float(_)))) => number.parts().0,
        Some(Input::Scalar(scalar)) if scalar.dtype().is_integer() => scalar.number().parts().0,
        Some(_) => return Err(Stop::Declined),
    };
    fold(a, out, |recorder, input, _| {
        let (axes, dtype, keepdims) = (axes(axis, input)?, accumulator(dtype, input, None)?, flag(keepdims, false)?);
        let count = axes.count_in(input.shape());
        require(count > 0 && count as f64 > ddof && dtype.is_none_or(|dtype| dtype.kind() == Kind::Float))?;
        let compute = if root { Recorder::std } else { Recorder::var };
        Ok(compute(&recorder, input, axes, dtype, ddof, keepdims)?)
    })
}
