//! The Python program as the runtime's caller: where it is, what it is warned of, and when it gives up the GIL.

mod errstate;
mod source;

use std::cell::RefCell;

use ndfuse_core::{Caller, Flags, Origin, Recorder, Runtime, Warning};
use pyo3::prelude::*;

use crate::boundary::Native;

/// Runs `work` on the runtime, then issues the floating-point warnings of whatever ran meanwhile.
#[inline(always)]
pub fn record<T>(py: Python<'_>, runtime: &'static Runtime, work: impl FnOnce(Recorder<'_>) -> Native<T>) -> Native<T> {
    let caller = Program { py, warnings: RefCell::new(Vec::new()) };
    let result = work(runtime.recorder(&caller));
    let warnings = caller.warnings.into_inner();
    if !warnings.is_empty() {
        Python::attach(|py| warnings.iter().try_for_each(|warning| errstate::report(py, warning)))?;
    }
    result
}

struct Program<'py> {
    py: Python<'py>,
    warnings: RefCell<Vec<Warning>>,
}

impl Caller for Program<'_> {
    fn origin(&self) -> Origin {
        let (file, line) = source::current_line(self.py).ok().flatten().unwrap_or(("<unknown>", 0));
        let (watch, strict) = errstate::current(self.py).unwrap_or((Flags::DEFAULT, false));
        Origin { file, line, watch, strict }
    }

    fn warn(&self, warning: Warning) {
        self.warnings.borrow_mut().push(warning);
    }

    fn wait(&self, work: &mut (dyn FnMut() + Send)) {
        self.py.detach(work);
    }
}
