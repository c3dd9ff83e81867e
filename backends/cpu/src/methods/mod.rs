//! The extension methods.

mod fourier;
mod order;

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Instruction, Method};
use ndfuse_core::{DType, Result};
use num_complex::{Complex32, Complex64};

use crate::linalg::factor;
use crate::threads::Threads;

/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with this method's instruction.
pub unsafe fn run(threads: &Threads, method: Method, instruction: &Instruction<Arg<'_>>) -> Result<()> {
    let (out, inputs): (_, Vec<&Arg<'_>>) = (&instruction.out, instruction.reads().collect());
    // SAFETY: the caller's promises are passed on, with the element type of the arrays.
    unsafe {
        match (method, out.layout.dtype) {
            (Method::Sort | Method::ArgSort, _) => order::sort(threads, inputs[0], out, method == Method::ArgSort),
            (Method::SearchSorted { right }, _) => order::search(threads, inputs[0], inputs[1], out, right),
            (Method::Fft { inverse }, DType::C64) => fourier::transform::<f32>(threads, inputs[0], out, inverse),
            (Method::Fft { inverse }, _) => fourier::transform::<f64>(threads, inputs[0], out, inverse),
            (_, DType::F32) => factor::run::<f32>(threads, &inputs, out),
            (_, DType::F64) => factor::run::<f64>(threads, &inputs, out),
            (_, DType::C64) => factor::run::<Complex32>(threads, &inputs, out),
            _ => factor::run::<Complex64>(threads, &inputs, out),
        }
    }
}
