//! How a subcommand ends, and its progress on the way.

use std::fmt::{self, Formatter};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Whether every check passed, or why the subcommand could not tell.
pub type Verdict = Result<bool, Failure>;

#[derive(Debug)]
pub enum Failure {
    Output(std::io::Error),
    Other(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Output(error) => write!(formatter, "cannot write the output: {error}"),
            Failure::Other(message) => formatter.write_str(message),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::Output(error)
    }
}

impl From<ndfuse_core::Error> for Failure {
    fn from(error: ndfuse_core::Error) -> Failure {
        Failure::Other(error.to_string())
    }
}

/// A bar on standard error, drawn only if that is a terminal.
pub(super) fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
    ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}
