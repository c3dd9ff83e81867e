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
///
/// ```
/// # use ndfuse::{Array, Device};
/// let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
/// let loan = a.lend()?;
/// assert_eq!((loan.memory().offset, loan.memory().writable), (0, true));
/// # Ok::<(), ndfuse::Error>(())
/// ```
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
///
/// ```
/// # use ndfuse::{Array, Device};
/// let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
/// let loan = a.lend()?;
/// drop(a);
/// // SAFETY: the loan keeps the elements.
/// assert_eq!(unsafe { loan.memory().pointer.cast::<i32>().read() }, 1);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub struct Loan(ndfuse_core::Loan);

impl Loan {
    /// Where the element at index zero lies.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    /// let loan = a.lend()?;
    /// // SAFETY: the loan keeps the elements, and no operation is running.
    /// unsafe { loan.memory().pointer.cast::<i32>().write(9) };
    /// assert_eq!(a.get([0, 0])?, 9);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn memory(&self) -> Memory {
        let (pointer, offset) = raw::locate(&self.0);
        Memory { pointer: with_exposed_provenance_mut(pointer), offset, writable: self.0.view().is_writable() }
    }

    /// The bytes from one element to the next along each axis.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.transpose().into_array()?.lend()?.strides(), [4, 8]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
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
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let mut values = vec![1, 2, 3];
    /// let memory = ndfuse::sharing::Memory { pointer: values.as_mut_ptr().cast(), offset: 8, writable: true };
    /// // SAFETY: the vector holds the elements, and is their owner.
    /// let a = unsafe { Array::<i32>::from_memory(Device::open("cpu")?, memory, [3], Some(&[-4]), values) }?;
    /// assert_eq!(a.to_vec()?, [3, 2, 1]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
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
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    /// let (first, second) = (a.lend()?, a.lend()?);
    /// assert_eq!(first.memory(), second.memory());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn lend(&self) -> Result<Loan> {
        // SAFETY: zero is no queue.
        record(self.view.runtime(), |on| unsafe { raw::lend(on, &self.view, 0) }).map(Loan)
    }
}

impl Device {
    /// The `cl_command_queue` in which all of an OpenCL device's work runs, in order. Buffers that ndfuse is to use must
    /// be made in its context. It lasts as long as the process.
    ///
    /// ```
    /// # use ndfuse::Device;
    /// assert!(!Device::open("opencl0:0")?.opencl_queue()?.is_null());
    /// assert!(Device::open("cpu")?.opencl_queue().is_err());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn opencl_queue(self) -> Result<*mut c_void> {
        located(raw::opencl_queue(self.0)).map(with_exposed_provenance_mut)
    }
}
