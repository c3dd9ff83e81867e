//! Element types, the operation table and element semantics of ndfuse.
//!
//! This is the first stage of `ndfuse-core`, which re-exports it. It is a crate of its own so that the many
//! generated loops that depend on it are not rebuilt when the planner changes.

mod dtype;
pub mod element;
mod flags;
mod op;
mod scalar;

pub use dtype::{DType, Kind};
pub use flags::Flags;
pub use op::{Op, Signature};
pub use scalar::{Number, Scalar};
