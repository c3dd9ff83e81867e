//! `nonzero` and its kin, and `bincount`.

use std::sync::LazyLock;

use ndfuse_core::{DType, Layout, Number, Op, Order, Recorder, Scalar, View};
use pyo3::IntoPyObjectExt;
use pyo3::types::PyTuple;

use crate::Object;
use crate::arguments::{Argument, Call, flag, given, integer};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::checked;
use crate::native::reduce::axes;
use crate::numpy::{make_scalar, numpy};
use crate::operand::{Source, array_or_scalar, note_temporary, runtime_of};

#[inline]
fn examine<'py>(
    a: Argument<'_, 'py>,
    body: impl FnOnce(Recorder<'_>, &View) -> Native<Object<'py>>,
) -> Native<Object<'py>> {
    note_temporary(a.or_decline()?, 1);
    let (py, source) = (a.or_decline()?.py(), Source::sole(a.or_decline()?)?);
    record(py, source.runtime(), |recorder| body(recorder, &source))
}

pub fn nonzero<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let py = call.py;
    examine(call.bind(["a"], 1)?[0], |recorder, array| {
        if array.ndim() == 1 {
            return Ok(PyTuple::new(py, [Array::owning(py, recorder.flat_nonzero(array)?)?])?.into_any());
        }
        let columns = checked(recorder.nonzero(array))?.into_iter().map(|column| Array::owning(py, column));
        Ok(PyTuple::new(py, columns.collect::<Native<Vec<_>>>()?)?.into_any())
    })
}

pub fn flatnonzero<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    examine(call.bind(["a"], 1)?[0], |recorder, array| Array::owning(call.py, recorder.flat_nonzero(array)?))
}

pub fn argwhere<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    examine(call.bind(["a"], 1)?[0], |recorder, array| {
        let first = checked(recorder.nonzero(array))?.swap_remove(0);
        let rows = first.with_layout(Layout::dense(DType::I64, &[first.size(), array.ndim()]))?;
        Array::owning(call.py, if array.ndim() == 1 { rows } else { recorder.cast(&rows, DType::I64, Order::F)? })
    })
}

pub fn count_nonzero<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    /// From NumPy 2.3 the count is a NumPy scalar.
    static GIVES_INT: LazyLock<bool> =
        LazyLock::new(|| ["2.0.", "2.1.", "2.2."].iter().any(|early| numpy().version.starts_with(early)));
    let (py, [a, axis, keepdims]) = (call.py, call.bind(["a", "axis", "keepdims"], 2)?);
    let keepdims = flag(keepdims, false)?;
    examine(a, |recorder, array| {
        if given(axis).is_some() || keepdims {
            let truths = recorder.cast(array, DType::Bool, Order::Like(array.layout()))?;
            return array_or_scalar(
                py,
                recorder,
                recorder.reduce(Op::Add, &truths, axes(axis, array)?, None, keepdims)?,
            );
        }
        match recorder.count_nonzero(array)? {
            count if *GIVES_INT => Ok(count.into_bound_py_any(py)?),
            count => make_scalar(py, Scalar::new(DType::I64, Number::Int(count as i128))),
        }
    })
}

pub fn bincount<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [bins, weights, length] = call.bind(["", "weights", "minlength"], 3)?;
    let runtime = runtime_of(bins.into_iter().chain(weights))?;
    bins.into_iter().chain(weights).for_each(|array| note_temporary(array, 1));
    let bins = Source::of(bins.or_decline()?, runtime)?;
    let weights = given(weights).map(|weights| Source::of(weights, runtime)).transpose()?;
    require(weights.as_ref().is_none_or(|weights| weights.dtype().promote(DType::F64) == DType::F64))?;
    let length = length.map_or(Ok(0), integer)?.try_into().or_decline()?;
    let counts = record(call.py, runtime, |recorder| checked(recorder.bincount(&bins, weights.as_deref(), length)))?;
    Array::owning(call.py, counts)
}
