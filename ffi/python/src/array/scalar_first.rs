//! A short way for `x[i] * row`, and other arithmetic with one of NumPy's scalars on the left.
//!
//! The scalar's operator reaches our array through a ufunc and `__array_ufunc__`, which takes longer than the
//! arithmetic on a small array. So once a program has come that way often, the scalar types' operators are wrapped.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use ndfuse_core::{DType, Op};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use super::Array;
use crate::Object;
use crate::boundary::{argument, enter_for_object, unless_declined};
use crate::native::elementwise;
use crate::numpy::{dtype_of_scalar_type, scalar_type};

const CALLS_BEFORE_WRAPPING: u32 = 200;
const TYPES: [DType; 4] = [DType::F64, DType::F32, DType::C128, DType::I64];
/// Each with its slot, and that slot's place in CPython's `PyNumberMethods`.
const OPERATORS: [(Op, c_int, usize); 4] = [
    (Op::Add, ffi::Py_nb_add, 0),
    (Op::Subtract, ffi::Py_nb_subtract, 1),
    (Op::Multiply, ffi::Py_nb_multiply, 2),
    (Op::Divide, ffi::Py_nb_true_divide, 30),
];
/// The words between the end of a type's header and its `tp_as_number`.
const WORDS_BEFORE_NUMBER_METHODS: usize = 9;

static CALLS: AtomicU32 = AtomicU32::new(0);
static NUMPYS: [[AtomicPtr<c_void>; OPERATORS.len()]; TYPES.len()] =
    [const { [const { AtomicPtr::new(std::ptr::null_mut()) }; OPERATORS.len()] }; TYPES.len()];

/// Notes a call of a ufunc that NumPy has handed to us, with this first input.
#[inline]
pub fn note_ufunc_call(first: &Object<'_>) {
    let calls = CALLS.load(Relaxed);
    if calls < CALLS_BEFORE_WRAPPING && dtype_of_scalar_type(first.get_type_ptr().cast()).is_some() {
        CALLS.store(calls + 1, Relaxed);
        if calls + 1 == CALLS_BEFORE_WRAPPING {
            [wrap::<0>, wrap::<1>, wrap::<2>, wrap::<3>].iter().for_each(|wrap| wrap(first.py()));
        }
    }
}

#[cold]
fn wrap<const TYPE: usize>(py: Python<'_>) {
    let class = scalar_type(py, TYPES[TYPE]).as_ptr();
    let wrappers: [ffi::binaryfunc; _] =
        [operate::<TYPE, 0>, operate::<TYPE, 1>, operate::<TYPE, 2>, operate::<TYPE, 3>];
    for (((_, slot, place), wrapper), numpys) in OPERATORS.into_iter().zip(wrappers).zip(&NUMPYS[TYPE]) {
        // SAFETY: type objects and their number methods have had this layout in every CPython 3, and the word is
        // changed only if it holds what the interpreter says that the slot does. The GIL keeps other threads out.
        unsafe {
            let fields = class.cast::<ffi::PyVarObject>().add(1).cast::<*mut *mut c_void>();
            let (methods, original) =
                (*fields.add(WORDS_BEFORE_NUMBER_METHODS), ffi::PyType_GetSlot(class.cast(), slot));
            if !methods.is_null() && !original.is_null() && *methods.add(place) == original {
                numpys.store(original, Relaxed);
                *methods.add(place) = wrapper as *mut c_void;
            }
        }
    }
}

/// NumPy's own operator, except for a scalar of just this type and one of our arrays.
unsafe extern "C" fn operate<const TYPE: usize, const OPERATOR: usize>(
    a: *mut PyObject,
    b: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes live objects. `wrap` kept the slot's function before it set this one.
    unsafe {
        let numpys = std::mem::transmute::<*mut c_void, ffi::binaryfunc>(NUMPYS[TYPE][OPERATOR].load(Relaxed));
        let (scalar, array) = (argument(&a), argument(&b));
        if Array::of(array).is_none() || !scalar.is_exact_instance(scalar_type(scalar.py(), TYPES[TYPE])) {
            return numpys(a, b);
        }
        enter_for_object(|py| {
            let in_numpy = || Ok(Bound::from_owned_ptr_or_err(py, numpys(a, b))?);
            unless_declined(elementwise(OPERATORS[OPERATOR].0, [scalar, array], None, None), in_numpy)
        })
    }
}
