//! `ndfuse diff`.
//!
//! First each instruction runs by itself on both devices, from the same inputs, so that small differences do not grow.
//! If all agree, the program runs once more as it would in earnest, for the faults that only fused kernels have.

pub mod check;
mod lanes;
mod nudge;
mod tolerance;

use std::collections::HashSet;
use std::io::Write;

use ndfuse_conformance::{Difference, Tolerance, Values, difference};
use ndfuse_core::{Runtime, View};
use ndfuse_trace::{Place, Program, Reads, Replay, Step};

use super::file::{Source, failed, source_line};
use super::output::{Failure, Verdict};
use crate::runtime;
use tolerance::{is_exact, loose, tolerance};

const USUAL_ULPS: u32 = 16;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The two devices. After each instruction, B goes on from A's result
    #[arg(short, long, value_name = "A,B", default_value = "ndarray,cpu", value_parser = pair)]
    devices: [String; 2],
    /// The difference allowed in transcendental functions, in units in the last place
    #[arg(long, value_name = "N", default_value_t = USUAL_ULPS)]
    ulps: u32,
}

fn pair(text: &str) -> Result<[String; 2], &'static str> {
    let names: Vec<String> = text.split(',').map(|name| name.trim().into()).collect();
    names.try_into().map_err(|_| "it takes two devices, as in cpu,cuda0")
}

pub(super) fn run(arguments: Arguments, out: &mut dyn Write) -> Verdict {
    let program = arguments.source.load()?;
    let [a, b] = arguments.devices.map(|name| runtime::open(&name));
    compare_devices(&program, [a?, b?], arguments.ulps, out)
}

/// Reports the first disagreement, and says whether there is none.
pub fn compare_devices(program: &Program, runtimes: [&'static Runtime; 2], ulps: u32, out: &mut dyn Write) -> Verdict {
    let (comparison, [a, b]) = (Comparison { program, runtimes }, runtimes.map(Runtime::device));
    if std::ptr::eq(runtimes[0], runtimes[1]) {
        return Err(Failure::Other(format!("both devices are {a}")));
    }
    let Some(instructions) = comparison.one_by_one(ulps.into(), out)? else { return Ok(false) };
    let Some(results) = comparison.fused(out)? else { return Ok(false) };
    writeln!(out, "{a} and {b} agree on {instructions} instructions one by one, and on {results} results when fused")?;
    Ok(true)
}

struct Comparison<'a> {
    program: &'a Program,
    runtimes: [&'static Runtime; 2],
}

/// An instruction that has run by itself.
struct Alone {
    /// What A read.
    inputs: Vec<View>,
    /// What A wrote.
    result: Values,
    difference: Option<Difference>,
}

impl Comparison<'_> {
    /// Small operations would otherwise run on the host, and say nothing of the device.
    fn replays(&self, reads: Reads) -> [Replay; 2] {
        self.runtimes.map(|runtime| Replay::new(runtime, reads, Some(0)))
    }

    fn on_both<T>(
        &self,
        step: &Step,
        mut work: impl FnMut(usize) -> ndfuse_core::Result<T>,
    ) -> Result<[T; 2], Failure> {
        let mut on = |side: usize| work(side).map_err(|error| failed(step, self.runtimes[side].device(), error));
        Ok([on(0)?, on(1)?])
    }

    /// The number of instructions, if all agree.
    fn one_by_one(&self, ulps: f64, out: &mut dyn Write) -> Result<Option<usize>, Failure> {
        let (mut replays, mut count) = (self.replays(Reads::Dropped), 0);
        for (index, step) in self.program.steps().enumerate() {
            let Some(alone) = self.step_alone(&mut replays, &step, ulps)? else { continue };
            count += 1;
            if let Some(found) = alone.difference {
                return self
                    .report(&format!("disagree at instruction {count}"), index, &step, &found, out)
                    .map(|()| None);
            }
        }
        Ok(Some(count))
    }

    /// Takes a step on both devices. If it is an instruction, B goes on from A's result.
    fn step_alone(&self, replays: &mut [Replay; 2], step: &Step, ulps: f64) -> Result<Option<Alone>, Failure> {
        let inputs = step.instruction().into_iter().flat_map(|instruction| instruction.reads());
        let inputs = inputs.map(|place| replays[0].view(place)).collect::<Result<Vec<_>, _>>()?;
        self.on_both(step, |side| replays[side].step(step))?;
        let Some(instruction) = step.instruction() else { return Ok(None) };
        let place = &instruction.out;
        let [a, b] = self.on_both(step, |side| replays[side].fetch(place, step))?.map(|bytes| values(place, bytes));
        let mut found = None;
        if a.bytes != b.bytes {
            found = difference(&b, &a, &tolerance(&instruction.action, &inputs, &a, ulps)?);
            replays[1].store(place, &a.bytes, step)?;
        }
        Ok(Some(Alone { inputs, result: a, difference: found }))
    }

    /// The number of results that agree, if all do that must.
    fn fused(&self, out: &mut dyn Write) -> Result<Option<usize>, Failure> {
        let (mut replays, mut count, mut noted) = (self.replays(Reads::Returned), 0, false);
        // The arrays that depend on some rounding which devices are free in.
        let mut rounded = HashSet::new();
        for (index, step) in self.program.steps().enumerate() {
            if let Some(instruction) = step.instruction()
                && (!is_exact(&instruction.action, instruction.out.layout().dtype)
                    || instruction.reads().any(|input| rounded.contains(&input.array())))
            {
                rounded.insert(instruction.out.array());
            }
            let [Some(a), Some(b)] = self.on_both(&step, |side| replays[side].step(&step))? else { continue };
            let is_rounded = rounded.contains(&a.place().array());
            let [a, b] = [a, b].map(|reading| values(reading.place(), reading.bytes().to_vec()));
            match difference(&b, &a, &if is_rounded { loose(&a) } else { Tolerance::Exact }) {
                None => count += 1,
                Some(found) if !is_rounded => {
                    let finding = "agree on each instruction alone, but disagree when they are fused";
                    return self.report(finding, index, &step, &found, out).map(|()| None);
                }
                Some(found) if !std::mem::replace(&mut noted, true) => {
                    self.report("drift apart, as rounding alone may explain", index, &step, &found, out)?;
                }
                Some(_) => {}
            }
        }
        Ok(Some(count))
    }

    fn report(
        &self,
        finding: &str,
        index: usize,
        step: &Step,
        found: &Difference,
        out: &mut dyn Write,
    ) -> Result<(), Failure> {
        let [a, b] = self.runtimes.map(Runtime::device);
        writeln!(out, "{}: {a} and {b} {finding} ({} of the file)", source_line(step), step.position())?;
        Ok(out.write_all(describe(self.program, index, found, [a, b]).as_bytes())?)
    }
}

/// The lines that show a step, and the values that were wanted and found on the sides with these names.
fn describe(program: &Program, index: usize, found: &Difference, [a, b]: [&str; 2]) -> String {
    let (statement, Difference { count, position, wanted, found, allowed, .. }) = (program.quote(index), found);
    let statement = statement.lines().next().unwrap_or_default();
    let allowed = if *allowed > 0.0 { format!(" by more than {allowed:.1e}") } else { String::new() };
    let element = format!("element {position:?} differs{allowed}, the first of {count}");
    format!("  {statement}\n  {element}\n  {a}: {wanted}\n  {b}: {found}\n")
}

fn values(place: &Place, bytes: Vec<u8>) -> Values {
    Values { dtype: place.layout().dtype, shape: place.layout().shape.to_vec(), bytes }
}
