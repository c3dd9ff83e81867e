//! NumPy's functions for the operations of `ndfuse_core::ops`. These read the arguments, and decline what is unusual.

mod calculus;
mod diagonal;
mod einsum;
mod elementwise;
mod join;
mod nested;
mod pad;
mod products;
mod repeat;
mod views;

use ndfuse_core::{Error, Order, Recorder, Runtime, View};
use pyo3::prelude::*;

pub(super) use nested::from_nested;

use super::{Registry, product};
use crate::Object;
use crate::arguments::Argument;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop};
use crate::caller::record;
use crate::fallback::Role;
use crate::function::{Implementation, Routine};
use crate::numpy::numpy;
use crate::operand::{Source, element, own_dtype, value};

const FUNCTIONS_AND_METHODS: &[(&str, Routine)] = &[
    ("diagonal", diagonal::diagonal),
    ("trace", diagonal::trace),
    ("repeat", repeat::repeat),
    ("round", elementwise::round),
];

const FUNCTIONS: &[(&str, Routine)] = &[
    ("concatenate", join::concatenate),
    ("stack", join::stack),
    ("vstack", join::vstack),
    ("hstack", join::hstack),
    ("dstack", join::dstack),
    ("column_stack", join::column_stack),
    ("append", join::append),
    ("pad", pad::pad),
    ("roll", repeat::roll),
    ("tile", repeat::tile),
    ("around", elementwise::round),
    ("isclose", elementwise::isclose),
    ("allclose", elementwise::allclose),
    ("nan_to_num", elementwise::nan_to_num),
    ("linspace", calculus::linspace),
    ("diff", calculus::diff),
    ("eye", diagonal::eye),
    ("identity", diagonal::identity),
    ("diag", diagonal::diag),
    ("fill_diagonal", diagonal::fill_diagonal),
    ("tri", diagonal::tri),
    ("tril", |call| diagonal::triangle(false, call)),
    ("triu", |call| diagonal::triangle(true, call)),
    ("flip", views::flip),
    ("flipud", |call| views::flip_axis(0, call)),
    ("fliplr", |call| views::flip_axis(1, call)),
    ("atleast_3d", views::atleast_3d),
    ("matrix_transpose", views::matrix_transpose),
    ("einsum", einsum::einsum),
    ("tensordot", products::tensordot),
    ("inner", product::inner),
    ("vdot", product::vdot),
    ("outer", product::outer),
    ("vecdot", product::vecdot),
];

/// These multiply complex numbers, whose last bits must be ours even when NumPy takes the call.
const FORMULAS: &[(&str, Routine)] = &[
    ("gradient", calculus::gradient),
    ("trapezoid", calculus::trapezoid),
    ("polyval", elementwise::polyval),
    ("kron", products::kron),
    ("cross", products::cross),
];

/// NumPy has these from 2.2 on.
const NEWER_FUNCTIONS: &[(&str, Routine)] = &[("matvec", product::matvec), ("vecmat", product::vecmat)];

pub fn install(registry: &Registry<'_, '_>) -> PyResult<()> {
    let module = registry.module;
    for &(name, routine) in FUNCTIONS.iter().chain(FUNCTIONS_AND_METHODS) {
        registry.function(name, routine)?;
    }
    for &(name, routine) in FUNCTIONS_AND_METHODS {
        registry.method(name, routine)?;
    }
    for &(name, routine) in FORMULAS {
        registry.add(name, Implementation::Formula(routine), Role::Computes)?;
    }
    for &(name, routine) in NEWER_FUNCTIONS {
        if numpy().module.bind(module.py()).hasattr(name)? {
            registry.function(name, routine)?;
        }
    }
    module.add_function(wrap_pyfunction!(views::beside, module)?)?;
    module.add_function(wrap_pyfunction!(views::restride, module)?)
}

/// Declines on any error in the arguments, so that NumPy words it.
#[inline]
fn accepted<T>(result: ndfuse_core::Result<T>) -> Native<T> {
    result.map_err(|error| match error {
        Error::Value(_) | Error::Index(_) | Error::Axis { .. } => Stop::Declined,
        error => error.into(),
    })
}

/// The array that an operation makes.
#[inline]
fn make<'py>(
    py: Python<'py>,
    runtime: &'static Runtime,
    operation: impl FnOnce(Recorder<'_>) -> ndfuse_core::Result<View>,
) -> Native<Object<'py>> {
    Array::owning(py, record(py, runtime, |recorder| accepted(operation(recorder)))?)
}

/// An argument that must be one of our arrays.
#[inline]
fn ours<'a>(argument: Argument<'a, '_>) -> Native<std::cell::Ref<'a, View>> {
    argument.and_then(Array::of).or_decline()?.settled()
}

/// The runtime of the first of our arrays among these.
#[inline]
fn runtime_among<'a, 'py: 'a>(objects: impl IntoIterator<Item = &'a Object<'py>>) -> Native<&'static Runtime> {
    Ok(objects.into_iter().find_map(Array::of).or_decline()?.runtime())
}

/// An array, a list or a number as `asarray` would take it.
#[inline]
fn as_view(object: &Object<'_>, runtime: &'static Runtime) -> Native<View> {
    if let Some(array) = Array::of(object) {
        return Ok(array.settled()?.clone());
    }
    let Some(value) = value(object) else { return Ok(Source::of(object, runtime)?.clone()) };
    let scalar = element(value, own_dtype(value))?;
    record(object.py(), runtime, |recorder| Ok(recorder.full(scalar, &[], Order::C)?))
}
