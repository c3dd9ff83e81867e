//! What crossings use of CPython beyond the stable ABI of 3.11. Every version since then exports these.

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::Object;
use crate::arguments::Call;
use crate::boundary::Native;
use crate::object::reference_count;
use crate::unstable::unstable_api;

unstable_api! {
    type PyFunction_Type;
    type PyMethod_Type;
}

unstable_api! {
    fn PyFunction_GetCode(function: *mut PyObject) -> *mut PyObject;
    fn PyMethod_Function(method: *mut PyObject) -> *mut PyObject;
    fn PyMethod_Self(method: *mut PyObject) -> *mut PyObject;
    fn PyFrame_GetBack(frame: *mut PyObject) -> *mut PyObject;
    pub fn PyVectorcall_Call(
        function: *mut PyObject,
        positional: *mut PyObject,
        keywords: *mut PyObject,
    ) -> *mut PyObject;
    fn PyThreadState_EnterTracing(state: *mut ffi::PyThreadState);
    fn PyThreadState_LeaveTracing(state: *mut ffi::PyThreadState);
    fn PyObject_Vectorcall(
        function: *mut PyObject,
        arguments: *const *mut PyObject,
        count: usize,
        names: *mut PyObject,
    ) -> *mut PyObject;
}

/// The code that a Python function runs, which its `__code__` may hide.
#[inline]
pub fn code_of_function<'py>(object: &Object<'py>) -> Option<Object<'py>> {
    // SAFETY: the object is a function, and the result is a borrowed reference.
    (object.get_type_ptr() == PyFunction_Type())
        .then(|| unsafe { Bound::from_borrowed_ptr(object.py(), PyFunction_GetCode(object.as_ptr())) })
}

/// The function and the instance of a bound method.
#[inline]
pub fn parts_of_method<'py>(object: &Object<'py>) -> Option<[Object<'py>; 2]> {
    // SAFETY: the object is a method, and both results are borrowed references.
    (object.get_type_ptr() == PyMethod_Type()).then(|| unsafe {
        [PyMethod_Function, PyMethod_Self].map(|part| Bound::from_borrowed_ptr(object.py(), part(object.as_ptr())))
    })
}

/// What a built-in function is bound to: its module, an instance, or nothing.
#[inline]
pub fn owner_of_builtin<'py>(object: &Object<'py>) -> Option<Option<Object<'py>>> {
    // SAFETY: the object is alive. For a built-in function, the result is a borrowed reference or null.
    unsafe {
        (ffi::PyCFunction_Check(object.as_ptr()) != 0)
            .then(|| Bound::from_borrowed_ptr_or_opt(object.py(), ffi::PyCFunction_GetSelf(object.as_ptr())))
    }
}

/// Runs Python code of ours that a debugger, a profiler or a coverage tool must not see.
pub fn untraced<T>(_: Python<'_>, work: impl FnOnce() -> T) -> T {
    // SAFETY: the GIL is held, so the thread has a state, and the two calls are paired.
    unsafe {
        let state = ffi::PyThreadState_Get();
        PyThreadState_EnterTracing(state);
        let result = work();
        PyThreadState_LeaveTracing(state);
        result
    }
}

/// A frame that is running, or that waits for one that is.
pub struct Frame<'py>(pub Object<'py>);

impl<'py> Frame<'py> {
    #[inline]
    pub fn innermost(py: Python<'py>) -> Option<Frame<'py>> {
        crate::caller::innermost_frame(py).map(Frame)
    }

    #[inline]
    pub fn code(&self) -> Object<'py> {
        // SAFETY: this is a live frame, and the result is a new reference.
        unsafe { Bound::from_owned_ptr(self.0.py(), ffi::PyFrame_GetCode(self.0.as_ptr().cast()).cast()) }
    }

    #[inline]
    pub fn caller(&self) -> Option<Frame<'py>> {
        // SAFETY: this is a live frame, and the result is a new reference or null.
        unsafe { Bound::from_owned_ptr_or_opt(self.0.py(), PyFrame_GetBack(self.0.as_ptr())) }.map(Frame)
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }
}

/// Calls `function` with these arguments, of which the last are the values of the keywords of `like`.
#[inline]
pub fn call_with<'py>(function: &Object<'py>, all: &[Object<'py>], like: Call<'_, 'py>) -> Native<Object<'py>> {
    assert_eq!(all.len(), like.positional.len() + like.values.len());
    vectorcall(function, all, like.names)
}

/// Calls `function` with these arguments, of which the last have these names.
#[inline]
pub fn vectorcall<'py>(
    function: &Object<'py>,
    all: &[Object<'py>],
    names: Option<&Bound<'py, PyTuple>>,
) -> Native<Object<'py>> {
    let positional = all.len().checked_sub(names.map_or(0, |names| names.len())).expect("each name has a value");
    let names = names.map_or(std::ptr::null_mut(), |names| names.as_ptr());
    // SAFETY: `Bound` is a transparent wrapper of an object pointer, and there is one value for each of the names.
    unsafe {
        let result = PyObject_Vectorcall(function.as_ptr(), all.as_ptr().cast(), positional, names);
        Ok(Bound::from_owned_ptr_or_err(function.py(), result)?)
    }
}

/// As [`call_with`], with an argument in front. If nothing else has that, the frame of a Python function gets the only
/// reference, as it does when Python itself calls a method.
pub fn call_giving<'py>(
    function: &Object<'py>,
    first: Object<'py>,
    rest: &[Object<'py>],
    like: Call<'_, 'py>,
) -> Native<Object<'py>> {
    assert_eq!(rest.len(), like.positional.len() + like.values.len());
    let names = like.names.map_or(std::ptr::null_mut(), |names| names.as_ptr());
    let all: SmallVec<[_; 8]> = [&first].into_iter().chain(rest).map(Bound::as_ptr).collect();
    let is_given = reference_count(&first) == 1 && code_of_function(function).is_some();
    // SAFETY: there is one value for each of the names. An object begins with its count, which the stable ABI lets an
    // extension lower. A Python function takes a reference to each argument before any code or collection can run, so
    // nothing sees the count of zero, and the frame frees the object. This function does not touch it again.
    unsafe {
        if is_given {
            *first.into_ptr().cast::<isize>() -= 1;
        }
        let result = PyObject_Vectorcall(function.as_ptr(), all.as_ptr(), like.positional.len() + 1, names);
        Ok(Bound::from_owned_ptr_or_err(function.py(), result)?)
    }
}
