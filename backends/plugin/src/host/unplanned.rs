//! The host's backend beside a plugin that takes no kernels.
//!
//! Nothing is planned then, so the host gets instructions whose inputs may overlap their output. A backend with a
//! compiler does not expect those, so this sends them through a temporary.

use ndfuse_core::array::{Overlap, memory_order, overlap};
use ndfuse_core::backend::{Arg, Backend, Buffer, Compiler};
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::{Error, Flags, Layout, Op, Result, Signature};

pub struct Unplanned<B> {
    backend: B,
}

impl<B: Backend> Unplanned<B> {
    pub fn new(backend: B) -> Unplanned<B> {
        Unplanned { backend }
    }
}

impl<B: Backend> Backend for Unplanned<B> {
    fn name(&self) -> &str {
        self.backend.name()
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        let (Action::Map(..), out) = (instruction.action, instruction.out) else {
            // SAFETY: the caller's promises are passed on; only a map's inputs overlap its output.
            return unsafe { self.backend.execute(instruction) };
        };
        if instruction.reads().all(|input| matches!(relation(input, &out), Overlap::Same | Overlap::Disjoint)) {
            // SAFETY: the overlap has just been checked.
            return unsafe { self.backend.execute(instruction) };
        }
        let (dtype, order) = (out.layout.dtype, memory_order(out.layout.ndim(), [out.layout].into_iter()));
        let layout = Layout::dense_in(dtype, &out.layout.shape, order.into_iter());
        let bytes = layout.size() * dtype.size();
        let refused = || Error::Memory(format!("Unable to allocate {bytes} bytes for a copy of overlapping arrays"));
        let temporary = Arg { buffer: &Buffer::host(bytes).ok_or_else(refused)?, layout: &layout };
        let copy = Instruction::new(Action::Map(Op::Copy, Signature::uniform(dtype)), out, [Operand::Array(temporary)]);
        // SAFETY: the temporary fills a buffer of its own, so it overlaps nothing.
        unsafe {
            let raised = self.backend.execute(&Instruction { out: temporary, ..instruction.clone() })?;
            if raised.is_some() { Ok(self.backend.execute(&copy)?.and(raised)) } else { Ok(None) }
        }
    }
}

fn relation(a: &Arg<'_>, b: &Arg<'_>) -> Overlap {
    if std::ptr::eq(a.buffer, b.buffer) { overlap(a.layout, b.layout) } else { Overlap::Disjoint }
}
