//! Lending an array's memory to foreign code, on the host or on the device.

use std::sync::atomic::Ordering;

use super::{Export, Side};
use crate::array::{Base, Stale, View};
use crate::build::{Recorder, check_writable};
use crate::error::{Error, Result};
use crate::plan::{Ending, Goal};

/// Who can see a base. Its count of exports has three fields: the lower half for the host's copy, then a quarter each
/// for the readers and the writers of the device's.
#[derive(Clone, Copy)]
pub(super) struct Exposure(usize);

const DEVICE_READER: usize = 1 << (usize::BITS / 2);
const DEVICE_WRITER: usize = 1 << (usize::BITS / 4 * 3);
const MOST_DEVICE_LOANS: usize = DEVICE_WRITER / DEVICE_READER - 1;

impl Exposure {
    pub fn of(base: &Base) -> Exposure {
        Exposure(base.exports.load(Ordering::Acquire))
    }

    fn is_on_host(self) -> bool {
        !self.0.is_multiple_of(DEVICE_READER)
    }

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

/// An array's memory in foreign hands. While one lives, operations on its base have finished on the device when they
/// return. The holder must have finished its own work on the memory before each of them, and before dropping this.
pub struct Loan(Lent);

enum Lent {
    Host(Export),
    Device { view: View, raw: usize, weight: usize },
}

impl Loan {
    /// The address of the element at index zero, if the memory is the host's.
    pub fn on_host(&self) -> Option<*mut u8> {
        match &self.0 {
            Lent::Host(export) => Some(export.origin()),
            Lent::Device { .. } => None,
        }
    }

    /// What the driver calls the buffer, and the bytes from its start to the element at index zero, if the memory is
    /// the device's.
    pub fn on_device(&self) -> Option<(usize, usize)> {
        let Lent::Device { view, raw, .. } = &self.0 else { return None };
        Some((*raw, if view.size() == 0 { 0 } else { view.layout.offset as usize * view.dtype().size() }))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Lent::Device { view, weight, .. } = &self.0 {
            view.base.exports.fetch_sub(*weight, Ordering::Release);
        }
    }
}

impl Recorder<'_> {
    /// Computes the array, waits for the device, and lends the memory that the device works on. Unless `for_writing`,
    /// the holder must write to no part of the base.
    pub fn lend(&self, view: &View, for_writing: bool) -> Result<Loan> {
        let (runtime, base) = (self.runtime, &view.base);
        if runtime.memory(Side::Device).is_none() {
            return self.lend_on_host(view, for_writing);
        }
        self.check_loan(view, for_writing)?;
        if for_writing && let Some(observer) = runtime.observer.get() {
            observer.lent_on_device();
        }
        self.run_locked(|state, outcome| {
            let exposure = Exposure::of(base);
            if exposure.is_on_host() {
                return Err(lent_elsewhere("host", "device"));
            }
            if exposure.device_loans() == MOST_DEVICE_LOANS {
                return Err(Error::Value(format!("a base cannot be lent more than {MOST_DEVICE_LOANS} times at once")));
            }
            let goal = if for_writing { Goal::Claim(base) } else { Goal::Value(base) };
            runtime.flush(state, goal, Ending::Read, outcome);
            runtime.make_resident(state, base, Side::Device, false)?;
            let hidden = || Error::Device(format!("device '{}' does not lend its memory", runtime.device()));
            let raw = runtime.buffer(base.storage(&state.key), Side::Device).raw().ok_or_else(hidden)?;
            runtime.memory(Side::Device).map_or(Ok(()), |memory| memory.sync())?;
            if for_writing {
                base.note_write();
                base.storage_mut(&mut state.key).stale = Stale::Host;
            }
            let weight = if for_writing { DEVICE_WRITER } else { DEVICE_READER };
            base.exports.fetch_add(weight, Ordering::AcqRel);
            Ok(Loan(Lent::Device { view: view.clone(), raw, weight }))
        })
    }

    /// As [`Recorder::lend`], for the host's copy.
    pub fn lend_on_host(&self, view: &View, for_writing: bool) -> Result<Loan> {
        self.check_loan(view, for_writing)?;
        // The export comes first, so that no loan on the device can begin after the check.
        let export = self.export(view, for_writing)?;
        if Exposure::of(&view.base).is_on_device() {
            return Err(lent_elsewhere("device", "host"));
        }
        Ok(Loan(Lent::Host(export)))
    }

    fn check_loan(&self, view: &View, for_writing: bool) -> Result<()> {
        self.check_device(view)?;
        if for_writing { check_writable(view, "the array") } else { Ok(()) }
    }
}

fn lent_elsewhere(held: &str, wanted: &str) -> Error {
    Error::Value(format!("an array whose memory is shared on the {held} cannot be lent on the {wanted}"))
}
