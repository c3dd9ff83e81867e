//! When a loop is compiled, compiled again, or left to Python. It goes by counts, never by a clock.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use ndfuse::config::MachineCode;
use pyo3::intern;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::homes::Home;
use super::interpret::Activation;
use super::machine::{Cause, Guard, Version};
use super::translate::{Refusal, Sightings, translate};
use super::unit::{self, Op, Unit};
use super::{Owned, py};
use crate::boundary::Native;
use crate::object::UnderGil;
use crate::program;

const MOST_VERSIONS: usize = 4;
const MOST_COMPILATIONS: u32 = 16;
/// In units of fuel, of which each stands for about 10 ns of Python: what it costs to enter a version from Python, and
/// to take a side exit.
const ENTRY_COST: u64 = 70;
const EXIT_COST: u64 = 400;
/// A loop is judged too short after this many entries.
const FEWEST_ENTRIES: u64 = 256;
/// The interpreter need not watch a loop for more instructions than this.
const LONGEST_WARM_UP: u64 = 50_000;

#[derive(Clone, Copy)]
pub struct Thresholds {
    /// Turns in Python before a loop is taken over.
    hot: u64,
    /// Turns in the interpreter before it is first compiled.
    warm_up: u64,
    /// Failures of one guard, or turns that no version accepts, before it is compiled again.
    failures: u64,
    /// Whether a loop that gains nothing is left to Python.
    pub weighs_gain: bool,
}

impl Thresholds {
    /// `None` if the compiler is off.
    #[inline]
    pub fn current() -> Option<Thresholds> {
        match program::compile_loops() {
            MachineCode::Auto => Some(Thresholds { hot: 500, warm_up: 16, failures: 100, weighs_gain: true }),
            MachineCode::Always => Some(Thresholds { hot: 0, warm_up: 0, failures: 1, weighs_gain: false }),
            _ => None,
        }
    }

    /// A loop of few turns waits, since it gains more as part of the one around it, which will soon be hot.
    ///
    /// One whose inner loops have burnt much fuel is hot too, since its turns may be independent.
    #[inline]
    pub fn is_hot(self, turns: u64, starts: u64, inner_fuel: u64) -> bool {
        const FEW_TURNS: u64 = 12;
        const MUCH_FUEL: u64 = 1 << 26;
        inner_fuel > MUCH_FUEL || turns > self.hot * if turns < starts * FEW_TURNS { 2 * FEW_TURNS } else { 1 }
    }
}

static BURNT: AtomicU64 = AtomicU64::new(0);

/// All the fuel that machine code has burnt.
#[inline]
pub fn burnt() -> u64 {
    BURNT.load(Relaxed)
}

pub fn note_burnt(fuel: u64) {
    BURNT.store(burnt().wrapping_add(fuel), Relaxed);
}

#[derive(Default)]
pub struct History {
    /// The newest first.
    pub versions: Rc<[Rc<Version>]>,
    pub sightings: FxHashMap<Home, Rc<Sightings>>,
    /// Interpreted since it was last compiled.
    turns: u64,
    compilations: u32,
    compile_seconds: f64,
    /// From Python, and the fuel that they have saved.
    pub entries: u64,
    pub gain: f64,
    side_exits: u64,
    /// Of turns on several threads.
    pub batches: u64,
    /// Entering it from Python costs more than it gains.
    is_short: bool,
    /// The line that keeps it in Python, and why.
    refusal: Option<Refusal>,
    /// It loses to Python, but has become hot in the interpreter, which is slower still and cannot hand it back.
    is_stranded: bool,
}

impl History {
    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }
}

/// Whether Python should hand this loop over.
pub fn admits(unit: &Unit, number: usize) -> bool {
    let this = &unit.loops[number];
    let mut history = this.history.borrow_mut();
    if history.entries == 0 {
        history.refusal = history.refusal.take().or_else(|| refusal_in(unit, number));
    }
    if history.compilations == 0 && Thresholds::current().is_some_and(|limits| limits.weighs_gain) {
        // An inner loop that has become hot first has most of the turns.
        let mut inner = unit.loops.iter().filter(|other| (this.head + 1..this.exhausted).contains(&other.head));
        history.refusal =
            history.refusal.take().or_else(|| inner.find_map(|other| other.history.borrow().refusal.clone()));
    }
    history.entries += 1;
    let gain = history.gain + (history.turns * EXIT_COST) as f64;
    let is_short = history.entries > FEWEST_ENTRIES && gain < (history.entries * ENTRY_COST) as f64;
    history.is_short = is_short && Thresholds::current().is_some_and(|limits| limits.weighs_gain);
    !history.is_refused() && !history.is_short
}

fn refusal_in(unit: &Unit, number: usize) -> Option<Refusal> {
    let this = &unit.loops[number];
    unit.instructions[this.head..this.exhausted].iter().find_map(|instruction| match &instruction.op {
        Op::Refused(reason) => Some(Refusal { line: instruction.line, reason: reason.clone() }),
        _ => None,
    })
}

/// Whether the interpreter should run a call of this function. Python runs the first, so that a long loop in there is
/// judged where it can be handed back.
pub fn admits_call(unit: &Unit) -> bool {
    let is_careful = !unit.loops.is_empty() && Thresholds::current().is_some_and(|limits| limits.weighs_gain);
    (unit.has_been_called.replace(true) || !is_careful)
        && !unit.loops.iter().any(|one| one.history.borrow().is_refused())
}

/// Counts a turn that no version has accepted, and compiles one if it is time. Says whether it has.
pub fn considers(activation: &Activation, number: usize, is_root: bool) -> Native<bool> {
    let (this, Some(limits)) = (&activation.unit.loops[number], Thresholds::current()) else { return Ok(false) };
    let mut history = this.history.borrow_mut();
    history.turns += 1;
    let is_due = match history.compilations {
        0 if is_root => history.turns > limits.warm_up || activation.work > LONGEST_WARM_UP,
        0 => history.turns > limits.hot,
        _ => history.versions.is_empty() || history.turns > limits.failures,
    };
    if !is_due || history.is_refused() && (is_root || !history.is_stranded) {
        return Ok(false);
    }
    (history.turns, history.compilations) = (0, history.compilations + 1);
    let is_spent = history.compilations > MOST_COMPILATIONS;
    drop(history);
    let start = Instant::now();
    let made = match is_spent {
        true => Err(Refusal { line: this.place.0, reason: "its types keep changing".into() }),
        false => translate(activation, number, limits.weighs_gain && is_root)?,
    };
    let mut history = this.history.borrow_mut();
    history.compile_seconds += start.elapsed().as_secs_f64();
    let kept = Vec::from_iter(history.versions.iter().take(MOST_VERSIONS - 1).cloned());
    (history.refusal, history.versions) = match made {
        Ok(version) => {
            (version.loss.clone().filter(|_| limits.weighs_gain), [Rc::new(version)].into_iter().chain(kept).collect())
        }
        Err(refusal) => (Some(refusal), Rc::default()),
    };
    history.is_stranded = history.is_refused() && !history.versions.is_empty();
    Ok(!history.versions.is_empty())
}

/// Counts a side exit. If the guard fails often, the version is dropped, and the next one assumes less.
pub fn note_failure(unit: &Unit, number: usize, version: &Rc<Version>, guard: &Guard) {
    let mut history = unit.loops[number].history.borrow_mut();
    history.side_exits += 1;
    guard.failures.update(|failures| failures + 1);
    let (failures, Some(limits)) = (guard.failures.get(), Thresholds::current()) else { return };
    // Machine code does in a twentieth of the time what fuel stands for.
    if failures < limits.failures || limits.weighs_gain && failures * EXIT_COST * 100 < version.fuel.get() {
        return;
    }
    match &guard.cause {
        Cause::Check(culprits, caution) => culprits.iter().for_each(|one| one.caution.update(|old| old.max(*caution))),
        Cause::Fetch(homes) => homes.iter().for_each(|home| home.note_failures()),
        _ => {}
    }
    history.versions = history.versions.iter().filter(|other| !Rc::ptr_eq(other, version)).cloned().collect();
}

/// What has become of a hot loop.
#[derive(Clone, Default, IntoPyObject)]
pub struct Report {
    file: String,
    line: u32,
    is_compiled: bool,
    entries: u64,
    compilations: u32,
    compile_seconds: f64,
    side_exits: u64,
    batches: u64,
    /// The line and the reason of each step in it, or of what keeps it in Python.
    notes: Vec<(u32, String)>,
}

static UNLOWERED: UnderGil<Vec<Report>> = UnderGil::new(Vec::new());

fn file_of(code: &Owned) -> PyResult<String> {
    code.getattr(intern!(py(), "co_filename")).map(|name| name.to_string())
}

/// Notes a hot loop that has no unit.
pub fn note_unlowered(code: &Owned, line: u32, reason: String) -> Native<()> {
    const MOST_REPORTS: usize = 256;
    let report = Report { file: file_of(code)?, line, notes: vec![(line, reason)], ..Report::default() };
    UNLOWERED.with(py(), |reports| reports.extend((reports.len() < MOST_REPORTS).then_some(report)));
    Ok(())
}

/// The loops that have been compiled or refused.
#[pyfunction]
pub fn hot_loops() -> PyResult<Vec<Report>> {
    let mut reports = UNLOWERED.with(py(), |reports| reports.clone());
    for unit in unit::all() {
        for this in &unit.loops {
            let (file, line, history) = (file_of(&unit.code)?, this.place.0, this.history.borrow());
            let History { entries, compilations, compile_seconds, side_exits, batches, is_short, .. } = *history;
            let steps =
                history.versions.first().filter(|_| !history.is_refused()).map_or(&[][..], |version| &version.steps);
            let mut notes =
                Vec::from_iter(history.refusal.iter().chain(steps).map(|note| (note.line, note.reason.clone())));
            if is_short {
                notes = vec![(line, "it does too little each time that Python starts it".into())];
            }
            let is_compiled = !history.is_refused() && !is_short;
            if compilations > 0 || !is_compiled {
                reports.push(Report {
                    file,
                    line,
                    is_compiled,
                    entries,
                    compilations,
                    compile_seconds,
                    side_exits,
                    batches,
                    notes,
                });
            }
        }
    }
    Ok(reports)
}
