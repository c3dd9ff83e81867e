//! Loading a bytecode file, and `ndfuse convert`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use ndfuse_core::Error;
use ndfuse_trace::{Form, Limits, Program, Step, check_replaceable, printable};

use super::output::{Failure, Verdict};

#[derive(clap::Args)]
pub(super) struct Source {
    /// A bytecode file, as text or binary
    file: PathBuf,
    #[command(flatten)]
    limits: LimitChoice,
}

impl Source {
    pub fn load(&self) -> Result<Program, Failure> {
        self.limits.load(&self.file)
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct LimitChoice {
    /// Refuse a file whose size, or named arrays at any time, pass this many bytes, such as 2e10 [default: 4 GiB]
    #[arg(long, value_name = "BYTES", value_parser = amount, help_heading = "Limits")]
    max_memory: Option<u64>,
    /// Refuse a file whose work passes this many additions [default: 1e12]
    #[arg(long, value_name = "N", value_parser = amount, help_heading = "Limits")]
    max_work: Option<u64>,
}

impl LimitChoice {
    pub fn limits(&self) -> Limits {
        let usual = Limits::default();
        Limits { memory: self.max_memory.unwrap_or(usual.memory), work: self.max_work.unwrap_or(usual.work) }
    }

    pub fn load(&self, path: &Path) -> Result<Program, Failure> {
        Program::load(path, self.limits()).map_err(|error| about(path, error))
    }
}

pub(super) fn amount(text: &str) -> Result<u64, String> {
    let number = text.parse::<f64>().ok().filter(|&number| number >= 1.0);
    number.map(|number| number as u64).ok_or_else(|| "it must be a positive number, such as 5000 or 2e10".into())
}

fn about(path: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::Other(format!("{}: {error}", printable(&path.to_string_lossy())))
}

/// The source line of a step.
pub(super) fn source_line(step: &Step) -> String {
    match step.origin() {
        origin if origin.line == 0 => format!("{}, {}", origin.file, step.position()),
        origin => format!("{}:{}", origin.file, origin.line),
    }
}

/// The failure of a step as it ran.
pub(super) fn failed(step: &Step, device: &str, error: Error) -> Failure {
    Failure::Other(format!("{}: on {device}: {error} ({} of the file)", source_line(step), step.position()))
}

#[derive(clap::Args)]
pub(super) struct Conversion {
    #[command(flatten)]
    source: Source,
    /// The file to write: text if it ends in .ndt or .txt, else binary [default: text on standard output]
    output: Option<PathBuf>,
}

pub(super) fn convert(arguments: Conversion, out: &mut dyn Write) -> Verdict {
    let program = arguments.source.load()?;
    match &arguments.output {
        None => program.write(Form::Text, out)?,
        Some(path) => write_whole(&program, path).map_err(|error| about(path, error))?,
    }
    Ok(true)
}

/// An older bytecode file, which may be the input, is replaced only by a complete one. No other file is replaced.
fn write_whole(program: &Program, path: &Path) -> std::io::Result<()> {
    let form = Form::for_path(path);
    let Some(older) = path.canonicalize().ok().filter(|older| older.is_file()) else {
        return program.write(form, &mut File::create(path)?);
    };
    check_replaceable(&File::open(&older)?)?;
    let draft = older.with_extension(format!("{}.part", std::process::id()));
    let mut file = File::create_new(&draft)?;
    let replaced = program.write(form, &mut file).and_then(|()| std::fs::rename(&draft, older));
    replaced.inspect_err(|_| _ = std::fs::remove_file(&draft))
}
