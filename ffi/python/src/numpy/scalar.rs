//! NumPy's scalars, each of which is an object header and then its value.

use ndfuse_core::{DType, Scalar};
use pyo3::ffi;
use pyo3::prelude::*;

use super::{dtype_of_scalar_type, numpy};
use crate::Object;
use crate::boundary::Native;
use crate::object::{Header, has_type, instantiate};

#[repr(C)]
struct ScalarObject {
    header: Header,
    value: [u64; 2],
}

/// The value of a NumPy scalar of one of the 14 types.
#[inline]
pub fn read_scalar(object: &Object<'_>) -> Option<Scalar> {
    let dtype = dtype_of_scalar_type(object.get_type_ptr().cast())?;
    let value = object.as_ptr().cast::<u8>().wrapping_add(std::mem::offset_of!(ScalarObject, value));
    // SAFETY: an instance of this class holds one element of `dtype` after its header.
    Some(unsafe { Scalar::read(dtype, value) })
}

#[inline(always)]
pub fn make_scalar(py: Python<'_>, scalar: Scalar) -> Native<Object<'_>> {
    let (numpy, dtype) = (numpy(), scalar.dtype());
    if dtype == DType::Bool {
        return Ok(numpy.booleans[usize::from(scalar.bytes()[0] != 0)].bind(py).clone());
    }
    let mut object = ScalarObject { header: Header::blank(), value: [0; 2] };
    // SAFETY: `value` has room for any element. NumPy's numeric scalars are no larger than a `ScalarObject`, are not
    // garbage collected, and are freed by `PyObject_Free`.
    unsafe {
        scalar.write(object.value.as_mut_ptr().cast());
        instantiate(py, &numpy.scalar_types[dtype as usize], object)
    }
}

/// The value of a float64, though not of a subclass.
#[inline(always)]
pub fn read_double(object: &Object<'_>) -> Option<f64> {
    let value = object.as_ptr().cast::<u8>().wrapping_add(std::mem::offset_of!(ScalarObject, value));
    // SAFETY: an instance of this class holds its value after its header.
    has_type(object, &numpy().scalar_types[DType::F64 as usize]).then(|| unsafe { value.cast::<f64>().read() })
}

/// Whether this is a NumPy scalar of any type.
#[inline]
pub fn is_scalar(object: &Object<'_>) -> bool {
    // SAFETY: both are live objects, and the second is a type.
    unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), numpy().generic.as_ptr().cast()) != 0 }
}
