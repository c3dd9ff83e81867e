//! Which process a trace's file belongs to.
//!
//! A lock protects the file only while it is open, and a child may trace before its parent does or after that has
//! ended. So the first process that is given the path claims it, in a variable that its descendants inherit.

use std::ffi::OsString;
use std::path::Path;

/// It has a line for each claim: the owner's id, a colon and the file's absolute path.
const VARIABLE: &str = "_NDFUSE_TRACE_OWNERS";

/// The process that has claimed the path, if that is this one or an ancestor.
fn owner(path: &Path) -> Option<u32> {
    let (claims, path) = (std::env::var_os(VARIABLE)?, std::path::absolute(path).ok()?);
    claims.as_encoded_bytes().split(|&byte| byte == b'\n').find_map(|claim| {
        let id = claim.strip_suffix(path.as_os_str().as_encoded_bytes())?.strip_suffix(b":")?;
        str::from_utf8(id).ok()?.parse().ok()
    })
}

pub(super) fn is_an_ancestor(path: &Path) -> bool {
    owner(path).is_some_and(|owner| owner != std::process::id())
}

/// The variable and its value by which descendants know the path's owner: this process, unless it is an ancestor.
pub fn claim(path: &Path) -> Option<(&'static str, OsString)> {
    let mut claims = std::env::var_os(VARIABLE).unwrap_or_default();
    if owner(path).is_none() {
        claims.push(format!("\n{}:", std::process::id()));
        claims.push(std::path::absolute(path).ok()?);
    }
    Some((VARIABLE, claims))
}

/// The claim on `NDFUSE_TRACE` is made as the library loads, which comes before a program can start threads or children.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static CLAIM_AT_LOAD: extern "C" fn() = {
    extern "C" fn claim_at_load() {
        let named = std::env::var_os("NDFUSE_TRACE");
        if let Some((variable, value)) = named.and_then(|path| claim(Path::new(&path))).filter(|_| is_only_thread()) {
            // SAFETY: there is no other thread that could be reading the environment.
            unsafe { std::env::set_var(variable, value) };
        }
    }

    /// A program may load the library late, as Python does. That front end makes the claim itself.
    fn is_only_thread() -> bool {
        std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
    }

    claim_at_load
};
