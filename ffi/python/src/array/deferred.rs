//! Arrays that are selections by a mask, and are compacted when anything first looks at them.

use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ndfuse_core::array::{Selected, Selection};
use ndfuse_core::{Dims, Error, Op, Order};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::Array;
use crate::Object;
use crate::arguments::Argument;
use crate::boundary::{Native, OrDecline, Stop};
use crate::caller::{record, uninterrupted};
use crate::operand::value;

/// A selection may come to hold a copy of the whole array that it is from, so only this many wait at a time.
const MOST_DEFERRED: usize = 8;

/// The addresses of the deferred arrays, the oldest first. Each leaves when it is compacted or destroyed.
fn waiting() -> MutexGuard<'static, Vec<usize>> {
    static WAITING: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Compacts the oldest deferred arrays until only `left` are.
pub fn compact_all_but(py: Python<'_>, left: usize) -> Native<()> {
    loop {
        let Some(oldest) = waiting().iter().rev().skip(left).next_back().copied() else { return Ok(()) };
        // SAFETY: an array leaves the list before it is destroyed, and the GIL has been held since it was found.
        let array = unsafe { Bound::from_borrowed_ptr(py, std::ptr::with_exposed_provenance_mut(oldest)) };
        Array::of(&array).or_decline()?.compact()?;
    }
}

impl Array {
    pub fn deferred(py: Python<'_>, selection: Selection) -> Native<Object<'_>> {
        // Until it is compacted, its view tells only the device and the type.
        let (dtype, shape) = (selection.dtype(), Dims::from_elem(1, selection.ndim()));
        let view = record(py, selection.runtime(), |recorder| Ok(recorder.empty(dtype, &shape, Order::C)?))?;
        let array = Array::owning(py, view)?;
        Array::of(&array).or_decline()?.selection.replace(Some(Rc::new(selection)));
        waiting().push(array.as_ptr().expose_provenance());
        compact_all_but(py, MOST_DEFERRED).map(|()| array)
    }

    #[inline(always)]
    pub fn is_deferred(&self) -> bool {
        self.selection.borrow().is_some()
    }

    /// What the object is a selection of, if it is a deferred array.
    #[inline]
    pub fn selection(object: &Object<'_>) -> Option<Rc<Selection>> {
        Array::of(object)?.selection.borrow().clone()
    }

    pub(super) fn stop_waiting(&self) {
        waiting().retain(|&address| address != std::ptr::from_ref(self).addr());
        self.selection.take();
    }

    #[cold]
    pub(super) fn compact(&self) -> Native<()> {
        // SAFETY: an array is reached only under the GIL.
        let py = unsafe { Python::assume_attached() };
        // Another thread may compact or update the array while this one waits without the GIL.
        while let Some(selection) = self.selection.clone().into_inner() {
            record(py, selection.runtime(), |recorder| {
                let view = recorder.compact(&selection)?;
                if self.selection.borrow().as_ref().is_some_and(|present| Rc::ptr_eq(present, &selection)) {
                    self.view.replace(view);
                    self.stop_waiting();
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// For a caller that cannot return an error: a failure is kept for the next use of the values.
    #[cold]
    pub(super) fn compact_or_poison(&self) {
        let Err(stop) = uninterrupted(|| self.compact()) else { return };
        Python::attach(|py| {
            let error = PyErr::from(stop);
            if !self.is_deferred() {
                return error.write_unraisable(py, None);
            }
            let (view, message) = (self.view.borrow().clone(), error.value(py).to_string());
            let is_memory = error.is_instance_of::<pyo3::exceptions::PyMemoryError>(py);
            let cause = if is_memory { Error::Memory(message) } else { Error::Device(message) };
            if let Err(stop) = record(py, view.runtime(), |recorder| Ok(recorder.poison(&view, cause)?)) {
                PyErr::from(stop).write_unraisable(py, None);
            }
            self.stop_waiting();
        });
    }
}

/// An elementwise operation whose result stays deferred. It declines unless the operands are scalars and selections
/// by one mask, and `out`, if there is one, is the first.
#[inline(never)]
pub fn map_deferred<'py>(op: Op, inputs: &[&Object<'py>], out: Argument<'_, 'py>) -> Native<Object<'py>> {
    let (py, selections) = (inputs[0].py(), inputs.iter().map(|input| Array::selection(input)));
    let selections: SmallVec<[_; 2]> = selections.collect();
    let operands = inputs.iter().zip(&selections).map(|(input, selection)| match selection {
        Some(selection) => Some(Selected::Selection(selection)),
        None => value(input).map(Selected::Scalar),
    });
    let operands: SmallVec<[_; 2]> = operands.collect::<Option<_>>().or_decline()?;
    let runtime = selections.iter().flatten().next().or_decline()?.runtime();
    let Some(out) = out else {
        let result = record(py, runtime, |recorder| recorder.map_selections(op, &operands, None)?.or_decline())?;
        return Array::deferred(py, result);
    };
    let (Some(array), Some(before)) = (Array::of(out).filter(|_| out.is(inputs[0])), &selections[0]) else {
        return Err(Stop::Declined);
    };
    record(py, runtime, |recorder| {
        let result = recorder.map_selections(op, &operands, Some(before.dtype()))?.or_decline()?;
        *array.selection.borrow_mut().as_mut().filter(|now| Rc::ptr_eq(now, before)).or_decline()? = Rc::new(result);
        Ok(out.clone())
    })
}
