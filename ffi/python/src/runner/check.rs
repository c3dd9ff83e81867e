//! `python -m ndfuse --check`.

use std::path::PathBuf;

use ndfuse::command::check;
use pyo3::prelude::*;

use crate::boundary::{exception, without_panic};

/// A status, its text, and the file and line at fault.
type Report = (u8, String, Option<(&'static str, u32)>);

#[pyclass(module = "ndfuse._native", frozen)]
struct Check(check::Check);

#[pymethods]
impl Check {
    #[new]
    fn new(file: PathBuf) -> PyResult<Check> {
        without_panic(|| check::Check::start(&file).map(Check).map_err(|error| exception(&error)))
    }

    /// It keeps the GIL, so that no other thread's work mixes with the repeat.
    fn finish(&self) -> PyResult<Vec<Report>> {
        let plain = |report: check::Report| (report.status, report.text, report.origin.map(|at| (at.file, at.line)));
        without_panic(|| Ok(self.0.finish().into_iter().map(plain).collect()))
    }
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Check>()
}
