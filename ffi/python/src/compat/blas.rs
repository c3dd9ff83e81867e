//! Gives the CPU backend the OpenBLAS that NumPy has loaded.

use std::mem::transmute_copy;

use ndfuse_cpu::Blas;
use pyo3::prelude::*;

/// Has large products use the routines at these addresses, which `ndfuse/_compat/blas.py` has looked up.
#[pyfunction]
fn use_blas(gemm: [usize; 4], syrk: [usize; 4], threads: usize, set_threads: usize) {
    // SAFETY: each is the address of the function of that name in NumPy's OpenBLAS, which is never unloaded.
    unsafe {
        let (gemm, syrk) = (transmute_copy(&gemm), transmute_copy(&syrk));
        let (threads, set_threads) = (transmute_copy(&threads), transmute_copy(&set_threads));
        ndfuse_cpu::use_blas(Blas { gemm, syrk, threads, set_threads });
    }
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(use_blas, module)?)
}
