//! The loops that compute a formula: unrolled if it is tiny, and in vectors of 128 bits if it is of dense floats.

use std::rc::Rc;

use ndfuse_core::DType;
use ndfuse_loops::{Binary, Condition, Ty, Value as Word, Width};

use super::arithmetic::{Rules, has_vector_form};
use super::formulas::{Formula, Term};
use super::numbers::Number;
use super::values::Value;
use super::views::View;
use super::{Attempt, Obstacle, Translator, expect};
use crate::loops::routines;
use crate::loops::types::{Num, Type};
use crate::loops::unit::Caution;

/// Up to this many elements, a known shape has no loop.
const MOST_UNROLLED: i64 = 16;

/// Is given an index for each axis, and the type of a vector if it is to take that many elements along the last.
type Body<'a, 'b> = &'a mut dyn FnMut(&mut Translator<'b>, &[Word], Option<Ty>) -> Attempt<()>;

impl<'a> Translator<'a> {
    /// The value, which is an array in the arena if it was a formula.
    pub(super) fn computed(&mut self, value: Value) -> Attempt<Value> {
        let Some(formula) = value.formula else { return Ok(value) };
        let culprit = std::mem::replace(&mut self.culprit, formula.culprit.clone());
        let mut view = self.ordered_copy(&formula, formula.kind.dtype(), &formula.shape);
        if let Err(Obstacle::Unknown(_)) = view {
            // Its own instructions become steps in the next pass, and any array will do for this one.
            formula.give_up();
            (self.needs_another_pass, self.culprit) = (true, Rc::default());
            view = self.allocate(formula.kind.dtype(), &formula.shape);
        }
        self.culprit = culprit;
        Ok(view?.into())
    }

    /// The formula's elements in C order. It must not be written.
    pub(super) fn dense(&mut self, formula: &Rc<Formula>, dtype: DType, shape: &[Word]) -> Attempt<View> {
        match &formula.term {
            Term::Array(view) if view.dtype == dtype && view.shape == shape && self.is_dense(view) => Ok(view.clone()),
            _ => self.ordered_copy(formula, dtype, shape),
        }
    }

    /// A new array, after a guard that uncompiled code would also lay it out in C order.
    pub(super) fn ordered_copy(&mut self, formula: &Formula, dtype: DType, shape: &[Word]) -> Attempt<View> {
        self.require_c_orders(formula)?;
        self.copy(formula, dtype, shape)
    }

    fn require_c_orders(&mut self, formula: &Formula) -> Attempt<()> {
        match &formula.term {
            Term::Array(view) => self.require_c_order(view),
            Term::Map(_, _, operands) => operands.iter().try_for_each(|operand| self.require_c_orders(operand)),
            Term::Scalar(_) | Term::Gather(..) => Ok(()),
        }
    }

    pub(super) fn copy(&mut self, formula: &Formula, dtype: DType, shape: &[Word]) -> Attempt<View> {
        let out = self.allocate(dtype, shape)?;
        self.write(&out, formula).map(|()| out)
    }

    /// Stores each element as it is computed. The formula must not read the target.
    fn write(&mut self, target: &View, formula: &Formula) -> Attempt<()> {
        if let Term::Array(source) = &formula.term
            && (source.dtype, &source.shape) == (target.dtype, &target.shape)
            && self.unrolled(&target.shape).is_none()
            && self.is_dense(source)
            && self.is_dense(target)
        {
            let size = self.small_size(&target.shape)?;
            let bytes = self.code.with(Binary::Multiply, size, target.dtype.size() as i64);
            self.call_c(routines::copy as _, &[target.data, source.data, bytes], Ty::Int);
            return Ok(());
        }
        let vector =
            [(DType::F32, Ty::F32x4), (DType::F64, Ty::F64x2)].into_iter().find(|&(dtype, _)| dtype == target.dtype);
        let vector = vector.filter(|_| self.has_dense_rows(target) && self.has_vector_form(formula, target.dtype));
        self.sweep(&target.shape, vector.map(|(_, ty)| ty), &mut |this, index, vector| {
            let element = this.element(formula, index, vector)?;
            let (element, address) = (this.cast(element, target.dtype)?, this.address_in(target, index));
            this.check_suspects()?;
            match vector {
                Some(ty) => this.code.store(Width::Whole(ty), address, 0, element.re),
                None => this.store_element(address, element),
            }
            Ok(())
        })
    }

    /// `target[...] = value`. All is computed and checked before anything is stored, so the two may overlap.
    pub(super) fn assign(&mut self, target: &View, value: Value) -> Attempt<()> {
        self.follow_numpy()?;
        let size = self.small_size(&target.shape)?;
        self.saves(20);
        self.note_access(target, true);
        let formula = match value.ty {
            Type::Array(_) => self.operand(&value, false)?,
            Type::Tuple(_) | Type::Display(_) => {
                self.literal_array(&value, Some(target.dtype)).map(|view| self.formula_of_view(view))?
            }
            _ => self.cast_value(&value, target.dtype).map(|number| self.formula_of_number(number))?,
        };
        expect(formula.shape.len() <= target.ndim())?;
        // `a[i] += x` ends by assigning `a[i]` to itself.
        if matches!(&formula.term, Term::Array(source) if (source.dtype, source.data, &source.shape, &source.strides) == (target.dtype, target.data, &target.shape, &target.strides))
        {
            return Ok(());
        }
        for (&own, &whole) in formula.shape.iter().rev().zip(target.shape.iter().rev()) {
            if self.code.constant(own) != Some(1) {
                self.require_that(own, Condition::Equal, whole)?;
            }
        }
        let is_tiny = self.unrolled(&formula.shape).and(self.unrolled(&target.shape));
        if let Some(indices) = is_tiny.filter(|indices| !indices.is_empty()) {
            let mut elements = Vec::new();
            for index in &indices {
                elements
                    .push(self.element(&formula, index, None).and_then(|element| self.cast(element, target.dtype))?);
            }
            self.begin_effect()?;
            for (index, element) in indices.iter().zip(elements) {
                let address = self.address_in(target, index);
                self.store_element(address, element);
            }
            return Ok(());
        }
        self.prepare()?;
        let mark = self.mark_arena();
        let checked = match formula.term {
            Term::Scalar(_) => formula,
            _ => self.copy(&formula, target.dtype, &formula.shape).map(|view| self.formula_of_view(view))?,
        };
        self.begin_effect()?;
        self.write(target, &checked)?;
        self.release_arena(mark);
        self.burn(size);
        Ok(())
    }

    fn has_dense_rows(&self, view: &View) -> bool {
        view.strides.last().and_then(|&stride| self.code.constant(stride)) == Some(view.dtype.size() as i64)
    }

    fn is_single(&self, extent: Word) -> bool {
        self.code.constant(extent) == Some(1)
    }

    fn has_vector_form(&self, formula: &Formula, dtype: DType) -> bool {
        formula.kind == Num::Numpy(dtype)
            && match &formula.term {
                Term::Scalar(_) => true,
                Term::Array(view) => self.has_dense_rows(view) || self.is_single(view.shape[view.ndim() - 1]),
                Term::Map(op, _, operands) => {
                    has_vector_form(*op)
                        && formula.culprit.caution.get() == Caution::Hopeful
                        && operands.iter().all(|operand| self.has_vector_form(operand, dtype))
                }
                Term::Gather(..) => false,
            }
    }

    /// The index may have more axes than the view, and any position along an axis of one element.
    pub(super) fn address_in(&mut self, view: &View, index: &[Word]) -> Word {
        let axes = view.shape.iter().zip(&view.strides).zip(&index[index.len() - view.ndim()..]);
        axes.fold(
            view.data,
            |address, ((&extent, &stride), &at)| {
                if self.is_single(extent) { address } else { self.advanced(address, at, stride) }
            },
        )
    }

    pub(super) fn element(&mut self, formula: &Formula, index: &[Word], vector: Option<Ty>) -> Attempt<Number> {
        let culprit = std::mem::replace(&mut self.culprit, formula.culprit.clone());
        let element = match (&formula.term, vector) {
            (&Term::Scalar(number), None) => number,
            (&Term::Scalar(number), Some(ty)) => Number::real(number.kind, self.code.convert(number.re, ty)),
            (Term::Array(view), _) => {
                let address = self.address_in(view, index);
                match vector {
                    Some(ty) if !self.is_single(view.shape[view.ndim() - 1]) => {
                        Number::real(formula.kind, self.code.load(Width::Whole(ty), address, 0))
                    }
                    Some(ty) => {
                        let one = self.load_element(address, view.dtype);
                        Number::real(one.kind, self.code.convert(one.re, ty))
                    }
                    None => self.load_element(address, view.dtype),
                }
            }
            (Term::Map(op, signature, operands), _) => {
                let operands =
                    operands.iter().map(|operand| self.element(operand, index, vector)).collect::<Attempt<Vec<_>>>()?;
                self.ufunc_of_numbers(*op, signature, &operands, Rules::Ufunc)?
            }
            (Term::Gather(source, indices), _) => {
                let along = &index[index.len() - source.ndim()..][..1];
                let key = self.element(indices, along, None).and_then(|key| self.index(&key.into()))?;
                let position = self.position(key, source.shape[0])?;
                let row = source.row_at(self.advanced(source.data, position, source.strides[0]));
                let address = self.address_in(&row, index);
                self.load_element(address, source.dtype)
            }
        };
        self.culprit = culprit;
        Ok(element)
    }

    /// Every index in C order, if the shape is known and tiny.
    pub(super) fn unrolled(&mut self, shape: &[Word]) -> Option<Vec<Vec<Word>>> {
        let extents = shape
            .iter()
            .map(|&extent| self.code.constant(extent).filter(|&extent| extent <= MOST_UNROLLED))
            .collect::<Option<Vec<_>>>()?;
        (extents.iter().product::<i64>() <= MOST_UNROLLED).then(|| {
            extents.iter().fold(vec![Vec::new()], |outer, &extent| {
                let positions = Vec::from_iter((0..extent).map(|at| self.code.int(at)));
                outer.iter().flat_map(|index| positions.iter().map(move |&at| [&index[..], &[at]].concat())).collect()
            })
        })
    }

    /// Runs the body at each index, in C order. It must not allocate.
    pub(super) fn sweep(&mut self, shape: &[Word], vector: Option<Ty>, body: Body<'_, 'a>) -> Attempt<()> {
        self.check_suspects()?;
        match self.unrolled(shape) {
            Some(indices) => indices.iter().try_for_each(|index| body(self, index, None)),
            None => self.sweep_from(shape, &[], vector, body),
        }
    }

    fn sweep_from(&mut self, shape: &[Word], outer: &[Word], vector: Option<Ty>, body: Body<'_, 'a>) -> Attempt<()> {
        let Some(&extent) = shape.get(outer.len()) else { return body(self, outer, None) };
        let mut start = self.code.int(0);
        if let Some(ty) = vector.filter(|_| outer.len() + 1 == shape.len()) {
            let lanes = if ty == Ty::F32x4 { 4 } else { 2 };
            let end = self.code.with(Binary::And, extent, -lanes);
            self.repeat(start, end, lanes, &mut |this, at| body(this, &[outer, &[at]].concat(), vector))?;
            start = end;
        }
        self.repeat(start, extent, 1, &mut |this, at| this.sweep_from(shape, &[outer, &[at]].concat(), vector, body))
    }

    fn repeat(
        &mut self,
        start: Word,
        end: Word,
        step: i64,
        body: &mut dyn FnMut(&mut Self, Word) -> Attempt<()>,
    ) -> Attempt<()> {
        let has_any = self.code.compare(Condition::Less, start, end);
        if self.code.constant(has_any) == Some(0) {
            return Ok(());
        }
        let ([first, none], head, after) = (self.code.branch(has_any, false), self.code.block(), self.code.block());
        self.code.switch_to(first);
        self.code.open_loop(head, &[start]);
        let at = self.code.parameter(head, Ty::Int);
        body(self, at)?;
        self.check_suspects()?;
        self.code.close_loops(self.code.open_loops() - 1);
        let next = self.code.with(Binary::Add, at, step);
        let has_more = self.code.compare(Condition::Less, next, end);
        let [again, done] = self.code.branch(has_more, false);
        for (from, to, arguments) in [(again, head, &[next][..]), (done, after, &[]), (none, after, &[])] {
            self.code.switch_to(from);
            self.code.jump(to, arguments);
        }
        self.code.switch_to(after);
        Ok(())
    }
}
