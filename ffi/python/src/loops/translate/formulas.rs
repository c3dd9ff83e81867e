//! Elementwise operations on small arrays. They wait as a *formula* until their value is needed, and then share a loop.
//!
//! In `y + dt * k`, the product is never stored: each element of the sum is computed from those of `y` and `k`.

use std::rc::Rc;

use ndfuse_core::{DType, Kind, Op, Signature};
use ndfuse_loops::{Condition, Value as Word};

use super::arithmetic::{Rules, is_inline};
use super::numbers::Number;
use super::operators::signature_of;
use super::values::Value;
use super::views::View;
use super::{Attempt, Obstacle, Translator, UNKNOWN_CALL, UNKNOWN_TYPES, expect};
use crate::loops::machine::word;
use crate::loops::types::{ArrayType, Num, Type};
use crate::loops::unit::{Caution, Feedback};

pub struct Formula {
    /// One of Python's, if it is a weak scalar.
    pub kind: Num,
    pub shape: Vec<Word>,
    pub term: Term,
    pub culprit: Rc<Feedback>,
}

pub enum Term {
    Scalar(Number),
    Array(View),
    Map(Op, Signature, Vec<Rc<Formula>>),
    /// The elements or rows of an array at these indices.
    Gather(View, Rc<Formula>),
}

impl Formula {
    pub(super) fn give_up(&self) {
        match &self.term {
            Term::Map(_, _, operands) => operands.iter().for_each(|operand| operand.give_up()),
            Term::Gather(_, indices) => indices.give_up(),
            Term::Scalar(_) | Term::Array(_) => return,
        }
        self.culprit.caution.set(Caution::Step);
    }
}

impl From<Rc<Formula>> for Value {
    fn from(formula: Rc<Formula>) -> Value {
        let array =
            ArrayType { dtype: formula.kind.dtype(), ndim: formula.shape.len(), is_writable: true, is_numpys: false };
        Value { formula: Some(formula), ..Value::new(Type::Array(array), []) }
    }
}

/// On scalars alone NumPy runs the ufunc, and only these are sure to have the bits of the CPU backend's loops.
fn is_same_on_scalars(op: Op, dtype: DType) -> bool {
    use Op::*;
    let is_replaced =
        matches!(op, Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | Cbrt | Hypot | Sin | Cos | Tan | Arcsin | Arccos)
            || matches!(op, Arctan | Arctan2 | Sinh | Cosh | Tanh | Arcsinh | Arccosh | Arctanh);
    let is_exact =
        is_inline(op, dtype) || matches!(op, Sign | FloorDivide | Remainder | Fmod | Signbit | Degrees | Radians);
    if dtype == DType::F16 {
        return op != Where && is_inline(op, dtype);
    }
    op == Exp || op != Where && if dtype.kind() == Kind::Complex { op == Conjugate } else { is_replaced || is_exact }
}

impl Translator<'_> {
    pub(super) fn formula(&self, kind: Num, shape: Vec<Word>, term: Term) -> Rc<Formula> {
        Rc::new(Formula { kind, shape, term, culprit: self.culprit.clone() })
    }

    pub(super) fn formula_of_view(&self, view: View) -> Rc<Formula> {
        self.formula(Num::Numpy(view.dtype), view.shape.clone(), Term::Array(view))
    }

    pub(super) fn formula_of_number(&self, number: Number) -> Rc<Formula> {
        self.formula(number.kind, Vec::new(), Term::Scalar(number))
    }

    /// An array or a number as an operand. One of several kinds must be real, and beside float64.
    pub(super) fn operand(&mut self, value: &Value, is_beside_double: bool) -> Attempt<Rc<Formula>> {
        Ok(match (&value.formula, &value.ty) {
            (Some(formula), _) => formula.clone(),
            (_, Type::Array(_)) => self.view(value).map(|view| self.formula_of_view(view))?,
            (_, Type::Mixed(_)) if is_beside_double => {
                self.cast_value(value, DType::F64).map(|number| self.formula_of_number(number))?
            }
            _ => self.formula_of_number(value.number().ok_or(UNKNOWN_TYPES)?),
        })
    }

    /// `op` is `None` for `@`.
    pub(super) fn operate_on_arrays(
        &mut self,
        op: Option<Op>,
        operands: Vec<Value>,
        is_in_place: bool,
    ) -> Attempt<Value> {
        self.follow_numpy()?;
        let arrays = Vec::from_iter(
            operands.iter().filter_map(|operand| if let Type::Array(array) = operand.ty { Some(array) } else { None }),
        );
        let updates = is_in_place && matches!(operands[0].ty, Type::Array(_));
        // NumPy computes on its own small arrays, and gives its own. Its plain arithmetic in place is the same as ours.
        let is_plain = matches!(op, Some(Op::Add | Op::Subtract | Op::Multiply | Op::Divide))
            && arrays.iter().all(|array| array.dtype.kind() != Kind::Complex);
        if arrays.iter().all(|array| array.is_numpys) && !(updates && is_plain) {
            return Err(Obstacle::Unknown("its arrays are NumPy's own"));
        }
        let Some(op) = op else { return expect(!updates).and_then(|()| self.product(&operands[0], &operands[1])) };
        expect(op != Op::Power || arrays[0].dtype != DType::Bool)?;
        if !updates {
            return self.map(op, &operands);
        }
        let target = self.view(&operands[0])?;
        let result = self.map(op, &[target.clone().into(), operands[1].clone()])?;
        let Type::Array(made) = result.ty else { return Err(UNKNOWN_TYPES) };
        expect(target.is_writable && made.ndim == target.ndim() && made.dtype.casts_same_kind(target.dtype))?;
        self.assign(&target, result).map(|()| target.into())
    }

    pub(super) fn ufunc(&mut self, op: Op, operands: &[Value]) -> Attempt<Value> {
        if operands.len() != op.arity() {
            return Err(UNKNOWN_CALL);
        }
        if operands.iter().any(|operand| matches!(operand.ty, Type::Array(_))) {
            return self.map(op, operands);
        }
        let on_numbers = |this: &mut Self, numbers: &[Number]| {
            let signature =
                signature_of(op, &Vec::from_iter(numbers.iter().map(|number| number.kind))).ok_or(UNKNOWN_TYPES)?;
            expect(is_same_on_scalars(op, op.computes_in(&signature)))?;
            Ok(this.ufunc_of_numbers(op, &signature, numbers, Rules::Ufunc)?.into())
        };
        self.cases(&operands[0], &mut |this, a| match operands {
            [_] => on_numbers(this, &[a]),
            [_, b] => this.cases(b, &mut |this, b| on_numbers(this, &[a, b])),
            _ => Err(UNKNOWN_CALL),
        })
    }

    /// An elementwise operation of which some operand is an array.
    pub(super) fn map(&mut self, mut op: Op, values: &[Value]) -> Attempt<Value> {
        let is_double = |value: &Value| matches!(value.ty, Type::Array(array) if array.dtype == DType::F64);
        let is_beside_double = values[op.promoted_operands()].iter().any(is_double) && op != Op::Power;
        let mut operands =
            values.iter().map(|value| self.operand(value, is_beside_double)).collect::<Attempt<Vec<_>>>()?;
        let mut signature =
            signature_of(op, &Vec::from_iter(operands.iter().map(|operand| operand.kind))).ok_or(UNKNOWN_TYPES)?;
        // NumPy 2.0 rounds integers to floats.
        expect(!matches!(op, Op::Floor | Op::Ceil | Op::Trunc) || signature.output.is_inexact())?;
        if op == Op::Power {
            op = self.simpler_power(&operands[1], signature.output)?;
            signature = op.signature(signature.output).ok_or(UNKNOWN_TYPES)?;
            operands.truncate(op.arity());
        }
        let shape = self.broadcast(&operands)?;
        self.small_size(&shape)?;
        let are_integers = operands.iter().all(|operand| !operand.kind.dtype().is_inexact());
        for (operand, &dtype) in operands.iter_mut().zip(&signature.inputs) {
            *operand = match operand.term {
                Term::Scalar(_) if op.is_comparison() && are_integers => continue,
                Term::Scalar(number) => self.cast(number, dtype).map(|number| self.formula_of_number(number))?,
                // What is repeated is computed once, and so warns even if the result is empty.
                Term::Map(..) | Term::Gather(..) if self.is_repeated(&operand.shape, &shape) => {
                    self.view(&operand.clone().into()).map(|view| self.formula_of_view(view))?
                }
                _ => continue,
            };
        }
        self.saves(30);
        let dtype = op.computes_in(&signature);
        if is_inline(op, dtype) {
            return Ok(self.formula(Num::Numpy(signature.output), shape, Term::Map(op, signature, operands)).into());
        }
        let (mut arrays, mut repeated) = (Vec::new(), 0);
        for (at, (operand, &dtype)) in operands.iter().zip(&signature.inputs).enumerate() {
            arrays.push(match &operand.term {
                &Term::Scalar(number) => {
                    let address = self.address_of_word(word::SCRATCH + 2 * at);
                    self.store_element(address, number);
                    repeated |= 1 << at;
                    address
                }
                _ => self.dense(operand, dtype, &shape)?.data,
            });
        }
        let (out, count) = (self.allocate(signature.output, &shape)?, self.small_size(&shape)?);
        self.run_tile_loop(op, dtype, [out.data, arrays[0], arrays[arrays.len() - 1]], count, repeated)?;
        Ok(out.into())
    }

    fn is_repeated(&self, own: &[Word], shape: &[Word]) -> bool {
        let is_one = |extent: Word| self.code.constant(extent) == Some(1);
        own.len() < shape.len() || own.iter().zip(shape).any(|(&own, &whole)| is_one(own) && !is_one(whole))
    }

    /// The operation that NumPy uses for a power with this exponent.
    fn simpler_power(&mut self, exponent: &Formula, dtype: DType) -> Attempt<Op> {
        let Term::Scalar(number) = exponent.term else { return expect(dtype.is_inexact()).map(|()| Op::Power) };
        expect(!number.kind.is_complex())?;
        let whole = self.code.constant(number.re).filter(|_| number.is_integer());
        if let Some(constant) = self.code.float_constant(number.re).or(whole.map(|whole| whole as f64)) {
            expect(dtype.is_inexact() || constant >= 0.0)?;
            return Ok(Op::for_exponent(ndfuse_core::Number::Float(constant)).unwrap_or(Op::Power));
        }
        expect(dtype.is_inexact())?;
        let value = self.double(&number.into())?;
        for special in [2.0, 1.0, 0.5, -1.0] {
            let special = self.code.float(self.code.ty(value), special);
            self.require_that(value, Condition::NotEqual, special)?;
        }
        Ok(Op::Power)
    }

    /// The operands' common shape. Only an extent that is known to be 1 is repeated.
    fn broadcast(&mut self, operands: &[Rc<Formula>]) -> Attempt<Vec<Word>> {
        let mut shape = vec![self.code.int(1); operands.iter().map(|operand| operand.shape.len()).max().unwrap_or(0)];
        for operand in operands {
            for (whole, &own) in shape.iter_mut().rev().zip(operand.shape.iter().rev()) {
                match (self.code.constant(*whole), self.code.constant(own)) {
                    (_, Some(1)) => {}
                    (Some(1), _) => *whole = own,
                    (_, constant) => {
                        self.require_that(*whole, Condition::Equal, own)?;
                        *whole = if constant.is_some() { own } else { *whole };
                    }
                }
            }
        }
        Ok(shape)
    }
}
