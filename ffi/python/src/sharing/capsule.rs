//! The capsules in which DLPack's and Arrow's structs travel.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::{Object, exchange};

/// A capsule with this name on what `locate` finds in `value`. When the capsule dies, `finish` is told whether it
/// still has the name, and is given the value.
pub fn make<'py, T: 'static>(
    py: Python<'py>,
    name: &'static CStr,
    value: T,
    locate: fn(&mut T) -> *mut c_void,
    finish: fn(T, bool),
) -> PyResult<Object<'py>> {
    struct Contents<T> {
        value: T,
        name: &'static CStr,
        finish: fn(T, bool),
    }

    unsafe extern "C" fn destroy<T>(capsule: *mut PyObject) {
        // SAFETY: CPython holds the GIL, and passes a capsule that `make` made. A pending exception is left as it is.
        unsafe {
            let contents = Box::from_raw(ffi::PyCapsule_GetContext(capsule).cast::<Contents<T>>());
            (contents.finish)(contents.value, ffi::PyCapsule_IsValid(capsule, contents.name.as_ptr()) != 0);
            exchange::release_foreign_memory(Python::assume_attached());
        }
    }

    let contents = Box::into_raw(Box::new(Contents { value, name, finish }));
    // SAFETY: the name is static, and the capsule has its context before anything can destroy it.
    unsafe {
        let capsule = ffi::PyCapsule_New(locate(&mut (*contents).value), name.as_ptr(), Some(destroy::<T>));
        let capsule = Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| drop(Box::from_raw(contents)))?;
        ffi::PyCapsule_SetContext(capsule.as_ptr(), contents.cast());
        Ok(capsule)
    }
}

/// What the object points to, if it is a capsule with this name.
pub fn contents(object: &Object<'_>, name: &CStr) -> Option<NonNull<c_void>> {
    let (object, name) = (object.as_ptr(), name.as_ptr());
    // SAFETY: the object is alive, and is asked for its pointer only if it is such a capsule.
    unsafe { (ffi::PyCapsule_IsValid(object, name) != 0).then(|| ffi::PyCapsule_GetPointer(object, name)) }
        .and_then(NonNull::new)
}
