//! Python's operators on arrays.

use std::ffi::{c_int, c_void};

use ndfuse_core::{DType, Op};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use super::Array;
use crate::Object;
use crate::arguments::Call;
use crate::boundary::{Native, argument, enter_for_object, require, unless_declined};
use crate::fallback::{self, Role};
use crate::native::{Ufunc, elementwise, matmul_in_place};
use crate::numpy::with_our_loops;
use crate::object::Slots;

/// Applies Python's own operator to exported arrays, so that NumPy decides when to defer to the other operand.
#[cold]
fn in_numpy<'py>(operator: &str, operands: &[&Object<'py>]) -> Native<Object<'py>> {
    let py = operands[0].py();
    let function = py.import(if operator == "divmod" { "builtins" } else { "operator" })?.getattr(operator)?;
    let operands: Vec<_> = operands.iter().map(|&operand| operand.clone()).collect();
    with_our_loops(|| fallback::call(&function, Role::Computes, Call::positional(py, &operands)))
}

/// The body of a slot with these operands.
///
/// # Safety
/// The operands must be live objects, and the thread must hold the GIL.
#[inline]
unsafe fn operate<const N: usize>(
    operator: &str,
    operands: [*mut PyObject; N],
    native: impl for<'py> FnOnce([&Object<'py>; N]) -> Native<Object<'py>>,
) -> *mut PyObject {
    // SAFETY: the caller vouches for the operands and the GIL.
    unsafe {
        let operands = operands.each_ref().map(|operand| argument(operand));
        enter_for_object(|_| unless_declined(native(operands), || in_numpy(operator, &operands)))
    }
}

/// A slot that computes `$native`, or else applies the function of this name in Python's `operator` module.
macro_rules! slot {
    ($number:ident, $operator:literal, |$($operand:ident),*| $native:expr) => {{
        unsafe extern "C" fn slot($($operand: *mut PyObject),*) -> *mut PyObject {
            // SAFETY: CPython holds the GIL, and passes live objects.
            unsafe { operate($operator, [$($operand),*], |[$($operand),*]| $native) }
        }
        (ffi::$number, slot as *mut c_void)
    }};
}

macro_rules! binary_slots {
    ($($op:ident $number:ident $operator:literal $in_place_number:ident $in_place_operator:literal,)*) => {
        vec![$(
            slot!($number, $operator, |a, b| elementwise(Op::$op, [a, b], None, None)),
            slot!($in_place_number, $in_place_operator, |a, b| elementwise(Op::$op, [a, b], None, Some(a))),
        )*]
    };
}

fn raise_to<'py>(base: &Object<'py>, exponent: &Object<'py>, out: Option<&Object<'py>>) -> Native<Object<'py>> {
    // The operator squares a bool array in another type than the ufunc does.
    require(Array::of(base).is_none_or(|base| base.dtype() != DType::Bool))?;
    elementwise(Op::Power, [base, exponent], None, out)
}

unsafe extern "C" fn power(base: *mut PyObject, exponent: *mut PyObject, modulus: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes live objects.
    unsafe {
        if modulus != ffi::Py_None() {
            return enter_for_object(|py| Ok(py.NotImplemented().into_bound(py)));
        }
        operate("pow", [base, exponent], |[base, exponent]| raise_to(base, exponent, None))
    }
}

unsafe extern "C" fn power_in_place(base: *mut PyObject, exponent: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes live objects.
    unsafe { operate("ipow", [base, exponent], |[base, exponent]| raise_to(base, exponent, Some(base))) }
}

unsafe extern "C" fn compare(a: *mut PyObject, b: *mut PyObject, relation: c_int) -> *mut PyObject {
    let (op, operator) = match relation {
        ffi::Py_LT => (Op::Less, "lt"),
        ffi::Py_LE => (Op::LessEqual, "le"),
        ffi::Py_EQ => (Op::Equal, "eq"),
        ffi::Py_NE => (Op::NotEqual, "ne"),
        ffi::Py_GT => (Op::Greater, "gt"),
        _ => (Op::GreaterEqual, "ge"),
    };
    // SAFETY: CPython holds the GIL, and passes live objects.
    unsafe { operate(operator, [a, b], |operands| elementwise(op, operands, None, None)) }
}

pub fn slots() -> Slots {
    let mut slots = binary_slots! {
        Add         Py_nb_add          "add"      Py_nb_inplace_add          "iadd",
        Subtract    Py_nb_subtract     "sub"      Py_nb_inplace_subtract     "isub",
        Multiply    Py_nb_multiply     "mul"      Py_nb_inplace_multiply     "imul",
        Divide      Py_nb_true_divide  "truediv"  Py_nb_inplace_true_divide  "itruediv",
        FloorDivide Py_nb_floor_divide "floordiv" Py_nb_inplace_floor_divide "ifloordiv",
        Remainder   Py_nb_remainder    "mod"      Py_nb_inplace_remainder    "imod",
        LeftShift   Py_nb_lshift       "lshift"   Py_nb_inplace_lshift       "ilshift",
        RightShift  Py_nb_rshift       "rshift"   Py_nb_inplace_rshift       "irshift",
        BitwiseAnd  Py_nb_and          "and_"     Py_nb_inplace_and          "iand",
        BitwiseOr   Py_nb_or           "or_"      Py_nb_inplace_or           "ior",
        BitwiseXor  Py_nb_xor          "xor"      Py_nb_inplace_xor          "ixor",
    };
    slots.extend([
        slot!(Py_nb_negative, "neg", |a| elementwise(Op::Negative, [a], None, None)),
        slot!(Py_nb_positive, "pos", |a| elementwise(Op::Positive, [a], None, None)),
        slot!(Py_nb_absolute, "abs", |a| elementwise(Op::Absolute, [a], None, None)),
        slot!(Py_nb_invert, "invert", |a| elementwise(Op::Invert, [a], None, None)),
        slot!(Py_nb_divmod, "divmod", |a, b| Ufunc::Divmod.apply(&[a, b], None, [None; 2])),
        slot!(Py_nb_matrix_multiply, "matmul", |a, b| Ufunc::Matmul.apply(&[a, b], None, [None; 2])),
        slot!(Py_nb_inplace_matrix_multiply, "imatmul", |a, b| matmul_in_place(a, b)),
        (ffi::Py_nb_power, power as *mut c_void),
        (ffi::Py_nb_inplace_power, power_in_place as *mut c_void),
        (ffi::Py_tp_richcompare, compare as *mut c_void),
    ]);
    slots
}
