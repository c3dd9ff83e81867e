//! `histogram`. NumPy works out even edges from the two extremes, and the data never leave their device.

use ndfuse_core::ops::Edges;
use ndfuse_core::{Axes, DType, Index, Input, Kind, Number, Op, Order, Recorder, View};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::Object;
use crate::arguments::{Argument, Call, flag, given, integer};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::checked;
use crate::numpy::{descriptor, make_scalar, numpy};
use crate::operand::{Source, is_sequence, note_temporary, value};

pub fn histogram<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (py, [a, bins, range, density, weights]) =
        (call.py, call.bind(["a", "bins", "range", "density", "weights"], 5)?);
    note_temporary(a.or_decline()?, 1);
    let (values, density) = (Array::of(a.or_decline()?).or_decline()?.settled()?, flag(given(density), false)?);
    let weights = given(weights).map(|weights| Source::of(weights, values.runtime())).transpose()?;
    require(values.size() > 0 && is_real(values.dtype()) && values.dtype() != DType::F16)?;
    require(weights.as_ref().is_none_or(|weights| weights.dtype() == DType::F64))?;
    record(py, values.runtime(), |recorder| {
        let listed = bins.filter(|bins| integer(bins).is_err() || Array::of(bins).is_some());
        let (edges, spacing) = match listed {
            // With given edges NumPy subtracts running totals of the weights, which rounds in a way of its own.
            Some(bins) => {
                (require(weights.is_none()).and_then(|()| rising_edges(recorder, &values, bins))?, Edges::Rising)
            }
            None => (even_edges(py, recorder, &values, bins.map_or(Ok(10), integer)?, given(range))?, Edges::Even),
        };
        let mut counts = checked(recorder.histogram(&values, &edges, spacing, weights.as_deref()))?;
        if density {
            let [lower, upper] = sides(&edges)?;
            let widths = recorder.cast(
                &recorder.map(Op::Subtract, &[(&upper).into(), (&lower).into()], None)?,
                DType::F64,
                Order::C,
            )?;
            let total = recorder.reduce(Op::Add, &counts, Axes::all(1), None, false)?;
            for divisor in [widths, total] {
                counts = recorder.map(Op::Divide, &[(&counts).into(), (&divisor).into()], None)?;
            }
        }
        let edges = match listed.filter(|bins| Array::of(bins).is_some()) {
            Some(bins) => bins.clone(),
            None => Array::owning(py, edges)?,
        };
        Ok(PyTuple::new(py, [Array::owning(py, counts)?, edges])?.into_any())
    })
}

fn is_real(dtype: DType) -> bool {
    !matches!(dtype.kind(), Kind::Bool | Kind::Complex)
}

/// The lower and the upper edge of each bin.
fn sides(edges: &View) -> Native<[View; 2]> {
    let side = |start, stop| edges.slice(&[Index::Range { start, stop, step: 1 }]);
    Ok([side(None, Some(-1))?, side(Some(1), None)?])
}

fn rising_edges(recorder: Recorder<'_>, values: &View, bins: &Object<'_>) -> Native<View> {
    let given = Source::of(bins, values.runtime())?;
    require(given.ndim() == 1 && given.size() > 1 && is_real(given.dtype()))?;
    let edges = recorder.cast(&given, given.dtype(), Order::C)?;
    let [lower, upper] = sides(&edges)?;
    let rises = recorder.map(Op::LessEqual, &[(&lower).into(), (&upper).into()], None)?;
    require(recorder.count_nonzero(&rises)? == rises.size()).map(|()| edges)
}

fn even_edges(
    py: Python<'_>,
    recorder: Recorder<'_>,
    values: &View,
    count: isize,
    range: Argument<'_, '_>,
) -> Native<View> {
    let known = PyList::empty(py);
    if let Some(range) = range {
        // NumPy compares integers with integer limits exactly, and the edges are floats.
        let is_exact = |limit: Object<'_>| match value(&limit) {
            Some(Input::Weak(Number::Int(whole))) => whole.abs() < 1 << 52,
            Some(Input::Weak(Number::Float(_))) => true,
            Some(Input::Scalar(limit)) => matches!(limit.dtype(), DType::F32 | DType::F64),
            _ => false,
        };
        require(is_sequence(range) && range.len()? == 2 && range.try_iter()?.all(|limit| limit.is_ok_and(is_exact)))?;
    } else {
        let fold = |op| recorder.reduce(op, values, Axes::all(values.ndim()), None, false);
        for extreme in [fold(Op::Minimum)?, fold(Op::Maximum)?] {
            known.append(make_scalar(py, recorder.read_element(&extreme, &[])?)?)?;
        }
    }
    let known = numpy().asarray.bind(py).call1((known, descriptor(py, values.dtype())))?;
    let edges = numpy().module.bind(py).call_method1("histogram_bin_edges", (known, count, range)).or_decline()?;
    let edges = Source::visiting(&edges, values.runtime(), None)?;
    Ok(recorder.cast(&edges, edges.dtype(), Order::C)?)
}
