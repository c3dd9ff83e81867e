//! An allocation, which is made when it is first needed.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use ndfuse_types::DType;

use super::Dims;
use super::layout::copy_dims;
use crate::backend::Buffer;
use crate::error::Error;
use crate::runtime::Runtime;

/// Proof of holding a runtime's lock. It opens the [`Storage`] of that runtime's bases, and is never used on others:
/// every entry point first checks that its views belong to the runtime.
pub(crate) struct Key(());

impl Key {
    /// # Safety
    /// A runtime makes one key, and keeps it under its lock.
    pub unsafe fn new() -> Key {
        Key(())
    }
}

/// Waits for the work that foreign code has queued on a device. A failure shows again in the device's next call.
pub type Fence = Arc<dyn Fn() + Send + Sync>;

/// Which of a base's two copies lacks writes that the other has.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Stale {
    #[default]
    Neither,
    Host,
    Device,
}

/// What is expected of a named base. It is a hint, which changes no result. One that is not `Kept` is *transient*.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlook {
    Kept,
    /// Its name goes after the present call, as that of a temporary argument does.
    Dropped,
    /// Likewise, but the call reads it in two flushes.
    ReadTwice,
}

#[derive(Default)]
pub(crate) struct Storage {
    pub host: Option<Buffer>,
    /// Only on a backend with memory of its own.
    pub device: Option<Box<Buffer>>,
    pub stale: Stale,
    /// How many single elements have been moved since the device last used the base.
    pub element_transfers: u16,
    /// How many operands of queued instructions read the base, and how many write it.
    pub readers: u32,
    pub writers: u32,
    /// Why the base has no value.
    pub failure: Option<Box<Error>>,
}

impl Storage {
    #[inline]
    pub fn is_allocated(&self) -> bool {
        self.host.is_some() || self.device.is_some()
    }

    /// Returns the buffers to the runtime's pools.
    #[inline]
    pub fn release(&mut self, runtime: &Runtime) {
        if let Some(buffer) = self.host.take().filter(|buffer| !buffer.is_foreign()) {
            runtime.host_pool.give_back(buffer);
        }
        if let Some(buffer) = self.device.take() {
            release_device_buffer(*buffer, runtime);
        }
    }
}

fn release_device_buffer(mut buffer: Buffer, runtime: &Runtime) {
    buffer.set_lasting_fence(None).inspect(|fence| fence());
    if !buffer.is_foreign() {
        runtime.device_pool.give_back(buffer);
    }
}

pub(crate) struct Base {
    pub runtime: &'static Runtime,
    /// The type and shape of the array that the base was made for.
    pub dtype: DType,
    pub shape: Dims<usize>,
    pub bytes: usize,
    /// How many outsiders can see the host copy.
    pub exports: AtomicUsize,
    /// How many libraries hold the host copy. Unlike outsiders, they run only when the caller lets them.
    pub holders: AtomicU32,
    /// Changes whenever a write to the base is recorded or made, and whenever it is exported.
    pub version: AtomicU64,
    /// The runtime made it in case it is needed, so it need not be computed if nothing reads it.
    pub is_optional: AtomicBool,
    /// The runtime wrote it in parts, as the result of `roll` or `concatenate`.
    pub is_assembled: AtomicBool,
    /// An [`Outlook`].
    outlook: AtomicU8,
    /// The serial number of the first instruction to be queued after it was made.
    pub born: u64,
    storage: UnsafeCell<Storage>,
}

// SAFETY: `storage` is reached only with the runtime's one `Key`, or through `&mut self`.
unsafe impl Sync for Base {}

impl Base {
    #[inline(always)]
    pub fn new(runtime: &'static Runtime, dtype: DType, shape: &[usize], bytes: usize, storage: Storage) -> Base {
        let (shape, exports) = (copy_dims(shape), AtomicUsize::new(0));
        let (version, is_optional) = (AtomicU64::new(0), AtomicBool::new(false));
        let (born, storage) = (runtime.queued.load(Ordering::Relaxed), UnsafeCell::new(storage));
        let (holders, is_assembled, outlook) = (AtomicU32::new(0), AtomicBool::new(false), AtomicU8::new(0));
        Base {
            runtime,
            dtype,
            shape,
            bytes,
            exports,
            holders,
            version,
            is_optional,
            is_assembled,
            outlook,
            born,
            storage,
        }
    }

    #[inline]
    pub fn storage<'a>(&'a self, _: &'a Key) -> &'a Storage {
        // SAFETY: the key is borrowed, so no `storage_mut` borrow can be alive.
        unsafe { &*self.storage.get() }
    }

    #[inline]
    pub fn storage_mut<'a>(&'a self, _: &'a mut Key) -> &'a mut Storage {
        // SAFETY: the key is borrowed uniquely, so no other borrow of any storage can be alive.
        unsafe { &mut *self.storage.get() }
    }

    /// Threads that write one base at once may count as one, which spares every write a locked instruction.
    #[inline]
    pub fn note_write(&self) {
        self.version.store(self.version.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    pub fn make_optional(&self) {
        self.is_optional.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn outlook(&self) -> Outlook {
        [Outlook::Kept, Outlook::Dropped, Outlook::ReadTwice][usize::from(self.outlook.load(Ordering::Relaxed))]
    }

    #[inline]
    pub fn set_outlook(&self, outlook: Outlook) {
        self.outlook.store(outlook as u8, Ordering::Relaxed);
    }

    /// Notes that the base is about to be counted or checked, and then used.
    #[inline]
    pub fn expect_second_read(&self) {
        if self.outlook() == Outlook::Dropped {
            self.set_outlook(Outlook::ReadTwice);
        }
    }

    /// Whether foreign code can see the memory, so that operations on it cannot wait.
    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.exports.load(Ordering::Acquire) != 0
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.holders.load(Ordering::Acquire) != 0
    }

    /// Whether foreign code may write the memory unseen, or have it under another base.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.is_exposed() || self.is_held()
    }
}

impl Drop for Base {
    #[inline]
    fn drop(&mut self) {
        self.storage.get_mut().release(self.runtime);
        self.runtime.announce_freed(self);
    }
}
