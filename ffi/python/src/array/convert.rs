//! An array as something else: a Python number, a buffer, a sequence, or a NumPy array.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use ndfuse_core::{Dims, Number, View};
use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString};

use super::Array;
use crate::Object;
use crate::boundary::{Native, argument, enter, enter_for_object, without_panic};
use crate::caller::{innermost_frame, record};
use crate::exchange;
use crate::fallback::{Role, call_method};
use crate::object::{Held, Slots};

/// The value of an array with one element, which must also have no axes unless `any_shape`.
fn sole_element(array: &Object<'_>, any_shape: bool) -> Native<Option<Number>> {
    let view = Array::expected(array)?.view();
    if view.size() != 1 || view.ndim() > 0 && !any_shape {
        return Ok(None);
    }
    let position = Dims::from_elem(0, view.ndim());
    record(array.py(), view.runtime(), |recorder| Ok(Some(recorder.read_element(&view, &position)?.number())))
}

fn in_numpy<'py>(method: &str, array: &Object<'py>) -> Native<Object<'py>> {
    call_method(&PyString::new(array.py(), method), Role::Converts, std::slice::from_ref(array))
}

unsafe extern "C" fn to_bool(array: *mut PyObject) -> c_int {
    // SAFETY: CPython holds the GIL, and passes a live object.
    unsafe {
        enter(-1, |_| match sole_element(argument(&array), true)? {
            Some(number) => Ok((number.parts() != (0.0, 0.0)).into()),
            None => Ok(in_numpy("__bool__", argument(&array))?.is_truthy()?.into()),
        })
    }
}

unsafe extern "C" fn to_float(array: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a live object.
    unsafe {
        enter_for_object(|py| match sole_element(argument(&array), false)? {
            Some(Number::Float(value)) => Ok(PyFloat::new(py, value).into_any()),
            _ => in_numpy("__float__", argument(&array)),
        })
    }
}

unsafe extern "C" fn to_int(array: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a live object.
    unsafe { enter_for_object(|_| in_numpy("__int__", argument(&array))) }
}

unsafe extern "C" fn to_index(array: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a live object.
    unsafe { enter_for_object(|_| in_numpy("__index__", argument(&array))) }
}

thread_local! {
    /// What was raised while the array at this address gave its buffer. `numpy.asarray` discards the error and asks
    /// for `__array_interface__` next, which raises it again.
    static DISCARDED: RefCell<Option<(usize, PyErr)>> = const { RefCell::new(None) };
}

/// Whether a consumer that asks with these flags may use the memory after releasing it, as CPython allows while an
/// object with no `bf_releasebuffer` lives. `numpy.frombuffer` and `numpy.ndarray(buffer=...)` do for as long as their
/// result lives, and first ask for writable bytes. The argument formats `y#` and `s#` do until their call ends, which
/// only a temporary copy does not last for.
fn may_outlast_release(flags: c_int, view: &View) -> bool {
    flags & ffi::PyBUF_FORMAT == 0 && (flags & ffi::PyBUF_WRITABLE != 0 || view.is_shared_on_device())
}

/// Whether the running code calls `from_buffer`, by which cffi and ctypes make a pointer that outlives the buffer.
/// Their requests look like those of `file.write` and `numpy.asarray`, after which operations may fuse again.
fn takes_address(py: Python<'_>) -> PyResult<bool> {
    let Some(frame) = innermost_frame(py) else { return Ok(false) };
    frame.getattr(intern!(py, "f_code"))?.getattr(intern!(py, "co_names"))?.contains(intern!(py, "from_buffer"))
}

/// The buffer is that of an export, to which CPython also sends its release.
unsafe extern "C" fn get_buffer(array: *mut PyObject, buffer: *mut ffi::Py_buffer, flags: c_int) -> c_int {
    // SAFETY: CPython holds the GIL, and passes a live object and a buffer to fill.
    unsafe {
        (*buffer).obj = std::ptr::null_mut();
        enter(-1, |py| {
            DISCARDED.take();
            let (object, array) = (argument(&array), Array::expected(argument(&array))?);
            crate::dist::refuse_host_buffer(py, &array.view(), flags)?;
            let export = exchange::export(py, &array.view()).map_err(PyErr::from);
            if let Some(error) = export.as_ref().err() {
                DISCARDED.set(Some((object.as_ptr().addr(), error.clone_ref(py))));
            }
            let export = export?;
            if takes_address(py)? {
                pin(array.memory_owner(py), &exchange::export(py, &array.view())?)?;
            } else if may_outlast_release(flags, &array.view()) {
                // It is another export, since the end of the first is what writes a copy back to the device.
                pin(array, &exchange::export(py, &array.view())?)?;
            }
            if ffi::PyObject_GetBuffer(export.as_ptr(), buffer, flags) < 0 {
                Err(PyErr::fetch(py).into())
            } else {
                Ok(0)
            }
        })
    }
}

/// For C code that assigns through the sequence protocol, which has already added the length to a negative index.
unsafe extern "C" fn set_item(array: *mut PyObject, at: isize, new: *mut PyObject) -> c_int {
    // SAFETY: CPython holds the GIL, and passes live objects, except that `new` is null for `del`.
    unsafe {
        enter(-1, |_| {
            let array = argument(&array);
            let at = if at < 0 { at.saturating_sub_unsigned(array.len()?) } else { at };
            if new.is_null() { array.del_item(at) } else { array.set_item(at, argument(&new)) }?;
            Ok(0)
        })
    }
}

/// A NumPy array on the same memory.
#[pyfunction]
fn export<'py>(array: &Object<'py>) -> PyResult<Object<'py>> {
    without_panic(|| Ok(exchange::export(array.py(), &Array::expected(array)?.view())?))
}

/// As `export`, but the memory stays exposed while its owner lives, for those who keep only the address.
#[pyfunction]
fn export_for_good<'py>(array: &Object<'py>) -> PyResult<Object<'py>> {
    if let Some((_, error)) = DISCARDED.take().filter(|&(address, _)| address == array.as_ptr().addr()) {
        return Err(error);
    }
    let (exported, array) = (export(array)?, Array::expected(array)?);
    pin(array.memory_owner(exported.py()), &exported)?;
    Ok(exported)
}

/// Keeps an export while the array lives: one of the host's memory, and one of the copy that stands for it while the
/// array is shared on its device.
fn pin(array: &Array, export: &Object<'_>) -> PyResult<()> {
    let pins = array.pin.get_or_init(|| Held::new(PyDict::new(export.py()).as_any()));
    pins.get(export.py()).call_method1("setdefault", (array.view().is_shared_on_device(), export)).map(drop)
}

pub fn slots() -> Slots {
    vec![
        (ffi::Py_nb_bool, to_bool as *mut c_void),
        (ffi::Py_nb_float, to_float as *mut c_void),
        (ffi::Py_nb_int, to_int as *mut c_void),
        (ffi::Py_nb_index, to_index as *mut c_void),
        (ffi::Py_sq_ass_item, set_item as *mut c_void),
        (ffi::Py_bf_getbuffer, get_buffer as *mut c_void),
    ]
}

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(export, module)?)?;
    module.add_function(wrap_pyfunction!(export_for_good, module)?)
}
