//! Counters, and the hook that sees every instruction, launch and read.

mod summary;
mod tracing;

use std::sync::atomic::Ordering::Relaxed;

use ndfuse_types::Scalar;
pub(super) use summary::Summary;

use super::{Export, Runtime, Side};
use crate::array::{Base, Layout, View};
use crate::bytecode::{Instruction, Origin};
use crate::error::Result;
use crate::plan::FusionBreak;
use crate::record::Recorder;

/// What a runtime has done since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Launches of any kind: fused kernels, library calls and operations that ran at once.
    pub kernels: u64,
    /// Those of the kernels that were single operations, run at once with no planning.
    pub eager_kernels: u64,
    /// Those of the kernels that ran generated machine code.
    pub machine_code_kernels: u64,
    /// Kernels compiled, and pieces of machine code generated for them.
    pub compilations: u64,
    /// Flushes that were planned afresh, rather than run as an earlier one was.
    #[doc(hidden)]
    pub plans: u64,
    /// Buffers given to arrays, new or from the pool.
    pub allocations: u64,
    /// Instructions that ran on the host because the device does not support them.
    pub fallbacks: u64,
    /// Copies between the host and the device's own memory.
    pub transfers: u64,
    /// Bytes that arrays hold now.
    pub used_bytes: usize,
    /// The most that they have held.
    pub peak_bytes: usize,
}

/// Sees a runtime's work, for traces, profiles and tests. It must not record or read. `launched` is called under the
/// runtime's lock, and `freed` may be.
pub trait Observer: Send + Sync {
    /// An instruction was recorded, whether it runs at once or later.
    fn recorded(&self, instruction: &Instruction<&View>, origin: &Origin);

    /// A planned kernel ran, which took in nothing further for this reason.
    fn launched(&self, origins: &[Origin], ending: FusionBreak);

    /// The program asked for a flush, which is about to begin.
    fn flushing(&self, _origin: &Origin) {}

    /// The host has been given an array's memory.
    fn exported(&self, _export: &Export, _for_writing: bool, _origin: &Origin) {}

    /// Foreign code has been lent a device's own memory, to write to.
    fn lent_on_device(&self) {}

    /// The one element of this view has been read.
    fn read(&self, _element: &View, _value: Scalar, _origin: &Origin) {}

    /// The base at this address is gone.
    fn freed(&self, _address: usize) {}

    /// Whether arrays with arbitrary contents must start as zeros, so that the run can be repeated.
    fn needs_cleared_memory(&self) -> bool {
        false
    }
}

/// How a program asks for values.
pub(super) enum Event<'a> {
    Flush,
    Export { export: &'a Export, for_writing: bool },
    Element { view: &'a View, position: &'a [isize], value: Scalar },
}

impl Recorder<'_> {
    #[inline(always)]
    pub(super) fn announce<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if let Some(observer) = self.runtime.observer.get() {
            self.deliver(&**observer, event());
        }
    }

    #[cold]
    fn deliver(&self, observer: &dyn Observer, event: Event<'_>) {
        let origin = &self.caller.origin();
        match event {
            Event::Flush => observer.flushing(origin),
            Event::Export { export, for_writing } => observer.exported(export, for_writing, origin),
            Event::Element { view, position, value } => {
                let offset = view.layout.offset_of(position).expect("the element has been read");
                observer.read(&view.derive(Layout { offset, ..Layout::dense(view.dtype(), &[]) }), value, origin);
            }
        }
    }
}

impl Runtime {
    pub fn stats(&self) -> Stats {
        let pools = [&self.host_pool, &*self.device_pool];
        Stats {
            allocations: pools.iter().map(|pool| pool.allocations.load(Relaxed)).sum(),
            used_bytes: pools.iter().map(|pool| pool.used_bytes.load(Relaxed)).sum(),
            peak_bytes: pools.iter().map(|pool| pool.peak_bytes.load(Relaxed)).sum(),
            ..self.lock().stats
        }
    }

    /// Installs the runtime's one observer. It is handed back if there is one already.
    pub fn observe(&self, observer: Box<dyn Observer>) -> Result<(), Box<dyn Observer>> {
        self.observer.set(observer)
    }

    #[inline(always)]
    pub(crate) fn announce_freed(&self, base: &Base) {
        if let Some(observer) = self.observer.get() {
            observer.freed(std::ptr::from_ref(base).addr());
        }
    }

    #[inline(always)]
    pub(crate) fn clear_if_observed(&self, new: &View) -> Result<()> {
        if self.observer.get().is_some_and(|observer| observer.needs_cleared_memory()) {
            self.clear(&new.base)
        } else {
            Ok(())
        }
    }

    /// Gives a new base zeros, with no instruction for the planner to see.
    #[cold]
    fn clear(&self, base: &Base) -> Result<()> {
        let mut state = self.lock();
        self.make_resident(&mut state, base, Side::Host, true)?;
        // SAFETY: the buffer holds the base's bytes, and the lock keeps everyone else from them.
        unsafe { self.buffer(base.storage(&state.key), Side::Host).host_ptr().write_bytes(0, base.bytes) };
        self.settle(&mut state, base, Side::Host, true)
    }
}
