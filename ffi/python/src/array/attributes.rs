//! The attributes that describe an array, none of which computes it.

use std::ffi::{CStr, c_int, c_void};

use ndfuse_core::View;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyAttributeError, PyTypeError, PyValueError};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

use super::Array;
use crate::arguments::integers;
use crate::boundary::{Native, OrDecline, argument, enter, enter_for_object, unless_declined};
use crate::caller::in_ndfuse;
use crate::native::{imaginary_part, real_part, swap_axes};
use crate::numpy::descriptor;
use crate::object::Slots;
use crate::{Object, exchange, program};

type Getter = for<'py> fn(&Object<'py>, &View) -> Native<Object<'py>>;
type Setter = fn(&Object<'_>, &Object<'_>) -> Native<()>;

struct Attribute {
    name: &'static CStr,
    get: Getter,
    set: Option<Setter>,
}

impl Attribute {
    const fn fixed(name: &'static CStr, get: Getter) -> Attribute {
        Attribute { name, get, set: None }
    }
}

static ATTRIBUTES: &[Attribute] = &[
    Attribute {
        name: c"shape",
        get: |array, view| Ok(PyTuple::new(array.py(), view.shape())?.into_any()),
        set: Some(set_shape),
    },
    Attribute {
        name: c"dtype",
        get: |array, view| Ok(descriptor(array.py(), view.dtype()).clone()),
        set: Some(set_dtype),
    },
    Attribute { name: c"real", get: |array, _| real_part(array), set: Some(set_real) },
    Attribute { name: c"imag", get: |array, _| imaginary_part(array), set: Some(set_imaginary) },
    Attribute::fixed(c"ndim", |array, view| Ok(view.ndim().into_bound_py_any(array.py())?)),
    Attribute::fixed(c"size", |array, view| Ok(view.size().into_bound_py_any(array.py())?)),
    Attribute::fixed(c"itemsize", |array, view| Ok(view.dtype().size().into_bound_py_any(array.py())?)),
    Attribute::fixed(c"nbytes", |array, view| Ok((view.size() * view.dtype().size()).into_bound_py_any(array.py())?)),
    Attribute::fixed(c"device", |array, view| Ok(view.runtime().device().into_bound_py_any(array.py())?)),
    Attribute::fixed(c"strides", strides),
    Attribute::fixed(c"base", base),
    Attribute::fixed(c"T", |array, view| Array::viewing(array, view.transpose(None)?)),
    Attribute::fixed(c"mT", matrix_transpose),
    Attribute::fixed(c"__class__", apparent_class),
];

/// What `isinstance` goes by when the true type does not match, which depends on who asks.
fn apparent_class<'py>(array: &Object<'py>, _: &View) -> Native<Object<'py>> {
    static FOR_OTHERS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = array.py();
    if in_ndfuse(py)? {
        return Ok(super::class().bind(py).clone());
    }
    if program::stands_for_numpy() && program::is_crossing_frame(py, false)? {
        return Ok(crate::numpy::numpy().ndarray.bind(py).clone());
    }
    Ok(FOR_OTHERS.import(py, "ndfuse._compat.frames", "apparent_class")?.call1((array,))?)
}

fn strides<'py>(array: &Object<'py>, view: &View) -> Native<Object<'py>> {
    let in_bytes = view.layout().strides.iter().map(|stride| stride * view.dtype().size() as isize);
    Ok(PyTuple::new(array.py(), in_bytes)?.into_any())
}

fn base<'py>(array: &Object<'py>, _: &View) -> Native<Object<'py>> {
    let owner = Array::expected(array)?.owner.as_ref();
    Ok(owner.map(|owner| owner.get(array.py())).into_bound_py_any(array.py())?)
}

fn matrix_transpose<'py>(array: &Object<'py>, view: &View) -> Native<Object<'py>> {
    if view.ndim() < 2 {
        return Err(PyValueError::new_err("matrix transpose with ndim < 2 is undefined").into());
    }
    Array::viewing(array, swap_axes(view, -1, -2)?)
}

fn set_shape(array: &Object<'_>, shape: &Object<'_>) -> Native<()> {
    let reshape = || {
        let reshaped = Array::expected(array)?.view().reshape(&integers(shape)?)?.or_decline()?;
        Array::expected(array)?.set_view(reshaped)
    };
    unless_declined(reshape(), || set_shape_in_numpy(array, shape))
}

fn set_dtype(array: &Object<'_>, dtype: &Object<'_>) -> Native<()> {
    become_like(array, &array.call_method1("view", (dtype,))?).map_err(Into::into)
}

fn set_shape_in_numpy(array: &Object<'_>, shape: &Object<'_>) -> Native<()> {
    let exported = exchange::export(array.py(), &Array::expected(array)?.view())?;
    exported.setattr("shape", shape)?;
    Ok(become_like(array, &array.call_method1("reshape", (exported.getattr("shape")?,))?)?)
}

fn set_real(array: &Object<'_>, value: &Object<'_>) -> Native<()> {
    Ok(real_part(array)?.set_item(array.py().Ellipsis(), value)?)
}

fn set_imaginary(array: &Object<'_>, value: &Object<'_>) -> Native<()> {
    if Array::expected(array)?.view().imag().is_none() {
        return Err(PyTypeError::new_err("array does not have imaginary part to set").into());
    }
    Ok(imaginary_part(array)?.set_item(array.py().Ellipsis(), value)?)
}

unsafe extern "C" fn get(array: *mut PyObject, attribute: *mut c_void) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a live object and the closure that `slots` gave it.
    unsafe {
        let (array, attribute) = (argument(&array), &*attribute.cast::<Attribute>());
        enter_for_object(|_| (attribute.get)(array, &Array::expected(array)?.view()))
    }
}

unsafe extern "C" fn set(array: *mut PyObject, value: *mut PyObject, attribute: *mut c_void) -> c_int {
    // SAFETY: as in `get`; `value` is a live object, or null for `del`.
    unsafe {
        enter(-1, |_| match (*attribute.cast::<Attribute>()).set {
            Some(set) if !value.is_null() => set(argument(&array), argument(&value)).map(|()| 0),
            _ => Err(PyAttributeError::new_err("cannot delete an array's attribute").into()),
        })
    }
}

pub fn slots() -> Slots {
    let define = |attribute: &'static Attribute| ffi::PyGetSetDef {
        name: attribute.name.as_ptr(),
        get: Some(get),
        set: attribute.set.map(|_| set as ffi::setter),
        doc: std::ptr::null(),
        closure: std::ptr::from_ref(attribute).cast_mut().cast(),
    };
    let table: Vec<_> = ATTRIBUTES.iter().map(define).chain([ffi::PyGetSetDef::default()]).collect();
    vec![(ffi::Py_tp_getset, table.leak().as_mut_ptr().cast())]
}

/// Whether the array is C-contiguous, Fortran-contiguous and writable.
#[pyfunction]
fn layout_flags(array: &Object<'_>) -> PyResult<(bool, bool, bool)> {
    let view = Array::expected(array)?.view();
    Ok((view.layout().is_c_contiguous(), view.layout().is_f_contiguous(), view.is_writable()))
}

#[pyfunction]
fn set_writable(array: &Object<'_>, writable: bool) -> PyResult<()> {
    let py = array.py();
    let array = Array::expected(array)?;
    let view = array.view().clone();
    if writable == view.is_writable() {
        return Ok(());
    }
    let owner = array.owner.as_ref().and_then(|owner| Array::of(owner.get(py))).map(Array::view);
    let owner_is_writable = owner.map(|owner| owner.is_writable() && owner.shares_base(&view));
    if writable && !(owner_is_writable.unwrap_or(array.frozen.get()) && view.layout().is_injective()) {
        return Err(PyValueError::new_err("cannot set WRITEABLE flag to True of this array"));
    }
    // SAFETY: this array has been writable, or its owner is, so the memory is.
    array.set_view(if writable { unsafe { view.assume_writable() } } else { view.read_only() })?;
    array.frozen.set(!writable);
    Ok(())
}

/// Gives `array` the elements, shape and type of `model`.
#[pyfunction]
fn become_like(array: &Object<'_>, model: &Object<'_>) -> PyResult<()> {
    let unsupported = || PyValueError::new_err("an ndfuse array cannot change to this type in place");
    let (view, array) = (Array::of(model).ok_or_else(unsupported)?.view().clone(), Array::expected(array)?);
    if !view.shares_base(&array.view()) {
        if array.pin.get().is_some() {
            return Err(PyValueError::new_err("cannot move an array whose address has been taken"));
        }
        array.frozen.set(false);
    }
    Ok(array.set_view(view)?)
}

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(layout_flags, module)?)?;
    module.add_function(wrap_pyfunction!(set_writable, module)?)?;
    module.add_function(wrap_pyfunction!(become_like, module)?)
}
