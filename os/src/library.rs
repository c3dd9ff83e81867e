//! Shared libraries that are loaded at run time: drivers, MPI and plugins.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use system::own_file;

/// When a library's symbols are bound, and who sees them. Windows always binds at once, and has no global symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Each function at its first call.
    Lazy,
    /// All of them at once, so that a missing one is an error and not the end of the process.
    Now,
    /// As `Lazy`, and libraries that are loaded later may use them.
    Global,
}

/// It is unloaded when dropped, unless something else has loaded it too.
#[derive(Debug)]
pub struct Library(libloading::Library);

impl Library {
    /// Loads the file at a path, or has the system search for a bare name. The error is the cause, without the name.
    ///
    /// # Safety
    /// The library's initialisers run, and must be sound.
    pub unsafe fn open(name: impl AsRef<OsStr>, binding: Binding) -> Result<Library, String> {
        let path = Path::new(name.as_ref());
        if path.components().count() > 1 && is_cut_short(path) {
            return Err("the file is cut short".into());
        }
        // SAFETY: the caller vouches for the library.
        unsafe { system::open(path, binding) }.map(Library).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            cause.trim_start_matches(&format!("{}: ", path.display())).into()
        })
    }

    /// A library that the process has loaded already. Its symbols become global.
    pub fn loaded(name: &str) -> Option<Library> {
        system::loaded(name).map(Library)
    }

    /// The program, with every library whose symbols are global.
    pub fn this() -> Library {
        Library(system::this())
    }

    /// A copy of a symbol's address.
    ///
    /// # Safety
    /// `T` is a pointer to the symbol's type, and the copy is not used once the library is unloaded.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.0.get::<T>(name) }.ok().map(|symbol| *symbol)
    }
}

/// Whether a 64-bit ELF file ends before its table of sections, which linkers put last. The system's loader would map
/// the missing pages and crash on them.
fn is_cut_short(path: &Path) -> bool {
    let mut header = [0; 64];
    let length = File::open(path).and_then(|mut file| file.read_exact(&mut header).and(file.metadata()));
    let sections = u64::from_le_bytes(std::array::from_fn(|byte| header[40 + byte]));
    header.starts_with(b"\x7fELF\x02\x01") && length.is_ok_and(|file| file.len() < sections)
}

#[cfg(unix)]
mod system {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

    use super::Binding;

    pub unsafe fn open(path: &Path, binding: Binding) -> Result<libloading::Library, libloading::Error> {
        let flags = match binding {
            Binding::Lazy => RTLD_LAZY | RTLD_LOCAL,
            Binding::Now => RTLD_NOW | RTLD_LOCAL,
            Binding::Global => RTLD_LAZY | RTLD_GLOBAL,
        };
        // SAFETY: the caller vouches for the library.
        unsafe { Library::open(Some(path), flags) }.map(Into::into)
    }

    pub fn loaded(name: &str) -> Option<libloading::Library> {
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so nothing runs.
        unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_GLOBAL | libc::RTLD_NOLOAD) }.ok().map(Into::into)
    }

    pub fn this() -> libloading::Library {
        Library::this().into()
    }

    /// The shared object or the program that holds this code.
    pub fn own_file() -> Option<PathBuf> {
        // SAFETY: the struct is plain pointers. On success its name is null or a string that lives while we are loaded.
        let name = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let is_named = libc::dladdr(own_file as *const libc::c_void, &mut found) != 0 && !found.dli_fname.is_null();
            is_named.then(|| CStr::from_ptr(found.dli_fname))?
        };
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}

#[cfg(windows)]
mod system {
    use std::path::{Path, PathBuf};

    use libloading::os::windows::{LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR, Library};

    /// By default Windows would also take a library, or one that it needs, from the working folder.
    pub unsafe fn open(path: &Path, _: super::Binding) -> Result<libloading::Library, libloading::Error> {
        let whole = std::path::absolute(path).ok().filter(|_| path.components().count() > 1);
        let folders = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | whole.as_ref().map_or(0, |_| LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
        // SAFETY: the caller vouches for the library.
        unsafe { Library::load_with_flags(whole.as_deref().unwrap_or(path), folders) }.map(Into::into)
    }

    pub fn loaded(name: &str) -> Option<libloading::Library> {
        Library::open_already_loaded(name).ok().map(Into::into)
    }

    pub fn this() -> libloading::Library {
        Library::this().expect("the program is loaded").into()
    }

    /// It is not known here. Only the search for CUDA's libraries asks, and that needs Linux.
    pub fn own_file() -> Option<PathBuf> {
        None
    }
}
