//! Values during translation, and the ways between them and objects.

use std::any::Any;
use std::rc::Rc;

use ndfuse_loops::{Binary, Condition, Ty, Value as Word, Width};
use smallvec::SmallVec;

use super::formulas::Formula;
use super::queueing::Tree;
use super::{Attempt, Translator, UNKNOWN_TYPES, expect};
use crate::loops::helpers::{self, Opened};
use crate::loops::homes::Home;
use crate::loops::machine::{Cause, word};
use crate::loops::profiles::{Profile, Seen};
use crate::loops::types::array_word::{SERIAL, UNNAMED};
use crate::loops::types::{Expected, MOST_WORDS, Num, Type};
use crate::loops::{Owned, address_of};

pub const INT: Width = Width::Whole(Ty::Int);

#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub words: SmallVec<[Word; 6]>,
    /// A home that holds this very object until Python next runs.
    pub origin: Option<Rc<Home>>,
    /// An array that has yet to be computed. It has no words, and is only ever at one place on the stack.
    pub formula: Option<Rc<Formula>>,
    /// The same, for an array that is left to the queue.
    pub tree: Option<Rc<Tree>>,
}

impl Value {
    pub(super) fn new(ty: Type, words: impl IntoIterator<Item = Word>) -> Value {
        Value { ty, words: words.into_iter().collect(), origin: None, formula: None, tree: None }
    }

    pub(super) fn int(word: Word) -> Value {
        Value::new(Type::Number(Num::Int), [word])
    }

    /// A value of the type that `make` gives for those of the parts, with words of its own first.
    pub(super) fn compound(make: impl FnOnce(Vec<Type>) -> Type, own: &[Word], parts: &[Value]) -> Value {
        let words = own.iter().chain(parts.iter().flat_map(|part| &part.words)).copied();
        Value::new(make(parts.iter().map(|part| part.ty.clone()).collect()), words)
    }

    pub(super) fn tuple(items: &[Value]) -> Value {
        Value::compound(|types| Type::Tuple(types.into()), &[], items)
    }

    pub(super) fn parts(&self) -> Vec<Value> {
        let mut words = self.words.iter().copied().skip(self.ty.own_size());
        self.ty.parts().iter().map(|ty| Value::new(ty.clone(), words.by_ref().take(ty.size()))).collect()
    }

    pub(super) fn with_parts(&self, parts: &[Value]) -> Value {
        Value::compound(|types| self.ty.with_parts(types), &self.words[..self.ty.own_size()], parts)
    }

    /// The items of a tuple, or of a list that has yet to be made.
    pub(super) fn items(&self) -> Option<Vec<Value>> {
        matches!(self.ty, Type::Tuple(_) | Type::Display(_)).then(|| self.parts())
    }

    pub(super) fn is_none(&self) -> bool {
        self.ty == Type::NONE
    }
}

impl Translator<'_> {
    pub(super) fn load_word(&mut self, ty: Ty, place: usize) -> Word {
        self.code.load(Width::Whole(ty), self.code.argument(), 8 * place as i32)
    }

    pub(super) fn store_words(&mut self, place: usize, words: &[Word]) {
        for (at, &word) in words.iter().enumerate() {
            self.code.store(Width::Whole(self.code.ty(word)), self.code.argument(), 8 * (place + at) as i32, word);
        }
    }

    pub(super) fn address_of_word(&mut self, place: usize) -> Word {
        self.code.with(Binary::Add, self.code.argument(), 8 * place as i64)
    }

    pub(super) fn load_value(&mut self, seen: &Seen, place: usize) -> Value {
        let words =
            seen.ty.word_types().into_iter().zip(&seen.fixed).enumerate().map(|(at, (ty, fixed))| match *fixed {
                Some(fixed) => self.code.int(fixed),
                None => self.load_word(ty, place + at),
            });
        let value = Value::new(seen.ty.clone(), words);
        self.share(&value);
        value
    }

    /// The address of something that lives as long as the code.
    pub(super) fn retain<T: Any>(&mut self, thing: T) -> Word {
        let thing = Rc::new(thing);
        self.retained.push(thing.clone());
        self.code.int(Rc::as_ptr(&thing).expose_provenance() as i64)
    }

    pub(super) fn retain_object(&mut self, object: &Owned) -> Word {
        self.retained.push(Rc::new(object.clone()));
        self.code.int(address_of(object) as i64)
    }

    pub(super) fn call_c(&mut self, function: *const (), arguments: &[Word], result: Ty) -> Word {
        let function = self.code.int(function.expose_provenance() as i64);
        self.code.call(function, arguments, result)
    }

    /// Calls one of [`helpers`], and takes a side exit if that does nothing.
    pub(super) fn call_helper(&mut self, helper: *const (), arguments: &[Word], cause: Cause) -> Attempt<Word> {
        self.proof = None;
        let run = self.load_word(Ty::Int, word::RUN);
        let result = self.call_c(helper, &[&[run], arguments].concat(), Ty::Int);
        let has_failed = self.code.is(result, Condition::Equal, 0);
        self.guard(has_failed, false, cause).map(|()| result)
    }

    /// Puts a value in the scratch words for a helper, and gives the address of its type.
    pub(super) fn pass(&mut self, value: &Value) -> Attempt<Word> {
        // Making an object of an array moves its elements, which only a step may do.
        expect(!value.ty.has_array() && value.words.len() <= word::MOST_STACKED)?;
        self.store_words(word::SCRATCH, &value.words);
        self.spends(1 + 2 * value.ty.parts().len() as u64);
        Ok(self.retain(value.ty.clone()))
    }

    /// The address of the value as an object.
    pub(super) fn object_of(&mut self, value: &Value) -> Attempt<Word> {
        match &value.ty {
            Type::Object | Type::Boxed(_) | Type::Sequence { .. } | Type::Function { .. } | Type::Draw(_) => {
                Ok(value.words[0])
            }
            Type::Queued => Ok(value.words[0]),
            Type::Constant(constant) => Ok(self.retain_object(&constant.0)),
            _ => {
                if let Some(home) = self.home_of(value, true) {
                    let home = self.retain(home);
                    return self.call_helper(helpers::object_in as _, &[home], Cause::Surprise);
                }
                self.guard_identity(value)?;
                let ty = self.pass(value)?;
                self.call_helper(helpers::make_object as _, &[ty], Cause::Surprise)
            }
        }
    }

    /// The object that the present instruction has given as this result.
    pub(super) fn boxed_result(&self, at: usize, address: Word) -> Value {
        Value::new(Type::Boxed(Expected(self.culprit.results[at].clone())), [address])
    }

    /// The value with its type, and those words that are constants.
    pub(super) fn seen(&self, value: &Value) -> Seen {
        let fixed = |&word: &Word| self.code.constant(word).filter(|_| self.code.ty(word) == Ty::Int);
        let mut seen = Seen::any(value.ty.clone());
        if let Type::Array(_) = value.ty {
            seen.fixed.iter_mut().zip(&value.words).skip(SERIAL + 2).for_each(|(known, word)| *known = fixed(word));
        }
        seen
    }

    /// Unboxes the value if it is boxed.
    pub(super) fn open(&mut self, value: Value) -> Attempt<Value> {
        let Type::Boxed(Expected(profile)) = value.ty else { return Ok(value) };
        self.open_as(value.words[0], profile.seen().unwrap_or(Seen::any(Type::Object)), profile)
    }

    fn open_as(&mut self, object: Word, expected: Seen, profile: Rc<Profile>) -> Attempt<Value> {
        if expected.ty == Type::Object {
            return Ok(Value::new(Type::Object, [object]));
        }
        let expected = self.expectation(expected);
        self.spends_after_steps(&expected.ty, 0);
        self.unbox(object, expected, profile)
    }

    /// `profile` is told of an object that is not as expected.
    pub(super) fn unbox(&mut self, object: Word, expected: Seen, profile: Rc<Profile>) -> Attempt<Value> {
        let opened = self.retain(Opened { expected: expected.clone(), profile });
        self.call_helper(helpers::open as _, &[opened, object], Cause::Surprise)?;
        Ok(self.load_value(&expected, word::SCRATCH))
    }

    /// The value as one that may be at several places: unboxed, computed, and told from other views.
    pub(super) fn settle(&mut self, value: Value) -> Attempt<Value> {
        let value = self.open(value)?;
        let mut value = self.computed(value)?;
        if matches!(value.ty, Type::Array(_)) && self.code.constant(value.words[SERIAL]) == Some(UNNAMED) {
            let last = self.load_word(Ty::Int, word::SERIAL);
            value.words[SERIAL] = self.code.with(Binary::Add, last, 1);
            self.store_words(word::SERIAL, &value.words[SERIAL..=SERIAL]);
        }
        expect(!matches!(value.ty, Type::Display(_)) && value.words.len() <= MOST_WORDS).map(|()| value)
    }

    /// A type that both can be converted to.
    pub(super) fn common_type(&self, a: &Type, b: &Type) -> Option<Type> {
        let unboxed = |ty: &Type| match ty {
            Type::Boxed(expected) => expected.0.seen().map_or(Type::Object, |seen| self.expectation(seen).ty),
            _ => ty.clone(),
        };
        let can_be_object = |ty: &Type| match ty {
            Type::Unbound | Type::Display(_) => false,
            _ => !ty.has_array() && !ty.is_iterator(),
        };
        let joined = if a == b { Some(a.clone()) } else { unboxed(a).join(&unboxed(b)) };
        joined.or((can_be_object(a) && can_be_object(b)).then_some(Type::Object))
    }

    pub(super) fn convert(&mut self, value: &Value, to: &Type) -> Attempt<Value> {
        match (&value.ty, to) {
            (from, _) if from == to => Ok(value.clone()),
            (_, Type::Object) => Ok(Value::new(Type::Object, [self.object_of(value)?])),
            (Type::Boxed(Expected(profile)), _) => {
                let expected = profile.seen().filter(|seen| seen.ty == *to).unwrap_or(Seen::any(to.clone()));
                self.open_as(value.words[0], expected, profile.clone())
            }
            (Type::Mixed(_), Type::Mixed(_)) => Ok(Value::new(to.clone(), value.words.clone())),
            (Type::Number(_), Type::Mixed(_)) => Ok(Value::new(to.clone(), self.mixed_words(value))),
            (from, _) if from.parts().len() == to.parts().len() && !to.parts().is_empty() => {
                let parts = value.parts().into_iter().zip(to.parts()).map(|(part, to)| self.convert(&part, to));
                Ok(value.with_parts(&parts.collect::<Attempt<Vec<_>>>()?))
            }
            _ => Err(UNKNOWN_TYPES),
        }
    }

    /// One of two values, with no branch.
    pub(super) fn choose(&mut self, flag: Word, a: &Value, b: &Value) -> Attempt<Value> {
        let ty = a.ty.join(&b.ty).ok_or(UNKNOWN_TYPES)?;
        let (a, b) = (self.convert(a, &ty)?, self.convert(b, &ty)?);
        let words = a.words.iter().zip(&b.words).map(|(&a, &b)| {
            let chosen = self.code.select(flag, a, b);
            self.share_like(chosen, &[a, b]);
            chosen
        });
        Ok(Value::new(ty, words))
    }
}
