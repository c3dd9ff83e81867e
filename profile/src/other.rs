//! The time outside ndfuse's work, by line and by package, and what a reader should be told first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use crate::report::{Place, Report};
use crate::summary::longest_first;
use crate::table::{percent, time};

/// A package is worth including if NumPy works for it for this share of the run, and for enough samples to be sure.
const WORTH_INCLUDING: (f64, f64) = (0.1, 0.02);

/// Time that a front end's samples found in one place.
pub struct Sampled {
    /// The program's innermost file and line.
    pub line: Option<(String, u32)>,
    /// The installed package that was running for that line.
    pub package: Option<String>,
    pub seconds: f64,
    /// NumPy was working on a large array for the package's own code.
    pub in_numpy: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct OtherCode {
    pub seconds: f64,
    pub sampled: bool,
    pub lines: Vec<OtherLine>,
    pub packages: Vec<Package>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct OtherLine {
    #[serde(flatten)]
    pub place: Place,
    pub source: Option<String>,
    pub seconds: f64,
    pub packages: Vec<Package>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Package {
    pub name: String,
    pub seconds: f64,
    pub numpy_seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Note {
    pub kind: &'static str,
    pub package: Option<String>,
    pub text: String,
}

fn packages<'a>(samples: impl IntoIterator<Item = &'a Sampled>) -> Vec<Package> {
    let mut packages = BTreeMap::new();
    for sample in samples {
        let Some(name) = &sample.package else { continue };
        let package =
            packages.entry(name).or_insert_with(|| Package { name: name.clone(), seconds: 0.0, numpy_seconds: 0.0 });
        package.seconds += sample.seconds;
        package.numpy_seconds += if sample.in_numpy { sample.seconds } else { 0.0 };
    }
    longest_first(packages.into_values(), |package| package.seconds)
}

/// A place's file lasts as long as the process, so each name is kept only once.
fn kept(file: &str) -> &'static str {
    static FILES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    let file = files.get(file).copied().unwrap_or_else(|| file.to_owned().leak());
    files.insert(file);
    file
}

impl Report {
    /// Adds what a front end says of its hot loops.
    #[doc(hidden)]
    pub fn with_loops(mut self, texts: Vec<String>) -> Report {
        self.notes.extend(texts.into_iter().map(|text| Note { kind: "loop", package: None, text }));
        self
    }

    /// Divides the time outside ndfuse's work. `None` says that the front end could take no samples.
    #[doc(hidden)]
    pub fn with_samples(mut self, samples: Option<&[Sampled]>) -> Report {
        let Some(samples) = samples else {
            let text = "Other code has no lines, because Python's stacks could not be sampled on this system.".into();
            self.notes.push(Note { kind: "not_sampled", package: None, text });
            return self;
        };
        let mut lines: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for sample in samples {
            if let Some((file, line)) = &sample.line {
                lines.entry(Place { file: kept(file), line: *line }).or_default().push(sample);
            }
        }
        let lines = lines.into_iter().map(|(place, samples)| OtherLine {
            place,
            source: None,
            seconds: samples.iter().map(|sample| sample.seconds).sum(),
            packages: packages(samples),
        });
        let lines = longest_first(lines, |line| line.seconds);
        self.other = OtherCode { sampled: true, lines, packages: packages(samples), ..self.other };
        let least = (WORTH_INCLUDING.0 * self.seconds).max(WORTH_INCLUDING.1);
        for Package { name, numpy_seconds, .. } in self.other.packages.iter().filter(|it| it.numpy_seconds >= least) {
            let (spent, share) = (time(*numpy_seconds), percent(numpy_seconds / self.seconds));
            let text = format!(
                "The installed package {name} spent {spent} ({share}) in NumPy. \
                 To give it ndfuse, run with: python -m ndfuse --include {name}"
            );
            self.notes.push(Note { kind: "include", package: Some(name.clone()), text });
        }
        self
    }

    pub(crate) fn note_on_kernels(&self) -> Option<Note> {
        let has_fused = self.kernels.iter().any(|kernel| matches!(kernel.kind, "fused" | "custom"));
        let (kind, text) = if self.totals.kernels.count == 0 {
            ("no_kernel", "ndfuse ran no kernel at all, so it made nothing faster.")
        } else if !has_fused && self.unlisted_launches == 0 {
            ("no_fusion", "ndfuse fused nothing: each operation ran by itself, as those on small arrays do.")
        } else {
            return None;
        };
        Some(Note { kind, package: None, text: text.into() })
    }
}
