//! Instructions on memory that has no base, for compiled loops, which keep their small temporaries to themselves.

use ndfuse_types::Flags;

use super::Runtime;
use crate::array::Layout;
use crate::backend::{Arg, Buffer};
use crate::bytecode::{Action, Instruction, Operand};

/// The address of an array's element at index zero, and its layout, whose offset is zero.
pub type Borrowed<'a> = (*mut u8, &'a Layout);

impl Runtime {
    /// Runs an instruction of one input at once. `None` if it failed.
    ///
    /// # Safety
    /// The device works on host memory, and the arrays are as [`crate::backend::Backend::execute`] needs them.
    #[doc(hidden)]
    pub unsafe fn execute_borrowed(&self, action: Action, out: Borrowed<'_>, input: Borrowed<'_>) -> Option<Flags> {
        let buffer =
            |(origin, layout): Borrowed<'_>| Buffer::foreign(origin, layout.byte_span().end as usize, Box::new(()));
        let (result, source) = (buffer(out), buffer(input));
        let operand = Operand::Array(Arg { buffer: &source, layout: input.1 });
        let instruction = Instruction::new(action, Arg { buffer: &result, layout: out.1 }, [operand]);
        let _state = self.lock();
        // SAFETY: the caller vouches for the arrays, and the lock keeps other threads from the backend.
        unsafe { self.device_backend().execute(&instruction) }.ok()?
    }
}
