//! What a listener hears.

use std::time::{Duration, Instant};

use ndfuse_types::{DType, Op};

use crate::bytecode::{Action, Fold, Indexing, Instruction, Line};
use crate::kernel::Kernel;
use crate::plan::FusionBreak;
use crate::runtime::Runtime;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Instant,
    pub length: Duration,
    /// The part that lies in no span inside this one.
    pub own: Duration,
}

pub enum Event<'a> {
    Work {
        span: Span,
        line: Line,
        work: Work<'a>,
    },
    /// An array has been given memory, or has brought its own.
    Array {
        runtime: &'static Runtime,
        line: Line,
        dtype: DType,
        shape: &'a [usize],
        bytes: usize,
    },
    /// Another profile has taken this long for a measurement of its own.
    Pause(Duration),
}

pub enum Work<'a> {
    Launch(Launch<'a>),
    /// A flush, whose own time is that of planning and allocating.
    Planning,
    Compilation,
    Transfer {
        bytes: usize,
        to_device: bool,
    },
    /// A front end has had other code do this, as Python has NumPy.
    Fallback(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Loop nests from the planner.
    Fused,
    /// One operation that ran as it was recorded.
    Eager,
    /// One planned operation that cannot fuse, such as a matrix product.
    Library,
    /// Indexing by arrays or a mask that ran at once.
    Indexing,
    /// A kernel from the user's source.
    Custom,
}

pub struct Launch<'a> {
    pub runtime: &'static Runtime,
    pub kind: Kind,
    /// It ran on the host beside a device.
    pub on_host: bool,
    /// It did so because the device cannot do it.
    pub is_fallback: bool,
    /// In program order, and never empty.
    pub steps: &'a [Step<'a>],
    pub shape: &'a [usize],
    pub stages: &'a [&'a Kernel],
    /// What it must read and write, if each element of an array travels once.
    pub bytes: usize,
    pub ended: Option<Ended>,
}

/// An operation in a launch.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub name: &'a str,
    pub line: Line,
    /// Roughly, in additions.
    pub cost: u32,
}

/// Why a kernel took in no further operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ended {
    pub ending: FusionBreak,
    /// That of the operation that could not join it, or else of the call that made it run.
    pub line: Line,
    /// The operation that could not join it.
    pub operation: Option<&'static str>,
}

/// What a NumPy user would call it.
pub fn name_of<V>(instruction: &Instruction<V>) -> &'static str {
    let action = instruction.action;
    match action {
        Action::Map(Op::Copy, _) if instruction.reads().next().is_none() => "fill",
        Action::Map(Op::Copy, _) => "copy",
        Action::Fold { fold, .. } => match fold {
            Fold::Reduce(Op::Add) => "sum",
            Fold::Reduce(Op::Multiply) => "prod",
            Fold::Reduce(Op::Maximum) => "max",
            Fold::Reduce(Op::Minimum) => "min",
            Fold::Reduce(Op::LogicalAnd) => "all",
            Fold::Reduce(Op::LogicalOr) => "any",
            Fold::Scan(Op::Add) => "cumsum",
            Fold::Scan(Op::Multiply) => "cumprod",
            Fold::ArgMax => "argmax",
            Fold::ArgMin => "argmin",
            _ => action.name(),
        },
        Action::Scatter { add: true } | Action::Index(Indexing::Put { add: true }) => "add.at",
        _ => action.name(),
    }
}
