//! Memory that crosses between NumPy and the runtime with no copy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::{Export, Runtime, View};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::{Native, OrDecline};
use crate::caller::record;
use crate::numpy::{NumpyArray, array_on};

/// A NumPy array on the view's memory. The base is exposed until it and all of NumPy's views of it are gone.
pub fn export<'py>(py: Python<'py>, view: &View) -> Native<Object<'py>> {
    unsafe extern "C" fn release(capsule: *mut ffi::PyObject) {
        // SAFETY: the capsule holds the box that `export` put in it, and is destroyed once, under the GIL.
        unsafe {
            drop(Box::from_raw(ffi::PyCapsule_GetPointer(capsule, NAME.as_ptr()).cast::<Export>()));
            release_foreign_memory(Python::assume_attached());
        }
    }
    const NAME: &std::ffi::CStr = c"ndfuse.export";
    let export = record(py, view.runtime(), |recorder| Ok(recorder.export(view, view.is_writable())?))?;
    let origin = export.origin();
    // SAFETY: the capsule owns the export, which keeps the memory valid, and writable if the view is.
    unsafe {
        let capsule = ffi::PyCapsule_New(Box::into_raw(Box::new(export)).cast(), NAME.as_ptr(), Some(release));
        Ok(array_on(origin, view.layout(), view.is_writable(), Bound::from_owned_ptr_or_err(py, capsule)?)?)
    }
}

/// A view of a NumPy array that others can still reach, so that operations on it finish before they return.
pub fn share(array: NumpyArray<'_, '_>, runtime: &'static Runtime) -> Native<View> {
    // SAFETY: the memory is marked as shared.
    unsafe { wrap(array, runtime, true) }
}

/// A view of a NumPy array, on which operations may wait and fuse.
///
/// # Safety
/// Nothing may reach the array's memory afterwards except through the view.
pub unsafe fn adopt(array: NumpyArray<'_, '_>, runtime: &'static Runtime) -> Native<View> {
    // SAFETY: the caller vouches that the memory is not shared.
    unsafe { wrap(array, runtime, false) }
}

/// # Safety
/// Unless `shared`, as for [`adopt`].
unsafe fn wrap(array: NumpyArray<'_, '_>, runtime: &'static Runtime, shared: bool) -> Native<View> {
    let (object, layout, writable) = (array.object(), array.layout().or_decline()?, array.is_writable());
    let keeper = Box::new(Keeper(Some(object.clone().unbind())));
    record(object.py(), runtime, |recorder| {
        // SAFETY: an array keeps its memory, and NumPy refuses to resize one that has other references.
        let view = unsafe { recorder.wrap(array.data(), layout, writable, shared, keeper) }.or_decline()?;
        Ok(if writable { view } else { view.read_only() })
    })
}

/// Holds a NumPy array for a base. A base may die under the runtime's lock or without the GIL, where no Python may
/// run, so the array is only set aside then.
struct Keeper(Option<Py<PyAny>>);

static SET_ASIDE: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());
static ANY_SET_ASIDE: AtomicBool = AtomicBool::new(false);

impl Drop for Keeper {
    fn drop(&mut self) {
        SET_ASIDE.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
        ANY_SET_ASIDE.store(true, Ordering::Release);
    }
}

/// Lets go of the NumPy arrays whose bases have died.
#[inline]
pub fn release_foreign_memory(py: Python<'_>) {
    #[cold]
    fn release(py: Python<'_>) {
        ANY_SET_ASIDE.store(false, Ordering::Release);
        let arrays = std::mem::take(&mut *SET_ASIDE.lock().unwrap_or_else(PoisonError::into_inner));
        arrays.into_iter().for_each(|array| drop(array.into_bound(py)));
    }
    if ANY_SET_ASIDE.load(Ordering::Acquire) {
        release(py);
    }
}
