//! A block of memory, on the host or on a device.

use std::any::Any;
use std::num::NonZeroUsize;

use super::host::HostBlock;

/// A block of memory, freed when dropped.
pub struct Buffer {
    address: *mut u8,
    bytes: usize,
    owner: Owner,
}

enum Owner {
    Host { _block: HostBlock },
    Foreign { _keeper: Box<dyn Any + Send + Sync> },
    Device { handle: Box<dyn Any + Send + Sync>, raw: Option<NonZeroUsize> },
}

// SAFETY: a buffer only names memory. Whoever reads or writes through the address answers for doing so in turn.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Host memory with arbitrary contents, or `None` if the system refuses it.
    #[inline]
    pub fn host(bytes: usize) -> Option<Buffer> {
        let (block, address) = HostBlock::allocate(bytes)?;
        Some(Buffer { address, bytes, owner: Owner::Host { _block: block } })
    }

    /// Device memory behind a handle that frees it when dropped.
    pub fn device(handle: impl Any + Send + Sync, bytes: usize) -> Buffer {
        Buffer { address: std::ptr::null_mut(), bytes, owner: Owner::Device { handle: Box::new(handle), raw: None } }
    }

    /// Tells a device buffer what its driver calls it, such as a `CUdeviceptr` or a `cl_mem`, for foreign code's use.
    pub fn with_raw(mut self, raw: usize) -> Buffer {
        if let Owner::Device { raw: slot, .. } = &mut self.owner {
            *slot = NonZeroUsize::new(raw);
        }
        self
    }

    /// Host memory that stays valid as long as `keeper` lives.
    pub(crate) fn foreign(address: *mut u8, bytes: usize, keeper: Box<dyn Any + Send + Sync>) -> Buffer {
        Buffer { address, bytes, owner: Owner::Foreign { _keeper: keeper } }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The start of a host buffer, aligned for its elements. It is null for device memory.
    #[inline]
    pub fn host_ptr(&self) -> *mut u8 {
        self.address
    }

    /// The handle that was given to [`Buffer::device`], if it has this type.
    pub fn handle<T: Any>(&self) -> Option<&T> {
        match &self.owner {
            Owner::Device { handle, .. } => handle.downcast_ref(),
            _ => None,
        }
    }

    /// What was given to [`Buffer::with_raw`], unless that was zero.
    pub fn raw(&self) -> Option<usize> {
        match self.owner {
            Owner::Device { raw, .. } => raw.map(NonZeroUsize::get),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn is_foreign(&self) -> bool {
        matches!(self.owner, Owner::Foreign { .. })
    }
}
