//! ndfuse.
