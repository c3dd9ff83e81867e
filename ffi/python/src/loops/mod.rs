//! Compiles the loops that Python drives.
//!
//! A [`site`] counts a loop's turns. When the loop is hot, `ndfuse._loops` lowers its function to a [`unit`] of
//! instructions for a stack, and [`interpret`] runs the rest of the loop on the program's own [`frame`], noting the
//! [`types`] that it meets. Then [`translate`] makes a *version* of the loop for those types, which [`machine`] runs.
//!
//! Machine code checks all that it assumes before it changes anything. If a check fails it takes a *side exit*, and the
//! interpreter goes on from the last *snapshot*, with Python's own operations. An instruction that machine code does
//! not know is a *step*: the interpreter runs that one, and machine code goes on.
//!
//! All of this module runs under the GIL.

mod boxing;
mod deaths;
mod frame;
mod helpers;
mod homes;
mod interpret;
mod machine;
mod members;
mod operations;
mod parallel;
mod policy;
mod profiles;
mod queue;
mod routines;
mod site;
mod steps;
mod translate;
mod turns;
mod types;
mod unboxing;
mod unit;

use pyo3::call::PyCallArgs;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::Native;
use crate::crossing::checked::untraced;

/// A reference that is used and dropped only under the GIL.
type Owned = Object<'static>;

#[inline(always)]
fn py() -> Python<'static> {
    // SAFETY: this module is entered only from Python, and keeps the GIL.
    unsafe { Python::assume_attached() }
}

#[inline]
fn own(object: &Object<'_>) -> Owned {
    object.as_unbound().bind(py()).clone()
}

/// # Safety
/// The address must be a live object's.
#[inline]
unsafe fn object_at(address: u64) -> Owned {
    // SAFETY: the caller vouches for the object.
    unsafe { Bound::from_borrowed_ptr(py(), std::ptr::with_exposed_provenance_mut::<PyObject>(address as usize)) }
}

#[inline]
fn address_of(object: &Object<'_>) -> u64 {
    object.as_ptr().expose_provenance() as u64
}

/// Whether this is Python 3.14 or later.
#[inline]
fn is_python_3_14() -> bool {
    // SAFETY: the number is a constant.
    unsafe { pyo3::ffi::Py_Version >= 0x030e_0000 }
}

/// An object that equals only itself.
#[derive(Clone)]
struct Identity(Owned);

impl PartialEq for Identity {
    fn eq(&self, other: &Identity) -> bool {
        self.0.is(&other.0)
    }
}

impl Eq for Identity {}

impl std::hash::Hash for Identity {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// Calls a function of `ndfuse._loops`.
fn ask(name: &str, arguments: impl PyCallArgs<'static>) -> Native<Owned> {
    Ok(untraced(py(), || py().import("ndfuse._loops")?.call_method1(name, arguments))?)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    turns::make_type(module.py())?;
    module.add_function(wrap_pyfunction!(frame::is_frame_readable, module)?)?;
    module.add_function(wrap_pyfunction!(interpret::resume_call, module)?)?;
    module.add_function(wrap_pyfunction!(policy::hot_loops, module)?)?;
    site::install(module)
}
