//! The bytecode: what front ends record, and where each instruction came from.

mod instruction;
mod origin;

pub use instruction::{Action, Axes, Fold, Instruction, Operand, normalize_axis};
pub use origin::{Caller, Origin, Warning};
