//! The numbers of `ndfuse_plugin.h`, in both directions.
//!
//! A value's number is its place in a list here, counted from 1, so the lists only ever grow at their ends. What is in
//! no list has no number, and no plugin is asked to do it. Whoever adds to a list raises the revision, and keeps the
//! addition from plugins that state an earlier one.

use ndfuse_core::bytecode::{Action, Axes, Distribution, Fold, Method};
use ndfuse_core::kernel::{Expr, Node, Sink};
use ndfuse_core::{DType, Flags, Op, Signature};

use crate::abi;

pub trait Numbered: Copy + PartialEq + 'static {
    const LIST: &[Self];

    fn number(self) -> Option<u32> {
        Self::LIST.iter().position(|&known| known == self).map(|place| place as u32 + 1)
    }

    fn numbered(number: u32) -> Option<Self> {
        Self::LIST.get((number as usize).checked_sub(1)?).copied()
    }
}

macro_rules! numbered {
    ($type:ident { $($variant:ident),* $(,)? }) => {
        impl Numbered for $type {
            const LIST: &[$type] = &[$($type::$variant),*];
        }
    };
}

numbered! {
    DType { Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, C64, C128 }
}

numbered! {
    Op {
        Copy, Where, Add, Subtract, Multiply, Divide, FloorDivide, Remainder, Fmod, Power, Negative, Positive,
        Absolute, Fabs, Sign, Conjugate, Square, Reciprocal, Sqrt, Cbrt, Maximum, Minimum, Fmax, Fmin, Gcd, Lcm,
        Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, LogicalAnd, LogicalOr, LogicalXor, LogicalNot,
        BitwiseAnd, BitwiseOr, BitwiseXor, Invert, LeftShift, RightShift, BitwiseCount, IsNan, IsInf, IsFinite,
        Signbit, Floor, Ceil, Trunc, Rint, Copysign, Heaviside, Nextafter, Spacing, Ldexp, ModfFraction,
        FrexpMantissa, FrexpExponent, Degrees, Radians, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Logaddexp,
        Logaddexp2, Sin, Cos, Tan, Arcsin, Arccos, Arctan, Arctan2, Hypot, Sinh, Cosh, Tanh, Arcsinh, Arccosh,
        Arctanh,
    }
}

numbered! {
    Distribution { Uniform, Integers, Normal, Lognormal, Exponential, Gamma, Beta, Binomial, Poisson }
}

/// A kind of action, with the whole action where it has no parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Map,
    Reduce,
    Scan,
    ArgMax,
    ArgMin,
    Random,
    Fixed(Action),
}

impl Numbered for Kind {
    const LIST: &[Kind] = &[
        Kind::Map,
        Kind::Reduce,
        Kind::Scan,
        Kind::ArgMax,
        Kind::ArgMin,
        Kind::Fixed(Action::Range),
        Kind::Fixed(Action::Matmul),
        Kind::Fixed(Action::Gather),
        Kind::Fixed(Action::Scatter { add: false }),
        Kind::Fixed(Action::Scatter { add: true }),
        Kind::Fixed(Action::Method(Method::Sort)),
        Kind::Fixed(Action::Method(Method::ArgSort)),
        Kind::Fixed(Action::Method(Method::SearchSorted { right: false })),
        Kind::Fixed(Action::Method(Method::SearchSorted { right: true })),
        Kind::Fixed(Action::Method(Method::Fft { inverse: false })),
        Kind::Fixed(Action::Method(Method::Fft { inverse: true })),
        Kind::Fixed(Action::Method(Method::Solve)),
        Kind::Fixed(Action::Method(Method::Cholesky)),
        Kind::Random,
    ];
}

pub const LOAD: u32 = 1;
pub const SCALAR: u32 = 2;
pub const INDEX: u32 = 3;
pub const CAST: u32 = 4;
pub const APPLY: u32 = 5;

pub fn flags_of(bits: u32) -> Flags {
    let set = Flags::ALL.each().map(|(flag, _)| flag).filter(|flag| bits & u32::from(flag.bits()) != 0);
    set.fold(Flags::NONE, |all, flag| all | flag)
}

pub fn axes_bits(axes: Axes) -> u64 {
    (0..64).filter(|&axis| axes.contains(axis)).map(|axis| 1 << axis).sum()
}

pub fn axes_of(bits: u64) -> Axes {
    let listed: Vec<isize> = (0..64).filter(|axis| bits >> axis & 1 != 0).collect();
    Axes::parse(Some(&listed), 64).expect("the axes are distinct and below 64")
}

/// The kind and the operation.
fn fold_numbers(fold: Fold) -> Option<(u32, u32)> {
    let (kind, op) = match fold {
        Fold::Reduce(op) => (Kind::Reduce, op.number()?),
        Fold::Scan(op) => (Kind::Scan, op.number()?),
        Fold::ArgMax => (Kind::ArgMax, 0),
        Fold::ArgMin => (Kind::ArgMin, 0),
    };
    Some((kind.number()?, op))
}

fn fold_of(kind: Kind, op: u32) -> Option<Fold> {
    match kind {
        Kind::Reduce => Op::numbered(op).map(Fold::Reduce),
        Kind::Scan => Op::numbered(op).map(Fold::Scan),
        Kind::ArgMax => Some(Fold::ArgMax),
        Kind::ArgMin => Some(Fold::ArgMin),
        _ => None,
    }
}

impl abi::Action {
    pub(crate) fn encode(action: &Action) -> Option<abi::Action> {
        let mut encoded = abi::Action { struct_size: size_of::<abi::Action>(), ..Default::default() };
        (encoded.kind, encoded.op) = match *action {
            Action::Map(op, signature) => {
                for position in 0..op.arity() {
                    encoded.operand_types[position] = signature.inputs[position].number()?;
                }
                encoded.result_type = signature.output.number()?;
                (Kind::Map.number()?, op.number()?)
            }
            Action::Fold { fold, dtype, axes } => {
                (encoded.operand_types[0], encoded.axes) = (dtype.number()?, axes_bits(axes));
                fold_numbers(fold)?
            }
            Action::Random { distribution, call } => {
                encoded.call = call;
                (Kind::Random.number()?, distribution.number()?)
            }
            other => (Kind::Fixed(other).number()?, 0),
        };
        Some(encoded)
    }

    pub(crate) fn decode(&self) -> Option<Action> {
        let first = DType::numbered(self.operand_types[0]);
        Some(match Kind::numbered(self.kind)? {
            Kind::Map => {
                let (op, mut inputs) = (Op::numbered(self.op)?, [first?; 3]);
                for (input, &number) in inputs.iter_mut().zip(&self.operand_types[..op.arity()]) {
                    *input = DType::numbered(number)?;
                }
                Action::Map(op, Signature { inputs, output: DType::numbered(self.result_type)? })
            }
            Kind::Random => Action::Random { distribution: Distribution::numbered(self.op)?, call: self.call },
            Kind::Fixed(action) => action,
            kind => Action::Fold { fold: fold_of(kind, self.op)?, dtype: first?, axes: axes_of(self.axes) },
        })
    }
}

impl abi::Node {
    pub(crate) fn encode(node: &Node) -> Option<abi::Node> {
        let (kind, op, inputs) = match node.expr {
            Expr::Load(array) => (LOAD, 0, [array; 3]),
            Expr::Scalar(scalar) => (SCALAR, 0, [scalar; 3]),
            Expr::Index => (INDEX, 0, [0; 3]),
            Expr::Cast(value) => (CAST, 0, [value; 3]),
            Expr::Apply(op, values) => (APPLY, op.number()?, values),
            // The rest are for a compiler with the ability `addresses`, which a plugin cannot declare.
            _ => return None,
        };
        let (inputs, watch) = (inputs.map(|input| input as u32), node.watch.bits().into());
        Some(abi::Node { kind, dtype: node.dtype.number()?, op, inputs, watch })
    }

    pub(crate) fn decode(&self) -> Option<Node> {
        let inputs = self.inputs.map(|input| input as usize);
        let expr = match self.kind {
            LOAD => Expr::Load(inputs[0]),
            SCALAR => Expr::Scalar(inputs[0]),
            INDEX => Expr::Index,
            CAST => Expr::Cast(inputs[0]),
            APPLY => Expr::Apply(Op::numbered(self.op)?, inputs),
            _ => return None,
        };
        Some(Node { expr, dtype: DType::numbered(self.dtype)?, watch: flags_of(self.watch) })
    }
}

impl abi::Sink {
    pub(crate) fn encode(sink: &Sink) -> Option<abi::Sink> {
        let (kind, op) = sink.fold.map_or(Some((Kind::Map.number()?, 0)), fold_numbers)?;
        Some(abi::Sink { kind, op, node: sink.value as u32, array: sink.arg as u32, watch: sink.watch.bits().into() })
    }

    pub(crate) fn decode(&self) -> Option<Sink> {
        let fold = match Kind::numbered(self.kind)? {
            Kind::Map => None,
            kind => Some(fold_of(kind, self.op)?),
        };
        Some(Sink { arg: self.array as usize, value: self.node as usize, fold, watch: flags_of(self.watch) })
    }
}
