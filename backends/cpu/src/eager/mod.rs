//! Single instructions on small arrays, where the cost of the call is all that counts.

mod fold;
mod map;

pub use fold::FoldKernels;
pub use map::{map, range};
