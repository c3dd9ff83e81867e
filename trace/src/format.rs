//! The statements of version 1.
//!
//! The binary form is these types as postcard encodes them, so the order of variants and fields is fixed for good.
//! New variants go at the end, and new operations need only a name.

use arrayvec::ArrayVec;
use ndfuse_core::{DType, Dims, Flags, Layout};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The most bytes of values in one statement.
pub const MOST_VALUE_BYTES: usize = 1 << 20;

/// The floating-point exceptions, in the order of their bits in [`Statement::Watch`].
pub const EXCEPTIONS: [(&str, Flags); 4] = [
    ("divide", Flags::DIVIDE),
    ("overflow", Flags::OVERFLOW),
    ("underflow", Flags::UNDERFLOW),
    ("invalid", Flags::INVALID),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Statement {
    End,
    /// A new array: the result of the operation, or zeros. An older one of its name is freed afterwards.
    New(Array, Option<Operation>),
    /// An operation that writes into an existing array.
    Update(View, Operation),
    /// Values from outside, in C order.
    Write(View, #[serde(with = "serde_bytes")] Vec<u8>),
    /// The program looks at these elements. With `claim`, it may also write to the array.
    Read {
        view: View,
        claim: bool,
        expected: Expected,
    },
    Free(String),
    Flush,
    /// The source line of what follows. Without a file, it is the last one named.
    At(Option<String>, u32),
    /// The floating-point exceptions that the following operations report.
    Watch(u8),
    /// Whether the following operations finish before the next begins.
    Urgent(bool),
    /// The size from which the following operations are queued.
    EagerBelow(usize),
}

/// A dense array. Without strides it is in C order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub name: String,
    pub dtype: Type,
    pub shape: Dims<usize>,
    pub strides: Option<Dims<isize>>,
}

/// Elements of an array. Without a window, all of them as they were declared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub array: String,
    pub window: Option<Window>,
}

/// Element `index` lies `offset + Σ index[k] * strides[k]` elements of `dtype` into the array's memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub dtype: Type,
    pub offset: isize,
    pub shape: Dims<usize>,
    pub strides: Dims<isize>,
}

impl From<Layout> for Window {
    fn from(layout: Layout) -> Window {
        Window { dtype: Type(layout.dtype), offset: layout.offset, shape: layout.shape, strides: layout.strides }
    }
}

impl From<&Window> for Layout {
    fn from(Window { dtype, offset, shape, strides }: &Window) -> Layout {
        Layout { dtype: dtype.0, offset: *offset, shape: shape.clone(), strides: strides.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// See `operation`.
    pub name: String,
    pub inputs: ArrayVec<Operand, 3>,
    /// The type that an elementwise operation or a fold computes in, where its operands do not tell.
    pub dtype: Option<Type>,
    /// The axes of a fold. Without them it folds all.
    pub axes: Option<Dims<usize>>,
    /// The key and the call of random numbers.
    pub draw: Option<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    Array(View),
    /// The element's bytes, as a little-endian number.
    Scalar(Type, u128),
}

/// What the recorded run saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expected {
    Unknown,
    Values(#[serde(with = "serde_bytes")] Vec<u8>),
    /// See `values::digest`.
    Digest(u64),
}

/// A dtype, stored as its place in [`Type::ORDER`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub struct Type(pub DType);

impl Type {
    const ORDER: [DType; 14] = {
        use DType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128]
    };

    pub fn named(name: &str) -> Option<Type> {
        Type::ORDER.into_iter().find(|dtype| dtype.name() == name).map(Type)
    }
}

impl TryFrom<u8> for Type {
    type Error = &'static str;

    fn try_from(code: u8) -> Result<Type, Self::Error> {
        Type::ORDER.get(usize::from(code)).map(|&dtype| Type(dtype)).ok_or("unknown dtype")
    }
}

impl From<Type> for u8 {
    fn from(dtype: Type) -> u8 {
        Type::ORDER.iter().position(|&known| known == dtype.0).expect("every dtype has a code") as u8
    }
}

/// Refuses a version that this release does not know.
pub fn check_version(version: u32) -> Result<(), String> {
    if version == VERSION {
        return Ok(());
    }
    Err(format!("the file has version {version}, and this release of ndfuse reads version {VERSION}"))
}
