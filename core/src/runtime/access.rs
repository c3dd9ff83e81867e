//! Reaching an array's values from the host, which runs whatever they wait for.

mod formula;
mod indexing;

use std::sync::MutexGuard;
use std::sync::atomic::Ordering;

use ndfuse_types::Scalar;

use super::observe::Event;
use super::{Runtime, Side, State};
use crate::array::{Index, Stale, Storage, View};
use crate::backend::{Buffer, DeviceMemory};
use crate::error::{Error, Result};
use crate::plan::{FusionBreak, Goal};
use crate::record::{Input, Recorder, check_writable};

/// An array's memory on the host. While one lives, operations on its base finish before they return.
pub struct Export {
    view: View,
    origin: *mut u8,
}

// SAFETY: the pointer is only handed out; the view keeps the memory alive from any thread.
unsafe impl Send for Export {}
// SAFETY: as for `Send`.
unsafe impl Sync for Export {}

impl Export {
    /// The address of the element at index zero. The others lie as the view's strides say.
    pub fn origin(&self) -> *mut u8 {
        self.origin
    }

    pub fn view(&self) -> &View {
        &self.view
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.view.base.exports.fetch_sub(1, Ordering::Release);
    }
}

impl Recorder<'_> {
    /// Computes every named result and waits for the device. Returns the first failure on the way, if any.
    pub fn flush(&self) -> Result<()> {
        let runtime = self.runtime;
        self.announce(|| Event::Flush);
        self.run_stoppable(|state, outcome| {
            runtime.flush(state, Goal::Everything, FusionBreak::Flush, outcome);
            outcome.cancellation.check()?;
            runtime.device.memory().map_or(Ok(()), |memory| memory.sync())?;
            outcome.failure.take().map_or(Ok(()), Err)
        })
    }

    /// Gives the host the array's memory. Unless `for_writing`, the holder must write to no part of the base.
    pub fn export(&self, view: &View, for_writing: bool) -> Result<Export> {
        let (runtime, base) = (self.runtime, &view.base);
        self.when_settled(view, for_writing, |state| {
            runtime.make_resident(state, base, Side::Host, false)?;
            runtime.settle(state, base, Side::Host, for_writing)?;
            base.note_write();
            base.exports.fetch_add(1, Ordering::AcqRel);
            let start = runtime.buffer(base.storage(&state.key), Side::Host).host_ptr();
            let skipped = if view.size() == 0 { 0 } else { view.layout.offset * view.dtype().size() as isize };
            Ok(Export { view: view.clone(), origin: start.wrapping_offset(skipped) })
        })
        .inspect(|export| self.announce(|| Event::Export { export, for_writing }))
    }

    /// The element at one index for each axis.
    #[inline(always)]
    pub fn read_element(&self, view: &View, position: &[isize]) -> Result<Scalar> {
        let offset = view.layout.offset_of(position)? as usize * view.dtype().size();
        if let Some((_lock, start)) = self.at_hand(view, false) {
            // SAFETY: this is an element of the view, which lies inside the base.
            return Ok(unsafe { Scalar::read(view.dtype(), start.add(offset)) });
        }
        self.fetch_element(view, position, offset)
    }

    /// The lock and the base's memory, in the usual case of a loop over elements: it has one copy, on the host, and
    /// nothing is in the way or watching.
    #[inline(always)]
    fn at_hand(&self, view: &View, for_writing: bool) -> Option<(MutexGuard<'static, State>, *mut u8)> {
        let runtime = self.runtime;
        if runtime.host.is_some() || runtime.observer.get().is_some() || !std::ptr::eq(view.runtime(), runtime) {
            return None;
        }
        if runtime.has_held_work.load(Ordering::Relaxed) && view.base.is_exposed() {
            return None;
        }
        let state = runtime.lock();
        let storage = view.base.storage(&state.key);
        let is_free = storage.writers == 0 && !(for_writing && storage.readers > 0) && storage.failure.is_none();
        let start = storage.host.as_ref().filter(|_| is_free)?.host_ptr();
        Some((state, start))
    }

    #[inline(never)]
    fn fetch_element(&self, view: &View, position: &[isize], offset: usize) -> Result<Scalar> {
        let (runtime, dtype) = (self.runtime, view.dtype());
        self.when_settled(view, false, |state| {
            let mut bytes = [0u8; 16];
            let source = if view.base.storage(&state.key).stale == Stale::Host && moves_singly(state, view) {
                runtime.transfer_element(state, view, false, |memory, buffer| {
                    memory.read(buffer, offset, &mut bytes[..dtype.size()])
                })?;
                bytes.as_ptr()
            } else {
                runtime.make_resident(state, &view.base, Side::Host, false)?;
                runtime.buffer(view.base.storage(&state.key), Side::Host).host_ptr().wrapping_add(offset)
            };
            // SAFETY: `source` is `bytes`, or an element of the view, which lies inside the base.
            Ok(unsafe { Scalar::read(dtype, source) })
        })
        .inspect(|&value| self.announce(|| Event::Element { view, position, value }))
    }

    /// Sets the element at one index for each axis to a value of the array's type.
    #[inline(always)]
    pub fn write_element(&self, view: &View, position: &[isize], value: Scalar) -> Result<()> {
        check_writable(view, "assignment destination")?;
        if value.dtype() != view.dtype() {
            return Err(Error::Type(format!("cannot store {} in an array of {}", value.dtype(), view.dtype())));
        }
        let offset = view.layout.offset_of(position)? as usize * view.dtype().size();
        if let Some((_lock, start)) = self.at_hand(view, true) {
            view.base.note_write();
            // SAFETY: this is an element of the view, which lies inside the base and is writable.
            unsafe { value.write(start.add(offset)) };
            return Ok(());
        }
        self.deliver_element(view, position, offset, value)
    }

    #[inline(never)]
    fn deliver_element(&self, view: &View, position: &[isize], offset: usize, value: Scalar) -> Result<()> {
        let runtime = self.runtime;
        let waits = |state: &State| {
            let storage = view.base.storage(&state.key);
            storage.readers + storage.writers > 0 && runtime.is_boundary_write(state, view)
        };
        if runtime.observer.get().is_some() || (std::ptr::eq(view.runtime(), runtime) && waits(&runtime.lock())) {
            let indices: Vec<_> = position.iter().map(|&at| Index::At(at)).collect();
            return self.assign(&view.slice(&indices)?, Input::Scalar(value));
        }
        view.base.note_write();
        self.when_settled(view, true, |state| {
            // Each copy that is current stays so, which spares moving the whole base for one element.
            let &Storage { stale, ref device, .. } = view.base.storage(&state.key);
            let on_device = device.is_some() && stale != Stale::Device && moves_singly(state, view);
            if on_device {
                runtime.transfer_element(state, view, true, |memory, buffer| {
                    memory.write(buffer, offset, value.bytes())
                })?;
            }
            if stale != Stale::Host || !on_device {
                runtime.make_resident(state, &view.base, Side::Host, false)?;
                let start = runtime.buffer(view.base.storage(&state.key), Side::Host).host_ptr();
                // SAFETY: this is an element of the view, which lies inside the base and is writable.
                unsafe { value.write(start.add(offset)) };
                runtime.settle(state, &view.base, Side::Host, !on_device)?;
            }
            Ok(())
        })
    }

    /// Makes every later use of the view's base fail with `error`, for a front end that has no way to return it.
    pub fn poison(&self, view: &View, error: Error) -> Result<()> {
        view.base.note_write();
        self.when_settled(view, true, |state| {
            view.base.storage_mut(&mut state.key).failure.get_or_insert_with(|| Box::new(error.clone()));
            Ok(())
        })
    }

    /// Runs `access` under the lock, once nothing queued writes the base, nor reads it if it is `for_writing`.
    #[inline]
    pub(super) fn when_settled<T: Send>(
        &self,
        view: &View,
        for_writing: bool,
        access: impl Fn(&mut State) -> Result<T> + Sync,
    ) -> Result<T> {
        self.check_device(view)?;
        self.order_after_held_work(std::iter::once(view))?;
        self.note_line();
        let runtime = self.runtime;
        let mut state = runtime.lock();
        let storage = view.base.storage(&state.key);
        if storage.writers == 0 && !(for_writing && storage.readers > 0) && storage.stale != Stale::Host {
            let result = access(&mut state);
            drop(state);
            return result.inspect_err(|error| self.hand_over_error(error));
        }
        drop(state);
        self.run_stoppable(|state, outcome| {
            let goal = if for_writing { Goal::Claim(&view.base) } else { Goal::Value(&view.base) };
            runtime.flush(state, goal, FusionBreak::Read, outcome);
            outcome.cancellation.check()?;
            access(state)
        })
    }
}

/// Whether to move one more element by itself. Once those have cost as much as the whole base would, a loop over
/// elements is better served by the host's copy.
fn moves_singly(state: &State, view: &View) -> bool {
    /// Waiting for one transfer takes about as long as moving this much.
    const BYTES_IN_A_ROUND_TRIP: usize = 128 << 10;
    let worthwhile = (view.base.bytes / BYTES_IN_A_ROUND_TRIP).clamp(16, u16::MAX.into());
    usize::from(view.base.storage(&state.key).element_transfers) < worthwhile
}

impl Runtime {
    fn transfer_element(
        &self,
        state: &mut State,
        view: &View,
        to_device: bool,
        transfer: impl FnOnce(&dyn DeviceMemory, &Buffer) -> Result<()>,
    ) -> Result<()> {
        self.make_resident(state, &view.base, Side::Device, false)?;
        state.stats.transfers += 1;
        view.base.storage_mut(&mut state.key).element_transfers += 1;
        let memory = self.device.memory().expect("the base has a copy on the device");
        let buffer = self.buffer(view.base.storage(&state.key), Side::Device);
        self.timed_transfer(view.dtype().size(), to_device, || transfer(memory, buffer))
    }
}
