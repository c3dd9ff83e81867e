//! The Python extension module of ndfuse.
