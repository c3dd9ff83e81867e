//! Numbers of each kind, and conversions between them. A conversion that Python or NumPy would complain of fails a
//! guard.

use ndfuse_core::{DType, Kind};
use ndfuse_loops::{Binary, Condition, Ty, Unary, Value as Word};
use pyo3::prelude::*;

use super::values::{INT, Value};
use super::{Attempt, Translator, UNKNOWN_TYPES, expect};
use crate::loops::profiles::Seen;
use crate::loops::types::{Num, Type, machine_type};
use crate::loops::{Identity, Owned, routines, unboxing};

/// Every integer up to this is a float64.
pub const EXACT_INTEGERS: i64 = 1 << f64::MANTISSA_DIGITS;
const MOST_CASES: usize = 5;

/// A number of one kind. The second word of a real one means nothing.
#[derive(Clone, Copy)]
pub struct Number {
    pub kind: Num,
    pub re: Word,
    pub im: Word,
}

impl Number {
    pub(super) fn real(kind: Num, re: Word) -> Number {
        Number { kind, re, im: re }
    }

    pub(super) fn dtype(self) -> DType {
        self.kind.dtype()
    }

    pub(super) fn is_integer(self) -> bool {
        !self.dtype().is_inexact()
    }

    pub(super) fn as_kind(self, kind: Num) -> Number {
        Number { kind, ..self }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Value {
        let ty = Type::Number(number.kind);
        Value::new(ty.clone(), [number.re, number.im].into_iter().take(ty.size()))
    }
}

impl Value {
    pub(super) fn number(&self) -> Option<Number> {
        let Type::Number(kind) = self.ty else { return None };
        Some(Number { kind, re: *self.words.first()?, im: *self.words.last()? })
    }
}

type Case<'a, 'b> = &'a mut dyn FnMut(&mut Translator<'b>, Number) -> Attempt<Value>;

impl<'a> Translator<'a> {
    pub(super) fn constant(&mut self, object: &Owned) -> Value {
        let (ty, mut words) = (Seen::of(object).ty, unboxing::Words::new());
        if !matches!(ty, Type::Number(_)) || unboxing::unbox(&ty, object, false, &mut words).is_err() {
            return Value::new(Type::Constant(Identity(object.clone())), []);
        }
        let words = ty.word_types().into_iter().zip(words).map(|(ty, word)| match ty {
            Ty::Int => self.code.int(word as i64),
            Ty::F32 => self.code.float(ty, f32::from_bits(word as u32).into()),
            _ => self.code.float(ty, f64::from_bits(word)),
        });
        Value::new(ty.clone(), words)
    }

    pub(super) fn bool_of(&mut self, flag: Word) -> Value {
        Number::real(Num::Bool, self.code.convert(flag, Ty::Int)).into()
    }

    fn float_part(&mut self, number: Number, part: Word, ty: Ty) -> Word {
        let is_large = number.dtype() == DType::U64 && self.code.range(part).0 < 0;
        self.code.unary(if is_large { Unary::ConvertUnsigned(ty) } else { Unary::Convert(ty) }, part)
    }

    /// The words of a number as one of several kinds.
    pub(super) fn mixed_words(&mut self, value: &Value) -> [Word; 4] {
        let (zero, nothing) = (self.code.int(0), self.code.zero(Ty::F64));
        let Some(number) = value.number() else {
            return [self.code.int(Num::None.tag().into()), zero, nothing, nothing];
        };
        let im = if number.kind.is_complex() { self.float_part(number, number.im, Ty::F64) } else { nothing };
        let whole = if number.is_integer() { number.re } else { zero };
        let re = self.float_part(number, number.re, Ty::F64);
        self.share_like(re, &[number.re]);
        [self.code.int(number.kind.tag().into()), whole, re, im]
    }

    /// The kinds that a value can have, after a guard that it is not `None`.
    pub(super) fn kinds(&mut self, value: &Value) -> Attempt<Vec<Num>> {
        let kinds = value.ty.kinds().filter(|_| !value.is_none()).ok_or(UNKNOWN_TYPES)?;
        if kinds.contains(Num::None) {
            let is_none = self.code.is(value.words[0], Condition::Equal, Num::None.tag().into());
            self.forbid(is_none)?;
        }
        Ok(kinds.iter().filter(|&kind| kind != Num::None).collect())
    }

    /// Translates `case` once for each kind that the number can have. It must be pure, and must not read a variable.
    pub(super) fn cases(&mut self, value: &Value, case: Case<'_, 'a>) -> Attempt<Value> {
        if let Some(number) = value.number() {
            return case(self, number);
        }
        let kinds = self.kinds(value)?;
        expect(kinds.len() <= MOST_CASES)?;
        self.check_suspects()?;
        let mut results = Vec::new();
        for (at, &kind) in kinds.iter().enumerate() {
            let is_this = self.code.is(value.words[0], Condition::Equal, kind.tag().into());
            let blocks = (at + 1 < kinds.len()).then(|| self.code.branch(is_this, false));
            blocks.inspect(|blocks| self.code.switch_to(blocks[0]));
            let number = match machine_type(kind.dtype()) {
                Ty::Int => Number::real(kind, value.words[1]),
                ty => Number {
                    kind,
                    re: self.code.convert(value.words[2], ty),
                    im: self.code.convert(value.words[3], ty),
                },
            };
            let result = case(self, number)?;
            self.check_suspects()?;
            results.push((self.code.current(), result));
            blocks.inspect(|blocks| self.code.switch_to(blocks[1]));
        }
        let ty = results
            .iter()
            .try_fold(results[0].1.ty.clone(), |ty, (_, result)| ty.join(&result.ty))
            .ok_or(UNKNOWN_TYPES)?;
        let after = self.code.block();
        for (block, result) in results {
            self.code.switch_to(block);
            let result = self.convert(&result, &ty)?;
            self.code.jump(after, &result.words);
        }
        self.code.switch_to(after);
        Ok(Value::new(ty.clone(), ty.word_types().into_iter().map(|ty| self.code.parameter(after, ty))))
    }

    /// A real number as a float64, as the functions of `math` take it.
    pub(super) fn double(&mut self, value: &Value) -> Attempt<Word> {
        expect(!self.kinds(value)?.into_iter().any(Num::is_complex))?;
        Ok(value.number().map_or_else(|| value.words[2], |number| self.float_part(number, number.re, Ty::F64)))
    }

    /// An integer that is no bool, as an index takes it.
    pub(super) fn index(&mut self, value: &Value) -> Attempt<Word> {
        let kinds = self.kinds(value)?;
        expect(kinds.iter().all(|kind| kind.dtype().is_integer()))?;
        let word = value.number().map_or_else(|| value.words[1], |number| number.re);
        if kinds.contains(&Num::Numpy(DType::U64)) {
            self.require_within(word, 0, i64::MAX)?;
        }
        Ok(word)
    }

    pub(super) fn is_nonzero(&mut self, number: Number) -> Word {
        let zero = self.code.zero(self.code.ty(number.re));
        let [re, im] = [number.re, number.im].map(|part| self.code.compare(Condition::NotEqual, part, zero));
        if number.kind.is_complex() { self.code.binary(Binary::Or, re, im) } else { re }
    }

    pub(super) fn truth(&mut self, value: &Value) -> Attempt<Word> {
        let length = match &value.ty {
            Type::Number(Num::None) => self.code.int(0),
            Type::Constant(constant) => self.code.int(constant.0.is_truthy()?.into()),
            Type::Tuple(items) => self.code.int(items.len() as i64),
            Type::Sequence { .. } => self.length_of_sequence(value),
            // Its parts as float64 are zero only if it is, or is `None`.
            Type::Mixed(_) => {
                return Ok(self.is_nonzero(Number { kind: Num::Complex, re: value.words[2], im: value.words[3] }));
            }
            _ => return Ok(self.is_nonzero(value.number().ok_or(UNKNOWN_TYPES)?)),
        };
        Ok(self.code.is(length, Condition::NotEqual, 0))
    }

    pub(super) fn length_of_sequence(&mut self, sequence: &Value) -> Word {
        let length = self.code.load(INT, sequence.words[0], size_of::<pyo3::ffi::PyObject>() as i32);
        self.code.assume(length, 0, 1 << 60);
        length
    }

    /// The number as an element of this type. A float is truncated, and what does not fit fails a guard.
    pub(super) fn cast(&mut self, number: Number, to: DType) -> Attempt<Number> {
        let (from, kind, ty) = (number.dtype(), Num::Numpy(to), machine_type(to));
        if from == to {
            return Ok(number.as_kind(kind));
        }
        if to == DType::Bool {
            let flag = self.is_nonzero(number);
            return Ok(Number::real(kind, self.code.convert(flag, Ty::Int)));
        }
        expect(from.kind() != Kind::Complex || to.kind() == Kind::Complex)?;
        if let Some((low, high)) = to.integer_range() {
            let mut whole = number.re;
            if from.is_inexact() {
                let (size, limit) =
                    (self.code.unary(Unary::Abs, whole), self.code.float(self.code.ty(whole), i64::MAX as f64));
                self.require_that(size, Condition::Less, limit)?;
                whole = self.code.convert(whole, Ty::Int);
            }
            let (least, greatest) = from.integer_range().unwrap_or(if from == DType::Bool {
                (0, 1)
            } else {
                (i64::MIN.into(), i64::MAX.into())
            });
            if least < low || greatest > high {
                self.require_within(
                    whole,
                    if from == DType::U64 { 0 } else { low as i64 },
                    high.min(i64::MAX.into()) as i64,
                )?;
            }
            return Ok(Number::real(kind, whole));
        }
        if to == DType::F16 {
            let given = self.float_part(number, number.re, Ty::F64);
            let rounded = self.call_c(routines::round_to_half as _, &[given], ty);
            self.note_rounding(rounded, &[given], &[given], ndfuse_core::Flags::OVERFLOW)?;
            return Ok(Number::real(kind, rounded));
        }
        if ty == Ty::F32 && matches!(from, DType::I64 | DType::U64) {
            // Some paths of NumPy's round twice.
            self.require_within(number.re, if from == DType::U64 { 0 } else { -EXACT_INTEGERS }, EXACT_INTEGERS)?;
        }
        let mut parts = [self.code.zero(ty); 2];
        for (part, given) in
            parts.iter_mut().zip([number.re, number.im]).take(1 + usize::from(number.kind.is_complex()))
        {
            *part = self.float_part(number, given, ty);
            if ty == Ty::F32 && from.real() == DType::F64 {
                self.note_rounding(*part, &[given], &[given], ndfuse_core::Flags::OVERFLOW)?;
            }
        }
        Ok(Number { kind, re: parts[0], im: parts[1] })
    }

    /// The same, for a number that may have several kinds.
    pub(super) fn cast_value(&mut self, value: &Value, to: DType) -> Attempt<Number> {
        if let Type::Constant(constant) = &value.ty
            && unboxing::is_named_nan(&constant.0)
        {
            let nan = Number::real(Num::Float, self.code.float(Ty::F64, constant.0.extract()?));
            return self.cast(nan, to);
        }
        if to == DType::F64 {
            return Ok(Number::real(Num::Numpy(to), self.double(value)?));
        }
        self.cases(value, &mut |this, number| Ok(this.cast(number, to)?.into()))?.number().ok_or(UNKNOWN_TYPES)
    }
}
