//! Subscripts, length and iteration. Subscripts that hold arrays are passed on to `native::indexing`.

use std::ffi::{c_int, c_void};

use ndfuse_core::{Dims, Index, Input, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PySlice, PyTuple};
use smallvec::SmallVec;

use super::Array;
use crate::Object;
use crate::arguments::{integer, small_int};
use crate::boundary::{Native, Stop, argument, enter, enter_for_object, require, unless_declined};
use crate::caller::record;
use crate::fallback::{Role, call_method};
use crate::native::assign;
use crate::native::indexing::{get_picked, set_picked};
use crate::numpy::make_scalar;
use crate::object::Slots;
use crate::operand::{element, value};

type Indices = SmallVec<[Index; 4]>;

#[inline(always)]
fn parse(key: &Object<'_>, indices: &mut Indices) -> Native<()> {
    if let Ok(tuple) = key.cast_exact::<PyTuple>() {
        for item in tuple.iter_borrowed() {
            indices.push(basic_index(&item)?);
        }
    } else {
        indices.push(basic_index(key)?);
    }
    Ok(())
}

#[inline(always)]
pub fn basic_index(item: &Object<'_>) -> Native<Index> {
    if item.is_exact_instance_of::<PySlice>() {
        let (mut start, mut stop, mut step) = (0, 0, 0);
        // SAFETY: the item is a slice. A bound that is left out comes back beyond that end of any axis.
        if unsafe { ffi::PySlice_Unpack(item.as_ptr(), &mut start, &mut stop, &mut step) } < 0 {
            // NumPy may find another fault in the index first.
            drop(PyErr::take(item.py()));
            return Err(Stop::Declined);
        }
        Ok(Index::Range { start: Some(start), stop: Some(stop), step })
    } else if item.is_none() {
        Ok(Index::NewAxis)
    } else if item.is_exact_instance_of::<PyEllipsis>() {
        Ok(Index::Ellipsis)
    } else {
        integer(item).map(Index::At)
    }
}

/// Whether a key is made of integers alone.
pub fn names_elements(key: &Object<'_>) -> bool {
    let is_integer =
        |item: &Object<'_>| item.is_exact_instance_of::<pyo3::types::PyInt>() || crate::numpy::is_scalar(item);
    key.cast_exact::<PyTuple>()
        .map_or_else(|_| is_integer(key), |tuple| tuple.iter_borrowed().all(|item| is_integer(&item)))
}

/// The position that the indices name, if they are one integer for each axis.
#[inline(always)]
fn position(view: &View, indices: &[Index]) -> Option<Dims<isize>> {
    if indices.len() != view.ndim() {
        return None;
    }
    let mut position = Dims::new();
    for index in indices {
        let Index::At(at) = *index else { return None };
        position.push(at);
    }
    Some(position)
}

/// The position that a pair of plain integers names in a matrix, which loops over elements mostly use.
#[inline(always)]
fn matrix_position(view: &View, key: &Object<'_>) -> Option<[isize; 2]> {
    let pair = key.cast_exact::<PyTuple>().ok().filter(|tuple| view.ndim() == 2 && tuple.len() == 2)?;
    let at = |axis: usize| small_int(&*pair.get_borrowed_item(axis).ok()?)?.try_into().ok();
    let column = at(1)?;
    Some([at(0)?, column])
}

#[inline(always)]
fn read<'py>(py: Python<'py>, view: &View, position: &[isize]) -> Native<Object<'py>> {
    make_scalar(
        py,
        record(
            py,
            view.runtime(),
            #[inline(always)]
            |recorder| Ok(recorder.read_element(view, position)?),
        )?,
    )
}

#[inline(always)]
fn get_row<'py>(array: &Object<'py>, at: isize) -> Native<Object<'py>> {
    let view = Array::expected(array)?.view();
    if view.ndim() == 1 { read(array.py(), &view, &[at]) } else { Array::viewing(array, view.slice(&[Index::At(at)])?) }
}

#[inline]
fn get<'py>(array: &Object<'py>, key: &Object<'py>) -> Native<Object<'py>> {
    if let Some(at) = small_int(key).and_then(|at| at.try_into().ok()) {
        return get_row(array, at);
    }
    let view = Array::expected(array)?.view();
    if let Some(position) = matrix_position(&view, key) {
        return read(array.py(), &view, &position);
    }
    get_any(array, &view, key)
}

/// This and [`set_any`] are out of line, so that a single element needs no large frame.
#[inline(never)]
fn get_any<'py>(array: &Object<'py>, view: &View, key: &Object<'py>) -> Native<Object<'py>> {
    let mut indices = Indices::new();
    if Array::of(key).is_some() || parse(key, &mut indices).is_err() {
        return get_picked(view, key);
    }
    match position(view, &indices) {
        Some(position) => read(array.py(), view, &position),
        None => Array::viewing(array, view.slice(&indices)?),
    }
}

#[inline(always)]
fn write(view: &View, position: &[isize], new: &Object<'_>) -> Native<()> {
    let Some(number) = value(new) else { return write_array(view, position, new) };
    let scalar = element(number, view.dtype())?;
    record(
        new.py(),
        view.runtime(),
        #[inline(always)]
        |recorder| Ok(recorder.write_element(view, position, scalar)?),
    )
}

#[inline(never)]
fn write_array(view: &View, position: &[isize], new: &Object<'_>) -> Native<()> {
    // Any other array is converted to a Python number first, with rules of its own.
    let source = Array::of(new).ok_or(Stop::Declined)?.view();
    require(source.ndim() == 0 && source.dtype() == view.dtype())?;
    let target = view.slice(&position.iter().map(|&at| Index::At(at)).collect::<Indices>())?;
    record(new.py(), view.runtime(), |recorder| Ok(recorder.assign(&target, Input::Array(&source))?))
}

#[inline]
fn set(array: &Object<'_>, key: &Object<'_>, new: &Object<'_>) -> Native<()> {
    let view = Array::expected(array)?.view();
    if let Some(at) = small_int(key).and_then(|at| at.try_into().ok()).filter(|_| view.ndim() == 1) {
        return write(&view, &[at], new);
    }
    if let Some(position) = matrix_position(&view, key) {
        return write(&view, &position, new);
    }
    set_any(&view, key, new)
}

#[inline(never)]
fn set_any(view: &View, key: &Object<'_>, new: &Object<'_>) -> Native<()> {
    let mut indices = Indices::new();
    if Array::of(key).is_some() || parse(key, &mut indices).is_err() {
        return set_picked(view, key, new);
    }
    match position(view, &indices) {
        Some(position) => write(view, &position, new),
        None => assign(&view.slice(&indices)?, new),
    }
}

unsafe extern "C" fn subscript(array: *mut PyObject, key: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes live objects.
    unsafe {
        let (array, key) = (argument(&array), argument(&key));
        let in_numpy =
            || call_method(intern!(array.py(), "__getitem__"), Role::Computes, &[array.clone(), key.clone()]);
        enter_for_object(|_| unless_declined(get(array, key), in_numpy))
    }
}

unsafe extern "C" fn assign_subscript(array: *mut PyObject, key: *mut PyObject, new: *mut PyObject) -> c_int {
    // SAFETY: CPython holds the GIL, and passes live objects, except that `new` is null for `del`.
    unsafe {
        enter(-1, |_| {
            if new.is_null() {
                return Err(PyValueError::new_err("cannot delete array elements").into());
            }
            let (array, key, new) = (argument(&array), argument(&key), argument(&new));
            let in_numpy = || {
                call_method(intern!(array.py(), "__setitem__"), Role::Computes, &[array, key, new].map(Clone::clone))
                    .map(drop)
            };
            unless_declined(set(array, key, new), in_numpy).map(|()| 0)
        })
    }
}

unsafe extern "C" fn item(array: *mut PyObject, at: isize) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a live object.
    unsafe { enter_for_object(|_| get_row(argument(&array), at)) }
}

unsafe extern "C" fn length(array: *mut PyObject) -> isize {
    // SAFETY: CPython holds the GIL, and passes a live object.
    unsafe {
        enter(-1, |_| match Array::expected(argument(&array))?.view().shape().first() {
            Some(&extent) => Ok(extent as isize),
            None => Err(PyTypeError::new_err("len() of unsized object").into()),
        })
    }
}

unsafe extern "C" fn iterate(array: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a live object, which is a sequence.
    unsafe {
        enter_for_object(|py| {
            if Array::expected(argument(&array))?.view().ndim() == 0 {
                return Err(PyTypeError::new_err("iteration over a 0-d array").into());
            }
            Ok(Bound::from_owned_ptr_or_err(py, ffi::PySeqIter_New(array))?)
        })
    }
}

pub fn slots() -> Slots {
    vec![
        (ffi::Py_mp_subscript, subscript as *mut c_void),
        (ffi::Py_mp_ass_subscript, assign_subscript as *mut c_void),
        (ffi::Py_mp_length, length as *mut c_void),
        (ffi::Py_sq_length, length as *mut c_void),
        (ffi::Py_sq_item, item as *mut c_void),
        (ffi::Py_tp_iter, iterate as *mut c_void),
    ]
}
