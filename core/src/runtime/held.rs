//! Held memory: a library has it too, and runs only when the caller lets it.
//!
//! Work on exported memory finishes at once, since foreign code may look at any time. Work on held memory may wait and
//! fuse, if the caller undertakes to call [`Recorder::finish_held_work`] before any foreign code runs.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Arc, Weak};

use super::{Runtime, Side};
use crate::array::{Base, Layout, View};
use crate::error::Result;
use crate::plan::{FusionBreak, Goal};
use crate::record::Recorder;

/// The bit of [`Base::holders`] that says that a bare address may be out. The bits below it count the [`Hold`]s.
pub(super) const ADDRESS_IS_OUT: u32 = 1 << 31;

/// An array's host memory in a library's hands.
#[doc(hidden)]
pub struct Hold {
    view: View,
    /// The address of the base's first byte.
    start: usize,
}

impl Hold {
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The address of the element at index zero.
    pub fn origin(&self) -> *mut u8 {
        let skipped = if self.view.size() == 0 { 0 } else { self.view.layout.offset as usize };
        std::ptr::with_exposed_provenance_mut(self.start + skipped * self.view.dtype().size())
    }

    /// The whole base, in a form that does not keep it alive.
    pub fn memory(&self) -> HeldMemory {
        HeldMemory::of(&self.view, self.start)
    }

    /// Keeps the base held for as long as it lives, since the library may have kept its bare address.
    pub fn make_lasting(&self) {
        self.view.base.holders.fetch_or(ADDRESS_IS_OUT, AcqRel);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.view.base.holders.fetch_sub(1, Release);
    }
}

/// A held base and its addresses.
#[doc(hidden)]
#[derive(Clone)]
pub struct HeldMemory {
    base: Weak<Base>,
    pub addresses: std::ops::Range<usize>,
}

impl HeldMemory {
    fn of(view: &View, start: usize) -> HeldMemory {
        HeldMemory { base: Arc::downgrade(&view.base), addresses: start..start + view.base.bytes }
    }

    /// Marks the base of a view from [`Recorder::wrap`], which begins at `start`, as held for as long as it lives.
    pub fn adopted(view: &View, start: usize) -> HeldMemory {
        view.base.holders.fetch_add(1, AcqRel);
        HeldMemory::of(view, start)
    }

    pub fn is_alive(&self) -> bool {
        self.base.strong_count() > 0
    }

    /// The elements whose first is at `origin`, if they lie in the base.
    ///
    /// # Safety
    /// If `writable`, those elements must be.
    pub unsafe fn view(&self, origin: usize, layout: Layout, writable: bool) -> Option<View> {
        let (base, size) = (self.base.upgrade().filter(|base| base.is_held())?, layout.dtype.size());
        let offset = origin.checked_sub(self.addresses.start).filter(|bytes| bytes.is_multiple_of(size))? / size;
        let whole = View { base, layout: Layout::dense(layout.dtype, &[0]), writable };
        whole.with_layout(Layout { offset: offset as isize, ..layout }).ok()
    }
}

impl Runtime {
    /// Whether memory can be held here. A device's own memory would have to be copied at each step, and an observer
    /// must learn of each chance that foreign code has to write.
    #[doc(hidden)]
    #[inline]
    pub fn lets_libraries_hold(&self) -> bool {
        self.fuses && self.host.is_none() && self.observer.get().is_none()
    }

    #[doc(hidden)]
    pub fn has_held_work(&self) -> bool {
        self.has_held_work.load(Relaxed)
    }

    /// The bytes of the largest result that is pending, or more.
    #[doc(hidden)]
    pub fn largest_pending_result(&self) -> usize {
        self.lock().queue.largest_result
    }
}

impl Recorder<'_> {
    /// Computes the array and lets a library hold its memory. The runtime must [allow](Runtime::lets_libraries_hold) it.
    #[doc(hidden)]
    pub fn hold(&self, view: &View) -> Result<Hold> {
        let (runtime, base) = (self.runtime, &view.base);
        assert!(runtime.lets_libraries_hold());
        self.when_settled(view, true, |state| {
            runtime.make_resident(state, base, Side::Host, false)?;
            base.note_write();
            base.holders.fetch_add(1, AcqRel);
            let start = runtime.buffer(base.storage(&state.key), Side::Host).host_ptr().expose_provenance();
            Ok(Hold { view: view.clone(), start })
        })
    }

    /// Runs all that is queued on held memory.
    #[doc(hidden)]
    pub fn finish_held_work(&self) -> Result<()> {
        let runtime = self.runtime;
        if !runtime.has_held_work.load(Relaxed) {
            return Ok(());
        }
        self.run_stoppable(|state, outcome| {
            runtime.flush(state, Goal::Held, FusionBreak::Exposed, outcome);
            outcome.cancellation.check()?;
            runtime.has_held_work.store(false, Relaxed);
            outcome.failure.take().map_or(Ok(()), Err)
        })
    }

    /// Finishes the work on held memory if one of these arrays might be that memory under another base.
    #[inline(always)]
    pub(super) fn order_after_held_work<'v>(&self, mut views: impl Iterator<Item = &'v View>) -> Result<()> {
        if self.runtime.has_held_work.load(Relaxed) && views.any(|view| view.base.is_exposed()) {
            return self.finish_held_work();
        }
        Ok(())
    }
}
