//! The `ndfuse` command.

use std::ffi::OsString;

/// Runs the command with these arguments, of which the first is its own name, and returns its exit status.
pub fn run(_: impl IntoIterator<Item = OsString>) -> u8 {
    2
}
