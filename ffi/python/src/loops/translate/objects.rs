//! Attributes, and the items of lists and tuples.

use std::rc::Rc;

use ndfuse_core::Op;
use ndfuse_loops::{Binary, Condition, Ty, Value as Word, Width};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyString};

use super::arithmetic::Rules;
use super::numbers::Number;
use super::values::{INT, Value};
use super::{Attempt, Obstacle, Translator, UNKNOWN_TYPES, expect};
use crate::loops::homes::{Home, Namespace};
use crate::loops::machine::Cause;
use crate::loops::members::{self, Member};
use crate::loops::profiles::{Profile, Seen};
use crate::loops::types::{Num, Type};
use crate::loops::unit::Caution;
use crate::loops::{Identity, py};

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
        if let (Some(table), Type::Constant(text)) = (container.origin.clone(), &key.ty) {
            let text = text.0.cast_exact::<PyString>().ok().and_then(|text| text.to_cow().ok()).ok_or(UNKNOWN_TYPES)?;
            let name = Identity(PyString::intern(py(), &text).into_any());
            // The dictionary may be that of an instance or of a module.
            let (is_steady, home) = (!self.stores_under(&name), Home::Item(table, name));
            self.saves(1);
            return expect(is_steady && self.is_filled(&home)?).and_then(|()| self.read(home));
        }
        expect(matches!(container.ty, Type::Tuple(_) | Type::Sequence { .. }))?;
        let (index, length) = (self.index(key)?, self.length(&container)?);
        let position = self.position(index, length)?;
        self.item_at(&container, position, &self.culprit.results[0].clone(), &[])
    }

    /// The item at a position that is inside the sequence. `within` says where it is in the profile's tuples.
    pub(super) fn item_at(
        &mut self,
        sequence: &Value,
        position: Word,
        profile: &Profile,
        within: &[usize],
    ) -> Attempt<Value> {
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
        let expected = Self::expected_part(profile, within)?;
        self.open_found(object, expected, true)
    }

    /// Unboxes what the present instruction has found. After a surprise, the interpreter finds that again.
    pub(super) fn open_found(&mut self, object: Word, expected: Seen, needs_keeping: bool) -> Attempt<Value> {
        let expected = self.expectation(expected);
        let class = match expected.ty {
            // A NaN may be one that has to stay an object.
            Type::Number(Num::Float) if self.is_hopeful() => &raw const ffi::PyFloat_Type,
            Type::Number(Num::Int) => &raw const ffi::PyLong_Type,
            Type::Number(Num::Bool) => &raw const ffi::PyBool_Type,
            Type::Sequence { is_list: true } => &raw const ffi::PyList_Type,
            Type::Sequence { is_list: false } => &raw const ffi::PyTuple_Type,
            Type::Object => std::ptr::null(),
            _ => {
                self.spends(expected.ty.unboxing_cost());
                return self.unbox(object, expected, Rc::default());
            }
        };
        if !class.is_null() {
            let own = self.code.load(INT, object, CLASS);
            let is_expected = self.code.is(own, Condition::Equal, class.addr() as i64);
            self.guard(is_expected, true, Cause::Surprise)?;
        }
        match expected.ty {
            Type::Number(Num::Float) => {
                let value = self.code.load(Width::Whole(Ty::F64), object, FLOAT_VALUE);
                let is_nan = self.code.compare(Condition::Unordered, value, value);
                self.guard(is_nan, false, self.blame(Caution::Careful)).map(|()| Number::real(Num::Float, value).into())
            }
            Type::Number(Num::Int) => {
                let value = self.call_c(members::value_of_int as _, &[object], Ty::Int);
                let is_large = self.code.is(value, Condition::Equal, i64::MIN);
                self.forbid(is_large).map(|()| Value::int(value))
            }
            Type::Number(_) => {
                let is_true = self.code.is(object, Condition::Equal, PyBool::new(py(), true).as_ptr().addr() as i64);
                Ok(self.bool_of(is_true))
            }
            ty if needs_keeping => {
                self.spends(1);
                self.call_helper(members::keep as _, &[object], Cause::Surprise).map(|_| Value::new(ty, [object]))
            }
            ty => Ok(Value::new(ty, [object])),
        }
    }

    /// What the interpreter has seen at this place among a profile's tuples.
    fn expected_part(profile: &Profile, within: &[usize]) -> Attempt<Seen> {
        let whole = profile.seen().ok_or(UNKNOWN_TYPES)?;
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
        self.put(members::set_item as _, &value, &[container.words[0], position])
    }

    /// Calls a helper that stores a value in an object, or else does nothing.
    pub(super) fn put(&mut self, helper: *const (), value: &Value, target: &[Word]) -> Attempt<()> {
        let object = self.home_of(value, true).map(|_| self.object_of(value)).transpose()?;
        let value = object.map_or(value.clone(), |object| Value::new(Type::Object, [object]));
        self.guard_identity(&value)?;
        self.begin_effect()?;
        let ty = self.pass(&value)?;
        self.spends(2);
        self.call_helper(helper, &[&[ty], target].concat(), self.blame(Caution::Step)).map(drop)
    }

    pub(super) fn unpack(&mut self, sequence: Value, count: usize) -> Attempt<()> {
        expect(matches!(sequence.ty, Type::Tuple(_) | Type::Array(_) | Type::Sequence { .. }))?;
        let sequence = self.computed(sequence)?;
        let (length, wanted, culprit) = (self.length(&sequence)?, self.code.int(count as i64), self.culprit.clone());
        self.require_that(length, Condition::Equal, wanted)?;
        for (at, profile) in (0..count as i64).rev().zip(&culprit.results) {
            let position = self.code.int(at);
            let item = self.item_at(&sequence, position, profile, &[])?;
            self.state.stack.push(item);
        }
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
            (Type::Queued, "ndim" | "shape" | "size") => {
                let name = self.retain_object(&name.0);
                self.measure(&object, Some(name))
            }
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
            return if self.is_filled(&home)? { self.read(home) } else { Err(UNKNOWN_ATTRIBUTE) };
        }
        let expected = self.culprit.results[0].seen().ok_or(UNKNOWN_TYPES)?;
        let member = self.retain(Member::named(name));
        self.spends(3);
        // The helper tells a new type, which the interpreter then notes, from an attribute that is not plain.
        let found = self.call_helper(members::attribute as _, &[member, object.words[0]], self.blame(Caution::Step))?;
        self.open_found(found, expected, false)
    }

    pub(super) fn set_attribute(&mut self, object: &Value, name: &Identity, value: &Value) -> Attempt<()> {
        expect(object.ty == Type::Object && self.culprit.runs.get() > 0)?;
        self.needs_another_pass |= self.learned.stored_attributes.insert(name.clone());
        let member = self.retain(Member::named(name));
        self.spends(4);
        self.put(members::set_attribute as _, value, &[member, object.words[0]])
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
