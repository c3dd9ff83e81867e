//! Arrays on memory that someone else owns on the device, or that other processes can reach.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::loan::DEVICE_WRITER;
use super::{Runtime, Side};
use crate::array::{Base, Layout, Stale, Storage, View};
use crate::backend::Buffer;
use crate::bytecode::Instruction;
use crate::error::{Error, Result};
use crate::plan::{FusionBreak, Goal};
use crate::record::{Order, Recorder};

/// The buffer that a base has left. It goes back to the pool when this is dropped.
struct Retired(Storage, &'static Runtime);

impl Drop for Retired {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}

impl Recorder<'_> {
    /// As [`Recorder::record`], for an elementwise instruction whose output may have another name among its inputs.
    #[inline(always)]
    pub(crate) fn record_map(&self, instruction: &Instruction<&View>, fresh: bool) -> Result<()> {
        if !fresh && instruction.out.is_shared_on_device() {
            return self.record_from_copies(instruction);
        }
        self.record(instruction, fresh)
    }

    /// Copies the inputs that lie in the output's memory under another base, of which the planner knows nothing.
    #[cold]
    fn record_from_copies(&self, instruction: &Instruction<&View>) -> Result<()> {
        let aliases = instruction.reads().filter(|input| self.runtime.alias_on_device(input, instruction.out));
        let copy = |input: &View| self.cast(input, input.dtype(), Order::Like(&input.layout));
        let copies = aliases.map(|&input| Ok((input, copy(input)?))).collect::<Result<Vec<_>>>()?;
        let copy_of = |view: &View| copies.iter().find(|(input, _)| std::ptr::eq(*input, view)).map(|(_, copy)| copy);
        self.record(&instruction.map(|&view| copy_of(view).unwrap_or(view)), false)
    }

    /// An array on foreign device memory. Operations on it have finished when they return.
    ///
    /// # Safety
    /// The buffer must be this device's and [`Buffer::owned_elsewhere`], and writable if `writable`.
    pub unsafe fn wrap_device(&self, buffer: Buffer, layout: Layout, writable: bool) -> Result<View> {
        let (dtype, bytes) = (layout.dtype, buffer.bytes());
        let storage = Storage { device: Some(Box::new(buffer)), stale: Stale::Host, ..Storage::default() };
        let base = Base::new(self.runtime, dtype, &layout.shape, bytes, storage);
        base.exports.store(DEVICE_WRITER, Ordering::Relaxed);
        self.announce_device_loan(true);
        View { base: Arc::new(base), layout: Layout::dense(dtype, &[0]), writable }.with_layout(layout)
    }

    /// Moves the view's base to the host memory that `allocate` gives for its bytes, and leaves it shared for good.
    pub fn move_to_shared(&self, view: &View, allocate: impl Fn(usize) -> Result<Buffer> + Sync) -> Result<()> {
        let (runtime, base) = (self.runtime, &view.base);
        self.check_device(view)?;
        self.run_locked(|state, outcome| {
            if base.is_shared() {
                let advice = "end that first, or share a copy";
                return Err(Error::Value(format!(
                    "other code is using this array's memory, so it cannot move: {advice}"
                )));
            }
            runtime.flush(state, Goal::Claim(base), FusionBreak::Read, outcome);
            runtime.make_resident(state, base, Side::Host, false)?;
            let (new, old) = (allocate(base.bytes)?, runtime.buffer(base.storage(&state.key), Side::Host));
            assert!(new.is_foreign() && !new.host_ptr().is_null() && new.bytes() >= base.bytes);
            // SAFETY: both are host buffers that hold the base's bytes, and the lock keeps everyone else from them.
            unsafe { std::ptr::copy(old.host_ptr(), new.host_ptr(), base.bytes) };
            let storage = base.storage_mut(&mut state.key);
            drop(Retired(Storage { host: storage.host.replace(new), ..Storage::default() }, runtime));
            storage.stale = Stale::Device;
            base.note_write();
            base.exports.fetch_add(1, Ordering::AcqRel);
            Ok(())
        })?;
        // An observer learns from an export that foreign code may write the base.
        self.export(view, true).map(drop)
    }

    /// Takes the base's device memory out of the runtime's hands. `adopt` is given its raw name and its bytes, and
    /// returns a buffer for it that is [`Buffer::owned_elsewhere`]. The memory is freed when the result is dropped.
    ///
    /// # Safety
    /// The new buffer must be that same memory, and the result must outlive it.
    pub unsafe fn hand_over(
        &self,
        view: &View,
        adopt: impl Fn(usize, usize) -> Result<Buffer> + Sync,
    ) -> Result<Box<dyn Any + Send + Sync>> {
        let (runtime, base) = (self.runtime, &view.base);
        self.check_device(view)?;
        self.announce_device_loan(true);
        self.run_locked(|state, outcome| {
            let buffer = adopt(runtime.prepare_device_loan(state, base, true, outcome)?, base.bytes)?;
            let device = base.storage_mut(&mut state.key).device.replace(Box::new(buffer));
            base.exports.fetch_add(DEVICE_WRITER, Ordering::AcqRel);
            Ok(Box::new(Retired(Storage { device, ..Storage::default() }, runtime)) as Box<dyn Any + Send + Sync>)
        })
    }
}

impl Runtime {
    /// Whether two bases are foreign code's names for the same device memory.
    fn alias_on_device(&self, a: &View, b: &View) -> bool {
        if a.shares_base(b) || !a.is_shared_on_device() || !b.is_shared_on_device() {
            return false;
        }
        let state = self.lock();
        let [Some(a), Some(b)] = [a, b].map(|view| view.base.storage(&state.key).device.as_deref()) else {
            return false;
        };
        (a.is_foreign() || b.is_foreign()) && a.place().start < b.place().end && b.place().start < a.place().end
    }
}
