//! The OpenCL backend of ndfuse: a driver for [`ndfuse_codegen::Gpu`]. It loads the OpenCL library when first used.

mod clblast;
mod driver;
mod error;
mod memory;
mod platforms;

pub use driver::OpenCl;
pub use platforms::devices;
