//! Arrays on memory that other code owns, and the lending of ours.
//!
//! While memory is shared, each operation on it has finished when it returns, and sees what the other side wrote.
//!
//! ```
//! use ndfuse::{Array, Device, s};
//!
//! let device = Device::from_env()?;
//! let grid = Array::<f32>::zeros(device, [3, 8])?;
//! let loan = grid.lend()?;
//!
//! // Rows of 2 elements that are 32 bytes apart, as another library might describe them.
//! // SAFETY: the loan keeps all 3 rows valid.
//! let pitched = unsafe { Array::<f32>::from_memory(device, loan.memory(), [3, 2], Some(&[32, 4]), loan) }?;
//! pitched.fill(1.0)?;
//! assert_eq!(grid.slice(s![2, ..3]).to_vec()?, [1.0, 1.0, 0.0]);
//! # Ok::<(), ndfuse::Error>(())
//! ```

#[doc(hidden)]
pub mod raw;

use std::any::Any;
use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;

use ndfuse_core::Dims;

use crate::error::{Result, located, record};
use crate::{Array, Device, Element};

/// Where an array's element at index zero lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// A host address on `cpu` and `ndarray`, a `CUdeviceptr` in the primary context on CUDA, or a `cl_mem` on OpenCL.
    pub pointer: *mut c_void,
    /// The bytes from there to the element. Only a `cl_mem` needs any.
    pub offset: usize,
    /// Whether the elements may be written.
    pub writable: bool,
}

/// An array's memory in other hands. It stays valid and in place until this is dropped.
pub struct Loan(ndfuse_core::Loan);

impl Loan {
    /// Where the element at index zero lies.
    pub fn memory(&self) -> Memory {
        let (pointer, offset) = raw::locate(&self.0);
        Memory { pointer: with_exposed_provenance_mut(pointer), offset, writable: self.0.view().is_writable() }
    }

    /// The bytes from one element to the next along each axis.
    pub fn strides(&self) -> Vec<isize> {
        let layout = self.0.view().layout();
        layout.strides.iter().map(|stride| stride * layout.dtype.size() as isize).collect()
    }
}

impl<T: Element> Array<T> {
    /// An array on the device's kind of memory, with no copy. `strides` are in bytes, and without them the elements are
    /// dense in row-major order. `owner` is dropped when ndfuse has done with the memory, perhaps under the device's
    /// lock, so its `drop` must run no operation.
    ///
    /// # Safety
    /// Every byte from the lowest element to the highest must be valid while `owner` lives, and nothing else may touch
    /// them during an operation on the array. On OpenCL your work must be in [`Device::opencl_queue`], or have finished.
    #[track_caller]
    pub unsafe fn from_memory(
        device: Device,
        memory: Memory,
        shape: impl AsRef<[usize]>,
        strides: Option<&[isize]>,
        owner: impl Any + Send + Sync,
    ) -> Result<Array<T>> {
        let shape: Dims<i64> = shape.as_ref().iter().map(|&extent| extent.try_into().unwrap_or(i64::MAX)).collect();
        let strides: Option<Dims<i64>> = strides.map(|strides| strides.iter().map(|&stride| stride as i64).collect());
        let layout = located(ndfuse_sharing::from_bytes(T::DTYPE, &shape, strides.as_deref()))?;
        let Memory { pointer, offset, writable } = memory;
        let foreign = raw::Foreign { pointer: pointer.expose_provenance(), offset, layout, writable, queue: 0 };
        // SAFETY: the caller's promises are passed on.
        record(device.0, |on| unsafe { foreign.wrap(device.0, on, Box::new(owner)) }).map(Array::new)
    }

    /// Computes the array, and lends the memory that its device works on. On CUDA each later operation on it first
    /// waits for every stream. On OpenCL your work must be in [`Device::opencl_queue`], or have finished.
    #[track_caller]
    pub fn lend(&self) -> Result<Loan> {
        // SAFETY: zero is no queue.
        record(self.view.runtime(), |on| unsafe { raw::lend(on, &self.view, 0) }).map(Loan)
    }
}

impl Device {
    /// The `cl_command_queue` in which all of an OpenCL device's work runs, in order. Buffers that ndfuse is to use must
    /// be made in its context. It lasts as long as the process.
    #[track_caller]
    pub fn opencl_queue(self) -> Result<*mut c_void> {
        located(raw::opencl_queue(self.0)).map(with_exposed_provenance_mut)
    }
}
