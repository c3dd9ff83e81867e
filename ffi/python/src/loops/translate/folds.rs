//! Reductions of small arrays, by the CPU backend's own routines.

use ndfuse_core::bytecode::{Action, Fold};
use ndfuse_core::{Axes, DType, Kind, Op, Recorder};
use ndfuse_loops::{Condition, Ty, Value as Word};
use ndfuse_tiles::{arg_folder, reduce_folder};

use super::arithmetic::Rules;
use super::calls::Arguments;
use super::numbers::Number;
use super::values::Value;
use super::views::View;
use super::{Attempt, Translator, UNKNOWN_CALL, expect};
use crate::loops::machine::word;
use crate::loops::routines::{self, AlongAxes};
use crate::loops::types::Num;

impl Translator<'_> {
    pub(super) fn reduction(&mut self, name: &str, arguments: &Arguments) -> Attempt<Value> {
        let [array, axis] = arguments.bind(["a", "axis"])?;
        let input = self.view(&array.ok_or(UNKNOWN_CALL)?)?;
        let (fold, is_mean) = match name {
            "argmax" => (Fold::ArgMax, false),
            "argmin" => (Fold::ArgMin, false),
            "all" => (Fold::Reduce(Op::LogicalAnd), false),
            "any" => (Fold::Reduce(Op::LogicalOr), false),
            "amax" | "max" => (Fold::Reduce(Op::Maximum), false),
            "amin" | "min" => (Fold::Reduce(Op::Minimum), false),
            "prod" => (Fold::Reduce(Op::Multiply), false),
            _ => (Fold::Reduce(Op::Add), name == "mean"),
        };
        let dtype = match fold {
            _ if is_mean && !input.dtype.is_inexact() => DType::F64,
            Fold::Reduce(op) => Recorder::fold_dtype(op, input.dtype, None).map_err(|_| UNKNOWN_CALL)?,
            _ => input.dtype,
        };
        expect(dtype != DType::F16 && (!is_mean || dtype.kind() == Kind::Float))?;
        let size = self.small_size(&input.shape)?;
        self.burn(size);
        self.saves(60);
        let axes = axis.map(|axis| self.axes_from(&axis, input.ndim(), fold)).transpose()?;
        if let Some(axes) = axes.filter(|&axes| (0..input.ndim()).any(|axis| !axes.contains(axis))) {
            expect(!is_mean || dtype == DType::F64)?;
            return self.along_axes(fold, dtype, &input, axes, is_mean);
        }
        if dtype.is_inexact() && !self.is_dense(&input) {
            // The order of a float sum follows memory.
            input.strides.iter().try_for_each(|&stride| self.require_within(stride, 1, i64::MAX))?;
        }
        let values = self.dense(&self.formula_of_view(input.clone()), dtype, &input.shape)?;
        let result = self.folded(fold, &values, size, name == "sum")?;
        if !is_mean {
            return Ok(result.into());
        }
        let [total, count] = [self.cast(result, DType::F64)?, self.cast(Number::real(Num::Int, size), DType::F64)?];
        let mean = self.compute(Op::Divide, DType::F64, &[total, count], Rules::Ufunc)?;
        Ok(self.cast(mean, dtype)?.into())
    }

    fn axes_from(&mut self, value: &Value, ndim: usize, fold: Fold) -> Attempt<Axes> {
        expect(
            !matches!(value.ty, crate::loops::types::Type::Display(_))
                && (matches!(fold, Fold::Reduce(_)) || value.items().is_none()),
        )?;
        let listed = self.shape_from(value)?.into_iter().map(|axis| self.code.constant(axis).map(|axis| axis as isize));
        Axes::parse(Some(&listed.collect::<Option<Vec<_>>>().ok_or(UNKNOWN_CALL)?), ndim).map_err(|_| UNKNOWN_CALL)
    }

    /// All of a dense array as one value.
    fn folded(&mut self, fold: Fold, values: &View, size: Word, may_be_empty: bool) -> Attempt<Number> {
        let (folder, output) = match fold {
            Fold::Reduce(op) => (reduce_folder(op, values.dtype).ok_or(UNKNOWN_CALL)?, values.dtype),
            _ => (arg_folder(fold == Fold::ArgMax, values.dtype), DType::I64),
        };
        expect(folder.accumulator_size <= 64)?;
        if !may_be_empty {
            self.require_within(size, 1, i64::MAX)?;
        }
        let (folder, out) = (self.retain(folder), self.address_of_word(word::SCRATCH));
        let raised = self.call_c(routines::fold as _, &[folder, out, values.data, size], Ty::Int);
        self.check_raised(raised, fold.raises(values.dtype))?;
        Ok(self.load_element(out, output))
    }

    fn along_axes(&mut self, fold: Fold, dtype: DType, input: &View, axes: Axes, is_mean: bool) -> Attempt<Value> {
        self.require_c_order(input)?;
        let input = if input.dtype == dtype {
            input.clone()
        } else {
            self.copy(&self.formula_of_view(input.clone()), dtype, &input.shape)?
        };
        let (folded, kept): (Vec<_>, Vec<_>) = (0..input.ndim()).partition(|&axis| axes.contains(axis));
        let count = self.small_size(&Vec::from_iter(folded.iter().map(|&axis| input.shape[axis])))?;
        let (size, zero) = (self.small_size(&input.shape)?, self.code.int(0));
        self.require_that(size, Condition::NotEqual, zero)?;
        let output = if let Fold::Reduce(_) = fold { dtype } else { DType::I64 };
        let out = self.allocate(output, &Vec::from_iter(kept.iter().map(|&axis| input.shape[axis])))?;
        let mut spread = out.clone();
        folded.iter().for_each(|&axis| spread.push_axis(axis, self.code.int(1), zero));
        spread.strides = self.dense_strides(output, &spread.shape);
        // The backend runs one instruction at a time.
        self.proof = None;
        let (runtime, action) = (crate::device::current()?, Action::Fold { fold, dtype, axes });
        let task = self.retain(AlongAxes { runtime, action, input: dtype, output, ndim: input.ndim() });
        self.store_words(
            word::SCRATCH,
            &Vec::from_iter([spread, input].into_iter().flat_map(|view| Value::from(view).words)),
        );
        let words = self.address_of_word(word::SCRATCH);
        let raised = self.call_c(routines::fold_along_axes as _, &[task, words], Ty::Int);
        self.check_raised(raised, fold.raises(dtype))?;
        if is_mean { self.map(Op::Divide, &[out.into(), Value::int(count)]) } else { Ok(out.into()) }
    }
}
