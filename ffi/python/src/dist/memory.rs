//! An array's bytes on the host, for the length of one call. Afterwards the array fuses again.

use ndfuse_core::{DType, Export};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::Object;
use crate::array::Array;
use crate::boundary::{OrDecline, without_panic};
use crate::caller::record;

pub struct Source(Export);

/// The package passes as a target only an array that it has just made, so nothing else reaches these bytes.
pub struct Target(Export);

fn export(array: &Object<'_>, for_writing: bool) -> PyResult<Export> {
    without_panic(|| {
        let view = Array::of(array).or_decline()?.settled()?.clone();
        if !view.layout().is_c_contiguous() || for_writing && !view.is_writable() {
            return Err(PyValueError::new_err("a message must be contiguous, and writable if it is received"));
        }
        Ok(record(array.py(), view.runtime(), |recorder| Ok(recorder.export(&view, for_writing)?))?)
    })
}

/// The bytes of a contiguous export.
fn extent(export: &Export) -> *mut [u8] {
    let length = export.view().size() * export.view().dtype().size();
    std::ptr::slice_from_raw_parts_mut(if length == 0 { std::ptr::dangling_mut() } else { export.origin() }, length)
}

impl Source {
    pub fn of(array: &Object<'_>) -> PyResult<Source> {
        export(array, false).map(Source)
    }

    pub fn dtype(&self) -> DType {
        self.0.view().dtype()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the export is contiguous, and keeps its memory.
        unsafe { &*extent(&self.0) }
    }
}

impl Target {
    pub fn of(array: &Object<'_>) -> PyResult<Target> {
        export(array, true).map(Target)
    }

    pub fn dtype(&self) -> DType {
        self.0.view().dtype()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the export is contiguous and writable, keeps its memory, and is the only way to it.
        unsafe { &mut *extent(&self.0) }
    }
}
