//! Functions that join, repeat and rearrange arrays.

use pyo3::prelude::*;

use super::Registry;

pub fn install(_: &Registry<'_, '_>) -> PyResult<()> {
    Ok(())
}
