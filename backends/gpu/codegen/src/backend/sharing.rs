//! Device memory that is shared with other code.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use ndfuse_core::Result;
use ndfuse_core::array::Fence;
use ndfuse_core::backend::Buffer;

use super::Gpu;
use crate::driver::Driver;
use crate::process::Owned;

/// The boundary on which kernels need memory to start. They touch nothing before an array's lowest element.
pub const ALIGNMENT: usize = crate::launch::PACK_BYTES;

/// A driver that can work on memory that it did not allocate.
pub trait Shares: Driver {
    /// Memory that takes in `span`, in bytes from what the programming interface calls `raw`, and is never freed.
    ///
    /// # Safety
    /// `raw` must be of the kind that [`Driver::raw`] gives, and valid while the memory is used.
    unsafe fn adopt(&self, raw: usize, span: Range<isize>) -> Result<Adopted<Self::Memory>>;

    /// Waits for the work in `queue`, or in all queues if the interface can. Zero is none.
    ///
    /// # Safety
    /// `queue` must be zero or one of the interface's queues.
    unsafe fn fence(&self, queue: usize) -> Result<Fence>;
}

pub struct Adopted<M> {
    /// It starts on a multiple of [`ALIGNMENT`], and ends with the span.
    pub memory: M,
    /// The bytes from its start to `raw`.
    pub lead: isize,
    /// As for [`Buffer::owned_elsewhere`].
    pub place: usize,
    pub writable: bool,
}

impl<D: Shares> Gpu<D> {
    /// The driver, if this process may use it.
    pub fn shared_driver(&self) -> Result<&D> {
        self.driver.get()
    }

    /// As [`Shares::fence`]. It does nothing in a forked child.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn fence(&self, queue: usize) -> Result<Fence> {
        // SAFETY: the caller's promise is passed on.
        let fence = Owned::new(unsafe { self.driver.get()?.fence(queue) }?);
        Ok(Arc::new(move || _ = fence.get().map(|wait| wait())))
    }

    /// As [`Shares::adopt`], as a buffer that holds `keeper` and waits for `queue` before each use.
    ///
    /// # Safety
    /// As for both methods of [`Shares`]. The memory must be valid while `keeper` lives.
    pub unsafe fn adopt(
        &self,
        raw: usize,
        span: Range<isize>,
        queue: usize,
        keeper: Box<dyn Any + Send + Sync>,
    ) -> Result<Adopted<Buffer>> {
        // SAFETY: the caller's promises are passed on.
        let (adopted, fence) = unsafe { (self.driver.get()?.adopt(raw, span.clone())?, self.fence(queue)?) };
        let Adopted { memory, lead, place, writable } = adopted;
        let start = self.driver.raw(&memory);
        let buffer = Buffer::device(Owned::new(memory), (lead + span.end) as usize).with_raw(start);
        Ok(Adopted { memory: buffer.owned_elsewhere(place, fence, keeper), lead, place, writable })
    }
}
