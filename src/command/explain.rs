//! `ndfuse explain`. The real planner runs the program on backends that compute nothing.

use std::io::Write;
use std::sync::Arc;

use ndfuse_codegen::{Device, dialect};
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{FusionBreak, Observer, Origin, Runtime, View};
use ndfuse_profile::describe_ending;
use ndfuse_trace::Replay;

use super::file::{Source, failed};
use super::output::Verdict;
use crate::profile::explain::Rehearsal;
use crate::profile::explain::driver::collector;
use crate::profile::explain::journal::{Journal, Pages};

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
        None => Runtime::new(Rehearsal::new(None, "", &journal)),
        Some(_) => {
            let gpu = Rehearsal::new(Some(collector(usual_card(name), &journal)), "", &journal);
            Runtime::with_host(gpu, Rehearsal::new(None, " on the host", &journal))
        }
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
    write!(out, "{}", pages.show(dialect))?;
    let Pages { instructions, launches, at_once, kinds, .. } = pages;
    writeln!(out, "{device}: {instructions} instructions in {launches} kernels")?;
    let unlisted = launches - at_once - kinds.values().map(|(_, count)| count).sum::<u64>();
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

/// The limits of a usual graphics card.
fn usual_card(name: &str) -> Device {
    Device {
        name: name.into(),
        product: String::new(),
        toolchain: String::new(),
        is_processor: false,
        most_threads: 1024,
        most_parameter_bytes: 4096,
        divides_exactly: true,
        has_wide_atomics: true,
        groups_cooperate: name.starts_with("cuda"),
    }
}

struct Witness(Arc<Journal>);

impl Observer for Witness {
    fn recorded(&self, _: &Instruction<&View>, _: &Origin) {
        self.0.pages().instructions += 1;
    }

    fn launched(&self, origins: &[Origin], ending: FusionBreak) {
        self.0.end_launch(origins, describe_ending(ending, None, None).1);
    }
}
