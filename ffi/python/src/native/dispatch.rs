//! The protocols by which NumPy's own functions hand us the calls that have one of our arrays.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};

use crate::Object;
use crate::arguments::{Call, text};
use crate::array::{self, Array};
use crate::boundary::{Native, OrDecline, Stop, require, unless_declined};
use crate::fallback::{self, Role};
use crate::function::{Function, Implementation};
use crate::numpy::numpy;

/// Our functions, by the NumPy function that each stands for. The package adds those that only fall back.
static TABLE: OnceLock<Py<PyDict>> = OnceLock::new();

pub fn set_table(functions: Bound<'_, PyDict>) {
    TABLE.get_or_init(|| functions.unbind());
}

fn look_up<'py>(theirs: &Object<'py>) -> Option<Object<'py>> {
    TABLE.get()?.bind(theirs.py()).get_item(theirs).ok()?
}

pub fn array_ufunc<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [array, ufunc, method, inputs @ ..] = call.positional else { return Err(Stop::Declined) };
    require(Array::of(array).is_some())?;
    let (method, call) = (text(method)?, Call { positional: inputs, ..call });
    match look_up(ufunc).as_ref().and_then(Function::of) {
        Some(function) if method == "__call__" => function.call(call),
        function => {
            let native = match function.map(|function| function.method_implementation(method)) {
                Some(Implementation::UfuncMethod(ufunc, method)) => method.call(ufunc, call),
                _ => Err(Stop::Declined),
            };
            unless_declined(native, || fallback::call(&ufunc.getattr(method)?, Role::Computes, call))
        }
    }
}

pub fn array_function<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let py = call.py;
    let [Some(array), Some(theirs), Some(types), Some(positional), Some(keywords)] =
        call.bind(["", "func", "types", "args", "kwargs"], 5)?
    else {
        return Err(Stop::Declined);
    };
    require(Array::of(array).is_some())?;
    for class in types.try_iter()? {
        let class = class?.cast_into::<PyType>().or_decline()?;
        if !class.is(array::class()) && !class.is_subclass(numpy().ndarray.bind(py))? {
            return Ok(py.NotImplemented().into_bound(py));
        }
    }
    let ours = look_up(theirs);
    let ours = ours.as_ref().and_then(Function::of);
    Call::unpack(positional.cast::<PyTuple>().or_decline()?, Some(keywords.cast().or_decline()?), |call| {
        let native = ours.or_decline().and_then(|ours| ours.call_natively(call));
        unless_declined(native, || fallback::call_dispatched(theirs, ours.map_or(Role::Computes, Function::role), call))
    })
}
