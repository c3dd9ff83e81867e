//! Vectorised tile loops for the CPU backend of ndfuse.
