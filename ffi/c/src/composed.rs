//! The functions of `ndfuse/composed.h`.

use ndfuse_core::ops::{Joining, Padding, Spacing, Subscripts};
use ndfuse_core::{Dims, Error, Input, Number, Recorder, View};

use crate::boundary::call;
use crate::codes;
use crate::failure::{Failure, Result, Status};
use crate::handles::{ArrayHandle, RuntimeHandle};
use crate::operand::{Operand, with_inputs};
use crate::pointers::{List, Out, Text, length};

/// The body of a function that makes an array from another.
fn of_one(
    function: &'static str,
    array: ArrayHandle,
    result: Out<ArrayHandle>,
    make: impl FnOnce(Recorder<'_>, &View) -> Result<View>,
) -> Status {
    call(function, |call| result.create(|| array.get().and_then(|array| make(call.beside(&array), &array))))
}

/// The body of a function that makes an array from any number of others.
fn of_many(
    function: &'static str,
    (name, count, arrays): (&str, i32, List<ArrayHandle>),
    result: Out<ArrayHandle>,
    make: impl FnOnce(Recorder<'_>, &[View]) -> Result<View>,
) -> Status {
    call(function, |call| {
        result.create(|| {
            let handles = arrays.up_to(i32::MAX as usize, name, count)?.iter();
            let views: Vec<View> = handles.map(|handle| Ok(View::clone(&*handle.get()?))).collect::<Result<_>>()?;
            make(call.beside(views.first().ok_or_else(|| Failure::value(format!("`{name}` is empty")))?), &views)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_concatenate(count: i32, arrays: List<ArrayHandle>, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_many("ndf_concatenate", ("arrays", count, arrays), result, |on, arrays| {
        Ok(on.join(arrays, Joining::Concatenate(codes::axis(axis)), None)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_stack(count: i32, arrays: List<ArrayHandle>, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_many("ndf_stack", ("arrays", count, arrays), result, |on, arrays| {
        Ok(on.join(arrays, Joining::Stack(axis as isize), None)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_roll(array: ArrayHandle, shift: i64, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_roll", array, result, |on, array| {
        Ok(on.roll(array, &[shift as isize], codes::axis(axis).as_ref().map(std::slice::from_ref))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_tile(array: ArrayHandle, ndim: i32, counts: List<i64>, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_tile", array, result, |on, array| Ok(on.tile(array, &counts.lengths("counts", ndim)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_repeat(array: ArrayHandle, count: i64, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_repeat", array, result, |on, array| Ok(on.repeat(array, length(count)?, codes::axis(axis))?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_pad(
    array: ArrayHandle,
    ndim: i32,
    before: List<i64>,
    after: List<i64>,
    padding: i32,
    value: Operand,
    result: Out<ArrayHandle>,
) -> Status {
    of_one("ndf_pad", array, result, |on, array| {
        let (before, after) = (before.lengths("before", ndim)?, after.lengths("after", ndim)?);
        let widths: Dims<[usize; 2]> = before.into_iter().zip(after).map(Into::into).collect();
        let modes = [None, Some(Padding::Edge), Some(Padding::Wrap), Some(Padding::Reflect), Some(Padding::Symmetric)];
        if let Some(padding) = codes::decode(&modes, padding, "padding")? {
            return Ok(on.pad(array, &widths, padding)?);
        }
        let value = value.with(|value| match value {
            Input::Weak(number) => Ok(on.weak_scalar(number, array.dtype())?),
            _ => Err(Failure::new(Status::Type, "`value` must be a number")),
        })?;
        Ok(on.pad(array, &widths, Padding::Constant(&Dims::from_elem([value; 2], widths.len())))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_take(array: ArrayHandle, indices: ArrayHandle, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_take", array, result, |on, array| Ok(on.take_axis(array, &*indices.get()?, axis as isize)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_clip(array: ArrayHandle, low: Operand, high: Operand, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_clip", array, result, |on, array| {
        with_inputs(&[low, high], |bounds| Ok(on.clip([array.into(), bounds[0], bounds[1]], None)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_round(array: ArrayHandle, decimals: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_round", array, result, |on, array| Ok(on.round(array, decimals as isize)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_nan_to_num(array: ArrayHandle, nan: f64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_nan_to_num", array, result, |on, array| Ok(on.nan_to_num(array, nan, None, None)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_isclose(
    array: ArrayHandle,
    other: Operand,
    relative: f64,
    absolute: f64,
    result: Out<ArrayHandle>,
) -> Status {
    of_one("ndf_isclose", array, result, |on, array| {
        other.with(|other| Ok(on.isclose([array.into(), other], [relative.into(), absolute.into()], false)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_polyval(coefficients: ArrayHandle, x: ArrayHandle, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_polyval", x, result, |on, x| Ok(on.polyval(&*coefficients.get()?, x)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_linspace(
    runtime: RuntimeHandle,
    start: f64,
    stop: f64,
    count: i64,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_linspace", |call| {
        result.create(|| Ok(runtime.get()?.recorder(call).linspace(start, stop, length(count)?, true)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_diff(array: ArrayHandle, order: i32, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_diff", array, result, |on, array| Ok(on.diff(array, order_of(order)?, axis as isize)?))
}

fn order_of(given: i32) -> Result<usize> {
    usize::try_from(given).map_err(|_| Failure::value(format!("an order cannot be negative, as {given} is")))
}

fn with_spacing(given: Operand, make: impl FnOnce(Spacing<'_>) -> Result<View>) -> Result<View> {
    given.with(|given| match given {
        Input::Array(coordinates) => make(Spacing::At(coordinates)),
        Input::Weak(step @ (Number::Int(_) | Number::Float(_))) => make(Spacing::Weak(step)),
        _ => Err(Failure::new(Status::Type, "`spacing` must be a real number or an array")),
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_gradient(
    array: ArrayHandle,
    spacing: Operand,
    axis: i32,
    edge_order: i32,
    result: Out<ArrayHandle>,
) -> Status {
    of_one("ndf_gradient", array, result, |on, array| {
        with_spacing(spacing, |spacing| Ok(on.gradient(array, axis as isize, spacing, order_of(edge_order)?)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_trapezoid(array: ArrayHandle, spacing: Operand, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_trapezoid", array, result, |on, array| {
        with_spacing(spacing, |spacing| Ok(on.trapezoid(array, axis as isize, spacing)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_eye(
    runtime: RuntimeHandle,
    dtype: i32,
    rows: i64,
    columns: i64,
    offset: i64,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_eye", |call| {
        result.create(|| {
            let (on, dtype) = (runtime.get()?.recorder(call), codes::dtype(dtype)?);
            Ok(on.eye(dtype, length(rows)?, length(columns)?, offset as isize)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_diagonal(array: ArrayHandle, offset: i64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_diagonal", array, result, |_, array| Ok(array.diagonal(offset as isize, -2, -1)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_tril(array: ArrayHandle, offset: i64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_tril", array, result, |on, array| Ok(on.tril(array, offset as isize)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_triu(array: ArrayHandle, offset: i64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_triu", array, result, |on, array| Ok(on.triu(array, offset as isize)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_einsum(
    subscripts: Text,
    count: i32,
    operands: List<ArrayHandle>,
    result: Out<ArrayHandle>,
) -> Status {
    of_many("ndf_einsum", ("operands", count, operands), result, |on, operands| {
        let text = subscripts.get().ok_or_else(|| Failure::value("`subscripts` is NULL"))?;
        Ok(on.einsum(&Subscripts::parse(&text, operands.iter().map(View::ndim))?, operands)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_kron(left: ArrayHandle, right: ArrayHandle, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_kron", left, result, |on, left| Ok(on.kron(left, &*right.get()?)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_cross(left: ArrayHandle, right: ArrayHandle, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_cross", left, result, |on, left| Ok(on.cross(left, &*right.get()?, [-1; 3])?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_diag(vector: ArrayHandle, offset: i64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_diag", vector, result, |on, vector| Ok(on.diag(vector, offset as isize)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_trace(array: ArrayHandle, offset: i64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_trace", array, result, |on, array| Ok(on.trace(array, offset as isize, [-2, -1], None)?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_tensordot(
    left: ArrayHandle,
    right: ArrayHandle,
    count: i32,
    left_axes: List<i32>,
    right_axes: List<i32>,
    result: Out<ArrayHandle>,
) -> Status {
    of_one("ndf_tensordot", left, result, |on, left| {
        let (of_left, of_right) = (left_axes.signed("left_axes", count)?, right_axes.signed("right_axes", count)?);
        Ok(on.tensordot(left, &*right.get()?, [&of_left, &of_right])?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_flip(array: ArrayHandle, axis: i32, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_flip", array, result, |_, array| Ok(array.flip(codes::axis(axis).as_ref().map(std::slice::from_ref))?))
}

/// The weights of a count, which may be absent.
fn real_weights(weights: ArrayHandle) -> Result<Option<View>> {
    if weights.is_null() {
        return Ok(None);
    }
    let weights = View::clone(&*weights.get()?);
    if weights.dtype() != weights.dtype().real() {
        return Err(Error::Type(format!("weights must be real, not {}", weights.dtype())).into());
    }
    Ok(Some(weights))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_bincount(bins: ArrayHandle, weights: ArrayHandle, least: i64, result: Out<ArrayHandle>) -> Status {
    of_one("ndf_bincount", bins, result, |on, bins| {
        Ok(on.bincount(bins, real_weights(weights)?.as_ref(), length(least)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_histogram(
    values: ArrayHandle,
    edges: ArrayHandle,
    weights: ArrayHandle,
    result: Out<ArrayHandle>,
) -> Status {
    of_one("ndf_histogram", values, result, |on, values| {
        Ok(on.checked_histogram(values, &*edges.get()?, real_weights(weights)?.as_ref())?)
    })
}
