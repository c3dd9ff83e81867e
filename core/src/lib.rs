//! Bytecode, planner, kernel IR and backend interface of ndfuse. It knows no backend.
//!
//! The modules form a pipeline: [`array`] has the handles, `record` checks operations and makes [`bytecode`] of them,
//! `plan` fuses that into [`kernel`]s, and `runtime` runs them on a [`backend`].

pub mod array;
pub mod backend;
mod error;
mod ir;
#[doc(hidden)]
pub mod log;
pub mod ops;
mod plan;
mod record;
mod runtime;

pub use array::{Dims, Index, Layout, View};
pub use bytecode::{Axes, Caller, Origin, Warning};
pub use error::{Error, Result, panic_text};
pub use ir::{bytecode, kernel};
pub use ndfuse_types::{DType, Flags, Kind, Number, Op, Scalar, Signature};
pub use plan::FusionBreak;
pub use record::{Input, Order, Recorder};
pub use runtime::*;
