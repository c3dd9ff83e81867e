//! The reference backend of ndfuse.
