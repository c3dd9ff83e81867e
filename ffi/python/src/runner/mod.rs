//! What the commands need of the extension module: `python -m ndfuse --check`, and `ndfuse` itself.

mod check;
mod command;
mod conformance;

use pyo3::prelude::*;

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(conformance::conformance, module)?)?;
    module.add_function(wrap_pyfunction!(command::command, module)?)?;
    check::install(module)
}
