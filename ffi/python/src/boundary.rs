//! The edge between CPython and Rust: entry from a type slot, and errors on the way out.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ndfuse_core::Error;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyOverflowError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::{Object, exchange, shutdown};

/// Why native code gave no result.
pub enum Stop {
    /// It has changed nothing, and NumPy should take the call.
    Declined,
    Raised(Box<PyErr>),
}

pub type Native<T> = Result<T, Stop>;

/// Declines unless the condition holds.
#[inline]
pub fn require(condition: bool) -> Native<()> {
    if condition { Ok(()) } else { Err(Stop::Declined) }
}

pub trait OrDecline<T> {
    fn or_decline(self) -> Native<T>;
}

impl<T> OrDecline<T> for Option<T> {
    #[inline]
    fn or_decline(self) -> Native<T> {
        self.ok_or(Stop::Declined)
    }
}

impl<T, E> OrDecline<T> for Result<T, E> {
    #[inline]
    fn or_decline(self) -> Native<T> {
        self.map_err(|_| Stop::Declined)
    }
}

/// The native result, or else that of `otherwise`.
#[inline]
pub fn unless_declined<T>(native: Native<T>, otherwise: impl FnOnce() -> Native<T>) -> Native<T> {
    match native {
        Err(Stop::Declined) => otherwise(),
        settled => settled,
    }
}

impl From<PyErr> for Stop {
    #[cold]
    fn from(error: PyErr) -> Stop {
        Stop::Raised(Box::new(error))
    }
}

impl From<Error> for Stop {
    #[cold]
    fn from(error: Error) -> Stop {
        match error {
            // NumPy has exception classes of its own for these, and in some corners an answer instead.
            Error::Type(_) | Error::Overflow(_) => Stop::Declined,
            error => exception(&error).into(),
        }
    }
}

impl From<Stop> for PyErr {
    #[cold]
    fn from(stop: Stop) -> PyErr {
        match stop {
            Stop::Declined => PyTypeError::new_err("ndfuse does not support these arguments"),
            Stop::Raised(error) => *error,
        }
    }
}

/// The exception that NumPy would raise for this error.
pub fn exception(error: &Error) -> PyErr {
    let message = error.to_string();
    match *error.cause() {
        Error::Value(_) | Error::Setting(_) => PyValueError::new_err(message),
        Error::Index(_) => PyIndexError::new_err(message),
        Error::Type(_) => PyTypeError::new_err(message),
        Error::Overflow(_) => PyOverflowError::new_err(message),
        Error::Memory(_) => PyMemoryError::new_err(message),
        Error::Axis { axis, ndim } => Python::attach(|py| {
            let made = py.import("numpy.exceptions").and_then(|module| module.call_method1("AxisError", (axis, ndim)));
            made.map_or_else(|failure| failure, PyErr::from_value)
        }),
        _ => PyRuntimeError::new_err(message),
    }
}

/// Runs the body of a type slot. An error or a panic sets an exception and gives `failed`.
///
/// # Safety
/// The thread must hold the GIL.
#[inline]
pub unsafe fn enter<'py, T>(failed: T, body: impl FnOnce(Python<'py>) -> Native<T>) -> T {
    // SAFETY: the caller holds the GIL.
    let py = unsafe { Python::assume_attached() };
    shutdown::guard_this_thread();
    let outcome = catch_unwind(AssertUnwindSafe(|| body(py))).unwrap_or_else(|panic| Err(panicked(&*panic).into()));
    exchange::release_foreign_memory(py);
    outcome.unwrap_or_else(|stop| {
        raise(stop);
        failed
    })
}

/// [`enter`] for a slot that returns an object.
///
/// # Safety
/// As for [`enter`].
#[inline]
pub unsafe fn enter_for_object<'py>(body: impl FnOnce(Python<'py>) -> Native<Object<'py>>) -> *mut ffi::PyObject {
    // SAFETY: the caller holds the GIL.
    unsafe { enter(std::ptr::null_mut(), |py| body(py).map(Bound::into_ptr)) }
}

/// Keeps a panic in a PyO3 function from becoming its `PanicException`, which `except Exception` would miss.
pub fn without_panic<T>(body: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    shutdown::guard_this_thread();
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(panicked(&*panic)))
}

#[cold]
fn raise(stop: Stop) {
    Python::attach(|py| PyErr::from(stop).restore(py));
}

#[cold]
fn panicked(panic: &(dyn Any + Send)) -> PyErr {
    PyRuntimeError::new_err(format!("internal error in ndfuse: {}", ndfuse_core::panic_text(panic)))
}

/// A slot's argument as an object.
///
/// # Safety
/// `pointer` must be an object that stays alive while it is borrowed, and the thread must hold the GIL.
#[inline]
pub unsafe fn argument<'py>(pointer: &*mut ffi::PyObject) -> &Object<'py> {
    // SAFETY: `Bound` is a transparent wrapper of a non-null object pointer, and a reference to one never drops it.
    unsafe { &*std::ptr::from_ref(pointer).cast() }
}
