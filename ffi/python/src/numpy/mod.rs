//! What ndfuse uses of NumPy 2's C interface, found at run time.

mod array;
mod loops;
mod scalar;

use std::ffi::c_void;
use std::sync::OnceLock;

use ndfuse_core::DType;
use pyo3::exceptions::PyImportError;
use pyo3::ffi;
use pyo3::prelude::*;

pub use array::{NumpyArray, array_on, dtype_of_descriptor};
pub use loops::{uses_our_loops, with_our_loops};
pub use scalar::{is_scalar, make_scalar, read_double, read_scalar};

use crate::Object;

/// The major part of the version of the binary interface whose structures this module mirrors.
const ABI_MAJOR: u32 = 2;

pub struct Numpy {
    pub module: Py<PyAny>,
    pub version: String,
    pub ndarray: Py<PyAny>,
    pub dtype: Py<PyAny>,
    pub ufunc: Py<PyAny>,
    pub asarray: Py<PyAny>,
    generic: Py<PyAny>,
    /// By [`DType`], as are `scalar_types`.
    descriptors: Vec<Py<PyAny>>,
    scalar_types: Vec<Py<PyAny>>,
    booleans: [Py<PyAny>; 2],
    table: &'static [usize],
}

static NUMPY: OnceLock<Numpy> = OnceLock::new();

#[inline]
pub fn numpy() -> &'static Numpy {
    NUMPY.get().expect("NumPy is loaded with the module")
}

pub fn load(py: Python<'_>) -> PyResult<()> {
    let module = py.import("numpy")?;
    let unsupported = || PyImportError::new_err("ndfuse needs NumPy 2");
    let capsule = py.import("numpy._core._multiarray_umath").map_err(|_| unsupported())?.getattr("_ARRAY_API")?;
    // SAFETY: the capsule is alive. If it is not a nameless one, the result is null and an error is set.
    let table: *mut c_void = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), std::ptr::null()) };
    if table.is_null() {
        return Err(PyErr::fetch(py));
    }
    // SAFETY: every NumPy's table is static, has more entries than this, and begins with `PyArray_GetNDArrayCVersion`.
    let (table, version) = unsafe {
        let table = std::slice::from_raw_parts(table.cast::<usize>(), array::TABLE_ENTRIES_USED);
        (table, std::mem::transmute::<usize, unsafe extern "C" fn() -> u32>(table[0])())
    };
    if version >> 24 != ABI_MAJOR {
        return Err(unsupported());
    }
    let get = |name: &str| module.getattr(name).map(Bound::unbind);
    let descriptors = DType::ALL.map(|dtype| module.call_method1("dtype", (dtype.name(),)).map(Bound::unbind));
    let scalar_types = DType::ALL.map(|dtype| get(dtype.name()));
    let loaded = Numpy {
        version: module.getattr("__version__")?.extract()?,
        ndarray: get("ndarray")?,
        dtype: get("dtype")?,
        ufunc: get("ufunc")?,
        asarray: get("asarray")?,
        generic: get("generic")?,
        descriptors: descriptors.into_iter().collect::<PyResult<_>>()?,
        scalar_types: scalar_types.into_iter().collect::<PyResult<_>>()?,
        booleans: [get("False_")?, get("True_")?],
        table,
        module: module.into_any().unbind(),
    };
    NUMPY.set(loaded).map_err(|_| PyImportError::new_err("ndfuse can be loaded only once in a process"))
}

/// The `numpy.dtype` of this type.
#[inline]
pub fn descriptor(py: Python<'_>, dtype: DType) -> &Object<'_> {
    numpy().descriptors[dtype as usize].bind(py)
}

/// The class of this type's NumPy scalars.
#[inline]
pub fn scalar_type(py: Python<'_>, dtype: DType) -> &Object<'_> {
    numpy().scalar_types[dtype as usize].bind(py)
}

/// The type whose NumPy scalars have this class.
#[inline]
pub fn dtype_of_scalar_type(class: *mut ffi::PyObject) -> Option<DType> {
    // Floats are the commonest, and come last.
    numpy().scalar_types.iter().rposition(|known| known.as_ptr() == class).map(|at| DType::ALL[at])
}
