//! Names the shared library by the major version of its API.

use std::env::var;

const SONAME: &str = "libndfuse.so.1";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    // The library's threads outlive every handle, so `dlclose` must leave their code in place.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME},-z,nodelete");

    // A program linked in the build folder looks for the soname there. Installing does not depend on this link.
    #[cfg(unix)]
    if let Some(folder) =
        std::env::var_os("OUT_DIR").map(std::path::PathBuf::from).as_ref().and_then(|out| out.ancestors().nth(3))
    {
        _ = std::os::unix::fs::symlink("libndfuse.so", folder.join(SONAME));
    }
}
