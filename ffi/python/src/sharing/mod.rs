//! Sharing memory with other libraries and processes. The package's `_sharing` has the protocols' rules.

mod arrow;
mod capsule;
mod dlpack;
mod pointers;
mod processes;

use std::any::Any;

use ndfuse_core::{DType, Recorder, Runtime, View};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::boundary::{exception, without_panic};
use crate::caller::record;
use crate::exchange::{self, Keeper};
use crate::numpy::dtype_of_descriptor;
use crate::{Object, device};

/// Something whose release may run Python, or take a runtime's lock.
#[pyclass(frozen, module = "ndfuse._native")]
struct Owner {
    _value: Box<dyn Any + Send + Sync>,
}

/// What holds `value` for a base, and drops it with the GIL and no lock.
fn keeper(py: Python<'_>, value: impl Any + Send + Sync) -> PyResult<Box<Keeper>> {
    Ok(Keeper::of(Bound::new(py, Owner { _value: Box::new(value) })?.as_any()))
}

fn view_of(array: &Object<'_>) -> PyResult<View> {
    let refuse = || PyTypeError::new_err(format!("expected an ndfuse array, not {}", array.get_type()));
    Ok(Array::of(array).ok_or_else(refuse)?.settled()?.clone())
}

fn dtype_of(descriptor: &Object<'_>) -> PyResult<DType> {
    dtype_of_descriptor(descriptor).ok_or_else(|| PyTypeError::new_err(format!("ndfuse has no arrays of {descriptor}")))
}

/// The named device's runtime, or the current one.
fn runtime_of(py: Python<'_>, name: Option<&str>) -> PyResult<&'static Runtime> {
    let Some(name) = name else { return device::current() };
    let mut runtime = None;
    device::make_on(name.into_pyobject(py)?.as_any(), || {
        runtime = Some(device::current()?);
        Ok(py.None().into_bound(py))
    })?;
    Ok(runtime.expect("`make_on` has run the function"))
}

/// As [`record`], for work that NumPy cannot take over, so that every error is raised.
fn run<T>(
    py: Python<'_>,
    runtime: &'static Runtime,
    work: impl FnOnce(Recorder<'_>) -> ndfuse_core::Result<T>,
) -> PyResult<T> {
    let outcome = without_panic(|| Ok(record(py, runtime, |on| Ok(raised(work(on))?))?));
    exchange::release_foreign_memory(py);
    outcome
}

fn raised<T>(result: ndfuse_core::Result<T>) -> PyResult<T> {
    result.map_err(|error| exception(&error))
}

/// The array that `make` gives.
fn array<'py>(
    py: Python<'py>,
    runtime: &'static Runtime,
    make: impl FnOnce(Recorder<'_>) -> ndfuse_core::Result<View>,
) -> PyResult<Object<'py>> {
    Ok(Array::owning(py, run(py, runtime, make)?)?)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    arrow::install(module)?;
    dlpack::install(module)?;
    pointers::install(module)?;
    processes::install(module)
}
