//! What a device implements, and the memory that the runtime keeps for it.

mod buffer;
mod host;
mod launch;
pub(crate) mod pool;

use std::any::Any;

pub use buffer::Buffer;
pub(crate) use host::physical_memory;
pub use launch::{Arg, Place, Report, Shift, Stage, StageArg};
use ndfuse_types::{DType, Flags};

use crate::bytecode::{Action, Instruction};
use crate::error::Result;
use crate::kernel::Kernel;

/// A device. The runtime calls it under its lock, so calls never run at the same time.
pub trait Backend: Send + Sync {
    /// The device string, such as `cpu`.
    fn name(&self) -> &str;

    /// Whether the device can do `action` on arrays of these types. What it cannot do runs on the host.
    fn supports(&self, _action: &Action, _dtypes: &[DType]) -> bool {
        true
    }

    /// The device's own memory. `None` means that it works on host buffers.
    fn memory(&self) -> Option<&dyn DeviceMemory> {
        None
    }

    /// The device's way of running fused kernels. With `None` nothing is planned: every instruction goes to
    /// [`Backend::execute`] as it was recorded, and its inputs may overlap its output in any way.
    fn compiler(&self) -> Option<&dyn Compiler>;

    /// Runs one instruction, and returns the exceptions that it raised. `None` declines it, and the runtime makes a
    /// kernel of it instead. `Matmul`, `Gather` and `Scatter` have no kernel, and may not be declined.
    ///
    /// # Safety
    /// Every layout lies inside its buffer, and nothing else touches the buffers during the call.
    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>>;
}

/// Memory that the host cannot address. Transfers are ordered with launches.
pub trait DeviceMemory {
    /// Allocates `bytes`, which are at least enough for a dense array of this type and shape.
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer>;

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()>;

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Waits for all launches.
    fn sync(&self) -> Result<()>;
}

/// A compiled kernel, of a type that only its compiler knows.
pub type Program = dyn Any + Send + Sync;

/// What a compiler can do beyond single kernels without overlap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    /// A launch may have several stages, with local arrays between them.
    pub stages: bool,
    /// A stage may have a [`Shift`].
    pub shifted_stores: bool,
}

pub trait Compiler {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// Compiles a kernel. The runtime caches the result.
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>>;

    /// Runs the stages, with the effect of running each in turn.
    ///
    /// Several stages all have the same length along their first axis, which is not folded, and a row along it
    /// depends only on the same row of earlier stages. So they may be run a block of rows at a time.
    ///
    /// # Safety
    /// As for [`Backend::execute`]; and each stage's program came from this compiler, for that stage's kernel.
    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report>;
}
