//! Shadowing a run with the reference.

use pyo3::prelude::*;

pub fn install(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
