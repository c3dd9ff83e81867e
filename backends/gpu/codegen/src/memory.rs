//! Device memory as the runtime's buffers, and the scratch memory of launches.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use ndfuse_core::Result;
use ndfuse_core::backend::Buffer;
use ndfuse_core::backend::pool::{self, Pool, making_room};

use crate::driver::Driver;
use crate::launch::PACK_BYTES;
use crate::process::Owned;

/// A new buffer, whose memory ends on a pack.
pub(crate) fn allocate<D: Driver>(driver: &D, bytes: usize) -> Result<Buffer> {
    let memory = making_room(|| driver.alloc(bytes.max(1).next_multiple_of(PACK_BYTES)))?;
    let raw = driver.raw(&memory);
    Ok(Buffer::device(Owned::new(memory), bytes).with_raw(raw))
}

/// Memory for what passes between launches. The queue is in order, so the pool may hand it out again while they wait.
pub(crate) struct Scratch<D>(pool::Scratch, PhantomData<D>);

impl<D: Driver> Scratch<D> {
    /// The pool holds only what [`allocate`] made with this driver.
    pub fn take(pool: &Arc<Pool>, driver: &D, bytes: usize) -> Result<Scratch<D>> {
        pool::Scratch::take(pool, bytes, &|bytes| allocate(driver, bytes)).map(|taken| Scratch(taken, PhantomData))
    }
}

impl<D: Driver> Deref for Scratch<D> {
    type Target = D::Memory;

    fn deref(&self) -> &D::Memory {
        self.0.handle::<Owned<D::Memory>>().expect("the pool holds only this driver's memory")
    }
}
