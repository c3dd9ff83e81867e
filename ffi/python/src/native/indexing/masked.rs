//! `copyto` and `putmask`, which are selects.

use ndfuse_core::Input;

use super::subscripts::values_for;
use crate::Object;
use crate::arguments::{Call, Casting, mask};
use crate::boundary::{Native, Stop, require};
use crate::caller::record;
use crate::native::checked;
use crate::operand::{Source, discards_imaginary, element, runtime_of, value};

pub fn copyto<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [Some(target), Some(new), casting, chosen] = call.bind(["dst", "src", "casting", "where"], 4)? else {
        return Err(Stop::Declined);
    };
    let (py, runtime) = (call.py, runtime_of([target, new].into_iter().chain(chosen))?);
    let (target, casting, mask) = (Source::target(target, runtime)?, Casting::of(casting)?, mask(chosen, runtime)?);
    let dtype = target.dtype();
    let source;
    let new = match value(new) {
        Some(value) => require(casting.admits(value, dtype)).and(element(value, dtype)).map(Input::Scalar)?,
        None => {
            source = Source::of(new, runtime)?;
            require(casting.allows(source.dtype(), dtype) && !discards_imaginary(source.dtype(), dtype))?;
            Input::Array(&source)
        }
    };
    record(py, runtime, |recorder| {
        checked(mask.map_or_else(|| recorder.assign(&target, new), |mask| recorder.assign_where(&target, new, &mask)))
    })?;
    Ok(py.None().into_bound(py))
}

pub fn putmask<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [Some(target), Some(mask), Some(new)] = call.bind(["", "mask", "values"], 3)? else {
        return Err(Stop::Declined);
    };
    let (py, runtime) = (call.py, runtime_of([target, mask, new])?);
    let (target, mask) = (Source::target(target, runtime)?, Source::of(mask, runtime)?);
    require(mask.shape() == target.shape())?;
    let source;
    let new = match value(new) {
        Some(value) => Input::Scalar(element(value, target.dtype())?),
        None => {
            source = values_for(new, &target)?;
            // Values of any other shape are repeated in C order, which is not broadcasting.
            let lines_up = source.size() == 1 || source.shape() == target.shape();
            require(lines_up && Casting::Safe.allows(source.dtype(), target.dtype()))?;
            Input::Array(&source)
        }
    };
    record(py, runtime, |recorder| checked(recorder.assign_where(&target, new, &mask)))?;
    Ok(py.None().into_bound(py))
}
