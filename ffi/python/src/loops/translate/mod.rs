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
mod independence;
mod indexing;
mod instructions;
mod iterators;
mod merges;
mod numbers;
mod objects;
mod operators;
mod products;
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
/// In units of fuel: unboxing an array again, as is needed after each step.
const ARRAY_FETCH_COST: u64 = 45;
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
    /// In units of fuel over the interpreted turns: what machine code saves, and what each step costs.
    gain: u64,
    steps: Vec<(u64, Refusal)>,
    /// How often the commonest step has run, and each instruction that unboxes an array again after a step.
    most_step_runs: u64,
    array_fetches: Vec<u64>,
}

/// Compiles a loop, at whose head the activation is.
pub fn translate(activation: &Activation, number: usize, weighs_gain: bool) -> Native<Result<Version, Refusal>> {
    let (mut learned, line) = (Learned::default(), activation.unit.loops[number].place.0);
    let refused = |line: u32, reason: &str| Ok(Err(Refusal { line, reason: reason.into() }));
    for _ in 0..MOST_PASSES {
        let mut pass = Translator::new(activation, number, &mut learned);
        match pass.root_loop() {
            Err(Obstacle::Raised(stop)) => return Err(stop),
            Err(Obstacle::Unknown(reason) | Obstacle::Refused(reason)) => {
                return refused(activation.unit.instructions[pass.scopes[0].at].line, reason);
            }
            Ok(()) if pass.needs_another_pass => continue,
            Ok(()) => {}
        }
        let fetches: u64 = pass.array_fetches.iter().map(|&runs| runs.min(pass.most_step_runs)).sum();
        let cost = pass.steps.iter().map(|(cost, _)| cost).sum::<u64>() + fetches * ARRAY_FETCH_COST;
        if let Some((_, worst)) =
            pass.steps.iter().max_by_key(|(cost, _)| cost).filter(|_| weighs_gain && cost > pass.gain)
        {
            return Ok(Err(worst.clone()));
        }
        return match pass.code.compile() {
            Ok(code) => Ok(Ok(pass.into_version(code))),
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
            gain: 0,
            steps: Vec::new(),
            most_step_runs: 0,
            array_fetches: Vec::new(),
        }
    }

    fn into_version(self, code: ndfuse_loops::Code) -> Version {
        let variables = self.learned.variables.iter().enumerate();
        let assigned =
            variables.filter(|(_, facts)| facts.is_assigned).map(|(at, facts)| (at, facts.home.clone())).collect();
        let mut steps = Vec::from_iter(self.steps.into_iter().map(|(_, step)| step));
        steps.dedup_by_key(|step| step.line);
        let globals = address_of(&self.activation.frame.globals);
        let (fuel, turn_fuel, has_failed_in_parallel, pause) = Default::default();
        Version {
            code,
            globals,
            assigned,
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
}
