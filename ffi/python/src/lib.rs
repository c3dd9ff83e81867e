//! The extension module of the `ndfuse` Python package.
//!
//! A call takes one of two roads. [`native`] records it with `ndfuse-core` when it is sure to match NumPy; otherwise
//! it declines, and [`fallback`] has NumPy do it on the same memory.
//!
//! The array and function types fill CPython's type slots by hand, because on small arrays the cost of a call is
//! the cost of the program. All of it relies on the GIL.
//!
//! The modules form three layers, and each uses only those above it in this file. `tests/python/test_layout.py` checks.

// The flags of a type are a C `long`, which has 32 bits only on Windows.
#![cfg_attr(windows, allow(clippy::unnecessary_cast))]

// Layer: binding. The array type and NumPy's functions.
mod arguments;
mod array;
mod boundary;
mod caller;
mod config;
mod device;
mod dist;
mod exchange;
mod fallback;
mod function;
mod held;
mod kernels;
mod mpi;
mod native;
mod numpy;
mod object;
mod operand;
mod profile;
mod program;
mod sharing;
mod shutdown;
mod unstable;

// Layer: compat. Every change to NumPy.
mod compat;

// Layer: runner. The rewritten program, and the commands.
mod crossing;
mod loops;
mod runner;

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
    compat::install(module)?;
    caller::install(module)?;
    program::add_functions(module)?;
    crossing::install(module)?;
    loops::install(module)?;
    runner::install(module)?;
    config::install(module)?;
    dist::install(module)?;
    kernels::install(module)?;
    mpi::install(module)?;
    profile::install(module)?;
    sharing::install(module)?;
    device::add_functions(module)
}
