//! One OpenCL device.

mod custom;
mod sharing;

use std::sync::Arc;

use ndfuse_codegen::custom::{CustomDriver, LaunchSize};
use ndfuse_codegen::{Device, Driver, ENTRY_POINT, Gemm, dialect};
use ndfuse_core::{Error, Result};
use opencl3::command_queue::enqueue_write_buffer;
use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT};
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::platform::Platform;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::error::Explain;
use crate::memory::{Heap, Memory};
use crate::{clblast, platforms};

pub struct OpenCl {
    device: Device,
    options: String,
    heap: Arc<Heap>,
}

pub struct Function {
    kernel: Kernel,
    program: Program,
}

impl OpenCl {
    /// Opens `opencl<platform>:<index>`.
    pub fn open(platform: usize, index: usize) -> Result<OpenCl> {
        let (found, handle) = platforms::find(platform, index)?;
        OpenCl::start(platforms::device_string(platform, index), &found, &handle).trying_to("start the device")
    }

    fn start(name: String, platform: &Platform, handle: &opencl3::device::Device) -> opencl3::Result<OpenCl> {
        let divides_exactly = handle.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let exact = if divides_exactly { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
        let options = format!("-cl-std=CL1.2 -w{exact}");
        let product = format!("{} ({})", handle.name()?.trim(), platform.name()?.trim());
        let versions = [platform.version()?, handle.version()?, handle.driver_version()?].join("\n");
        let is_processor = handle.dev_type()? & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU) == CL_DEVICE_TYPE_CPU;
        let device = Device {
            name,
            toolchain: [&product, &versions, &options, dialect::OPENCL].join("\n"),
            product,
            is_processor,
            most_threads: handle.max_work_group_size()?,
            most_parameter_bytes: handle.max_parameter_size()?,
            divides_exactly,
            has_wide_atomics: platforms::has_extension(handle, "cl_khr_int64_base_atomics"),
            groups_cooperate: false,
        };
        Ok(OpenCl { device, options, heap: Arc::new(Heap::new(handle, is_processor)?) })
    }

    fn finish_building(&self, program: opencl3::Result<Program>) -> Result<Function> {
        let (mut program, context) = (program.trying_to("create a program")?, &self.heap.context);
        if let Err(error) = program.build(context.devices(), &self.options) {
            let log = program.get_build_log(context.default_device()).unwrap_or_default();
            return Err(Error::Device(format!("OpenCL failed to build a kernel: {error}\n{log}")));
        }
        let kernel = Kernel::create(&program, &ENTRY_POINT.to_string_lossy()).trying_to("create a kernel")?;
        Ok(Function { kernel, program })
    }
}

impl Driver for OpenCl {
    type Memory = Memory;
    type Function = Function;

    fn device(&self) -> &Device {
        &self.device
    }

    fn alloc(&self, bytes: usize) -> Result<Memory> {
        self.heap.alloc(&self.device.name, bytes)
    }

    fn raw(&self, memory: &Memory) -> usize {
        memory.handle().expose_provenance()
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        let (queue, source, no_events) = (self.heap.queue.get(), bytes.as_ptr().cast(), std::ptr::null());
        // SAFETY: the call blocks until it has read `bytes`, and the driver checks the range.
        let event = unsafe {
            enqueue_write_buffer(queue, memory.handle(), CL_BLOCKING, offset, bytes.len(), source, 0, no_events)
        };
        event.map(|event| drop(Event::new(event))).map_err(ClError).trying_to("write to the device")
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the call blocks until it has filled `bytes`, and the driver checks the range.
        let event = unsafe { self.heap.queue.enqueue_read_buffer(&memory.buffer, CL_BLOCKING, offset, bytes, &[]) };
        event.map(drop).trying_to("read from the device")
    }

    /// A driver keeps a record of each.
    fn most_pending(&self) -> Option<usize> {
        Some(4096)
    }

    fn sync(&self) -> Result<()> {
        self.heap.queue.finish().trying_to("finish its queue")
    }

    fn build(&self, source: &str) -> Result<Function> {
        // One string, because opencl3 passes the wrong address for a second.
        let source = [dialect::OPENCL, source].concat();
        let build = || self.finish_building(Program::create_from_source(&self.heap.context, &source));
        // A build can lose a race with another process for the files of PoCL's own cache.
        build().or_else(|_| build())
    }

    fn binary(&self, function: &Function) -> Option<Vec<u8>> {
        function.program.get_binaries().ok()?.pop().filter(|binary| !binary.is_empty())
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Function> {
        let context = &self.heap.context;
        // SAFETY: the devices are the context's, and the caller vouches for the binary.
        self.finish_building(unsafe { Program::create_from_binary(context, context.devices(), &[binary]) })
    }

    unsafe fn launch(
        &self,
        function: &Function,
        groups: usize,
        threads: usize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.launch_sized(function, LaunchSize::linear(groups, threads), arrays, words) }
    }

    unsafe fn gemm(&self, product: &Gemm<'_, Memory>) -> Result<bool> {
        // SAFETY: the caller's promises are passed on.
        Ok(unsafe { clblast::gemm(&self.heap.queue, product) })
    }
}
