//! Settings, logs and the pool.

use pyo3::prelude::*;

pub fn install(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
