//! Kernels from users' own C source, on arrays of any dtype. `ndfuse::kernels` is the typed form, and `docs/kernels.md`
//! describes the source.
//!
//! Each kind wraps the user's text in a whole program. For `"T x, T y"` and `"y = 2 * x"`, [`Elementwise`] writes a loop
//! that loads `x`, runs the statement and stores `y`, once for each combination of dtypes and kinds of stride.
#![cfg(any(feature = "opencl", feature = "cuda"))]

mod arguments;
mod elementwise;
mod nest;
mod parameters;
mod program;
mod raw;
mod reduction;
mod text;

pub use arguments::Value;
pub use elementwise::Elementwise;
pub use program::Target;
pub use raw::Raw;
pub use reduction::{Reduction, ReductionSource};
