//! Memory that is shared with other code.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use ndfuse_codegen::sharing::{ALIGNMENT, Adopted, Shares};
use ndfuse_core::array::Fence;
use ndfuse_core::{Error, Result};
use opencl3::command_queue::{finish, release_command_queue, retain_command_queue};
use opencl3::error_codes::ClError;
use opencl3::memory::{
    Buffer, CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY, CL_MEM_OBJECT_BUFFER,
    CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, ClMem, retain_mem_object,
};

use super::OpenCl;
use crate::error::Explain;
use crate::memory::Memory;

/// A reference to another library's `cl_command_queue`.
struct Queue(usize);

impl Queue {
    fn finish(&self) {
        _ = finish(with_exposed_provenance_mut(self.0));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this undoes the one retain.
        _ = unsafe { release_command_queue(with_exposed_provenance_mut(self.0)) };
    }
}

impl OpenCl {
    /// The `cl_command_queue` on which all of this device's work runs in order.
    pub fn raw_queue(&self) -> usize {
        self.heap.queue.get().expose_provenance()
    }
}

impl Shares for OpenCl {
    unsafe fn adopt(&self, raw: usize, span: Range<isize>) -> Result<Adopted<Memory>> {
        let refuse = |problem: &str| Err(Error::Value(format!("this OpenCL memory {problem}")));
        // It is ours to release only once it has been retained.
        let buffer = ManuallyDrop::new(Buffer::<u8>::new(with_exposed_provenance_mut(raw)));
        let action = "describe a buffer";
        if buffer.context().trying_to(action)? != self.heap.context.get() {
            return refuse(&format!("belongs to another context: allocate it in that of '{}'", self.device.name));
        }
        let (bytes, flags) = (buffer.size().trying_to(action)?, buffer.flags().trying_to(action)?);
        if buffer.mem_type().trying_to(action)? != CL_MEM_OBJECT_BUFFER || flags & CL_MEM_WRITE_ONLY != 0 {
            return refuse("is not a buffer that kernels can read");
        }
        // Elements, small operations and fallbacks are all read and written by the host.
        if flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY) != 0 {
            return refuse("is not a buffer that the host can read");
        }
        if span.start < 0 || span.end as usize > bytes {
            return refuse(&format!("has {bytes} bytes, but the array reaches from {} to {}", span.start, span.end));
        }
        if !(buffer.host_ptr().trying_to(action)? as usize).is_multiple_of(ALIGNMENT) {
            return refuse(&format!("lies in host memory that is not aligned to {ALIGNMENT} bytes"));
        }
        let whole = buffer.associated_memobject().trying_to(action)?;
        let place = if whole.is_null() { raw } else { whole.addr() + buffer.offset().trying_to(action)? };
        // SAFETY: the caller vouches for the handle.
        unsafe { retain_mem_object(buffer.get()) }.map_err(ClError).trying_to("keep a buffer")?;
        let memory = self.heap.guest(ManuallyDrop::into_inner(buffer));
        Ok(Adopted { memory, lead: 0, place, writable: flags & (CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY) == 0 })
    }

    unsafe fn fence(&self, queue: usize) -> Result<Fence> {
        if queue == 0 || queue == self.raw_queue() {
            return Ok(Arc::new(|| ()));
        }
        // SAFETY: the caller vouches for the handle.
        unsafe { retain_command_queue(with_exposed_provenance_mut(queue)) }
            .map_err(ClError)
            .trying_to("keep a queue")?;
        let queue = Queue(queue);
        Ok(Arc::new(move || queue.finish()))
    }
}
