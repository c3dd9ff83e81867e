//! `concatenate`, `append` and the stacks.

use ndfuse_core::View;
use ndfuse_core::ops::Joining;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;

use super::{accepted, as_view, make, ours, runtime_among};
use crate::Object;
use crate::arguments::{self, Argument, Call, given, integer, text};
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;

#[inline]
fn join<'py>(sequence: Argument<'_, 'py>, joining: Joining, options: [Argument<'_, 'py>; 3]) -> Native<Object<'py>> {
    let sequence = sequence.or_decline()?;
    let items: SmallVec<[Object; 4]> = match sequence.cast_exact::<PyTuple>() {
        Ok(tuple) => tuple.iter().collect(),
        Err(_) => sequence.cast_exact::<PyList>().or_decline()?.iter().collect(),
    };
    // A Python number is weak in `concatenate`, unlike in the stacks.
    join_items(&items, joining, !matches!(joining, Joining::Concatenate(_)), options)
}

#[inline]
fn join_items<'py>(
    items: &[Object<'py>],
    joining: Joining,
    takes_numbers: bool,
    [out, dtype, casting]: [Argument<'_, 'py>; 3],
) -> Native<Object<'py>> {
    require(casting.map(text).transpose()?.is_none_or(|rule| rule == "same_kind"))?;
    let (runtime, dtype) = (runtime_among(items)?, arguments::dtype(dtype)?);
    let (py, mut arrays) = (items[0].py(), SmallVec::<[View; 4]>::with_capacity(items.len()));
    for item in items {
        arrays.push(as_view(item, runtime)?);
    }
    require(takes_numbers || arrays.iter().all(|view| view.ndim() > 0))?;
    let Some(out) = given(out) else { return make(py, runtime, |recorder| recorder.join(&arrays, joining, dtype)) };
    let target = ours(Some(out))?;
    require(dtype.is_none() && target.is_writable() && !arrays.iter().any(|view| view.shares_base(&target)))?;
    record(py, runtime, |recorder| accepted(recorder.join_into(&arrays, joining, &target)))?;
    Ok(out.clone())
}

pub fn concatenate<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, axis, out, dtype, casting] = call.bind(["", "axis", "out", "dtype", "casting"], 3)?;
    let axis = axis.map_or(Ok(Some(0)), |axis| given(Some(axis)).map(integer).transpose())?;
    join(arrays, Joining::Concatenate(axis), [out, dtype, casting])
}

pub fn stack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, axis, out, dtype, casting] = call.bind(["arrays", "axis", "out", "dtype", "casting"], 3)?;
    join(arrays, Joining::Stack(axis.map_or(Ok(0), integer)?), [out, dtype, casting])
}

pub fn vstack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, dtype, casting] = call.bind(["tup", "dtype", "casting"], 1)?;
    join(arrays, Joining::Vstack, [None, dtype, casting])
}

pub fn hstack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, dtype, casting] = call.bind(["tup", "dtype", "casting"], 1)?;
    join(arrays, Joining::Hstack, [None, dtype, casting])
}

pub fn dstack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    join(call.bind(["tup"], 1)?[0], Joining::Dstack, [None; 3])
}

pub fn column_stack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    join(call.bind(["tup"], 1)?[0], Joining::ColumnStack, [None; 3])
}

pub fn append<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [array, values, axis] = call.bind(["arr", "values", "axis"], 3)?;
    let items = [array.or_decline()?.clone(), values.or_decline()?.clone()];
    join_items(&items, Joining::Concatenate(given(axis).map(integer).transpose()?), true, [None; 3])
}
