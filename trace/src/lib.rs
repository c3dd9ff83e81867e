//! Bytecode as a file: its format, and recording, checking and running it.
//!
//! A file is a list of the statements in `format`, in the form of `binary` or of `text`. `check` turns each statement
//! into a [`Step`], or refuses it. A [`Program`] is a file that has passed whole, a [`Replay`] runs its steps on a
//! device, and a [`Tracer`] writes a file from a run.

mod binary;
mod check;
mod error;
mod format;
mod operation;
mod program;
mod reading;
mod record;
mod replay;
mod text;
mod values;

pub use check::{Limits, Place, Step};
pub use error::{LoadError, Position, printable};
pub use operation::Verb;
pub use program::{Form, Program, check_replaceable};
pub use reading::Reading;
pub use record::{Tracer, beside};
pub use replay::{Reads, Replay};
