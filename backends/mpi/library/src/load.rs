//! Finds the MPI library.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;

use ndfuse_core::{Error, Result};
use ndfuse_os::library::{Binding, Library};

use crate::Family;
use crate::abi::HANDLES_FIT;
use crate::functions::symbol;

const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"];

/// The MPI that this process has loaded already, or else one that is installed, of the `preferred` family if possible.
pub(crate) fn open(preferred: Option<Family>) -> Result<(Library, Family)> {
    if !HANDLES_FIT {
        return Err(Error::Device("ndfuse uses MPI only on Linux, on x86-64 and AArch64".into()));
    }
    let families = if preferred == Some(Family::Mpich) { [MPICH, OPEN_MPI] } else { [OPEN_MPI, MPICH] };
    let library = match loaded(&families.concat()) {
        Some(library) => library,
        None => installed(&families, launchers_libraries())?,
    };
    let family = family(&library)?;
    Ok((library, family))
}

fn has(library: &Library, name: &str) -> bool {
    // SAFETY: only the symbol's address is taken.
    unsafe { symbol::<*mut c_void>(library, name) }.is_ok()
}

fn loaded(names: &[&str]) -> Option<Library> {
    // The program comes first: if it is linked to Open MPI, it holds the live copies of the predefined objects.
    Some(Library::this())
        .filter(|program| has(program, "MPI_Init_thread"))
        .or_else(|| names.iter().find_map(|name| Library::loaded(name)))
}

/// The `lib` beside the `bin` that has `mpiexec`: an MPI in a virtual or conda environment is on no library path.
fn launchers_libraries() -> Option<PathBuf> {
    let bin = std::env::split_paths(&std::env::var_os("PATH")?).find(|bin| bin.join("mpiexec").is_file())?;
    bin.is_absolute().then(|| bin.with_file_name("lib"))
}

fn installed(families: &[&[&str]], folder: Option<PathBuf>) -> Result<Library> {
    let paths = families.iter().flat_map(|names| {
        let beside = folder.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        beside.chain(names.iter().map(PathBuf::from))
    });
    // Open MPI's plugins need the library's symbols to be global, and mpi4py looks there for an MPI to share.
    // SAFETY: loading an MPI runs only its static initialisers.
    let found = paths.into_iter().find_map(|path| unsafe { Library::open(path, Binding::Global) }.ok());
    found.ok_or_else(|| {
        Error::Device(format!(
            "MPI is not installed: none of {} could be loaded. Install Open MPI or MPICH (on Debian, `apt install \
             openmpi-bin` or `apt install mpich`), or put the folder that has its library on LD_LIBRARY_PATH",
            families.concat().join(", ")
        ))
    })
}

fn family(library: &Library) -> Result<Family> {
    if has(library, "ompi_mpi_comm_world") {
        return Ok(Family::OpenMpi);
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the signature is that of MPI 5, which allows the call at any time.
    unsafe {
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        if let Ok(version) = symbol::<Version>(library, "MPI_Abi_get_version") {
            version(&mut major, &mut minor);
        }
    }
    if major > 0 {
        let why = "this process has loaded an MPI with the standard ABI, and ndfuse needs Open MPI's or MPICH's";
        return Err(Error::Device(why.into()));
    }
    Ok(Family::Mpich)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_mpi_says_what_to_install() {
        let message = super::installed(&[&["libabsent.so.1"]], None).unwrap_err().to_string();
        assert!(message.contains("libabsent.so.1") && message.contains("apt install openmpi-bin"), "{message}");
    }
}
