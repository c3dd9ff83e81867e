//! Loops over host memory. Foreign code may change an exposed key during one, so none trusts an earlier look at it.

mod bins;
mod keys;
mod masks;
mod rows;
mod vector;
mod walk;

pub use bins::{greatest_bin, tally};
pub use masks::{bytes, count, locate, sample};
pub use rows::{Keys, Transfer, adds, transfer};
pub use vector::{Vector, move_elements};
pub use walk::first_outside;
