//! The operands of a call, as the buffers, layouts and scalars that a backend takes.

use ndfuse_core::backend::{Arg, Backend, Buffer};
use ndfuse_core::{DType, Layout, Result, Scalar};

use super::known;
use crate::abi::{self, Handle, slice};
use crate::numbers::Numbered;

pub struct Arrays {
    layouts: Vec<(Handle, Layout)>,
    /// The host's memory, if the backend works on it. Arrays with the same memory get the same buffer.
    borrowed: Vec<Buffer>,
}

impl Arrays {
    /// # Safety
    /// The operands are arrays of this backend's device, and outlive the result.
    pub unsafe fn new<'a>(backend: &dyn Backend, operands: impl Iterator<Item = &'a abi::Operand>) -> Result<Arrays> {
        let (mut arrays, on_host) = (Arrays { layouts: Vec::new(), borrowed: Vec::new() }, backend.memory().is_none());
        for &abi::Operand { memory, bytes, offset, shape, strides, ndim, dtype, .. } in operands {
            // SAFETY: an array has an extent and a stride for each axis.
            let (shape, strides) =
                unsafe { (slice(shape, ndim as usize).into(), slice(strides, ndim as usize).into()) };
            arrays.layouts.push((memory, Layout { dtype: known(DType::numbered(dtype))?, offset, shape, strides }));
            if on_host && arrays.find(memory).is_none() {
                // SAFETY: the memory outlives the result, which owns the buffer.
                arrays.borrowed.push(unsafe { Buffer::borrowed(memory.cast(), bytes) });
            }
        }
        Ok(arrays)
    }

    pub fn args(&self) -> impl Iterator<Item = Arg<'_>> {
        self.layouts.iter().map(|(memory, layout)| {
            // SAFETY: memory that is not the host's is a handle from `alloc`, which points to a buffer.
            Arg { buffer: self.find(*memory).unwrap_or_else(|| unsafe { &*memory.cast() }), layout }
        })
    }

    fn find(&self, memory: Handle) -> Option<&Buffer> {
        self.borrowed.iter().find(|buffer| buffer.host_ptr() == memory.cast())
    }
}

/// # Safety
/// The operand is a scalar.
pub unsafe fn scalar(operand: &abi::Operand) -> Result<Scalar> {
    // SAFETY: a scalar points to one element of its type.
    Ok(unsafe { Scalar::read(known(DType::numbered(operand.dtype))?, operand.scalar.cast()) })
}
