//! The user's file and line, and warnings that name one recorded earlier.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use pyo3::{ffi, intern};
use rustc_hash::FxHashMap;

use crate::Object;

const MOST_PLACES: usize = 8192;

/// A file that has recorded an operation. It is kept for the life of the process, as origins are.
struct Source {
    file: &'static str,
    /// The name that warning filters match.
    module: String,
    /// The warnings already shown, as in a module's `__warningregistry__`.
    registry: Py<PyDict>,
    /// It belongs to an installed library, which keeps the real NumPy.
    is_library: bool,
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

/// Whether the innermost Python code is ndfuse's own.
pub fn in_ndfuse(py: Python<'_>) -> PyResult<bool> {
    Ok(innermost_source(py)?.is_some_and(Source::is_ours))
}

/// Whether the innermost Python code is an installed library's.
pub fn in_library(py: Python<'_>) -> PyResult<bool> {
    Ok(innermost_source(py)?.is_some_and(|source| source.is_library))
}

fn innermost_source(py: Python<'_>) -> PyResult<Option<&'static Source>> {
    innermost_frame(py).map(|frame| Ok(place_of(&frame)?.0)).transpose()
}

pub fn innermost_frame(py: Python<'_>) -> Option<Object<'_>> {
    // SAFETY: the GIL is held, and the result is a borrowed frame or null.
    unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) }
}

/// The innermost line that is running outside ndfuse, if any is.
pub fn current_line(py: Python<'_>) -> PyResult<Option<(&'static str, u32)>> {
    let mut next = innermost_frame(py);
    while let Some(frame) = next {
        let (source, line) = place_of(&frame)?;
        if !source.is_ours() {
            return Ok(Some((source.file, line)));
        }
        next = Some(frame.getattr(intern!(py, "f_back"))?).filter(|outer| !outer.is_none());
    }
    Ok(None)
}

/// A frame's file and line. Python finds a line by reading its function's table from the start, so they are kept.
fn place_of(frame: &Object<'_>) -> PyResult<(&'static Source, u32)> {
    /// By the address of a code object, which the entry keeps alive, and the offset of an instruction in it.
    type Places = FxHashMap<(usize, isize), (&'static Source, u32, Py<PyAny>)>;
    static PLACES: LazyLock<Mutex<Places>> = LazyLock::new(Mutex::default);
    let (py, places) = (frame.py(), || PLACES.lock().unwrap_or_else(PoisonError::into_inner));
    // SAFETY: `frame` is a live frame, and the result is a new reference.
    let code = unsafe { Bound::from_owned_ptr(py, ffi::PyFrame_GetCode(frame.as_ptr().cast()).cast()) };
    let key = (code.as_ptr().addr(), frame.getattr(intern!(py, "f_lasti"))?.extract()?);
    if let Some(&(source, line, _)) = places().get(&key) {
        return Ok((source, line));
    }
    // SAFETY: `frame` is a live frame.
    let (source, line) =
        (source_of(frame)?, unsafe { ffi::PyFrame_GetLineNumber(frame.as_ptr().cast()) }.max(0) as u32);
    let forgotten = if places().len() >= MOST_PLACES { std::mem::take(&mut *places()) } else { Places::default() };
    forgotten.into_values().for_each(|(.., code)| drop(code.into_bound(py)));
    places().entry(key).or_insert_with(|| (source, line, code.unbind()));
    Ok((source, line))
}

fn source_of(frame: &Object<'_>) -> PyResult<&'static Source> {
    let py = frame.py();
    let file = frame.getattr(intern!(py, "f_code"))?.getattr(intern!(py, "co_filename"))?;
    let file = file.cast::<PyString>()?.to_string_lossy();
    if let Some(&source) = sources().get(&*file) {
        return Ok(source);
    }
    let module = frame.getattr("f_globals")?.call_method1("get", ("__name__", "<string>"))?.to_string();
    static IS_LIBRARY_FILE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // Ndfuse's own files need no asking, and asking runs them.
    let is_library = !module.starts_with("ndfuse._")
        && IS_LIBRARY_FILE.import(py, "ndfuse._ownership", "is_library_file")?.call1((&*file,))?.is_truthy()?;
    let source = Source { file: file.into_owned().leak(), module, registry: PyDict::new(py).unbind(), is_library };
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
