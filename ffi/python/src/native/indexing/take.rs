//! `take`, `put` and `compress`.

use ndfuse_core::array::Subscript;
use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::{DType, Dims, Index, Input, Number, Op, Recorder, Scalar, View};

use super::subscripts::{cycled, key_array, set_vector, single, values_for};
use crate::Object;
use crate::arguments::{Argument, Call, given, integer, text};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::native::checked;
use crate::native::ufunc::Destination;
use crate::operand::{Source, element, is_sequence, note_temporary, runtime_of, value};

/// Indices along an axis of this extent, brought inside it if `mode` asks.
fn indices_in(
    recorder: Recorder<'_>,
    indices: &Object<'_>,
    array: &View,
    extent: usize,
    mode: Argument<'_, '_>,
) -> Native<View> {
    let indices = match integer(indices) {
        Ok(index) => single(recorder, Scalar::new(DType::I64, Number::Int(index as i128)))?,
        Err(_) => key_array(indices, array.runtime())?.clone(),
    };
    require(extent > 0 && indices.dtype().is_integer() && indices.dtype() != DType::U64)?;
    let apply = |op, indices: &View, bound: usize| {
        recorder.map(op, &[indices.into(), Input::Scalar(Scalar::new(DType::I64, Number::Int(bound as i128)))], None)
    };
    match mode.map(text).transpose()? {
        None | Some("raise") => Ok(indices),
        Some("wrap") => Ok(apply(Op::Remainder, &indices, extent)?),
        Some("clip") => Ok(apply(Op::Minimum, &apply(Op::Maximum, &indices, 0)?, extent - 1)?),
        Some(_) => Err(Stop::Declined),
    }
}

/// Takes along an axis of `a`, or of its elements in a row, the indices or the mask that `choose` gives for that axis's extent.
fn take_along<'py>(
    [a, key]: [&Object<'py>; 2],
    axis: Argument<'_, 'py>,
    out: Argument<'_, 'py>,
    choose: impl FnOnce(Recorder<'_>, &View, usize) -> Native<View>,
) -> Native<Object<'py>> {
    note_temporary(a, 1);
    note_temporary(key, 1);
    let (py, source) = (a.py(), Source::of(a, runtime_of([a, key])?)?);
    require(source.ndim() > 0)?;
    record(py, source.runtime(), |recorder| {
        let flat;
        let (source, axis) = match given(axis) {
            Some(axis) => (&*source, normalize_axis(integer(axis)?, source.ndim())?),
            None if source.ndim() == 1 => (&*source, 0),
            None => {
                flat = recorder.reshape(&source, &[source.size() as isize])?;
                (&flat, 0)
            }
        };
        let indices = choose(recorder, source, source.shape()[axis])?;
        let result = match checked(recorder.gather_vector(source, &indices))? {
            Some(result) => result,
            None => {
                let whole = Subscript::Basic(Index::Range { start: None, stop: None, step: 1 });
                let subscripts: Dims<_> =
                    std::iter::repeat_n(whole, axis).chain([Subscript::Array(&indices)]).collect();
                checked(recorder.gather(&checked(source.pick(&subscripts))?, true))?
            }
        };
        require(given(out).is_none_or(|out| Source::sole(out).is_ok_and(|out| out.dtype() == result.dtype())))?;
        Destination::check(out, &result)?.deliver(py, recorder, result)
    })
}

pub fn take<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, indices, axis, out, mode] = call.bind(["a", "indices", "axis", "out", "mode"], 5)?;
    let (a, indices) = a.zip(indices).or_decline()?;
    take_along([a, indices], axis, out, |recorder, source, extent| indices_in(recorder, indices, source, extent, mode))
}

pub fn compress_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [condition, a, axis, out] = call.bind(["condition", "a", "axis", "out"], 4)?;
    compress([a, condition, axis, out], false)
}

pub fn compress_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    compress(call.bind(["", "condition", "axis", "out"], 4)?, false)
}

pub fn extract<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [condition, a] = call.bind(["condition", "arr"], 2)?;
    compress([a, condition, None, None], true)
}

fn compress<'py>([a, condition, axis, out]: [Argument<'_, 'py>; 4], any_shape: bool) -> Native<Object<'py>> {
    let (a, condition) = a.zip(condition).or_decline()?;
    take_along([a, condition], axis, out, |recorder, source, extent| {
        let condition = Source::of(condition, source.runtime())?;
        require(any_shape || condition.ndim() == 1)?;
        // A shorter condition leaves out the rest, and a longer one may name elements that do not exist.
        Ok(match condition.size() == extent {
            true => recorder.reshape(&recorder.truths(&condition)?, &[extent as isize])?,
            false => recorder.flat_nonzero(&condition)?,
        })
    })
}

pub fn put_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    put(call.bind(["a", "ind", "v", "mode"], 4)?)
}

pub fn put_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    put(call.bind(["", "indices", "values", "mode"], 4)?)
}

fn put<'py>(arguments: [Argument<'_, 'py>; 4]) -> Native<Object<'py>> {
    let [Some(a), Some(indices), Some(new), mode] = arguments else { return Err(Stop::Declined) };
    require(!is_sequence(a))?;
    let (py, target) = (a.py(), Source::sole(a)?);
    record(py, target.runtime(), |recorder| {
        let in_a_row = |view: &View| recorder.reshape(view, &[view.size() as isize]);
        let indices = indices_in(recorder, indices, &target, target.size(), mode)?;
        if set_vector(recorder, &target, &indices, new)? {
            return Ok(());
        }
        let indices = in_a_row(&indices)?;
        let mut values = match value(new) {
            Some(value) => single(recorder, element(value, target.dtype())?)?,
            None => in_a_row(&*values_for(new, &target)?)?,
        };
        let (given, needed) = (values.size(), indices.size());
        require(given > 0)?;
        if given != 1 && given != needed {
            values = cycled(recorder, &values, needed)?;
        }
        checked(match target.reshape(&[-1])? {
            Some(flat) => {
                flat.pick(&[Subscript::Array(&indices)]).and_then(|picks| recorder.scatter(&picks, &values, false))
            }
            None => recorder.put(&target, &indices, &values, None, false),
        })
    })?;
    Ok(py.None().into_bound(py))
}
