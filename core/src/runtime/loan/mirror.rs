//! The host's copy of a base that is shared on the device.
//!
//! Foreign code may write either copy, and tells nobody. So a second copy remembers what the host was given, and only
//! the elements that differ from it are written back.

use std::ops::Range;
use std::panic::Location;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::array::View;
use crate::backend::Buffer;
use crate::error::Result;
use crate::plan::{FusionBreak, Goal};
use crate::record::Recorder;
use crate::runtime::execute::Outcome;
use crate::runtime::{Side, State, out_of_memory};

/// All of a base's visitors have one mirror, so that views which overlap do so on the host too.
static MIRRORS: Mutex<Vec<Weak<Mirror>>> = Mutex::new(Vec::new());

pub(super) struct Mirror {
    view: View,
    copy: Buffer,
    /// What `copy` held when it last agreed with the device. It is used under the runtime's lock.
    given: Buffer,
}

impl Mirror {
    /// The mirror of the view's base, up to date in both directions.
    #[cold]
    pub fn of(on: Recorder<'_>, view: &View) -> Result<Arc<Mirror>> {
        let mirrors = || MIRRORS.lock().unwrap_or_else(PoisonError::into_inner);
        let live: Vec<Arc<Mirror>> = mirrors().iter().filter_map(Weak::upgrade).collect();
        if let Some(mirror) = live.into_iter().find(|mirror| mirror.view.shares_base(view)) {
            mirror.write_back(on)?;
            return mirror.refresh(on).map(|()| mirror);
        }
        let (given, copy) = (on.run_locked(|state, outcome| download(view, state, outcome))?, room_for(view)?);
        // SAFETY: both buffers are new.
        unsafe { contents(&copy).copy_from_slice(contents(&given)) };
        let (mirror, mut mirrors) = (Arc::new(Mirror { view: view.clone(), copy, given }), mirrors());
        mirrors.retain(|mirror| mirror.strong_count() > 0);
        mirrors.push(Arc::downgrade(&mirror));
        Ok(mirror)
    }

    pub fn start(&self) -> *mut u8 {
        self.copy.host_ptr()
    }

    fn refresh(&self, on: Recorder<'_>) -> Result<()> {
        on.run_locked(|state, outcome| {
            let present = download(&self.view, state, outcome)?;
            // SAFETY: the lock keeps other threads from `given`. Of `copy`, only what the device changed is touched.
            let [present, given, copy] = [&present, &self.given, &self.copy].map(|buffer| unsafe { contents(buffer) });
            carry_changes(present, given, copy, self.view.base.dtype.size());
            Ok(())
        })
    }

    fn write_back(&self, on: Recorder<'_>) -> Result<()> {
        let (runtime, base, size) = (on.runtime, &self.view.base, self.view.base.dtype.size());
        on.run_locked(|state, outcome| {
            // SAFETY: the lock keeps other threads from `given`, and `copy` is only read.
            let [given, copy] = [&self.given, &self.copy].map(|buffer| unsafe { contents(buffer) });
            if given == copy {
                return Ok(());
            }
            runtime.flush(state, Goal::Claim(base), FusionBreak::Read, outcome);
            let present = download(&self.view, state, outcome)?;
            // SAFETY: the buffer is new.
            let present = unsafe { contents(&present) };
            let changed = carry_changes(copy, given, present, size);
            state.stats.transfers += 1;
            let memory = runtime.memory(Side::Device).expect("the base has been shared on the device");
            let buffer = runtime.buffer(base.storage(&state.key), Side::Device);
            runtime.timed_transfer(changed.len(), true, || {
                memory.write(buffer, changed.start, &present[changed.clone()])
            })?;
            base.note_write();
            runtime.settle(state, base, Side::Device, true)
        })
    }

    /// For the end of a loan, which cannot return an error.
    #[cold]
    pub fn write_back_or_poison(&self) {
        let caller = Location::caller();
        let on = self.view.runtime().recorder(&caller);
        if let Err(error) = self.write_back(on) {
            _ = on.poison(&self.view, error);
        }
    }
}

/// Copies each element that differs between `new` and `old` to both `old` and `other`, and returns the bytes from the
/// first to the last. The rest of `other` is not touched, so another visitor may be at work there.
fn carry_changes(new: &[u8], old: &mut [u8], other: &mut [u8], size: usize) -> Range<usize> {
    /// Stretches of this many elements are compared at once.
    const STRETCH: usize = 256;
    let mut changed: Option<Range<usize>> = None;
    for start in (0..new.len()).step_by(STRETCH * size) {
        let stretch = start..new.len().min(start + STRETCH * size);
        if new[stretch.clone()] == old[stretch.clone()] {
            continue;
        }
        for element in stretch.clone().step_by(size).map(|at| at..stretch.end.min(at + size)) {
            if new[element.clone()] != old[element.clone()] {
                old[element.clone()].copy_from_slice(&new[element.clone()]);
                other[element.clone()].copy_from_slice(&old[element.clone()]);
                changed.get_or_insert(element.clone()).end = element.end;
            }
        }
    }
    changed.unwrap_or(0..0)
}

/// What the view's base holds on the device.
fn download(view: &View, state: &mut State, outcome: &mut Outcome) -> Result<Buffer> {
    let (runtime, base, room) = (view.runtime(), &view.base, room_for(view)?);
    runtime.flush(state, Goal::Value(base), FusionBreak::Read, outcome);
    runtime.make_resident(state, base, Side::Device, false)?;
    state.stats.transfers += 1;
    let memory = runtime.memory(Side::Device).expect("the base has been shared on the device");
    let buffer = runtime.buffer(base.storage(&state.key), Side::Device);
    // SAFETY: the buffer is new.
    runtime.timed_transfer(base.bytes, false, || memory.read(buffer, 0, unsafe { contents(&room) })).map(|()| room)
}

fn room_for(view: &View) -> Result<Buffer> {
    Buffer::host(view.base.bytes).ok_or_else(|| out_of_memory(view.base.dtype, &view.base.shape))
}

/// # Safety
/// It must be a host buffer that nothing else uses while the slice lives.
unsafe fn contents<'a>(buffer: &Buffer) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(buffer.host_ptr(), buffer.bytes()) }
}
