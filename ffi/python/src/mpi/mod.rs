//! Serving, saving and loading on a group of MPI ranks.

use pyo3::prelude::*;

pub fn install(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
