//! Matrix products and factorisations.

pub mod factor;
mod matmul;

pub use matmul::{BLOCK_ROWS, Blas, matmul, multiply_if_small, sweep, use_blas};
