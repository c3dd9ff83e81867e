//! A small typed IR for scalar loops, and its translation to machine code by Cranelift. It knows no language.
//!
//! A [`Builder`] makes one function in SSA form, folding constants and merging repeated values and guards as it goes.
//! [`Builder::compile`] turns short branches into selects, drops what nothing uses and gives [`Code`]. The function
//! takes an address and returns an integer. A *guard* leaves for an exit block, with a number that names it, unless its
//! condition holds.

mod builder;
mod codegen;
mod fold;
mod ir;
mod predicate;
mod prune;

pub use builder::Builder;
pub use codegen::{Code, has_fused_multiply_add};
pub use ir::{Binary, Block, Checked, Condition, Ty, Unary, Value, Width};
