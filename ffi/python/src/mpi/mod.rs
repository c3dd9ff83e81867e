//! Serving, saving and loading on a group of MPI ranks.

use std::collections::BTreeMap;
use std::ffi::OsString;

use ndfuse::runtime::mpi::{FilePart, Ranks, is_launched};
use ndfuse_core::{Error, Runtime};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::array::Array;
use crate::boundary::{exception, without_panic};
use crate::caller::record;
use crate::{Object, device};

fn ranks_of(runtime: &Runtime) -> PyResult<&Ranks> {
    runtime.backend_as().ok_or_else(|| PyValueError::new_err(format!("'{}' is not an MPI device", runtime.device())))
}

/// Under a launcher, open the `mpi:*` device that the settings name. It returns only on rank 0.
#[pyfunction]
fn mpi_join() -> PyResult<()> {
    without_panic(|| if is_launched() { device::current().map(drop) } else { Ok(()) })
}

/// Whether new arrays are made on an `mpi:*` device.
#[pyfunction]
fn mpi_is_current() -> PyResult<bool> {
    without_panic(|| Ok(device::current()?.backend_as::<Ranks>().is_some()))
}

/// What each rank of the current device has sent, and the most memory that it has held.
#[pyfunction]
fn mpi_counts(py: Python<'_>) -> PyResult<Vec<BTreeMap<&'static str, u64>>> {
    without_panic(|| {
        let ranks = ranks_of(device::current()?)?;
        let all = py.detach(|| ranks.counts()).map_err(|error| exception(&error))?;
        let named = all.into_iter().map(|counts| {
            BTreeMap::from([
                ("messages", counts.messages),
                ("bytes", counts.bytes),
                ("collectives", counts.collectives),
                ("collective_bytes", counts.collective_bytes),
                ("peak_bytes", counts.peak_bytes),
            ])
        });
        Ok(named.collect())
    })
}

/// Write a contiguous array's bytes into a file, from `start` on.
#[pyfunction]
fn mpi_write(array: &Object<'_>, path: OsString, start: u64) -> PyResult<()> {
    with_file(array, FilePart { path, start, stamp: Default::default() }, false)
}

/// Fill a contiguous array from a file. The `stamp` is its length, and the second and nanosecond of its last change.
#[pyfunction]
fn mpi_read(array: &Object<'_>, path: OsString, start: u64, stamp: (u64, i64, i64)) -> PyResult<()> {
    with_file(array, FilePart { path, start, stamp }, true)
}

fn with_file(array: &Object<'_>, file: FilePart, loads: bool) -> PyResult<()> {
    without_panic(|| {
        let view =
            Array::of(array).ok_or_else(|| PyValueError::new_err("expected an ndfuse array"))?.settled()?.clone();
        let (ranks, layout, one) = (ranks_of(view.runtime())?, view.layout(), &[&view][..]);
        if view.size() == 0 || !(layout.is_c_contiguous() || layout.is_f_contiguous()) {
            return Err(PyValueError::new_err("the array must be contiguous, and not empty"));
        }
        let (name, reads, writes) = if loads { ("load", &[][..], one) } else { ("save", one, &[][..]) };
        let transfer = if loads { Ranks::load } else { Ranks::save };
        let outcome = record(array.py(), view.runtime(), |recorder| {
            Ok(recorder.on_buffers(name, reads, writes, |args| transfer(ranks, args[0], file.clone()).map(|()| 0)))
        })?;
        outcome.map_err(|error| match error {
            Error::Value(message) => PyOSError::new_err(message),
            other => exception(&other),
        })
    })
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(mpi_join, module)?)?;
    module.add_function(wrap_pyfunction!(mpi_is_current, module)?)?;
    module.add_function(wrap_pyfunction!(mpi_counts, module)?)?;
    module.add_function(wrap_pyfunction!(mpi_write, module)?)?;
    module.add_function(wrap_pyfunction!(mpi_read, module)?)
}
