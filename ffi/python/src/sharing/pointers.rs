//! Bare pointers and handles, in and out.

use ndfuse::sharing::raw::{self, Foreign, Space};
use ndfuse_core::Loan;
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;

use super::{array, dtype_of, raised, run, runtime_of, view_of};
use crate::Object;
use crate::exchange::{self, Keeper};

/// An array's memory, which stays valid and shared while this lives.
#[pyclass(module = "ndfuse._native")]
struct DeviceLoan {
    loan: Option<Loan>,
    #[pyo3(get)]
    pointer: usize,
    #[pyo3(get)]
    offset: usize,
}

impl Drop for DeviceLoan {
    fn drop(&mut self) {
        let loan = self.loan.take();
        Python::attach(|py| {
            // It waits for the holder's work, which may itself be waiting for another Python thread.
            py.detach(|| drop(loan));
            exchange::release_foreign_memory(py);
        });
    }
}

/// Lends the memory that the array's device works on. `queue` is zero, or the `cl_command_queue` that will use it.
#[pyfunction]
fn lend_pointer(array: &Object<'_>, queue: usize) -> PyResult<DeviceLoan> {
    let view = view_of(array)?;
    // SAFETY: the package passes zero, or a live queue of pyopencl's.
    let loan = run(array.py(), view.runtime(), |on| unsafe { raw::lend(on, &view, queue) })?;
    let (pointer, offset) = raw::locate(&loan);
    Ok(DeviceLoan { loan: Some(loan), pointer, offset })
}

/// The address of a CUDA array's element at index zero, which stays valid and shared while its base lives.
#[pyfunction]
fn cuda_address(array: &Object<'_>) -> PyResult<usize> {
    let view = view_of(array)?;
    let runtime = view.runtime();
    if Space::of(runtime) != Space::Cuda || view.is_shared_on_host() {
        let place = if view.is_shared_on_host() { "the host" } else { runtime.device() };
        return Err(PyAttributeError::new_err(format!("an array on {place} has no __cuda_array_interface__")));
    }
    if view.size() == 0 {
        return Ok(0);
    }
    // SAFETY: zero is no queue.
    let fence = raised(unsafe { raw::fence(runtime, 0) })?.expect("CUDA has fences");
    run(array.py(), runtime, |on| on.lend_for_good(&view, fence)).map(|(start, offset)| start + offset)
}

/// An array on foreign memory. `place` is the pointer, the offset from it in bytes, and the owner's queue or zero.
#[pyfunction]
fn wrap_pointer<'py>(
    device: Option<&str>,
    place: (usize, usize, usize),
    dtype: &Object<'py>,
    shape: Vec<i64>,
    strides: Option<Vec<i64>>,
    writable: bool,
    owner: &Object<'py>,
) -> PyResult<Object<'py>> {
    let (runtime, (pointer, offset, queue)) = (runtime_of(owner.py(), device)?, place);
    let layout = raised(ndfuse_sharing::from_bytes(dtype_of(dtype)?, &shape, strides.as_deref()))?;
    let (foreign, keeper) = (Foreign { pointer, offset, layout, writable, queue }, Keeper::of(owner));
    // SAFETY: the user vouches that the owner keeps this memory, as with `ctypes`.
    array(owner.py(), runtime, |on| unsafe { foreign.wrap(runtime, on, keeper) })
}

#[pyfunction]
fn cuda_device_at(address: usize) -> PyResult<String> {
    raised(raw::cuda_device_at(address))
}

#[pyfunction]
fn opencl_queue(py: Python<'_>, device: Option<&str>) -> PyResult<usize> {
    raised(raw::opencl_queue(runtime_of(py, device)?))
}

/// Each OpenCL device that has been opened, with its queue.
#[pyfunction]
fn opencl_queues() -> Vec<(&'static str, usize)> {
    let with_queue =
        |runtime: &'static ndfuse_core::Runtime| Some((runtime.device(), raw::opencl_queue(runtime).ok()?));
    ndfuse::runtime::opened().into_iter().filter_map(with_queue).collect()
}

#[pyfunction]
fn is_shared_on_device(array: &Object<'_>) -> PyResult<bool> {
    Ok(view_of(array)?.is_shared_on_device())
}

#[pyfunction]
fn current_device() -> PyResult<&'static str> {
    Ok(crate::device::current()?.device())
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(lend_pointer, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_address, module)?)?;
    module.add_function(wrap_pyfunction!(wrap_pointer, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_device_at, module)?)?;
    module.add_function(wrap_pyfunction!(opencl_queue, module)?)?;
    module.add_function(wrap_pyfunction!(opencl_queues, module)?)?;
    module.add_function(wrap_pyfunction!(is_shared_on_device, module)?)?;
    module.add_function(wrap_pyfunction!(current_device, module)?)
}
