//! Memory that is shared with other code.

use std::any::Any;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

use ndfuse_codegen::Process;
use ndfuse_codegen::sharing::{ALIGNMENT, Adopted, Shares};
use ndfuse_core::array::Fence;
use ndfuse_core::{Error, Result};

use super::{Cuda, Memory};
use crate::api::{self, Started};
use crate::context::Context;
use crate::sys::{self, CUdeviceptr, CUipcMemHandle, CUpointer_attribute, CUresult};

const LAZY_ENABLE_PEER_ACCESS: u32 = 1;

/// An integer attribute of the allocation at an address.
fn attribute(_: Started, attribute: CUpointer_attribute, address: usize) -> Result<c_int> {
    let mut value: c_int = 0;
    // SAFETY: the driver has started and checks the address. The attributes that are asked for here fit an `int`.
    match unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address as CUdeviceptr) } {
        CUresult::CUDA_ERROR_INVALID_VALUE => Err(Error::Value(format!("CUDA has no memory at {address:#x}"))),
        status => api::check(status, "describe an address").map(|()| value),
    }
}

/// Another process's allocation, which is mapped while this lives.
struct Mapping {
    address: CUdeviceptr,
    context: Arc<Context>,
    process: Process,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.process == Process::current() {
            // SAFETY: the mapping is ours, and is not used again.
            self.context.release(|| unsafe { sys::cuIpcCloseMemHandle(self.address) });
        }
    }
}

impl Cuda {
    /// The device string of the GPU that an address belongs to.
    pub fn device_at(address: usize) -> Result<String> {
        let ordinal = attribute(api::start()?, CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)?;
        Ok(api::device_string(usize::try_from(ordinal).unwrap_or(0)))
    }

    /// Fails unless this GPU's kernels can reach the address. Any can reach pinned and managed memory.
    fn check_reach(&self, started: Started, address: usize) -> Result<()> {
        use CUpointer_attribute::{CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
        const DEVICE_MEMORY: c_int = 2;
        let (there, here) = (Cuda::device_at(address)?, &self.device.name);
        if there != *here
            && attribute(started, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)? == DEVICE_MEMORY
            && attribute(started, CU_POINTER_ATTRIBUTE_IS_MANAGED, address)? == 0
        {
            return Err(Error::Value(format!("the memory at {address:#x} is on '{there}', not on '{here}'")));
        }
        Ok(())
    }

    /// The whole of the allocation that an address lies in.
    fn allocation_at(&self, address: usize) -> Result<Range<usize>> {
        let (mut start, mut bytes) = (0, 0);
        // SAFETY: the driver checks the address, and writes two integers.
        let find = || unsafe { sys::cuMemGetAddressRange_v2(&mut start, &mut bytes, address as CUdeviceptr) };
        self.context.call("find an allocation", find)?;
        Ok(start as usize..start as usize + bytes)
    }

    /// The handle by which another process can map the allocation that an address lies in, and that allocation.
    pub fn share(&self, address: usize) -> Result<([u8; 64], Range<usize>)> {
        let (allocation, mut handle) = (self.allocation_at(address)?, CUipcMemHandle { reserved: [0; 64] });
        // SAFETY: the driver checks the address, and writes one handle.
        let export = || unsafe { sys::cuIpcGetMemHandle(&mut handle, allocation.start as CUdeviceptr) };
        self.context.call("share this memory with other processes", export)?;
        Ok((handle.reserved.map(|byte| byte.to_ne_bytes()[0]), allocation))
    }

    /// Maps what another process has shared. It stays mapped while the second result lives.
    pub fn open_shared(&self, handle: [u8; 64]) -> Result<(Range<usize>, Box<dyn Any + Send + Sync>)> {
        let (mut address, handle) = (0, CUipcMemHandle { reserved: handle.map(|byte| byte as _) });
        // SAFETY: the driver checks the handle, and writes one address.
        let open = || unsafe { sys::cuIpcOpenMemHandle_v2(&mut address, handle, LAZY_ENABLE_PEER_ACCESS) };
        self.context.call("map another process's memory", open)?;
        let mapping = Mapping { address, context: self.context.clone(), process: Process::current() };
        Ok((address as usize..self.allocation_at(address as usize)?.end, Box::new(mapping)))
    }
}

impl Shares for Cuda {
    unsafe fn adopt(&self, raw: usize, span: Range<isize>) -> Result<Adopted<Memory>> {
        let (started, [lowest, highest]) =
            (api::start()?, [span.start, span.end - 1].map(|at| raw.wrapping_add_signed(at)));
        self.context.enter(|| [lowest, highest].into_iter().try_for_each(|end| self.check_reach(started, end)))??;
        // Every allocation starts on such a boundary, so this stays inside it.
        let place = lowest - lowest % ALIGNMENT;
        let memory = Memory { address: place as CUdeviceptr, context: Arc::new(self.context.as_guest(started)?) };
        Ok(Adopted { memory, lead: raw.wrapping_sub(place) as isize, place, writable: true })
    }

    /// Other code may go on to use the memory in any stream, so this waits for them all.
    unsafe fn fence(&self, _: usize) -> Result<Fence> {
        let context = self.context.clone();
        Ok(Arc::new(move || _ = context.sync_all()))
    }
}
