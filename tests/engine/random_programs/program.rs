//! A program as data. It states no shape but its own, so any part of one can be taken out and the rest still runs.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::{DType, Flags, Op};

use super::values::{Literal, Noise};

pub const NAMES: usize = 6;
pub const EXPORTS: usize = 2;
pub const MOST_AXES: usize = 4;

#[derive(Clone, Debug)]
pub struct Program {
    pub shape: Vec<usize>,
    /// The exceptions that it asks to be warned of.
    pub watch: Flags,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub act: Act,
    /// The shape that its expressions broadcast to.
    pub region: Region,
    pub parts: Vec<Expr>,
    pub body: Vec<Statement>,
}

/// What a statement does. Where it writes, its first part is the target.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    Let(usize),
    Delete(usize),
    Swap(usize, usize),
    Assign,
    /// The operation on the other parts, with the target as its `out`.
    Update(Op),
    /// A value and a mask.
    AssignWhere,
    /// `target[mask] = op(source[mask], literal)`, from a source and a mask, which may be written twice.
    UpdateSelected(Op, Literal),
    /// Indices along an axis, and values, which it adds if told to.
    Scatter(usize, bool),
    /// Positions in the flattened target, values and perhaps a mask.
    Put(bool),
    /// A mask, and values for its true elements in turn.
    Place,
    Read,
    ReadElement(Place),
    WriteElement(Place, Literal),
    Flush,
    /// Keeps an export under this number, for writing if told to.
    Export(usize, bool),
    WriteExport(usize, Literal),
    ReadExport(usize),
    Release(usize),
    Repeat(usize),
    /// Runs the body in those turns of a loop whose bit is set.
    InTurns(u8),
    /// Runs the body as under `errstate(all="raise")`.
    Strictly,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub form: Form,
    pub parts: Vec<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// The first name from this one on that has a value.
    Name(usize),
    /// A second base on an export's memory.
    Imported(usize),
    /// What the statement writes to.
    Target,
    Literal(Literal),
    Noise(Noise),
    Full(DType, Literal),
    Range(DType),
    Random(u64),

    Window([Cut; MOST_AXES]),
    /// The axes rotated by this many places, or at 0 reversed.
    Transposed(usize),
    /// A run of the flattened array, with these strides: dense, or all 1, so that rows overlap.
    Flat(Place, bool),
    /// The same bytes as other integers, or the real or imaginary parts.
    Reinterpreted(DType),
    /// One index of the first axis, which broadcasts.
    Row(Place),

    Map(Op),
    /// To Fortran's order if told to.
    Cast(DType, bool),
    /// Small whole numbers of a float type, whose sum is exact in any order.
    Rounded(DType),
    /// Along the axes whose bits are set, counted from the last.
    Fold(Fold, u8),
    Matmul,
    /// An array and indices along an axis.
    Gather(usize),
    /// An array and positions in it.
    Take,
    /// An array and a mask.
    Compress,
    /// Integers, and perhaps their weights.
    Counted,
    /// Along an axis, by or at a place.
    Moved(Move, usize, Place),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Roll,
    Concatenate,
    /// The second part is written over the middle of the first.
    Overwrite,
    Repeat,
    Tile,
    Reshape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    Full,
    /// Each axis shorter by this much.
    Inner(usize),
    /// Eighths of each axis. At 0 it has one element.
    Eighths([u8; MOST_AXES]),
    Empty,
}

impl Region {
    pub fn of(self, shape: &[usize]) -> Vec<usize> {
        let extent = |(axis, &full): (usize, &usize)| match self {
            Region::Full => full,
            Region::Inner(margin) => full.saturating_sub(margin).max(1),
            Region::Eighths(eighths) => (full * eighths[axis] as usize / 8).max(1),
            Region::Empty => full * axis.min(1),
        };
        shape.iter().enumerate().map(extent).collect()
    }
}

/// A position that moves with each turn of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub start: usize,
    pub drift: usize,
}

impl Place {
    pub fn among(self, count: usize, turn: usize) -> usize {
        (self.start + self.drift * turn) % count.max(1)
    }
}

/// How a window takes its indices from one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cut {
    pub place: Place,
    /// The indices skipped between two that are taken, if there is room.
    pub gap: usize,
    pub is_reversed: bool,
    /// It takes one index, which broadcasts.
    pub is_thin: bool,
}
