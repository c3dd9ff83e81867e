//! The one table of settings. Their types, parsing, errors and documentation all derive from it.

use std::path::PathBuf;

use ndfuse_core::Result;

use super::value::{Field, Kind, Value};

/// Until when code may change a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Always,
    AnyDevice,
    AnyGpu,
    AnyMpi,
    /// It has been used before the program's own code runs.
    Start,
}

pub(super) struct Row {
    pub key: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub until: Until,
    meaning: &'static str,
}

impl Row {
    pub fn variable(&self) -> String {
        format!("NDFUSE_{}", self.key.to_uppercase())
    }
}

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            const KIND: Kind = Kind::Choice(&[$($word),+]);
        }

        impl Field for $name {
            fn from_value(value: Value) -> Option<$name> {
                [$($name::$variant),+].into_iter().find(|choice| choice.to_value() == value)
            }

            fn to_value(&self) -> Value {
                Value::Text(match self { $($name::$variant => $word),+ }.into())
            }
        }
    };
}

choices! {
    /// When the CPU's kernels, or Python's loops, become machine code.
    MachineCode {
        /// Once one has enough work to repay it.
        Auto = "auto",
        /// Never.
        Off = "off",
        /// From their first run.
        Always = "always",
    }
}

choices! {
    /// The least severe logs that reach standard error, where the program has no subscriber.
    Log {
        /// None.
        Off = "off",
        /// Failures that no caller can be told of.
        Error = "error",
        /// What is probably not meant, or is slow.
        Warn = "warn",
        /// Each device that is opened.
        Info = "info",
        /// Compilations, and memory that the pool gives back.
        Debug = "debug",
    }
}

choices! {
    /// What becomes of a Python call that ndfuse does not compute itself.
    Fallback {
        /// It runs.
        Allow = "allow",
        /// It runs, with a warning.
        Warn = "warn",
        /// It raises an error.
        Error = "error",
    }
}

macro_rules! settings {
    ($(#[doc = $meaning:literal] $key:ident: $type:ty = $default:literal, $kind:expr, $until:ident;)+) => {
        /// Every setting. [`get`](crate::config::get) reads them and [`update`](crate::config::update) changes them.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Config {
            $(#[doc = $meaning] pub $key: $type,)+
        }

        pub(super) const ROWS: &[Row] = &[
            $(Row { key: stringify!($key), kind: $kind, default: $default, until: Until::$until, meaning: $meaning },)+
        ];

        impl Config {
            pub(super) fn read() -> Result<Config> {
                Ok(Config { $($key: super::one(stringify!($key))?,)+ })
            }

            pub(crate) fn values(&self) -> Vec<(&'static str, Value)> {
                vec![$((stringify!($key), self.$key.to_value()),)+]
            }
        }
    };
}

settings! {
    /// The device of new arrays.
    device: String = "cpu", Kind::Device, Always;
    /// Threads of `cpu`, and of a GPU's work on the host. `auto` is one for each processor, within `OMP_NUM_THREADS` and threadpoolctl's limit.
    threads: Option<usize> = "auto", Kind::Threads, AnyDevice;
    /// When off, each operation is a kernel of its own, and has run when its call returns.
    fusion: bool = "on", Kind::Switch, Always;
    /// When `cpu` emits loops of machine code. Results are the same.
    machine_code: MachineCode = "auto", MachineCode::KIND, AnyDevice;
    /// Operations on fewer elements run at once, on the host.
    eager_below: usize = "4000", Kind::Elements, Always;
    /// The most that the pool of each device may hold.
    memory_limit: Option<usize> = "none", Kind::Bytes, Always;
    /// On `mpi:*` devices, arrays from this size are split over the ranks.
    split_from: usize = "65536", Kind::Elements, AnyMpi;
    /// The least severe logs to show.
    log: Log = "warn", Log::KIND, Always;
    /// In Python, what becomes of a call that NumPy would have to compute.
    fallback: Fallback = "allow", Fallback::KIND, Always;
    /// In Python code with crossings, whether reading a clock finishes pending work.
    clock_flush: bool = "on", Kind::Switch, Start;
    /// In Python code with crossings, when loops are compiled. Results are the same.
    compile_loops: MachineCode = "auto", MachineCode::KIND, Always;
    /// Installed Python packages that count as part of the program, as with `--include`. Commas separate them.
    include: Option<String> = "", Kind::Packages, Start;
    /// A folder for compiled GPU kernels and rewritten Python modules, in place of the usual cache folder.
    cache_dir: Option<PathBuf> = "", Kind::Path, AnyGpu;
    /// A file in which to record the run as bytecode.
    trace: Option<PathBuf> = "", Kind::Path, AnyDevice;
    /// Folders and files in which to look for plugins.
    plugin_path: Vec<PathBuf> = "", Kind::Paths, Always;
    /// `site-packages` folders in which to look for NVIDIA's wheels first.
    nvidia_wheels: Vec<PathBuf> = "", Kind::Paths, AnyGpu;
}

/// The table of `docs/configuration.md`.
pub fn documentation() -> String {
    let line = |row: &Row| {
        let until = match row.until {
            Until::Always => "at any time",
            Until::AnyDevice => "until a device opens",
            Until::AnyGpu => "until a GPU opens",
            Until::AnyMpi => "until an `mpi:*` device opens",
            Until::Start => "no",
        };
        let default = if row.default.is_empty() { "none".into() } else { format!("`{}`", row.default) };
        let (key, variable, meaning, values) = (row.key, row.variable(), row.meaning.trim(), row.kind.expected());
        format!("| `{key}` | `{variable}` | {meaning} | {values} | {default} | {until} |\n")
    };
    let head = "| Key | Variable | Meaning | Values | Default | From code |\n|---|---|---|---|---|---|\n";
    ROWS.iter().map(line).fold(head.into(), |table, line| table + &line)
}
