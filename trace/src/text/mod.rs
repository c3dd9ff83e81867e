//! The text form: one statement on each line.

mod cursor;
mod number;
mod parse;
mod print;

pub use number::write_number;
pub use parse::Reader;
pub use print::{append, type_and_shape, write_header};
