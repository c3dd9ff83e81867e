//! Launching kernels from users' source.
