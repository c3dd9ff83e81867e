//! `linspace`, `diff`, `gradient` and `trapezoid`.

use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::ops::{Joining, Spacing};
use ndfuse_core::{Axes, DType, Dims, Input, Kind, Number, Op, Order, Runtime, Scalar, View};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};
use smallvec::SmallVec;

use super::{accepted, as_view, make, ours};
use crate::arguments::{self, Argument, Call, flag, given, integer, integers, no_device};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::numpy::make_scalar;
use crate::operand::{array_or_scalar, own_dtype, value};
use crate::{Object, device};

/// A finite number that NumPy computes with as a float64, and exactly.
fn double(argument: Argument<'_, '_>) -> Native<f64> {
    let given = argument.and_then(value).filter(|&given| matches!(own_dtype(given), DType::F64 | DType::I64));
    match given.or_decline()? {
        Input::Weak(number) => Some(number),
        Input::Scalar(scalar) => Some(scalar.number()),
        Input::Array(_) => None,
    }
    .filter(|number| !matches!(number, Number::Int(whole) if whole.unsigned_abs() >= 1 << 52))
    .map(|number| number.parts().0)
    .filter(|real| real.is_finite())
    .or_decline()
}

pub fn linspace<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [start, stop, count, endpoint, gives_step, dtype, axis, device] =
        call.bind(["start", "stop", "num", "endpoint", "retstep", "dtype", "axis", "device"], 7)?;
    let (start, stop, endpoint, gives_step) =
        (double(start)?, double(stop)?, flag(endpoint, true)?, flag(gives_step, false)?);
    let count = usize::try_from(count.map_or(Ok(50), integer)?).or_decline()?;
    let dtype = arguments::dtype(dtype)?.unwrap_or(DType::F64);
    no_device(device)?;
    require(axis.map_or(Ok(0), integer)? == 0 && (stop - start).is_finite())?;
    require(!matches!(dtype.kind(), Kind::Bool | Kind::Complex))?;
    let values = make(call.py, device::current()?, |recorder| {
        let mut values = recorder.linspace(start, stop, count, endpoint)?;
        if dtype.is_integer() {
            values = recorder.map(Op::Floor, &[(&values).into()], None)?;
        }
        if dtype == DType::F64 { Ok(values) } else { recorder.cast(&values, dtype, Order::C) }
    })?;
    if !gives_step {
        return Ok(values);
    }
    let step = match count.saturating_sub(endpoint.into()) {
        0 => PyFloat::new(call.py, f64::NAN).into_any(),
        intervals => make_scalar(call.py, Scalar::new(DType::F64, Number::Float((stop - start) / intervals as f64)))?,
    };
    Ok(PyTuple::new(call.py, [values, step])?.into_any())
}

pub fn diff<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, order, axis, prepend, append] = call.bind(["a", "n", "axis", "prepend", "append"], 5)?;
    let (view, axis) = (ours(a)?, axis.map_or(Ok(-1), integer)?);
    let order = usize::try_from(order.map_or(Ok(1), integer)?).ok().filter(|&order| order > 0).or_decline()?;
    if prepend.is_none() && append.is_none() {
        return make(call.py, view.runtime(), |recorder| recorder.diff(&view, order, axis));
    }
    let mut layer = Dims::from_slice(view.shape());
    layer[accepted(normalize_axis(axis, view.ndim()))?] = 1;
    let piece = |object| -> Native<View> {
        let piece = as_view(object, view.runtime())?;
        if piece.ndim() == 0 { accepted(piece.broadcast_to(&layer)) } else { Ok(piece) }
    };
    let pieces: SmallVec<[View; 3]> = [prepend, a, append].into_iter().flatten().map(piece).collect::<Native<_>>()?;
    make(call.py, view.runtime(), |recorder| {
        recorder.diff(&recorder.join(&pieces, Joining::Concatenate(Some(axis)), None)?, order, axis)
    })
}

/// A real number as the distance between samples.
fn step(object: &Object<'_>) -> Option<Spacing<'static>> {
    match value(object)? {
        Input::Weak(Number::Int(whole)) if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => None,
        Input::Weak(number @ (Number::Int(_) | Number::Float(_))) => Some(Spacing::Weak(number)),
        Input::Scalar(scalar) if !matches!(scalar.dtype().kind(), Kind::Bool | Kind::Complex) => {
            Some(Spacing::Scalar(scalar))
        }
        _ => None,
    }
}

/// Runs `body` on a step that is not zero, or on coordinates.
fn with_spacing<T>(
    given: Argument<'_, '_>,
    runtime: &'static Runtime,
    body: impl FnOnce(Spacing<'_>) -> Native<T>,
) -> Native<T> {
    let Some(given) = given else { return body(Spacing::Weak(Number::Float(1.0))) };
    match step(given) {
        // Python raises for a division by zero, where NumPy warns.
        Some(_) if !given.is_truthy()? => Err(Stop::Declined),
        Some(step) => body(step),
        None => body(Spacing::At(&as_view(given, runtime)?)),
    }
}

pub fn gradient<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (f, spacings) = call.positional.split_first().or_decline()?;
    let [axes, edge_order] = Call { positional: &[], ..call }.bind(["axis", "edge_order"], 0)?;
    let (f, edge_order) = (ours(Some(f))?, usize::try_from(edge_order.map_or(Ok(1), integer)?).or_decline()?);
    let axes = given(axes).map_or_else(|| Ok((0..f.ndim() as isize).collect()), integers)?;
    accepted(Axes::parse(Some(&axes), f.ndim()))?;
    let is_shared = spacings.is_empty() || matches!(spacings, [one] if step(one).is_some());
    require(!axes.is_empty() && (is_shared || spacings.len() == axes.len()))?;
    let slope = |(at, &axis): (usize, &isize)| {
        with_spacing(spacings.get(if is_shared { 0 } else { at }), f.runtime(), |spacing| {
            make(call.py, f.runtime(), |recorder| recorder.gradient(&f, axis, spacing, edge_order))
        })
    };
    let mut slopes: SmallVec<[Object; 3]> = axes.iter().enumerate().map(slope).collect::<Native<_>>()?;
    Ok(if slopes.len() == 1 { slopes.remove(0) } else { PyTuple::new(call.py, slopes)?.into_any() })
}

pub fn trapezoid<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [y, x, dx, axis] = call.bind(["y", "x", "dx", "axis"], 4)?;
    let (y, axis) = (ours(y)?, axis.map_or(Ok(-1), integer)?);
    let places = given(x).map(|x| as_view(x, y.runtime())).transpose()?;
    let spacing = match (&places, dx) {
        (Some(places), _) => Spacing::At(places),
        (None, Some(dx)) => step(dx).or_decline()?,
        (None, None) => Spacing::Weak(Number::Float(1.0)),
    };
    record(call.py, y.runtime(), |recorder| {
        array_or_scalar(call.py, recorder, accepted(recorder.trapezoid(&y, axis, spacing))?)
    })
}
