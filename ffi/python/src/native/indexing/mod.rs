//! Index arrays, masks and the functions built on them.

use pyo3::prelude::*;

use super::Registry;

pub fn install(_: &Registry<'_, '_>) -> PyResult<()> {
    Ok(())
}
