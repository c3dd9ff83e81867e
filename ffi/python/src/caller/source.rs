//! The user's file and line, and warnings that name one recorded earlier.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{ffi, intern};
use rustc_hash::FxHashMap;

use crate::Object;

/// A file that has recorded an operation. It is kept for the life of the process, as origins are.
struct Source {
    file: &'static str,
    /// The name that warning filters match.
    module: String,
    /// The warnings already shown, as in a module's `__warningregistry__`.
    registry: Py<PyDict>,
}

impl Source {
    fn is_ours(&self) -> bool {
        self.module.starts_with("ndfuse._")
    }
}

fn sources() -> MutexGuard<'static, FxHashMap<&'static str, &'static Source>> {
    static SOURCES: LazyLock<Mutex<FxHashMap<&str, &Source>>> = LazyLock::new(Mutex::default);
    SOURCES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The innermost line that is running outside ndfuse, if any is.
pub fn current_line(py: Python<'_>) -> PyResult<Option<(&'static str, u32)>> {
    // SAFETY: the GIL is held, and the result is a borrowed frame or null.
    let mut next = unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) };
    while let Some(frame) = next {
        let source = source_of(&frame)?;
        if !source.is_ours() {
            // SAFETY: `frame` is a live frame.
            let line = unsafe { ffi::PyFrame_GetLineNumber(frame.as_ptr().cast()) };
            return Ok(Some((source.file, line.max(0) as u32)));
        }
        next = Some(frame.getattr(intern!(py, "f_back"))?).filter(|outer| !outer.is_none());
    }
    Ok(None)
}

fn source_of(frame: &Object<'_>) -> PyResult<&'static Source> {
    let py = frame.py();
    let file = frame.getattr(intern!(py, "f_code"))?.getattr(intern!(py, "co_filename"))?;
    let file = file.cast::<PyString>()?.to_string_lossy();
    if let Some(&source) = sources().get(&*file) {
        return Ok(source);
    }
    let module = frame.getattr("f_globals")?.call_method1("get", ("__name__", "<string>"))?.to_string();
    let source = Source { file: file.into_owned().leak(), module, registry: PyDict::new(py).unbind() };
    let source = Box::leak(Box::new(source));
    sources().insert(source.file, source);
    Ok(source)
}

/// Issues a `RuntimeWarning` as if from this line.
pub fn warn_at(py: Python<'_>, file: &str, line: u32, message: &str) -> PyResult<()> {
    let source = sources().get(file).copied();
    let (module, registry) = (source.map_or(file, |source| &source.module), source.map(|source| &source.registry));
    let arguments = (message, py.get_type::<PyRuntimeWarning>(), file, line, module, registry);
    py.import("warnings")?.call_method1("warn_explicit", arguments).map(drop)
}
