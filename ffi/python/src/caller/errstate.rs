//! NumPy's floating-point error state: which exceptions matter here, and what is done about them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::{Flags, Warning};
use pyo3::exceptions::{PyFloatingPointError, PyNameError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::source::warn_at;
use crate::numpy::numpy;

/// The keys of `numpy.geterr()`.
const KEYS: [(Flags, &str); 4] =
    [(Flags::DIVIDE, "divide"), (Flags::OVERFLOW, "over"), (Flags::UNDERFLOW, "under"), (Flags::INVALID, "invalid")];

/// The exceptions that are watched, and whether any asks for more than a warning.
type State = (Flags, bool);

static WARNINGS_RAISE: AtomicBool = AtomicBool::new(false);

/// Says whether a filter may turn a warning into an error, which makes each operation finish within its call.
#[pyfunction]
pub fn set_warnings_raise(raise: bool) {
    WARNINGS_RAISE.store(raise, Relaxed);
}

pub fn current(py: Python<'_>) -> PyResult<State> {
    let (watch, strict) = numpys(py)?;
    Ok((watch, strict || watch != Flags::NONE && WARNINGS_RAISE.load(Relaxed)))
}

fn numpys(py: Python<'_>) -> PyResult<State> {
    static GET_TOKEN: PyOnceLock<Option<Py<PyAny>>> = PyOnceLock::new();
    static LAST: Mutex<Option<(Py<PyAny>, State)>> = Mutex::new(None);
    // NumPy keeps the state in a private context variable, as an immutable object that serves as a token for it.
    let get_token = GET_TOKEN.get_or_init(py, || {
        let variable = py.import("numpy._core.umath").and_then(|module| module.getattr("_extobj_contextvar"));
        variable.and_then(|variable| variable.getattr("get")).ok().map(Bound::unbind)
    });
    let Some(get_token) = get_token else { return read(py) };
    let token = get_token.bind(py).call0()?;
    let last = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, state)) = last().as_ref().filter(|(known, _)| known.is(&token)) {
        return Ok(*state);
    }
    let state = read(py)?;
    let replaced = last().replace((token.unbind(), state));
    drop(replaced.map(|(token, _)| token.into_bound(py)));
    Ok(state)
}

fn read(py: Python<'_>) -> PyResult<State> {
    let (mut watch, mut strict) = (Flags::NONE, false);
    for (flag, mode) in modes(py)? {
        if mode != "ignore" {
            watch |= flag;
            strict |= mode != "warn";
        }
    }
    Ok((watch, strict))
}

fn modes(py: Python<'_>) -> PyResult<Vec<(Flags, String)>> {
    let modes = numpy().module.bind(py).call_method0("geterr")?;
    KEYS.iter().map(|&(flag, key)| Ok((flag, modes.get_item(key)?.extract()?))).collect()
}

/// Does what NumPy would have done at the line that recorded the operation.
pub fn report(py: Python<'_>, warning: &Warning) -> PyResult<()> {
    // A strict operation finishes within its own call, so the present state is the one that it was recorded under.
    let modes = if warning.origin.strict { modes(py)? } else { Vec::new() };
    for (flag, words) in warning.flags.each() {
        let message = format!("{words} encountered in {}", warning.operation);
        let handler = || match numpy().module.bind(py).call_method0("geterrcall")? {
            handler if handler.is_none() => Err(PyNameError::new_err(format!("no handler is set for: {message}"))),
            handler => Ok(handler),
        };
        match modes.iter().find(|(known, _)| *known == flag).map(|(_, mode)| mode.as_str()) {
            Some("raise") => return Err(PyFloatingPointError::new_err(message)),
            Some("call") => _ = handler()?.call1((words, warning.flags.bits()))?,
            Some("log") => _ = handler()?.call_method1("write", (format!("Warning: {message}\n"),))?,
            Some("print") => eprintln!("Warning: {message}"),
            _ => warn_at(py, warning.origin.file, warning.origin.line, &message)?,
        }
    }
    Ok(())
}
