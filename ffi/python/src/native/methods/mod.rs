//! The extension methods, as the bytecode has them. The package builds NumPy's functions on these.

use ndfuse_core::View;
use ndfuse_core::bytecode::Method;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::Registry;
use crate::Object;
use crate::array::Array;
use crate::caller::record;

const METHODS: [(&str, Method); 8] = [
    ("sort", Method::Sort),
    ("argsort", Method::ArgSort),
    ("search_left", Method::SearchSorted { right: false }),
    ("search_right", Method::SearchSorted { right: true }),
    ("fft", Method::Fft { inverse: false }),
    ("ifft", Method::Fft { inverse: true }),
    ("solve", Method::Solve),
    ("cholesky", Method::Cholesky),
];

#[pyfunction]
fn record_method<'py>(py: Python<'py>, name: &str, arrays: Vec<Object<'py>>) -> PyResult<Object<'py>> {
    let method = METHODS.iter().find(|(known, _)| *known == name);
    let views: Option<Vec<View>> = arrays.iter().map(|array| Some(Array::of(array)?.view().clone())).collect();
    let (Some(&(_, method)), Some(views @ [first, ..])) = (method, views.as_deref()) else {
        return Err(PyTypeError::new_err(format!("'{name}' is no method of these operands")));
    };
    let result = record(py, first.runtime(), |recorder| Ok(recorder.method(method, &Vec::from_iter(views))?))?;
    Ok(Array::owning(py, result)?)
}

pub fn install(registry: &Registry<'_, '_>) -> PyResult<()> {
    registry.module.add_function(wrap_pyfunction!(record_method, registry.module)?)
}
