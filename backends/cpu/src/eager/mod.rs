//! Single instructions on small and mid-sized arrays, where the cost of the call counts.

mod fold;
mod staged;
mod vectors;

pub use fold::FoldKernels;
use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{Flags, Op, Signature};

use crate::threads::Threads;

const LARGEST_ELEMENT: usize = 16;

/// Runs an elementwise instruction. `None` if a kernel would do it better.
///
/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], and an input overlaps the output exactly or not at all.
#[inline]
pub unsafe fn map(
    threads: &Threads,
    op: Op,
    signature: &Signature,
    instruction: &Instruction<Arg<'_>>,
) -> Option<Flags> {
    // SAFETY: the caller's promises are passed on.
    unsafe { vectors::map(threads, op, signature, instruction).or_else(|| staged::map(op, signature, instruction)) }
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
