//! Crossings: the places where the program's rewritten code meets foreign code.
//!
//! Foreign code receives NumPy's own arrays, and the program computes on ours. `ndfuse/_crossings/rewrite.py` gives
//! each statement a [`guard`], whose methods are the checks. [`kinds`] says whose an object or a function is, [`calls`]
//! and [`proxy`] make the crossing, [`convert`] changes the arrays, and [`held`] keeps shared memory in program order.

mod builtins;
mod calls;
pub mod checked;
mod convert;
mod cpython;
mod guard;
mod kinds;
mod operators;
mod proxy;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::PyString;

use guard::arm_all;

use crate::boundary::Native;
use crate::object::UnderGil;
use crate::program::{self, Runner, stands_for_numpy};
use crate::{Object, held};

static ADOPTS_ALL: AtomicBool = AtomicBool::new(false);
static POLICY: OnceLock<Py<PyAny>> = OnceLock::new();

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

/// Sets the policy, and forgets all that the earlier one decided.
#[pyfunction]
fn set_crossing_policy(policy: &Object<'_>, stands_for_numpy: bool) {
    POLICY.get_or_init(|| policy.clone().unbind());
    let runner = Runner {
        is_crossing_frame: kinds::is_crossing_frame,
        is_called_by_library: calls::is_called_by_library,
        is_harmless: |object| Ok(kinds::kind_of(object)?.is_harmless()),
        arm_guards: arm_all,
    };
    program::set_runner(runner, stands_for_numpy);
    kinds::forget(policy.py());
    arm_all(policy.py());
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(adopt_all_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(set_crossing_policy, module)?)?;
    guard::install(module)?;
    calls::make_type(module.py())?;
    proxy::make_type(module.py())?;
    kinds::install(module)?;
    builtins::install(module)
}
