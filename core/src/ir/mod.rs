//! The two forms that work takes: [`bytecode`] as it is recorded, and [`kernel`]s once it is fused.

pub mod bytecode;
pub mod kernel;
