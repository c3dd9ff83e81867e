//! The `ndfuse` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ndfuse::command::run(std::env::args_os()).into()
}
