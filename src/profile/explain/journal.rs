//! The launches of a run, with those that repeat counted together.

#![cfg_attr(not(feature = "command"), allow(dead_code))]

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::Origin;
use ndfuse_trace::printable;

/// Launches of any further kinds are only counted.
const MOST_KINDS: usize = 1000;

/// What makes two launches the same in kind.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Launch {
    pub lines: Vec<(&'static str, u32)>,
    pub reason: String,
    /// A heading and the kernel IR, if any.
    pub stages: Vec<(String, String)>,
    pub sources: Vec<Arc<str>>,
}

#[derive(Default)]
pub(crate) struct Pages {
    /// The order of first appearance, and the count.
    pub kinds: HashMap<Launch, (usize, u64)>,
    pub launches: u64,
    /// Those of the launches that were single instructions with no planning.
    pub at_once: u64,
    pub instructions: u64,
    open: Launch,
}

#[derive(Default)]
pub(crate) struct Journal(Mutex<Pages>);

impl Journal {
    pub(crate) fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note_stage(&self, heading: String, kernel: String) {
        self.pages().open.stages.push((heading, kernel));
    }

    pub(crate) fn note_source(&self, source: &Arc<str>) {
        let sources = &mut self.pages().open.sources;
        if !sources.contains(source) {
            sources.push(source.clone());
        }
    }

    /// What has been noted since the last launch is one, of the instructions from these lines.
    pub(crate) fn end_launch(&self, origins: &[Origin], reason: String) {
        let mut lines: Vec<_> = origins.iter().map(|origin| (origin.file, origin.line)).collect();
        lines.sort_unstable();
        lines.dedup();
        let mut pages = self.pages();
        let launch = Launch { lines, reason, ..std::mem::take(&mut pages.open) };
        let known = pages.kinds.len();
        pages.launches += 1;
        if known < MOST_KINDS || pages.kinds.contains_key(&launch) {
            pages.kinds.entry(launch).or_insert((known, 0)).1 += 1;
        }
    }

    /// What no launch has claimed by the end of a step has run at once.
    pub(crate) fn end_step(&self) {
        let mut pages = self.pages();
        let count = std::mem::take(&mut pages.open).stages.len() as u64;
        pages.at_once += count;
        pages.launches += count;
    }
}

impl Pages {
    /// Each kind of launch with its code. `dialect` is what comes before every source.
    pub(crate) fn show(&self, dialect: Option<&str>) -> String {
        let mut text = String::new();
        _ = self.write(dialect, &mut text);
        text
    }

    fn write(&self, dialect: Option<&str>, out: &mut String) -> fmt::Result {
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_unstable_by_key(|&(_, &(order, _))| order);
        // Each piece of code is printed once, and is then known by its kernel or its number.
        let (mut kernels, mut sources) = (HashMap::new(), Vec::new());
        for &(Launch { lines, reason, stages, sources: used }, &(order, count)) in &kinds {
            let lines: Vec<_> = lines.iter().map(|(file, line)| format!("{}:{line}", printable(file))).collect();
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
        Ok(())
    }
}
