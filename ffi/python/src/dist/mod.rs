//! What `ndfuse.dist` needs of MPI.

mod direct;
mod job;
mod memory;
mod window;

use ndfuse_core::Result;
use pyo3::prelude::*;

pub use direct::refuse_host_buffer;

use crate::boundary::{exception, without_panic};

/// Runs MPI's part of a call without the GIL.
fn waiting<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    without_panic(|| py.detach(work).map_err(|error| exception(&error)))
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<job::DistJob>()?;
    module.add_class::<window::DistWindow>()?;
    module.add_function(wrap_pyfunction!(direct::send_directly_from, module)?)
}
