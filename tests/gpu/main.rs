//! The GPU backends. These tests need PoCL as `opencl0:0`, Oclgrind, CLBlast, NVRTC and a C compiler.
#![cfg(target_os = "linux")]

mod cache;
mod conformance;
mod cuda_driver;
mod cuda_libraries;
mod kernels;
mod memory;
mod opencl_driver;
mod programs;
mod sums;
mod support;
mod watched;
