//! Memory that crosses between NumPy and the runtime with no copy.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use ndfuse_core::{Runtime, View};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::{Native, OrDecline};
use crate::caller::record;
use crate::numpy::{NumpyArray, array_on};
use crate::object::{Header, destroy, instantiate, make_type};

/// The `base` of an exported array.
#[repr(C)]
struct Loan {
    header: Header,
    visit: ndfuse_core::Loan,
}

static LOAN_CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

unsafe extern "C" fn end_loan(loan: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Loan` with no reference left.
    unsafe {
        destroy::<Loan>(loan);
        release_foreign_memory(Python::assume_attached());
    }
}

/// NumPy lets an array be made writable only if its base gives a writable buffer. An empty one will do.
unsafe extern "C" fn empty_buffer(loan: *mut PyObject, buffer: *mut ffi::Py_buffer, flags: c_int) -> c_int {
    // SAFETY: CPython holds the GIL, and passes a `Loan` and a buffer to fill.
    unsafe {
        let visit = &(*loan.cast::<Loan>()).visit;
        let (origin, is_read_only) = (visit.on_host().unwrap_or_default(), !visit.view().is_writable());
        ffi::PyBuffer_FillInfo(buffer, loan, origin.cast(), 0, is_read_only.into(), flags)
    }
}

pub fn make_loan_type(py: Python<'_>) -> PyResult<()> {
    let slots =
        vec![(ffi::Py_tp_dealloc, end_loan as *mut c_void), (ffi::Py_bf_getbuffer, empty_buffer as *mut c_void)];
    let flags = (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    // SAFETY: a `Loan` begins with a header, and each slot has its proper signature.
    let class = unsafe { make_type::<Loan>(py, c"ndfuse._native.Loan", flags, &[], slots) }?;
    LOAN_CLASS.get_or_init(|| class.unbind());
    Ok(())
}

/// A NumPy array on the view's memory. The base is exposed until it and all of NumPy's views of it are gone.
pub fn export<'py>(py: Python<'py>, view: &View) -> Native<Object<'py>> {
    let class = LOAN_CLASS.get().expect("the type is made with the module");
    let visit = record(py, view.runtime(), |recorder| Ok(recorder.visit(view)?))?;
    let origin = visit.on_host().unwrap_or_default();
    // SAFETY: the class was made for `Loan`, whose visit keeps the memory valid, and writable if the view is.
    unsafe {
        let loan = instantiate(py, class, Loan { header: Header::blank(), visit })?;
        Ok(array_on(origin, view.layout(), view.is_writable(), loan)?)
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
    let keeper = Keeper::of(object);
    record(object.py(), runtime, |recorder| {
        // SAFETY: an array keeps its memory, and NumPy refuses to resize one that has other references.
        let view = unsafe { recorder.wrap(array.data(), layout, writable, shared, keeper) }.or_decline()?;
        Ok(if writable { view } else { view.read_only() })
    })
}

/// Holds the owner of a base's memory. A base may die under the runtime's lock or without the GIL, where no Python
/// may run, so the owner is only set aside then.
pub struct Keeper(Option<Py<PyAny>>);

impl Keeper {
    pub fn of(owner: &Object<'_>) -> Box<Keeper> {
        Box::new(Keeper(Some(owner.clone().unbind())))
    }
}

static SET_ASIDE: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());
static ANY_SET_ASIDE: AtomicBool = AtomicBool::new(false);

impl Drop for Keeper {
    fn drop(&mut self) {
        SET_ASIDE.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
        ANY_SET_ASIDE.store(true, Ordering::Release);
    }
}

/// Lets go of the owners whose bases have died.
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
