//! Sharing on any device, for the front ends.

#[cfg(feature = "cuda")]
mod between_gpus;
mod processes;

use std::any::Any;

use ndfuse_core::array::Fence;
use ndfuse_core::{Error, Layout, Loan, Order, Recorder, Result, Runtime, View};
use ndfuse_sharing::dlpack;
pub use processes::{Handle, open, share};

#[cfg(feature = "cuda")]
type Cuda = ndfuse_codegen::Gpu<ndfuse_cuda::Cuda>;
#[cfg(feature = "opencl")]
type OpenCl = ndfuse_codegen::Gpu<ndfuse_opencl::OpenCl>;

type Keeper = Box<dyn Any + Send + Sync>;

/// What a device's pointers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Host,
    Cuda,
    OpenCl,
    Other,
}

impl Space {
    pub fn of(runtime: &Runtime) -> Space {
        #[cfg(feature = "cuda")]
        if runtime.backend_as::<Cuda>().is_some() {
            return Space::Cuda;
        }
        #[cfg(feature = "opencl")]
        if runtime.backend_as::<OpenCl>().is_some() {
            return Space::OpenCl;
        }
        if runtime.device_backend().memory().is_some() { Space::Other } else { Space::Host }
    }
}

/// Memory that other code owns.
pub struct Foreign {
    /// An address or a `cl_mem`, and the bytes from there to the element at index zero.
    pub pointer: usize,
    pub offset: usize,
    /// It comes from [`ndfuse_sharing::from_bytes`] or [`ndfuse_sharing::from_elements`].
    pub layout: Layout,
    pub writable: bool,
    /// The `cl_command_queue` in which the owner works on it, or zero.
    pub queue: usize,
}

impl Foreign {
    fn check(&self) -> Result<()> {
        let (origin, half) = (self.pointer.saturating_add(self.offset), isize::MAX as usize / 2);
        match self.layout.size() {
            0 => Ok(()),
            _ if self.pointer == 0 => Err(Error::Value("the pointer is null".into())),
            _ if self.offset > half || origin > usize::MAX - half => {
                Err(Error::Value(format!("there is no memory {} bytes from {:#x}", self.offset, self.pointer)))
            }
            _ => Ok(()),
        }
    }

    /// An array on the memory, which is the host's.
    ///
    /// # Safety
    /// Every byte from the lowest element to the highest must be valid while `keeper` lives.
    pub unsafe fn wrap_on_host(self, on: Recorder<'_>, keeper: Keeper) -> Result<View> {
        self.check()?;
        let origin = std::ptr::with_exposed_provenance_mut(self.pointer.wrapping_add(self.offset));
        // SAFETY: the caller's promise is passed on, and the memory is marked as shared.
        let view = unsafe { on.wrap(origin, self.layout, self.writable, true, keeper) }?;
        Ok(if self.writable { view } else { view.read_only() })
    }

    /// An array on the memory, which is of the kind that the runtime's device works on. `on` is that runtime's.
    ///
    /// # Safety
    /// As for [`Foreign::wrap_on_host`], and the queue must be valid.
    pub unsafe fn wrap(self, runtime: &Runtime, on: Recorder<'_>, keeper: Keeper) -> Result<View> {
        self.check()?;
        if self.layout.size() == 0 {
            return on.empty(self.layout.dtype, &self.layout.shape, Order::C);
        }
        #[cfg(feature = "cuda")]
        if let Some(gpu) = runtime.backend_as::<Cuda>() {
            // SAFETY: the caller's promises are passed on.
            return unsafe { self.wrap_on_gpu(gpu, on, keeper) };
        }
        #[cfg(feature = "opencl")]
        if let Some(gpu) = runtime.backend_as::<OpenCl>() {
            // SAFETY: as above.
            return unsafe { self.wrap_on_gpu(gpu, on, keeper) };
        }
        if Space::of(runtime) != Space::Host {
            return Err(Error::Device(format!("device '{}' cannot work on others' memory", runtime.device())));
        }
        // SAFETY: as above.
        unsafe { self.wrap_on_host(on, keeper) }
    }

    /// # Safety
    /// As for [`Foreign::wrap`].
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    unsafe fn wrap_on_gpu<D: ndfuse_codegen::sharing::Shares>(
        self,
        gpu: &ndfuse_codegen::Gpu<D>,
        on: Recorder<'_>,
        keeper: Keeper,
    ) -> Result<View> {
        let (dtype, offset, span) = (self.layout.dtype, self.offset as isize, self.layout.byte_span());
        // SAFETY: the caller's promises are passed on.
        let adopted = unsafe { gpu.adopt(self.pointer, offset + span.start..offset + span.end, self.queue, keeper) }?;
        let (origin, size) = (adopted.lead + offset, dtype.size() as isize);
        if origin % size != 0 {
            return Err(Error::Value(format!("this memory is not aligned to the {size} bytes of {dtype}")));
        }
        let layout = Layout { offset: origin / size, ..self.layout };
        // SAFETY: the buffer has just been adopted on this device.
        unsafe { on.wrap_device(adopted.memory, layout, self.writable && adopted.writable) }
    }
}

/// What waits for other code's work on the device: on CUDA for all of it, and on OpenCL for that in `queue`.
///
/// # Safety
/// On OpenCL, `queue` must be zero or a `cl_command_queue`.
#[cfg_attr(not(any(feature = "cuda", feature = "opencl")), expect(unused_variables))]
pub unsafe fn fence(runtime: &Runtime, queue: usize) -> Result<Option<Fence>> {
    #[cfg(feature = "cuda")]
    if let Some(gpu) = runtime.backend_as::<Cuda>() {
        // SAFETY: the caller's promise is passed on.
        return unsafe { gpu.fence(queue) }.map(Some);
    }
    #[cfg(feature = "opencl")]
    if let Some(gpu) = runtime.backend_as::<OpenCl>() {
        // SAFETY: as above.
        return unsafe { gpu.fence(queue) }.map(Some);
    }
    Ok(None)
}

/// Lends the memory that the array's device works on, for writing if the view allows it, behind the [`fence`].
///
/// # Safety
/// As for [`fence`].
pub unsafe fn lend(on: Recorder<'_>, view: &View, queue: usize) -> Result<Loan> {
    // SAFETY: the caller's promise is passed on.
    on.lend_behind(view, view.is_writable(), unsafe { fence(view.runtime(), queue) }?)
}

/// A pointer, and the bytes from it to the element at index zero. An address is that of the element itself.
pub fn locate(loan: &Loan) -> (usize, usize) {
    match loan.on_device() {
        Some((start, offset)) if Space::of(loan.view().runtime()) == Space::Cuda => (start + offset, 0),
        Some(place) => place,
        None => (loan.on_host().unwrap_or_default().expose_provenance(), 0),
    }
}

/// The `cl_command_queue` in which all of a device's work runs.
pub fn opencl_queue(runtime: &Runtime) -> Result<usize> {
    #[cfg(feature = "opencl")]
    if let Some(gpu) = runtime.backend_as::<OpenCl>() {
        return Ok(gpu.shared_driver()?.raw_queue());
    }
    Err(Error::Value(format!("'{}' is not an OpenCL device", runtime.device())))
}

/// The device string of the GPU that a CUDA address belongs to.
pub fn cuda_device_at(address: usize) -> Result<String> {
    #[cfg(feature = "cuda")]
    return ndfuse_cuda::Cuda::device_at(address);
    #[cfg(not(feature = "cuda"))]
    Err(Error::Device(format!("ndfuse was built without its cargo feature 'cuda', which {address:#x} needs")))
}

/// DLPack numbers OpenCL's devices in this order.
fn opencl_devices() -> Vec<String> {
    #[cfg(feature = "opencl")]
    return ndfuse_opencl::devices();
    #[cfg(not(feature = "opencl"))]
    Vec::new()
}

/// Where an array's memory can be lent, as DLPack names it.
pub fn dlpack_device(view: &View) -> dlpack::Device {
    let name = view.runtime().device();
    let (kind, id) = match Space::of(view.runtime()) {
        _ if view.is_shared_on_host() => return dlpack::Device::HOST,
        Space::Cuda => (dlpack::Device::CUDA, name.trim_start_matches("cuda").parse().ok()),
        Space::OpenCl => (dlpack::Device::OPENCL, opencl_devices().iter().position(|known| known == name)),
        Space::Host | Space::Other => return dlpack::Device::HOST,
    };
    dlpack::Device { kind, id: id.unwrap_or(0) as i32 }
}

/// The string of the device that a tensor at this address is on, or `None` for the host.
pub fn device_of_dlpack(device: dlpack::Device, address: usize) -> Result<Option<String>> {
    let dlpack::Device { kind, id } = device;
    let unknown = || Error::Value(format!("ndfuse cannot reach DLPack's device {id} of type {kind}"));
    match kind {
        _ if kind == dlpack::Device::HOST.kind || kind == dlpack::Device::CUDA_PINNED => Ok(None),
        // The number of managed memory's device is always zero.
        dlpack::Device::CUDA_MANAGED if address != 0 => cuda_device_at(address).map(Some),
        dlpack::Device::CUDA | dlpack::Device::CUDA_MANAGED => Ok(Some(format!("cuda{id}"))),
        dlpack::Device::OPENCL => opencl_devices().into_iter().nth(id as usize).ok_or_else(unknown).map(Some),
        _ => Err(unknown()),
    }
}
