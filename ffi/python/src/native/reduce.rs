//! Reductions and running totals, as functions and as methods.

use ndfuse_core::array::Selection;
use ndfuse_core::{Axes, DType, Dims, Index, Input, Kind, Number, Op, Recorder, Scalar, View};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::checked;
use super::ufunc::Destination;
use crate::Object;
use crate::arguments::{self, Argument, Call, flag, given, integer, integers, mask};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::operand::{Source, array_or_scalar, discards_imaginary, element, note_temporary, value};

/// Computes a result from the array `a`, and delivers it. `compute` is told the type of `out`, and if its result has
/// another then NumPy takes the call, because it would accumulate in that type.
#[inline]
fn fold<'py>(
    a: Argument<'_, 'py>,
    out: Argument<'_, 'py>,
    compute: impl FnOnce(Recorder<'_>, &View, Option<DType>) -> Native<View>,
) -> Native<Object<'py>> {
    note_temporary(a.or_decline()?, 1);
    let (py, input) = (a.or_decline()?.py(), Source::sole(a.or_decline()?)?);
    let out_dtype = given(out).map(|out| Source::target(out, input.runtime()).map(|out| out.dtype())).transpose()?;
    record(py, input.runtime(), |recorder| {
        let result = compute(recorder, &input, out_dtype)?;
        require(out_dtype.is_none_or(|dtype| dtype == result.dtype()))?;
        Destination::check(out, &result)?.deliver(py, recorder, result)
    })
}

#[inline]
pub fn axes(axis: Argument<'_, '_>, input: &View) -> Native<Axes> {
    let Some(axis) = given(axis) else { return Ok(Axes::all(input.ndim())) };
    // NumPy lets some functions name an axis of a 0-d array, and none list axes in a list.
    require(input.ndim() > 0 && !axis.is_exact_instance_of::<PyList>())?;
    Ok(Axes::parse(Some(&integers(axis)?), input.ndim())?)
}

fn one_axis(axis: Argument<'_, '_>, input: &View) -> Native<Option<isize>> {
    given(axis).map(|axis| require(input.ndim() > 0).and(integer(axis))).transpose()
}

/// The type to accumulate in: the one asked for, or that of `out` if it holds the input's.
#[inline]
fn accumulator(dtype: Argument<'_, '_>, input: &View, out: Option<DType>) -> Native<Option<DType>> {
    let dtype = arguments::dtype(dtype)?.or(out.filter(|&out| out.promote(input.dtype()) == out));
    require(!dtype.is_some_and(|dtype| discards_imaginary(input.dtype(), dtype)))?;
    Ok(dtype)
}

/// The arguments of a reduction by a ufunc. `chosen` is `where`.
pub struct Reduction<'a, 'py> {
    pub a: Argument<'a, 'py>,
    pub axis: Argument<'a, 'py>,
    pub dtype: Argument<'a, 'py>,
    pub out: Argument<'a, 'py>,
    pub keepdims: Argument<'a, 'py>,
    pub initial: Argument<'a, 'py>,
    pub chosen: Argument<'a, 'py>,
}

impl<'py> Reduction<'_, 'py> {
    #[inline]
    pub fn by(&self, op: Op) -> Native<Object<'py>> {
        if let Some(selection) = self.a.and_then(Array::selection).filter(|selection| self.is_exact(op, selection)) {
            let py = self.a.or_decline()?.py();
            return record(py, selection.runtime(), |recorder| {
                array_or_scalar(py, recorder, recorder.reduce_selection(op, &selection)?)
            });
        }
        fold(self.a, self.out, |recorder, input, out| {
            let is_logical = matches!(op, Op::LogicalAnd | Op::LogicalOr);
            let dtype = accumulator(self.dtype, input, out.filter(|_| !is_logical))?;
            let (axes, keepdims) = (axes(self.axis, input)?, flag(self.keepdims, false)?);
            if self.initial.is_none() && self.chosen.is_none() {
                return Ok(recorder.reduce(op, input, axes, dtype, keepdims)?);
            }
            let folded_in = Recorder::fold_dtype(op, input.dtype(), dtype)?;
            let initial = self.initial.map(|initial| element(value(initial).or_decline()?, folded_in)).transpose()?;
            // Our sums start from positive zero, which would outweigh a negative one.
            let parts = initial.map_or((0.0, 0.0), |initial| initial.number().parts());
            require(op != Op::Add || ![parts.0, parts.1].map(f64::to_bits).contains(&(-0f64).to_bits()))?;
            let mask = mask(self.chosen, input.runtime())?;
            let kept =
                checked(recorder.reduce_where(op, input, axes, dtype, mask.as_deref(), initial.map(Scalar::number)))?;
            let dropping = (0..kept.ndim()).map(|axis| match axes.contains(axis) && !keepdims {
                true => Index::At(0),
                false => Index::Range { start: None, stop: None, step: 1 },
            });
            Ok(kept.slice(&dropping.collect::<Dims<_>>())?)
        })
    }

    /// Whether the result is the same without compacting the selection. That would regroup a sum of floats.
    fn is_exact(&self, op: Op, selection: &Selection) -> bool {
        let options = [self.axis, self.dtype, self.out, self.keepdims, self.initial, self.chosen];
        let is_arithmetic = matches!(op, Op::Add | Op::Multiply) && !selection.dtype().is_inexact();
        options.iter().all(Option::is_none) && (is_arithmetic || matches!(op, Op::LogicalAnd | Op::LogicalOr))
    }
}

/// `sum` and `prod`.
pub fn total<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out, keepdims, initial, chosen] =
        call.bind(["a", "axis", "dtype", "out", "keepdims", "initial", "where"], 7)?;
    Reduction { a, axis, dtype, out, keepdims, initial, chosen }.by(op)
}

/// `min` and `max`.
pub fn extreme<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, out, keepdims, initial, chosen] =
        call.bind(["a", "axis", "out", "keepdims", "initial", "where"], 6)?;
    Reduction { a, axis, dtype: None, out, keepdims, initial, chosen }.by(op)
}

/// `any` and `all`.
pub fn truth<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, out, keepdims, chosen] = call.bind(["a", "axis", "out", "keepdims", "where"], 2)?;
    Reduction { a, axis, dtype: None, out, keepdims, initial: None, chosen }.by(op)
}

/// `argmax` if `greatest`, else `argmin`.
pub fn position<'py>(greatest: bool, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, out, keepdims] = call.bind(["a", "axis", "out", "keepdims"], 3)?;
    fold(a, out, |recorder, input, _| {
        Ok(recorder.arg_reduce(greatest, input, one_axis(axis, input)?, flag(keepdims, false)?)?)
    })
}

/// `cumsum` and `cumprod`.
pub fn running<'py>(op: Op, call: Call<'_, 'py>) -> Native<Object<'py>> {
    scan(op, call.bind(["a", "axis", "dtype", "out"], 4)?)
}

pub fn scan<'py>(op: Op, [a, axis, dtype, out]: [Argument<'_, 'py>; 4]) -> Native<Object<'py>> {
    fold(a, out, |recorder, input, out| {
        Ok(recorder.scan(op, input, one_axis(axis, input)?, accumulator(dtype, input, out)?)?)
    })
}

pub fn mean<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out, keepdims] = call.bind(["a", "axis", "dtype", "out", "keepdims"], 5)?;
    fold(a, out, |recorder, input, _| {
        let (axes, dtype) = (axes(axis, input)?, accumulator(dtype, input, None)?);
        // NumPy has a warning of its own for the mean of nothing.
        require(axes.count_in(input.shape()) > 0 && dtype.is_none_or(DType::is_inexact))?;
        Ok(recorder.mean(input, axes, dtype, flag(keepdims, false)?)?)
    })
}

/// `std` if `root`, else `var`.
pub fn spread<'py>(root: bool, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, axis, dtype, out, ddof, keepdims] = call.bind(["a", "axis", "dtype", "out", "ddof", "keepdims"], 6)?;
    let ddof = match ddof.map(|ddof| value(ddof).or_decline()).transpose()? {
        None => 0.0,
        Some(Input::Weak(number @ (Number::Int(_) | Number::Float(_)))) => number.parts().0,
        Some(Input::Scalar(scalar)) if scalar.dtype().is_integer() => scalar.number().parts().0,
        Some(_) => return Err(Stop::Declined),
    };
    fold(a, out, |recorder, input, _| {
        let (axes, dtype, keepdims) = (axes(axis, input)?, accumulator(dtype, input, None)?, flag(keepdims, false)?);
        let count = axes.count_in(input.shape());
        require(count > 0 && count as f64 > ddof && dtype.is_none_or(|dtype| dtype.kind() == Kind::Float))?;
        let compute = if root { Recorder::std } else { Recorder::var };
        Ok(compute(&recorder, input, axes, dtype, ddof, keepdims)?)
    })
}
