//! Lending an array's memory to foreign code, on the host or on the device.

mod mirror;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::execute::Outcome;
use super::{Export, Runtime, Side, State};
use crate::array::{Base, Fence, Stale, View};
use crate::error::{Error, Result};
use crate::plan::{FusionBreak, Goal};
use crate::record::{Recorder, check_writable};
use mirror::Mirror;

/// Who can see a base. Its count of exports has three fields: the lower half for the host's copy, then a quarter each
/// for the readers and the writers of the device's.
#[derive(Clone, Copy)]
pub(super) struct Exposure(usize);

const DEVICE_READER: usize = 1 << (usize::BITS / 2);
pub(super) const DEVICE_WRITER: usize = 1 << (usize::BITS / 4 * 3);
const MOST_DEVICE_LOANS: usize = DEVICE_WRITER / DEVICE_READER - 1;

impl Exposure {
    #[inline]
    pub fn of(base: &Base) -> Exposure {
        Exposure(base.exports.load(Ordering::Acquire))
    }

    fn is_on_host(self) -> bool {
        !self.0.is_multiple_of(DEVICE_READER)
    }

    #[inline]
    pub fn is_on_device(self) -> bool {
        self.0 >= DEVICE_READER
    }

    pub fn is_written_on_device(self) -> bool {
        self.0 >= DEVICE_WRITER
    }

    fn device_loans(self) -> usize {
        self.0 / DEVICE_WRITER + self.0 % DEVICE_WRITER / DEVICE_READER
    }
}

impl View {
    /// Whether foreign code can see the host's copy of the base.
    pub fn is_shared_on_host(&self) -> bool {
        Exposure::of(&self.base).is_on_host()
    }

    /// Whether foreign code can see the base in the device's own memory.
    #[inline]
    pub fn is_shared_on_device(&self) -> bool {
        Exposure::of(&self.base).is_on_device()
    }
}

/// An array's memory in foreign hands. While one lives, operations on its base have finished on the device when they
/// return. Unless it has a fence, the holder must have finished its own work on the memory before each of them, and
/// before dropping this.
pub struct Loan(Lent);

enum Lent {
    Host(Export),
    Device { view: View, raw: usize, weight: usize, fence: Option<Fence> },
    Mirrored { view: View, mirror: Arc<Mirror> },
}

impl Loan {
    pub fn view(&self) -> &View {
        match &self.0 {
            Lent::Host(export) => export.view(),
            Lent::Device { view, .. } | Lent::Mirrored { view, .. } => view,
        }
    }

    /// The address of the element at index zero, if the memory is the host's.
    pub fn on_host(&self) -> Option<*mut u8> {
        match &self.0 {
            Lent::Host(export) => Some(export.origin()),
            Lent::Mirrored { view, mirror } => Some(mirror.start().wrapping_add(byte_offset(view))),
            Lent::Device { .. } => None,
        }
    }

    /// What the driver calls the buffer, and the bytes from its start to the element at index zero, if the memory is
    /// the device's.
    pub fn on_device(&self) -> Option<(usize, usize)> {
        let Lent::Device { view, raw, .. } = &self.0 else { return None };
        Some((*raw, byte_offset(view)))
    }
}

fn byte_offset(view: &View) -> usize {
    if view.size() == 0 { 0 } else { view.layout.offset as usize * view.dtype().size() }
}

impl Drop for Loan {
    fn drop(&mut self) {
        match &self.0 {
            Lent::Host(_) => {}
            Lent::Device { view, weight, fence, .. } => {
                fence.iter().for_each(|fence| fence());
                view.base.exports.fetch_sub(*weight, Ordering::Release);
            }
            Lent::Mirrored { view, mirror } if view.writable => mirror.write_back_or_poison(),
            Lent::Mirrored { .. } => {}
        }
    }
}

impl Recorder<'_> {
    /// Computes the array, waits for the device, and lends the memory that the device works on. Unless `for_writing`,
    /// the holder must write to no part of the base.
    pub fn lend(&self, view: &View, for_writing: bool) -> Result<Loan> {
        self.lend_behind(view, for_writing, None)
    }

    /// As [`Recorder::lend`]. Each use of the device's memory, and the end of the loan, waits at the fence.
    pub fn lend_behind(&self, view: &View, for_writing: bool, fence: Option<Fence>) -> Result<Loan> {
        let (runtime, base) = (self.runtime, &view.base);
        if runtime.memory(Side::Device).is_none() {
            return self.lend_on_host(view, for_writing);
        }
        self.check_loan(view, for_writing)?;
        self.announce_device_loan(for_writing);
        self.run_locked(|state, outcome| {
            let raw = runtime.prepare_device_loan(state, base, for_writing, outcome)?;
            if let (Some(buffer), Some(fence)) = (&mut base.storage_mut(&mut state.key).device, &fence) {
                buffer.add_fence(fence);
            }
            let weight = if for_writing { DEVICE_WRITER } else { DEVICE_READER };
            base.exports.fetch_add(weight, Ordering::AcqRel);
            Ok(Loan(Lent::Device { view: view.clone(), raw, weight, fence: fence.clone() }))
        })
    }

    /// Lends the device's own memory for as long as the base lives, to those who keep only the address. Returns what
    /// [`Loan::on_device`] would.
    pub fn lend_for_good(&self, view: &View, fence: Fence) -> Result<(usize, usize)> {
        let (runtime, base) = (self.runtime, &view.base);
        self.check_device(view)?;
        self.announce_device_loan(true);
        self.run_locked(|state, outcome| {
            let raw = runtime.prepare_device_loan(state, base, true, outcome)?;
            let buffer = base.storage_mut(&mut state.key).device.as_mut().expect("the base was made resident");
            if buffer.set_lasting_fence(Some(fence.clone())).is_none() {
                base.exports.fetch_add(DEVICE_WRITER, Ordering::AcqRel);
            }
            Ok((raw, byte_offset(view)))
        })
    }

    /// As [`Recorder::lend`], for the host's copy.
    pub fn lend_on_host(&self, view: &View, for_writing: bool) -> Result<Loan> {
        self.check_loan(view, for_writing)?;
        // The export comes first, so that no loan on the device can begin after the check.
        let export = self.export(view, for_writing)?;
        if view.is_shared_on_device() {
            return Err(lent_elsewhere("device", "host"));
        }
        Ok(Loan(Lent::Host(export)))
    }

    /// Host memory with the array's values, which may be written if the view may. If the base is shared on the device
    /// this is a copy, and what has been changed in it is written back when the loan ends, which takes the lock.
    #[inline]
    pub fn visit(&self, view: &View) -> Result<Loan> {
        if !view.is_shared_on_device() {
            let export = self.export(view, view.writable)?;
            if !view.is_shared_on_device() {
                return Ok(Loan(Lent::Host(export)));
            }
        }
        self.check_device(view)?;
        Ok(Loan(Lent::Mirrored { mirror: Mirror::of(*self, view)?, view: view.clone() }))
    }

    fn check_loan(&self, view: &View, for_writing: bool) -> Result<()> {
        self.check_device(view)?;
        if for_writing { check_writable(view, "the array") } else { Ok(()) }
    }

    pub(super) fn announce_device_loan(&self, for_writing: bool) {
        if for_writing && let Some(observer) = self.runtime.observer.get() {
            observer.lent_on_device();
        }
    }
}

impl Runtime {
    /// Leaves the base's value in the device's memory with no work pending, and returns what the driver calls that.
    pub(super) fn prepare_device_loan(
        &self,
        state: &mut State,
        base: &Base,
        for_writing: bool,
        outcome: &mut Outcome,
    ) -> Result<usize> {
        let exposure = Exposure::of(base);
        if exposure.is_on_host() {
            return Err(lent_elsewhere("host", "device"));
        }
        if exposure.device_loans() == MOST_DEVICE_LOANS {
            return Err(Error::Value(format!("a base cannot be lent more than {MOST_DEVICE_LOANS} times at once")));
        }
        let goal = if for_writing { Goal::Claim(base) } else { Goal::Value(base) };
        self.flush(state, goal, FusionBreak::Read, outcome);
        self.make_resident(state, base, Side::Device, false)?;
        let hidden = || Error::Device(format!("device '{}' does not lend its memory", self.device()));
        let raw = self.buffer(base.storage(&state.key), Side::Device).raw().ok_or_else(hidden)?;
        self.memory(Side::Device).map_or(Ok(()), |memory| memory.sync())?;
        if for_writing {
            base.note_write();
            base.storage_mut(&mut state.key).stale = Stale::Host;
        }
        Ok(raw)
    }
}

fn lent_elsewhere(held: &str, wanted: &str) -> Error {
    Error::Value(format!("an array whose memory is shared on the {held} cannot be lent on the {wanted}"))
}
