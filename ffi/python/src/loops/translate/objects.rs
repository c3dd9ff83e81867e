//! Attributes, and the items of lists and tuples.

use std::rc::Rc;

use ndfuse_core::Op;
use ndfuse_loops::{Binary, Condition, Ty, Value as Word, Width};
use pyo3::ffi;
use pyo3::prelude::*;

use super::arithmetic::Rules;
use super::numbers::Number;
use super::values::{INT, Value};
use super::{Attempt, Obstacle, Translator, UNKNOWN_TYPES, expect};
use crate::loops::Identity;
use crate::loops::helpers::{self, Opened};
use crate::loops::homes::{Home, Namespace};
use crate::loops::machine::{Cause, word};
use crate::loops::types::{Num, Profile, Seen, Type};
use crate::loops::unit::Caution;

// In bytes: an object's type, a float's value, and a tuple's items or the address of a list's.
const CLASS: i32 = 8;
const FLOAT_VALUE: i32 = 16;
const ITEMS: i32 = 24;

const UNKNOWN_ATTRIBUTE: Obstacle = Obstacle::Unknown("it uses an attribute that is not plain data");

impl Translator<'_> {
    /// The position that an index names among `extent` items.
    pub(super) fn position(&mut self, index: Word, extent: Word) -> Attempt<Word> {
        let (low, high) = self.code.range(index);
        // An index that is made of counters is seldom negative.
        let hopes = low < 0 && high >= 0 && low > i64::MIN / 2 && self.is_hopeful();
        let position = if hopes { index } else { self.wrapped_index(index, extent) };
        let is_inside = self.code.compare(Condition::Below, position, extent);
        self.guard(is_inside, true, self.blame(if hopes { Caution::Careful } else { Caution::Step })).map(|()| position)
    }

    /// An index with the extent added if it is negative.
    pub(super) fn wrapped_index(&mut self, index: Word, extent: Word) -> Word {
        let sign = self.code.with(Binary::ShiftRight, index, 63);
        let added = match self.code.constant(sign) {
            Some(0) => return index,
            Some(_) => extent,
            None => self.code.binary(Binary::And, sign, extent),
        };
        self.code.binary(Binary::Add, index, added)
    }

    pub(super) fn item(&mut self, container: Value, key: &Value) -> Attempt<Value> {
        if let Type::Array(_) = container.ty {
            return self.subscript(&container, key);
        }
        expect(matches!(container.ty, Type::Tuple(_) | Type::Sequence { .. }))?;
        let (index, length) = (self.index(key)?, self.length(&container)?);
        let position = self.position(index, length)?;
        self.item_at(&container, position, &[])
    }

    /// The item at a position that is inside the sequence. `within` says where it is in the instruction's first result.
    pub(super) fn item_at(&mut self, sequence: &Value, position: Word, within: &[usize]) -> Attempt<Value> {
        let is_list = match sequence.ty {
            Type::Array(_) => return self.row(sequence, position),
            Type::Sequence { is_list } => is_list,
            _ => {
                let mut items = sequence.parts();
                if let Some(at) = self.code.constant(position) {
                    return items.get(at as usize).cloned().ok_or(UNKNOWN_TYPES);
                }
                let last = items.pop().ok_or(UNKNOWN_TYPES)?;
                return items.iter().enumerate().try_fold(last, |other, (at, item)| {
                    let is_this = self.code.is(position, Condition::Equal, at as i64);
                    self.choose(is_this, item, &other)
                });
            }
        };
        let (items, offset) =
            if is_list { (self.code.load(INT, sequence.words[0], ITEMS), 0) } else { (sequence.words[0], ITEMS) };
        let skipped = self.code.with(Binary::Multiply, position, 8);
        let slot = self.code.binary(Binary::Add, items, skipped);
        let object = self.code.load(INT, slot, offset);
        let expected = self.expected_part(within)?;
        if let Type::Number(kind @ (Num::Float | Num::Int)) = expected.ty {
            let class = self.code.load(INT, object, CLASS);
            let wanted = if kind == Num::Float { &raw const ffi::PyFloat_Type } else { &raw const ffi::PyLong_Type };
            let is_expected = self.code.is(class, Condition::Equal, wanted.addr() as i64);
            self.guard(is_expected, true, Cause::Surprise)?;
            if kind == Num::Float {
                let value = self.code.load(Width::Whole(Ty::F64), object, FLOAT_VALUE);
                // It may be one that has to stay an object.
                let is_nan = self.code.compare(Condition::Unordered, value, value);
                return self.forbid(is_nan).map(|()| Number::real(kind, value).into());
            }
            let value = self.call_c(helpers::value_of_int as _, &[object], Ty::Int);
            let is_large = self.code.is(value, Condition::Equal, i64::MIN);
            return self.forbid(is_large).map(|()| Value::int(value));
        }
        // The helper also keeps the item alive, in case the list lets go of it.
        let opened = self.retain(Opened { expected: expected.clone(), profile: Rc::default() });
        self.call_helper(helpers::open as _, &[opened, object], Cause::Surprise)?;
        Ok(self.load_value(&expected, word::SCRATCH))
    }

    /// What the interpreter has seen at this place among the tuples of the present instruction's first result.
    fn expected_part(&self, within: &[usize]) -> Attempt<Seen> {
        let whole = self.culprit.results[0].seen().ok_or(UNKNOWN_TYPES)?;
        within.iter().try_fold(whole, |seen, &at| {
            let Type::Tuple(parts) = &seen.ty else { return Ok(Seen::any(Type::Object)) };
            let (ty, start) =
                (parts.get(at).ok_or(UNKNOWN_TYPES)?.clone(), parts[..at].iter().map(Type::size).sum::<usize>());
            Ok(Seen { fixed: seen.fixed[start..start + ty.size()].to_vec(), ty })
        })
    }

    pub(super) fn set_item(&mut self, container: Value, key: &Value, value: Value) -> Attempt<()> {
        if let Type::Array(_) = container.ty {
            return self.assign_to_subscript(&container, key, value);
        }
        expect(container.ty == Type::Sequence { is_list: true })?;
        let (index, length) = (self.index(key)?, self.length(&container)?);
        let position = self.position(index, length)?;
        self.put(helpers::set_item as _, &value, &[container.words[0], position])
    }

    /// Calls a helper that stores a value in an object, or else does nothing.
    pub(super) fn put(&mut self, helper: *const (), value: &Value, target: &[Word]) -> Attempt<()> {
        self.begin_effect()?;
        let ty = self.pass(value)?;
        self.call_helper(helper, &[&[ty], target].concat(), self.blame(Caution::Step)).map(drop)
    }

    pub(super) fn unpack(&mut self, sequence: Value, count: usize) -> Attempt<()> {
        expect(matches!(sequence.ty, Type::Tuple(_) | Type::Array(_) | Type::Sequence { .. }))?;
        let sequence = self.computed(sequence)?;
        let (length, wanted, culprit) = (self.length(&sequence)?, self.code.int(count as i64), self.culprit.clone());
        self.require_that(length, Condition::Equal, wanted)?;
        for (at, profile) in (0..count as i64).rev().zip(&culprit.results) {
            let (position, results) = (self.code.int(at), vec![profile.clone()]);
            self.culprit = Rc::new(crate::loops::unit::Feedback {
                results,
                caution: culprit.caution.clone(),
                ..Default::default()
            });
            let item = self.item_at(&sequence, position, &[])?;
            self.state.stack.push(item);
        }
        self.culprit = culprit;
        self.saves(count as u64);
        Ok(())
    }

    pub(super) fn attribute(&mut self, object: Value, name: &Identity) -> Attempt<Value> {
        let text = name.0.to_string();
        let method = |object: Value| {
            Value::compound(|mut types| Type::Method(name.clone(), Rc::new(types.remove(0))), &[], &[object])
        };
        match (&object.ty, &*text) {
            (Type::Constant(module), _) if module.0.is_exact_instance_of::<PyModule>() => {
                let namespace = Namespace::Module(module.clone());
                let is_own = namespace.dictionary(&self.activation.frame).is(&self.activation.frame.globals);
                let home = Home::Global(if is_own { Namespace::Own } else { namespace }, name.clone());
                if self.is_filled(&home)? { self.read(home) } else { Err(UNKNOWN_ATTRIBUTE) }
            }
            (Type::Array(_), _) => match self.attribute_of_array(&object, &text)? {
                Some(value) => Ok(value),
                None if super::calls::ARRAY_METHODS.contains(&&*text) => self.settle(object).map(method),
                None => Err(UNKNOWN_ATTRIBUTE),
            },
            (Type::Sequence { is_list: true }, "append") => Ok(method(object)),
            (Type::Number(_) | Type::Mixed(_), "conjugate" | "item") => {
                expect(text == "conjugate" || self.kinds(&object)?.iter().all(|kind| kind.is_numpys()))?;
                self.kinds(&object).map(|_| method(object))
            }
            (Type::Number(_) | Type::Mixed(_), "real" | "imag") => self.cases(&object, &mut |this, number| {
                let kind = match number.kind {
                    Num::Complex => Num::Float,
                    Num::Bool => Num::Int,
                    Num::Numpy(dtype) => Num::Numpy(dtype.real()),
                    other => other,
                };
                let im = if number.kind.is_complex() { number.im } else { this.code.zero(this.code.ty(number.re)) };
                Ok(Number::real(kind, if text == "real" { number.re } else { im }).into())
            }),
            (Type::Object, _) => self.attribute_of_instance(&object, name),
            _ => Err(UNKNOWN_ATTRIBUTE),
        }
    }

    fn attribute_of_instance(&mut self, object: &Value, name: &Identity) -> Attempt<Value> {
        if let Some(origin) = object.origin.clone().filter(|_| !self.learned.stored_attributes.contains(name)) {
            let home = Home::Attribute(origin, name.clone());
            self.saves(1);
            return if self.is_filled(&home)? { self.read(home) } else { Err(UNKNOWN_ATTRIBUTE) };
        }
        let expected = self.expected_part(&[])?;
        let opened = self.retain(Opened { expected: expected.clone(), profile: Rc::<Profile>::default() });
        let name = self.retain_object(&name.0);
        // The helper tells a new type, which the interpreter then notes, from an attribute that is not plain.
        let found = self.call_helper(helpers::attribute as _, &[object.words[0], name], self.blame(Caution::Step))?;
        self.call_helper(helpers::open as _, &[opened, found], Cause::Surprise)?;
        Ok(self.load_value(&expected, word::SCRATCH))
    }

    pub(super) fn set_attribute(&mut self, object: &Value, name: &Identity, value: &Value) -> Attempt<()> {
        expect(object.ty == Type::Object && self.culprit.runs.get() > 0)?;
        self.needs_another_pass |= self.learned.stored_attributes.insert(name.clone());
        let name = self.retain_object(&name.0);
        self.put(helpers::set_attribute as _, value, &[object.words[0], name])
    }

    /// `x.conjugate()` and `x.item()`.
    pub(super) fn method_of_number(&mut self, receiver: &Value, name: &str) -> Attempt<Value> {
        self.cases(receiver, &mut |this, number| {
            let dtype = number.dtype();
            Ok(match name {
                "conjugate" if number.kind.is_complex() => {
                    this.compute(Op::Conjugate, dtype, &[number], Rules::Python)?
                }
                "conjugate" => expect(dtype != ndfuse_core::DType::Bool).map(|()| number)?,
                _ => {
                    let kinds = [Num::Bool, Num::Int, Num::Float, Num::Complex];
                    let kind = kinds[usize::from(dtype != ndfuse_core::DType::Bool)
                        + usize::from(dtype.is_inexact())
                        + usize::from(number.kind.is_complex())];
                    this.cast(number, kind.dtype())?.as_kind(kind)
                }
            }
            .into())
        })
    }
}
