//! Blocks of host memory from the allocator.

use std::alloc::{Layout, alloc, dealloc};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Blocks from this size on start at a cache line. Smaller ones take the allocator's faster, 16-byte path.
const LINE_ALIGNED_FROM: usize = 4096;
/// From this size on, NumPy's zeros take no memory until they are used.
const CLEARED_FROM: usize = 128 << 10;

pub(in crate::backend) struct Block {
    start: *mut u8,
    length: usize,
    /// It was found to be in memory, so a loop that reuses it need not ask the system again.
    is_resident: AtomicBool,
}

#[inline]
fn layout(length: usize) -> Option<Layout> {
    Layout::from_size_align(length, if length < LINE_ALIGNED_FROM { 16 } else { 64 }).ok()
}

impl Block {
    /// A block of at least `bytes`, and its address.
    #[inline]
    pub(super) fn new(bytes: usize) -> Option<(Block, *mut u8)> {
        let length = bytes.max(16);
        // SAFETY: the layout's size is not zero.
        let start = unsafe { alloc(layout(length)?) };
        (!start.is_null()).then(|| (Block { start, length, is_resident: AtomicBool::new(false) }, start))
    }

    /// Makes a large block that is not in memory hold zeros, with only its two ends touched. Says whether it did.
    pub(super) fn clear_if_unused(&self) -> bool {
        if self.length < CLEARED_FROM || self.is_resident.load(Relaxed) {
            return false;
        }
        #[cfg(target_os = "linux")]
        if !super::pages::seem_resident(self.start, self.length) {
            // SAFETY: the range is this block's, whose owner gives up the contents. A heap is private and anonymous.
            return unsafe { super::pages::clear(self.start, self.length) };
        }
        self.is_resident.store(true, Relaxed);
        false
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if let Some(layout) = layout(self.length) {
            // SAFETY: `new` got this address with this layout, and the block is dropped once.
            unsafe { dealloc(self.start, layout) }
        }
    }
}
