//! The extension methods.

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Instruction, Method};
use ndfuse_core::{Error, Result};

use crate::threads::Threads;

/// # Safety
/// As for `Backend::execute`.
pub unsafe fn run(_: &Threads, method: Method, _: &Instruction<Arg<'_>>) -> Result<()> {
    Err(Error::Device(format!("{} is not written yet", method.name())))
}
