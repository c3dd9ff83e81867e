//! Runs a version of a loop, and turns what it leaves in memory back into Python's state.
//!
//! Machine code works on one block of words, laid out as [`word`] says. It stores a variable there at each assignment,
//! with its type, so a side exit has only the stack to store. Small arrays that it makes lie in an arena after those
//! words. They become objects, and the arena is emptied, whenever Python is about to run.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndfuse_loops::Code;
use smallvec::SmallVec;

use super::boxing::Boxer;
use super::homes::Home;
use super::interpret::{Activation, Call};
use super::parallel::{self, Touched};
use super::translate::{Refusal, Sightings};
use super::turns::{Iter, Turns};
use super::types::Type;
use super::unboxing::has_words;
use super::unit::{Caution, Feedback, Unit};
use super::{Owned, address_of, policy, py};
use crate::boundary::{Native, Stop};
use crate::object::UnderGil;

/// Places in the block, in words.
pub mod word {
    use super::super::types::MOST_WORDS;

    /// The address of the [`super::Run`].
    pub const RUN: usize = 0;
    /// The address of the arena's first free byte.
    pub const FREE: usize = 1;
    /// The last serial number that a view has got.
    pub const SERIAL: usize = 2;
    /// What is left at an exit.
    pub const FUEL: usize = 3;
    /// The operands and results of helpers.
    pub const SCRATCH: usize = 4;
    pub const MOST_STACKED: usize = 512;
    pub const STACK: usize = SCRATCH + MOST_STACKED;
    const VARIABLES: usize = STACK + MOST_STACKED;
    pub const MOST_VARIABLES: usize = 256;
    pub const ARENA: usize = variable(MOST_VARIABLES);
    pub const END: usize = ARENA + (2 << 20) / 8;

    /// The address of its [`super::Assignment`] if it has been assigned since Python last ran, or else 0. Its words follow.
    pub const fn variable(number: usize) -> usize {
        VARIABLES + number * (1 + MOST_WORDS)
    }
}

/// Machine code burns a unit for about 10 ns that Python would have taken, and four for each byte of the arena. An
/// inner loop stops when all is gone, and the outermost when a quarter is, since that one is the cheaper to enter
/// again.
pub const FUEL: i64 = 1 << 22;

pub struct Version {
    pub code: Code,
    /// The address of the globals that it was made for, which is only compared.
    pub globals: u64,
    /// The variables that it may assign, by their numbers.
    pub assigned: Vec<(usize, Home)>,
    /// The variables that have held floats or tuples.
    pub numeric: Vec<Home>,
    /// How much of the fuel that it burns is time saved, and what each entry spends on unboxing.
    pub worth: f64,
    pub entry_cost: u64,
    /// Why Python would be quicker, if it would.
    pub loss: Option<Refusal>,
    pub variable_count: usize,
    pub guards: Vec<Guard>,
    pub steps: Vec<Refusal>,
    /// What the code has the addresses of.
    pub _retained: Vec<Rc<dyn Any>>,
    /// The arrays that it touches, if its turns are independent.
    pub independent: Option<Vec<Touched>>,
    pub has_failed_in_parallel: Cell<bool>,
    /// How much more it must burn on one thread, because other threads have been slow to start.
    pub pause: Cell<u64>,
    /// How much it has burnt in all, and lately in one turn.
    pub fuel: Cell<u64>,
    pub turn_fuel: Cell<u64>,
}

pub struct Assignment {
    pub ty: Type,
    /// The value may be another variable's, whose object it must then have.
    pub is_shared: bool,
}

pub struct Guard {
    pub exit: Rc<Exit>,
    pub cause: Cause,
    pub failures: Cell<u64>,
}

/// Why machine code is left.
#[derive(Clone)]
pub enum Cause {
    /// The loop has ended.
    Finished,
    /// The version is not for these types. Nothing has changed.
    Entry,
    /// A step has raised an error. The variables are in their homes.
    Raised,
    /// At the head of a loop, just before the exit's instruction.
    OutOfFuel,
    ArenaFull,
    /// These instructions may need this much caution.
    Check(Vec<Rc<Feedback>>, Caution),
    Fetch(Vec<Rc<Sightings>>),
    /// A type or a path that the interpreter had not seen. It notes them as it goes on.
    Surprise,
}

/// What the words on the stack are, and where the interpreter goes on.
#[derive(Default)]
pub struct Exit {
    pub stack: Vec<Type>,
    /// The calls that were inlined, the outermost first.
    pub calls: Vec<Inlined>,
    /// In the innermost unit.
    pub next: usize,
}

#[derive(Clone)]
pub struct Inlined {
    pub unit: Rc<Unit>,
    /// Where the callee is on the stack. A value for each of its names follows, and then its own stack.
    pub base: usize,
    /// The caller's instruction.
    pub call: usize,
}

/// One entry into machine code, as its helpers get it.
pub struct Run<'a> {
    pub activation: &'a mut Activation,
    version: &'a Version,
    block: *mut u64,
    /// The objects whose addresses machine code may have. It counts no references itself.
    pub kept: Vec<Owned>,
    pub error: Option<Stop>,
    /// It changes whenever Python may have run.
    pub period: u64,
}

fn new_period() -> u64 {
    static PERIODS: AtomicU64 = AtomicU64::new(0);
    // The GIL orders these.
    PERIODS.store(PERIODS.load(Relaxed) + 1, Relaxed);
    PERIODS.load(Relaxed)
}

impl<'a> Run<'a> {
    /// The block must not be moved or freed while the run lasts.
    pub fn new(
        activation: &'a mut Activation,
        version: &'a Version,
        block: &mut [u64],
        iterator: Option<Owned>,
    ) -> Run<'a> {
        assert_eq!(block.len(), word::END);
        let (block, kept) = (block.as_mut_ptr(), Vec::from_iter(iterator));
        Run { activation, version, block, kept, error: None, period: new_period() }
    }

    /// Runs the machine code, and gives the guard that it has left by.
    pub fn enter(&mut self) -> &'a Guard {
        let (version, block, iterator) = (self.version, self.block, self.kept.first().map_or(0, address_of));
        let (arena, header) =
            (block.wrapping_add(word::ARENA).expose_provenance() as u64, &mut self.words(0)[..=word::SCRATCH]);
        header.copy_from_slice(&[std::ptr::from_mut(self).expose_provenance() as u64, arena, 1, FUEL as u64, iterator]);
        // SAFETY: the block is laid out as the code expects, and no variable in it is marked as assigned.
        &version.guards[unsafe { version.code.run(block) } as usize]
    }

    /// The words from this place to the arena. Machine code must not run while they are borrowed.
    pub fn words<'w>(&self, from: usize) -> &'w mut [u64] {
        // SAFETY: the block has these words, and each caller takes a part that no other has.
        unsafe { std::slice::from_raw_parts_mut(self.block.add(from), word::ARENA - from) }
    }

    /// Stores the variables that have been assigned in their homes, and ends the life of every address in machine code.
    pub fn write_back(&mut self, mut boxer: Boxer) -> Native<()> {
        let (frame, mut values) = (&self.activation.frame, SmallVec::<[(_, Native<Owned>); 8]>::new());
        for (number, home) in &self.version.assigned {
            let (mark, words) = self.words(word::variable(*number)).split_first_mut().expect("a variable has words");
            let assignment = std::ptr::with_exposed_provenance::<Assignment>(std::mem::take(mark) as usize);
            // SAFETY: the word is 0 or the address of what the version keeps.
            let Some(Assignment { ty, is_shared }) = (unsafe { assignment.as_ref() }) else { continue };
            let new = values.iter().filter_map(|(_, value)| value.as_ref().ok().cloned());
            let old = self.version.numeric.iter().filter_map(|home| home.read(frame, &self.activation.unit).ok()?);
            let equal = is_shared.then(|| old.chain(new).find(|object| has_words(object, ty, words))).flatten();
            // SAFETY: that type's words follow the mark.
            values.push((home, equal.map_or_else(|| unsafe { boxer.take(ty, &mut &*words) }, Ok)));
        }
        drop(boxer);
        self.words(word::FREE)[0] = self.block.wrapping_add(word::ARENA).expose_provenance() as u64;
        // One failure must not lose the other variables.
        let written = values.into_iter().map(|(home, value)| home.write(frame, value?)).fold(Ok(()), Result::and);
        self.kept.clear();
        self.period = new_period();
        written
    }
}

/// Where the interpreter goes on.
pub struct Left {
    pub next: usize,
    /// The call that instruction `next` is waiting for.
    pub inner: Option<Box<Call>>,
    pub is_out_of_fuel: bool,
}

static BLOCKS: UnderGil<Vec<Box<[u64]>>> = UnderGil::new(Vec::new());

pub fn take_block() -> Box<[u64]> {
    BLOCKS.with(py(), Vec::pop).unwrap_or_else(|| vec![0; word::END].into())
}

/// No variable in it may be marked as assigned.
pub fn give_back(block: Box<[u64]>) {
    const MOST_IDLE_BLOCKS: usize = 16;
    BLOCKS.with(py(), |blocks| blocks.extend((blocks.len() < MOST_IDLE_BLOCKS).then_some(block)));
}

/// The next number and the step of a counter on top of the stack.
fn progress(activation: &Activation) -> Option<(i64, i64)> {
    let Iter::Counter([next, _, step]) = *Turns::of(activation.stack.last()?)?.iter.borrow() else { return None };
    Some((next, step))
}

/// Runs a version from the head of its loop. `None` if it is not for these types.
pub fn run(activation: &mut Activation, number: usize, version: &Rc<Version>) -> Native<Option<Left>> {
    let unit = activation.unit.clone();
    if version.globals != address_of(&activation.frame.globals) {
        return Ok(None);
    }
    if parallel::run_batch(activation, version)? {
        unit.loops[number].history.borrow_mut().batches += 1;
        return Ok(Some(Left { next: unit.loops[number].head, inner: None, is_out_of_fuel: true }));
    }
    let (mut block, before) = (take_block(), version.independent.as_ref().and_then(|_| progress(activation)));
    let base = activation.stack.len() - usize::from(unit.loops[number].is_for);
    let iterator = activation.stack.drain(base..).next();
    let mut run = Run::new(activation, version, &mut block, iterator);
    let guard = run.enter();
    let burnt = (FUEL - run.words(word::FUEL)[0] as i64) as u64;
    let left = match guard.cause {
        Cause::Entry => {
            run.activation.stack.extend(run.kept.drain(..).take(unit.loops[number].is_for.into()));
            Ok(None)
        }
        Cause::Raised => Ok(None),
        _ => leave(&mut run, guard).map(Some),
    };
    let error = run.error.take();
    if let (Some((first, step)), Cause::OutOfFuel, Some(Type::Counter)) =
        (before, &guard.cause, guard.exit.stack.first())
    {
        version.turn_fuel.set(burnt / ((run.words(word::STACK)[0] as i64 - first) / step).max(1) as u64);
    }
    // A turn whose inner loops are long is enough of a warm-up.
    run.activation.work += burnt / 64;
    drop(run);
    give_back(block);
    policy::note_burnt(burnt);
    version.fuel.update(|fuel| fuel + burnt);
    version.pause.update(|pause| pause.saturating_sub(burnt));
    unit.loops[number].history.borrow_mut().gain += burnt as f64 * version.worth - version.entry_cost as f64;
    if matches!(guard.cause, Cause::Check(..) | Cause::Fetch(_) | Cause::Surprise) {
        policy::note_failure(&unit, number, version, guard);
    }
    error.map_or(left, Err)
}

fn leave(run: &mut Run<'_>, guard: &Guard) -> Native<Left> {
    let (exit, mut boxer, mut words) = (&guard.exit, Boxer::default(), &*run.words(word::STACK));
    // SAFETY: the exit has stored the words of these types.
    let stack: Native<Vec<_>> = exit.stack.iter().map(|ty| unsafe { boxer.take(ty, &mut words) }).collect();
    run.write_back(boxer)?;
    let (mut stack, mut inner) = (stack?, None);
    let mut next = exit.next - usize::from(matches!(guard.cause, Cause::OutOfFuel));
    for inlined in exit.calls.iter().rev() {
        let own = stack.split_off(inlined.base + 1 + inlined.unit.names.len());
        let values = stack.drain(inlined.base + 1..).zip(&exit.stack[inlined.base + 1..]);
        let variables = values.map(|(value, ty)| (*ty != Type::Unbound).then_some(value)).collect();
        let callee = stack.remove(inlined.base);
        inner = Some(Box::new(Call { unit: inlined.unit.clone(), callee, variables, stack: own, next, inner }));
        next = inlined.call;
    }
    run.activation.stack.extend(stack);
    Ok(Left { next, inner, is_out_of_fuel: matches!(guard.cause, Cause::OutOfFuel | Cause::ArenaFull) })
}
