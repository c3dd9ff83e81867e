/* Kernels from your own C source. Include ndfuse.h, not this file. */
