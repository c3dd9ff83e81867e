//! The edge between CPython and Rust: entry from a type slot, errors on the way out, and the making of types.

use std::any::Any;
use std::ffi::{CStr, c_int, c_void};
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

/// A type's slot numbers with their functions or tables.
pub type Slots = Vec<(c_int, *mut c_void)>;

/// Makes a type whose instances are a `T`, which CPython finds the named fields of by their offsets.
///
/// # Safety
/// `T` must begin with an object header, and each slot must have the signature that CPython expects of it.
pub unsafe fn make_type<'py, T>(
    py: Python<'py>,
    name: &'static CStr,
    flags: u32,
    offsets: &[(&'static CStr, usize)],
    mut slots: Slots,
) -> PyResult<Object<'py>> {
    let member = |&(name, offset): &(&CStr, usize)| ffi::PyMemberDef {
        name: name.as_ptr(),
        type_code: ffi::Py_T_PYSSIZET,
        offset: offset as isize,
        flags: ffi::Py_READONLY,
        doc: std::ptr::null(),
    };
    let members: Vec<_> = offsets.iter().map(member).chain([ffi::PyMemberDef::default()]).collect();
    slots.extend([(ffi::Py_tp_members, members.leak().as_mut_ptr().cast()), (0, std::ptr::null_mut())]);
    let mut slots: Vec<_> = slots.into_iter().map(|(slot, pfunc)| ffi::PyType_Slot { slot, pfunc }).collect();
    let (name, basicsize) = (name.as_ptr(), size_of::<T>() as c_int);
    let mut spec = ffi::PyType_Spec { name, basicsize, itemsize: 0, flags, slots: slots.as_mut_ptr() };
    // SAFETY: both tables end in a zeroed entry, and the caller vouches for their contents.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpec(&mut spec)) }
}

/// A new instance of `class` that holds `value`, whose header is overwritten.
///
/// # Safety
/// The instances of `class` must be a `T`, outside the garbage collector and freed by `PyObject_Free`.
#[inline(always)]
pub unsafe fn instantiate<'py, T>(py: Python<'py>, class: &Py<PyAny>, value: T) -> Native<Object<'py>> {
    // SAFETY: the block has room for a `T`, and `PyObject_Init` makes it an object with one reference.
    unsafe {
        let block = ffi::PyObject_Malloc(size_of::<T>()).cast::<T>();
        if block.is_null() {
            return Err(PyMemoryError::new_err(()).into());
        }
        block.write(value);
        Ok(Bound::from_owned_ptr(py, ffi::PyObject_Init(block.cast(), class.as_ptr().cast())))
    }
}

/// Drops and frees an object that [`instantiate`] made.
///
/// # Safety
/// It must be a `T` of a type from [`make_type`], with no reference left, and the thread must hold the GIL.
#[inline]
pub unsafe fn destroy<T>(object: *mut ffi::PyObject) {
    // SAFETY: nothing else can reach the object. An instance owns a reference to its heap type.
    unsafe {
        let class = ffi::Py_TYPE(object);
        object.cast::<T>().drop_in_place();
        ffi::PyObject_Free(object.cast());
        ffi::Py_DECREF(class.cast());
    }
}

/// The start of every object, which CPython changes while Rust holds references to the rest.
#[repr(transparent)]
pub struct Header(std::cell::UnsafeCell<std::mem::MaybeUninit<ffi::PyObject>>);

impl Header {
    #[inline]
    pub fn blank() -> Header {
        Header(std::mem::MaybeUninit::uninit().into())
    }
}

/// A reference that one of our objects owns. Unlike a `Py`, it is released at once when a type slot drops it.
pub struct Held(Object<'static>);

impl Held {
    #[inline]
    pub fn new(object: &Object<'_>) -> Held {
        // SAFETY: a `Held` lives inside an object, which is used and dropped only under the GIL.
        Held(unsafe { Bound::from_borrowed_ptr(Python::assume_attached(), object.as_ptr()) })
    }

    #[inline]
    pub fn get<'py>(&self, py: Python<'py>) -> &Object<'py> {
        self.0.as_unbound().bind(py)
    }
}

#[inline]
pub fn has_type(object: &Object<'_>, class: &Py<PyAny>) -> bool {
    object.get_type_ptr().cast() == class.as_ptr()
}

pub fn reference_count(object: &Object<'_>) -> isize {
    // SAFETY: the object is alive.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}
