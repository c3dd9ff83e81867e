//! The conformance suite, for a machine that has only the wheel.

use ndfuse_conformance::Options;
use pyo3::prelude::*;

use crate::boundary::without_panic;
use crate::device;

/// The error that OpenCL and CUDA allow their mathematical functions, at most.
const DRIVER_ULPS: u32 = 16;

/// Runs the cases whose names contain any of `only`, or all, on the current device. Gives the verdict and a report.
#[pyfunction]
pub fn conformance(py: Python<'_>, only: Vec<String>) -> PyResult<(bool, String)> {
    without_panic(|| {
        let (runtime, mut options) = (device::current()?, Options { only, ..Options::default() });
        if !matches!(runtime.device(), "cpu" | "ndarray") {
            options.ulps = DRIVER_ULPS;
        }
        let report = py.detach(|| ndfuse_conformance::run(runtime, &options));
        Ok((report.passed(), report.to_string()))
    })
}
