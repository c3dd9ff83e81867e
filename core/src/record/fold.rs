//! Reductions, arg-reductions and scans.

use ndfuse_types::{DType, Kind, Number, Op, Scalar};

use super::{Input, Order, Recorder};
use crate::array::{Dims, Layout, View, memory_order};
use crate::bytecode::{Action, Axes, Fold, Instruction, Operand, normalize_axis};
use crate::error::{Error, Result};

impl Recorder<'_> {
    /// `op.reduce` along `axes`, in `dtype` or else NumPy's choice, which widens sums and products of small integers.
    pub fn reduce(&self, op: Op, input: &View, axes: Axes, dtype: Option<DType>, keepdims: bool) -> Result<View> {
        let dtype = fold_dtype(op, input.dtype(), dtype)?;
        let out = self.fold_result(input, axes, dtype)?;
        if axes.count_in(input.shape()) > 0 {
            self.record_fold(Fold::Reduce(op), dtype, axes, input, &out)?;
        } else if let Some(identity) = identity(op) {
            self.copy_into(&out, Input::Scalar(Scalar::new(dtype, identity)), true)?;
        } else {
            let name = op.name();
            return Err(Error::Value(format!("zero-size array to reduction operation {name} which has no identity")));
        }
        Ok(drop_axes(out, axes, keepdims))
    }

    /// As [`Recorder::reduce`], of the elements where `mask` is true, and starting from `initial`. The folded
    /// axes are kept.
    pub fn reduce_where(
        &self,
        op: Op,
        input: &View,
        axes: Axes,
        dtype: Option<DType>,
        mask: Option<&View>,
        initial: Option<Number>,
    ) -> Result<View> {
        let dtype = fold_dtype(op, input.dtype(), dtype)?;
        let initial = initial.map(|initial| Input::Scalar(Scalar::new(dtype, initial)));
        let masked = match (mask.map(|mask| mask.broadcast_to(input.shape())).transpose()?, identity(op), initial) {
            (None, ..) => input.clone(),
            (Some(mask), Some(identity), _) => self.filled(input, &mask, identity)?,
            (Some(mask), None, Some(initial)) => {
                self.map(Op::Where, &[(&mask).into(), (&self.converted(input, dtype)?).into(), initial], None)?
            }
            (Some(_), None, None) => {
                let advice = "so to use a where mask one has to specify 'initial'";
                let name = op.name();
                return Err(Error::Value(format!("reduction operation '{name}' does not have an identity, {advice}")));
            }
        };
        match initial {
            Some(initial) if axes.count_in(input.shape()) == 0 => {
                let out = self.fold_result(input, axes, dtype)?;
                self.copy_into(&out, initial, true).map(|()| out)
            }
            // It goes in first, as in NumPy. Last, it could not keep a product of floats in range.
            Some(initial) if op == Op::Multiply && dtype.is_inexact() => {
                let factors = self.cast(&masked, dtype, Order::Like(&masked.layout))?;
                let first = factors.derive(Layout { shape: folded_shape(input, axes), ..factors.layout.clone() });
                self.map_into(op, &[initial, (&first).into()], None, &first)?;
                self.reduce(op, &factors, axes, Some(dtype), true)
            }
            Some(initial) => {
                self.map(op, &[initial, (&self.reduce(op, &masked, axes, Some(dtype), true)?).into()], None)
            }
            None => self.reduce(op, &masked, axes, Some(dtype), true),
        }
    }

    /// The type in which [`Recorder::reduce`] and [`Recorder::scan`] work.
    pub fn fold_dtype(op: Op, input: DType, dtype: Option<DType>) -> Result<DType> {
        fold_dtype(op, input, dtype)
    }

    /// `argmax` if `greatest`, else `argmin`: along one axis, or over the flattened array.
    pub fn arg_reduce(&self, greatest: bool, input: &View, axis: Option<isize>, keepdims: bool) -> Result<View> {
        let axes = Axes::parse(axis.as_ref().map(std::slice::from_ref), input.ndim())?;
        let (fold, name) = if greatest { (Fold::ArgMax, "argmax") } else { (Fold::ArgMin, "argmin") };
        if axes.count_in(input.shape()) == 0 {
            return Err(Error::Value(format!("attempt to get {name} of an empty sequence")));
        }
        let out = self.result(Layout::dense(DType::I64, &folded_shape(input, axes)))?;
        self.record_fold(fold, input.dtype(), axes, input, &out)?;
        Ok(drop_axes(out, axes, keepdims))
    }

    /// `op.accumulate` along one axis, or over the flattened array.
    pub fn scan(&self, op: Op, input: &View, axis: Option<isize>, dtype: Option<DType>) -> Result<View> {
        let Some(axis) = axis else { return self.scan(op, &self.reshape(input, &[-1])?, Some(0), dtype) };
        let axes = Axes::one(normalize_axis(axis, input.ndim())?);
        let dtype = fold_dtype(op, input.dtype(), dtype)?;
        let out = self.fold_result(input, Axes::NONE, dtype)?;
        self.record_fold(Fold::Scan(op), dtype, axes, input, &out)?;
        Ok(out)
    }

    fn fold_result(&self, input: &View, axes: Axes, dtype: DType) -> Result<View> {
        let order = memory_order(input.ndim(), [&input.layout].into_iter());
        self.result(Layout::dense_in(dtype, &folded_shape(input, axes), order.into_iter()))
    }

    fn record_fold(&self, fold: Fold, dtype: DType, axes: Axes, input: &View, out: &View) -> Result<()> {
        self.check_device(input)?;
        self.record(&Instruction::new(Action::Fold { fold, dtype, axes }, out, [Operand::Array(input)]), true)
    }
}

fn identity(op: Op) -> Option<Number> {
    (!matches!(op, Op::Maximum | Op::Minimum)).then_some(Number::Bool(matches!(op, Op::Multiply | Op::LogicalAnd)))
}

fn fold_dtype(op: Op, input: DType, forced: Option<DType>) -> Result<DType> {
    let dtype = forced.unwrap_or(match (op, input.kind()) {
        (Op::LogicalAnd | Op::LogicalOr, _) => DType::Bool,
        (Op::Add | Op::Multiply, Kind::Bool | Kind::Signed) => DType::I64,
        (Op::Add | Op::Multiply, Kind::Unsigned) => DType::U64,
        _ => input,
    });
    if !op.is_associative() || op.signature(dtype).is_none() {
        return Err(Error::Type(format!("'{}' cannot reduce or accumulate {dtype}", op.name())));
    }
    Ok(dtype)
}

fn folded_shape(input: &View, axes: Axes) -> Dims<usize> {
    input.shape().iter().enumerate().map(|(axis, &extent)| if axes.contains(axis) { 1 } else { extent }).collect()
}

pub(super) fn drop_axes(folded: View, axes: Axes, keepdims: bool) -> View {
    if keepdims { folded } else { folded.select_axes((0..folded.ndim()).filter(|&axis| !axes.contains(axis))) }
}
