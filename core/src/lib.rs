//! Bytecode, planner, kernel IR and backend interface of ndfuse.
#![allow(dead_code, unused_imports)]
pub mod array;
pub mod backend;
pub mod bytecode;
mod error;
pub mod kernel;

pub use error::{Error, Result};
pub use ndfuse_types::{DType, Flags, Kind, Number, Op, Scalar, Signature};
