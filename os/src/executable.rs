//! Memory for machine code. No thread can both write and run it.

use std::io;

/// Machine code that may be run for as long as this lives.
pub struct Executable(system::Memory);

impl Executable {
    /// A copy of the code that starts on a page. It fails if the system refuses executable memory.
    pub fn new(code: &[u8]) -> io::Result<Executable> {
        system::copy(code).map(Executable)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
}

#[cfg(not(all(target_os = "macos", target_arch = "aarch64")))]
mod system {
    pub type Memory = memmap2::Mmap;

    pub fn copy(code: &[u8]) -> std::io::Result<Memory> {
        let mut memory = memmap2::MmapMut::map_anon(code.len())?;
        memory.copy_from_slice(code);
        // ARM's instruction cache does not follow writes.
        #[cfg(target_arch = "aarch64")]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            // SAFETY: the range is the mapping.
            unsafe { __clear_cache(memory.as_ptr_range().start, memory.as_ptr_range().end) };
        }
        memory.make_exec()
    }
}

/// Apple's processors run unsigned code from mappings made with `MAP_JIT`, which each thread may either write or run.
/// A hardened program without the entitlement for that is refused the mapping, where any other way would get it killed.
#[cfg(all(target_os = "macos", target_arch = "aarch64"))]
mod system {
    use std::ffi::c_void;

    unsafe extern "C" {
        fn sys_icache_invalidate(start: *mut c_void, length: usize);
    }

    pub struct Memory(&'static [u8]);

    pub fn copy(code: &[u8]) -> std::io::Result<Memory> {
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT;
        // SAFETY: the mapping is new and holds the code. This thread runs no emitted code while it may write.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), code.len(), access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return Err(std::io::Error::last_os_error());
            }
            libc::pthread_jit_write_protect_np(0);
            start.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len());
            libc::pthread_jit_write_protect_np(1);
            sys_icache_invalidate(start, code.len());
            Ok(Memory(std::slice::from_raw_parts(start.cast(), code.len())))
        }
    }

    impl std::ops::Deref for Memory {
        type Target = [u8];

        #[inline]
        fn deref(&self) -> &[u8] {
            self.0
        }
    }

    impl Drop for Memory {
        fn drop(&mut self) {
            // SAFETY: this is the whole mapping, and no borrow of it outlives `self`.
            unsafe { libc::munmap(self.0.as_ptr().cast_mut().cast(), self.0.len()) };
        }
    }
}
