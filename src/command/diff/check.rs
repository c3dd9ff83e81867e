//! `python -m ndfuse --check`: repeats a recorded run beside the reference, and finds the first line where they part.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use ndfuse_conformance::Difference;
use ndfuse_core::{Origin, Runtime};
use ndfuse_trace::{Limits, Program, Step, Tracer};

use super::lanes::{Judgement, Lanes};
use super::tolerance::REFERENCE;
use super::{Comparison, describe};
use crate::command::file::source_line;
use crate::command::output::Failure;
use crate::runtime;

pub struct Report {
    /// 0 if nothing was wrong, 1 if something was, and 2 if the check could not be finished.
    pub status: u8,
    /// Whole lines.
    pub text: String,
    /// The line at fault.
    pub origin: Option<Origin>,
}

impl Report {
    fn unfinished(cause: impl std::fmt::Display) -> Report {
        Report { status: 2, text: format!("the check cannot be finished: {cause}\n"), origin: None }
    }
}

/// A run that is being recorded.
pub struct Check(Tracer);

impl Check {
    /// It records to `file`, unless the setting `trace` names another. No array may exist yet.
    pub fn start(file: &Path) -> ndfuse_core::Result<Check> {
        runtime::trace::ensure(file).map(Check)
    }

    /// Checks what has run so far, on each device that is open, until one fails.
    pub fn finish(&self) -> Vec<Report> {
        self.try_finish().unwrap_or_else(|cause| vec![Report::unfinished(cause)])
    }

    fn try_finish(&self) -> Result<Vec<Report>, Box<dyn std::error::Error>> {
        let (bytes, is_whole) = self.0.finish()?;
        let program = Program::from_bytes("<run>", bytes, Limits { memory: u64::MAX, work: u64::MAX })?;
        let (mut devices, mut reports) = (runtime::opened(), Vec::new());
        devices.retain(|runtime| runtime.device() != "ndarray");
        // What another device got wrong would be held against the processor too.
        devices.sort_by_key(|runtime| runtime.device() == "cpu");
        for device in devices {
            // The lanes need room beside the program's own arrays.
            let limit = device.memory_limit();
            device.set_memory_limit(None);
            let report = compare(&program, device);
            device.set_memory_limit(limit);
            let has_failed = report.status != 0;
            reports.push(report);
            if has_failed {
                return Ok(reports);
            }
        }
        if reports.is_empty() {
            let text = "nothing was checked: no work ran on a device other than the reference\n".into();
            reports.push(Report { status: 0, text, origin: None });
        } else if !is_whole {
            reports.push(Report::unfinished("the rest of the run could not be recorded"));
        }
        Ok(reports)
    }
}

/// Checks a program on one device.
pub fn compare(program: &Program, device: &'static Runtime) -> Report {
    let mut search = Search { comparison: &Comparison { program, runtimes: [device, *REFERENCE] }, nudges: false };
    search.report().unwrap_or_else(Report::unfinished)
}

struct Search<'a> {
    comparison: &'a Comparison<'a>,
    /// Nudged lanes are slow, so they run only once a read has needed them.
    nudges: bool,
}

/// How far one pass came.
#[derive(Default)]
struct Pass {
    instructions: usize,
    reads: usize,
    undecided: usize,
    first_undecided: Option<String>,
    fault: Option<(usize, Step, Judgement)>,
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Search<'_> {
    fn report(&mut self) -> Result<Report, Failure> {
        let (program, device) = (self.comparison.program, self.comparison.runtimes[0].device());
        let Pass { instructions, reads, undecided, first_undecided, fault } = self.pass(None)?;
        let Some((index, mut step, judgement)) = fault else {
            let (instructions, reads) = (count(instructions, "instruction"), count(reads - undecided, "read"));
            let mut text = format!("{device} agrees with the reference on {instructions} and {reads}\n");
            if let Some(line) = first_undecided {
                let undecided = count(undecided, "read");
                text += &format!("  {undecided}, first at {line}, differed as rounding may explain\n");
            }
            return Ok(Report { status: 0, text, origin: None });
        };
        let finding = match judgement {
            Judgement::DiffersAlone(found) => {
                format!(
                    "{device} parts from the reference\n{}",
                    describe(program, index, &found, [device, "reference"])
                )
            }
            Judgement::DiffersFused(found) => {
                let (read_at, (index, found)) = (source_line(&step), self.trace_back(index, found)?);
                step = program.steps().nth(index).expect("the step has been taken");
                let values = describe(program, index, &found, ["alone", "fused"]);
                format!(
                    "{device} parts from the reference when this is fused\n{values}  the result is read at {read_at}\n"
                )
            }
            Judgement::Unrepeatable(found) => {
                let values = found.map(|found| describe(program, index, &found, ["reference", "run"]));
                let values = values.unwrap_or_default();
                format!("the run read other values than the reference, and than {device} gives a second time\n{values}")
            }
            Judgement::Agrees | Judgement::Undecided | Judgement::NeedsNudges => unreachable!("these are no faults"),
        };
        Ok(Report { status: 1, text: format!("{}: {finding}", source_line(&step)), origin: Some(step.origin()) })
    }

    /// Runs up to the first fault. With `probe`, it stops at that instruction, and reads what it wrote.
    fn pass(&mut self, probe: Option<usize>) -> Result<Pass, Failure> {
        let (mut lanes, mut pass) = (Lanes::new(self.comparison, self.nudges), Pass::default());
        for (index, step) in self.comparison.program.steps().enumerate().take(probe.map_or(usize::MAX, |at| at + 1)) {
            let Some(mut judgement) = lanes.step(index, &step)? else { continue };
            match step.instruction() {
                Some(instruction) if probe == Some(index) => judgement = lanes.probe(&instruction.out, &step)?,
                Some(_) => pass.instructions += 1,
                None => pass.reads += 1,
            }
            match judgement {
                Judgement::Agrees => {}
                Judgement::Undecided => {
                    pass.undecided += 1;
                    pass.first_undecided.get_or_insert_with(|| source_line(&step));
                }
                Judgement::NeedsNudges => {
                    drop(lanes);
                    self.nudges = true;
                    return self.pass(probe);
                }
                fault => return Ok(Pass { fault: Some((index, step, fault)), ..pass }),
            }
        }
        Ok(pass)
    }

    /// From a read that is wrong when fused, finds a step that is wrong although those that it reads from are right.
    fn trace_back(&mut self, read: usize, found: Difference) -> Result<(usize, Difference), Failure> {
        let (sources, mut culprit, mut cleared) = (self.sources(read), (read, found), BTreeSet::new());
        loop {
            // Each probe repeats the program, so the ancestors are halved before the nearest are tried in turn.
            let mut suspects = Vec::from_iter(ancestors(&sources, culprit.0).difference(&cleared).copied());
            let before = culprit.0;
            while let Some(&middle) = suspects.get(suspects.len() / 2) {
                let is_wrong = self.probe(middle, &mut culprit, &mut cleared)?;
                suspects.retain(|&suspect| if is_wrong { suspect < middle } else { suspect > middle });
            }
            for &source in &sources[culprit.0] {
                if !cleared.contains(&source) && self.probe(source, &mut culprit, &mut cleared)? {
                    break;
                }
            }
            if culprit.0 == before {
                return Ok(culprit);
            }
        }
    }

    /// Makes the instruction the culprit if it is wrong, and says whether it is.
    fn probe(
        &mut self,
        index: usize,
        culprit: &mut (usize, Difference),
        cleared: &mut BTreeSet<usize>,
    ) -> Result<bool, Failure> {
        match self.pass(Some(index))?.fault {
            Some((at, _, Judgement::DiffersFused(found))) if at == index => *culprit = (index, found),
            _ => _ = cleared.insert(index),
        }
        Ok(culprit.0 == index)
    }

    /// For each step up to `last`, the instructions that last wrote its arrays.
    fn sources(&self, last: usize) -> Vec<Vec<usize>> {
        let mut writers = HashMap::new();
        let steps = self.comparison.program.steps().enumerate().take(last + 1);
        let sources = steps.map(|(index, step)| {
            let arrays = step.instruction().into_iter().flat_map(|instruction| instruction.arrays()).chain(step.read());
            let sources: Vec<usize> = arrays.filter_map(|place| writers.get(&place.array()).copied()).collect();
            writers.extend(step.instruction().map(|instruction| (instruction.out.array(), index)));
            sources
        });
        sources.collect()
    }
}

fn ancestors(sources: &[Vec<usize>], step: usize) -> BTreeSet<usize> {
    let (mut found, mut waiting) = (BTreeSet::new(), vec![step]);
    while let Some(next) = waiting.pop() {
        waiting.extend(sources[next].iter().filter(|&&source| found.insert(source)));
    }
    found
}
