//! The elementwise operations that are a few instructions, on operands that have been cast to one type.

use ndfuse_core::{DType, Flags, Kind, Op};
use ndfuse_loops::{Binary, Checked, Condition, Ty, Unary, Value as Word, Width};

use super::numbers::Number;
use super::{Attempt, Translator, UNKNOWN_TYPES};
use crate::loops::types::{Num, machine_type};

/// Whose rules apply where a result does not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// An integer grows, and a float says nothing.
    Python,
    /// Both warn.
    Scalar,
    /// An integer wraps, and a float warns.
    Ufunc,
}

pub fn width_of(dtype: DType) -> Width {
    match (dtype.kind(), dtype.size() as u8) {
        (Kind::Signed, bytes @ ..8) => Width::Signed(bytes),
        (Kind::Bool | Kind::Unsigned, bytes @ ..8) | (Kind::Float, bytes @ 2) => Width::Unsigned(bytes),
        _ => Width::Whole(machine_type(dtype)),
    }
}

/// Whether [`Translator::compute`] knows the operation.
pub fn is_inline(op: Op, dtype: DType) -> bool {
    use Op::*;
    let is_logical = matches!(op, BitwiseAnd | BitwiseOr | BitwiseXor | Invert);
    let is_ordering = op.is_comparison() || matches!(op, Maximum | Minimum | Absolute);
    matches!(op, Where | Positive | Equal | NotEqual | Add | Subtract | Negative)
        || match dtype.kind() {
            Kind::Bool => {
                is_logical || is_ordering || matches!(op, Multiply | LogicalAnd | LogicalOr | LogicalXor | LogicalNot)
            }
            Kind::Signed | Kind::Unsigned => {
                is_logical
                    || is_ordering
                    || matches!(op, Multiply | Square | FloorDivide | Remainder | LeftShift | RightShift)
            }
            // NumPy's float16 takes the other of two zeros.
            Kind::Float if dtype == DType::F16 && matches!(op, Maximum | Minimum) => false,
            Kind::Float => {
                is_ordering
                    || has_vector_form(op)
                    || matches!(op, Floor | Ceil | Trunc | Rint | Copysign | IsNan | IsInf | IsFinite)
            }
            // Elsewhere a C compiler may have contracted the product of Python's or NumPy's scalars.
            _ => op == Conjugate || op == Multiply && cfg!(target_arch = "x86_64"),
        }
}

pub fn has_vector_form(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Add | Subtract | Multiply | Divide | Negative | Positive | Absolute | Fabs | Square | Sqrt | Reciprocal
    )
}

impl Translator<'_> {
    /// `dtype` is what the operation is computed in. The result is a NumPy scalar.
    pub(super) fn compute(&mut self, op: Op, dtype: DType, operands: &[Number], rules: Rules) -> Attempt<Number> {
        let (a, b, kind) = (operands[0], operands[operands.len() - 1], Num::Numpy(dtype));
        let flag = match op {
            Op::Positive => return Ok(a),
            Op::Where => {
                let (flag, chosen) = (self.is_nonzero(a), operands[1]);
                return Ok(Number {
                    kind,
                    re: self.code.select(flag, chosen.re, b.re),
                    im: self.code.select(flag, chosen.im, b.im),
                });
            }
            _ if op.is_comparison() => self.compare(op, a, b)?,
            Op::IsNan => self.code.compare(Condition::Unordered, a.re, a.re),
            Op::IsInf | Op::IsFinite => {
                let (size, infinity) =
                    (self.code.unary(Unary::Abs, a.re), self.code.float(self.code.ty(a.re), f64::INFINITY));
                self.code.compare(if op == Op::IsInf { Condition::Equal } else { Condition::Less }, size, infinity)
            }
            _ => {
                return Ok(match dtype.kind() {
                    Kind::Complex => self.on_complex(op, a, b, rules)?,
                    Kind::Float if dtype == DType::F16 => {
                        let single = self.on_floats(op, a.re, b.re, rules)?;
                        self.cast(Number::real(Num::Numpy(DType::F32), single), dtype)?
                    }
                    Kind::Float => Number::real(kind, self.on_floats(op, a.re, b.re, rules)?),
                    Kind::Bool => Number::real(kind, self.on_bools(op, a.re, b.re)?),
                    _ => Number::real(kind, self.on_integers(op, dtype, a.re, b.re, rules)?),
                });
            }
        };
        Ok(Number::real(Num::Numpy(DType::Bool), self.code.convert(flag, Ty::Int)))
    }

    /// Compares two numbers of one type, or any two integers.
    pub(super) fn compare(&mut self, op: Op, a: Number, b: Number) -> Attempt<Word> {
        let is_unsigned = [a, b].map(|number| number.dtype() == DType::U64);
        if is_unsigned[0] != is_unsigned[1] {
            self.require_within(if is_unsigned[0] { a.re } else { b.re }, 0, i64::MAX)?;
        }
        let (less, less_equal) = match is_unsigned {
            [true, true] => (Condition::Below, Condition::BelowEqual),
            _ => (Condition::Less, Condition::LessEqual),
        };
        let (condition, left, right) = match op {
            Op::Equal => (Condition::Equal, a, b),
            Op::NotEqual => (Condition::NotEqual, a, b),
            _ if a.kind.is_complex() => return Err(UNKNOWN_TYPES),
            Op::Less => (less, a, b),
            Op::LessEqual => (less_equal, a, b),
            Op::Greater => (less, b, a),
            _ => (less_equal, b, a),
        };
        let flag = self.code.compare(condition, left.re, right.re);
        if !a.kind.is_complex() {
            return Ok(flag);
        }
        let other = self.code.compare(condition, left.im, right.im);
        Ok(self.code.binary(if op == Op::Equal { Binary::And } else { Binary::Or }, flag, other))
    }

    fn on_bools(&mut self, op: Op, a: Word, b: Word) -> Attempt<Word> {
        use Op::*;
        Ok(match op {
            Add | BitwiseOr | LogicalOr | Maximum => self.code.binary(Binary::Or, a, b),
            Multiply | BitwiseAnd | LogicalAnd | Minimum => self.code.binary(Binary::And, a, b),
            BitwiseXor | LogicalXor => self.code.binary(Binary::Xor, a, b),
            Invert | LogicalNot => self.code.with(Binary::Xor, a, 1),
            Absolute => a,
            _ => return Err(UNKNOWN_TYPES),
        })
    }

    fn wrapped(&mut self, dtype: DType, value: Word) -> Word {
        if dtype.size() < 8 { self.code.unary(Unary::Wrap(width_of(dtype)), value) } else { value }
    }

    fn fitted(&mut self, op: Binary, dtype: DType, a: Word, b: Word, rules: Rules) -> Attempt<Word> {
        let may_wrap = rules == Rules::Ufunc || rules == Rules::Scalar && !(self.watched & Flags::OVERFLOW).any();
        if dtype.size() == 8 && !may_wrap {
            let (result, has_overflowed) = self.code.checked(Checked { op, is_signed: dtype == DType::I64 }, a, b);
            return self.forbid(has_overflowed).map(|()| result);
        }
        let exact = self.code.binary(op, a, b);
        let result = self.wrapped(dtype, exact);
        if !may_wrap {
            self.require_that(result, Condition::Equal, exact)?;
        }
        Ok(result)
    }

    fn on_integers(&mut self, op: Op, dtype: DType, a: Word, b: Word, rules: Rules) -> Attempt<Word> {
        let (zero, is_signed) = (self.code.int(0), dtype.kind() == Kind::Signed);
        Ok(match op {
            Op::Add => self.fitted(Binary::Add, dtype, a, b, rules)?,
            Op::Subtract => self.fitted(Binary::Subtract, dtype, a, b, rules)?,
            Op::Multiply | Op::Square => self.fitted(Binary::Multiply, dtype, a, b, rules)?,
            Op::Negative => self.fitted(Binary::Subtract, dtype, zero, a, rules)?,
            Op::Absolute if !is_signed => a,
            Op::Absolute => {
                let negated = self.fitted(Binary::Subtract, dtype, zero, a, rules)?;
                self.code.binary(Binary::Max, a, negated)
            }
            Op::BitwiseAnd => self.code.binary(Binary::And, a, b),
            Op::BitwiseOr => self.code.binary(Binary::Or, a, b),
            Op::BitwiseXor => self.code.binary(Binary::Xor, a, b),
            Op::Invert => {
                let inverted = self.code.with(Binary::Xor, a, -1);
                self.wrapped(dtype, inverted)
            }
            Op::Maximum | Op::Minimum => {
                let is_less = self.code.compare(if is_signed { Condition::Less } else { Condition::Below }, a, b);
                if op == Op::Minimum { self.code.select(is_less, a, b) } else { self.code.select(is_less, b, a) }
            }
            Op::LeftShift | Op::RightShift => {
                self.require_within(b, 0, 8 * dtype.size() as i64 - 1)?;
                let right = if is_signed { Binary::ShiftRight } else { Binary::ShiftRightUnsigned };
                let shifted = self.code.binary(if op == Op::LeftShift { Binary::ShiftLeft } else { right }, a, b);
                if op == Op::LeftShift && rules == Rules::Python {
                    let back = self.code.binary(right, shifted, b);
                    self.require_that(back, Condition::Equal, a)?;
                }
                self.wrapped(dtype, shifted)
            }
            Op::FloorDivide | Op::Remainder => self.divided(dtype, a, b)?[usize::from(op == Op::Remainder)],
            _ => return Err(UNKNOWN_TYPES),
        })
    }

    /// The quotient, rounded down, and the remainder.
    pub(super) fn divided(&mut self, dtype: DType, a: Word, b: Word) -> Attempt<[Word; 2]> {
        if let Some(divisor) = self.code.constant(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1) {
            let shift = if dtype == DType::U64 { Binary::ShiftRightUnsigned } else { Binary::ShiftRight };
            return Ok([self.code.with(shift, a, divisor.ilog2().into()), self.code.with(Binary::And, a, divisor - 1)]);
        }
        if self.code.range(b).0 <= 0 {
            let next = self.code.with(Binary::Add, b, 1);
            let is_awkward = self.code.is(next, Condition::BelowEqual, 1);
            self.forbid(is_awkward)?;
        }
        let quotient =
            self.code.binary(if dtype == DType::U64 { Binary::DivideUnsigned } else { Binary::Divide }, a, b);
        let product = self.code.binary(Binary::Multiply, quotient, b);
        let rest = self.code.binary(Binary::Subtract, a, product);
        if dtype.kind() != Kind::Signed {
            return Ok([quotient, rest]);
        }
        // All bits are set if the remainder is not zero and its sign is not the divisor's.
        let mut borrow = if self.code.range(b).0 > 0 { rest } else { self.code.binary(Binary::Xor, rest, b) };
        borrow = self.code.with(Binary::ShiftRight, borrow, 63);
        if self.code.range(b).0 <= 0 {
            let is_exact = self.code.is(rest, Condition::Equal, 0);
            borrow = self.code.select(is_exact, rest, borrow);
        }
        let correction = self.code.binary(Binary::And, borrow, b);
        Ok([self.code.binary(Binary::Add, quotient, borrow), self.code.binary(Binary::Add, rest, correction)])
    }

    /// Sees to it that NumPy would report nothing of this result. `to_infinity` is what it might if that is infinite.
    pub(super) fn note_rounding(
        &mut self,
        result: Word,
        operands: &[Word],
        spreading: &[Word],
        to_infinity: Flags,
    ) -> Attempt<()> {
        if !(self.watched & (to_infinity | Flags::INVALID)).any()
            || self.code.float_constant(result).is_some_and(f64::is_finite)
        {
            return Ok(());
        }
        if self.is_hopeful() {
            self.suspect(result, spreading);
            return Ok(());
        }
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let (is_nan, was_nan) = (
            self.code.compare(Condition::Unordered, result, result),
            self.code.compare(Condition::Unordered, first, last),
        );
        let [is_wild, first_was, last_was] = [result, first, last].map(|word| self.is_not_finite(word));
        let (is_number, was_wild) = (self.code.not(is_nan), self.code.binary(Binary::Or, first_was, last_was));
        let is_infinite = self.code.binary(Binary::And, is_wild, is_number);
        for (flags, is, was) in [(Flags::INVALID, is_nan, was_nan), (to_infinity, is_infinite, was_wild)] {
            if (self.watched & flags).any() {
                let was_not = self.code.not(was);
                let is_new = self.code.binary(Binary::And, is, was_not);
                self.forbid(is_new)?;
            }
        }
        Ok(())
    }

    fn rounded(&mut self, op: Binary, a: Word, b: Word, rules: Rules) -> Attempt<Word> {
        let (result, factor) = (self.code.binary(op, a, b), |word: Word| self.code.float_constant(word).map(f64::abs));
        let shrinks = |word: Word| factor(word).is_some_and(|size| size > 0.0 && size <= 1.0);
        let is_safe = match op {
            Binary::Multiply => shrinks(a) || shrinks(b),
            Binary::Divide => factor(b).is_some_and(|size| size >= 1.0 && size.is_finite()),
            _ => false,
        };
        match op {
            _ if rules == Rules::Python || is_safe => {}
            Binary::Divide => self.note_rounding(result, &[a, b], &[a], Flags::OVERFLOW | Flags::DIVIDE)?,
            _ => self.note_rounding(result, &[a, b], &[a, b], Flags::OVERFLOW)?,
        }
        Ok(result)
    }

    pub(super) fn on_floats(&mut self, op: Op, a: Word, b: Word, rules: Rules) -> Attempt<Word> {
        let unary = match op {
            Op::Add => return self.rounded(Binary::Add, a, b, rules),
            Op::Subtract => return self.rounded(Binary::Subtract, a, b, rules),
            Op::Multiply | Op::Square => return self.rounded(Binary::Multiply, a, b, rules),
            Op::Divide => return self.rounded(Binary::Divide, a, b, rules),
            Op::Reciprocal => {
                let one = self.code.float(self.code.ty(a), 1.0);
                return self.rounded(Binary::Divide, one, a, rules);
            }
            Op::Sqrt => {
                let root = self.code.unary(Unary::Sqrt, a);
                return self.note_rounding(root, &[a], &[a], Flags::NONE).map(|()| root);
            }
            Op::Maximum | Op::Minimum => {
                let (low, high) = if op == Op::Minimum { (a, b) } else { (b, a) };
                let (wins, is_nan) =
                    (self.code.compare(Condition::Less, low, high), self.code.compare(Condition::Unordered, a, a));
                let chosen = self.code.select(wins, a, b);
                return Ok(self.code.select(is_nan, a, chosen));
            }
            Op::Copysign => return Ok(self.code.binary(Binary::CopySign, a, b)),
            Op::Negative => Unary::Negate,
            Op::Absolute | Op::Fabs => Unary::Abs,
            Op::Floor => Unary::Floor,
            Op::Ceil => Unary::Ceil,
            Op::Trunc => Unary::Trunc,
            Op::Rint => Unary::Round,
            _ => return Err(UNKNOWN_TYPES),
        };
        Ok(self.code.unary(unary, a))
    }

    fn on_complex(&mut self, op: Op, a: Number, b: Number, rules: Rules) -> Attempt<Number> {
        let mut real = |op: Op, a: Word, b: Word| self.on_floats(op, a, b, rules);
        let (re, im) = match op {
            Op::Add | Op::Subtract | Op::Negative => (real(op, a.re, b.re)?, real(op, a.im, b.im)?),
            Op::Conjugate => (a.re, real(Op::Negative, a.im, a.im)?),
            Op::Multiply => {
                let [p, q, r, s] =
                    [(a.re, b.re), (a.im, b.im), (a.re, b.im), (a.im, b.re)].map(|(x, y)| real(op, x, y));
                (real(Op::Subtract, p?, q?)?, real(Op::Add, r?, s?)?)
            }
            _ => return Err(UNKNOWN_TYPES),
        };
        Ok(Number { kind: a.kind, re, im })
    }
}
