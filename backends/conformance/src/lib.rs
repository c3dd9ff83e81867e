//! The suite that every ndfuse backend passes.
//!
//! Each case is a small program. It runs on the device and on the reference backend, and the results are compared:
//!
//! | Results | Must agree |
//! |---|---|
//! | arithmetic, casts, copies, integer folds, extremes, positions | bit for bit, but any NaN equals any other |
//! | transcendental functions | within [`Options::ulps`] |
//! | float sums, running sums and matrix products of `n` terms | within `(4 + log2 n) ε` of the sum of magnitudes |
//! | float products of `n` factors | within `2 n ε`, relatively |
//!
//! The arrays that a case provides lie inside larger bases, whose other elements must keep their sentinel bytes.
//!
//! ```
//! use ndfuse_conformance::{Options, run};
//!
//! let runtime = ndfuse_core::Runtime::new(Box::new(ndfuse_cpu::Cpu::new(Default::default())));
//! let report = run(runtime, &Options { only: vec!["casts/int8".into()], ..Options::default() });
//! assert!(report.passed(), "{report}");
//! ```

mod cases;
mod compare;
mod placement;
mod report;
mod sample;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use ndfuse_core::Runtime;
use ndfuse_ndarray::Reference;

use cases::Case;
#[doc(hidden)]
pub use compare::{Difference, Tolerance, Values, allowed_error, difference};
pub use report::{Outcome, Report};
use trial::{Role, Trial};

static REFERENCE: LazyLock<&'static Runtime> = LazyLock::new(|| Runtime::new(Box::new(Reference)));

/// Which cases run, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// Only the cases whose names contain one of these. If there are none, all cases.
    pub only: Vec<String>,
    /// Only a slice of small cases, for slow simulators.
    pub quick: bool,
    /// How far a transcendental function may be from the reference, in units in the last place.
    pub ulps: u32,
    /// The runtime's eager threshold during the run. At 0 every operation reaches the device.
    pub eager_below: usize,
    /// Asks for floating-point exceptions, as Python does, which may change a backend's code. Only values are compared.
    pub watch_exceptions: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { only: Vec::new(), quick: false, ulps: 4, eager_below: 0, watch_exceptions: false }
    }
}

impl Options {
    /// The value of [`Options::ulps`] that suits a device. OpenCL and CUDA allow their functions up to 16.
    pub fn ulps_for(device: &str) -> u32 {
        if matches!(device, "cpu" | "ndarray") { Options::default().ulps } else { 16 }
    }
}

/// The names of the cases that these options select.
pub fn case_names(options: &Options) -> Vec<String> {
    selected(options).map(|case| case.name).collect()
}

/// Runs the selected cases. Nothing else may use the runtime meanwhile, or the counts in the report are off.
pub fn run(runtime: &'static Runtime, options: &Options) -> Report {
    run_with_progress(runtime, options, |_| {})
}

/// Like [`run`], and shows each outcome to `progress` as soon as it is known.
pub fn run_with_progress(runtime: &'static Runtime, options: &Options, mut progress: impl FnMut(&Outcome)) -> Report {
    let cases = selected(options).map(|case| run_case(runtime, options, case)).inspect(|case| progress(case)).collect();
    Report { device: runtime.device().to_owned(), cases }
}

fn selected(options: &Options) -> impl Iterator<Item = Case> {
    let is_named = |name: &str| options.only.is_empty() || options.only.iter().any(|part| name.contains(part));
    cases::all().into_iter().filter(move |case| is_named(&case.name) && (case.quick || !options.quick))
}

fn run_case(runtime: &'static Runtime, options: &Options, case: Case) -> Outcome {
    let (threshold, before) = (runtime.eager_below(), runtime.stats());
    runtime.set_eager_below(options.eager_below);
    let failures = catch_unwind(AssertUnwindSafe(|| find_failures(runtime, options, &case)));
    runtime.set_eager_below(threshold);

    let failures = failures.unwrap_or_else(|panic| vec![format!("panicked: {}", ndfuse_core::panic_text(&*panic))]);
    let mut outcome = Outcome::new(case.name, failures, &before, &runtime.stats());
    if outcome.passed() && outcome.kernels == 0 {
        outcome.failures.push("no kernel ran".into());
    }
    outcome
}

fn find_failures(runtime: &'static Runtime, options: &Options, case: &Case) -> Vec<String> {
    let observe = |runtime, role| {
        let mut trial = Trial::new(runtime, role, options);
        (case.body)(&mut trial).and_then(|()| trial.finish())
    };
    match (observe(runtime, Role::Device), observe(*REFERENCE, Role::Reference)) {
        (_, Err(error)) => vec![format!("the reference failed: {error}")],
        (Err(error), _) => vec![format!("the device failed: {error}")],
        (Ok(found), Ok(expected)) => {
            let pairs = found.results.iter().zip(&expected.results);
            pairs.filter_map(|(found, expected)| compare::mismatch(found, expected)).chain(found.damage).collect()
        }
    }
}
