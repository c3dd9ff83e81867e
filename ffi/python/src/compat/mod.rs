//! Every change that the extension module makes to NumPy, and to what libraries see of our arrays.
//!
//! `docs/compatibility.md` lists them, with those of `ndfuse/_compat/`.

mod blas;
mod dispatch;
mod scalar_operators;
mod ufunc_loops;

use pyo3::prelude::*;

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    scalar_operators::wrap_scalar_operators(module.py());
    ufunc_loops::wrap_loops(module.py())?;
    blas::install(module)?;
    dispatch::install(module)
}
