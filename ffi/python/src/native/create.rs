//! New arrays from shapes and scalars.

use ndfuse_core::{DType, Dims, Input, Kind, Number, Order, Runtime, Scalar};
use pyo3::prelude::*;

use super::copy::{assign, order_like};
use crate::arguments::{self, Argument, Call, flag, given, no_device};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::operand::{Source, element, is_sequence, own_dtype, value};
use crate::{Object, device};

/// What a new array is to be like.
struct Plan<'a> {
    runtime: &'static Runtime,
    dtype: DType,
    shape: Dims<usize>,
    order: Order<'a>,
}

impl Plan<'_> {
    #[inline(always)]
    fn from_arguments(shape: Argument<'_, '_>, dtype: DType, order: Argument<'_, '_>) -> Native<Self> {
        let order = match arguments::order(order, b'C')? {
            b'C' => Order::C,
            b'F' => Order::F,
            _ => return Err(Stop::Declined),
        };
        Ok(Plan { runtime: device::current()?, dtype, shape: arguments::shape(shape.or_decline()?)?, order })
    }

    /// An array that is full of one value, or else left as it is found.
    #[inline(always)]
    fn uniform<'py>(&self, py: Python<'py>, fill: Option<Scalar>) -> Native<Object<'py>> {
        let view = record(py, self.runtime, |recorder| {
            Ok(match fill {
                Some(fill) => recorder.full(fill, &self.shape, self.order)?,
                None => recorder.empty(self.dtype, &self.shape, self.order)?,
            })
        })?;
        Array::owning(py, view)
    }

    #[inline]
    fn small_integer(&self, whole: Option<u8>) -> Option<Scalar> {
        whole.map(|whole| Scalar::new(self.dtype, Number::Int(whole.into())))
    }

    fn filled<'py>(&self, fill: &Object<'py>) -> Native<Object<'py>> {
        if let Some(value) = value(fill) {
            return self.uniform(fill.py(), Some(element(value, self.dtype)?));
        }
        // A list would be converted in its own type first, not in the array's.
        require(!is_sequence(fill))?;
        let array = self.uniform(fill.py(), None)?;
        assign(&Array::of(&array).or_decline()?.view(), fill)?;
        Ok(array)
    }
}

/// `empty`, `zeros` and `ones`.
pub fn uniform<'py>(fill: Option<u8>, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [shape, dtype, order, device] = call.bind(["shape", "dtype", "order", "device"], 3)?;
    no_device(device)?;
    let plan = Plan::from_arguments(shape, arguments::dtype(dtype)?.unwrap_or(DType::F64), order)?;
    plan.uniform(call.py, plan.small_integer(fill))
}

pub fn full<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [shape, fill, dtype, order, device] = call.bind(["shape", "fill_value", "dtype", "order", "device"], 4)?;
    let fill = no_device(device).and(fill.or_decline())?;
    let dtype = match (arguments::dtype(dtype)?, value(fill)) {
        (Some(dtype), _) => dtype,
        (None, Some(value)) => own_dtype(value),
        (None, None) => Source::sole(fill)?.dtype(),
    };
    Plan::from_arguments(shape, dtype, order)?.filled(fill)
}

/// Runs `make` on the plan that these arguments of a `_like` function give.
fn like<'py>(
    [model, dtype, order, subok, shape, device]: [Argument<'_, 'py>; 6],
    make: impl FnOnce(Plan<'_>) -> Native<Object<'py>>,
) -> Native<Object<'py>> {
    flag(subok, true).and(no_device(device))?;
    let model = Source::sole(model.or_decline()?)?;
    let shape = given(shape).map_or_else(|| Ok(Dims::from_slice(model.shape())), arguments::shape)?;
    let order = match arguments::order(order, b'K')? {
        b'K' if shape.len() != model.ndim() => Order::C,
        letter => order_like(letter, model.layout()),
    };
    make(Plan { runtime: model.runtime(), dtype: arguments::dtype(dtype)?.unwrap_or(model.dtype()), shape, order })
}

/// `empty_like`, `zeros_like` and `ones_like`.
pub fn uniform_like<'py>(fill: Option<u8>, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let model = if fill.is_some() { "a" } else { "prototype" };
    let arguments = call.bind([model, "dtype", "order", "subok", "shape", "device"], 5)?;
    like(arguments, |plan| plan.uniform(call.py, plan.small_integer(fill)))
}

pub fn full_like<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [model, fill, dtype, order, subok, shape, device] =
        call.bind(["a", "fill_value", "dtype", "order", "subok", "shape", "device"], 6)?;
    like([model, dtype, order, subok, shape, device], |plan| plan.filled(fill.or_decline()?))
}

/// A bound or step of `arange`, of a type whose arithmetic is Python's.
fn range_number(object: &Object<'_>) -> Native<Number> {
    let number = match value(object).or_decline()? {
        Input::Weak(number) => number,
        Input::Scalar(scalar) if matches!(scalar.dtype(), DType::I64 | DType::F64) => scalar.number(),
        _ => return Err(Stop::Declined),
    };
    match number {
        // Sums and differences of these are exact in float64.
        Number::Int(whole) if whole.unsigned_abs() < 1 << 52 => Ok(number),
        Number::Float(value) if value.is_finite() => Ok(number),
        _ => Err(Stop::Declined),
    }
}

pub fn arange<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [start, stop, step, dtype, device] = call.bind(["start", "stop", "step", "dtype", "device"], 4)?;
    no_device(device)?;
    let (start, stop) = match (start, given(stop)) {
        (Some(stop), None) if !call.positional.is_empty() => (Number::Int(0), range_number(stop)?),
        (start, stop) => (start.map_or(Ok(Number::Int(0)), range_number)?, range_number(stop.or_decline()?)?),
    };
    let step = given(step).map_or(Ok(Number::Int(1)), range_number)?;
    let natural = [start, stop, step].iter().fold(DType::I64, |dtype, number| number.promote(dtype));
    let dtype = arguments::dtype(dtype)?.unwrap_or(natural);
    let [from, to, by] = [start, stop, step].map(|number| number.parts().0);
    let steps = (to - from) / by;
    // NumPy fills float16 through float32, and has rules of its own for a quotient that underflows.
    require(
        steps.abs() < 1e15 && (steps != 0.0 || to == from) && dtype != DType::F16 && dtype.kind() != Kind::Complex,
    )?;
    let second = if natural == DType::I64 { Number::Int((from + by) as i128) } else { Number::Float(from + by) };
    let (first, second) = (element(Input::Weak(start), dtype)?, element(Input::Weak(second), dtype)?);
    let view =
        record(call.py, device::current()?, |recorder| Ok(recorder.arange(first, second, steps.ceil() as usize)?))?;
    Array::owning(call.py, view)
}
