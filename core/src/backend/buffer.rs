//! A block of memory, on the host or on a device.

use std::any::Any;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::host::HostBlock;
use super::pool::free_all_idle;
use crate::array::Fence;

/// A block of memory, freed when dropped.
pub struct Buffer {
    address: *mut u8,
    bytes: usize,
    owner: Owner,
}

enum Owner {
    Host(HostBlock),
    Foreign { _keeper: Box<dyn Any + Send + Sync> },
    Device(Box<DeviceBlock>),
}

struct DeviceBlock {
    handle: Box<dyn Any + Send + Sync>,
    raw: Option<NonZeroUsize>,
    /// Those of the loans that have not ended.
    fences: Vec<Weak<dyn Fn() + Send + Sync>>,
    /// That of sharing which lasts as long as the base.
    lasting_fence: Option<Fence>,
    /// Where someone else's memory lies, and what keeps it. It is dropped after the handle.
    foreign: Option<(usize, Box<dyn Any + Send + Sync>)>,
}

// SAFETY: a buffer only names memory. Whoever reads or writes through the address answers for doing so in turn.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Host memory with arbitrary contents, or `None` if the system refuses it even once the pools have made room.
    #[inline]
    #[doc(hidden)]
    pub fn host(bytes: usize) -> Option<Buffer> {
        let (block, address) =
            HostBlock::allocate(bytes).or_else(|| free_all_idle().then(|| HostBlock::allocate(bytes))?)?;
        Some(Buffer { address, bytes, owner: Owner::Host(block) })
    }

    /// Device memory behind a handle that frees it when dropped.
    pub fn device(handle: impl Any + Send + Sync, bytes: usize) -> Buffer {
        let block =
            DeviceBlock { handle: Box::new(handle), raw: None, fences: Vec::new(), lasting_fence: None, foreign: None };
        Buffer { address: std::ptr::null_mut(), bytes, owner: Owner::Device(Box::new(block)) }
    }

    /// Tells a device buffer what its driver calls it, such as a `CUdeviceptr` or a `cl_mem`, for foreign code's use.
    pub fn with_raw(mut self, raw: usize) -> Buffer {
        if let Owner::Device(block) = &mut self.owner {
            block.raw = NonZeroUsize::new(raw);
        }
        self
    }

    /// Marks device memory as someone else's, valid while `keeper` lives. `place` is the raw name of the allocation
    /// that it is part of, plus its distance from the start of that.
    #[doc(hidden)]
    pub fn owned_elsewhere(mut self, place: usize, fence: Fence, keeper: Box<dyn Any + Send + Sync>) -> Buffer {
        if let Owner::Device(block) = &mut self.owner {
            (block.lasting_fence, block.foreign) = (Some(fence), Some((place, keeper)));
        }
        self
    }

    /// Host memory that someone else owns.
    ///
    /// # Safety
    /// It must stay valid for `bytes` while `keeper` lives, and be aligned for its elements.
    #[doc(hidden)]
    pub unsafe fn kept_by(address: *mut u8, bytes: usize, keeper: Box<dyn Any + Send + Sync>) -> Buffer {
        Buffer::foreign(address, bytes, keeper)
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

    /// The handle that was given to [`Buffer::device`], if it has this type. A backend asks for it each time that it
    /// uses the memory, so this first waits for whoever shares that.
    pub fn handle<T: Any>(&self) -> Option<&T> {
        let Owner::Device(block) = &self.owner else { return None };
        block.fences.iter().filter_map(Weak::upgrade).for_each(|fence| fence());
        block.lasting_fence.iter().for_each(|fence| fence());
        block.handle.downcast_ref()
    }

    /// What was given to [`Buffer::with_raw`], unless that was zero.
    pub fn raw(&self) -> Option<usize> {
        let Owner::Device(block) = &self.owner else { return None };
        block.raw.map(NonZeroUsize::get)
    }

    /// A range that meets that of any other buffer on the same device memory.
    pub(crate) fn place(&self) -> Range<usize> {
        let start = match &self.owner {
            Owner::Device(block) => block.foreign.as_ref().map(|(place, _)| *place).or(self.raw()).unwrap_or(0),
            _ => self.address.addr(),
        };
        start..start.saturating_add(self.bytes)
    }

    /// Has every use of device memory wait at the fence, until the caller drops that.
    pub(crate) fn add_fence(&mut self, fence: &Fence) {
        if let Owner::Device(block) = &mut self.owner {
            block.fences.retain(|fence| fence.strong_count() > 0);
            block.fences.push(Arc::downgrade(fence));
        }
    }

    /// Sets the fence that lasts as long as the base, and returns the one before.
    pub(crate) fn set_lasting_fence(&mut self, fence: Option<Fence>) -> Option<Fence> {
        let Owner::Device(block) = &mut self.owner else { return None };
        std::mem::replace(&mut block.lasting_fence, fence)
    }

    /// Makes a large host buffer zero without touching it, unless it is in memory anyway. Says whether it did.
    pub(crate) fn clear_if_unused(&self) -> bool {
        matches!(&self.owner, Owner::Host(block) if block.clear_if_unused(self.address, self.bytes))
    }

    /// Notes that the program may use little of a host buffer, which should then take little memory.
    #[inline]
    pub(crate) fn expect_sparse_use(&self) {
        if let Owner::Host(block) = &self.owner {
            block.expect_sparse_use();
        }
    }

    /// Whether the memory is someone else's, and so may end with an array's last element.
    #[inline]
    #[doc(hidden)]
    pub fn is_foreign(&self) -> bool {
        match &self.owner {
            Owner::Host(_) => false,
            Owner::Foreign { .. } => true,
            Owner::Device(block) => block.foreign.is_some(),
        }
    }
}
