//! Making types and their instances by hand, and holding references to objects.

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_void};

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::Native;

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
    slots: Slots,
) -> PyResult<Object<'py>> {
    let members: Vec<_> = offsets.iter().map(|&(name, offset)| (name, ffi::Py_T_PYSSIZET, offset)).collect();
    // SAFETY: the caller vouches for the type and the slots.
    unsafe { make_type_with::<T>(py, name, flags, &members, slots) }
}

/// As [`make_type`], with read-only members of any type.
///
/// # Safety
/// As for [`make_type`], and each member's field must have the type that is given with it.
pub unsafe fn make_type_with<'py, T>(
    py: Python<'py>,
    name: &'static CStr,
    flags: u32,
    members: &[(&'static CStr, c_int, usize)],
    mut slots: Slots,
) -> PyResult<Object<'py>> {
    let member = |&(name, type_code, offset): &(&CStr, c_int, usize)| ffi::PyMemberDef {
        name: name.as_ptr(),
        type_code,
        offset: offset as isize,
        flags: ffi::Py_READONLY,
        doc: std::ptr::null(),
    };
    let members: Vec<_> = members.iter().map(member).chain([ffi::PyMemberDef::default()]).collect();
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

/// State that only a thread with the GIL touches. No Python may run while it is borrowed.
pub struct UnderGil<T>(RefCell<T>);

// SAFETY: it is reached only with the token that proves the GIL, which the module declares that it needs.
unsafe impl<T> Sync for UnderGil<T> {}

impl<T> UnderGil<T> {
    pub const fn new(value: T) -> UnderGil<T> {
        UnderGil(RefCell::new(value))
    }

    #[inline]
    pub fn with<R>(&self, _: Python<'_>, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.borrow_mut())
    }
}
