//! Settings, logs and the pool.

mod logs;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use ndfuse::runtime::settings::{self, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyTuple};

use crate::boundary::{exception, without_panic};
use crate::{Object, caller, device};

fn guarded<T>(work: impl FnOnce() -> ndfuse_core::Result<T>) -> PyResult<T> {
    without_panic(|| work().map_err(|error| exception(&error)))
}

fn from_python(key: &str, given: &Object<'_>) -> PyResult<Value> {
    let value = if given.is_instance_of::<PyBool>() {
        given.extract().map(Value::Switch)
    } else if let Ok(number) = given.extract() {
        Ok(Value::Number(number))
    } else if given.is_instance_of::<PyList>() || given.is_instance_of::<PyTuple>() {
        given.extract().map(Value::Paths)
    } else if given.is_instance_of::<PyFloat>() || given.hasattr("__index__")? {
        given.str().map(|number| Value::Text(number.to_string().into()))
    } else {
        given.extract().map(|text: PathBuf| Value::Text(text.into()))
    };
    value.map_err(|_| PyTypeError::new_err(format!("{key} cannot be {given:?}")))
}

fn to_python(py: Python<'_>, value: Value) -> PyResult<Object<'_>> {
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Switch(is_on) => is_on.into_bound_py_any(py),
        Value::Number(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Paths(paths) => Vec::from_iter(paths.into_iter().map(PathBuf::into_os_string)).into_bound_py_any(py),
    }
}

#[pyfunction]
fn setting<'py>(py: Python<'py>, key: &str) -> PyResult<Object<'py>> {
    to_python(py, guarded(|| settings::look_up(key))?.0)
}

#[pyfunction]
fn all_settings(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let all = PyDict::new(py);
    for (key, value) in guarded(settings::values)? {
        all.set_item(key, to_python(py, value)?)?;
    }
    if let Some(runtime) = device::chosen() {
        all.set_item("device", runtime.device())?;
    }
    Ok(all)
}

#[pyfunction]
fn change_settings(changes: Vec<(String, Option<Object<'_>>)>) -> PyResult<()> {
    let mut values = Vec::new();
    for (key, given) in &changes {
        values.push((key.as_str(), given.as_ref().map(|given| from_python(key, given)).transpose()?));
    }
    guarded(|| settings::change(&values))?;
    if values.iter().any(|&(key, _)| key == "device") {
        device::follow_settings();
    }
    crate::program::read_setting()?;
    caller::report::read_setting()
}

/// The variable and its value that keep child processes from the trace's file, if the settings name one.
#[pyfunction]
fn trace_claim() -> Option<(&'static str, OsString)> {
    // A bad setting is refused when a device opens.
    ndfuse::runtime::trace::claim(&settings::one::<Option<PathBuf>>("trace").ok()??)
}

#[pyfunction]
fn threads_in_use() -> PyResult<usize> {
    guarded(settings::threads_in_use)
}

/// As in OpenBLAS, a number below one lifts the limit.
#[pyfunction]
fn limit_threads(most: isize) -> PyResult<()> {
    guarded(|| settings::limit_threads(usize::try_from(most).ok().and_then(NonZeroUsize::new)))
}

/// The symbol by which threadpoolctl tells this library from others whose files have the same name.
#[unsafe(no_mangle)]
extern "C" fn ndfuse_has_threads() {}

/// The folder that the setting `cache_dir` names, or else ndfuse's in the user's cache folder.
#[pyfunction]
fn cache_folder() -> PyResult<Option<PathBuf>> {
    let named: Option<PathBuf> = guarded(|| settings::one("cache_dir"))?;
    Ok(named.or_else(|| Some(dirs::cache_dir()?.join("ndfuse"))))
}

/// The bytes in use, the total and the limit of the current device's pool.
#[pyfunction]
fn pool_figures() -> PyResult<(usize, usize, Option<usize>)> {
    let runtime = device::current()?;
    guarded(|| Ok((runtime.used_bytes(), runtime.total_bytes(), runtime.memory_limit())))
}

#[pyfunction]
fn set_pool_limit(size: Option<Object<'_>>) -> PyResult<()> {
    let size = size.map_or(Ok(Value::None), |size| from_python("memory_limit", &size))?;
    let runtime = device::current()?;
    guarded(|| settings::parse("memory_limit", &size).map(|limit| runtime.set_memory_limit(limit)))
}

#[pyfunction]
fn free_idle_memory() -> PyResult<()> {
    without_panic(|| device::current().map(|runtime| runtime.free_idle_memory()))
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(setting, module)?)?;
    module.add_function(wrap_pyfunction!(cache_folder, module)?)?;
    module.add_function(wrap_pyfunction!(all_settings, module)?)?;
    module.add_function(wrap_pyfunction!(change_settings, module)?)?;
    module.add_function(wrap_pyfunction!(trace_claim, module)?)?;
    module.add_function(wrap_pyfunction!(threads_in_use, module)?)?;
    module.add_function(wrap_pyfunction!(limit_threads, module)?)?;
    module.add_function(wrap_pyfunction!(pool_figures, module)?)?;
    module.add_function(wrap_pyfunction!(set_pool_limit, module)?)?;
    module.add_function(wrap_pyfunction!(free_idle_memory, module)?)?;
    logs::install(module)
}
