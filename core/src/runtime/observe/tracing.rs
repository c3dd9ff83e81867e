//! What recording a run and repeating it need beyond what a front end does.

use std::sync::Arc;

use crate::array::{Index, Layout, Stale, View, checked_bytes};
use crate::bytecode::{Action, Instruction};
use crate::error::Result;
use crate::record::{Bounds, Recorder};

/// The state of a base at one moment.
pub struct Inspection {
    /// It tells the base from every other that is alive, and is what `Observer::freed` is given.
    pub address: usize,
    /// All its bytes, in C order: as the array that it was made for, or else as a row of that type.
    pub whole: Layout,
    /// Foreign code can see its memory.
    pub exposed: bool,
    /// It has no value, so that any instruction on it fails.
    pub failed: bool,
    /// The start of its host copy, if that exists and waits for nothing.
    pub host: Option<*const u8>,
}

#[doc(hidden)]
impl View {
    pub fn inspect_base(&self) -> Inspection {
        let (base, state) = (&self.base, self.runtime().lock());
        let (storage, count) = (base.storage(&state.key), [base.bytes / base.dtype.size()]);
        let shape = if checked_bytes(base.dtype, &base.shape) == Ok(base.bytes) { &base.shape[..] } else { &count };
        let host = storage.host.as_ref().filter(|_| storage.writers == 0 && storage.stale != Stale::Host);
        Inspection {
            address: Arc::as_ptr(base).addr(),
            whole: Layout::dense(base.dtype, shape),
            exposed: base.is_exposed(),
            failed: storage.failure.is_some(),
            host: host.map(|buffer| buffer.host_ptr().cast_const()),
        }
    }

    /// A test of whether the base is still named, which does not hold it. It answers `None` while nothing queued uses
    /// the base: then the base is freed as soon as it loses its name.
    pub fn name_probe(&self) -> Box<dyn Fn() -> Option<bool> + Send> {
        let (runtime, base) = (self.runtime(), Arc::downgrade(&self.base));
        Box::new(move || {
            // Under the lock, the planner cannot mistake this reference for a name.
            let state = runtime.lock();
            let Some(base) = base.upgrade() else { return Some(false) };
            let storage = base.storage(&state.key);
            let queued = (storage.readers + storage.writers) as usize;
            let is_named = (queued > 0).then(|| Arc::strong_count(&base) > queued + 1);
            // A selection's stamp must not bring back a base that the trace has let go.
            if is_named == Some(false) {
                base.note_write();
            }
            is_named
        })
    }
}

#[doc(hidden)]
impl Layout {
    /// As [`View::slice`], for a layout whose span fits `isize`.
    pub fn indexed_by(&self, indices: &[Index]) -> Result<Layout> {
        self.slice(indices)
    }
}

#[doc(hidden)]
impl Recorder<'_> {
    /// A new array for [`Recorder::replay`] to fill, or one of zeros that no instruction has written.
    ///
    /// # Safety
    /// The layout is dense, with positive strides and no offset. Unless `zeros`, it is filled before it is read.
    pub unsafe fn replay_array(&self, layout: Layout, zeros: bool) -> Result<View> {
        let view = self.result(layout)?;
        if zeros { self.runtime.clear(&view.base).map(|()| view) } else { Ok(view) }
    }

    /// Records an instruction as it is. It is `fresh` if it fills an array from [`Recorder::replay_array`].
    ///
    /// # Safety
    /// Its arrays are this runtime's, its output is writable, and it meets all that its `Action` states. The keys of
    /// an `Index` have passed [`Recorder::check_replayed_keys`].
    pub unsafe fn replay(&self, instruction: &Instruction<&View>, fresh: bool) -> Result<()> {
        match instruction.action {
            Action::Index(_) => self.index(instruction, Bounds::Inside),
            _ => self.record(instruction, fresh),
        }
    }
}
