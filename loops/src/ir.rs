//! The values, statements and blocks of a function.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// The result of a comparison.
    Flag,
    /// 64 bits, which also serve as an address.
    Int,
    F32,
    F64,
    F32x4,
    F64x2,
}

impl Ty {
    pub fn is_float(self) -> bool {
        !matches!(self, Ty::Flag | Ty::Int)
    }
}

/// How a value lies in memory. A narrow integer is extended as it is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Whole(Ty),
    Signed(u8),
    Unsigned(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, and the even one of two.
    Round,
    /// A flag as 0 or 1, a signed integer as a float, a float at the other width, a float truncated to a signed integer
    /// with saturation, or a float in each lane of a vector.
    Convert(Ty),
    ConvertUnsigned(Ty),
    /// The low bytes of an integer, extended again.
    Wrap(Width),
    /// Whether a vector has any bit set.
    AnyBit,
}

/// On integers these wrap, shifts take their count modulo 64, and a divisor must be neither 0 nor -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    /// Of signed integers, as is `Max`.
    Min,
    Max,
    CopySign,
}

impl Binary {
    pub(crate) fn divides(self) -> bool {
        matches!(self, Binary::Divide | Binary::DivideUnsigned)
    }
}

/// An integer operation that also tells whether it overflowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checked {
    /// `Add`, `Subtract` or `Multiply`.
    pub op: Binary,
    pub is_signed: bool,
}

/// Only `NotEqual` and `Unordered` hold of a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    /// Of unsigned integers, as is `BelowEqual`.
    Below,
    BelowEqual,
    /// Either float is a NaN.
    Unordered,
}

pub(crate) type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Definition {
    Constant(Ty, u64),
    Parameter(Block, u32),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Checked(Checked, Value, Value),
    /// Whether this `Checked` value overflowed.
    Overflowed(Value),
    Compare(Condition, Value, Value),
    Select(Value, Value, Value),
    MultiplyAdd(Value, Value, Value),
    Load(Width, Value, i32),
    /// Of the C function at the address that is the first value.
    Call(Values),
}

impl Definition {
    pub fn operands(&self) -> Values {
        match *self {
            Definition::Constant(..) | Definition::Parameter(..) => Values::new(),
            Definition::Unary(_, a) | Definition::Overflowed(a) | Definition::Load(_, a, _) => Values::from_slice(&[a]),
            Definition::Binary(_, a, b) | Definition::Checked(_, a, b) | Definition::Compare(_, a, b) => {
                Values::from_slice(&[a, b])
            }
            Definition::Select(a, b, c) | Definition::MultiplyAdd(a, b, c) => Values::from_slice(&[a, b, c]),
            Definition::Call(ref values) => values.clone(),
        }
    }
}

pub(crate) struct Node {
    pub definition: Definition,
    pub ty: Ty,
    pub block: Block,
    /// The least and the greatest that an integer or a flag can be.
    pub range: (i64, i64),
}

pub(crate) enum Statement {
    Define(Value),
    Store {
        width: Width,
        address: Value,
        offset: i32,
        value: Value,
    },
    /// Goes to `exit`, whose one parameter gets `number`, unless the flag is as `expected`.
    Guard {
        flag: Value,
        expected: bool,
        exit: Block,
        number: u32,
    },
}

#[derive(Default)]
pub(crate) enum Terminator {
    #[default]
    Open,
    Jump(Block, Vec<Value>),
    /// To `later` if the flag has this truth, and otherwise to `sooner`.
    Branch {
        flag: Value,
        truth: bool,
        later: Block,
        sooner: Block,
    },
    Return(Value),
}

#[derive(Default)]
pub(crate) struct Body {
    pub parameters: Vec<Value>,
    pub statements: Vec<Statement>,
    pub terminator: Terminator,
    pub is_cold: bool,
    /// Its branch often goes either way.
    pub is_unpredictable: bool,
    /// The nearest block that every path to this one passes, and how many such there are.
    pub dominator: Option<Block>,
    pub depth: u32,
}

/// Its entry is the first block.
#[derive(Default)]
pub(crate) struct Function {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Body>,
}

impl std::ops::Index<Value> for Function {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.0 as usize]
    }
}

impl std::ops::Index<Block> for Function {
    type Output = Body;

    fn index(&self, block: Block) -> &Body {
        &self.blocks[block.0 as usize]
    }
}

impl std::ops::IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut Body {
        &mut self.blocks[block.0 as usize]
    }
}
