//! Short ways through `+`, `-`, `*` and `/` of NumPy's scalars, which loops over elements and rows are made of.
//!
//! In `x[i] * row`, NumPy reaches our array through a ufunc and `__array_ufunc__`. In `x[i] * x[j]`, it clears and
//! reads the processor's flags. Either takes longer than the arithmetic, so the operators are wrapped, and NumPy's own
//! get whatever is not plain.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ndfuse_core::{DType, Number, Op, Scalar};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::Object;
use crate::arguments::small_int;
use crate::array::Array;
use crate::boundary::{argument, enter_for_object, unless_declined};
use crate::native::elementwise;
use crate::numpy::{make_scalar, read_double, scalar_type};
use crate::object::has_type;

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

static NUMPYS: [[AtomicPtr<c_void>; OPERATORS.len()]; TYPES.len()] =
    [const { [const { AtomicPtr::new(std::ptr::null_mut()) }; OPERATORS.len()] }; TYPES.len()];

pub fn wrap_scalar_operators(py: Python<'_>) {
    [wrap::<0>, wrap::<1>, wrap::<2>, wrap::<3>].iter().for_each(|wrap| wrap(py));
}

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

unsafe extern "C" fn operate<const TYPE: usize, const OPERATOR: usize>(
    a: *mut PyObject,
    b: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes live objects. `wrap` kept the slot's function before it set this one.
    unsafe {
        let numpys = std::mem::transmute::<*mut c_void, ffi::binaryfunc>(NUMPYS[TYPE][OPERATOR].load(Relaxed));
        let (op, left, right) = (OPERATORS[OPERATOR].0, argument(&a), argument(&b));
        if TYPES[TYPE] == DType::F64
            && let Some(result) = plain_result(op, left, right)
            && let Ok(made) = make_scalar(left.py(), Scalar::new(DType::F64, Number::Float(result)))
        {
            return made.into_ptr();
        }
        if Array::of(right).is_none() || !has_type(left, scalar_type(left.py(), TYPES[TYPE]).as_unbound()) {
            return numpys(a, b);
        }
        enter_for_object(|py| {
            let in_numpy = || Ok(Bound::from_owned_ptr_or_err(py, numpys(a, b))?);
            unless_declined(elementwise(op, [left, right], None, None), in_numpy)
        })
    }
}

/// The result, if each operand is a float64 or a Python number, and it shows that there is nothing to warn of.
#[inline(always)]
fn plain_result(op: Op, left: &Object<'_>, right: &Object<'_>) -> Option<f64> {
    let (a, b) = (double(left)?, double(right)?);
    let (result, cannot_underflow) = match op {
        Op::Add => (a + b, true),
        Op::Subtract => (a - b, true),
        Op::Multiply => (a * b, a == 0.0 || b == 0.0),
        _ => (a / b, a == 0.0),
    };
    (result.is_finite() && (cannot_underflow || result.abs() > f64::MIN_POSITIVE)).then_some(result)
}

#[inline(always)]
fn double(object: &Object<'_>) -> Option<f64> {
    if let Some(value) = read_double(object) {
        Some(value)
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(float.value())
    } else {
        i32::try_from(small_int(object)?).ok().map(f64::from)
    }
}
