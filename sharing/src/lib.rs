//! Arrays as DLPack, Arrow and shared memory. It knows no backend and no Python.

pub mod arrow;
pub mod dlpack;
mod layout;
pub mod segment;

pub use layout::{from_bytes, from_elements};
