//! What a run of the suite found.

use std::fmt::{Display, Formatter, Result};

use ndfuse_core::Stats;

const MOST_FAILURES_SHOWN: usize = 12;

/// The outcome of one case, with what the runtime counted during it. The counts mean what they do in [`Stats`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub name: String,
    /// One line for each result that was wrong.
    pub failures: Vec<String>,
    pub kernels: u64,
    pub eager_kernels: u64,
    pub machine_code_kernels: u64,
    pub compilations: u64,
    /// Instructions that ran on the host, and so say nothing about the device. They do not fail a case.
    pub fallbacks: u64,
}

impl Outcome {
    pub(crate) fn new(name: String, failures: Vec<String>, before: &Stats, after: &Stats) -> Outcome {
        Outcome {
            name,
            failures,
            kernels: after.kernels - before.kernels,
            eager_kernels: after.eager_kernels - before.eager_kernels,
            machine_code_kernels: after.machine_code_kernels - before.machine_code_kernels,
            compilations: after.compilations - before.compilations,
            fallbacks: after.fallbacks - before.fallbacks,
        }
    }

    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        write!(formatter, "{:<6} {}", if self.passed() { "ok" } else { "FAILED" }, self.name)?;
        if self.fallbacks > 0 {
            write!(formatter, " ({} instructions fell back to the host)", self.fallbacks)?;
        }
        self.failures.iter().take(MOST_FAILURES_SHOWN).try_for_each(|failure| write!(formatter, "\n    {failure}"))?;
        match self.failures.len().saturating_sub(MOST_FAILURES_SHOWN) {
            0 => Ok(()),
            more => write!(formatter, "\n    and {more} more"),
        }
    }
}

/// The outcomes of a run. It displays as the cases that failed or fell back, and a summary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    pub device: String,
    pub cases: Vec<Outcome>,
}

impl Report {
    /// Whether some case ran, and none failed.
    pub fn passed(&self) -> bool {
        !self.cases.is_empty() && self.cases.iter().all(Outcome::passed)
    }

    /// One count over all cases: `report.total(|case| case.fallbacks)`.
    pub fn total(&self, count: impl Fn(&Outcome) -> u64) -> u64 {
        self.cases.iter().map(count).sum()
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        for case in self.cases.iter().filter(|case| !case.passed() || case.fallbacks > 0) {
            writeln!(formatter, "{case}")?;
        }
        write!(
            formatter,
            "{}: {} of {} cases passed, with {} kernels, {} compilations and {} fallbacks",
            self.device,
            self.total(|case| case.passed().into()),
            self.cases.len(),
            self.total(|case| case.kernels),
            self.total(|case| case.compilations),
            self.total(|case| case.fallbacks),
        )
    }
}
