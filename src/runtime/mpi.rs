//! The device that is a group of MPI ranks.

use ndfuse_core::{Result, Runtime};

use super::name::Name;
use super::settings::Settings;

pub(super) fn start(inner: &Name, settings: &Settings) -> Result<(&'static Runtime, String)> {
    super::start(inner, settings)
}
