//! What rank 0 tells the others.

use std::ffi::OsString;
use std::ops::Range;

use ndfuse_core::bytecode::Instruction;
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{Axes, Dims, Layout, Scalar};
use serde::{Deserialize, Serialize};

/// Changes with these types, and with anything else on which the ranks must agree.
pub const PROTOCOL: u32 = 1;

/// Names one base's memory on all ranks.
pub type Id = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub id: Id,
    pub layout: Layout,
}

impl Array {
    pub fn with(&self, layout: Layout) -> Array {
        Array { id: self.id, layout }
    }
}

/// A kernel with its arguments.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loop {
    pub kernel: Kernel,
    pub shape: Dims<usize>,
    pub folded: Axes,
    pub args: Vec<Array>,
    pub scalars: Vec<Scalar>,
    /// The axis and the reach of a store that overlaps the loads.
    pub shift: Option<(usize, usize)>,
}

/// Memory that is about to be used for the first time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Placement {
    pub id: Id,
    pub bytes: usize,
    /// The bytes that stay together if it is split.
    pub row: Option<usize>,
}

/// Where an array's bytes lie in a file that every rank can open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePart {
    pub path: OsString,
    pub start: u64,
    /// The file's length and the second and nanosecond of its last change, which show if it was replaced.
    pub stamp: (u64, i64, i64),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Launch(Loop),
    Execute(Box<Instruction<Array>>),
    /// From rank 0's host memory.
    Write(Id, Range<usize>),
    /// To rank 0's host memory.
    Read(Id, Range<usize>),
    Save(Id, Range<usize>, FilePart),
    Load(Id, Range<usize>, FilePart),
    Sync,
    Count,
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    pub freed: Vec<Id>,
    pub placed: Vec<Placement>,
    pub command: Command,
}

/// What one rank has done so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// The messages of array data that it has sent to single ranks, and their bytes.
    pub messages: u64,
    pub bytes: u64,
    /// The collective calls that it has joined, commands included, and the bytes that it has given to them.
    pub collectives: u64,
    pub collective_bytes: u64,
    /// The most that its blocks and its staging have held.
    pub peak_bytes: u64,
}
