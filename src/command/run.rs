//! `ndfuse run`.

use std::io::Write;

use ndfuse_trace::{Reads, Replay};

use super::DeviceChoice;
use super::file::{Source, failed, source_line};
use super::output::Verdict;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    device: DeviceChoice,
    /// Print every element of large results
    #[arg(long)]
    full: bool,
    /// Print only the results that differ from the file's, and fail if there are any or if it has none
    #[arg(long)]
    check: bool,
}

pub(super) fn run(arguments: Arguments, out: &mut dyn Write) -> Verdict {
    let (program, runtime) = (arguments.source.load()?, arguments.device.open()?);
    let (mut replay, before) = (Replay::new(runtime, Reads::Returned, None), runtime.stats());
    let (mut results, mut recorded, mut differing) = (0, 0, 0);
    for step in program.steps() {
        let Some(reading) = replay.step(&step).map_err(|error| failed(&step, runtime.device(), error))? else {
            continue;
        };
        let verdict = reading.is_as_recorded();
        results += 1;
        recorded += u64::from(verdict.is_some());
        differing += u64::from(verdict == Some(false));
        if !arguments.check || verdict == Some(false) {
            let values = if arguments.full { format!("{reading:#}") } else { reading.to_string() };
            let note = match (verdict, reading.recorded()) {
                (Some(false), Some(values)) => format!(", but the file has {values}"),
                (Some(false), None) => ", but the file has another digest".into(),
                _ => String::new(),
            };
            writeln!(out, "{}: {values}{note}", source_line(&step))?;
        }
    }
    replay.finish()?;
    let (device, kernels) = (runtime.device(), runtime.stats().kernels - before.kernels);
    let summary = match (results, recorded) {
        (0, _) => "the file reads nothing".into(),
        (_, 0) => "the file records no results".into(),
        _ => format!("{} of {recorded} results as recorded", recorded - differing),
    };
    writeln!(out, "{device}: {kernels} kernels, {summary}")?;
    Ok(!arguments.check || (differing == 0 && recorded > 0))
}
