//! `ndfuse explain`. The real planner runs the program on backends that compute nothing.

mod backend;
mod driver;
mod journal;

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use ndfuse_codegen::dialect;
use ndfuse_core::Runtime;
use ndfuse_trace::Replay;

use super::file::{Source, failed};
use super::output::Verdict;
use backend::Rehearsal;
use journal::{Journal, Launch, Pages, Witness};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// cpu, or cuda or opencl to add their source. The device need not be present
    #[arg(short, long, default_value = "cpu", value_parser = target)]
    device: Target,
    /// Plan operations from this many elements, whatever the file says. At 0, all are planned
    #[arg(long, value_name = "N")]
    eager_below: Option<usize>,
}

#[derive(Clone, Copy)]
struct Target {
    name: &'static str,
    /// What comes before every source, on a GPU.
    dialect: Option<&'static str>,
}

fn target(device: &str) -> Result<Target, &'static str> {
    match device.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':') {
        _ if device == "cpu" => Ok(Target { name: "cpu", dialect: None }),
        "cuda" => Ok(Target { name: "cuda", dialect: Some(dialect::CUDA) }),
        "opencl" => Ok(Target { name: "opencl", dialect: Some(dialect::OPENCL) }),
        _ => Err("kernels can be shown for cpu, cuda and opencl"),
    }
}

pub(super) fn run(arguments: Arguments, out: &mut dyn Write) -> Verdict {
    let (program, Target { name, dialect }) = (arguments.source.load()?, arguments.device);
    let journal = Arc::new(Journal::default());
    let runtime = match dialect {
        None => Runtime::new(Rehearsal::cpu("", &journal)),
        Some(_) => Runtime::with_host(Rehearsal::gpu(name, &journal), Rehearsal::cpu(" on the host", &journal)),
    };
    _ = runtime.observe(Box::new(Witness(journal.clone())));
    // SAFETY: a rehearsal touches no memory.
    let mut replay = unsafe { Replay::dry(runtime, arguments.eager_below) };
    for step in program.steps() {
        replay.step(&step).map_err(|error| failed(&step, name, error))?;
        journal.end_step();
    }
    print(&journal.pages(), name, dialect, out)?;
    Ok(true)
}

fn print(pages: &Pages, device: &str, dialect: Option<&str>, out: &mut dyn Write) -> std::io::Result<()> {
    let mut kinds: Vec<_> = pages.kinds.iter().collect();
    kinds.sort_unstable_by_key(|&(_, &(order, _))| order);
    // Each piece of code is printed once, and is then known by its kernel or its number.
    let (mut kernels, mut sources) = (HashMap::new(), Vec::new());
    for &(Launch { lines, reason, stages, sources: used }, &(order, count)) in &kinds {
        let lines: Vec<_> = lines.iter().map(|(file, line)| format!("{file}:{line}")).collect();
        let times = if count == 1 { "once".into() } else { format!("{count} times") };
        writeln!(out, "kernel {}, launched {times}, for {}", order + 1, lines.join(", "))?;
        writeln!(out, "  ended because {reason}")?;
        for (heading, code) in stages {
            writeln!(out, "  {heading}")?;
            match *kernels.entry(code).or_insert(order) {
                first if first < order && !code.is_empty() => writeln!(out, "    as in kernel {}", first + 1)?,
                _ => code.lines().try_for_each(|line| writeln!(out, "    {line}"))?,
            }
        }
        for source in used {
            let number = sources.iter().position(|&known| known == source).unwrap_or_else(|| {
                sources.push(source);
                sources.len() - 1
            });
            writeln!(out, "  runs source {}", number + 1)?;
        }
        writeln!(out)?;
    }
    if let Some(dialect) = dialect.filter(|_| !sources.is_empty()) {
        writeln!(out, "// Before every source\n{dialect}")?;
        sources.iter().zip(1..).try_for_each(|(source, number)| writeln!(out, "// Source {number}\n{source}"))?;
    }
    let Pages { instructions, launches, at_once, .. } = pages;
    writeln!(out, "{device}: {instructions} instructions in {launches} kernels")?;
    let unlisted = launches - at_once - kinds.iter().map(|(_, (_, count))| count).sum::<u64>();
    if unlisted > 0 {
        writeln!(out, "{unlisted} are not listed, being past the first {} kinds", kinds.len())?;
    }
    if *at_once > 0 {
        writeln!(
            out,
            "{at_once} are single instructions too small to plan, which --eager-below 0 would fuse and list"
        )?;
    }
    Ok(())
}
