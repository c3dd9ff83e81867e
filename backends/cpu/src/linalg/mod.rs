//! Matrix products and factorisations.

pub mod factor;
mod matmul;

pub use matmul::{matmul, multiply_if_small};
