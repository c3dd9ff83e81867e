//! The `ndfuse` command.

mod conformance;
mod output;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::{Args, Parser, Subcommand};
use ndfuse_core::Runtime;

use crate::runtime;
use output::{Failure, Verdict};

const EXIT_STATUS: &str = "\
Exit status:
  0  success
  1  a check failed: a conformance case, a comparison of devices, or a recorded result
  2  an error: bad arguments, a file that cannot be read, or a device that is absent or failed";

/// Lists, tests and times the devices of the ndfuse array runtime, and runs and explains its bytecode files.
#[derive(Parser)]
#[command(name = "ndfuse", bin_name = "ndfuse", version, after_help = EXIT_STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices of this machine, one on each line
    Devices,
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
    let out = &mut std::io::stdout();
    let verdict = match command {
        Command::Devices => list_devices(out),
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
