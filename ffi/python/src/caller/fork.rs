//! Keeps a fork from copying a runtime's lock while another thread holds it, which would hang the child.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::prelude::*;

/// Threads that are working without the GIL. Any other thread in a runtime has the GIL, as one that forks does.
static DETACHED: AtomicUsize = AtomicUsize::new(0);
/// Threads that are about to fork.
static FORKING: AtomicUsize = AtomicUsize::new(0);

struct Detached;

impl Drop for Detached {
    fn drop(&mut self) {
        DETACHED.fetch_sub(1, SeqCst);
    }
}

/// Runs `work` without the GIL, unless a fork is near.
pub fn detach(py: Python<'_>, work: &mut (dyn FnMut() + Send)) {
    if FORKING.load(SeqCst) > 0 {
        return work();
    }
    DETACHED.fetch_add(1, SeqCst);
    py.detach(|| {
        let _detached = Detached;
        work();
    });
}

#[pyfunction]
fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    while DETACHED.load(SeqCst) > 0 {
        std::thread::sleep(Duration::from_micros(100));
    }
}

#[pyfunction]
fn after_fork() {
    // A child may be left with the count of another thread's fork, which only makes it keep the GIL.
    _ = FORKING.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

/// Whether another thread is running a flush.
#[pyfunction]
fn is_another_thread_working() -> bool {
    DETACHED.load(SeqCst) > 0
}

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(is_another_thread_working, module)?)?;
    module.add_function(wrap_pyfunction!(before_fork, module)?)?;
    module.add_function(wrap_pyfunction!(after_fork, module)?)
}
