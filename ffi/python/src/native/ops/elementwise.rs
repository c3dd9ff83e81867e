//! `round`, `isclose`, `allclose`, `nan_to_num` and `polyval`.

use ndfuse_core::{Axes, Input, Number, Op, Recorder, View};
use pyo3::types::PyBool;

use super::{accepted, as_view, make, ours};
use crate::Object;
use crate::arguments::{Argument, Call, flag, given, integer};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::native::ufunc::Destination;
use crate::operand::{Source, value, with_inputs};

pub fn round<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, decimals, out] = call.bind(["a", "decimals", "out"], 3)?;
    let (a, decimals) = (ours(a)?, decimals.map_or(Ok(0), integer)?);
    // NumPy's versions differ on whether integers are copied, and on the order of a complex result.
    require(a.dtype().is_inexact() && (a.dtype().real() == a.dtype() || a.layout().is_c_contiguous()))?;
    if let Some(out) = given(out) {
        require(Source::target(out, a.runtime())?.dtype() == a.dtype())?;
    }
    record(call.py, a.runtime(), |recorder| {
        let result = accepted(recorder.round(&a, decimals))?;
        Destination::check(out, &result)?.deliver(call.py, recorder, result)
    })
}

/// An integer or a float, with its value if a float64 holds that exactly.
fn real(object: &Object<'_>) -> Native<(Input<'static>, f64)> {
    let given = value(object).or_decline()?;
    let number = match given {
        Input::Weak(number) => number,
        Input::Scalar(scalar) => scalar.number(),
        Input::Array(_) => return Err(Stop::Declined),
    };
    match number {
        Number::Float(real) => Ok((given, real)),
        Number::Int(whole) if whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Ok((given, whole as f64)),
        _ => Err(Stop::Declined),
    }
}

/// Runs `finish` on which elements are close.
fn closeness<'py>(
    call: Call<'_, 'py>,
    finish: impl FnOnce(Recorder<'_>, View) -> Native<Object<'py>>,
) -> Native<Object<'py>> {
    let [a, b, relative, absolute, equal_nan] = call.bind(["a", "b", "rtol", "atol", "equal_nan"], 5)?;
    let model = [a, b].into_iter().find_map(|side| ours(side).ok().filter(|view| view.ndim() > 0));
    let (runtime, equal_nan) = (model.or_decline()?.runtime(), flag(equal_nan, false)?);
    let tolerance = |argument: Argument<'_, '_>, default: f64| {
        let (given, size) = argument.map_or(Ok((default.into(), default)), real)?;
        require(size.is_finite()).map(|()| given)
    };
    let tolerances = [tolerance(relative, 1e-5)?, tolerance(absolute, 1e-8)?];
    with_inputs([a.or_decline()?, b.or_decline()?], runtime, |sides| {
        record(call.py, runtime, |recorder| {
            finish(recorder, accepted(recorder.isclose([sides[0], sides[1]], tolerances, equal_nan))?)
        })
    })
}

pub fn isclose<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    closeness(call, |_, close| Array::owning(call.py, close))
}

pub fn allclose<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    closeness(call, |recorder, close| {
        let all = recorder.reduce(Op::LogicalAnd, &close, Axes::all(close.ndim()), None, false)?;
        // Once it has no name, it need not be stored.
        drop(close);
        let all = recorder.read_element(&all, &[])?.number() == Number::Bool(true);
        Ok(PyBool::new(call.py, all).to_owned().into_any())
    })
}

pub fn nan_to_num<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [x, copy, nan, high, low] = call.bind(["x", "copy", "nan", "posinf", "neginf"], 5)?;
    let (view, copies) = (ours(x)?, flag(copy, true)?);
    let number = |argument: Argument<'_, '_>| argument.map(|given| real(given).map(|(_, real)| real)).transpose();
    let (nan, high, low) = (number(nan)?.unwrap_or(0.0), number(given(high))?, number(given(low))?);
    require(view.ndim() > 0 && (copies || view.is_writable()))?;
    if copies {
        return make(call.py, view.runtime(), |recorder| recorder.nan_to_num(&view, nan, high, low));
    }
    for part in [view.real()].into_iter().chain(view.imag()).filter(|part| part.dtype().is_inexact()) {
        record(call.py, view.runtime(), |recorder| {
            Ok(recorder.assign(&part, (&recorder.nan_to_num(&part, nan, high, low)?).into())?)
        })?;
    }
    x.cloned().or_decline()
}

pub fn polyval<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [coefficients, x] = call.bind(["p", "x"], 2)?;
    let x = ours(x)?;
    let coefficients = as_view(coefficients.or_decline()?, x.runtime())?;
    require(x.ndim() > 0)?;
    make(call.py, x.runtime(), |recorder| recorder.polyval(&coefficients, &x))
}
