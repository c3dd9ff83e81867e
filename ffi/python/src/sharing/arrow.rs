//! Arrow's capsules.

use std::ffi::CStr;

use ndfuse_sharing::arrow::{self, Column, Schema, Stream};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{array, capsule, keeper, raised, run, view_of};
use crate::{Object, device};

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

/// An array, and why it is a copy if it is one.
type Chunk<'py> = (Object<'py>, Option<&'static str>);

/// A consumer moves the struct out, after which dropping it releases nothing.
fn enclose<'py, T: 'static>(py: Python<'py>, name: &'static CStr, value: T) -> PyResult<Object<'py>> {
    capsule::make(py, name, value, |value| std::ptr::from_mut(value).cast(), |value, _| drop(value))
}

fn contents<T>(object: &Object<'_>, name: &CStr) -> PyResult<*mut T> {
    let refuse = || PyValueError::new_err(format!("expected a capsule named {name:?}, not {object}"));
    Ok(capsule::contents(object, name).ok_or_else(refuse)?.as_ptr().cast())
}

#[pyfunction]
fn arrow_capsules<'py>(array: &Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
    let (py, view) = (array.py(), view_of(array)?);
    let (schema, values) = run(py, view.runtime(), |on| arrow::export(on, &view))?;
    Ok((enclose(py, SCHEMA, schema)?, enclose(py, ARRAY, values)?))
}

fn chunk<'py>(py: Python<'py>, schema: &Schema, values: Option<arrow::Array>) -> PyResult<Chunk<'py>> {
    let column = raised(Column::new(schema, values.as_ref()))?;
    let (obstacle, keeper) = (column.obstacle(), keeper(py, values)?);
    // SAFETY: the keeper holds the Arrow array.
    Ok((array(py, device::current()?, |on| unsafe { column.into_view(on, keeper) })?, obstacle))
}

#[pyfunction]
fn from_arrow_array<'py>(schema: &Object<'py>, values: &Object<'py>) -> PyResult<Chunk<'py>> {
    // SAFETY: capsules of these names hold these structs.
    let taken = unsafe { (Schema::take(contents(schema, SCHEMA)?), arrow::Array::take(contents(values, ARRAY)?)) };
    chunk(schema.py(), &raised(taken.0)?, Some(raised(taken.1)?))
}

/// The chunks of a stream. If it has none, there is one that is empty.
#[pyfunction]
fn from_arrow_stream<'py>(stream: &Object<'py>) -> PyResult<Vec<Chunk<'py>>> {
    let (py, mut chunks) = (stream.py(), Vec::new());
    // SAFETY: a capsule of this name holds this struct.
    let mut stream = raised(unsafe { Stream::take(contents(stream, STREAM)?) })?;
    // The producer may wait for threads of its own that need the GIL.
    let schema = raised(py.detach(|| stream.schema()))?;
    let empty = chunk(py, &schema, None)?;
    while let Some(values) = raised(py.detach(|| stream.next_chunk()))? {
        chunks.push(chunk(py, &schema, Some(values))?);
    }
    Ok(if chunks.is_empty() { vec![empty] } else { chunks })
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrow_capsules, module)?)?;
    module.add_function(wrap_pyfunction!(from_arrow_array, module)?)?;
    module.add_function(wrap_pyfunction!(from_arrow_stream, module)?)
}
