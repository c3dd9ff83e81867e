//! Kernels from your own C source.
