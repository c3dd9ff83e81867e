//! Handles by which other processes map an array.

use ndfuse::sharing::raw::{self, Handle};
use ndfuse_sharing::segment::Address;
use pyo3::prelude::*;

use super::{array, dtype_of, raised, run, runtime_of, view_of};
use crate::Object;

/// The fields of an [`Address`].
type Place = Option<(u32, i32, u128)>;

/// Returns where the memory is, the GPU if it is one's, and the bytes before the element at index zero.
#[pyfunction]
fn share_memory(array: &Object<'_>) -> PyResult<(Place, Option<&'static str>, usize)> {
    let view = view_of(array)?;
    let handle = run(array.py(), view.runtime(), |on| raw::share(on, &view))?;
    let place = handle.address.map(|Address { process, descriptor, token }| (process, descriptor, token));
    Ok((place, handle.is_on_gpu.then(|| view.runtime().device()), handle.offset))
}

#[pyfunction]
fn open_memory<'py>(
    place: Place,
    gpu: Option<&str>,
    offset: usize,
    dtype: &Object<'py>,
    shape: Vec<i64>,
    strides: Vec<i64>,
    writable: bool,
) -> PyResult<Object<'py>> {
    let (py, layout) = (dtype.py(), raised(ndfuse_sharing::from_bytes(dtype_of(dtype)?, &shape, Some(&strides)))?);
    let address = place.map(|(process, descriptor, token)| Address { process, descriptor, token });
    let (runtime, handle) =
        (runtime_of(py, gpu)?, Handle { address, is_on_gpu: gpu.is_some(), offset, layout, writable });
    array(py, runtime, |on| raw::open(runtime, on, handle))
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(share_memory, module)?)?;
    module.add_function(wrap_pyfunction!(open_memory, module)?)
}
