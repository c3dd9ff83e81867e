//! A window on a distributed array's elements, in C order.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ndfuse_core::{Error, Result};
use ndfuse_mpi_library::{Access, Comm, Reduction, Window};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::memory::{Source, Target};
use super::waiting;
use crate::Object;

#[pyclass(frozen, module = "ndfuse._native")]
pub struct DistWindow {
    /// Locked only without the GIL.
    window: Mutex<Option<Window>>,
    element_bytes: usize,
}

fn closed() -> Error {
    Error::Value("the window is closed: use it inside its `with` block".into())
}

impl DistWindow {
    pub fn open(comm: &Comm, block: &Object<'_>) -> PyResult<DistWindow> {
        let source = Source::of(block)?;
        let dtype = source.dtype();
        let window = waiting(block.py(), || Window::open(comm, dtype, source.bytes()))?;
        Ok(DistWindow { window: Mutex::new(Some(window)), element_bytes: dtype.size() })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Window>> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn access<'a>(name: &str, operands: &'a [Bound<'_, PyBytes>]) -> Option<Access<'a>> {
    Some(match (name, operands) {
        ("get", []) => Access::Get,
        ("set", [values]) => Access::Set(values.as_bytes()),
        ("add", [values]) => Access::Combine(Reduction::Sum, values.as_bytes()),
        ("min", [values]) => Access::Combine(Reduction::Min, values.as_bytes()),
        ("max", [values]) => Access::Combine(Reduction::Max, values.as_bytes()),
        ("compare_and_swap", [expected, new]) => {
            Access::CompareAndSwap { expected: expected.as_bytes(), new: new.as_bytes() }
        }
        _ => return None,
    })
}

#[pymethods]
impl DistWindow {
    /// Reaches `length` elements from each of the 64-bit `starts`. With `fetch`, returns the values that they had.
    fn access<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        starts: Bound<'py, PyBytes>,
        length: usize,
        operands: Vec<Bound<'py, PyBytes>>,
        fetch: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let starts = starts.as_bytes().as_chunks().0.iter().map(|&start| usize::from_ne_bytes(start));
        let ranges: Vec<_> = starts.map(|start| start..start.saturating_add(length)).collect();
        let access = access(name, &operands);
        let fetched = if fetch { ranges.len().saturating_mul(length).saturating_mul(self.element_bytes) } else { 0 };
        PyBytes::new_with(py, fetched, |old| {
            waiting(py, || {
                let access = access.ok_or_else(|| Error::Value(format!("a window has no '{name}'")))?;
                self.lock().as_mut().ok_or_else(closed)?.access(&ranges, access, fetch.then_some(old))
            })
        })
    }

    /// Says whether any rank has written, and if so fills `block` with this rank's.
    fn close(&self, block: &Object<'_>) -> PyResult<bool> {
        let mut target = Target::of(block)?;
        waiting(block.py(), || -> Result<bool> {
            let mut changed = false;
            self.lock().take().ok_or_else(closed)?.close(|bytes| {
                target.bytes().copy_from_slice(bytes);
                changed = true;
            })?;
            Ok(changed)
        })
    }
}
