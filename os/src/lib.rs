//! What ndfuse needs of the operating system and of the processor's control registers, each in one place. It knows
//! nothing of arrays.

#[cfg(target_env = "msvc")]
mod c_math;
pub mod executable;
pub mod float;
pub mod library;
#[cfg(target_os = "linux")]
pub mod mapping;
#[cfg(target_os = "linux")]
pub mod pages;
pub mod process;
pub mod sampling;
pub mod shared;
pub mod signals;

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
    #[cfg(unix)]
    // SAFETY: the call only reads a number.
    return usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).unwrap_or(1);
    // Windows counts them all, whatever the process's affinity.
    #[cfg(not(unix))]
    return std::thread::available_parallelism().map_or(1, usize::from);
}
