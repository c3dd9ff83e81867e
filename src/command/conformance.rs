//! `ndfuse conformance`.

use std::io::Write;

use ndfuse_conformance::{Options, case_names, run_with_progress};

use super::DeviceChoice;
use super::output::{Failure, Verdict, progress};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    device: DeviceChoice,
    /// Run only the cases whose names contain one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// Run only a slice of small cases, for slow devices
    #[arg(long)]
    quick: bool,
    /// The error allowed to transcendental functions, in units in the last place [default: 4 on cpu, else 16]
    #[arg(long, value_name = "N")]
    ulps: Option<u32>,
    /// Print the names of the cases instead of running them
    #[arg(long)]
    list: bool,
}

pub(super) fn run(arguments: Arguments, out: &mut dyn Write) -> Verdict {
    let mut options = Options { only: arguments.only, quick: arguments.quick, ..Options::default() };
    let names = case_names(&options);
    if names.is_empty() {
        let wanted = options.only.join(",");
        return Err(Failure::Other(format!("no case matches '{}'; --list names them", wanted.escape_debug())));
    }
    if arguments.list {
        names.iter().try_for_each(|name| writeln!(out, "{name}"))?;
        return Ok(true);
    }
    let runtime = arguments.device.open()?;
    options.ulps = arguments.ulps.unwrap_or(Options::ulps_for(runtime.device()));
    let bar = progress(names.len());
    let report = run_with_progress(runtime, &options, |outcome| {
        bar.set_message(outcome.name.clone());
        bar.inc(1);
    });
    drop(bar);
    writeln!(out, "{report}")?;
    Ok(report.passed())
}
