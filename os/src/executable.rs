//! Memory for machine code. It is never writable and executable at once.

use std::io;

use memmap2::{Mmap, MmapMut};

/// Machine code that may be run for as long as this lives.
pub struct Executable(Mmap);

impl Executable {
    /// A copy of the code that starts on a page. It fails if the system refuses executable memory.
    pub fn new(code: &[u8]) -> io::Result<Executable> {
        let mut memory = MmapMut::map_anon(code.len())?;
        memory.copy_from_slice(code);
        #[cfg(target_arch = "aarch64")]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            // SAFETY: the range is the mapping.
            unsafe { __clear_cache(memory.as_ptr_range().start, memory.as_ptr_range().end) };
        }
        memory.make_exec().map(Executable)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
}
