//! What ndfuse needs of the operating system and of the processor's control registers, each in one place. It knows
//! nothing of arrays.

pub mod executable;
pub mod float;
pub mod library;
#[cfg(target_os = "linux")]
pub mod mapping;
#[cfg(target_os = "linux")]
pub mod pages;
pub mod process;
pub mod shared;

use std::sync::OnceLock;

/// The machine's memory and swap in bytes, or `usize::MAX` where that is not known.
pub fn physical_memory() -> usize {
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

/// How many processors this machine has, whichever of them this process may use.
pub fn processors() -> usize {
    // SAFETY: the call only reads a number.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).unwrap_or(1)
}
