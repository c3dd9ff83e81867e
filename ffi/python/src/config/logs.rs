//! Passes logs to Python. They arise on any thread and under any lock, so they wait in a queue until the main thread
//! is between two bytecodes, as a signal does.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ndfuse_core::log::{self, Level};
use pyo3::prelude::*;

/// Past this many, only warnings and errors are kept for a main thread that does not come.
const MOST_WAITING: usize = 10_000;

struct Queue {
    /// Called with each message's level, as `logging` numbers it, and its text.
    receiver: Option<Py<PyAny>>,
    waiting: Vec<(u8, String)>,
    is_scheduled: bool,
}

fn queue() -> MutexGuard<'static, Queue> {
    static QUEUE: Mutex<Queue> = Mutex::new(Queue { receiver: None, waiting: Vec::new(), is_scheduled: false });
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn enqueue(level: Level, message: &str) -> bool {
    let mut queue = queue();
    if queue.receiver.is_none() {
        return false;
    }
    let number = match level {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        _ => 10,
    };
    if queue.waiting.len() < MOST_WAITING || level <= Level::WARN {
        queue.waiting.push((number, message.into()));
    }
    // SAFETY: this needs no GIL, only an interpreter. That is alive, since the receiver is withdrawn before it ends.
    queue.is_scheduled =
        queue.is_scheduled || unsafe { pyo3::ffi::Py_AddPendingCall(Some(on_turn), std::ptr::null_mut()) } == 0;
    true
}

extern "C" fn on_turn(_: *mut c_void) -> c_int {
    let outcome = Python::try_attach(|py| deliver(py).map_err(|error| error.restore(py)));
    if outcome == Some(Err(())) { -1 } else { 0 }
}

fn deliver(py: Python<'_>) -> PyResult<()> {
    let mut queue = queue();
    queue.is_scheduled = false;
    let (waiting, receiver) = (std::mem::take(&mut queue.waiting), queue.receiver.as_ref().map(|r| r.clone_ref(py)));
    drop(queue);
    receiver.map_or(Ok(()), |receiver| waiting.into_iter().try_for_each(|log| receiver.call1(py, log).map(drop)))
}

/// Delivers what waits, and sends later logs to `receiver`, or with `None` to standard error.
#[pyfunction]
fn send_logs_to(py: Python<'_>, receiver: Option<Py<PyAny>>) -> PyResult<()> {
    let delivered = deliver(py);
    let earlier = std::mem::replace(&mut queue().receiver, receiver);
    drop(earlier);
    delivered
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    log::subscribe(Some(enqueue));
    // A bad value is refused when a device opens, but logs may come before that.
    if let Ok(shown) = ndfuse::runtime::settings::one::<ndfuse::config::Log>("log") {
        log::show_levels(shown as usize);
    }
    module.add_function(wrap_pyfunction!(send_logs_to, module)?)
}
