//! The bytecode: what front ends record, and where each instruction came from.

mod indexing;
mod instruction;
mod method;
mod origin;
mod random;
pub mod sampling;

pub use indexing::{Indexing, Roles};
pub use instruction::{Action, Axes, Fold, Instruction, Operand, normalize_axis};
pub use method::Method;
pub use origin::{Caller, Line, Origin, Warning};
pub use random::{Distribution, Draw};
