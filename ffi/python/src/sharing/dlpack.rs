//! DLPack's capsules.

use std::ffi::CStr;

use ndfuse::sharing::raw::{self, Foreign};
use ndfuse_core::Error;
use ndfuse_sharing::dlpack::{Description, Device, Managed};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use super::{array, capsule, keeper, run, runtime_of, view_of};
use crate::Object;

/// A capsule's name, and the one that its consumer gives it.
fn names(is_versioned: bool) -> [&'static CStr; 2] {
    if is_versioned { [c"dltensor_versioned", c"used_dltensor_versioned"] } else { [c"dltensor", c"used_dltensor"] }
}

#[pyfunction]
fn dlpack_device(array: &Object<'_>) -> PyResult<(i32, i32)> {
    let Device { kind, id } = raw::dlpack_device(&view_of(array)?);
    Ok((kind, id))
}

/// A capsule on the host's copy, or else on the memory that `dlpack_device` names.
#[pyfunction]
fn dlpack_capsule<'py>(array: &Object<'py>, on_host: bool, is_versioned: bool, is_copy: bool) -> PyResult<Object<'py>> {
    let (py, view) = (array.py(), view_of(array)?);
    let device = if on_host { Device::HOST } else { raw::dlpack_device(&view) };
    let loan = run(py, view.runtime(), |on| {
        // SAFETY: zero is no queue.
        if device == Device::HOST { on.visit(&view) } else { unsafe { raw::lend(on, &view, 0) } }
    })?;
    let tensor = Managed::lend(loan, device, is_versioned, is_copy);
    // A consumer renames the capsule, and calls the deleter itself.
    let finish = |tensor, is_unused| if is_unused { drop(tensor) } else { std::mem::forget(tensor) };
    capsule::make(py, names(is_versioned)[0], tensor, |tensor| tensor.as_raw(), finish)
}

/// An array on a capsule's memory. The host's is put on the device that `for_host` names, or on the current one.
#[pyfunction]
fn from_dlpack_capsule<'py>(capsule: &Object<'py>, for_host: Option<&str>) -> PyResult<Object<'py>> {
    let py = capsule.py();
    let find = |is_versioned| Some((capsule::contents(capsule, names(is_versioned)[0])?, is_versioned));
    let (pointer, is_versioned) = (find(true).or_else(|| find(false)))
        .ok_or_else(|| PyValueError::new_err(format!("expected an unused DLPack capsule, not {capsule}")))?;
    // SAFETY: a capsule of that name holds such a tensor, and with its new name leaves the deleting to us.
    let tensor = unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), names(is_versioned)[1].as_ptr());
        Managed::from_raw(pointer, is_versioned)
    };
    let refuse = |error: Error| PyBufferError::new_err(error.to_string());
    let Description { device, data, offset, layout, writable } = tensor.describe().map_err(refuse)?;
    let device = raw::device_of_dlpack(device, data).map_err(refuse)?;
    let (runtime, keeper) = (runtime_of(py, device.as_deref().or(for_host))?, keeper(py, tensor)?);
    let foreign = Foreign { pointer: data, offset, layout, writable, queue: 0 };
    // SAFETY: the producer keeps the memory until the tensor is deleted.
    let made = array(py, runtime, |on| unsafe {
        if device.is_some() { foreign.wrap(runtime, on, keeper) } else { foreign.wrap_on_host(on, keeper) }
    });
    let is_refusal = |error: &PyErr| error.is_instance_of::<PyValueError>(py);
    made.map_err(|error| if is_refusal(&error) { PyBufferError::new_err(error.value(py).to_string()) } else { error })
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dlpack_device, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(from_dlpack_capsule, module)?)
}
