//! Counter-based random numbers.

use pyo3::prelude::*;

use super::Registry;

pub fn install(_: &Registry<'_, '_>) -> PyResult<()> {
    Ok(())
}
