//! Profiles and explanations.

mod fallback;
mod sampler;

use std::path::PathBuf;

use ndfuse::profile::explain_view;
use ndfuse_profile::{Cause, Format, Report, Sampled, Session};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

pub use fallback::TimedCall;

use crate::Object;
use crate::array::Array;
use crate::boundary::without_panic;
use crate::caller::record;

/// A profile that runs from when it is made.
#[pyclass(module = "ndfuse._native")]
struct ProfileSession(Option<Session>);

#[pymethods]
impl ProfileSession {
    #[new]
    fn start() -> ProfileSession {
        ProfileSession(Some(Session::start()))
    }

    /// `find_source` gives a file's text, or nothing if it has none. `find_samples` gives the fields of each
    /// [`Sampled`], and is called only once the clock has stopped. `loops` has a sentence for each hot loop.
    fn stop(
        &mut self,
        find_source: &Object<'_>,
        find_samples: &Object<'_>,
        loops: Vec<String>,
    ) -> PyResult<ProfileReport> {
        let session = self.0.take().ok_or_else(|| PyRuntimeError::new_err("the profile has already stopped"))?;
        let find =
            |file: &str| find_source.call1((file,)).ok()?.extract().ok().filter(|text: &String| !text.is_empty());
        without_panic(|| {
            let report = session.stop();
            let sampled = |(line, package, in_numpy, seconds)| Sampled { line, package, seconds, in_numpy };
            let samples: Option<Vec<_>> = find_samples.call0()?.extract()?;
            let samples: Option<Vec<_>> = samples.map(|samples| samples.into_iter().map(sampled).collect());
            Ok(ProfileReport(report.with_samples(samples.as_deref()).with_loops(loops).with_sources(find)))
        })
    }
}

#[pyclass(module = "ndfuse._native", frozen)]
struct ProfileReport(Report);

#[pymethods]
impl ProfileReport {
    /// The report as a file of this name would hold it.
    fn render(&self, name: PathBuf) -> PyResult<String> {
        without_panic(|| Ok(self.0.render(Format::of(&name).map_err(PyValueError::new_err)?)))
    }
}

/// Refuses a name that asks for no form of report, or that of a file which holds something else.
#[pyfunction]
fn check_profile_name(name: PathBuf) -> PyResult<()> {
    Format::of(&name).map_err(PyValueError::new_err)?;
    Ok(Format::for_writing(&name).map(drop)?)
}

/// Calls `flush`, and has the kernels that it ends put down to a profile's start or end.
#[pyfunction]
fn flush_for_profile(flush: &Object<'_>) -> PyResult<()> {
    let _blame = Cause::Profile.blame();
    flush.call0().map(drop)
}

#[pyfunction]
fn explain(array: &Object<'_>) -> PyResult<String> {
    let Some(ours) = Array::of(array) else {
        let found = array.get_type().fully_qualified_name()?;
        let hint = "A reduction to one value has already run: keepdims=True leaves it pending";
        let hint =
            if array.hasattr("dtype")? && !array.hasattr("__len__")? { format!(". {hint}") } else { String::new() };
        return Err(PyTypeError::new_err(format!("explain takes an ndfuse array, not {found}{hint}")));
    };
    // Looking at a selection's view would compact it.
    let (view, heading) = match Array::selection(array) {
        Some(selection) => (selection.values().clone(), "A selection by a mask, which is yet to be taken from this:\n"),
        None => (ours.view().clone(), ""),
    };
    without_panic(|| Ok(heading.to_owned() + &record(array.py(), view.runtime(), |on| Ok(explain_view(on, &view)?))?))
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    sampler::install(module)?;
    module.add_class::<ProfileSession>()?;
    module.add_class::<ProfileReport>()?;
    module.add_function(wrap_pyfunction!(check_profile_name, module)?)?;
    module.add_function(wrap_pyfunction!(flush_for_profile, module)?)?;
    module.add_function(wrap_pyfunction!(explain, module)?)
}
