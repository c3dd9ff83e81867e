//! The `ndfuse` command, for the script that pip installs.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command with these arguments, of which the first is its own name, and returns its exit status.
#[pyfunction]
pub fn command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    crate::device::search_python_path(py)?;
    Ok(py.detach(|| ndfuse::command::run(arguments)))
}
