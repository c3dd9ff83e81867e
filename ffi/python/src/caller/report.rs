//! The setting `fallback`, which has each fallback reported as a warning or an error.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndfuse::config::Fallback;
use ndfuse::runtime::settings;
use ndfuse_core::Runtime;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::Object;
use crate::boundary::exception;

static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_ERROR: AtomicBool = AtomicBool::new(false);

pub fn read_setting() -> PyResult<()> {
    let fallback: Fallback = settings::one("fallback").map_err(|error| exception(&error))?;
    IS_ON.store(fallback != Fallback::Allow, Relaxed);
    IS_ERROR.store(fallback == Fallback::Error, Relaxed);
    Ok(())
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// How many instructions the device has left to the host.
#[cold]
pub fn left_to_host(runtime: &Runtime) -> u64 {
    runtime.stats().fallbacks
}

/// Reports an instruction that the device has just left to the host.
#[cold]
pub fn host_operation(py: Python<'_>, runtime: &Runtime) -> PyResult<()> {
    fallback(PyString::new(py, runtime.device()).as_any())
}

/// Reports a call of this function of NumPy's.
#[cold]
pub fn fallback(target: &Object<'_>) -> PyResult<()> {
    Python::attach(|py| {
        py.import("ndfuse._fallback_report")?.call_method1("report", (target, IS_ERROR.load(Relaxed))).map(drop)
    })
}
