//! Settings, and the pool of memory.
//!
//! Each setting comes from code, or else its `NDFUSE_*` variable, or else `ndfuse.toml` in the working folder.
//! [`Config`] lists them. Logs are [`tracing`] events whose targets start with `ndfuse`; a subscriber may be called
//! under a device's lock, so it must not use ndfuse.

mod pool;

pub use pool::Pool;

use crate::error::{Result, located};
use crate::runtime::settings::{self, Value};
pub use crate::runtime::settings::{Config, Fallback, Log, MachineCode};

/// The present settings.
///
/// ```
/// assert_eq!(ndfuse::config::get()?.split_from, 65_536);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[track_caller]
pub fn get() -> Result<Config> {
    located(settings::all())
}

/// Changes the settings that `edit` changes: all of them or, with an error, none. Those that a device takes as it
/// opens, such as `threads`, are refused once it has.
///
/// ```
/// use ndfuse::{Device, config};
///
/// config::update(|config| (config.threads, config.fusion) = (Some(1), false))?;
/// Device::open("cpu")?;
/// config::update(|config| config.fusion = true)?;
/// assert!(config::update(|config| config.threads = Some(2)).is_err());
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[track_caller]
pub fn update(edit: impl FnOnce(&mut Config)) -> Result<()> {
    let mut config = get()?;
    let before = config.values();
    edit(&mut config);
    let changed = config.values().into_iter().filter(|setting| !before.contains(setting));
    located(settings::change(&Vec::from_iter(changed.map(|(key, value)| (key, Some(value))))))
}

/// Changes one setting to a value that is spelled as in its variable.
///
/// ```
/// ndfuse::config::set("memory_limit", "4GiB")?;
/// assert_eq!(ndfuse::config::get()?.memory_limit, Some(4 << 30));
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[track_caller]
pub fn set(key: &str, value: &str) -> Result<()> {
    located(settings::change(&[(key, Some(Value::Text(value.into())))]))
}
