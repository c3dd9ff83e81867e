//! NumPy's functions and array methods that ndfuse records itself.
//!
//! To make one native, write a [`Routine`] and list it here under NumPy's name. It may decline any call.

mod copy;
mod create;
mod dispatch;
pub mod indexing;
mod methods;
mod ops;
mod product;
mod random;
mod reduce;
mod select;
mod shape;
mod ufunc;

use ndfuse_core::{Error, Op};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub use copy::assign;
pub use product::matmul_in_place;
pub use shape::{imaginary_part, real_part, swap_axes};
pub use ufunc::{Ufunc, UfuncMethod, elementwise};

use crate::array;
use crate::boundary::{Native, Stop};
use crate::fallback::Role;
use crate::function::{Function, Implementation, Routine};
use crate::numpy::numpy;

/// Those that are both a function and a method, with the same parameters.
const FUNCTIONS_AND_METHODS: &[(&str, Routine)] = &[
    ("sum", |call| reduce::total(Op::Add, call)),
    ("prod", |call| reduce::total(Op::Multiply, call)),
    ("max", |call| reduce::extreme(Op::Maximum, call)),
    ("min", |call| reduce::extreme(Op::Minimum, call)),
    ("any", |call| reduce::truth(Op::LogicalOr, call)),
    ("all", |call| reduce::truth(Op::LogicalAnd, call)),
    ("argmax", |call| reduce::position(true, call)),
    ("argmin", |call| reduce::position(false, call)),
    ("cumsum", |call| reduce::running(Op::Add, call)),
    ("cumprod", |call| reduce::running(Op::Multiply, call)),
    ("mean", reduce::mean),
    ("var", |call| reduce::spread(false, call)),
    ("std", |call| reduce::spread(true, call)),
    ("dot", product::dot),
    ("ravel", shape::ravel),
    ("squeeze", shape::squeeze),
    ("swapaxes", shape::swapaxes),
];

const FUNCTIONS: &[(&str, Routine)] = &[
    ("amax", |call| reduce::extreme(Op::Maximum, call)),
    ("amin", |call| reduce::extreme(Op::Minimum, call)),
    ("where", select::choose),
    ("clip", select::clip_function),
    ("astype", copy::astype_function),
    ("empty", |call| create::uniform(None, call)),
    ("zeros", |call| create::uniform(Some(0), call)),
    ("ones", |call| create::uniform(Some(1), call)),
    ("full", create::full),
    ("empty_like", |call| create::uniform_like(None, call)),
    ("zeros_like", |call| create::uniform_like(Some(0), call)),
    ("ones_like", |call| create::uniform_like(Some(1), call)),
    ("full_like", create::full_like),
    ("arange", create::arange),
    ("transpose", shape::transpose_function),
    ("moveaxis", shape::moveaxis),
    ("reshape", shape::reshape_function),
    ("expand_dims", shape::expand_dims),
    ("broadcast_to", shape::broadcast_to),
    ("atleast_1d", |call| shape::at_least(1, call)),
    ("atleast_2d", |call| shape::at_least(2, call)),
    ("real", |call| shape::attribute("real", call)),
    ("imag", |call| shape::attribute("imag", call)),
];

/// Functions that do no arithmetic even when NumPy takes them, as it does to read a list.
const CONVERSIONS: &[(&str, Routine)] = &[
    ("array", copy::array),
    ("asarray", copy::asarray),
    ("asanyarray", copy::asarray),
    ("ascontiguousarray", |call| copy::contiguous(b'C', call)),
    ("asfortranarray", |call| copy::contiguous(b'F', call)),
    ("copy", |call| copy::copy(b'K', call)),
    ("shape", |call| shape::attribute("shape", call)),
    ("ndim", |call| shape::attribute("ndim", call)),
    ("size", |call| shape::attribute("size", call)),
];

const METHODS: &[(&str, Routine)] = &[
    ("astype", copy::astype_method),
    ("copy", |call| copy::copy(b'C', call)),
    ("__copy__", |call| copy::copy(b'K', call)),
    ("fill", copy::fill),
    ("clip", select::clip_method),
    ("conj", ufunc::conjugate_method),
    ("conjugate", ufunc::conjugate_method),
    ("transpose", shape::transpose_method),
    ("reshape", shape::reshape_method),
    ("resize", shape::resize),
    ("flatten", shape::flatten),
    ("__array_ufunc__", dispatch::array_ufunc),
    ("__array_function__", dispatch::array_function),
];

/// Declines on an error of shapes or bounds that has changed nothing, so that NumPy words it, or finds another first.
#[inline]
fn checked<T>(result: ndfuse_core::Result<T>) -> Native<T> {
    result
        .map_err(|error| if matches!(error, Error::Index(_) | Error::Value(_)) { Stop::Declined } else { error.into() })
}

/// Where native routines are listed, under NumPy's names.
pub struct Registry<'a, 'py> {
    pub module: &'a Bound<'py, PyModule>,
    functions: Bound<'py, PyDict>,
}

impl Registry<'_, '_> {
    fn add(&self, name: &str, implementation: Implementation, role: Role) -> PyResult<()> {
        let target = numpy().module.bind(self.module.py()).getattr(name)?;
        self.functions.set_item(&target, Function::function(&target, implementation, role)?)
    }

    pub fn function(&self, name: &str, routine: Routine) -> PyResult<()> {
        self.add(name, Implementation::Routine(routine), Role::Computes)
    }

    pub fn method(&self, name: &str, routine: Routine) -> PyResult<()> {
        let py = self.module.py();
        let target = numpy().ndarray.bind(py).getattr(name)?;
        let method = Function::method(&target, Implementation::Routine(routine), Role::Computes)?;
        array::class().bind(py).setattr(name, method)
    }
}

/// Gives the array class its native methods, and the module its table of functions by the NumPy function that each
/// stands for.
pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let registry = Registry { module, functions: PyDict::new(module.py()) };
    for (name, ufunc) in Ufunc::all() {
        registry.add(name, Implementation::Ufunc(ufunc), Role::Computes)?;
    }
    for &(name, routine) in FUNCTIONS.iter().chain(FUNCTIONS_AND_METHODS) {
        registry.function(name, routine)?;
    }
    for &(name, routine) in CONVERSIONS {
        registry.add(name, Implementation::Routine(routine), Role::Converts)?;
    }
    for &(name, routine) in METHODS.iter().chain(FUNCTIONS_AND_METHODS) {
        registry.method(name, routine)?;
    }
    for install in [indexing::install, ops::install, methods::install, random::install] {
        install(&registry)?;
    }
    registry.module.add("functions", &registry.functions)?;
    dispatch::set_table(registry.functions);
    Ok(())
}
