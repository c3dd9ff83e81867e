//! Steers mpi4py to an array's device memory.
//!
//! mpi4py asks for a buffer first, which is the host's copy, and for DLPack only if that fails. It asks with
//! `PyBUF_ANY_CONTIGUOUS`, which `memoryview`, NumPy and files do not, so only that request is refused.

use std::ffi::c_int;
use std::sync::OnceLock;

use ndfuse_core::View;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi::PyBUF_ANY_CONTIGUOUS;
use pyo3::prelude::*;

use crate::boundary::Native;
use crate::caller::record;

/// How the names begin of the devices whose memory MPI takes.
static DIRECT: OnceLock<String> = OnceLock::new();

#[pyfunction]
pub fn send_directly_from(devices: String) {
    DIRECT.get_or_init(|| devices);
}

pub fn refuse_host_buffer(py: Python<'_>, view: &View, flags: c_int) -> Native<()> {
    let is_direct = flags & PyBUF_ANY_CONTIGUOUS == PyBUF_ANY_CONTIGUOUS
        && DIRECT.get().is_some_and(|devices| view.runtime().device().starts_with(devices.as_str()));
    // An array that NumPy can see cannot be lent on the device, and is still staged.
    if is_direct && record(py, view.runtime(), |recorder| Ok(recorder.lend(view, false).is_ok()))? {
        return Err(PyBufferError::new_err("MPI takes this array's device memory, by DLPack").into());
    }
    Ok(())
}
