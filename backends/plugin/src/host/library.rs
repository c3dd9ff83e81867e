//! From a file to the table that its entry symbol returns.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use libloading::Library;
use ndfuse_core::Result;

use super::refuse;
use crate::abi;

/// A library without our symbol is searched for those of versions up to this, for the sake of the error.
const LAST_VERSION_SOUGHT: u32 = 9;

pub fn symbol(version: u32) -> String {
    format!("ndfuse_plugin_v{version}")
}

pub fn wrong_version(version: u32) -> String {
    format!("is for version {version} of the plugin interface, and this ndfuse has version {}", abi::VERSION)
}

/// # Safety
/// The library's code is run, and its entry symbol must be the function of the header.
pub unsafe fn entry(path: &Path) -> Result<*const abi::Plugin> {
    if is_cut_short(path) {
        return refuse("cannot be loaded as a shared library: the file is cut short".into());
    }
    // SAFETY: the caller vouches for the library.
    let library = match unsafe { load(path) } {
        // Even a library that is refused may have started threads, so none is unloaded.
        Ok(library) => Box::leak(Box::new(library)),
        Err(error) => {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            let cause = cause.trim_start_matches(&format!("{}: ", path.display()));
            return refuse(format!("cannot be loaded as a shared library: {cause}"));
        }
    };
    // SAFETY: only the symbol of our own version is called.
    let find = |version| unsafe { library.get::<unsafe extern "C" fn() -> *const abi::Plugin>(&*symbol(version)) }.ok();
    match find(abi::VERSION) {
        // SAFETY: the caller vouches for it.
        Some(entry) => Ok(unsafe { entry() }),
        None => refuse(match (0..=LAST_VERSION_SOUGHT).find(|&version| find(version).is_some()) {
            Some(version) => wrong_version(version),
            None => format!("is not a plugin: it has no symbol {}", symbol(abi::VERSION)),
        }),
    }
}

/// Binds every symbol now, since one that is found missing at its first call ends the process.
#[cfg(unix)]
unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
    // SAFETY: the caller vouches for the library.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Library::from)
}

#[cfg(not(unix))]
unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: the caller vouches for the library.
    unsafe { Library::new(path) }
}

/// Whether a 64-bit ELF file ends before its table of sections, which linkers put last. The system's loader would map
/// the missing pages and crash on them.
fn is_cut_short(path: &Path) -> bool {
    let mut header = [0; 64];
    let length = File::open(path).and_then(|mut file| file.read_exact(&mut header).and(file.metadata()));
    let sections = u64::from_le_bytes(std::array::from_fn(|byte| header[40 + byte]));
    header.starts_with(b"\x7fELF\x02\x01") && length.is_ok_and(|file| file.len() < sections)
}
