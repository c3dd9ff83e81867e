//! The conformance suite, for a machine that has only the wheel.

use ndfuse_conformance::Options;
use pyo3::prelude::*;

use crate::boundary::without_panic;
use crate::device;

/// Runs the cases whose names contain any of `only`, or all, on the current device. Gives the verdict and a report.
#[pyfunction]
pub fn conformance(py: Python<'_>, only: Vec<String>) -> PyResult<(bool, String)> {
    without_panic(|| {
        let runtime = device::current()?;
        let options = Options { only, ulps: Options::ulps_for(runtime.device()), ..Options::default() };
        let report = py.detach(|| ndfuse_conformance::run(runtime, &options));
        Ok((report.passed(), report.to_string()))
    })
}
