//! Translates a loop's instructions to the IR of `ndfuse-loops`, by running them on types.
//!
//! ```text
//! total += a[i]      guard i < extent of a                  else exit to "load total"
//!                    x = total + load(data of a + 8 * i)
//!                    guard x is finite                      else exit to "load total"
//!                    store x and its type in total's place; take a snapshot
//! ```
//!
//! A pass may learn that it began with a wrong guess: a variable changes its type in the loop, say, or an instruction
//! must be a step. It notes that in [`Learned`] and goes on, and the next pass starts afresh. Only the last is
//! compiled.

mod arithmetic;
mod builtins;
mod calls;
mod creation;
mod draws;
mod exits;
mod flow;
mod folds;
mod formulas;
mod identities;
mod independence;
mod indexing;
mod instructions;
mod iterators;
mod merges;
mod numbers;
mod objects;
mod operators;
mod powers;
mod products;
mod queueing;
mod sweeps;
mod values;
mod variables;
mod views;

use std::any::Any;
use std::rc::Rc;

use ndfuse_core::Flags;
use ndfuse_loops::{Builder, Value as Word};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::interpret::Activation;
use super::machine::{Guard, Version};
use super::types::Type;
use super::unit::Feedback;
use super::{Identity, address_of};
use crate::boundary::{Native, Stop};
use exits::{Snapshot, Suspect};
use flow::Scope;
use merges::Plan;
use values::Value;
pub use variables::Sightings;
use variables::{Facts, Variable};

/// An operation on more elements than this goes to the queue, which has wider vectors and threads.
pub const LARGEST_ARRAY: usize = 4096;
const MOST_PASSES: usize = 24;
/// A larger function would take too long to compile.
const MOST_VALUES: usize = 60_000;

/// A line that machine code cannot run itself, and why.
#[derive(Clone)]
pub struct Refusal {
    pub line: u32,
    pub reason: String,
}

/// Why an instruction has no machine code.
enum Obstacle {
    /// It must be a step. The text follows "because".
    Unknown(&'static str),
    /// The whole loop must be left to Python.
    Refused(&'static str),
    Raised(Stop),
}

type Attempt<T> = Result<T, Obstacle>;

impl From<Stop> for Obstacle {
    fn from(stop: Stop) -> Obstacle {
        Obstacle::Raised(stop)
    }
}

impl From<pyo3::PyErr> for Obstacle {
    fn from(error: pyo3::PyErr) -> Obstacle {
        Obstacle::Raised(error.into())
    }
}

const UNKNOWN_TYPES: Obstacle = Obstacle::Unknown("of the types of its operands");
const UNKNOWN_CALL: Obstacle = Obstacle::Unknown("it calls a function that is not compiled for these arguments");

fn expect(condition: bool) -> Attempt<()> {
    if condition { Ok(()) } else { Err(UNKNOWN_TYPES) }
}

/// An instruction, after those of the inlined calls that lead to it.
type Path = SmallVec<[u32; 4]>;

/// What earlier passes have found.
#[derive(Default)]
struct Learned {
    /// Its arrays are left to the queue.
    queues: bool,
    variables: Vec<Facts>,
    /// The variables that each loop reads, by its head.
    reads: FxHashSet<(Path, usize)>,
    plans: FxHashMap<Path, Plan>,
    steps: FxHashMap<Path, &'static str>,
    /// An attribute of one of these names is loaded each time.
    stored_attributes: FxHashSet<Identity>,
    intrinsics: FxHashMap<Identity, Option<Rc<str>>>,
}

/// What is known at one point of the code.
#[derive(Clone)]
struct State {
    /// By number. Those past the end are in their homes.
    variables: Vec<Variable>,
    stack: Vec<Value>,
    fuel: Word,
    /// What the stack's words in the block already hold.
    saved: Vec<Option<Word>>,
    snapshot: Rc<Snapshot>,
}

struct Translator<'a> {
    activation: &'a Activation,
    /// The number of the loop in its unit.
    root: usize,
    learned: &'a mut Learned,
    needs_another_pass: bool,
    code: Builder,
    state: State,
    is_reachable: bool,
    /// Nothing has been done yet but to unbox what the loop starts with.
    is_entering: bool,
    /// The loop's own unit, and then each call that is being inlined.
    scopes: Vec<Scope>,
    /// The instruction that is blamed if a check fails.
    culprit: Rc<Feedback>,
    /// The present instruction has changed something that the program can see.
    has_effect: bool,
    suspects: Vec<Suspect>,
    /// The floating-point exceptions that NumPy reports, once an instruction has asked.
    watched: Flags,
    proof: Option<independence::Proof>,
    guards: Vec<Guard>,
    retained: Vec<Rc<dyn Any>>,
    /// The instructions that each shared word has come from.
    shared: FxHashMap<Word, Vec<Rc<Feedback>>>,
    /// An inner loop would lose by leaving its arrays to the queue.
    needs_memory: bool,
    /// In units of fuel over the interpreted turns: what machine code saves, what its helpers cost, and what each step
    /// does.
    gain: u64,
    cost: u64,
    /// What those turns would have burnt at the heads of loops, and what an entry spends on unboxing.
    burning: u64,
    entry_cost: u64,
    steps: Vec<(u64, Refusal)>,
    /// How often the commonest step has run, and the runs and the cost of each unboxing that may follow a step.
    most_step_runs: u64,
    unboxings: Vec<(u64, u64)>,
}

/// Compiles a loop, at whose head the activation is. With `must_gain`, one that would lose to Python is refused.
pub fn translate(activation: &Activation, number: usize, must_gain: bool) -> Native<Result<Version, Refusal>> {
    let (this, line) = (&activation.unit.loops[number], activation.unit.loops[number].place.0);
    let queues = queueing::has_queued_work(&activation.unit, this.head..this.exhausted);
    let mut learned = Learned { queues, ..Learned::default() };
    let refused = |line: u32, reason: &str| Ok(Err(Refusal { line, reason: reason.into() }));
    for _ in 0..MOST_PASSES {
        let mut pass = Translator::new(activation, number, &mut learned);
        match pass.root_loop() {
            Err(Obstacle::Raised(stop)) => return Err(stop),
            Err(Obstacle::Unknown(reason) | Obstacle::Refused(reason)) => {
                return refused(activation.unit.instructions[pass.scopes[0].at].line, reason);
            }
            Ok(()) if pass.needs_memory && pass.learned.queues => {
                learned = Learned::default();
                continue;
            }
            Ok(()) if pass.needs_another_pass => continue,
            Ok(()) => {}
        }
        let loss = pass.loss(line);
        if let Some(refusal) = loss.clone().filter(|_| must_gain) {
            return Ok(Err(refusal));
        }
        return match pass.code.compile() {
            Ok(code) => Ok(Ok(pass.into_version(code, loss))),
            Err(reason) => refused(line, &reason),
        };
    }
    refused(line, "its types do not settle")
}

impl<'a> Translator<'a> {
    fn new(activation: &'a Activation, root: usize, learned: &'a mut Learned) -> Translator<'a> {
        let mut code = Builder::default();
        let fuel = code.load(values::INT, code.argument(), 8 * super::machine::word::FUEL as i32);
        let snapshot = Rc::new(Snapshot::empty(fuel));
        Translator {
            activation,
            root,
            learned,
            needs_another_pass: false,
            code,
            state: State { variables: Vec::new(), stack: Vec::new(), fuel, saved: Vec::new(), snapshot },
            is_reachable: true,
            is_entering: true,
            scopes: Vec::new(),
            culprit: Rc::default(),
            has_effect: false,
            suspects: Vec::new(),
            watched: Flags::DEFAULT,
            proof: None,
            guards: Vec::new(),
            retained: Vec::new(),
            shared: FxHashMap::default(),
            needs_memory: false,
            gain: 0,
            cost: 0,
            burning: 0,
            entry_cost: 0,
            steps: Vec::new(),
            most_step_runs: 0,
            unboxings: Vec::new(),
        }
    }

    fn into_version(self, code: ndfuse_loops::Code, loss: Option<Refusal>) -> Version {
        let net = self.gain.saturating_sub(self.cost + self.stepping());
        let worth = if self.burning == 0 { 1.0 } else { (net as f64 / self.burning as f64).min(1.0) };
        let variables = self.learned.variables.iter().enumerate();
        let assigned =
            variables.filter(|(_, facts)| facts.is_assigned).map(|(at, facts)| (at, facts.home.clone())).collect();
        let numeric = self.learned.variables.iter().filter(|facts| facts.has_been_numeric());
        let numeric = numeric.map(|facts| facts.home.clone()).collect();
        let mut steps = Vec::from_iter(self.steps.into_iter().map(|(_, step)| step));
        steps.retain(|step| step.reason != queueing::RECORDS);
        steps.dedup_by_key(|step| step.line);
        let globals = address_of(&self.activation.frame.globals);
        let (fuel, turn_fuel, has_failed_in_parallel, pause) = Default::default();
        Version {
            code,
            globals,
            assigned,
            numeric,
            worth,
            loss,
            entry_cost: self.entry_cost,
            variable_count: self.learned.variables.len(),
            guards: self.guards,
            steps,
            _retained: self.retained,
            independent: self.proof.and_then(independence::Proof::conclude),
            has_failed_in_parallel,
            pause,
            fuel,
            turn_fuel,
        }
    }

    /// Notes that the present instruction saves this much fuel each time.
    fn saves(&mut self, fuel: u64) {
        self.gain += fuel * u64::from(self.culprit.runs.get());
    }

    fn spends(&mut self, fuel: u64) {
        self.cost += fuel * u64::from(self.culprit.runs.get());
    }

    /// Notes that an object is unboxed here, on the paths that have had a step.
    fn spends_after_steps(&mut self, ty: &Type, fuel: u64) {
        // Work on an array has to finish early.
        let waiting = if self.learned.queues && ty.has_array() { instructions::LARGE_STEP_COST } else { 0 };
        let cost = fuel + ty.unboxing_cost() + waiting;
        if self.is_entering {
            self.entry_cost += cost
        } else {
            self.unboxings.push((self.culprit.runs.get().into(), cost))
        }
    }

    /// What the steps cost in all.
    fn stepping(&self) -> u64 {
        let unboxing = self.unboxings.iter().map(|&(runs, cost)| runs.min(self.most_step_runs) * cost);
        self.steps.iter().map(|&(cost, _)| cost).chain(unboxing).sum()
    }

    /// Why Python would be as quick, if it would.
    fn loss(&self, line: u32) -> Option<Refusal> {
        let stepping = self.stepping();
        let worst = self.steps.iter().max_by_key(|(cost, _)| cost).filter(|_| stepping > self.cost);
        let on_objects = || Refusal { line, reason: "it does little but reach into objects".into() };
        (stepping + self.cost > self.gain).then(|| worst.map_or_else(on_objects, |(_, step)| step.clone()))
    }
}
