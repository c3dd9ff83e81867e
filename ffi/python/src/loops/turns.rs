//! What a `for` loop goes over, in a form whose state machine code can take and give back.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::OnceLock;

use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyRange, PyRangeMethods, PyTuple};

use super::{Owned, own, py, site};
use crate::arguments::small_int;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, argument, enter};
use crate::numpy::NumpyArray;
use crate::object::{Header, destroy, has_type, instantiate, reference_count};

/// A counter and its step stay within this, so that adding to one cannot overflow.
pub const LARGEST_COUNT: i64 = 1 << 60;

pub enum Iter {
    /// The next number, the stop and the step.
    Counter([i64; 3]),
    /// Of an array, a list or a tuple. It ends at the first index that is outside that.
    Items {
        of: Owned,
        index: i64,
        is_reversed: bool,
    },
    Enumerate(i64, Box<Iter>),
    Zip(Vec<Iter>),
    /// Any other iterator.
    Foreign(Owned),
}

pub fn bounds_of_range(object: &Owned) -> Option<[i64; 3]> {
    let range = object.cast_exact::<PyRange>().ok()?;
    let bounds = [range.start().ok()?, range.stop().ok()?, range.step().ok()?].map(|bound| bound as i64);
    bounds.iter().all(|bound| bound.unsigned_abs() <= LARGEST_COUNT as u64).then_some(bounds)
}

fn has_items(object: &Owned) -> bool {
    object.is_exact_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>()
        || Array::of(object).is_some_and(|array| array.view().ndim() > 0)
        || NumpyArray::of(object).and_then(NumpyArray::layout).is_some_and(|layout| layout.ndim() > 0)
}

pub fn is_iterable(object: &Owned) -> bool {
    // SAFETY: the object and its class are alive.
    unsafe {
        !ffi::PyType_GetSlot(object.get_type_ptr(), ffi::Py_tp_iter).is_null()
            || ffi::PySequence_Check(object.as_ptr()) != 0
    }
}

impl Iter {
    /// What `iter` gives. With `is_temporary`, nothing else has the object, so that its state may be taken from it.
    pub fn over(object: &Owned, is_temporary: bool) -> Native<Iter> {
        if let Some(bounds) = bounds_of_range(object) {
            return Ok(Iter::Counter(bounds));
        }
        if has_items(object) {
            return Ok(Iter::Items { of: object.clone(), index: 0, is_reversed: false });
        }
        match is_temporary.then(|| Iter::taken_from(object)).flatten() {
            Some(iter) => Ok(iter),
            None => Ok(Iter::Foreign(object.try_iter()?.into_any())),
        }
    }

    /// The state of one of Python's own iterators, as it would be pickled.
    pub fn taken_from(iterator: &Owned) -> Option<Iter> {
        if let Some(turns) = Turns::of(iterator) {
            return Some(turns.iter.replace(Iter::Counter([0, 0, 1])));
        }
        let class = iterator.get_type_ptr();
        let (is_enumerate, is_zip) = (class == &raw mut ffi::PyEnum_Type, class == &raw mut ffi::PyZip_Type);
        let is_reversed = [&raw mut ffi::PyReversed_Type, &raw mut ffi::PyListRevIter_Type].contains(&class);
        let forwards = [
            &raw mut ffi::PyRangeIter_Type,
            &raw mut ffi::PyListIter_Type,
            &raw mut ffi::PyTupleIter_Type,
            &raw mut ffi::PySeqIter_Type,
        ];
        if !(is_enumerate || is_zip || is_reversed || forwards.contains(&class)) {
            return None;
        }
        let reduced = iterator.call_method0(intern!(py(), "__reduce__")).ok()?;
        let (arguments, state) = (reduced.get_item(1).ok()?.cast_into::<PyTuple>().ok()?, reduced.get_item(2).ok());
        // An inner iterator is held by the outer one, by the arguments, and here. Those of `zip` are its own tuple.
        let inner = |iterator: Owned| {
            let is_alone = reference_count(&iterator) == if is_zip { 2 } else { 3 };
            is_alone.then(|| Iter::taken_from(&iterator)).flatten().unwrap_or(Iter::Foreign(iterator))
        };
        if is_zip {
            return (state.is_none() && !arguments.is_empty())
                .then(|| Iter::Zip(arguments.iter().map(inner).collect()));
        }
        let first = arguments.get_item(0).ok()?;
        if is_enumerate {
            let count = small_int(&arguments.get_item(1).ok()?)
                .filter(|count| count.unsigned_abs() < LARGEST_COUNT as u64 / 2)?;
            return Some(Iter::Enumerate(count, Box::new(inner(first))));
        }
        let index = state.as_ref().and_then(small_int).unwrap_or(0);
        match bounds_of_range(&first) {
            Some([start, stop, step]) if !is_reversed => Some(Iter::Counter([start + index * step, stop, step])),
            _ => has_items(&first).then_some(Iter::Items { of: first, index, is_reversed }),
        }
    }

    /// One of Python's own iterators, in this state.
    pub fn to_python(&self) -> Native<Owned> {
        // SAFETY: each of these is a static class.
        let class = |class: *mut ffi::PyTypeObject| unsafe { Bound::from_borrowed_ptr(py(), class.cast()) };
        Ok(match self {
            &Iter::Counter([next, stop, step]) => {
                PyRange::new_with_step(py(), next as isize, stop as isize, step as isize)?.try_iter()?.into_any()
            }
            Iter::Items { of, index, is_reversed: false } => {
                let iterator = of.try_iter()?.into_any();
                iterator.call_method1(intern!(py(), "__setstate__"), (index,)).map(|_| iterator.clone())?
            }
            &Iter::Items { ref of, index, is_reversed } => {
                Turns::holding(Iter::Items { of: of.clone(), index, is_reversed })?
            }
            Iter::Enumerate(count, inner) => class(&raw mut ffi::PyEnum_Type).call1((inner.to_python()?, count))?,
            Iter::Zip(inner) => {
                let inner = inner.iter().map(Iter::to_python).collect::<Native<Vec<_>>>()?;
                class(&raw mut ffi::PyZip_Type).call1(PyTuple::new(py(), inner)?)?
            }
            Iter::Foreign(iterator) => iterator.clone(),
        })
    }

    pub fn next(&mut self) -> Native<Option<Owned>> {
        Ok(match self {
            Iter::Counter([next, stop, step]) => (if *step > 0 { next < stop } else { next > stop }).then(|| {
                *next += *step;
                PyInt::new(py(), *next - *step).into_any()
            }),
            Iter::Items { of, index, is_reversed } if (0..of.len()? as i64).contains(index) => {
                // SAFETY: the object is a sequence, and the result is a new reference, or null with an error set.
                let item = unsafe {
                    Bound::from_owned_ptr_or_err(py(), ffi::PySequence_GetItem(of.as_ptr(), *index as isize))
                }?;
                *index += if *is_reversed { -1 } else { 1 };
                Some(item)
            }
            Iter::Items { .. } => None,
            Iter::Enumerate(count, inner) => {
                let Some(item) = inner.next()? else { return Ok(None) };
                *count += 1;
                Some((*count - 1, item).into_pyobject(py())?.into_any())
            }
            Iter::Zip(inner) => {
                let items: Option<Vec<_>> =
                    inner.iter_mut().map(|one| one.next().transpose()).collect::<Option<Native<_>>>().transpose()?;
                items.map(|items| PyTuple::new(py(), items)).transpose()?.map(Bound::into_any)
            }
            Iter::Foreign(iterator) => {
                // SAFETY: the object is an iterator, and the result is a new reference or null.
                let item = unsafe { Bound::from_owned_ptr_or_opt(py(), ffi::PyIter_Next(iterator.as_ptr())) };
                if item.is_none()
                    && let Some(error) = PyErr::take(py())
                {
                    return Err(error.into());
                }
                item
            }
        })
    }
}

/// The iterator that a loop has on its stack, be that Python's or the interpreter's. No other code sees it.
#[repr(C)]
pub struct Turns {
    header: Header,
    pub iter: RefCell<Iter>,
    /// The site that counts these turns, and may take the rest.
    pub site: RefCell<Option<Owned>>,
}

static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

impl Turns {
    #[inline]
    pub fn of(object: &Owned) -> Option<&Turns> {
        // SAFETY: the instances of this class are `Turns`.
        has_type(object, CLASS.get()?).then(|| unsafe { &*object.as_ptr().cast() })
    }

    pub fn holding(iter: Iter) -> Native<Owned> {
        let turns = Turns { header: Header::blank(), iter: RefCell::new(iter), site: RefCell::new(None) };
        // SAFETY: the class was made for `Turns`.
        unsafe { instantiate(py(), CLASS.get().or_decline()?, turns) }
    }
}

unsafe extern "C" fn next(object: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Turns`.
    unsafe {
        let turns = &*object.cast::<Turns>();
        if let (None, Ok(Iter::Foreign(iterator))) = (&*turns.site.borrow(), turns.iter.try_borrow().as_deref()) {
            return ffi::PyIter_Next(iterator.as_ptr());
        }
        enter(std::ptr::null_mut(), |_| {
            let counting = turns.site.borrow().clone();
            if let Some(counting) = counting
                && !site::goes_on(&counting, Some(&own(argument(&object))))?
            {
                return Ok(std::ptr::null_mut());
            }
            Ok(turns.iter.try_borrow_mut().or_decline()?.next()?.map_or(std::ptr::null_mut(), Bound::into_ptr))
        })
    }
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Turns` with no reference left.
    unsafe { destroy::<Turns>(object) }
}

pub fn make_type(py: Python<'_>) -> PyResult<()> {
    let slots = vec![
        (ffi::Py_tp_iter, ffi::PyObject_SelfIter as *mut c_void),
        (ffi::Py_tp_iternext, next as *mut c_void),
        (ffi::Py_tp_dealloc, deallocate as *mut c_void),
    ];
    let flags = (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    // SAFETY: a `Turns` begins with a header, and each slot has its proper signature.
    let class = unsafe { crate::object::make_type::<Turns>(py, c"ndfuse._native.Turns", flags, &[], slots) }?;
    CLASS.get_or_init(|| class.unbind());
    Ok(())
}
