//! Kernels from users' source.
