//! Arrays on device memory that someone else owns.
