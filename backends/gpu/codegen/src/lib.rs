//! The kernel renderer and the backend that ndfuse's GPU drivers share.
//!
//! [`Gpu`] is a whole backend over a small [`Driver`]. For each launch `nest` orders and merges the axes and `grid`
//! shares them out among work-groups. `launch` then picks a `variant` of the kernel, which `render` writes as C that
//! either [`dialect`] compiles, and `functions` keeps what has been compiled.

mod addresses;
mod backend;
mod disk_cache;
mod driver;
mod functions;
mod grid;
mod launch;
mod memory;
mod methods;
mod nest;
mod process;
mod render;
mod tuning;
mod variant;

pub use backend::{Gpu, Options, custom, sharing};
pub use disk_cache::DiskCache;
pub use driver::{Call, Device, Driver, ENTRY_POINT, Gemm, Matrices, Region};
pub use process::Process;
pub use tuning::Tuning;

/// What a driver puts before a rendered kernel to make it a program in its language.
pub mod dialect {
    pub const OPENCL: &str = include_str!("c/opencl.h");
    pub const CUDA: &str = include_str!("c/cuda.h");
}
