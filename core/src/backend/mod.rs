//! What a device implements, and the memory that the runtime keeps for it.

mod buffer;
mod host;
mod launch;
#[doc(hidden)]
pub mod pool;
mod survey;
#[doc(hidden)]
pub mod wavefront;

use std::any::Any;
use std::sync::Arc;

pub use buffer::Buffer;
#[doc(hidden)]
pub use launch::leading_axes;
pub use launch::{Arg, Place, Report, Shift, Stage, StageArg};
use ndfuse_types::{DType, Flags};
#[doc(hidden)]
pub use survey::Surveyor;

use crate::bytecode::{Action, Instruction};
use crate::error::Result;
use crate::kernel::{FoldOrder, Kernel};

/// A device. The runtime runs work and transfers under its lock, so those calls never overlap; `supports` may be
/// called, and buffers dropped, at any time.
///
/// Plugins implement this trait and the two that it leads to, so a method that is added needs a default.
pub trait Backend: Any + Send + Sync {
    /// The device string, such as `cpu`. A plugin's file gives it its string, and this describes it.
    fn name(&self) -> &str;

    /// Whether the device can do `action` on these types: those of the input arrays, then the output's, then those
    /// that the operands are cast to. What it cannot do runs on the host.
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
    /// kernel of it instead. Only `Map`, `Fold` and `Range` have kernels, so no other may be declined.
    ///
    /// # Safety
    /// Every layout lies inside its buffer, and nothing else touches the buffers during the call.
    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>>;

    /// Runs two `Matmul` instructions that read one large matrix, with the effect of running each in turn.
    ///
    /// # Safety
    /// As for [`Backend::execute`].
    #[doc(hidden)]
    unsafe fn multiply_twice(&self, [first, second]: &[Instruction<Arg<'_>>; 2]) -> Result<[Flags; 2]> {
        // SAFETY: the caller's promises are passed on.
        Ok(unsafe { [self.execute(first)?, self.execute(second)?] }.map(|raised| raised.unwrap_or(Flags::NONE)))
    }

    /// Whether [`Backend::execute`] takes `Action::Index`, on host memory. Otherwise it gets gathers and scatters.
    #[doc(hidden)]
    fn indexes(&self) -> bool {
        false
    }

    /// Without one, counts and bounds come from reductions.
    #[doc(hidden)]
    fn surveyor(&self) -> Option<&dyn Surveyor> {
        None
    }

    /// Runs a `Random` instruction whose arrays are only a part of the draw: its elements from position `first` on,
    /// which is a multiple of [`DRAW_GRAIN`]. Says whether it could.
    ///
    /// # Safety
    /// As for [`Backend::execute`].
    #[doc(hidden)]
    unsafe fn draw_from(&self, _instruction: &Instruction<Arg<'_>>, _first: usize) -> bool {
        false
    }
}

#[doc(hidden)]
pub const DRAW_GRAIN: usize = 512;

impl Buffer {
    /// Host memory that someone else owns.
    ///
    /// # Safety
    /// It must stay valid for `bytes` while the buffer lives, and be aligned for its elements.
    #[doc(hidden)]
    pub unsafe fn borrowed(address: *mut u8, bytes: usize) -> Buffer {
        Buffer::foreign(address, bytes, Box::new(()))
    }
}

/// Memory that the host cannot address. Transfers are ordered with launches.
pub trait DeviceMemory {
    /// Allocates `bytes`, which are at least enough for a dense array of this type and shape.
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer>;

    /// Whether a freed buffer may be given to another base, whose shape may differ.
    #[doc(hidden)]
    fn is_pooled(&self) -> bool {
        true
    }

    /// The pool from which the backend takes its scratch memory, for the runtime to keep its arrays' buffers in too.
    #[doc(hidden)]
    fn pool(&self) -> Option<Arc<pool::Pool>> {
        None
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()>;

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Says that a batch of launches has ended, so that any which were held back must start.
    #[doc(hidden)]
    fn submit(&self) {}

    /// Waits for all launches.
    fn sync(&self) -> Result<()>;
}

/// A compiled kernel, of a type that only its compiler knows.
pub type Program = dyn Any + Send + Sync;

/// What a compiler has worked out for one launch, and may use when that launch is repeated.
#[doc(hidden)]
pub type Memo = Option<Box<dyn Any + Send>>;

/// What a compiler can do beyond single kernels without overlap.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Abilities {
    /// A launch may have several stages, with local arrays between them.
    pub stages: bool,
    /// A stage may have a [`Shift`].
    pub shifted_stores: bool,
    /// It takes the matrix of a product with a vector by rows. So it gains by [`Backend::multiply_twice`], and a kernel
    /// may feed it that matrix.
    #[doc(hidden)]
    pub products: bool,
    /// A kernel may have positions, gathers, pieces and draws.
    #[doc(hidden)]
    pub addresses: bool,
    /// It reports no floating-point exceptions, so an element that nothing reads need not be computed.
    #[doc(hidden)]
    pub never_warns: bool,
    /// It has [`Compiler::launch_into`].
    #[doc(hidden)]
    pub feeds: bool,
    /// A launch may have several stages that work row by row, with local arrays between them. They have the same
    /// [`leading_axes`], and row `i` of each depends only on row `i` of the others.
    #[doc(hidden)]
    pub rows: bool,
    /// It checks every position again, and takes these of `Action::Index` in the device's memory: a `Nonzero` with one
    /// axis, a `Take` of evenly spaced single elements by a mask, and a `Take` into C order or a `Put` that does not
    /// add by one integer key.
    #[doc(hidden)]
    pub indexes: bool,
    /// Launches are asynchronous, so one more costs less than a wait for those before it.
    #[doc(hidden)]
    pub is_asynchronous: bool,
}

impl Abilities {
    #[doc(hidden)]
    pub const CPU: Abilities = Abilities {
        stages: true,
        shifted_stores: true,
        products: true,
        addresses: true,
        never_warns: false,
        feeds: true,
        rows: false,
        indexes: false,
        is_asynchronous: false,
    };
    #[doc(hidden)]
    pub const GPU: Abilities = Abilities {
        stages: false,
        shifted_stores: false,
        products: false,
        never_warns: true,
        rows: true,
        indexes: true,
        is_asynchronous: true,
        ..Abilities::CPU
    };
}

pub trait Compiler {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// Compiles a kernel. The runtime caches the result.
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>>;

    /// Runs the stages, with the effect of running each in turn.
    ///
    /// Stages are joined only if a row of each depends on nearby rows of the earlier ones. So they gain from being
    /// run together, a block of rows at a time.
    ///
    /// # Safety
    /// As for [`Backend::execute`]; and each stage's program came from this compiler, for that stage's kernel.
    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report>;

    /// Runs an elementwise stage and then a `Gather`, `Scatter` or `Index`, and also returns the exceptions of that.
    ///
    /// The stage stores only local arrays, which are its last arguments, whole and in C order. The consumer reads each
    /// whole and in C order, perhaps in another shape, and its key has a whole number of elements for each of the
    /// stage's rows. Each input of a
    /// `Scatter` is evenly spaced. The stage reads the consumer's output only if that is a put by a mask, and then at
    /// the same indices. With the ability `products` the consumer may be a `Matmul` with a vector, whose matrix has the
    /// stage's rows in memory.
    ///
    /// # Safety
    /// As for [`Compiler::launch`] and [`Backend::execute`].
    #[doc(hidden)]
    unsafe fn launch_into(&self, _stage: &Stage<'_>, consumer: &Instruction<StageArg<'_>>) -> Result<(Report, Flags)> {
        Err(crate::Error::Device(format!("this backend cannot feed {}", consumer.action.name())))
    }

    /// As [`Compiler::launch`], with the order of each stage's folds, where that changes how they round.
    ///
    /// # Safety
    /// As for [`Compiler::launch`]; and each order is that of an array with its stage's shape.
    #[doc(hidden)]
    unsafe fn launch_in_order(&self, stages: &[Stage<'_>], _orders: &[Option<&FoldOrder>]) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.launch(stages) }
    }

    /// As [`Compiler::launch_in_order`], for a launch that is being repeated.
    ///
    /// # Safety
    /// As for [`Compiler::launch_in_order`]. The memo is empty, or was left by a call that differs from this one only
    /// in its scalars, its buffers and the offset of each array as a whole.
    #[doc(hidden)]
    unsafe fn launch_again(
        &self,
        stages: &[Stage<'_>],
        orders: &[Option<&FoldOrder>],
        _memo: &mut Memo,
    ) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.launch_in_order(stages, orders) }
    }
}
