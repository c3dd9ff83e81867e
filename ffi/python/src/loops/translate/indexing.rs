//! Small index arrays and masks.

use std::rc::Rc;

use ndfuse_core::{DType, Op};
use ndfuse_loops::{Binary, Condition, Ty, Value as Word};

use super::formulas::{Formula, Term};
use super::numbers::Number;
use super::values::{INT, Value};
use super::views::View;
use super::{Attempt, Translator, expect};
use crate::loops::machine::word;
use crate::loops::types::{Num, Type};

fn is_mask(key: &Value) -> bool {
    matches!(key.ty, Type::Array(array) if array.dtype == DType::Bool)
}

impl<'a> Translator<'a> {
    /// If a key has an array or a list in it: a view, and an index array or a mask for its first axis.
    ///
    /// `m[i, keys]` is `m[i, :][keys]`. Only integers may come before the array, or its axis would not be the first.
    pub(super) fn picking(&mut self, array: &Value, key: &Value) -> Attempt<Option<[Value; 2]>> {
        let picks = |item: &Value| matches!(item.ty, Type::Array(_));
        if let Type::Display(_) = key.ty {
            self.follow_numpy()?;
            return Ok(Some([array.clone(), self.literal_array(key, None)?.into()]));
        }
        let mut items = key.items().unwrap_or_default();
        let Some(at) = items.iter().position(picks) else {
            return Ok(picks(key).then(|| [array.clone(), key.clone()]));
        };
        expect(items[..at].iter().all(|item| item.ty.kinds().is_some() && !item.is_none()))?;
        expect(matches!(items[at].ty, Type::Array(keys) if keys.ndim == 1))?;
        let all =
            Value::compound(|types| Type::Slice(types.into()), &[], &[(); 3].map(|()| Value::new(Type::NONE, [])));
        let keys = std::mem::replace(&mut items[at], all);
        Ok(Some([self.indexed(array, &Value::tuple(&items))?.into(), keys]))
    }

    /// The indices, and the shape of what they pick along the array's first axis.
    fn picked(&mut self, array: &View, key: &Value) -> Attempt<(Rc<Formula>, Vec<Word>)> {
        let indices = self.operand(key, false)?;
        expect(indices.shape.len() == 1 && indices.kind.dtype().is_integer())?;
        // The indices of empty rows would go unchecked.
        array.shape[1..].iter().try_for_each(|&extent| self.require_within(extent, 1, i64::MAX))?;
        let shape = [&indices.shape, &array.shape[1..]].concat();
        self.small_size(&shape).map(|_| (indices, shape))
    }

    /// `array[key]`.
    pub(super) fn gather(&mut self, array: &Value, key: &Value) -> Attempt<Value> {
        self.follow_numpy()?;
        let source = self.view(array)?;
        expect(!source.is_numpys)?;
        self.saves(50);
        if is_mask(key) {
            return expect(source.ndim() == 1).and_then(|()| self.compact(&source, key));
        }
        let (indices, shape) = self.picked(&source, key)?;
        self.require_c_order(&source)?;
        Ok(self.formula(Num::Numpy(source.dtype), shape, Term::Gather(source, indices)).into())
    }

    /// A copy of the mask, after a guard that it has the array's shape.
    fn mask_for(&mut self, array: &View, key: &Value) -> Attempt<View> {
        let mask = self.operand(key, false)?;
        expect(mask.shape.len() == array.ndim())?;
        mask.shape
            .iter()
            .zip(&array.shape)
            .try_for_each(|(&own, &whole)| self.require_that(own, Condition::Equal, whole))?;
        self.copy(&mask, DType::Bool, &array.shape)
    }

    /// Runs the body at each index of a mask, with how many earlier elements are set and whether this one is. Gives how
    /// many are in all.
    fn count_through(&mut self, mask: &View, body: &mut impl FnMut(&mut Self, &[Word], Word, Number)) -> Attempt<Word> {
        let zero = self.code.int(0);
        self.store_words(word::SCRATCH, &[zero]);
        self.sweep(&mask.shape, None, &mut |this, index, _| {
            let (before, address) = (this.load_word(Ty::Int, word::SCRATCH), this.address_in(mask, index));
            let is_set = this.load_element(address, DType::Bool);
            body(this, index, before, is_set);
            let after = this.code.binary(Binary::Add, before, is_set.re);
            this.store_words(word::SCRATCH, &[after]);
            Ok(())
        })?;
        Ok(self.load_word(Ty::Int, word::SCRATCH))
    }

    fn compact(&mut self, source: &View, key: &Value) -> Attempt<Value> {
        let (mask, mut out) = (self.mask_for(source, key)?, self.allocate(source.dtype, &source.shape)?);
        // Every element is stored, and the next takes its place unless it is chosen.
        out.shape[0] = self.count_through(&mask, &mut |this, index, before, _| {
            let (from, to) = (this.address_in(source, index), this.advanced(out.data, before, out.strides[0]));
            let element = this.load_element(from, source.dtype);
            this.store_element(to, element);
        })?;
        // The extent is the last word of the header.
        self.code.store(INT, out.data, -8, out.shape[0]);
        Ok(out.into())
    }

    /// `array[key] = value`.
    pub(super) fn scatter(&mut self, array: &Value, key: &Value, value: Value) -> Attempt<()> {
        self.follow_numpy()?;
        let target = self.view(array)?;
        expect(target.is_writable && !target.is_numpys)?;
        self.note_access(&target, true);
        self.saves(50);
        let values = match value.ty {
            Type::Array(array) => expect(array.ndim <= target.ndim()).and_then(|()| self.operand(&value, false))?,
            _ => self.cast_value(&value, target.dtype).map(|number| self.formula_of_number(number))?,
        };
        if is_mask(key) && values.shape.is_empty() {
            let operands =
                [self.mask_for(&target, key)?.into(), self.element(&values, &[], None)?.into(), target.clone().into()];
            return self.map(Op::Where, &operands).and_then(|chosen| self.assign(&target, chosen));
        }
        if is_mask(key) {
            expect(target.ndim() == 1)?;
            let (mask, values) = (self.mask_for(&target, key)?, self.copy(&values, target.dtype, &values.shape)?);
            let count = self.count_through(&mask, &mut |_, _, _, _| {})?;
            self.require_that(count, Condition::Equal, values.shape[0])?;
            // Past the last value, that one or the header is read in vain.
            let last = self.code.with(Binary::Subtract, count, 1);
            self.begin_effect()?;
            let store = &mut |this: &mut Self, index: &[Word], before: Word, is_set: Number| {
                let next = this.code.binary(Binary::Min, before, last);
                let (from, to) = (this.advanced(values.data, next, values.strides[0]), this.address_in(&target, index));
                let ([new, old], flag) =
                    ([from, to].map(|address| this.load_element(address, target.dtype)), this.is_nonzero(is_set));
                let [re, im] = [(new.re, old.re), (new.im, old.im)].map(|(new, old)| this.code.select(flag, new, old));
                this.store_element(to, Number { kind: new.kind, re, im });
            };
            return self.count_through(&mask, store).map(drop);
        }
        let (indices, shape) = self.picked(&target, key)?;
        for (&own, &whole) in values.shape.iter().rev().zip(shape.iter().rev()) {
            self.require_that(own, Condition::Equal, whole)?;
        }
        let (places, values) =
            (self.allocate(DType::I64, &indices.shape)?, self.copy(&values, target.dtype, &values.shape)?);
        self.sweep(&places.shape, None, &mut |this, index, _| {
            let key = this.element(&indices, index, None).and_then(|key| this.index(&key.into()))?;
            let position = this.position(key, target.shape[0])?;
            let (place, address) =
                (this.advanced(target.data, position, target.strides[0]), this.address_in(&places, index));
            this.code.store(INT, address, 0, place);
            Ok(())
        })?;
        self.begin_effect()?;
        self.sweep(&shape, None, &mut |this, index, _| {
            let (place, from) = (this.address_in(&places, &index[..1]), this.address_in(&values, index));
            let row = target.row_at(this.code.load(INT, place, 0));
            let (to, element) = (this.address_in(&row, index), this.load_element(from, target.dtype));
            this.store_element(to, element);
            Ok(())
        })
    }
}
