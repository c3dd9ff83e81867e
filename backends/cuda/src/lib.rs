//! The CUDA backend of ndfuse: a driver for [`ndfuse_codegen::Gpu`]. It loads NVIDIA's libraries when first used.
//!
//! The driver API is called through cudarc. NVRTC and cuBLAS are loaded here, because cudarc cannot be given the path
//! of a library, and NVIDIA's wheels are not on the system's search path.

mod api;
mod context;
mod cublas;
mod driver;
mod libraries;
mod nvrtc;

pub use api::{device_count, devices};
pub use driver::Cuda;
pub use libraries::{add_package_folder, search_first};
pub use nvrtc::{Nvrtc, Target};
