//! Host memory from the system: the heap for small blocks, huge pages for large ones.

use std::alloc::{Layout, alloc, dealloc};
use std::sync::OnceLock;

/// Blocks from this size on start at a cache line. Smaller ones take the allocator's faster, 16-byte path.
const LINE_ALIGNED_FROM: usize = 4096;

pub(super) enum HostBlock {
    Heap(*mut u8, Layout),
    #[cfg(target_os = "linux")]
    Mapped(*mut libc::c_void, usize),
}

impl HostBlock {
    /// A block, and the address at which its `bytes` usable bytes begin.
    #[inline]
    pub(super) fn allocate(bytes: usize) -> Option<(HostBlock, *mut u8)> {
        #[cfg(target_os = "linux")]
        if bytes >= huge::PAGE {
            return huge::map(bytes);
        }
        let layout = Layout::from_size_align(bytes.max(16), if bytes < LINE_ALIGNED_FROM { 16 } else { 64 }).ok()?;
        // SAFETY: the layout's size is not zero.
        let address = unsafe { alloc(layout) };
        (!address.is_null()).then(|| (HostBlock::Heap(address, layout), address))
    }

    /// Has the system supply zeros as each page is first used, and says whether it will. Where the `bytes` from
    /// `address` seem to be in memory already, filling them is faster and takes no more.
    pub(super) fn clear_if_unused(&self, address: *mut u8, bytes: usize) -> bool {
        match *self {
            #[cfg(target_os = "linux")]
            HostBlock::Mapped(start, length) => {
                ![bytes / 3, bytes / 3 * 2, bytes - 1].iter().all(|&at| huge::is_resident(address.wrapping_add(at)))
                    // SAFETY: this is the whole of a private anonymous mapping, whose contents its owner gives up.
                    && unsafe { libc::madvise(start, length, libc::MADV_DONTNEED) } == 0
            }
            _ => false,
        }
    }
}

impl Drop for HostBlock {
    #[inline]
    fn drop(&mut self) {
        match *self {
            // SAFETY: `allocate` got this address with this layout, and the block is dropped once.
            HostBlock::Heap(address, layout) => unsafe { dealloc(address, layout) },
            #[cfg(target_os = "linux")]
            // SAFETY: this is the whole of a mapping that `huge::map` made, and the block is dropped once.
            HostBlock::Mapped(address, length) => _ = unsafe { libc::munmap(address, length) },
        }
    }
}

#[cfg(target_os = "linux")]
mod huge {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::HostBlock;

    pub const PAGE: usize = 2 << 20;

    /// Blocks start at different distances into their first page. Otherwise element `i` of every array would fall in
    /// the same cache set, and a loop over many arrays would evict its own lines.
    fn stagger() -> usize {
        static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
        MAPPINGS.fetch_add(1, Ordering::Relaxed) % 16 * (4096 + 320)
    }

    pub fn is_resident(address: *mut u8) -> bool {
        let mut answer = 0;
        // SAFETY: the call only looks, and writes one byte for the one page that it is asked about.
        unsafe {
            let page = address.wrapping_sub(address.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize);
            libc::mincore(page.cast(), 1, &mut answer) == 0 && answer & 1 != 0
        }
    }

    pub fn map(bytes: usize) -> Option<(HostBlock, *mut u8)> {
        let skip = stagger();
        let length = bytes.checked_add(skip + PAGE)?;
        let (access, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping at an address of the system's choice touches no existing memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), length, access, private, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        let aligned = start.cast::<u8>().wrapping_add(start.addr().next_multiple_of(PAGE) - start.addr());
        // SAFETY: the range lies in the mapping, which has a page to spare. The advice may be refused harmlessly.
        unsafe { libc::madvise(aligned.cast(), skip + bytes, libc::MADV_HUGEPAGE) };
        Some((HostBlock::Mapped(start, length), aligned.wrapping_add(skip)))
    }
}

/// The machine's memory and swap in bytes, or `usize::MAX` where that is not known.
pub(crate) fn physical_memory() -> usize {
    static BYTES: OnceLock<usize> = OnceLock::new();
    *BYTES.get_or_init(|| {
        #[cfg(target_os = "linux")]
        // SAFETY: the struct is plain integers, and `sysinfo` writes only to it.
        unsafe {
            let mut info: libc::sysinfo = std::mem::zeroed();
            if libc::sysinfo(&mut info) == 0 {
                return (info.totalram as usize + info.totalswap as usize).saturating_mul(info.mem_unit as usize);
            }
        }
        usize::MAX
    })
}
