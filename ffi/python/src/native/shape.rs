//! Views of an array with other axes, and the copies that stand in where no view can.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::bytecode::normalize_axis;
use ndfuse_core::{Axes, Dims, Index, Number, Order, Recorder, Scalar, View};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::copy::order_like;
use crate::Object;
use crate::arguments::{self, Argument, Call, flag, given, integer, integers};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::object::reference_count;

/// The array that `change` makes of ours. NumPy's own arrays are left to NumPy, whose views are as good.
#[inline]
pub(super) fn derive<'py>(a: Argument<'_, 'py>, change: impl FnOnce(&View) -> Native<View>) -> Native<Object<'py>> {
    let a = a.or_decline()?;
    Array::viewing(a, change(&Array::of(a).or_decline()?.view())?)
}

/// A function that only reads the attribute of this name.
pub fn attribute<'py>(name: &str, call: Call<'_, 'py>) -> Native<Object<'py>> {
    Ok(call.bind([""], 1)?[0].filter(|a| Array::of(a).is_some()).or_decline()?.getattr(name)?)
}

pub fn real_part<'py>(a: &Object<'py>) -> Native<Object<'py>> {
    let view = Array::of(a).or_decline()?.view();
    if view.dtype().real() == view.dtype() { Ok(a.clone()) } else { Array::viewing(a, view.real()) }
}

pub fn imaginary_part<'py>(a: &Object<'py>) -> Native<Object<'py>> {
    derive(Some(a), |view| match view.imag() {
        Some(part) => Ok(part),
        None => record(a.py(), view.runtime(), |recorder| {
            let (zero, order) = (Scalar::new(view.dtype(), Number::Int(0)), order_like(b'A', view.layout()));
            Ok(recorder.full(zero, view.shape(), order)?.read_only())
        }),
    })
}

/// A method's arguments after the array: one sequence of integers, or the integers one by one.
fn spread_integers(arguments: &[Object<'_>]) -> Native<Dims<isize>> {
    if let [sequence] = arguments { integers(sequence) } else { arguments.iter().map(integer).collect() }
}

pub fn transpose_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axes] = call.bind(["a", "axes"], 2)?;
    derive(a, |view| Ok(view.transpose(given(axes).map(integers).transpose()?.as_deref())?))
}

pub fn transpose_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let ([a, axes @ ..], None) = (call.positional, call.names) else { return Err(Stop::Declined) };
    let reversed = axes.len() < 2 && given(axes.first()).is_none();
    let axes = (!reversed).then(|| spread_integers(axes)).transpose()?;
    derive(Some(a), |view| Ok(view.transpose(axes.as_deref())?))
}

pub fn swap_axes(view: &View, first: isize, second: isize) -> Native<View> {
    let mut order: Dims<isize> = (0..view.ndim() as isize).collect();
    order.swap(normalize_axis(first, view.ndim()).or_decline()?, normalize_axis(second, view.ndim()).or_decline()?);
    Ok(view.transpose(Some(&order))?)
}

pub fn swapaxes<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, first, second] = call.bind(["a", "axis1", "axis2"], 3)?;
    derive(a, |view| swap_axes(view, integer(first.or_decline()?)?, integer(second.or_decline()?)?))
}

pub fn moveaxis<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, from, to] = call.bind(["a", "source", "destination"], 3)?;
    let (from, to) = (integers(from.or_decline()?)?, integers(to.or_decline()?)?);
    derive(a, |view| {
        let ndim = view.ndim();
        let [moved, filled] = [&from, &to].map(|axes| Axes::parse(Some(axes), ndim).or_decline());
        let moved = require(from.len() == to.len()).and(filled).and(moved)?;
        let mut others = (0..ndim).filter(|&axis| !moved.contains(axis)).map(|axis| axis as isize);
        let arriving = |place| to.iter().position(|&to| normalize_axis(to, ndim) == Ok(place)).map(|at| from[at]);
        let order: Dims<isize> = (0..ndim).filter_map(|place| arriving(place).or_else(|| others.next())).collect();
        Ok(view.transpose(Some(&order))?)
    })
}

/// Whether an `order=` letter reads this array in Fortran order.
fn reads_in_fortran_order(letter: u8, view: &View) -> bool {
    letter == b'F' || letter == b'A' && view.layout().is_f_contiguous() && !view.layout().is_c_contiguous()
}

fn reshape<'py>(a: Argument<'_, 'py>, mut shape: Dims<isize>, order: Argument<'_, 'py>) -> Native<Object<'py>> {
    let (py, order) = (a.or_decline()?.py(), arguments::order(order, b'C')?);
    require(order != b'K')?;
    derive(a, |view| {
        record(py, view.runtime(), |recorder| {
            if !reads_in_fortran_order(order, view) {
                return Ok(recorder.reshape(view, &shape)?);
            }
            shape.reverse();
            Ok(super::checked(recorder.reshape(&view.transpose(None)?, &shape))?.transpose(None)?)
        })
    })
}

pub fn reshape_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, shape, order] = call.bind(["", "shape", "order"], 3)?;
    reshape(a, integers(shape.or_decline()?)?, order)
}

pub fn reshape_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (a, shape) = call.positional.split_first().filter(|(_, shape)| !shape.is_empty()).or_decline()?;
    let [order] = Call { positional: &[], ..call }.bind(["order"], 0)?;
    reshape(Some(a), spread_integers(shape)?, order)
}

/// The elements along one axis, in the order of an `order=` letter: a view only of a contiguous array, as in NumPy.
fn flattened(recorder: Recorder<'_>, view: &View, order: u8, always_copy: bool) -> Native<View> {
    let layout = view.layout();
    require(order != b'K' || layout.is_c_contiguous() || layout.is_f_contiguous())?;
    let fortran = reads_in_fortran_order(if order == b'K' { b'A' } else { order }, view);
    let mut source = if fortran { view.transpose(None)? } else { view.clone() };
    if always_copy || !source.layout().is_c_contiguous() {
        source = recorder.cast(&source, source.dtype(), Order::C)?;
    }
    Ok(recorder.reshape(&source, &[source.size() as isize])?)
}

pub fn ravel<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    flatten_or_ravel(call, false)
}

pub fn flatten<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    flatten_or_ravel(call, true)
}

fn flatten_or_ravel<'py>(call: Call<'_, 'py>, always_copy: bool) -> Native<Object<'py>> {
    let [a, order] = call.bind(["a", "order"], 2)?;
    let order = arguments::order(order, b'C')?;
    derive(a, |view| record(call.py, view.runtime(), |recorder| flattened(recorder, view, order, always_copy)))
}

pub(super) const WHOLE_AXIS: Index = Index::Range { start: None, stop: None, step: 1 };

pub fn squeeze<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis] = call.bind(["a", "axis"], 2)?;
    require(!axis.is_some_and(|axis| axis.is_exact_instance_of::<PyList>()))?;
    let listed = given(axis).map(integers).transpose()?;
    let keeps_all = |array: &Array| listed.as_ref().map_or_else(|| !array.view().shape().contains(&1), Dims::is_empty);
    if a.and_then(Array::of).is_some_and(keeps_all) {
        return a.cloned().or_decline();
    }
    derive(a, |view| {
        let axes = Axes::parse(listed.as_deref(), view.ndim()).or_decline()?;
        let index = |(axis, &extent)| match (axes.contains(axis), extent) {
            (true, 1) => Ok(Index::At(0)),
            (true, _) if listed.is_some() => Err(Stop::Declined),
            _ => Ok(WHOLE_AXIS),
        };
        Ok(view.slice(&view.shape().iter().enumerate().map(index).collect::<Native<Dims<_>>>()?)?)
    })
}

/// The references to an array are counted here, before a Python function adds its own.
pub fn resize<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (array, shape) = call.positional.split_first().or_decline()?;
    let [checks] = Call { positional: &[], ..call }.bind(["refcheck"], 0)?;
    // One reference is the program's name for it, and one is this call's, unless the interpreter borrows that.
    let is_referenced = Array::of(array).or_decline()?.has_views(call.py)? || reference_count(array) > 2;
    let checks = checks.map_or(Ok(true), |checks| checks.is_truthy())?;
    let arguments = (array, PyTuple::new(call.py, shape)?, checks && is_referenced);
    Ok(call.py.import("ndfuse._ndarray")?.call_method1("resize", arguments)?)
}

pub fn expand_dims<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis] = call.bind(["a", "axis"], 2)?;
    let listed = integers(axis.or_decline()?)?;
    derive(a, |view| {
        let ndim = view.ndim() + listed.len();
        require(ndim <= MAX_AXES)?;
        let (added, mut kept) = (Axes::parse(Some(&listed), ndim).or_decline()?, view.shape().iter());
        let extent = |axis| if added.contains(axis) { Some(1) } else { kept.next().map(|&extent| extent as isize) };
        view.reshape(&(0..ndim).filter_map(extent).collect::<Dims<_>>())?.or_decline()
    })
}

/// `atleast_1d` and `atleast_2d` of one array.
pub fn at_least<'py>(ndim: usize, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a] = call.bind([""], 1)?;
    match ndim.saturating_sub(a.and_then(Array::of).or_decline()?.view().ndim()) {
        0 => a.cloned().or_decline(),
        missing => derive(a, |view| Ok(view.slice(&Dims::from_elem(Index::NewAxis, missing))?)),
    }
}

pub fn broadcast_to<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, shape, subok] = call.bind(["array", "shape", "subok"], 3)?;
    let shape = flag(subok, false).and(arguments::shape(shape.or_decline()?))?;
    derive(a, |view| view.broadcast_to(&shape).or_decline())
}
