//! These tests live inside the crate so that they can run the portable loops as well as this processor's.

mod copies;
mod corners;
mod folds;
mod maps;
mod support;
