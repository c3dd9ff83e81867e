//! Constant folding, and the ranges of integers.
//!
//! If `i` is in 0..=99, then `i + 1` is in 1..=100. So the sum needs no test for overflow, and `i + 1 < 0` is false.

use crate::Builder;
use crate::ir::{Binary, Condition, Definition, Ty, Unary, Value, Width};

const ANY: (i64, i64) = (i64::MIN, i64::MAX);

fn range_of_width(width: Width) -> (i64, i64) {
    match width {
        Width::Whole(_) => ANY,
        Width::Signed(bytes) => (-1 << (8 * bytes - 1), (1 << (8 * bytes - 1)) - 1),
        Width::Unsigned(bytes) => (0, (1 << (8 * bytes)) - 1),
    }
}

fn on_constants(op: Binary, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => a.checked_div(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a.wrapping_shl(b as u32),
        Binary::ShiftRight => a.wrapping_shr(b as u32),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        _ => return None,
    })
}

impl Builder {
    /// The range of a sum, a difference or a product, if that cannot overflow.
    pub(crate) fn exact_range(&self, op: Binary, a: Value, b: Value) -> Option<(i64, i64)> {
        let (a, b) = (self.range(a), self.range(b));
        match op {
            Binary::Add => a.0.checked_add(b.0).zip(a.1.checked_add(b.1)),
            Binary::Subtract => a.0.checked_sub(b.1).zip(a.1.checked_sub(b.0)),
            Binary::Multiply => {
                let corners =
                    [a.0.checked_mul(b.0)?, a.0.checked_mul(b.1)?, a.1.checked_mul(b.0)?, a.1.checked_mul(b.1)?];
                corners.into_iter().min().zip(corners.into_iter().max())
            }
            _ => None,
        }
    }

    pub(crate) fn range_of(&self, definition: &Definition, ty: Ty) -> (i64, i64) {
        match *definition {
            _ if ty.is_float() => ANY,
            Definition::Constant(_, bits) => (bits as i64, bits as i64),
            _ if ty == Ty::Flag => (0, 1),
            Definition::Unary(Unary::Convert(_), a) => self.range(a),
            Definition::Unary(Unary::Wrap(width), _) | Definition::Load(width, ..) => range_of_width(width),
            Definition::Select(_, a, b) => (self.range(a).0.min(self.range(b).0), self.range(a).1.max(self.range(b).1)),
            Definition::Binary(op, a, b) => match (op, self.range(a), self.range(b)) {
                (Binary::Min, a, b) => (a.0.min(b.0), a.1.min(b.1)),
                (Binary::Max, a, b) => (a.0.max(b.0), a.1.max(b.1)),
                (Binary::And, (0.., high), _) | (Binary::And, _, (0.., high)) => (0, high),
                (Binary::ShiftRight, a, (count @ 0..64, most)) if count == most => (a.0 >> count, a.1 >> count),
                (Binary::Divide, a, (1.., _)) => (a.0.min(0), a.1.max(0)),
                _ => self.exact_range(op, a, b).unwrap_or(ANY),
            },
            _ => ANY,
        }
    }

    /// A constant or an earlier value that equals this one.
    pub(crate) fn simplified(&mut self, definition: &Definition, ty: Ty) -> Option<Value> {
        match *definition {
            Definition::Select(flag, a, b) => {
                if a == b {
                    Some(a)
                } else {
                    self.constant(flag).map(|flag| if flag != 0 { a } else { b })
                }
            }
            Definition::Unary(op, a) => self.simplified_unary(op, a, ty),
            Definition::Binary(op, a, b) if !ty.is_float() => self.simplified_binary(op, a, b, ty),
            // The reciprocal of a power of two is exact.
            Definition::Binary(Binary::Divide, a, b) => {
                let is_power = |divisor: &f64| (1e-30..1e30).contains(&divisor.abs()) && divisor.to_bits() << 12 == 0;
                let reciprocal =
                    self.float_constant(b).filter(is_power).map(|divisor| self.float(ty, 1.0 / divisor))?;
                Some(self.binary(Binary::Multiply, a, reciprocal))
            }
            Definition::Compare(condition, a, b) if self.ty(a) == Ty::Int => self.simplified_test(condition, a, b),
            Definition::Compare(condition, a, b) => {
                let (a, b) = (self.float_constant(a)?, self.float_constant(b)?);
                Some(self.flag(match condition {
                    Condition::Equal => a == b,
                    Condition::NotEqual => a != b,
                    Condition::Less => a < b,
                    Condition::LessEqual => a <= b,
                    _ => a.is_nan() || b.is_nan(),
                }))
            }
            _ => None,
        }
    }

    fn simplified_unary(&mut self, op: Unary, a: Value, ty: Ty) -> Option<Value> {
        match (op, ty) {
            (Unary::Convert(_), _) if self.ty(a) == ty => Some(a),
            (Unary::Convert(_), Ty::Int) => self.constant(a).map(|a| self.int(a)),
            (Unary::Convert(_), Ty::F32 | Ty::F64) => {
                let whole = self.constant(a).filter(|a| a.unsigned_abs() < 1 << f64::MANTISSA_DIGITS);
                self.float_constant(a).or(whole.map(|a| a as f64)).map(|a| self.float(ty, a))
            }
            (Unary::Negate, Ty::F32 | Ty::F64) => self.float_constant(a).map(|a| self.float(ty, -a)),
            (Unary::Abs, Ty::F32 | Ty::F64) => self.float_constant(a).map(|a| self.float(ty, a.abs())),
            (Unary::Wrap(width), _) => {
                let (have, room) = (self.range(a), range_of_width(width));
                (room.0 <= have.0 && have.1 <= room.1).then_some(a)
            }
            _ => None,
        }
    }

    fn simplified_binary(&mut self, op: Binary, a: Value, b: Value, ty: Ty) -> Option<Value> {
        use Binary::*;
        let all_bits = if ty == Ty::Flag { 1 } else { -1 };
        match (op, self.constant(a), self.constant(b)) {
            (_, Some(a), Some(b)) => on_constants(op, a, b).map(|result| self.literal(ty, result as u64)),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0)) | (Multiply | Divide, _, Some(1)) => {
                Some(a)
            }
            (Add | Or | Xor, Some(0), _) | (Multiply, Some(1), _) => Some(b),
            (Multiply | And, Some(0), _) | (Multiply | And, _, Some(0)) => Some(self.zero(ty)),
            (And, Some(bits), _) if bits == all_bits => Some(b),
            (And, _, Some(bits)) if bits == all_bits => Some(a),
            (Subtract, ..) if a == b => Some(self.zero(ty)),
            (Min | Max, ..) if a == b || self.range(a).1 <= self.range(b).0 => Some(if op == Min { a } else { b }),
            (Min | Max, ..) if self.range(b).1 <= self.range(a).0 => Some(if op == Min { b } else { a }),
            _ => None,
        }
    }

    fn simplified_test(&mut self, condition: Condition, a: Value, b: Value) -> Option<Value> {
        let (left, right) = (self.range(a), self.range(b));
        if let (Condition::NotEqual, (0, 0), &Definition::Unary(Unary::Convert(_), flag)) =
            (condition, right, &self.function[a].definition)
            && self.ty(flag) == Ty::Flag
        {
            return Some(flag);
        }
        let is_same = a == b || left.0 == left.1 && left == right;
        let answer = match condition {
            Condition::Below | Condition::BelowEqual if left.0 < 0 || right.0 < 0 => return None,
            Condition::Equal | Condition::NotEqual if is_same || left.1 < right.0 || right.1 < left.0 => {
                is_same == (condition == Condition::Equal)
            }
            Condition::Less | Condition::Below if left.1 < right.0 || left.0 >= right.1 => left.1 < right.0,
            Condition::LessEqual | Condition::BelowEqual if left.1 <= right.0 || left.0 > right.1 => left.1 <= right.0,
            _ => return None,
        };
        Some(self.flag(answer))
    }

    /// Moves a constant term of an address into the offset.
    pub(crate) fn split_address(&self, address: Value, offset: i32) -> (Value, i32) {
        if let Definition::Binary(Binary::Add, base, term) = self.function[address].definition
            && let Some(offset) = self.constant(term).and_then(|term| offset.checked_add(term.try_into().ok()?))
        {
            return self.split_address(base, offset);
        }
        (address, offset)
    }
}
