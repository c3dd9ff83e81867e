//! The tuned CPU backend of ndfuse.
