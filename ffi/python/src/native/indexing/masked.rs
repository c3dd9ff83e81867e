//! `copyto` and `putmask`, which are selects, and `place`.

use ndfuse_core::{Dims, Input, Recorder, View};

use super::subscripts::{cycled, single, values_for};
use crate::Object;
use crate::arguments::{Call, Casting, mask};
use crate::boundary::{Native, Stop, require};
use crate::caller::record;
use crate::native::checked;
use crate::operand::{Source, discards_imaginary, element, note_temporary, runtime_of, value};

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

/// The target of `putmask` or `place`, and a mask of its size given its shape.
fn with_target<'py>(
    [target, mask, new]: [&Object<'py>; 3],
    body: impl FnOnce(Recorder<'_>, &View, &View) -> Native<()>,
) -> Native<Object<'py>> {
    let (py, runtime) = (target.py(), runtime_of([target, mask, new])?);
    note_temporary(mask, 1);
    let (target, mask) = (Source::target(target, runtime)?, Source::of(mask, runtime)?);
    require(mask.size() == target.size())?;
    record(py, runtime, |recorder| {
        if mask.shape() == target.shape() {
            return body(recorder, &target, &mask);
        }
        body(recorder, &target, &recorder.reshape(&mask, &signed(target.shape()))?)
    })?;
    Ok(py.None().into_bound(py))
}

fn signed(shape: &[usize]) -> Dims<isize> {
    shape.iter().map(|&extent| extent as isize).collect()
}

/// An array or a list with some values, which NumPy would convert to this type without being forced to.
fn safe_values<'a>(new: &'a Object<'_>, target: &View) -> Native<Source<'a>> {
    let values = values_for(new, target)?;
    require(values.size() > 0 && Casting::Safe.allows(values.dtype(), target.dtype())).map(|()| values)
}

pub fn putmask<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [Some(target), Some(mask), Some(new)] = call.bind(["", "mask", "values"], 3)? else {
        return Err(Stop::Declined);
    };
    with_target([target, mask, new], |recorder, target, mask| {
        if let Some(value) = value(new) {
            return checked(recorder.assign_where(target, Input::Scalar(element(value, target.dtype())?), mask));
        }
        let values = safe_values(new, target)?;
        let values = match values.size() {
            _ if values.shape() == target.shape() => values.clone(),
            1 => recorder.reshape(&values, &[])?,
            // Values of any other shape are repeated in C order, which is not broadcasting.
            _ => recorder.reshape(&cycled(recorder, &values, target.size())?, &signed(target.shape()))?,
        };
        checked(recorder.assign_where(target, Input::Array(&values), mask))
    })
}

pub fn place<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [Some(target), Some(mask), Some(new)] = call.bind(["arr", "mask", "vals"], 3)? else {
        return Err(Stop::Declined);
    };
    with_target([target, mask, new], |recorder, target, mask| {
        let values = match value(new) {
            Some(value) => single(recorder, element(value, target.dtype())?)?,
            None => safe_values(new, target)?.clone(),
        };
        checked(recorder.place(target, mask, &values))
    })
}
