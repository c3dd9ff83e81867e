//! The extension module of the `ndfuse` Python package.
//!
//! A call takes one of two roads. [`native`] records it with `ndfuse-core` when it is sure to match NumPy; otherwise
//! it declines, and [`fallback`] has NumPy do it on the same memory.
//!
//! The array and function types fill CPython's type slots by hand, because on small arrays the cost of a call is
//! the cost of the program. All of it relies on the GIL.

mod arguments;
mod array;
mod boundary;
mod caller;
mod check;
mod command;
mod config;
mod conformance;
mod crossing;
mod device;
mod dist;
mod exchange;
mod fallback;
mod function;
mod kernels;
mod libraries;
mod mpi;
mod native;
mod numpy;
mod object;
mod operand;
mod profile;
mod sharing;
mod shutdown;

use pyo3::prelude::*;

type Object<'py> = Bound<'py, PyAny>;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    numpy::load(py)?;
    exchange::make_loan_type(py)?;
    function::add_types(module)?;
    array::add_type(module)?;
    native::install(module)?;
    numpy::wrap_scalar_operators(py);
    numpy::wrap_loops(py)?;
    libraries::install(module)?;
    caller::install(module)?;
    crossing::install(module)?;
    module.add_function(wrap_pyfunction!(conformance::conformance, module)?)?;
    module.add_function(wrap_pyfunction!(command::command, module)?)?;
    check::install(module)?;
    config::install(module)?;
    dist::install(module)?;
    kernels::install(module)?;
    mpi::install(module)?;
    profile::install(module)?;
    sharing::install(module)?;
    device::add_functions(module)
}
