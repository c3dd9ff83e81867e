//! Lets a long flush on the main thread hear signals: Ctrl-C, an alarm, a request to end.
//!
//! Python's own handler only notes a signal, where nothing can look without the GIL. So a long flush puts a handler in
//! front of that one, which passes the signal on and sets a flag. The flush stops and releases the lock, and Python
//! runs the program's handler. If that returns, the flush goes on.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;

use ndfuse_core::Stop;
use ndfuse_os::signals::{IS_SIGNALLED, is_main_thread, relay_signals};
use pyo3::prelude::*;

thread_local!(static IS_DEAF: Cell<bool> = const { Cell::new(false) });

/// The flag for this thread's flush. It is called under the runtime's lock.
pub fn listen() -> Stop {
    let interpreter = (pyo3::ffi::PyErr_CheckSignals as *const ()).addr();
    Stop((!IS_DEAF.get() && is_main_thread() && relay_signals(interpreter)).then_some(&IS_SIGNALLED))
}

/// Runs the program's handlers of the signals that have come.
#[cold]
pub fn answer() -> PyResult<()> {
    IS_SIGNALLED.store(false, SeqCst);
    Python::attach(|py| py.check_signals())
}

/// Runs work that could not report an interruption. Python still sees the signal afterwards.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_DEAF.replace(true);
    let result = work();
    IS_DEAF.set(outer);
    result
}
