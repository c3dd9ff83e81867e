//! From a file to the table that its entry symbol returns.

use std::path::Path;

use ndfuse_core::Result;
use ndfuse_os::library::{Binding, Library};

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
    // SAFETY: the caller vouches for the library.
    let library = match unsafe { Library::open(path, Binding::Now) } {
        // Even a library that is refused may have started threads, so none is unloaded.
        Ok(library) => Box::leak(Box::new(library)),
        Err(cause) => return refuse(format!("cannot be loaded as a shared library: {cause}")),
    };
    // SAFETY: only the symbol of our own version is called.
    let find = |version| unsafe { library.symbol::<unsafe extern "C" fn() -> *const abi::Plugin>(&symbol(version)) };
    match find(abi::VERSION) {
        // SAFETY: the caller vouches for it.
        Some(entry) => Ok(unsafe { entry() }),
        None => refuse(match (0..=LAST_VERSION_SOUGHT).find(|&version| find(version).is_some()) {
            Some(version) => wrong_version(version),
            None => format!("is not a plugin: it has no symbol {}", symbol(abi::VERSION)),
        }),
    }
}
