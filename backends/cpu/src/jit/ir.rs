//! The emitter's two forms of code: statements on values, and then instructions on registers.
//!
//! All lanes of a function have one width. A bool is a mask of that width, with all bits set or none.

use ndfuse_core::DType;

/// An operand in memory, which the function follows with a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// Its position in the walker's table, which has its address and its pitch.
    pub entry: usize,
    pub dtype: DType,
    /// The bytes from one column to the next: zero if each row is one element.
    pub step: isize,
}

impl Stream {
    pub fn is_contiguous(&self) -> bool {
        self.step == self.dtype.size() as isize
    }
}

/// Where a vector lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a stream, this many vectors past the present column.
    Stream { stream: usize, vector: usize },
    /// One of the launch's scalars.
    Scalar(usize, DType),
    /// These eight bytes, repeated.
    Constant(u64),
    /// On the stack.
    Spill(usize),
}

/// A comparison of floats. None raises an exception for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Unordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    TowardZero,
}

/// An operation on each lane, which every target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
    Sqrt,
    Round(Rounding),
    Compare(Comparison),
    IntAdd,
    IntSubtract,
    /// For lanes of two or four bytes.
    IntMultiply,
    IntEqual,
    /// Signed.
    IntGreater,
    /// From int32 to float32.
    IntToFloat,
    And,
    Or,
    Xor,
    /// From a mask, the value where it is clear, and the value where it is set.
    Select,
}

impl Primitive {
    pub fn arity(self) -> usize {
        use Primitive::*;
        match self {
            Copy | Sqrt | Round(_) | IntToFloat => 1,
            Select => 3,
            _ => 2,
        }
    }

    pub fn commutes(self) -> bool {
        use Primitive::*;
        matches!(self, Add | Multiply | IntAdd | IntMultiply | IntEqual | And | Or | Xor)
    }
}

/// A position in [`Body::places`].
pub type Value = usize;

#[derive(Clone, Copy, Debug)]
pub enum Statement {
    /// Inputs past the arity repeat the first.
    Compute {
        op: Primitive,
        out: Value,
        inputs: [Value; 3],
    },
    Store(Value, Place),
    /// Adds a value to one of the registers that a row's sums stay in.
    AddToLanes(Value, Register),
    /// See [`Instruction::AddToTotals`].
    AddToTotals(Value, Place),
    /// See [`Instruction::MoveRows`].
    MoveRows(isize),
}

impl Statement {
    pub fn inputs(&self) -> &[Value] {
        match self {
            Statement::Compute { op, inputs, .. } => &inputs[..op.arity()],
            Statement::Store(value, _) | Statement::AddToLanes(value, _) | Statement::AddToTotals(value, _) => {
                std::slice::from_ref(value)
            }
            Statement::MoveRows(_) => &[],
        }
    }
}

/// The inside of a loop, in which each value is assigned once.
#[derive(Default)]
pub struct Body {
    pub statements: Vec<Statement>,
    /// Where each value can be loaded from, if it is not computed. No statement loads it: the allocator does.
    pub places: Vec<Option<Place>>,
}

pub type Register = u8;
pub type Label = usize;

/// How much of a row a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// A vector of this many bytes.
    Vector(usize),
    /// One element, copied into every lane so that no lane raises an exception of its own.
    Element,
}

/// The condition of a jump. Counts are of columns.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    Always,
    AtLeastLeft(usize),
    FewerLeft(usize),
    RowShorterThan(usize),
    /// The column is before the end of the present block of a sum.
    InBlock,
    /// Counts off a row, and holds if it was not the last.
    RowsLeft,
}

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    /// Sets the span of the instructions that are written after it. It is no code itself.
    Span(Span),
    Load(Register, Place),
    Store(Register, Place),
    /// The output may be an input's register. The last input is in `memory`, if that is given.
    Compute {
        op: Primitive,
        out: Register,
        inputs: [Register; 3],
        memory: Option<Place>,
    },
    /// Adds each lane of floats to its own float64 in a stream.
    AddToTotals(Register, Place),
    /// Writes this sum's part of the present block's record. Its eight lanes begin in that register, and are lost.
    StoreLanes {
        sum: usize,
        first: Register,
    },
    /// Moves on to the next record, past this many bytes.
    NextBlock(usize),
    /// Moves every stream down by this many rows.
    MoveRows(isize),
    FirstColumn,
    /// Moves on by this many columns.
    Advance(usize),
    /// Goes to this many columns before the row's end.
    LastColumns(usize),
    Label(Label),
    Jump(Test, Label),
}

/// The code of an [`Entry`](super::Entry) or a [`SummingEntry`](super::SummingEntry).
pub struct Function {
    /// The bytes in a lane.
    pub width: usize,
    pub streams: Vec<Stream>,
    pub instructions: Vec<Instruction>,
    pub labels: usize,
    pub spills: usize,
    /// It has the fifth argument, the records of blocks.
    pub has_blocks: bool,
}
