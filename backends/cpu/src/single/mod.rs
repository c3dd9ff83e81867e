//! One instruction that was not planned.
//!
//! It is run as a `kernel`, like any other. The one bypass is for operands that a tile loop can take where they lie, as
//! in `a + b` or `a.sum()`: on small arrays even a prepared launch costs more than those do.

mod dense_fold;
mod dense_map;
mod kernel;

pub use kernel::Kernels;
use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Action, Instruction};
use ndfuse_core::{Flags, Result};

use crate::Cpu;

impl Cpu {
    /// Runs a `Map` or a `Fold`.
    ///
    /// # Safety
    /// As for [`ndfuse_core::backend::Backend::execute`], and an input overlaps the output exactly or not at all.
    #[inline]
    pub(crate) unsafe fn run_single(&self, instruction: &Instruction<Arg<'_>>) -> Result<Flags> {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            let bypassed = match instruction.action {
                Action::Map(op, signature) => dense_map::run(self.threads, op, &signature, instruction),
                Action::Fold { fold, dtype, axes } => {
                    let input = instruction.reads().next().filter(|input| input.layout.dtype == dtype);
                    let raised = input.and_then(|input| dense_fold::run(fold, axes, input, &instruction.out));
                    raised.map(|raised| raised & fold.raises(dtype))
                }
                _ => None,
            };
            bypassed.map_or_else(|| self.kernels.run(self.threads, instruction), Ok)
        }
    }
}

/// # Safety
/// `out` is a dense int64 vector that nothing else touches.
pub unsafe fn range(out: &Arg<'_>) -> Flags {
    let origin = out.host_origin().cast::<i64>();
    for position in 0..out.layout.size() {
        // SAFETY: this is an element of the vector.
        unsafe { origin.add(position).write(position as i64) };
    }
    Flags::NONE
}
