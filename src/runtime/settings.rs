//! The environment variables that are read when a device is opened.

use std::io::Write;

use ndfuse_core::{Error, Result, Runtime};

pub(super) struct Settings {
    #[cfg(feature = "cpu")]
    pub cpu: ndfuse_cpu::Options,
    eager_below: Option<usize>,
    logs: bool,
}

impl Settings {
    pub fn from_environment() -> Result<Settings> {
        let logs =
            setting("NDFUSE_LOG", "off or info", |text| matches!(text, "off" | "info").then_some(text == "info"))?;
        Ok(Settings {
            #[cfg(feature = "cpu")]
            cpu: cpu_options()?,
            eager_below: setting("NDFUSE_EAGER_BELOW", "a number of elements", |text| text.parse().ok())?,
            logs: logs.unwrap_or(false),
        })
    }

    /// Sets up a new runtime, whose device is called `product`.
    pub fn apply(&self, runtime: &'static Runtime, product: &str) -> &'static Runtime {
        self.eager_below.inspect(|&elements| runtime.set_eager_below(elements));
        if self.logs {
            // Unlike `eprintln!`, this does not panic if the stream is closed.
            _ = writeln!(std::io::stderr(), "ndfuse: using {}: {product}", runtime.device());
        }
        runtime
    }
}

#[cfg(feature = "cpu")]
fn cpu_options() -> Result<ndfuse_cpu::Options> {
    use ndfuse_cpu::{MachineCode, Options};
    const MOST_THREADS: usize = 1024;

    let count = |text: &str| text.parse().ok().filter(|&count| usize::from(count) <= MOST_THREADS);
    let threads = setting("NDFUSE_THREADS", &format!("a number from 1 to {MOST_THREADS}"), count)?;
    let machine_code = setting("NDFUSE_MACHINE_CODE", "auto, off or always", |text| match text {
        "auto" => Some(MachineCode::Auto),
        "off" => Some(MachineCode::Off),
        "always" => Some(MachineCode::Always),
        _ => None,
    })?;
    Ok(Options { threads, machine_code: machine_code.unwrap_or_default() })
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

fn setting<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let refuse = |text: &str| Error::Setting(format!("{name} must be {expected}, not '{}'", text.escape_debug()));
    variable(name).map(|text| parse(&text).ok_or_else(|| refuse(&text))).transpose()
}
