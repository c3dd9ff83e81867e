//! The kernel IR: one loop nest, as a list of values and what becomes of them.
//!
//! A kernel holds structure alone. Extents, strides, offsets and scalars are arguments of a launch, so the kernel is
//! its own cache key and a loop compiles once.

mod addresses;
mod build;
mod order;
mod show;

pub(crate) use addresses::within;
#[doc(hidden)]
pub use addresses::{Addresses, Window};
#[doc(hidden)]
pub use build::Builder;
use ndfuse_types::{DType, Flags, Op};
#[doc(hidden)]
pub use order::FoldOrder;
use serde::{Deserialize, Serialize};

use crate::array::Dims;
use crate::bytecode::{Axes, Distribution, Fold};

/// The position of a node in [`Kernel::nodes`].
pub type Value = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Expr {
    /// This argument's element, as it was before the kernel began.
    Load(usize),
    /// This scalar of the launch.
    Scalar(usize),
    /// The position in the loop nest, which then has one axis.
    Index,
    /// A value converted to the node's type.
    Cast(Value),
    /// An operation on values that have its signature's types. Places past its arity repeat the first.
    Apply(Op, [Value; 3]),
    // Only a compiler with the ability `addresses` gets the rest.
    /// The int64 offset that this one of [`Addresses::positions`] has at the present indices.
    #[doc(hidden)]
    Position(usize),
    /// The element at an int64 position, in C order, of an argument that is one of [`Addresses::sources`].
    #[doc(hidden)]
    Gather(usize, Value),
    /// The first value inside this one of [`Addresses::windows`], and elsewhere the second, which is an earlier piece.
    /// The earliest piece has its value twice. A piece's value is computed only inside the window, from scalars and
    /// from nodes that nothing else uses.
    #[doc(hidden)]
    Piece(usize, [Value; 2]),
    /// The random number at a position. Four scalar nodes in a row hold the call, the key and two parameters.
    #[doc(hidden)]
    Draw { distribution: Distribution, position: Value, scalars: Value },
}

impl Expr {
    /// The values that this one is computed from.
    pub fn inputs(&self) -> &[Value] {
        match self {
            Expr::Cast(value) | Expr::Gather(_, value) | Expr::Draw { position: value, .. } => {
                std::slice::from_ref(value)
            }
            Expr::Piece(_, values) => values,
            Expr::Apply(op, values) => &values[..op.arity()],
            Expr::Load(_) | Expr::Scalar(_) | Expr::Index | Expr::Position(_) => &[],
        }
    }

    #[doc(hidden)]
    pub fn map_inputs(self, convert: impl Fn(Value) -> Value) -> Expr {
        match self {
            Expr::Cast(value) => Expr::Cast(convert(value)),
            Expr::Apply(op, values) => Expr::Apply(op, values.map(convert)),
            Expr::Gather(arg, position) => Expr::Gather(arg, convert(position)),
            Expr::Piece(window, values) => Expr::Piece(window, values.map(convert)),
            Expr::Draw { distribution, position, scalars } => {
                Expr::Draw { distribution, position: convert(position), scalars: convert(scalars) }
            }
            leaf => leaf,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub expr: Expr,
    pub dtype: DType,
    /// The exceptions to report if this node raises them.
    pub watch: Flags,
}

/// A value that leaves the kernel through an argument. No two sinks share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sink {
    pub arg: usize,
    pub value: Value,
    /// How the value is combined along the launch's folded axes; `None` stores each element.
    pub fold: Option<Fold>,
    pub watch: Flags,
}

/// Nodes come after their inputs. Two arguments of which one is written never overlap, unless the launch says so.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The type of each array argument.
    pub args: Vec<DType>,
    pub nodes: Vec<Node>,
    pub sinks: Vec<Sink>,
}

impl Kernel {
    /// For each axis of a launch, its step in the kernel's index, or in the position that an arg-reduction reports.
    /// It is zero where nothing asks for it, so that those axes can merge.
    pub fn positions(&self, shape: &[usize], folded: Axes) -> Dims<isize> {
        let indexes = self.nodes.iter().any(|node| node.expr == Expr::Index);
        let locates = self.sinks.iter().any(|sink| matches!(sink.fold, Some(Fold::ArgMax | Fold::ArgMin)));
        let (mut positions, mut step) = (Dims::from_elem(0, shape.len()), 1);
        for axis in (0..shape.len()).rev().filter(|&axis| indexes || (locates && folded.contains(axis))) {
            positions[axis] = step;
            step *= shape[axis] as isize;
        }
        positions
    }

    /// Whether the kernel reads this argument.
    pub fn loads(&self, arg: usize) -> bool {
        self.nodes.iter().any(|node| matches!(node.expr, Expr::Load(read) | Expr::Gather(read, _) if read == arg))
    }
}

/// A place in a kernel that can raise floating-point exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Node(Value),
    Sink(usize),
}
