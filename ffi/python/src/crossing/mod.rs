//! Crossings: the places where the program's rewritten code meets foreign code.
//!
//! Foreign code receives NumPy's own arrays, and the program computes on ours. `ndfuse/_crossings/rewrite.py` gives
//! each statement a [`guard`], whose methods are the checks. [`kinds`] says whose an object or a function is, [`calls`]
//! and [`proxy`] make the crossing, [`convert`] changes the arrays, and [`held`] keeps shared memory in program order.

mod builtins;
mod calls;
mod convert;
mod cpython;
mod guard;
mod held;
mod kinds;
mod operators;
mod proxy;

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::PyString;

pub use calls::is_called_by_library;
pub use convert::{gains, note_new_array};
use guard::arm_all;
pub use held::{defer_held_work, finish_held_work, finish_held_work_for, has_held_work, held_view, register};
pub use kinds::is_crossing_frame;

use crate::Object;
use crate::boundary::Native;

static STANDS_FOR_NUMPY: AtomicBool = AtomicBool::new(false);
static ADOPTS_ALL: AtomicBool = AtomicBool::new(false);
static POLICY: OnceLock<Py<PyAny>> = OnceLock::new();

/// Whether the program's `numpy` means ndfuse, as under the runner. After a plain `import ndfuse`, it means NumPy.
#[inline]
pub fn stands_for_numpy() -> bool {
    STANDS_FOR_NUMPY.load(Relaxed)
}

/// Whether the program's work on any of NumPy's arrays runs on ndfuse. It must not where it uses NumPy beside ndfuse.
#[inline]
fn adopts_all() -> bool {
    stands_for_numpy() || ADOPTS_ALL.load(Relaxed)
}

#[pyfunction]
fn adopt_all_arrays(adopts: bool) {
    ADOPTS_ALL.store(adopts, Relaxed);
}

/// Calls a function of `ndfuse._crossings.policy`, which decides what is too rare or too detailed for here.
fn ask<'py>(name: &Bound<'py, PyString>, about: &Object<'py>) -> Native<Object<'py>> {
    let policy = POLICY.get().expect("the policy is set before any code is rewritten");
    Ok(cpython::untraced(about.py(), || policy.bind(about.py()).call_method1(name, (about,)))?)
}

/// State that only a thread with the GIL touches. No Python may run while it is borrowed.
struct UnderGil<T>(RefCell<T>);

// SAFETY: it is reached only with the token that proves the GIL, which the module declares that it needs.
unsafe impl<T> Sync for UnderGil<T> {}

impl<T> UnderGil<T> {
    const fn new(value: T) -> UnderGil<T> {
        UnderGil(RefCell::new(value))
    }

    #[inline]
    fn with<R>(&self, _: Python<'_>, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.borrow_mut())
    }
}

/// Sets the policy, and forgets all that the earlier one decided.
#[pyfunction]
fn set_crossing_policy(policy: &Object<'_>, stands_for_numpy: bool) {
    POLICY.get_or_init(|| policy.clone().unbind());
    STANDS_FOR_NUMPY.store(stands_for_numpy, Relaxed);
    kinds::forget(policy.py());
    arm_all(policy.py());
}

/// Arms every guard again, for when a crossing has been missed.
#[pyfunction]
fn arm_guards(py: Python<'_>) {
    arm_all(py);
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(adopt_all_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(arm_guards, module)?)?;
    module.add_function(wrap_pyfunction!(set_crossing_policy, module)?)?;
    guard::install(module)?;
    calls::make_type(module.py())?;
    proxy::make_type(module.py())?;
    kinds::install(module)?;
    builtins::install(module)
}
