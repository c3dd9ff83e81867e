//! `concatenate` and the stacks. Each part is assigned to its place, so the formula that makes it fuses with the copy.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::{DType, Dims, Index, Input, Layout, Order, Recorder, Runtime, View};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;

use super::span;
use crate::Object;
use crate::arguments::{self, Argument, Call, given, integer, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::shape::WHOLE_AXIS;
use crate::native::ufunc::Destination;
use crate::operand::{Source, element, own_dtype, value};

/// An array, and the axes of the result that it lacks, one bit for each.
struct Part {
    view: View,
    lacks: u64,
}

impl Part {
    #[inline]
    fn ndim(&self) -> usize {
        self.view.ndim() + self.lacks.count_ones() as usize
    }

    /// Its extent and stride along an axis of the result.
    #[inline]
    fn along(&self, axis: usize) -> (usize, isize) {
        if self.lacks >> axis & 1 == 1 {
            return (1, 0);
        }
        let own = axis - (self.lacks & ((1 << axis) - 1)).count_ones() as usize;
        (self.view.shape()[own], self.view.layout().strides[own])
    }
}

struct Parts<'py> {
    py: Python<'py>,
    runtime: &'static Runtime,
    parts: SmallVec<[Part; 3]>,
}

/// An array, a list or a number as `asarray` would take it.
pub(super) fn as_view(object: &Object<'_>, runtime: &'static Runtime) -> Native<View> {
    if let Some(array) = Array::of(object) {
        return Ok(array.view().clone());
    }
    let Some(value) = value(object) else { return Ok(Source::of(object, runtime)?.clone()) };
    let scalar = element(value, own_dtype(value))?;
    record(object.py(), runtime, |recorder| Ok(recorder.full(scalar, &[], Order::C)?))
}

/// The type that holds all of these.
pub(super) fn common_type(dtypes: impl Iterator<Item = DType> + Clone) -> Native<DType> {
    let common = dtypes.clone().reduce(|a, b| if a == b { a } else { a.promote(b) }).or_decline()?;
    // Promotion in pairs can overshoot when none of three types holds the others.
    let distinct = dtypes.fold(0u32, |seen, dtype| seen | 1 << dtype as u32);
    require(distinct >> common as u32 & 1 == 1 || distinct.count_ones() < 3).map(|()| common)
}

impl<'py> Parts<'py> {
    /// `lacks` gives the axes that an array of some number of axes gains.
    #[inline]
    fn of(sequence: Argument<'_, 'py>, lacks: impl Fn(usize) -> Native<u64>) -> Native<Self> {
        let sequence = sequence.or_decline()?;
        let items: SmallVec<[Object; 4]> = match sequence.cast_exact::<PyTuple>() {
            Ok(tuple) => tuple.iter().collect(),
            Err(_) => sequence.cast_exact::<PyList>().or_decline()?.iter().collect(),
        };
        Parts::of_items(sequence.py(), &items, lacks)
    }

    #[inline]
    fn of_items(py: Python<'py>, items: &[Object<'py>], lacks: impl Fn(usize) -> Native<u64>) -> Native<Self> {
        let runtime = items.iter().find_map(Array::of).or_decline()?.view().runtime();
        let mut parts = SmallVec::with_capacity(items.len());
        for item in items {
            let view = as_view(item, runtime)?;
            parts.push(Part { lacks: lacks(view.ndim())?, view });
        }
        Ok(Parts { py, runtime, parts })
    }

    /// Joins them along an axis, or end to end in C order.
    fn join(&self, axis: Option<isize>, [out, dtype, casting]: [Argument<'_, 'py>; 3]) -> Native<Object<'py>> {
        require(casting.map(text).transpose()?.is_none_or(|rule| rule == "same_kind"))?;
        let dtypes = self.parts.iter().map(|part| part.view.dtype());
        let dtype = match (arguments::dtype(dtype)?, given(out)) {
            (None, None) => common_type(dtypes.clone())?,
            (None, Some(out)) => {
                // NumPy writes each part before it reads the next.
                let out = Array::of(out).or_decline()?.view();
                require(!self.parts.iter().any(|part| part.view.shares_base(&out))).map(|()| out.dtype())?
            }
            (Some(dtype), out) => require(out.is_none()).map(|()| dtype)?,
        };
        require(dtypes.into_iter().all(|own| own == dtype || own.casts_same_kind(dtype)))?;
        record(self.py, self.runtime, |recorder| {
            let joined = match axis {
                Some(axis) => along_axis(recorder, &self.parts, axis, dtype)?,
                None => end_to_end(recorder, &self.parts, dtype)?,
            };
            Destination::check(out, &joined)?.deliver(self.py, recorder, joined)
        })
    }
}

fn along_axis(recorder: Recorder<'_>, parts: &[Part], axis: isize, dtype: DType) -> Native<View> {
    let ndim = parts[0].ndim();
    require(ndim <= MAX_AXES)?;
    let axis = normalize_axis(axis, ndim).or_decline()?;
    let mut shape: Dims<usize> = (0..ndim).map(|at| if at == axis { 0 } else { parts[0].along(at).0 }).collect();
    for part in parts {
        require(part.ndim() == ndim && (0..ndim).all(|at| at == axis || part.along(at).0 == shape[at]))?;
        shape[axis] = shape[axis].checked_add(part.along(axis).0).or_decline()?;
    }
    let joined = if parts.iter().all(|part| part.view.ndim() < 2) {
        recorder.empty(dtype, &shape, Order::C)?
    } else {
        let model = Layout::dense_in(dtype, &shape, shared_order(parts, ndim).into_iter());
        recorder.empty(dtype, &shape, Order::Like(&model))?
    };
    let (mut place, mut start) = (Dims::from_elem(WHOLE_AXIS, ndim), 0);
    for part in parts {
        let length = part.along(axis).0;
        // The part keeps its own shape, since a formula that is seen through another view is not inlined.
        for (at, index) in place.iter_mut().enumerate() {
            *index = match (part.lacks >> at & 1 == 1, at == axis) {
                (true, true) => Index::At(start as isize),
                (true, false) => Index::At(0),
                (false, true) => span(start, length),
                (false, false) => WHOLE_AXIS,
            };
        }
        recorder.assign(&joined.slice(&place)?, Input::Array(&part.view))?;
        start += length;
    }
    Ok(joined)
}

fn end_to_end(recorder: Recorder<'_>, parts: &[Part], dtype: DType) -> Native<View> {
    let total = parts.iter().try_fold(0usize, |total, part| total.checked_add(part.view.size())).or_decline()?;
    let (joined, mut start) = (recorder.empty(dtype, &[total], Order::C)?, 0);
    for Part { view, .. } in parts {
        let layout = Layout { offset: start, ..Layout::dense(dtype, view.shape()) };
        recorder.assign(&joined.with_layout(layout)?, Input::Array(view))?;
        start += view.size() as isize;
    }
    Ok(joined)
}

/// The result's axes, outermost first. One moves outside another if every part that has both lies that way.
fn shared_order(parts: &[Part], ndim: usize) -> Dims<usize> {
    let mut order = Dims::new();
    for axis in 0..ndim {
        let mut place = order.len();
        for (position, &earlier) in order.iter().enumerate().rev() {
            let pairs = parts.iter().map(|part| (part.along(axis), part.along(earlier)));
            let mut votes = pairs.filter(|(a, b)| a.0 != 1 && b.0 != 1).map(|(a, b)| a.1.abs() > b.1.abs()).peekable();
            if votes.peek().is_none() {
                continue;
            }
            if !votes.all(|outside| outside) {
                break;
            }
            place = position;
        }
        order.insert(place, axis);
    }
    order
}

pub fn concatenate<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, axis, out, dtype, casting] = call.bind(["", "axis", "out", "dtype", "casting"], 3)?;
    let axis = axis.map_or(Ok(Some(0)), |axis| given(Some(axis)).map(integer).transpose())?;
    // A Python number is weak here, unlike in the stacks.
    Parts::of(arrays, |ndim| require(ndim > 0).map(|()| 0))?.join(axis, [out, dtype, casting])
}

pub fn stack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, axis, out, dtype, casting] = call.bind(["arrays", "axis", "out", "dtype", "casting"], 3)?;
    let axis = axis.map_or(Ok(0), integer)?;
    let lacks = |ndim: usize| 1u64.checked_shl(normalize_axis(axis, ndim + 1).or_decline()? as u32).or_decline();
    Parts::of(arrays, lacks)?.join(Some(axis), [out, dtype, casting])
}

/// The entry for this number of axes, past which an array lacks none.
fn lacking(table: &'static [u64]) -> impl Fn(usize) -> Native<u64> {
    |ndim| Ok(table.get(ndim).copied().unwrap_or(0))
}

pub fn vstack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, dtype, casting] = call.bind(["tup", "dtype", "casting"], 1)?;
    Parts::of(arrays, lacking(&[0b11, 0b01]))?.join(Some(0), [None, dtype, casting])
}

pub fn hstack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [arrays, dtype, casting] = call.bind(["tup", "dtype", "casting"], 1)?;
    let parts = Parts::of(arrays, lacking(&[0b1]))?;
    let axis = isize::from(parts.parts[0].ndim() > 1);
    parts.join(Some(axis), [None, dtype, casting])
}

pub fn dstack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    Parts::of(call.bind(["tup"], 1)?[0], lacking(&[0b111, 0b101, 0b100]))?.join(Some(2), [None; 3])
}

pub fn column_stack<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    Parts::of(call.bind(["tup"], 1)?[0], lacking(&[0b11, 0b10]))?.join(Some(1), [None; 3])
}

pub fn append<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [array, values, axis] = call.bind(["arr", "values", "axis"], 3)?;
    let items = [array.or_decline()?.clone(), values.or_decline()?.clone()];
    Parts::of_items(call.py, &items, |_| Ok(0))?.join(given(axis).map(integer).transpose()?, [None; 3])
}
