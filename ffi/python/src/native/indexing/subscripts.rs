//! Subscripts with arrays or lists in them.

use ndfuse_core::array::{MAX_AXES, Picks, Selected, Subscript};
use ndfuse_core::{DType, Index, Input, Layout, Number, Op, Order, Recorder, Runtime, Scalar, View};
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyList, PyTuple};
use smallvec::SmallVec;

use crate::Object;
use crate::arguments::small_int;
use crate::array::{Array, basic_index};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::native::checked;
use crate::numpy::NumpyArray;
use crate::object::reference_count;
use crate::operand::{
    Source, array_or_scalar, discards_imaginary, element, is_sequence, note_temporary, own_dtype, value,
};

/// An array or a list of indices. An empty list counts as one of integers.
#[inline]
pub(super) fn key_array<'a>(object: &'a Object<'_>, runtime: &'static Runtime) -> Native<Source<'a>> {
    if let Some(indices) = object.cast_exact::<PyList>().ok().and_then(|list| listed_indices(list, runtime)) {
        return Ok(Source::Visiting(Box::new(indices)));
    }
    match Source::of(object, runtime)? {
        key if is_sequence(object) && key.size() == 0 => Source::visiting(object, runtime, Some(DType::I64)),
        key => Ok(key),
    }
}

/// A list of plain integers as an array, for less than it costs to have NumPy read it.
fn listed_indices(list: &Bound<'_, PyList>, runtime: &'static Runtime) -> Option<View> {
    let mut indices = Vec::with_capacity(list.len());
    for item in list {
        indices.push(small_int(&item)?);
    }
    let (origin, layout) = (indices.as_mut_ptr().cast(), Layout::dense(DType::I64, &[indices.len()]));
    let keeper = Box::new(indices);
    // SAFETY: the vector holds these elements, and only the view can reach them once it is the keeper.
    record(list.py(), runtime, |on| Ok(unsafe { on.wrap(origin, layout, false, false, keeper) }?)).ok()
}

/// Runs `body` on the elements that `key` picks.
#[inline]
fn with_picks<T>(view: &View, key: &Object<'_>, body: impl FnOnce(&Picks<'_>) -> Native<T>) -> Native<T> {
    let Ok(tuple) = key.cast_exact::<PyTuple>() else {
        return body(&checked(view.pick(&[Subscript::Array(&*key_array(key, view.runtime())?)]))?);
    };
    let items: SmallVec<[Object; 4]> = tuple.iter().collect();
    let is_array = |item| Array::of(item).is_some() || is_sequence(item) || NumpyArray::of(item).is_some();
    let mut keys = SmallVec::<[Source; 4]>::new();
    for item in items.iter().filter(|item| is_array(item)) {
        if reference_count(key) == 1 {
            note_temporary(item, 2);
        }
        keys.push(key_array(item, view.runtime())?);
    }
    // NumPy has a limit of its own on their number, near that on axes.
    require(keys.len() < MAX_AXES / 2)?;
    let (mut keys, mut subscripts) = (keys.iter(), SmallVec::<[Subscript; 4]>::new());
    for item in &items {
        let key = if is_array(item) { keys.next() } else { None };
        subscripts.push(key.map_or_else(|| basic_index(item).map(Subscript::Basic), |key| Ok(Subscript::Array(key)))?);
    }
    body(&checked(view.pick(&subscripts))?)
}

/// `view[key]`.
pub fn get_picked<'py>(view: &View, key: &Object<'py>) -> Native<Object<'py>> {
    let py = key.py();
    note_temporary(key, 1);
    record(py, view.runtime(), |recorder| {
        if let Some(indices) = Array::of(key)
            && let Some(result) = checked(recorder.gather_vector(view, &*indices.settled()?))?
        {
            return Array::owning(py, result);
        }
        with_picks(view, key, |picks| {
            if let Some(selection) = recorder.select(picks)? {
                return Array::deferred(py, selection);
            }
            let result = checked(recorder.gather(picks, false))?;
            let has_ellipsis = |items: &Bound<PyTuple>| items.iter().any(|item| item.is_instance_of::<PyEllipsis>());
            if result.ndim() == 0 && !key.cast().is_ok_and(has_ellipsis) {
                return array_or_scalar(py, recorder, result);
            }
            Array::owning(py, result)
        })
    })
}

/// `view[key] = new`.
pub fn set_picked(view: &View, key: &Object<'_>, new: &Object<'_>) -> Native<()> {
    let dtype = view.dtype();
    note_temporary(key, 1);
    record(key.py(), view.runtime(), |recorder| {
        if let Some(key) = Array::of(key)
            && set_vector(recorder, view, &*key.settled()?, new)?
        {
            return Ok(());
        }
        with_picks(view, key, |picks| {
            if let Some(value) = value(new) {
                let scalar = element(value, dtype)?;
                if checked(recorder.assign_selected(picks, Selected::Scalar(Input::Scalar(scalar))))? {
                    return Ok(());
                }
                return checked(recorder.scatter(picks, &single(recorder, scalar)?, false));
            }
            if let Some(selection) = Array::selection(new).filter(|new| !discards_imaginary(new.dtype(), dtype))
                && checked(recorder.assign_selected(picks, Selected::Selection(&selection)))?
            {
                return Ok(());
            }
            let values = values_for(new, view)?;
            require(values.size() == 1 || picks.is_in_c_order())?;
            checked(recorder.scatter(picks, &values, false))
        })
    })
}

/// `view[key] = new` for vectors and scalars that need no conversion. Says whether it was such a case.
#[inline]
pub(super) fn set_vector(recorder: Recorder<'_>, view: &View, key: &View, new: &Object<'_>) -> Native<bool> {
    match (Array::of(new), value(new)) {
        (Some(array), _) if !array.is_deferred() => {
            checked(recorder.scatter_vector(view, key, Input::Array(&array.view())))
        }
        (_, Some(value)) => checked(recorder.scatter_vector(view, key, Input::Scalar(element(value, view.dtype())?))),
        _ => Ok(false),
    }
}

/// `add.at` or `subtract.at`.
pub fn update_at(op: Op, target: &Object<'_>, key: &Object<'_>, operand: &Object<'_>) -> Native<()> {
    require(!is_sequence(target))?;
    note_temporary(key, 1);
    note_temporary(operand, 1);
    let target = Source::sole(target)?;
    let (dtype, runtime) = (target.dtype(), target.runtime());
    // NumPy computes in the common type and casts each sum back, which must be the same as computing in the target's.
    let holds =
        |other: DType| dtype.promote(other) == dtype || (dtype.is_integer() && dtype.promote(other).is_integer());
    record(key.py(), runtime, |recorder| {
        let values = match value(operand) {
            Some(value) => {
                let (scalar, own) = (element(value, dtype)?, element(value, own_dtype(value))?);
                let is_exact = dtype == DType::F32 && scalar.number().parts() == own.number().parts();
                require(holds(own.dtype()) || is_exact)?;
                single(recorder, scalar)?
            }
            None => Some(Source::of(operand, runtime)?.clone()).filter(|values| holds(values.dtype())).or_decline()?,
        };
        let values = match op {
            Op::Add => values,
            Op::Subtract => {
                let values = recorder.cast(&values, dtype, Order::C)?;
                recorder.map(Op::Negative, &[(&values).into()], None)?
            }
            _ => return Err(Stop::Declined),
        };
        with_picks(&target, key, |picks| {
            require(!dtype.is_inexact() || picks.is_in_c_order())?;
            checked(recorder.scatter(picks, &values, true))
        })
    })
}

/// An array or a list that is to be stored in `target`.
pub(super) fn values_for<'a>(new: &'a Object<'_>, target: &View) -> Native<Source<'a>> {
    let values = match Array::of(new) {
        Some(array) => Source::Ours(array.settled()?),
        None => Source::visiting(new, target.runtime(), Some(target.dtype()))?,
    };
    require(!discards_imaginary(values.dtype(), target.dtype())).map(|()| values)
}

/// The values in C order, repeated or cut short to this many.
pub(super) fn cycled(recorder: Recorder<'_>, values: &View, count: usize) -> Native<View> {
    let given = values.size();
    if given >= count {
        let first = Index::Range { start: None, stop: Some(count as isize), step: 1 };
        return Ok(recorder.reshape(values, &[given as isize])?.slice(&[first])?);
    }
    let [zero, one, period] = [0, 1, given].map(|whole| Scalar::new(DType::I64, Number::Int(whole as i128)));
    let positions = recorder.arange(zero, one, count)?;
    let positions = recorder.map(Op::Remainder, &[(&positions).into(), Input::Scalar(period)], None)?;
    positions.expect_drop();
    Ok(recorder.take(values, &positions)?)
}

/// A 0-d array.
#[inline]
pub(super) fn single(recorder: Recorder<'_>, scalar: Scalar) -> Native<View> {
    Ok(recorder.full(scalar, &[], Order::C)?)
}
