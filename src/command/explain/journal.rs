//! The launches of a run, with those that repeat counted together.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{Ending, Observer, Origin, View};

/// Launches of any further kinds are only counted.
const MOST_KINDS: usize = 1000;

/// What makes two launches the same in kind.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Launch {
    /// The lines of the instructions whose results leave the kernel.
    pub lines: Vec<(&'static str, u32)>,
    pub reason: &'static str,
    /// A heading and the kernel IR, if any.
    pub stages: Vec<(String, String)>,
    pub sources: Vec<Arc<str>>,
}

#[derive(Default)]
pub(super) struct Pages {
    /// The order of first appearance, and the count.
    pub kinds: HashMap<Launch, (usize, u64)>,
    pub launches: u64,
    /// Those of the launches that were single instructions with no planning.
    pub at_once: u64,
    pub instructions: u64,
    open: Launch,
}

#[derive(Default)]
pub(super) struct Journal(Mutex<Pages>);

impl Journal {
    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_stage(&self, heading: String, kernel: String) {
        self.pages().open.stages.push((heading, kernel));
    }

    pub fn note_source(&self, source: &Arc<str>) {
        let sources = &mut self.pages().open.sources;
        if !sources.contains(source) {
            sources.push(source.clone());
        }
    }

    /// What no launch has claimed by the end of a step has run at once.
    pub fn end_step(&self) {
        let mut pages = self.pages();
        let count = std::mem::take(&mut pages.open).stages.len() as u64;
        pages.at_once += count;
        pages.launches += count;
    }
}

pub(super) struct Witness(pub Arc<Journal>);

impl Observer for Witness {
    fn recorded(&self, _: &Instruction<&View>, _: &Origin) {
        self.0.pages().instructions += 1;
    }

    fn launched(&self, origins: &[Origin], ending: Ending) {
        let mut lines: Vec<_> = origins.iter().map(|origin| (origin.file, origin.line)).collect();
        lines.sort_unstable();
        lines.dedup();
        let mut pages = self.0.pages();
        let launch = Launch { lines, reason: reason(ending), ..std::mem::take(&mut pages.open) };
        let known = pages.kinds.len();
        pages.launches += 1;
        if known < MOST_KINDS || pages.kinds.contains_key(&launch) {
            pages.kinds.entry(launch).or_insert((known, 0)).1 += 1;
        }
    }
}

fn reason(ending: Ending) -> &'static str {
    match ending {
        Ending::Read => "the program read an array",
        Ending::Flush => "the program asked for a flush",
        Ending::Urgent | Ending::Exposed | Ending::Strict => {
            "an operation could not wait: on shared memory, under a strict error state, or a small write"
        }
        Ending::QueueFull => "the queue was full",
        Ending::Overlap => "a later operation uses the same memory through another view",
        Ending::Result => "a later operation needs its finished result",
        Ending::Mismatch => "a later operation folds along other axes, or cannot be fused",
        Ending::Limit => "it reached the limit of operations or arrays",
        _ => "the planner chose so",
    }
}
