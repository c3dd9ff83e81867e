//! The host's copy of a base that is shared on the device.
//!
//! Foreign code may write either copy, and tells nobody. So a second copy remembers what the host was given, and only
//! the elements that differ from it are written back.

use std::panic::Location;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::array::View;
use crate::backend::Buffer;
use crate::build::Recorder;
use crate::error::Result;
use crate::plan::{Ending, Goal};
use crate::runtime::{Side, out_of_memory};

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
        let mirror = Arc::new(Mirror { view: view.clone(), copy: room_for(view)?, given: room_for(view)? });
        mirror.refresh(on)?;
        let mut mirrors = mirrors();
        mirrors.retain(|mirror| mirror.strong_count() > 0);
        mirrors.push(Arc::downgrade(&mirror));
        Ok(mirror)
    }

    pub fn start(&self) -> *mut u8 {
        self.copy.host_ptr()
    }

    fn refresh(&self, on: Recorder<'_>) -> Result<()> {
        let (runtime, base) = (on.runtime, &self.view.base);
        on.run_locked(|state, outcome| {
            runtime.flush(state, Goal::Value(base), Ending::Read, outcome);
            runtime.make_resident(state, base, Side::Device, false)?;
            // SAFETY: both buffers hold the base's bytes, and the lock keeps other threads from `given`.
            let [given, copy] = [&self.given, &self.copy].map(|buffer| unsafe { contents(buffer) });
            state.stats.transfers += 1;
            let memory = runtime.memory(Side::Device).expect("the base is shared on the device");
            memory.read(runtime.buffer(base.storage(&state.key), Side::Device), 0, given)?;
            copy.copy_from_slice(given);
            Ok(())
        })
    }

    fn write_back(&self, on: Recorder<'_>) -> Result<()> {
        let (runtime, base) = (on.runtime, &self.view.base);
        on.run_locked(|state, outcome| {
            // SAFETY: as in `refresh`.
            let [given, copy] = [&self.given, &self.copy].map(|buffer| unsafe { contents(buffer) });
            if given == copy {
                return Ok(());
            }
            let size = base.dtype.size();
            let differences = || given.chunks(size).zip(copy.chunks(size)).map(|(old, new)| old != new);
            let first = differences().position(|differs| differs).unwrap_or(0);
            let last = differences().rposition(|differs| differs).unwrap_or(0);
            let changed = first * size..base.bytes.min((last + 1) * size);

            runtime.flush(state, Goal::Claim(base), Ending::Read, outcome);
            runtime.make_resident(state, base, Side::Device, false)?;
            state.stats.transfers += 2;
            let memory = runtime.memory(Side::Device).expect("the base has been shared on the device");
            let (device, room) = (runtime.buffer(base.storage(&state.key), Side::Device), room_for(&self.view)?);
            // SAFETY: the buffer is new, and holds the base's bytes.
            let merged = &mut unsafe { contents(&room) }[changed.clone()];
            memory.read(device, changed.start, merged)?;
            let versions = given[changed.clone()].chunks(size).zip(copy[changed.clone()].chunks(size));
            for (element, (old, new)) in merged.chunks_mut(size).zip(versions) {
                if old != new {
                    element.copy_from_slice(new);
                }
            }
            memory.write(device, changed.start, merged)?;
            given[changed.clone()].copy_from_slice(&copy[changed]);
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

fn room_for(view: &View) -> Result<Buffer> {
    Buffer::host(view.base.bytes).ok_or_else(|| out_of_memory(view.base.dtype, &view.base.shape))
}

/// # Safety
/// It must be a host buffer that nothing else uses while the slice lives.
unsafe fn contents<'a>(buffer: &Buffer) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(buffer.host_ptr(), buffer.bytes()) }
}
