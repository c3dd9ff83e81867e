//! ndfuse.

#[doc(hidden)]
pub mod runtime;

pub use runtime::devices;
