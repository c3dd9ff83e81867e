//! The devices in the libraries that the setting `plugin_path` leads to.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ndfuse_core::{Error, Result, Runtime};
use ndfuse_cpu::Cpu;
use ndfuse_plugin::host::{self, Plugin};

use super::name::Name;

const VARIABLE: &str = "NDFUSE_PLUGIN_PATH";

/// The libraries that a device string can name. One with a built-in device's name is not among them.
pub fn installed() -> BTreeMap<String, PathBuf> {
    let folders = super::settings::one::<Vec<PathBuf>>("plugin_path").unwrap_or_default();
    let mut found = host::installed(&std::env::join_paths(folders).unwrap_or_default());
    found.retain(|file, _| matches!(Name::parse(file), Ok(Name::Plugin { name, .. }) if name == *file));
    found
}

/// A new runtime, and what its device is called.
pub fn start(name: &str, options: &str, host: Cpu) -> Result<(&'static Runtime, String)> {
    let absent = || Error::Device(format!("there is no {} in {VARIABLE}", host::file_name(name)));
    let path = installed().remove(name).ok_or_else(absent)?;
    let device = if options.is_empty() { name.into() } else { format!("{name}:{options}") };
    // SAFETY: whoever puts a library on the path and names it vouches for it.
    let plugin = unsafe { Plugin::load(&path, &device, options) }?;
    let product = format!("{} ({})", plugin.description(), path.display());
    Ok((plugin.into_runtime(host), product))
}
