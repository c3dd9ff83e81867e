//! `is`, and what keeps a number or a tuple that has two names from becoming two objects.
//!
//! Python lets equal numbers be one object. So when `best = limit` is written back, `best` takes the object of any
//! variable that is equal. A NaN is equal to nothing, and `in`, `count` and `set` find it by identity. So one that is
//! *shared*, which may have an object or another name, fails a guard before it is stored or passed on.

use ndfuse_loops::{Binary, Condition, Value as Word};

use super::values::Value;
use super::{Attempt, Obstacle, Translator, UNKNOWN_TYPES, expect};
use crate::loops::homes::Home;
use crate::loops::machine::Cause;
use crate::loops::members;
use crate::loops::types::{Num, Type};
use crate::loops::unit::Caution;

impl Translator<'_> {
    /// Notes that the present instruction has got the value from an object or a variable.
    pub(super) fn share(&mut self, value: &Value) {
        let is_tuple = matches!(value.ty, Type::Tuple(_)) && value.ty.is_plain();
        for &word in value.words.iter().filter(|&&word| is_tuple || self.code.ty(word).is_float()) {
            self.shared.insert(word, vec![self.culprit.clone()]);
        }
    }

    /// Notes a word that is one of these.
    pub(super) fn share_like(&mut self, word: Word, others: &[Word]) {
        let sources = Vec::from_iter(others.iter().filter_map(|other| self.shared.get(other)).flatten().cloned());
        if !sources.is_empty() && !others.contains(&word) {
            self.shared.insert(word, sources);
        }
    }

    pub(super) fn has_shared_word(&self, value: &Value) -> bool {
        value.words.iter().any(|word| self.shared.contains_key(word))
    }

    pub(super) fn is_shared(&self, value: &Value) -> bool {
        value.ty.keeps_identity() && self.has_shared_word(value)
    }

    /// Guards that the value holds no shared NaN. If it often does, steps come to pass on its object.
    pub(super) fn guard_identity(&mut self, value: &Value) -> Attempt<()> {
        for &word in &value.words {
            if let Some(sources) = self.shared.get(&word).filter(|_| self.code.ty(word).is_float()) {
                let culprits = sources.iter().chain([&self.culprit]).cloned().collect();
                let is_nan = self.code.compare(Condition::Unordered, word, word);
                self.guard(is_nan, false, Cause::Check(culprits, Caution::Step))?;
            }
        }
        Ok(())
    }

    /// Guards the values that wait on the stack, below this depth, through a step or an effect. An exit after that would
    /// make new objects of them, as of the second `x` in `log.append(y := x)`.
    pub(super) fn guard_waiting(&mut self, depth: usize) -> Attempt<()> {
        (0..depth).try_for_each(|at| self.guard_identity(&self.state.stack[at].clone()))
    }

    /// A home that has the object of a shared value: now, or else once the variables have been written back.
    pub(super) fn home_of(&self, value: &Value, is_needed_now: bool) -> Option<Home> {
        let mut variables = self.state.variables.iter().zip(&self.learned.variables);
        let found = variables.find(|(variable, facts)| {
            !(is_needed_now && facts.is_assigned)
                && variable.value().is_some_and(|known| known.ty == value.ty && known.words == value.words)
        });
        found.filter(|_| self.is_shared(value)).map(|(_, facts)| facts.home.clone())
    }

    pub(super) fn is_same(&mut self, pair: Vec<Value>, is_negated: bool) -> Attempt<Value> {
        let is_singleton = |value: &Value| matches!(value.ty, Type::Number(Num::None | Num::Bool));
        let (a, b) = if is_singleton(&pair[0]) { (&pair[1], &pair[0]) } else { (&pair[0], &pair[1]) };
        let is_object = |value: &Value| {
            matches!(value.ty, Type::Object | Type::Sequence { .. } | Type::Function { .. } | Type::Constant(_))
        };
        let is_crossed = |value: &Value| matches!(value.ty, Type::Array(_) | Type::Queued | Type::Draw(_));
        expect(a.formula.is_none() && b.formula.is_none())?;
        let flag = match (&a.ty, is_singleton(b)) {
            (Type::Object, true) => {
                let address = self.object_of(b)?;
                self.code.compare(Condition::Equal, a.words[0], address)
            }
            (Type::Number(_) | Type::Mixed(_), true) => {
                let [x, y] = [a, b].map(|value| {
                    if let Type::Mixed(_) = value.ty { value.words.to_vec() } else { self.mixed_words(value).to_vec() }
                });
                let [same_kind, same_value] = [0, 1].map(|at| self.code.compare(Condition::Equal, x[at], y[at]));
                self.code.binary(Binary::And, same_kind, same_value)
            }
            (_, true) => self.code.flag(false),
            (Type::Constant(_), _) if a.ty == b.ty => self.code.flag(true),
            _ if is_object(a) && is_object(b) => {
                let addresses = [self.object_of(a)?, self.object_of(b)?];
                self.spends(2);
                self.call_helper(members::check_identities as _, &addresses, self.blame(Caution::Step))?;
                self.code.compare(Condition::Equal, addresses[0], addresses[1])
            }
            _ if [a, b].iter().all(|value| is_object(value) || is_crossed(value)) => {
                return Err(UNKNOWN_TYPES);
            }
            _ => return Err(Obstacle::Refused("it asks whether two numbers or tuples are one object")),
        };
        let answer = if is_negated { self.code.not(flag) } else { flag };
        Ok(self.bool_of(answer))
    }
}
