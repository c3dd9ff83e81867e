//! Where NumPy's own code, or a library's, meets our arrays and our class.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::Object;
use crate::arguments::{Call, text};
use crate::array;
use crate::boundary::{Native, OrDecline, Stop};
use crate::caller::in_library;
use crate::fallback::{self, Role};
use crate::function::{Function, Implementation, Routine};
use crate::numpy::numpy;

/// A dispatch protocol's method as the program gets it.
struct ForProgram(OnceLock<Py<PyAny>>);

static ARRAY_UFUNC: ForProgram = ForProgram(OnceLock::new());
static ARRAY_FUNCTION: ForProgram = ForProgram(OnceLock::new());
static NUMPY_VIEW: OnceLock<Py<PyAny>> = OnceLock::new();

impl ForProgram {
    /// Takes the array class's method of this name, and puts `routine` in its place.
    fn displace(&self, py: Python<'_>, name: &str, routine: Routine) -> PyResult<()> {
        let (class, target) = (array::class().bind(py), numpy().ndarray.bind(py).getattr(name)?);
        let method = class.getattr(name)?.unbind();
        self.0.get_or_init(|| method);
        class.setattr(name, Function::method(&target, Implementation::Routine(routine), Role::Computes)?)
    }

    #[inline]
    fn call<'py>(&self, call: Call<'_, 'py>) -> Native<Object<'py>> {
        // SAFETY: `displace` stored a native method, which is a `Function`, and it is never released.
        unsafe { &*self.0.get().or_decline()?.as_ptr().cast::<Function>() }.call(call)
    }
}

/// A library expects NumPy's functions to give NumPy's arrays, which it may pass straight to compiled code.
fn array_ufunc<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    match call.positional {
        [array, ufunc, method, inputs @ ..] if array::Array::of(array).is_some() && in_library(call.py)? => {
            fallback::call(&ufunc.getattr(text(method)?)?, Role::Lends, Call { positional: inputs, ..call })
        }
        _ => ARRAY_UFUNC.call(call),
    }
}

fn array_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    match call.positional {
        [array, function, _, positional, keywords] if array::Array::of(array).is_some() && in_library(call.py)? => {
            Call::unpack(positional.cast().or_decline()?, Some(keywords.cast().or_decline()?), |call| {
                fallback::call_dispatched(function, Role::Lends, call)
            })
        }
        _ => ARRAY_FUNCTION.call(call),
    }
}

fn view_in_numpy<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (py, view) = (call.py, NUMPY_VIEW.get().ok_or(Stop::Declined)?);
    let real = |object: &Object<'py>| if object.is(array::class()) { numpy().ndarray.bind(py) } else { object }.clone();
    let keywords = call.names.map(|_| PyDict::new(py));
    for ((name, value), keywords) in call.keywords().zip(keywords.iter().cycle()) {
        keywords.set_item(name, real(value))?;
    }
    Ok(view.bind(py).call(PyTuple::new(py, call.positional.iter().map(real))?, keywords.as_ref())?)
}

/// NumPy's `ndarray.view`, but taking our class to mean NumPy's.
#[pyfunction]
fn numpy_view_method<'py>(view: &Object<'py>) -> PyResult<Object<'py>> {
    NUMPY_VIEW.get_or_init(|| view.clone().unbind());
    Ok(Function::method(view, Implementation::Routine(view_in_numpy), Role::Converts)?)
}

/// A function or method that gives `target` exports in place of our arrays.
#[pyfunction]
fn lending<'py>(target: &Object<'py>, is_method: bool) -> PyResult<Object<'py>> {
    let make = if is_method { Function::method } else { Function::function };
    Ok(make(target, Implementation::NumpyAlone, Role::Lends)?)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    ARRAY_UFUNC.displace(module.py(), "__array_ufunc__", array_ufunc)?;
    ARRAY_FUNCTION.displace(module.py(), "__array_function__", array_function)?;
    module.add_function(wrap_pyfunction!(lending, module)?)?;
    module.add_function(wrap_pyfunction!(numpy_view_method, module)?)
}
