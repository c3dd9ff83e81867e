//! The Python program as the runtime's caller: where it is, what it is warned of, and when it gives up the GIL.

mod errstate;
mod fork;
mod interrupt;
pub mod report;
mod source;

use std::cell::{Cell, OnceCell, RefCell};

use ndfuse_core::bytecode::Line;
use ndfuse_core::{Caller, Flags, Origin, Recorder, Runtime, Stop, Warning};
use pyo3::prelude::*;

pub use interrupt::uninterrupted;
pub use source::{in_library, in_ndfuse, innermost_frame};

use crate::boundary::Native;

thread_local! {
    /// Whether this thread may have queued work since it last asked.
    static RECORDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on the runtime, then issues the floating-point warnings of whatever ran meanwhile.
#[inline(always)]
pub fn record<T>(py: Python<'_>, runtime: &'static Runtime, work: impl FnOnce(Recorder<'_>) -> Native<T>) -> Native<T> {
    record_from(py, runtime, None, work)
}

/// As [`record`]. Calls that share an `origin` come from one line under one error state, which only the first looks up.
#[inline(always)]
pub fn record_from<T>(
    py: Python<'_>,
    runtime: &'static Runtime,
    origin: Option<&OnceCell<Origin>>,
    work: impl FnOnce(Recorder<'_>) -> Native<T>,
) -> Native<T> {
    let caller = Program { py, origin, warnings: RefCell::new(Vec::new()), interruption: OnceCell::new() };
    let left_to_host = report::is_on().then(|| report::left_to_host(runtime));
    let result = work(runtime.recorder(&caller));
    let warnings = caller.warnings.into_inner();
    let interruption = caller.interruption.into_inner();
    if !warnings.is_empty() || interruption.is_some() {
        Python::attach(|py| {
            let reported = warnings.iter().try_for_each(|warning| errstate::report(py, warning));
            interruption.map_or(reported, |error| Err(*error))
        })?;
    }
    if left_to_host.is_some_and(|before| report::left_to_host(runtime) > before) {
        report::host_operation(py, runtime)?;
    }
    result
}

/// The floating-point exceptions that NumPy's error state does not ignore.
pub fn watched_exceptions(py: Python<'_>) -> PyResult<Flags> {
    Ok(errstate::current(py)?.0)
}

/// Where the program is.
pub fn line(py: Python<'_>) -> Line {
    source::current_line(py).ok().flatten().map_or(Line::UNKNOWN, |(file, number)| Line { file, number })
}

/// Whether this thread may have queued work since it last called this.
#[pyfunction]
fn take_recorded_mark() -> bool {
    RECORDED.take()
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    report::read_setting()?;
    module.add_function(wrap_pyfunction!(take_recorded_mark, module)?)?;
    module.add_function(wrap_pyfunction!(errstate::set_warnings_raise, module)?)?;
    fork::add_functions(module)
}

struct Program<'py> {
    py: Python<'py>,
    origin: Option<&'py OnceCell<Origin>>,
    warnings: RefCell<Vec<Warning>>,
    /// What a signal's handler has raised.
    interruption: OnceCell<Box<PyErr>>,
}

impl Caller for Program<'_> {
    fn origin(&self) -> Origin {
        RECORDED.set(true);
        if let Some(&known) = self.origin.and_then(OnceCell::get) {
            return known;
        }
        let Line { file, number: line } = line(self.py);
        let (watch, strict) = errstate::current(self.py).unwrap_or((Flags::DEFAULT, false));
        let found = Origin { file, line, watch, strict };
        self.origin.map_or(found, |origin| *origin.get_or_init(|| found))
    }

    fn place(&self) -> Line {
        line(self.py)
    }

    fn warn(&self, warning: Warning) {
        self.warnings.borrow_mut().push(warning);
    }

    fn raises_when_strict(&self) -> bool {
        true
    }

    fn defers_held_work(&self) -> bool {
        crate::held::defer_held_work(self.py)
    }

    fn wait(&self, work: &mut (dyn FnMut() + Send)) {
        fork::detach(self.py, work);
    }

    fn stop_source(&self) -> Option<fn() -> Stop> {
        Some(interrupt::listen)
    }

    fn resumes(&self) -> bool {
        interrupt::answer().map_err(|error| _ = self.interruption.set(Box::new(error))).is_ok()
    }
}
