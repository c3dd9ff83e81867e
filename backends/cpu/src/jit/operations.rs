//! The steps that the emitter knows, each as primitives. `x >= y` on unsigned integers, for one, is
//! `Xor(IntGreater(Xor(y, sign), Xor(x, sign)), ones)`.

use ndfuse_core::{DType, Kind, Op};

use super::ir::Primitive::{self, And, Compare, Or, Round, Select, Xor};
use super::ir::{Comparison, Rounding, Value};
use super::lower::Lowering;
use crate::program::Work;

/// What the emitter needs of the vectors for a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    /// It does not know the step.
    Unknown,
    /// The step is on bools, which it holds as masks of any width.
    Any,
    /// Lanes of this many bytes.
    Of(usize),
}

pub fn lanes(work: Work) -> Lanes {
    use Op::*;
    let is_float = |dtype| matches!(dtype, DType::F32 | DType::F64);
    let has_lanes = |dtype: DType| dtype.is_integer() || is_float(dtype);
    let (known, dtype) = match work {
        Work::Cast(DType::Bool, DType::Bool) => return Lanes::Any,
        Work::Cast(DType::Bool, dtype) | Work::Cast(dtype, DType::Bool) => (has_lanes(dtype), dtype),
        Work::Cast(DType::I32, DType::F32) => (true, DType::F32),
        Work::Cast(from, to) => {
            (has_lanes(from) && (from == to || (from.is_integer() && to.is_integer() && from.size() == to.size())), to)
        }
        Work::Apply(op, DType::Bool) => {
            return if on_masks(op).is_some() || op == Where { Lanes::Any } else { Lanes::Unknown };
        }
        Work::Apply(_, dtype) if !has_lanes(dtype) => (false, dtype),
        Work::Apply(Where | Add | Subtract | Negative | Maximum | Minimum, dtype) => (true, dtype),
        Work::Apply(op, dtype) if op.is_comparison() => (true, dtype),
        Work::Apply(Multiply | Square, dtype) => (is_float(dtype) || matches!(dtype.size(), 2 | 4), dtype),
        Work::Apply(BitwiseAnd | BitwiseOr | BitwiseXor | Invert | Absolute, dtype) => (true, dtype),
        Work::Apply(Divide | Reciprocal | Sqrt | Fabs | Copysign | IsNan, dtype)
        | Work::Apply(Floor | Ceil | Trunc | Rint, dtype) => (is_float(dtype), dtype),
        Work::Apply(_, dtype) => (false, dtype),
    };
    if known { Lanes::Of(dtype.size()) } else { Lanes::Unknown }
}

/// The primitive for an operation on bools. With one input, the other is all ones.
fn on_masks(op: Op) -> Option<Primitive> {
    match op {
        Op::LogicalAnd | Op::BitwiseAnd | Op::Multiply | Op::Minimum => Some(And),
        Op::LogicalOr | Op::BitwiseOr | Op::Add | Op::Maximum => Some(Or),
        Op::LogicalXor | Op::BitwiseXor | Op::NotEqual | Op::LogicalNot | Op::Invert => Some(Xor),
        _ => None,
    }
}

impl Lowering<'_> {
    /// The value of a step for which [`lanes`] is not `Unknown`. It may be one of the inputs.
    pub(super) fn operation(&mut self, work: Work, [a, b, c]: [Value; 3]) -> Value {
        let is_bitwise = |op| matches!(op, Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor | Op::Invert);
        match work {
            Work::Cast(from, to) => self.cast(from, to, a),
            Work::Apply(Op::Where, _) => self.select(a, b, c),
            Work::Apply(op, dtype) if dtype.kind() == Kind::Float => self.on_floats(op, a, b),
            Work::Apply(op, dtype) => match on_masks(op).filter(|_| dtype == DType::Bool || is_bitwise(op)) {
                Some(_) if op.arity() == 1 => self.not(a),
                Some(logic) => self.binary(logic, a, b),
                None => self.on_integers(op, dtype.kind() == Kind::Signed, a, b),
            },
        }
    }

    fn sign_bit(&self) -> u64 {
        1 << (8 * self.width - 1)
    }

    fn float_one(&self) -> u64 {
        if self.width == 8 { 1f64.to_bits() } else { 1f32.to_bits().into() }
    }

    fn with_constant(&mut self, op: Primitive, a: Value, lane: u64) -> Value {
        let constant = self.constant(lane);
        self.binary(op, a, constant)
    }

    fn not(&mut self, a: Value) -> Value {
        self.with_constant(Xor, a, u64::MAX)
    }

    fn select(&mut self, mask: Value, if_set: Value, if_clear: Value) -> Value {
        self.compute(Select, [mask, if_clear, if_set])
    }

    fn cast(&mut self, from: DType, to: DType, a: Value) -> Value {
        match (from.kind(), to.kind()) {
            (Kind::Bool, Kind::Float) => self.with_constant(And, a, self.float_one()),
            (Kind::Bool, Kind::Signed | Kind::Unsigned) => self.with_constant(And, a, 1),
            (Kind::Float, Kind::Bool) => self.with_constant(Compare(Comparison::NotEqual), a, 0),
            (Kind::Signed | Kind::Unsigned, Kind::Bool) => {
                let is_zero = self.with_constant(Primitive::IntEqual, a, 0);
                self.not(is_zero)
            }
            (Kind::Signed, Kind::Float) => self.unary(Primitive::IntToFloat, a),
            _ => a,
        }
    }

    fn on_floats(&mut self, op: Op, a: Value, b: Value) -> Value {
        let sign = self.sign_bit();
        match op {
            Op::Add => self.binary(Primitive::Add, a, b),
            Op::Subtract => self.binary(Primitive::Subtract, a, b),
            Op::Multiply => self.binary(Primitive::Multiply, a, b),
            Op::Divide => self.binary(Primitive::Divide, a, b),
            Op::Square => self.binary(Primitive::Multiply, a, a),
            Op::Sqrt => self.unary(Primitive::Sqrt, a),
            Op::Reciprocal => {
                let one = self.constant(self.float_one());
                self.binary(Primitive::Divide, one, a)
            }
            Op::Negative => self.with_constant(Xor, a, sign),
            Op::Absolute | Op::Fabs => self.with_constant(And, a, sign - 1),
            Op::Copysign => {
                let (magnitude, sign) = (self.with_constant(And, a, sign - 1), self.with_constant(And, b, sign));
                self.binary(Or, magnitude, sign)
            }
            Op::Rint => self.unary(Round(Rounding::Nearest), a),
            Op::Floor => self.unary(Round(Rounding::Down), a),
            Op::Ceil => self.unary(Round(Rounding::Up), a),
            Op::Trunc => self.unary(Round(Rounding::TowardZero), a),
            Op::IsNan => self.binary(Compare(Comparison::Unordered), a, a),
            Op::Equal => self.binary(Compare(Comparison::Equal), a, b),
            Op::NotEqual => self.binary(Compare(Comparison::NotEqual), a, b),
            Op::Less => self.binary(Compare(Comparison::Less), a, b),
            Op::LessEqual => self.binary(Compare(Comparison::LessEqual), a, b),
            Op::Greater => self.binary(Compare(Comparison::Less), b, a),
            Op::GreaterEqual => self.binary(Compare(Comparison::LessEqual), b, a),
            // x86's own maximum and minimum raise an exception on NaN, and drop it.
            Op::Maximum | Op::Minimum => {
                let wins = self.on_floats(if op == Op::Maximum { Op::Greater } else { Op::Less }, a, b);
                let is_nan = self.on_floats(Op::IsNan, a, a);
                let takes_first = self.binary(Or, wins, is_nan);
                self.select(takes_first, a, b)
            }
            _ => unreachable!("{op:?} has no lanes"),
        }
    }

    fn on_integers(&mut self, op: Op, signed: bool, a: Value, b: Value) -> Value {
        let value = match op {
            Op::Add => self.binary(Primitive::IntAdd, a, b),
            Op::Subtract => self.binary(Primitive::IntSubtract, a, b),
            Op::Multiply => self.binary(Primitive::IntMultiply, a, b),
            Op::Square => self.binary(Primitive::IntMultiply, a, a),
            Op::Negative => {
                let zero = self.constant(0);
                self.binary(Primitive::IntSubtract, zero, a)
            }
            Op::Absolute if !signed => a,
            Op::Absolute => {
                let zero = self.constant(0);
                let is_negative = self.binary(Primitive::IntGreater, zero, a);
                let flipped = self.binary(Xor, a, is_negative);
                self.binary(Primitive::IntSubtract, flipped, is_negative)
            }
            Op::Equal | Op::NotEqual => self.binary(Primitive::IntEqual, a, b),
            Op::Greater | Op::LessEqual => self.greater(signed, a, b),
            Op::Less | Op::GreaterEqual => self.greater(signed, b, a),
            Op::Maximum | Op::Minimum => {
                let is_greater = self.greater(signed, a, b);
                if op == Op::Maximum { self.select(is_greater, a, b) } else { self.select(is_greater, b, a) }
            }
            _ => unreachable!("{op:?} has no lanes"),
        };
        if matches!(op, Op::NotEqual | Op::LessEqual | Op::GreaterEqual) { self.not(value) } else { value }
    }

    /// Flipping the sign bits orders unsigned integers as signed ones.
    fn greater(&mut self, signed: bool, a: Value, b: Value) -> Value {
        let [a, b] = if signed { [a, b] } else { [a, b].map(|value| self.with_constant(Xor, value, self.sign_bit())) };
        self.binary(Primitive::IntGreater, a, b)
    }
}
