//! The portable loops and this processor's, against the meaning of each operation on one element.

mod copies;
mod corners;
mod folds;
mod maps;
mod support;
