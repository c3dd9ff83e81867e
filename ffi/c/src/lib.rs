//! The C interface of ndfuse.
