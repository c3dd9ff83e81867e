//! Each setting comes from code, or else a variable, or else `ndfuse.toml`, or else its default.

mod file;
mod table;
#[cfg(feature = "cpu")]
mod threads;
mod value;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use ndfuse_core::{Error, Result, Runtime, log};

use super::name::Name;
pub use table::{Config, Fallback, Log, MachineCode, documentation};
use table::{ROWS, Row, Until};
#[cfg(feature = "cpu")]
pub use threads::{limit_threads, threads_in_use};
use value::quoted;
pub use value::{Field, Value, hint};

fn from_code() -> MutexGuard<'static, BTreeMap<&'static str, Value>> {
    static VALUES: Mutex<BTreeMap<&str, Value>> = Mutex::new(BTreeMap::new());
    VALUES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn row(key: &str) -> Result<&'static Row, String> {
    ROWS.iter().find(|row| row.key == key).ok_or_else(|| {
        let keys: Vec<&str> = ROWS.iter().map(|row| row.key).collect();
        format!("{} is not a setting{}. The settings are {}", quoted(key), hint(key, &keys), keys.join(", "))
    })
}

fn read(row: &Row, given: &Value, name: &str) -> Result<Value> {
    row.kind.read(given, Path::new("")).map_err(|problem| Error::Setting(format!("{name} {problem}")))
}

/// A value as code or a variable may spell it, checked as one of this setting.
pub fn parse<T: Field>(key: &str, given: &Value) -> Result<T> {
    typed(read(row(key).map_err(Error::Setting)?, given, key)?)
}

fn typed<T: Field>(value: Value) -> Result<T> {
    T::from_value(value).ok_or_else(|| Error::Setting("a setting was read as another type than its own".into()))
}

/// A setting's value and, unless that is its default, where it comes from.
pub fn look_up(key: &str) -> Result<(Value, Option<String>)> {
    let (row, in_file) = (row(key).map_err(Error::Setting)?, file::entries()?);
    if let Some(value) = from_code().get(key) {
        return Ok((value.clone(), Some(key.into())));
    }
    for name in std::iter::once(row.variable()).chain((key == "device").then(|| "GPUARRAY_DEVICE".into())) {
        // An empty variable counts as unset.
        if let Some(text) = std::env::var_os(&name).filter(|text| !text.to_string_lossy().trim().is_empty()) {
            return Ok((read(row, &Value::Text(text), &name)?, Some(name)));
        }
    }
    match in_file.iter().find(|entry| entry.key == key) {
        Some(entry) => Ok((entry.value.clone(), Some(entry.place.clone()))),
        None => Ok((read(row, &Value::Text(row.default.into()), key)?, None)),
    }
}

/// One setting, whatever is wrong with the variables of others.
pub fn one<T: Field>(key: &str) -> Result<T> {
    typed(look_up(key)?.0)
}

pub(super) fn device() -> Result<(String, Option<String>)> {
    look_up("device").map(|(device, source)| (device.to_string(), source))
}

pub fn all() -> Result<Config> {
    Config::read()
}

/// Every key with its value.
pub fn values() -> Result<Vec<(&'static str, Value)>> {
    Ok(all()?.values())
}

/// Makes all of the changes or none. `None` withdraws what code has set.
pub fn change(changes: &[(&str, Option<Value>)]) -> Result<()> {
    // No device opens meanwhile.
    let opened = super::registry();
    let before = from_code().clone();
    let config = try_change(changes, &opened).inspect_err(|_| *from_code() = before)?;
    log::show_levels(config.log as usize);
    for &(_, runtime) in opened.iter() {
        apply(&config, runtime, |key| changes.iter().any(|&(changed, _)| changed == key));
    }
    Ok(())
}

fn try_change(changes: &[(&str, Option<Value>)], opened: &[(Name, &'static Runtime)]) -> Result<Config> {
    for (key, given) in changes {
        let row = row(key).map_err(Error::Setting)?;
        let earlier = look_up(key).ok().map(|(value, _)| value);
        match given.as_ref().map(|given| read(row, given, key)).transpose()? {
            Some(value) => from_code().insert(row.key, value),
            None => from_code().remove(row.key),
        };
        if earlier != Some(look_up(key)?.0) {
            check_in_time(row, opened)?;
        }
    }
    if changes.iter().any(|(key, given)| *key == "device" && given.is_some()) {
        super::check_spelling(&device()?.0)?;
    }
    all()
}

fn check_in_time(row: &Row, opened: &[(Name, &'static Runtime)]) -> Result<()> {
    let has_used_it = |device: &&str| match row.until {
        Until::Always | Until::Start => false,
        Until::AnyDevice => true,
        Until::AnyGpu => ["cuda", "opencl"].iter().any(|kind| device.trim_start_matches("mpi:").starts_with(kind)),
        Until::AnyMpi => device.starts_with("mpi:"),
    };
    let problem = match opened.iter().map(|(_, runtime)| runtime.device()).find(has_used_it) {
        _ if row.until == Until::Start => "is read before the program starts: set it in ndfuse.toml".into(),
        Some(device) => format!("cannot change now that {device} is open: set it before the first operation"),
        None => return Ok(()),
    };
    Err(Error::Setting(format!("{} {problem}, or in {}", row.key, row.variable())))
}

/// Gives a runtime those of the settings that can change while it is open, and whose keys are `wanted`.
pub(super) fn apply(config: &Config, runtime: &Runtime, wanted: impl Fn(&str) -> bool) {
    if wanted("fusion") {
        runtime.set_fusion(config.fusion);
    }
    if wanted("eager_below") {
        runtime.set_eager_below(config.eager_below);
    }
    if wanted("memory_limit") {
        runtime.set_memory_limit(config.memory_limit);
    }
}

/// The settings with which a device is opened.
pub(super) struct Settings {
    config: Config,
    #[cfg(feature = "cpu")]
    pub cpu: ndfuse_cpu::Options,
}

impl Deref for Settings {
    type Target = Config;

    fn deref(&self) -> &Config {
        &self.config
    }
}

impl Settings {
    pub fn for_opening() -> Result<Settings> {
        static CHECKED: Once = Once::new();
        let config = all()?;
        log::show_levels(config.log as usize);
        CHECKED.call_once(warn_of_unknown_variables);
        #[cfg(feature = "cuda")]
        ndfuse_cuda::search_first(config.nvidia_wheels.clone());
        #[cfg(feature = "cpu")]
        if config.threads.is_some() {
            limit_threads(None)?;
        }
        Ok(Settings {
            #[cfg(feature = "cpu")]
            cpu: ndfuse_cpu::Options {
                threads: config.threads.and_then(std::num::NonZeroUsize::new).or_else(|| Some(threads::automatic())),
                machine_code: match config.machine_code {
                    MachineCode::Auto => ndfuse_cpu::MachineCode::Auto,
                    MachineCode::Off => ndfuse_cpu::MachineCode::Off,
                    MachineCode::Always => ndfuse_cpu::MachineCode::Always,
                },
            },
            config,
        })
    }
}

/// It is no error, since a variable may be meant for another release.
fn warn_of_unknown_variables() {
    let known: Vec<String> = ROWS.iter().map(Row::variable).chain([file::VARIABLE.into()]).collect();
    for name in std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()) {
        if name.starts_with("NDFUSE_") && !name.starts_with("NDFUSE_TEST_") && !known.contains(&name) {
            log!(WARN, "the variable {} is not a setting, and is ignored{}", quoted(&name), hint(&name, &known));
        }
    }
}
