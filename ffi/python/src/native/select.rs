//! `where` and `clip`.

use ndfuse_core::Op;

use super::indexing::nonzero;
use super::ufunc::elementwise;
use crate::Object;
use crate::arguments::{Argument, Call, given};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::operand::{Source, array_or_scalar, runtime_of, value, with_inputs};
use crate::program::is_called_by_library;

/// `where`. Unlike a ufunc, it gives an array even when that has no axes.
pub fn choose<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    if let ([_], None) = (call.positional, call.names) {
        return nonzero(call);
    }
    let ([condition, x, y], None) = (call.positional, call.names) else { return Err(Stop::Declined) };
    let runtime = runtime_of(call.positional)?;
    with_inputs([condition, x, y], runtime, |inputs| {
        let result = record(call.py, runtime, |recorder| Ok(recorder.map(Op::Where, inputs, None)?))?;
        // A library that maps a function over numbers unwraps only NumPy's 0-d arrays, and here no crossing gives it one.
        if result.ndim() == 0
            && call.positional.iter().all(|one| value(one).is_some())
            && is_called_by_library(call.py)?
        {
            return crate::exchange::export(call.py, &result);
        }
        Array::owning(call.py, result)
    })
}

pub fn clip_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    match call.bind(["a", "a_min", "a_max", "out", "min", "max"], 4)? {
        [a, low @ Some(_), high @ Some(_), out, None, None] | [a, None, None, out, low, high] => {
            clip(a, low, high, out)
        }
        _ => Err(Stop::Declined),
    }
}

pub fn clip_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, low, high, out] = call.bind(["", "min", "max", "out"], 4)?;
    clip(a, low, high, out)
}

fn clip<'py>(
    a: Argument<'_, 'py>,
    low: Argument<'_, 'py>,
    high: Argument<'_, 'py>,
    out: Argument<'_, 'py>,
) -> Native<Object<'py>> {
    let (a, out) = (a.or_decline()?, given(out));
    require(value(a).is_none())?;
    let (low, high) = match (given(low), given(high)) {
        (Some(low), Some(high)) => (low, high),
        (Some(low), None) => return elementwise(Op::Maximum, [a, low], None, out),
        (None, Some(high)) => return elementwise(Op::Minimum, [a, high], None, out),
        (None, None) => return Err(Stop::Declined),
    };
    let (py, runtime) = (a.py(), runtime_of([a, low, high].into_iter().chain(out))?);
    let target = out.map(|out| Source::target(out, runtime)).transpose()?;
    with_inputs([a, low, high], runtime, |inputs| {
        record(py, runtime, |recorder| {
            let clipped = recorder.clip([inputs[0], inputs[1], inputs[2]], target.as_deref())?;
            out.map_or_else(|| array_or_scalar(py, recorder, clipped), |out| Ok(out.clone()))
        })
    })
}
