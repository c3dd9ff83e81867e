//! Real backends behind the C interface of plugins. The options choose one, and a method in which it panics.

use ndfuse_core::Runtime;
use ndfuse_cpu::MachineCode;
use ndfuse_ndarray::Reference;
use ndfuse_plugin::host::Plugin;
use ndfuse_plugin::{
    Action, Arg, Backend, Buffer, Compiler, DType, DeviceMemory, Error, Flags, Instruction, Kernel, Program, Report,
    Result, Stage,
};

use crate::distant::Distant;
use crate::support::cpu_backend;

pub const LARGEST_BUFFER: usize = 64 << 20;

ndfuse_plugin::export!(|options| {
    let (kind, panics_in) = options.split_once(',').unwrap_or((options, ""));
    let inner: Box<dyn Backend> = match kind {
        "reference" | "range" => Box::new(Reference),
        "cpu" => Box::new(cpu_backend(MachineCode::Always, 1)),
        "distant" => Box::new(Distant::new(LARGEST_BUFFER)),
        _ => return Err(Error::Value(format!("there is no {kind}"))),
    };
    let chosen = Chosen { inner, only_range: kind == "range", panics_in: panics_in.into() };
    chosen.enter("open");
    Ok(chosen)
});

pub fn open(options: &str) -> Result<Plugin> {
    // SAFETY: the macro wrote the entry symbol.
    unsafe { Plugin::open(ndfuse_plugin_v1(), "chosen", options) }
}

pub fn plugin(options: &str) -> Result<&'static Runtime> {
    Ok(open(options)?.into_runtime(cpu_backend(MachineCode::Auto, 2)))
}

struct Chosen {
    inner: Box<dyn Backend>,
    /// It supports nothing else, so that nearly all falls back.
    only_range: bool,
    panics_in: String,
}

impl Chosen {
    fn enter(&self, method: &str) -> &dyn Backend {
        assert!(self.panics_in != method, "planted in {method}");
        &*self.inner
    }
}

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("planted in a drop");
    }
}

impl Backend for Chosen {
    fn name(&self) -> &str {
        self.enter("name").name()
    }

    fn supports(&self, action: &Action, dtypes: &[DType]) -> bool {
        self.enter("supports").supports(action, dtypes) && (!self.only_range || *action == Action::Range)
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        self.inner.memory().and(Some(self))
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        self.inner.compiler().and(Some(self))
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.enter("execute").execute(instruction) }
    }
}

impl Compiler for Chosen {
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        if self.panics_in == "release" {
            return Ok(Box::new(PanicsWhenDropped));
        }
        self.enter("compile").compiler().unwrap().compile(kernel)
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.enter("launch").compiler().unwrap().launch(stages) }
    }
}

impl DeviceMemory for Chosen {
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer> {
        if self.panics_in == "free" {
            return Ok(Buffer::device(PanicsWhenDropped, bytes).with_raw(0xbeef));
        }
        self.enter("alloc").memory().unwrap().alloc(bytes, dtype, shape)
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        self.enter("write").memory().unwrap().write(buffer, offset, bytes)
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.enter("read").memory().unwrap().read(buffer, offset, bytes)
    }

    fn sync(&self) -> Result<()> {
        self.enter("sync").memory().unwrap().sync()
    }
}
