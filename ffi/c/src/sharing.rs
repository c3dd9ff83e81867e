//! Sharing memory with other code.
