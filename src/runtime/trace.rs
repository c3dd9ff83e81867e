//! Recording a run to the file that `NDFUSE_TRACE` names.

use ndfuse_core::{Result, Runtime};

/// Called once for each runtime, before it has any array.
pub fn attach(_: &'static Runtime) -> Result<()> {
    Ok(())
}
