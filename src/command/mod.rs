//! The `ndfuse` command.

mod bench;
mod conformance;
mod diff;
mod explain;
mod file;
mod output;
mod run;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::{Args, Parser, Subcommand};
use ndfuse_core::Runtime;

use crate::runtime;
pub use diff::{check, compare_devices};
use output::{Failure, Verdict};

const NOTES: &str = "\
A program that runs with NDFUSE_TRACE=FILE records itself as a bytecode file: as text if FILE ends in .ndt or .txt.

Exit status:
  0  success
  1  a check failed: a conformance case, a comparison of devices, or a recorded result
  2  an error: bad arguments, a file that cannot be read, or a device that is absent or failed";

/// The command is never traced, since `NDFUSE_TRACE` may still name the very file that it is given.
pub(crate) static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// Lists, tests and times the devices of the ndfuse array runtime, and runs and explains its bytecode files.
#[derive(Parser)]
#[command(name = "ndfuse", bin_name = "ndfuse", version, after_help = NOTES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices of this machine, one on each line
    Devices,
    /// Run a bytecode file, and print what it reads
    Run(run::Arguments),
    /// Show the kernels of a bytecode file, why each ended, and their source, without computing anything
    Explain(explain::Arguments),
    /// Find the first instruction of a bytecode file on which two devices disagree
    Diff(diff::Arguments),
    /// Time built-in programs or bytecode files
    Bench(bench::Arguments),
    /// Check a bytecode file, and write it as text or as binary
    Convert(file::Conversion),
    /// Test a device against the reference backend
    Conformance(conformance::Arguments),
}

#[derive(Args)]
struct DeviceChoice {
    /// The device, as `ndfuse devices` names it [default: NDFUSE_DEVICE, or else cpu]
    #[arg(short, long)]
    device: Option<String>,
}

impl DeviceChoice {
    fn open(&self) -> ndfuse_core::Result<&'static Runtime> {
        self.device.as_deref().map_or_else(runtime::from_environment, runtime::open)
    }
}

/// Runs the command with these arguments, of which the first is its own name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    IS_RUNNING.store(true, Relaxed);
    let out = &mut std::io::stdout();
    let verdict = match command {
        Command::Devices => list_devices(out),
        Command::Run(arguments) => run::run(arguments, out),
        Command::Explain(arguments) => explain::run(arguments, out),
        Command::Diff(arguments) => diff::run(arguments, out),
        Command::Bench(arguments) => bench::run(arguments, out),
        Command::Convert(arguments) => file::convert(arguments, out),
        Command::Conformance(arguments) => conformance::run(arguments, out),
    };
    match verdict {
        Ok(passed) => u8::from(!passed),
        // The reader has seen enough. The status is what a shell gives a program that SIGPIPE ends.
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => 141,
        Err(failure) => {
            _ = writeln!(std::io::stderr(), "ndfuse: {failure}");
            2
        }
    }
}

fn list_devices(out: &mut dyn Write) -> Verdict {
    runtime::devices().iter().try_for_each(|device| writeln!(out, "{device}"))?;
    Ok(true)
}
