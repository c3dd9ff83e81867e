//! Python's operators in the program's code, where an operand may be foreign.

use pyo3::exceptions::PyValueError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyBool;
use smallvec::SmallVec;

use super::calls::cross;
use super::convert::{adopt_for_use, inward};
use super::guard::Site;
use super::held::finish_held_work;
use super::kinds::{Kind, kind_of};
use crate::Object;
use crate::array::Array;
use crate::boundary::{Native, Stop};
use crate::fallback::replace_items;
use crate::operand::is_sequence;

type Binary = unsafe extern "C" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;

/// The rewrite numbers the operators in this order: these, the same in place, the comparisons, `in`, `not in`, and
/// `-`, `+` and `~` of one operand.
const ARITHMETIC: [[Binary; 2]; 13] = [
    [ffi::PyNumber_Add, ffi::PyNumber_InPlaceAdd],
    [ffi::PyNumber_Subtract, ffi::PyNumber_InPlaceSubtract],
    [ffi::PyNumber_Multiply, ffi::PyNumber_InPlaceMultiply],
    [ffi::PyNumber_MatrixMultiply, ffi::PyNumber_InPlaceMatrixMultiply],
    [ffi::PyNumber_TrueDivide, ffi::PyNumber_InPlaceTrueDivide],
    [ffi::PyNumber_FloorDivide, ffi::PyNumber_InPlaceFloorDivide],
    [ffi::PyNumber_Remainder, ffi::PyNumber_InPlaceRemainder],
    [ffi::PyNumber_Lshift, ffi::PyNumber_InPlaceLshift],
    [ffi::PyNumber_Rshift, ffi::PyNumber_InPlaceRshift],
    [ffi::PyNumber_Or, ffi::PyNumber_InPlaceOr],
    [ffi::PyNumber_Xor, ffi::PyNumber_InPlaceXor],
    [ffi::PyNumber_And, ffi::PyNumber_InPlaceAnd],
    [power, power_in_place],
];
const POWER: u8 = 12;
pub const IN_PLACE: u8 = 13;
pub const COMPARISONS: u8 = 2 * IN_PLACE;
pub const IN: u8 = COMPARISONS + 6;
const NOT_IN: u8 = IN + 1;
pub const UNARY: u8 = NOT_IN + 1;

unsafe extern "C" fn power(base: *mut PyObject, exponent: *mut PyObject) -> *mut PyObject {
    // SAFETY: the caller holds the GIL, and passes live objects.
    unsafe { ffi::PyNumber_Power(base, exponent, ffi::Py_None()) }
}

unsafe extern "C" fn power_in_place(base: *mut PyObject, exponent: *mut PyObject) -> *mut PyObject {
    // SAFETY: the caller holds the GIL, and passes live objects.
    unsafe { ffi::PyNumber_InPlacePower(base, exponent, ffi::Py_None()) }
}

#[inline]
pub fn apply<'py>(operator: u8, operands: &[Object<'py>]) -> Native<Object<'py>> {
    // SAFETY: the operands are live objects, and each function gives a new reference, or null with an error set.
    unsafe {
        let (py, result) = match (operator, operands) {
            (..COMPARISONS, [a, b]) => {
                let function = ARITHMETIC[usize::from(operator % IN_PLACE)][usize::from(operator / IN_PLACE)];
                (a.py(), function(a.as_ptr(), b.as_ptr()))
            }
            (COMPARISONS..IN, [a, b]) => {
                (a.py(), ffi::PyObject_RichCompare(a.as_ptr(), b.as_ptr(), (operator - COMPARISONS).into()))
            }
            (IN | NOT_IN, [a, b]) => {
                return Ok(PyBool::new(a.py(), b.contains(a)? == (operator == IN)).to_owned().into_any());
            }
            (UNARY.., [a]) => {
                let functions = [ffi::PyNumber_Negative, ffi::PyNumber_Positive, ffi::PyNumber_Invert];
                (a.py(), functions.get(usize::from(operator - UNARY)).ok_or(Stop::Declined)?(a.as_ptr()))
            }
            _ => return Err(Stop::Declined),
        };
        Ok(Bound::from_owned_ptr_or_err(py, result)?)
    }
}

#[inline]
pub fn operate<'py>(site: Site<'_, 'py>, operator: u8, operands: &[Object<'py>]) -> Native<Object<'py>> {
    let (first, last) = (operands.first().ok_or(Stop::Declined)?, operands.last().ok_or(Stop::Declined)?);
    let kinds = [kind_of(first)?, kind_of(last)?];
    let strongest = if kinds[0] as u8 > kinds[1] as u8 { kinds[0] } else { kinds[1] };
    site.meet(strongest);
    if strongest.is_harmless() {
        apply(operator, operands)
    } else {
        operate_with_care(operator, operands, kinds, strongest)
    }
}

#[inline(never)]
fn operate_with_care<'py>(
    operator: u8,
    operands: &[Object<'py>],
    kinds: [Kind; 2],
    strongest: Kind,
) -> Native<Object<'py>> {
    let (py, is_membership) = (operands[0].py(), matches!(operator, IN | NOT_IN));
    match strongest {
        // `item in list` must compare the program's own objects, and a list operand is no library's to keep.
        Kind::NumpyOther | Kind::Foreign
            if !(kinds[0] == Kind::Container || is_membership && kinds[1] == Kind::Container) =>
        {
            cross(py, strongest.mode(), operands, |operands| apply(operator, operands))
        }
        Kind::NumpyArray if !is_membership => {
            let is_large = |operand| {
                Array::of(operand)
                    .is_some_and(|ours| ours.is_deferred() || ours.view().size() >= ours.runtime().eager_below())
            };
            // Our `power` may differ from NumPy's in the last bit, and one value must have one answer.
            let needed = operands.iter().any(is_large) || operator < COMPARISONS && operator % IN_PLACE == POWER;
            let mut adopted = SmallVec::<[_; 2]>::new();
            for operand in operands {
                adopted.push(adopt_for_use(operand, needed)?.unwrap_or_else(|| operand.clone()));
            }
            let result = if adopted.iter().any(|operand| Array::of(operand).is_some()) {
                apply(operator, &adopted)?
            } else {
                finish_held_work(py)?;
                inward(apply(operator, &adopted)?, super::adopts_all())?
            };
            // An update in place leaves the name on the array that it had.
            Ok(if result.is(&adopted[0]) { operands[0].clone() } else { result })
        }
        _ => {
            finish_held_work(py)?;
            match apply(operator, operands) {
                // `[x] == [x]` holds by identity, where comparing an array with its export has no truth value.
                Err(Stop::Raised(error))
                    if (COMPARISONS..UNARY).contains(&operator) && error.is_instance_of::<PyValueError>(py) =>
                {
                    let originals: Vec<_> = operands.iter().map(|one| with_originals(one, 0)).collect::<Native<_>>()?;
                    if originals.iter().all(Option::is_none) {
                        return Err(Stop::Raised(error));
                    }
                    let originals =
                        originals.into_iter().zip(operands).map(|(new, old)| new.unwrap_or_else(|| old.clone()));
                    apply(operator, &Vec::from_iter(originals))
                }
                result => result,
            }
        }
    }
}

/// Our array for its export, or a copy of a list or a tuple with such replacements. `None` if there is none.
fn with_originals<'py>(object: &Object<'py>, depth: usize) -> Native<Option<Object<'py>>> {
    const DEEPEST_NESTING: usize = 4;
    if is_sequence(object) && depth < DEEPEST_NESTING {
        return replace_items(object, |item| with_originals(item, depth + 1));
    }
    Ok(crate::exchange::exported_from(object))
}
