//! Device memory. OpenCL allocates lazily, so exhaustion is looked for here, where the pool can still make room.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndfuse_core::backend::Buffer as HostBuffer;
use ndfuse_core::{Error, Result};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::types::cl_mem;

use crate::error::Explain;

/// From this size on, a processor's memory is ours: huge pages fill several times faster than its driver's.
const LENT_FROM: usize = 2 << 20;

/// A device's queue, and the account of its memory.
pub(crate) struct Heap {
    pub queue: CommandQueue,
    pub context: Context,
    capacity: usize,
    largest: usize,
    used: AtomicUsize,
    /// The alignment that the device wants of host memory, if it works on that in place.
    lent_alignment: Option<usize>,
}

pub struct Memory {
    pub(crate) buffer: Buffer<u8>,
    bytes: usize,
    lent: Option<HostBuffer>,
    heap: Arc<Heap>,
}

impl Heap {
    pub fn new(device: &Device, is_processor: bool) -> opencl3::Result<Heap> {
        let context = Context::from_device(device)?;
        let size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
        Ok(Heap {
            queue: CommandQueue::create_default(&context, 0)?,
            context,
            capacity: size(device.global_mem_size()?),
            largest: size(device.max_mem_alloc_size()?),
            used: AtomicUsize::new(0),
            lent_alignment: is_processor.then_some((device.mem_base_addr_align()? as usize / 8).max(1)),
        })
    }

    pub fn alloc(self: &Arc<Heap>, name: &str, bytes: usize) -> Result<Memory> {
        let (used, capacity, largest) = (self.used.load(Relaxed), self.capacity, self.largest);
        let exhausted = |cause: &str| {
            Error::Memory(format!("'{name}' is out of memory ({cause}): it cannot allocate {bytes} bytes"))
        };
        if bytes > largest {
            return Err(exhausted(&format!("its largest buffer is {largest} bytes")));
        }
        if bytes > capacity - used {
            return Err(exhausted(&format!("{used} of its {capacity} bytes are in use")));
        }
        let (mut lent, mut address, mut flags) = (None, std::ptr::null_mut(), CL_MEM_READ_WRITE);
        if let Some(alignment) = self.lent_alignment.filter(|_| bytes >= LENT_FROM) {
            let block = HostBuffer::host(bytes + alignment).ok_or_else(|| exhausted("the system refuses it"))?;
            address = block.host_ptr().map_addr(|start| start.next_multiple_of(alignment));
            (lent, flags) = (Some(block), flags | CL_MEM_USE_HOST_PTR);
        }
        // SAFETY: the address is null, or starts `bytes` that `Memory` keeps until the device has done with them.
        let created = unsafe { Buffer::<u8>::create(&self.context, flags, bytes, address.cast()) };
        let touched = created.and_then(|mut buffer| {
            if lent.is_none() {
                // SAFETY: no buffer is empty, and the pattern is copied before the call returns.
                unsafe { self.queue.enqueue_fill_buffer(&mut buffer, &[0], 0, 1, &[]) }?;
            }
            Ok(buffer)
        });
        let buffer = match touched {
            Err(error @ ClError(CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY)) => {
                return Err(exhausted(&error.to_string()));
            }
            outcome => outcome.trying_to("allocate memory")?,
        };
        self.used.fetch_add(bytes, Relaxed);
        Ok(Memory { buffer, bytes, lent, heap: self.clone() })
    }

    /// Memory that other code allocated in this context, and so is not in the account.
    pub fn guest(self: &Arc<Heap>, buffer: Buffer<u8>) -> Memory {
        Memory { buffer, bytes: 0, lent: None, heap: self.clone() }
    }
}

impl Memory {
    pub(crate) fn handle(&self) -> cl_mem {
        self.buffer.get()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.heap.used.fetch_sub(self.bytes, Relaxed);
        // The driver keeps its own memory for pending launches, but cannot keep ours.
        if self.lent.is_some() && self.heap.queue.finish().is_err() {
            std::mem::forget(self.lent.take());
        }
    }
}
