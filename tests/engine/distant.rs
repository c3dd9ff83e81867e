//! A device whose memory the host cannot address, that lacks float16, and that can run out of memory.

use ndfuse_core::backend::{Arg, Backend, Buffer, Compiler, DeviceMemory, Place, Program, Report, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Instruction};
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{DType, Error, Flags, Result, Runtime};
use ndfuse_cpu::{Cpu, MachineCode};

use crate::support::cpu_backend;

pub struct Distant {
    engine: Cpu,
    largest_buffer: usize,
}

impl Distant {
    pub fn new(largest_buffer: usize) -> Distant {
        Distant { engine: cpu_backend(MachineCode::Off, 1), largest_buffer }
    }
}

pub fn distant(largest_buffer: usize) -> &'static Runtime {
    Runtime::with_host(Box::new(Distant::new(largest_buffer)), Box::new(cpu_backend(MachineCode::Off, 1)))
}

fn inside(buffer: &Buffer) -> &Buffer {
    buffer.handle().expect("the device was given host memory")
}

impl Backend for Distant {
    fn name(&self) -> &str {
        "distant"
    }

    fn supports(&self, _: &Action, dtypes: &[DType]) -> bool {
        !dtypes.contains(&DType::F16)
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(self)
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the buffers inside are as large as those outside.
        unsafe { self.engine.execute(&instruction.map(|arg| Arg { buffer: inside(arg.buffer), ..*arg })) }
    }
}

impl DeviceMemory for Distant {
    fn alloc(&self, bytes: usize, _: DType, _: &[usize]) -> Result<Buffer> {
        let buffer = (bytes <= self.largest_buffer).then(|| Buffer::host(bytes)).flatten();
        Ok(Buffer::device(buffer.ok_or_else(|| Error::Memory("the device is full".into()))?, bytes))
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        assert!(offset + bytes.len() <= buffer.bytes());
        // SAFETY: the range was just checked.
        unsafe { inside(buffer).host_ptr().add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        assert!(offset + bytes.len() <= buffer.bytes());
        // SAFETY: the range was just checked.
        unsafe { inside(buffer).host_ptr().add(offset).copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}

impl Compiler for Distant {
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        assert!(kernel.nodes.iter().all(|node| node.dtype != DType::F16));
        self.engine.compile(kernel)
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        let [stage @ Stage { shift: None, .. }] = stages else { panic!("the device declares no abilities") };
        let args = stage.args.iter().map(|arg| match arg.place {
            Place::Buffer(buffer) => StageArg { place: Place::Buffer(inside(buffer)), ..*arg },
            Place::Local(_) => panic!("the device declares no abilities"),
        });
        // SAFETY: the buffers inside are as large as those outside.
        unsafe { self.engine.launch(&[Stage { args: args.collect(), ..*stage }]) }
    }
}
