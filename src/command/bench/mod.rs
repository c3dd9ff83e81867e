//! `ndfuse bench`.

mod programs;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ndfuse_core::Runtime;
use ndfuse_trace::{Program, Reads, Replay, Step, printable};

use super::file::{LimitChoice, amount, failed};
use super::output::{Failure, Verdict, progress};
use crate::runtime;

/// Steps are decoded before the clock starts, and so are all in memory.
const MOST_STEPS: usize = 2_000_000;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Bytecode files, or the built-in heat, waves, dot, softmax, pairs and matmul [default: all that are built in]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    /// The devices, with commas between them [default: NDFUSE_DEVICE, or else cpu]
    #[arg(short, long, visible_alias = "device", value_delimiter = ',')]
    devices: Vec<String>,
    /// How many runs follow the first, which compiles. The fastest counts
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// About how many elements the arrays of built-in programs have
    #[arg(long, value_name = "N", default_value = "4e6", value_parser = amount)]
    size: u64,
    #[command(flatten)]
    limits: LimitChoice,
}

struct Timed {
    name: String,
    steps: Vec<Step>,
    /// How many steps come before the clock starts.
    setup: usize,
}

pub(super) fn run(arguments: Arguments, out: &mut dyn Write) -> Verdict {
    let all = programs::ALL.map(|built_in| PathBuf::from(built_in.name));
    let chosen = if arguments.programs.is_empty() { &all[..] } else { &arguments.programs };
    let programs = chosen.iter().map(|name| prepare(name, &arguments)).collect::<Result<Vec<_>, _>>()?;
    let runtimes = match &arguments.devices[..] {
        [] => vec![runtime::from_environment()?],
        named => named.iter().map(|name| runtime::open(name)).collect::<Result<_, _>>()?,
    };
    let width = programs.iter().map(|program| program.name.chars().count()).fold(7, usize::max);
    let device_width = runtimes.iter().map(|runtime| runtime.device().len()).fold(6, usize::max);
    writeln!(out, "{:width$}  {:device_width$}  {:>11}  {:>11}  kernels", "program", "device", "best ms", "first ms")?;
    let bar = progress(programs.len() * runtimes.len() * (1 + usize::from(arguments.repeat)));
    for (program, &runtime) in
        programs.iter().flat_map(|program| runtimes.iter().map(move |runtime| (program, runtime)))
    {
        let (name, device) = (&program.name, runtime.device());
        bar.set_message(format!("{name} on {device}"));
        let runs = (0..=arguments.repeat).map(|_| time(program, runtime).inspect(|_| bar.inc(1)));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        let (best, kernels) = *runs[1..].iter().min().expect("at least one run follows the first");
        let [best, first] = [best, runs[0].0].map(|time| time.as_secs_f64() * 1e3);
        bar.suspend(|| writeln!(out, "{name:width$}  {device:device_width$}  {best:11.3}  {first:11.3}  {kernels:7}"))?;
    }
    Ok(true)
}

fn prepare(path: &Path, arguments: &Arguments) -> Result<Timed, Failure> {
    let name = printable(&path.to_string_lossy());
    let built_in = programs::ALL.iter().find(|built_in| built_in.name == name);
    let program = match built_in {
        Some(built_in) => {
            let text = (built_in.text)(arguments.size.min(1 << 48) as usize);
            let program = Program::from_bytes(&name, text.into(), arguments.limits.limits());
            program.map_err(|error| Failure::Other(format!("{name}: {}", error.message)))?
        }
        None if !path.exists() => {
            let known = programs::ALL.map(|built_in| built_in.name).join(", ");
            return Err(Failure::Other(format!("'{name}' is neither a file nor one of {known}")));
        }
        None => arguments.limits.load(path)?,
    };
    let steps: Vec<Step> = program.steps().take(MOST_STEPS + 1).collect();
    if steps.len() > MOST_STEPS {
        return Err(Failure::Other(format!("{name}: bench takes at most {MOST_STEPS} statements")));
    }
    let setup = built_in.and_then(|_| steps.iter().position(Step::is_flush)).map_or(0, |flush| flush + 1);
    Ok(Timed { name, steps, setup })
}

/// The time of one run, and its kernels.
fn time(program: &Timed, runtime: &'static Runtime) -> Result<(Duration, u64), Failure> {
    let mut replay = Replay::new(runtime, Reads::Dropped, None);
    let mut take = |step| replay.step(step).map(drop).map_err(|error| failed(step, runtime.device(), error));
    let (setup, timed) = program.steps.split_at(program.setup);
    setup.iter().try_for_each(&mut take)?;
    let (kernels, start) = (runtime.stats().kernels, Instant::now());
    timed.iter().try_for_each(take)?;
    replay.finish()?;
    Ok((start.elapsed(), runtime.stats().kernels - kernels))
}
