//! Memory for machine code. It is never writable and executable at once.

use memmap2::{Mmap, MmapMut};

/// Machine code that may be run for as long as this lives.
pub struct Executable(Mmap);

impl Executable {
    /// A copy of the code that starts on a page. `None` if the system refuses executable memory.
    pub fn new(code: &[u8]) -> Option<Executable> {
        let mut memory = MmapMut::map_anon(code.len()).ok()?;
        memory.copy_from_slice(code);
        memory.make_exec().ok().map(Executable)
    }

    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
}
