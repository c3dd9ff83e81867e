//! What `ndfuse.dist` needs of MPI.

use pyo3::prelude::*;

pub fn install(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
