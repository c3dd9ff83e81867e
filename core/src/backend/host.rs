//! Host memory from the system: the heap for small blocks, huge pages for large ones.

mod heap;

#[cfg(target_os = "linux")]
use ndfuse_os::{mapping, pages};

pub(super) enum HostBlock {
    Heap(heap::Block),
    #[cfg(target_os = "linux")]
    Mapped(mapping::Mapping),
}

impl HostBlock {
    /// A block, and the address at which its `bytes` usable bytes begin.
    #[inline]
    pub(super) fn allocate(bytes: usize) -> Option<(HostBlock, *mut u8)> {
        #[cfg(target_os = "linux")]
        if bytes >= mapping::HUGE_PAGE {
            return mapping::Mapping::new(bytes).map(|(mapping, address)| (HostBlock::Mapped(mapping), address));
        }
        heap::Block::new(bytes).map(|(block, address)| (HostBlock::Heap(block), address))
    }

    /// Has the system supply zeros as each page is first used, and says whether it will. Where the `bytes` from
    /// `address` seem to be in memory already, filling them is faster and takes no more.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn clear_if_unused(&self, address: *mut u8, bytes: usize) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            // SAFETY: the block is being given to an array whose contents are to be zeros.
            HostBlock::Mapped(mapping) => !pages::seem_resident(address, bytes) && unsafe { mapping.clear() },
            HostBlock::Heap(block) => block.clear_if_unused(),
        }
    }

    #[inline]
    pub(super) fn expect_sparse_use(&self) {
        #[cfg(target_os = "linux")]
        if let HostBlock::Mapped(mapping) = self {
            mapping.expect_sparse_use();
        }
    }
}
