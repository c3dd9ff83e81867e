//! NumPy's functions that make a small array, or a view of one.

use ndfuse_core::DType;
use ndfuse_loops::{Condition, Ty, Value as Word};
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::calls::Arguments;
use super::numbers::Number;
use super::values::Value;
use super::views::View;
use super::{Attempt, Translator, UNKNOWN_CALL, expect};
use crate::loops::types::{Num, Type};

impl Translator<'_> {
    pub(super) fn make_array(&mut self, name: &str, arguments: &Arguments, is_method: bool) -> Attempt<Value> {
        let given = |value: Option<Value>| value.ok_or(UNKNOWN_CALL);
        let view = match name {
            "empty" | "ones" | "zeros" => {
                let [shape, dtype] = arguments.bind(["shape", "dtype"])?;
                let (shape, dtype) = (self.shape_from(&given(shape)?)?, self.dtype_from(dtype)?.unwrap_or(DType::F64));
                self.filled(name, dtype, &shape)?
            }
            "empty_like" | "ones_like" | "zeros_like" => {
                let [model, dtype] = arguments.bind(["", "dtype"])?;
                let (model, dtype) = (self.view(&given(model)?)?, self.dtype_from(dtype)?);
                self.require_c_order(&model)?;
                self.filled(&name[..name.len() - "_like".len()], dtype.unwrap_or(model.dtype), &model.shape)?
            }
            "full" => {
                let [shape, value, dtype] = arguments.bind(["shape", "fill_value", "dtype"])?;
                let (shape, value) = (self.shape_from(&given(shape)?)?, given(value)?.number().ok_or(UNKNOWN_CALL)?);
                let dtype = self.dtype_from(dtype)?.unwrap_or(value.dtype());
                let element = self.cast(value, dtype)?;
                self.copy(&self.formula_of_number(element), dtype, &shape)?
            }
            "eye" | "identity" => {
                let extent = self.index(&arguments.exactly::<1>()?[0])?;
                let out = self.allocate(DType::F64, &[extent, extent])?;
                self.sweep(&out.shape, None, &mut |this, index, _| {
                    let is_diagonal = this.code.compare(Condition::Equal, index[0], index[1]);
                    let [one, zero] = [1.0, 0.0].map(|value| this.code.float(Ty::F64, value));
                    let (element, address) = (this.code.select(is_diagonal, one, zero), this.address_in(&out, index));
                    this.store_element(address, Number::real(Num::Float, element));
                    Ok(())
                })?;
                out
            }
            "array" | "asarray" | "astype" if is_method == (name == "astype") => {
                let [source, dtype] = arguments.bind(["", "dtype"])?;
                let (source, dtype) = (given(source)?, self.dtype_from(dtype)?);
                let Type::Array(array) = source.ty else { return Ok(self.literal_array(&source, dtype)?.into()) };
                expect(dtype.is_some() || !is_method)?;
                let dtype = dtype.unwrap_or(array.dtype);
                if name == "asarray" && dtype == array.dtype {
                    return expect(!array.is_numpys).map(|()| source);
                }
                let formula = self.operand(&source, false)?;
                self.ordered_copy(&formula, dtype, &formula.shape)?
            }
            "copy" => {
                let source = self.view(&arguments.exactly::<1>()?[0])?;
                if !is_method {
                    self.require_c_order(&source)?;
                }
                self.copy(&self.formula_of_view(source.clone()), source.dtype, &source.shape)?
            }
            "fill" if is_method => {
                let [array, value] = arguments.exactly()?;
                let target = self.view(&array)?;
                expect(target.is_writable && value.ty.kinds().is_some())?;
                return self.assign(&target, value).map(|()| Value::new(Type::NONE, []));
            }
            "flip" => {
                let (mut view, none) = (self.derived(&arguments.exactly::<1>()?[0])?, Value::new(Type::NONE, []));
                let backwards = [none.clone(), none, Value::int(self.code.int(-1))];
                (0..view.ndim()).try_for_each(|axis| self.slice_axis(&mut view, axis, &backwards))?;
                expect(!view.is_numpys).map(|()| view)?
            }
            "transpose" => {
                let [array] = arguments.exactly()?;
                expect(matches!(array.ty, Type::Array(array) if !array.is_numpys))?;
                return self.attribute_of_array(&array, "T")?.ok_or(UNKNOWN_CALL);
            }
            _ => return Err(UNKNOWN_CALL),
        };
        Ok(view.into())
    }

    fn filled(&mut self, with: &str, dtype: DType, shape: &[Word]) -> Attempt<View> {
        if with == "empty" {
            return self.allocate(dtype, shape);
        }
        let value = Number::real(Num::Bool, self.code.int((with == "ones").into()));
        let element = self.cast(value, dtype)?;
        self.copy(&self.formula_of_number(element), dtype, shape)
    }

    pub(super) fn shape_from(&mut self, value: &Value) -> Attempt<Vec<Word>> {
        let extents = value.items().unwrap_or(vec![value.clone()]);
        expect(!extents.is_empty())?;
        extents.iter().map(|extent| self.index(extent)).collect()
    }

    fn dtype_from(&mut self, value: Option<Value>) -> Attempt<Option<DType>> {
        let Some(value) = value else { return Ok(None) };
        let Type::Constant(name) = &value.ty else { return Err(UNKNOWN_CALL) };
        // A text may be a name that NumPy warns of.
        expect(!name.0.is_instance_of::<PyString>())?;
        let dtype = crate::arguments::dtype(Some(&name.0)).ok().flatten();
        dtype.map(Some).ok_or(UNKNOWN_CALL)
    }

    /// An array of the numbers in nested lists or tuples.
    pub(super) fn literal_array(&mut self, nested: &Value, dtype: Option<DType>) -> Attempt<View> {
        let (mut shape, mut numbers) = (Vec::new(), vec![nested.clone()]);
        while let Some(count) = numbers[0].items().map(|items| items.len()) {
            let rows = numbers.iter().map(|row| row.items().filter(|items| items.len() == count && count > 0));
            numbers = rows.collect::<Option<Vec<_>>>().ok_or(UNKNOWN_CALL)?.concat();
            shape.push(self.code.int(count as i64));
        }
        expect(!shape.is_empty())?;
        let kinds = numbers.iter().map(|number| self.kinds(number)).collect::<Attempt<Vec<_>>>()?;
        let widest = kinds.iter().flatten().map(|kind| kind.dtype()).reduce(DType::promote).ok_or(UNKNOWN_CALL)?;
        // The type must not depend on which kinds the numbers turn out to have.
        let is_sure = kinds.iter().all(|kinds| kinds.len() == 1)
            || kinds.iter().any(|kinds| kinds.iter().all(|kind| kind.dtype() == widest));
        let dtype = dtype.or(is_sure.then_some(widest)).ok_or(UNKNOWN_CALL)?;
        let out = self.allocate(dtype, &shape)?;
        self.saves(50);
        for (at, number) in numbers.iter().enumerate() {
            let element = self.cast_value(number, dtype)?;
            let address = self.code.with(ndfuse_loops::Binary::Add, out.data, (at * dtype.size()) as i64);
            self.store_element(address, element);
        }
        Ok(out)
    }
}
