//! Launches of any size.

use ndfuse_codegen::custom::{CustomDriver, Language, LaunchSize};
use ndfuse_core::{Error, Result};
use opencl3::kernel::set_kernel_arg;

use super::{Function, OpenCl};
use crate::error::Explain;
use crate::memory::Memory;

impl CustomDriver for OpenCl {
    const LANGUAGE: Language = Language::OpenCl;

    unsafe fn launch_sized(
        &self,
        function: &Function,
        size: LaunchSize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        let (kernel, queue) = (&function.kernel, &self.heap.queue);
        let items = [0, 1, 2].map(|axis| size.groups[axis] * size.threads[axis]);
        let axes = items.iter().rposition(|&count| count > 1).map_or(1, |last| last as u32 + 1);
        // SAFETY: the caller vouches for the parameters, which the driver copies. A `Function` is not `Sync`, so no
        // other thread is setting them.
        let launch = || unsafe {
            arrays.iter().zip(0..).try_for_each(|(memory, number)| kernel.set_arg(number, &memory.handle()))?;
            if !words.is_empty() {
                set_kernel_arg(kernel.get(), arrays.len() as u32, words.len(), words.as_ptr().cast())?;
            }
            let (no_offset, threads) = (std::ptr::null(), size.threads.as_ptr());
            queue.enqueue_nd_range_kernel(kernel.get(), axes, no_offset, items.as_ptr(), threads, &[])?;
            queue.flush()
        };
        self.check_shared_memory(size.shared_bytes)?;
        launch().trying_to("launch a kernel")
    }
}

impl OpenCl {
    /// PoCL aborts on a kernel that has too much.
    fn check_shared_memory(&self, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let device = opencl3::device::Device::new(self.heap.context.default_device());
        match device.local_mem_size().trying_to("describe the device")? {
            most if bytes as u64 > most => Err(Error::Value(format!(
                "a block on '{}' has {most} bytes of shared memory, not {bytes}",
                self.device.name
            ))),
            _ => Ok(()),
        }
    }
}
