//! Large blocks of host memory, mapped so that the system can give them huge pages.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::pages;

pub const HUGE_PAGE: usize = 2 << 20;

/// A huge page fills several times faster than small ones, but one element that is written takes all of it. So only
/// this many blocks that may be little used start with one at a time, which bounds the waste at 64 MiB.
const MOST_FAVOURED: usize = 32;
static FAVOURED: AtomicUsize = AtomicUsize::new(0);

/// A private anonymous mapping that starts on a huge page.
pub struct Mapping {
    start: *mut libc::c_void,
    length: usize,
    /// Whether it counts in [`FAVOURED`]. That is decided when sparse use is first expected.
    is_favoured: OnceLock<bool>,
}

/// Blocks start at different distances into their first page. Otherwise element `i` of every array would fall in
/// the same cache set, and a loop over many arrays would evict its own lines.
fn stagger() -> usize {
    static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
    MAPPINGS.fetch_add(1, Relaxed) % 16 * (4096 + 320)
}

impl Mapping {
    /// A mapping, and the address at which its `bytes` usable bytes begin.
    pub fn new(bytes: usize) -> Option<(Mapping, *mut u8)> {
        let skip = stagger();
        let length = bytes.checked_add(skip)?.checked_next_multiple_of(pages::size())?;
        let padded = length.checked_add(HUGE_PAGE)?;
        let (access, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping at an address of the system's choice touches no existing memory.
        let whole = unsafe { libc::mmap(std::ptr::null_mut(), padded, access, private, -1, 0) };
        if whole == libc::MAP_FAILED {
            return None;
        }
        let lead = whole.addr().next_multiple_of(HUGE_PAGE) - whole.addr();
        let start = whole.wrapping_byte_add(lead);
        // The padding goes back, since limits on address space and on data count it though it is never touched.
        // SAFETY: the three ranges are whole pages of the new mapping. A call that is refused does no harm.
        unsafe {
            if lead > 0 {
                libc::munmap(whole, lead);
            }
            libc::munmap(start.wrapping_byte_add(length), HUGE_PAGE - lead);
            libc::madvise(start, length, libc::MADV_HUGEPAGE);
        }
        Some((Mapping { start, length, is_favoured: OnceLock::new() }, start.cast::<u8>().wrapping_add(skip)))
    }

    /// Gives up the contents, so that the system supplies zeros as each page is first used. Says whether it will.
    ///
    /// # Safety
    /// Nothing may be using the contents.
    pub unsafe fn clear(&self) -> bool {
        self.expect_sparse_use();
        // SAFETY: this is the whole of a private anonymous mapping, whose contents its owner gives up.
        unsafe { pages::clear(self.start.cast(), self.length) }
    }

    /// Unless the block can be favoured, it gets huge pages only where NumPy's arrays do: not at its start, and not at
    /// all below 4 MiB. The rest keeps them, so a large block still fills fast.
    pub fn expect_sparse_use(&self) {
        self.is_favoured.get_or_init(|| {
            let admit = |count| (count < MOST_FAVOURED).then_some(count + 1);
            let is_favoured = FAVOURED.fetch_update(Relaxed, Relaxed, admit).is_ok();
            if !is_favoured {
                // The length includes the stagger and the pool's spare room.
                let small = if self.length < 2 * HUGE_PAGE + HUGE_PAGE / 16 { self.length } else { HUGE_PAGE };
                // SAFETY: the range lies in the mapping, and the advice changes no contents.
                unsafe { libc::madvise(self.start, small, libc::MADV_NOHUGEPAGE) };
            }
            is_favoured
        });
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.is_favoured.get() == Some(&true) {
            FAVOURED.fetch_sub(1, Relaxed);
        }
        // SAFETY: this is the whole of the mapping, which is dropped once.
        unsafe { libc::munmap(self.start, self.length) };
    }
}
