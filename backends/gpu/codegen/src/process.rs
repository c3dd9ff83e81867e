//! Keeps a forked child away from its parent's driver, whose threads and device handles it does not inherit.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use ndfuse_core::{Error, Result};

/// The process that started a driver, by the count of forks that led to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    pub fn current() -> Process {
        Process(ndfuse_os::process::forks())
    }

    /// Fails in any other process.
    pub fn check(self) -> Result<()> {
        if self == Process::current() {
            return Ok(());
        }
        let advice = "start worker processes with 'spawn', or fork before the first use of the device";
        Err(Error::Device(format!("the device's driver was started before this process was forked: {advice}")))
    }
}

/// A driver's object, which is dropped only in the process that made it.
pub(crate) struct Owned<T> {
    object: ManuallyDrop<T>,
    owner: Process,
}

impl<T> Owned<T> {
    pub fn new(object: T) -> Owned<T> {
        Owned { object: ManuallyDrop::new(object), owner: Process::current() }
    }

    /// The object, if this process may use it.
    pub fn get(&self) -> Result<&T> {
        self.owner.check().map(|()| &*self.object)
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.owner == Process::current() {
            // SAFETY: this is the only place that drops the object, and nothing uses it afterwards.
            unsafe { ManuallyDrop::drop(&mut self.object) }
        }
    }
}
