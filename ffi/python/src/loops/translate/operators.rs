//! Python's operators and NumPy's ufuncs: which rules and which type apply to these operands.

use ndfuse_core::{DType, Flags, Kind, Op, Signature};
use ndfuse_loops::{Binary, Condition, Ty, Value as Word};
use ndfuse_tiles::map_loop;
use pyo3::prelude::*;

use super::arithmetic::{Rules, is_inline};
use super::numbers::{EXACT_INTEGERS, Number};
use super::powers::MOST_FACTORS;
use super::values::Value;
use super::{Attempt, Translator, UNKNOWN_TYPES, expect};
use crate::crossing::checked::{COMPARISONS, IN, IN_PLACE, UNARY};
use crate::loops::machine::word;
use crate::loops::types::{Num, Type};
use crate::loops::unit::Caution;
use crate::loops::{helpers, is_python_3_14, routines};

/// In the order of `crossing/operators.rs`. `None` is `@`.
const ARITHMETIC: [Option<Op>; 13] = {
    use Op::*;
    [
        Some(Add),
        Some(Subtract),
        Some(Multiply),
        None,
        Some(Divide),
        Some(FloorDivide),
        Some(Remainder),
        Some(LeftShift),
        Some(RightShift),
        Some(BitwiseOr),
        Some(BitwiseXor),
        Some(BitwiseAnd),
        Some(Power),
    ]
};
const RELATIONS: [Op; 6] = [Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual, Op::Greater, Op::GreaterEqual];

/// `None` for `@` and `in`.
pub fn ufunc_of(operator: u8) -> Option<Op> {
    match operator {
        ..COMPARISONS => ARITHMETIC[usize::from(operator % IN_PLACE)],
        COMPARISONS..IN => Some(RELATIONS[usize::from(operator - COMPARISONS)]),
        IN..UNARY => None,
        _ => Some([Op::Negative, Op::Positive, Op::Invert][usize::from(operator - UNARY)]),
    }
}

/// The signature that NumPy picks. Python's own numbers are weak.
pub fn signature_of(op: Op, kinds: &[Num]) -> Option<Signature> {
    let promoted = || kinds[op.promoted_operands()].iter().copied();
    let strong = promoted().filter(|kind| kind.is_numpys()).map(Num::dtype).fold(DType::Bool, DType::promote);
    let common = promoted().fold(strong, |common, kind| match kind {
        Num::Int => ndfuse_core::Number::Int(0).promote(common),
        Num::Float => ndfuse_core::Number::Float(0.0).promote(common),
        Num::Complex => ndfuse_core::Number::Complex(0.0, 0.0).promote(common),
        _ => common,
    });
    let dtypes = Vec::from_iter(kinds.iter().map(|kind| if kind.is_numpys() { kind.dtype() } else { common }));
    op.resolve(&dtypes)
}

impl<'a> Translator<'a> {
    pub(super) fn operate(&mut self, operator: u8, operands: Vec<Value>) -> Attempt<Value> {
        if let IN..UNARY = operator {
            return self.contains(&operands[1], &operands[0], operator != IN);
        }
        let (op, is_in_place) = (ufunc_of(operator), (IN_PLACE..COMPARISONS).contains(&operator));
        if operands.iter().any(|operand| matches!(operand.ty, Type::Array(_))) {
            return self.operate_on_arrays(op, operands, is_in_place);
        }
        let op = op.ok_or(UNKNOWN_TYPES)?;
        if let ([Type::Constant(a), Type::Constant(b)], Op::Equal | Op::NotEqual) =
            ([&operands[0].ty, &operands[operands.len() - 1].ty], op)
        {
            expect([a, b].iter().all(|text| text.0.is_exact_instance_of::<pyo3::types::PyString>()))?;
            let answer = self.code.flag(a.0.eq(&b.0)? == (op == Op::Equal));
            return Ok(self.bool_of(answer));
        }
        if let [Some(a), Some(b)] = [&operands[0], &operands[operands.len() - 1]].map(Value::number)
            && !a.kind.is_numpys()
            && !b.kind.is_numpys()
            && self.needs_python(op, a, b)
        {
            self.spends(8);
            let (ty, operator) = (self.pass(&Value::tuple(&operands))?, self.code.int(operator.into()));
            let result =
                self.call_helper(helpers::operate_directly as _, &[ty, operator], self.blame(Caution::Step))?;
            return self.expected_result(result);
        }
        self.operate_on_numbers(op, &operands)
    }

    /// The result of a helper that has made an object. The interpreter must have seen one.
    pub(super) fn expected_result(&mut self, address: Word) -> Attempt<Value> {
        expect(self.culprit.runs.get() > 0).map(|()| self.boxed_result(0, address))
    }

    fn needs_python(&self, op: Op, a: Number, b: Number) -> bool {
        let exponent = self.code.constant(b.re).filter(|_| b.is_integer());
        match op {
            Op::Divide => a.kind.is_complex() || b.kind.is_complex(),
            Op::Power if a.kind.is_complex() || b.kind.is_complex() => exponent != Some(2),
            Op::Power if a.is_integer() && b.is_integer() => {
                let gives_int = self.culprit.results[0].seen().is_some_and(|seen| seen.ty == Type::Number(Num::Int));
                exponent.is_none_or(|exponent| exponent > MOST_FACTORS) && !(gives_int && self.is_hopeful())
            }
            _ => false,
        }
    }

    pub(super) fn operate_on_numbers(&mut self, op: Op, operands: &[Value]) -> Attempt<Value> {
        let mut operands = operands.to_vec();
        let kinds = operands.iter().map(|operand| self.kinds(operand)).collect::<Attempt<Vec<_>>>()?;
        if kinds.iter().flatten().any(|kind| kind.is_numpys()) {
            self.follow_numpy()?;
            // Uncompiled code is quick only with float64.
            let is_usual = kinds.iter().flatten().all(|&kind| !kind.is_numpys() || kind == Num::Numpy(DType::F64));
            self.saves(if is_usual { 3 } else { 8 });
        }
        self.saves(1);
        // Beside a float64, every real number is one, which spares a branch on its kind.
        for (at, other) in [(0, 1), (1, 0)].into_iter().filter(|_| kinds.len() == 2 && op != Op::Power) {
            if kinds[other] == [Num::Numpy(DType::F64)]
                && kinds[at].len() > 1
                && !kinds[at].iter().any(|kind| kind.is_complex())
            {
                operands[at] = self.cast_value(&operands[at], DType::F64)?.into();
            }
        }
        self.cases(&operands[0], &mut |this, a| match operands.get(1) {
            Some(b) => this.cases(b, &mut |this, b| Ok(this.on_scalars(op, &[a, b])?.into())),
            None => Ok(this.on_scalars(op, &[a])?.into()),
        })
    }

    fn on_scalars(&mut self, op: Op, operands: &[Number]) -> Attempt<Number> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        // A float64 is a `float`, which Python's `complex` takes for its own.
        if !a.kind.is_numpys() && (!b.kind.is_numpys() || a.kind == Num::Complex && b.dtype() == DType::F64) {
            return self.in_python(op, operands);
        }
        let signature =
            signature_of(op, &Vec::from_iter(operands.iter().map(|number| number.kind))).ok_or(UNKNOWN_TYPES)?;
        let (dtype, kind) = (signature.inputs[0], Num::Numpy(signature.output));
        match op {
            _ if dtype == DType::F16 && !is_inline(op, dtype) => Err(UNKNOWN_TYPES),
            Op::Power if dtype.kind() == Kind::Float => Ok(Number::real(kind, self.power_of_float(a, b, dtype)?)),
            Op::Power if dtype.is_integer() => self.power_of_integer(a, b, dtype),
            Op::Absolute if dtype.kind() == Kind::Complex => Ok(Number::real(kind, self.modulus(a)?)),
            Op::FloorDivide | Op::Remainder | Op::Divide => {
                self.ufunc_of_numbers(op, &signature, operands, Rules::Scalar)
            }
            _ if is_inline(op, dtype) => self.ufunc_of_numbers(op, &signature, operands, Rules::Scalar),
            _ => Err(UNKNOWN_TYPES),
        }
    }

    /// The operands as an operation of this signature takes them. Integers are compared as they are.
    pub(super) fn inputs_of(&mut self, op: Op, signature: &Signature, operands: &[Number]) -> Attempt<Vec<Number>> {
        if op.is_comparison() && operands.iter().all(|number| number.is_integer()) {
            return Ok(operands.to_vec());
        }
        operands.iter().zip(signature.inputs).map(|(&number, dtype)| self.cast(number, dtype)).collect()
    }

    pub(super) fn ufunc_of_numbers(
        &mut self,
        op: Op,
        signature: &Signature,
        operands: &[Number],
        rules: Rules,
    ) -> Attempt<Number> {
        let (inputs, dtype) = (self.inputs_of(op, signature, operands)?, op.computes_in(signature));
        if is_inline(op, dtype) {
            return self.compute(op, dtype, &inputs, rules);
        }
        let [out, a, b] = [0, 2, 4].map(|at| self.address_of_word(word::SCRATCH + at));
        inputs.iter().zip([a, b]).for_each(|(&number, address)| self.store_element(address, number));
        let one = self.code.int(1);
        self.run_tile_loop(op, dtype, [out, a, b], one, 0)?;
        Ok(self.load_element(out, signature.output))
    }

    /// Calls the CPU backend's own loop on dense arrays: the output and two inputs.
    pub(super) fn run_tile_loop(
        &mut self,
        op: Op,
        dtype: DType,
        arrays: [Word; 3],
        count: Word,
        repeated: i64,
    ) -> Attempt<()> {
        let (run, repeated) = (self.retain(map_loop(op, dtype).ok_or(UNKNOWN_TYPES)?), self.code.int(repeated));
        let raised = self.call_c(routines::map as _, &[run, arrays[0], arrays[1], arrays[2], count, repeated], Ty::Int);
        self.check_raised(raised, op.raises(dtype))
    }

    fn in_python(&mut self, op: Op, operands: &[Number]) -> Attempt<Number> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let is_bitwise = matches!(op, Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor);
        let kind = match (a.kind, b.kind) {
            (Num::Complex, _) | (_, Num::Complex) => Num::Complex,
            _ if !a.is_integer() || !b.is_integer() || op == Op::Divide => Num::Float,
            _ if op == Op::Power && self.code.range(b.re).1 < 0 => Num::Float,
            (Num::Bool, Num::Bool) if is_bitwise => Num::Bool,
            // From Python 3.12 this warns.
            (Num::Bool, _) if op == Op::Invert => return Err(UNKNOWN_TYPES),
            _ => Num::Int,
        };
        let dtype = kind.dtype();
        expect(op.signature(dtype).is_some() || op == Op::Divide)?;
        // Python compares and divides integers exactly.
        if dtype.is_inexact() && (op.is_comparison() || a.is_integer() && b.is_integer()) {
            for number in operands.iter().filter(|number| number.is_integer()) {
                self.require_within(number.re, -EXACT_INTEGERS, EXACT_INTEGERS)?;
            }
        }
        let [x, y] = [self.cast(a, dtype)?, self.cast(b, dtype)?];
        if kind == Num::Float && matches!(op, Op::Divide | Op::FloorDivide | Op::Remainder) {
            let is_nonzero = self.is_nonzero(b);
            self.require(is_nonzero)?;
        }
        let result = match (op, kind) {
            (Op::Power, Num::Int) => self.power_of_integer(a, b, dtype)?,
            (Op::Power, Num::Float) => Number::real(kind, self.power_of_float(a, b, dtype)?),
            (Op::Power, _) => {
                // Python multiplies 1 by the square.
                expect(b.is_integer() && self.code.constant(b.re) == Some(2) && is_inline(Op::Multiply, dtype))?;
                let one = Number { kind, re: self.code.float(Ty::F64, 1.0), im: self.code.zero(Ty::F64) };
                let square = self.compute(Op::Multiply, dtype, &[x, x], Rules::Python)?;
                let result = self.compute(Op::Multiply, dtype, &[one, square], Rules::Python)?;
                self.finite(result.re).and(self.finite(result.im)).map(|_| result)?
            }
            (Op::Add | Op::Subtract | Op::Multiply, Num::Complex) if is_python_3_14() => {
                self.on_newer_complex(op, [x, y], [a, b].map(|number| number.kind.is_complex()))?
            }
            (Op::Absolute, Num::Complex) => return Ok(Number::real(Num::Float, self.modulus(a)?)),
            (Op::FloorDivide | Op::Remainder, Num::Float) => {
                let watched = std::mem::replace(&mut self.watched, Flags::NONE);
                let result = self.ufunc_of_numbers(op, &Signature::uniform(dtype), &[x, y], Rules::Python);
                self.watched = watched;
                result?
            }
            _ if is_inline(op, dtype) => self.compute(op, dtype, &[x, y][..operands.len()], Rules::Python)?,
            _ => return Err(UNKNOWN_TYPES),
        };
        Ok(result.as_kind(if op.is_comparison() { Num::Bool } else { kind }))
    }

    /// From Python 3.14, a real operand has no imaginary part, and a product that is not a number may become infinite.
    fn on_newer_complex(&mut self, op: Op, [x, y]: [Number; 2], are_complex: [bool; 2]) -> Attempt<Number> {
        let mut real = |op: Op, a: Word, b: Word| self.on_floats(op, a, b, Rules::Python);
        let im = match (op, are_complex) {
            (_, [true, true]) => {
                let result = self.compute(op, DType::C128, &[x, y], Rules::Python)?;
                let is_nan = self.code.compare(Condition::Unordered, result.re, result.re);
                return if op == Op::Multiply { self.forbid(is_nan).map(|()| result) } else { Ok(result) };
            }
            (Op::Multiply, [true, _]) => real(op, x.im, y.re)?,
            (Op::Multiply, _) => real(op, x.re, y.im)?,
            (_, [true, _]) => x.im,
            (Op::Add, _) => y.im,
            _ => real(Op::Negative, y.im, y.im)?,
        };
        Ok(Number { kind: Num::Complex, re: real(op, x.re, y.re)?, im })
    }

    /// Guards that a float is finite. Where it is not, Python has an error or a rule of its own.
    pub(super) fn finite(&mut self, value: Word) -> Attempt<Word> {
        let is_wild = self.is_not_finite(value);
        self.forbid(is_wild).map(|()| value)
    }

    fn modulus(&mut self, number: Number) -> Attempt<Word> {
        let ty = self.code.ty(number.re);
        let result = self.call_c(
            if ty == Ty::F32 { routines::hypotf as _ } else { routines::hypot as _ },
            &[number.re, number.im],
            ty,
        );
        self.finite(result)
    }

    /// `item in (a, b)`, for integers and texts, which are equal if they are the same.
    fn contains(&mut self, container: &Value, item: &Value, is_negated: bool) -> Attempt<Value> {
        let mut found = self.code.flag(false);
        for other in container.items().ok_or(UNKNOWN_TYPES)? {
            expect(matches!(other.ty, Type::Constant(_)) || other.number().is_some_and(Number::is_integer))?;
            expect(!matches!(item.ty, Type::Array(_)))?;
            let is_equal = self.operate(COMPARISONS + 2, vec![item.clone(), other])?;
            let is_equal = self.truth(&is_equal)?;
            found = self.code.binary(Binary::Or, found, is_equal);
        }
        let answer = if is_negated { self.code.not(found) } else { found };
        expect(item.formula.is_none()).map(|()| self.bool_of(answer))
    }
}
