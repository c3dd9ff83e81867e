//! `for` over ranges, arrays, lists and tuples, and `enumerate`, `zip` and `reversed` of those.

use std::rc::Rc;

use ndfuse_loops::{Binary, Condition, Value as Word};

use super::values::Value;
use super::{Attempt, Obstacle, Translator, UNKNOWN_TYPES, expect};
use crate::loops::turns::LARGEST_COUNT;
use crate::loops::types::Type;

const UNKNOWN_ITERATOR: Obstacle =
    Obstacle::Unknown("it iterates over something other than a range, an array, a list or a tuple");

impl Translator<'_> {
    pub(super) fn iterator(&mut self, iterable: Value) -> Attempt<Value> {
        match iterable.ty {
            Type::Range => Ok(Value::new(Type::Counter, iterable.words)),
            _ if iterable.ty.is_iterator() => Ok(iterable),
            _ => {
                let start = self.code.int(0);
                self.items(iterable, start, false)
            }
        }
    }

    fn items(&mut self, sequence: Value, start: Word, is_reversed: bool) -> Attempt<Value> {
        let sequence = match sequence.ty {
            Type::Tuple(_) | Type::Display(_) => {
                let (items, tuple) = (sequence.parts(), Value::tuple(&sequence.parts()));
                let joined = items
                    .iter()
                    .try_fold(items.first().ok_or(UNKNOWN_ITERATOR)?.ty.clone(), |ty, item| ty.join(&item.ty));
                expect(!items.iter().any(|item| matches!(item.ty, Type::Display(_))))?;
                if joined.is_some() {
                    tuple
                } else {
                    Value::new(Type::Sequence { is_list: false }, [self.object_of(&tuple)?])
                }
            }
            Type::Array(_) | Type::Sequence { .. } => self.settle(sequence)?,
            _ => return Err(UNKNOWN_ITERATOR),
        };
        Ok(Value::compound(
            |mut types| Type::Items { of: Rc::new(types.remove(0)), is_reversed },
            &[start],
            &[sequence],
        ))
    }

    pub(super) fn reversed(&mut self, sequence: Value) -> Attempt<Value> {
        let length = self.length(&sequence)?;
        let last = self.code.with(Binary::Subtract, length, 1);
        let Type::Range = sequence.ty else { return self.items(sequence, last, true) };
        let [start, step] = [sequence.words[0], sequence.words[2]];
        let (span, zero) = (self.code.binary(Binary::Multiply, last, step), self.code.int(0));
        let words = [(Binary::Add, start, span), (Binary::Subtract, start, step), (Binary::Subtract, zero, step)];
        Ok(Value::new(Type::Counter, words.map(|(op, a, b)| self.code.binary(op, a, b))))
    }

    pub(super) fn range(&mut self, arguments: &[Value]) -> Attempt<Value> {
        let mut bounds = arguments.iter().map(|bound| self.index(bound)).collect::<Attempt<Vec<_>>>()?;
        expect((1..=3).contains(&bounds.len()))?;
        bounds.iter().try_for_each(|&bound| self.require_within(bound, -LARGEST_COUNT, LARGEST_COUNT))?;
        if bounds.len() == 1 {
            bounds.insert(0, self.code.int(0));
        }
        bounds.resize(3, self.code.int(1));
        let is_stuck = self.code.is(bounds[2], Condition::Equal, 0);
        self.forbid(is_stuck).map(|()| Value::new(Type::Range, bounds))
    }

    pub(super) fn length(&mut self, value: &Value) -> Attempt<Word> {
        Ok(match value.ty {
            Type::Tuple(ref items) | Type::Display(ref items) => self.code.int(items.len() as i64),
            Type::Sequence { .. } => self.length_of_sequence(value),
            Type::Array(_) => self.derived(value)?.shape[0],
            Type::Range => {
                let step = self.code.constant(value.words[2]).ok_or(UNKNOWN_TYPES)?;
                let (low, high) =
                    if step > 0 { (value.words[0], value.words[1]) } else { (value.words[1], value.words[0]) };
                let span = self.code.binary(Binary::Subtract, high, low);
                self.count_in(span, step.abs())
            }
            _ => return Err(UNKNOWN_TYPES),
        })
    }

    /// How many steps of a positive size start within a span.
    pub(super) fn count_in(&mut self, span: Word, step: i64) -> Word {
        let span = self.code.with(Binary::Max, span, 0);
        let rounded_up = self.code.with(Binary::Add, span, step - 1);
        self.code.with(Binary::Divide, rounded_up, step)
    }

    pub(super) fn next(&mut self, exhausted: usize) -> Attempt<()> {
        let iterator = self.pop()?;
        let has_next = self.has_next(&iterator)?;
        self.state.stack.push(iterator.clone());
        self.branch(has_next, false, exhausted, 1)?;
        if self.is_reachable {
            let (rest, item) = self.advance(&iterator, &mut Vec::new())?;
            self.state.stack.pop();
            self.state.stack.extend([rest, item]);
        }
        self.saves(1);
        Ok(())
    }

    fn has_next(&mut self, iterator: &Value) -> Attempt<Word> {
        let (words, parts) = (&iterator.words, iterator.parts());
        Ok(match iterator.ty {
            Type::Counter => {
                self.code.assume(words[0], -2 * LARGEST_COUNT, 2 * LARGEST_COUNT);
                let falls = self.code.is(words[2], Condition::Less, 0);
                let (low, high) =
                    (self.code.select(falls, words[1], words[0]), self.code.select(falls, words[0], words[1]));
                self.code.compare(Condition::Less, low, high)
            }
            Type::Items { .. } => {
                let length = self.length(&parts[0])?;
                self.code.compare(Condition::Below, words[0], length)
            }
            Type::Enumerate(_) | Type::Zip(_) => {
                let flags = parts.iter().map(|part| self.has_next(part)).collect::<Attempt<Vec<_>>>()?;
                flags.into_iter().reduce(|a, b| self.code.binary(Binary::And, a, b)).ok_or(UNKNOWN_ITERATOR)?
            }
            _ => return Err(UNKNOWN_ITERATOR),
        })
    }

    /// The iterator after its next item, and that item. `within` says where the item is in the instruction's result.
    fn advance(&mut self, iterator: &Value, within: &mut Vec<usize>) -> Attempt<(Value, Value)> {
        let (mut rest, parts) = (iterator.clone(), iterator.parts());
        let item = match iterator.ty {
            Type::Counter => {
                rest.words[0] = self.code.binary(Binary::Add, iterator.words[0], iterator.words[2]);
                Value::int(iterator.words[0])
            }
            Type::Items { is_reversed, .. } => {
                rest.words[0] = self.code.with(Binary::Add, iterator.words[0], if is_reversed { -1 } else { 1 });
                self.item_at(&parts[0], iterator.words[0], &self.culprit.results[0].clone(), within)?
            }
            _ => {
                let count = matches!(iterator.ty, Type::Enumerate(_)).then(|| iterator.words[0]);
                let (mut inner, mut items) = (Vec::new(), Vec::from_iter(count.map(Value::int)));
                for part in &parts {
                    within.push(items.len());
                    let (after, item) = self.advance(part, within)?;
                    within.pop();
                    inner.push(after);
                    items.push(self.settle(item)?);
                }
                rest = iterator.with_parts(&inner);
                if let Some(count) = count {
                    self.code.assume(count, -2 * LARGEST_COUNT, 2 * LARGEST_COUNT);
                    rest.words[0] = self.code.with(Binary::Add, count, 1);
                }
                Value::tuple(&items)
            }
        };
        Ok((rest, item))
    }
}
