//! The names of operations in a file, which are NumPy's wherever it has one.

use std::collections::HashMap;
use std::sync::LazyLock;

use ndfuse_core::bytecode::{Action, Distribution, Fold, Indexing, Method};
use ndfuse_core::{DType, Op};

use crate::error::{Checked, cited};

/// An action without its types, axes and counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Map(Op),
    Fold(Fold),
    Range,
    Matmul,
    Gather,
    Scatter { add: bool },
    Method(Method),
    Random(Distribution),
    Index(Indexing),
}

impl Verb {
    pub fn all() -> impl Iterator<Item = Verb> {
        let associative = Op::ALL.iter().filter(|op| op.is_associative());
        let folds = associative.flat_map(|&op| [Fold::Reduce(op), Fold::Scan(op)]).chain([Fold::ArgMax, Fold::ArgMin]);
        (Op::ALL.iter().map(|&op| Verb::Map(op)))
            .chain(folds.map(Verb::Fold))
            .chain([Verb::Range, Verb::Matmul, Verb::Gather, Verb::Scatter { add: false }, Verb::Scatter { add: true }])
            .chain(Method::ALL.iter().copied().map(Verb::Method))
            .chain(Distribution::ALL.iter().copied().map(Verb::Random))
            .chain([Indexing::Take, Indexing::Put { add: false }, Indexing::Put { add: true }].map(Verb::Index))
            .chain([Verb::Index(Indexing::Nonzero)])
    }

    pub fn of(action: &Action) -> Verb {
        match *action {
            Action::Map(op, _) => Verb::Map(op),
            Action::Fold { fold, .. } => Verb::Fold(fold),
            Action::Range => Verb::Range,
            Action::Matmul => Verb::Matmul,
            Action::Gather => Verb::Gather,
            Action::Scatter { add } => Verb::Scatter { add },
            Action::Method(method) => Verb::Method(method),
            Action::Index(indexing) => Verb::Index(indexing),
            Action::Random { distribution, .. } => Verb::Random(distribution),
        }
    }

    pub fn named(name: &str) -> Checked<Verb> {
        static VERBS: LazyLock<HashMap<String, Verb>> =
            LazyLock::new(|| Verb::all().map(|verb| (verb.name(), verb)).collect());
        VERBS.get(name).copied().ok_or_else(|| format!("there is no operation {}", cited(name)))
    }

    pub fn name(self) -> String {
        match self {
            Verb::Map(Op::Copy) => "copy".into(),
            Verb::Map(op) => op.name().into(),
            Verb::Fold(Fold::Reduce(op)) => format!("{}.reduce", op.name()),
            Verb::Fold(Fold::Scan(op)) => format!("{}.accumulate", op.name()),
            Verb::Fold(Fold::ArgMax) => "argmax".into(),
            Verb::Fold(Fold::ArgMin) => "argmin".into(),
            Verb::Range => "arange".into(),
            Verb::Matmul => "matmul".into(),
            Verb::Gather => "take".into(),
            Verb::Scatter { add: false } => "put".into(),
            Verb::Scatter { add: true } => "add.at".into(),
            Verb::Index(Indexing::Take) => "take.rows".into(),
            Verb::Index(Indexing::Put { add: false }) => "put.rows".into(),
            Verb::Index(Indexing::Put { add: true }) => "add.at.rows".into(),
            Verb::Index(Indexing::Nonzero) => "nonzero".into(),
            Verb::Method(Method::SearchSorted { right: true }) => "searchsorted.right".into(),
            Verb::Method(method) => method.name().into(),
            Verb::Random(distribution) => format!("random.{}", distribution.name()),
        }
    }

    /// The type that it computes in when none is given, from the types of the inputs that are arrays and the output's.
    /// `None` if they do not tell.
    pub fn implied_type(self, inputs: &[Option<DType>], out: DType) -> Option<DType> {
        let deciding = match self {
            Verb::Map(op) => inputs.get(op.promoted_operands())?,
            Verb::Fold(Fold::ArgMax | Fold::ArgMin) => inputs,
            _ => &[],
        };
        let mut arrays = deciding.iter().flatten();
        let first = arrays.next().copied().unwrap_or(out);
        arrays.all(|&other| other == first).then_some(first)
    }

    /// The type of a scalar at this position among the inputs.
    pub fn scalar_type(self, position: usize, computed_in: DType) -> Checked<DType> {
        match self {
            Verb::Map(op) => Ok(signature(op, computed_in)?.inputs[position]),
            Verb::Random(distribution) => Ok(distribution.parameter_type(position, computed_in)),
            Verb::Index(Indexing::Put { .. }) if position == 0 => Ok(computed_in),
            _ => Err(format!("{} takes arrays, not numbers", self.name())),
        }
    }

    /// The type that it computes in, after a check of the number of inputs.
    pub fn computing_type(self, given: Option<DType>, inputs: &[Option<DType>], out: DType) -> Checked<DType> {
        let (least, most) = match self {
            Verb::Map(op) => (op.arity(), op.arity()),
            Verb::Random(distribution) => (distribution.arity(), distribution.arity()),
            Verb::Range => (0, 0),
            Verb::Index(Indexing::Nonzero) => (1, 1),
            Verb::Scatter { .. } | Verb::Index(_) => (2, 3),
            Verb::Matmul | Verb::Gather | Verb::Method(Method::SearchSorted { .. } | Method::Solve) => (2, 2),
            Verb::Fold(_) | Verb::Method(_) => (1, 1),
        };
        if !(least..=most).contains(&inputs.len()) {
            let wanted = if least == most { least.to_string() } else { format!("{least} or {most}") };
            return Err(format!("{} takes {wanted} inputs, not {}", self.name(), inputs.len()));
        }
        let unclear = || format!("the inputs of {} differ in type, so it needs dtype=", self.name());
        given.or_else(|| self.implied_type(inputs, out)).ok_or_else(unclear)
    }
}

pub fn signature(op: Op, dtype: DType) -> Checked<ndfuse_core::Signature> {
    op.signature(dtype).ok_or_else(|| format!("{} is not defined for {dtype}; dtype= chooses another type", op.name()))
}
