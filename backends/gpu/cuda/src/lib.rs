//! The CUDA backend of ndfuse: a driver for [`ndfuse_codegen::Gpu`]. It loads NVIDIA's libraries when first used.
//!
//! The driver API has cudarc's types. The libraries are loaded here, because cudarc cannot be told which file to load,
//! and NVIDIA's wheels are not on the system's search path.

mod api;
mod batches;
mod context;
mod cublas;
mod cufft;
mod cusolver;
mod driver;
mod libraries;
mod nvrtc;
mod sys;

pub use api::{device_count, devices};
pub use driver::Cuda;
pub use libraries::{add_package_folder, search_first};
pub use nvrtc::{Nvrtc, Target};
