//! One recorded operation.

use arrayvec::ArrayVec;
use ndfuse_types::{DType, Flags, Op, Scalar, Signature};
use serde::{Deserialize, Serialize};

use super::{Distribution, Indexing, Method};
use crate::error::{Error, Result};

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axes(u64);

impl Axes {
    pub const NONE: Axes = Axes(0);

    pub fn all(ndim: usize) -> Axes {
        Axes(if ndim == 0 { 0 } else { u64::MAX >> (64 - ndim) })
    }

    pub fn one(axis: usize) -> Axes {
        Axes(1 << axis)
    }

    /// The axes as a user lists them: negative ones count from the end, and `None` is every axis.
    #[doc(hidden)]
    pub fn parse(listed: Option<&[isize]>, ndim: usize) -> Result<Axes> {
        let Some(listed) = listed else { return Ok(Axes::all(ndim)) };
        listed.iter().try_fold(Axes::NONE, |axes, &axis| match normalize_axis(axis, ndim)? {
            axis if axes.contains(axis) => Err(Error::Value("duplicate value in 'axis'".into())),
            axis => Ok(Axes(axes.0 | 1 << axis)),
        })
    }

    #[inline]
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 != 0
    }

    /// The number of elements along these axes of `shape`.
    pub fn count_in(self, shape: &[usize]) -> usize {
        shape.iter().enumerate().filter(|&(axis, _)| self.contains(axis)).map(|(_, extent)| extent).product()
    }
}

/// The axis that a possibly negative number names.
pub fn normalize_axis(axis: isize, ndim: usize) -> Result<usize> {
    let counted = if axis < 0 { axis + ndim as isize } else { axis };
    usize::try_from(counted).ok().filter(|&axis| axis < ndim).ok_or(Error::Axis { axis, ndim })
}

/// How the elements along some axes are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fold {
    /// Into one value, by an associative operation.
    Reduce(Op),
    /// Into the int64 position, in C order over those axes, of the first NaN or else the first greatest element.
    ArgMax,
    /// Likewise for the least element.
    ArgMin,
    /// Into running totals along one axis, by an associative operation.
    Scan(Op),
}

impl Fold {
    /// The exceptions that count when folding values of `dtype`.
    pub fn raises(self, dtype: DType) -> Flags {
        match self {
            Fold::Reduce(op) | Fold::Scan(op) => op.raises(dtype),
            Fold::ArgMax | Fold::ArgMin => Flags::NONE,
        }
    }
}

/// What an instruction does. Only `Map`, `Scatter` and `Indexing::Put` write to existing arrays; the others fill a new,
/// dense one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Action {
    /// The inputs are broadcast to the output's shape and cast to the signature's types, and the result is cast to
    /// the output's type. Every input is read as it was before the instruction began.
    Map(Op, Signature),
    /// The one input is cast to `dtype` and folded along `axes`. The output of a scan has the input's shape; any other
    /// has length 1 along `axes`.
    Fold {
        fold: Fold,
        dtype: DType,
        axes: Axes,
    },
    /// The output, int64 with one axis, becomes 0, 1, 2 and so on.
    Range,
    /// The matrix product over the last two axes of two inputs. Both have the output's type and its other axes.
    Matmul,
    /// `out[i] = source.flat[indices[i]]`, from the inputs `source` and `indices`. Positions count in C order, and are
    /// int64 and in range.
    Gather,
    /// `out.flat[indices[i]] = values[i]`, or `+=`, for each `i` in C order, from the inputs `values`, `indices` and
    /// perhaps a bool mask that says which `i` count. The inputs have one shape and do not overlap the output.
    Scatter {
        add: bool,
    },
    Method(Method),
    /// The output, in C order, becomes random numbers. The first input is the key of a [`Draw`](super::Draw), a uint64
    /// scalar. The distribution's parameters follow, with the types that it names: each is a scalar, or a C-contiguous
    /// array of the output's shape.
    Random {
        distribution: Distribution,
        call: u64,
    },
    /// Only a backend that [declares](crate::backend::Backend::indexes) it is given this.
    #[doc(hidden)]
    Index(Indexing),
}

impl Action {
    /// Whether it can be written as a kernel, and so may be declined by a backend that has a compiler.
    #[doc(hidden)]
    #[inline]
    pub fn has_kernel(&self) -> bool {
        matches!(self, Action::Map(..) | Action::Fold { .. } | Action::Range)
    }

    /// Whether it writes only some elements of its output, and leaves the others as they were.
    #[doc(hidden)]
    #[inline]
    pub fn updates(&self) -> bool {
        matches!(self, Action::Scatter { .. } | Action::Index(Indexing::Put { .. }))
    }

    /// The name that NumPy's warnings give this action.
    pub fn name(&self) -> &'static str {
        match self {
            Action::Map(op, _) => op.name(),
            Action::Fold { fold: Fold::Scan(_), .. } => "accumulate",
            Action::Fold { .. } => "reduce",
            Action::Range => "arange",
            Action::Matmul => "matmul",
            Action::Method(method) => method.name(),
            Action::Random { distribution, .. } => distribution.name(),
            Action::Gather | Action::Index(Indexing::Take) => "take",
            Action::Index(Indexing::Nonzero) => "nonzero",
            Action::Scatter { add } | Action::Index(Indexing::Put { add }) => {
                if *add {
                    "add"
                } else {
                    "put"
                }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand<V> {
    Array(V),
    Scalar(Scalar),
}

/// An action on arrays of type `V`: views while it is queued, buffers with layouts when a backend gets it.
///
/// Instructions are checked when they are built. No array in one is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction<V> {
    pub action: Action,
    pub out: V,
    pub inputs: ArrayVec<Operand<V>, 3>,
}

impl<V> Instruction<V> {
    /// An instruction with at most three inputs.
    #[inline]
    pub fn new(action: Action, out: V, inputs: impl IntoIterator<Item = Operand<V>>) -> Instruction<V> {
        Instruction { action, out, inputs: inputs.into_iter().collect() }
    }

    /// The inputs that are arrays.
    #[inline]
    pub fn reads(&self) -> impl Iterator<Item = &V> + Clone {
        self.inputs.iter().filter_map(|input| match input {
            Operand::Array(array) => Some(array),
            Operand::Scalar(_) => None,
        })
    }

    /// The inputs that are arrays, then the output.
    #[inline]
    pub fn arrays(&self) -> impl Iterator<Item = &V> + Clone {
        self.reads().chain([&self.out])
    }

    /// The same instruction on another kind of array.
    #[inline]
    pub fn map<'a, W>(&'a self, mut convert: impl FnMut(&'a V) -> W) -> Instruction<W> {
        let mut inputs = ArrayVec::new();
        for input in &self.inputs {
            inputs.push(match input {
                Operand::Array(array) => Operand::Array(convert(array)),
                Operand::Scalar(scalar) => Operand::Scalar(*scalar),
            });
        }
        Instruction { action: self.action, out: convert(&self.out), inputs }
    }
}
