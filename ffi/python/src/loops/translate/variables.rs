//! Variables: the loop's own names, and whatever else it reads that cannot change while machine code runs.

use std::cell::Cell;
use std::rc::Rc;

use ndfuse_core::Flags;
use pyo3::prelude::*;

use super::values::Value;
use super::{Attempt, Obstacle, Translator, expect};
use crate::loops::deaths::has_finalizer;
use crate::loops::helpers::{self, Fetched};
use crate::loops::homes::Home;
use crate::loops::machine::{Assignment, Cause, word};
use crate::loops::profiles::{Profile, Seen};
use crate::loops::types::Type;
use crate::loops::{Identity, Owned};

const UNSTEADY: Obstacle = Obstacle::Unknown("a variable keeps changing its type");

#[derive(Clone)]
pub enum Variable {
    /// Its home has its value, which had this type before Python last ran.
    AtHome(Option<Rc<Seen>>),
    Known(Value),
    /// Its home or the block has its value, so only a step can load it.
    Unknown,
}

impl Variable {
    pub(super) fn value(&self) -> Option<&Value> {
        if let Variable::Known(value) = self { Some(value) } else { None }
    }
}

pub struct Facts {
    pub home: Home,
    /// Its name in the loop's unit, unless something else reaches it too.
    pub name: Option<usize>,
    pub is_assigned: bool,
    /// Its home was empty when the loop was compiled.
    is_missing: bool,
    /// It then held an object whose death runs code.
    is_mortal: bool,
    sightings: Rc<Sightings>,
}

impl Facts {
    pub(super) fn has_been_numeric(&self) -> bool {
        let mut seen = [&self.sightings.at_entry, &self.sightings.surprises].into_iter().filter_map(Profile::seen);
        seen.any(|seen| seen.ty.keeps_identity())
    }

    /// What the variable is where its paths do not agree.
    pub(super) fn lost(&self) -> Variable {
        if self.is_assigned { Variable::Unknown } else { Variable::AtHome(None) }
    }
}

/// What a home has held, over all the versions of a loop.
#[derive(Default)]
pub struct Sightings {
    at_entry: Profile,
    /// What machine code has found there, after a step, in place of what it expected.
    surprises: Profile,
    has_surprised: Cell<bool>,
    /// How many versions it has cost.
    failures: Cell<u8>,
}

impl Sightings {
    fn observe(profile: &Profile, home: &Home, object: &Owned) {
        match home.is_setting() {
            true => profile.replace(Seen::any(Type::Constant(Identity(object.clone())))),
            false => profile.observe(object),
        }
    }

    pub fn note_surprise(&self, home: &Home, object: Option<&Owned>) {
        self.has_surprised.set(true);
        object.inspect(|object| Sightings::observe(&self.surprises, home, object));
    }

    pub fn note_failures(&self) {
        self.failures.update(|failures| failures.saturating_add(self.has_surprised.take().into()));
    }

    fn is_steady(&self) -> bool {
        self.failures.get() < 3
    }
}

impl Translator<'_> {
    /// The number of a home's variable. `name` is the loop's own name by which it is reached, if it is.
    fn variable(&mut self, home: Home, name: Option<usize>) -> Attempt<usize> {
        let variables = &mut self.learned.variables;
        let number = variables.iter().position(|facts| facts.home == home).unwrap_or(variables.len());
        if number == word::MOST_VARIABLES {
            return Err(Obstacle::Refused("it has too many variables"));
        } else if number == variables.len() {
            let history = &self.activation.unit.loops[self.root].history;
            let sightings = history.borrow_mut().sightings.entry(home.clone()).or_default().clone();
            let present = home.read(&self.activation.frame, &self.activation.unit)?;
            present.as_ref().inspect(|object| Sightings::observe(&sightings.at_entry, &home, object));
            let (is_missing, is_mortal) = (present.is_none(), present.as_ref().is_some_and(has_finalizer));
            variables.push(Facts { home, name, is_assigned: false, is_missing, is_mortal, sightings });
        } else if variables[number].name.take_if(|known| Some(*known) != name).is_some() {
            self.needs_another_pass = true;
        }
        self.state.variables.resize(variables.len(), Variable::AtHome(None));
        Ok(number)
    }

    /// Unboxes those of these variables that are at home and can be, each as what comes with it, if anything does.
    pub(super) fn fetch(&mut self, wanted: &[(usize, Option<Seen>)]) -> Attempt<()> {
        let mut list = Vec::new();
        for &(number, ref model) in wanted {
            let Facts { home, sightings, is_missing, .. } = &self.learned.variables[number];
            let Variable::AtHome(before) = &self.state.variables[number] else { continue };
            let at_entry = || sightings.at_entry.seen().filter(|_| !is_missing);
            let surprise = sightings.surprises.seen().filter(|_| !self.is_entering);
            let expected = match (before.as_deref().or(model.as_ref()).cloned().or_else(at_entry), surprise) {
                (Some(expected), Some(surprise)) => expected.join(&surprise).or(Some(surprise)),
                (expected, surprise) => expected.or(surprise),
            };
            if let Some(expected) = expected.filter(|_| sightings.is_steady()).map(|seen| self.expectation(seen)) {
                let sightings = (!self.is_entering).then(|| sightings.clone());
                list.push(Fetched { number, home: home.clone(), expected, sightings });
            }
        }
        if list.is_empty() {
            return Ok(());
        }
        let cause = Cause::Fetch(list.iter().filter_map(|one| one.sightings.clone()).collect());
        let expected = Vec::from_iter(list.iter().map(|one| (one.number, one.expected.clone())));
        let list = self.retain(list.into_boxed_slice());
        self.call_helper(helpers::fetch as _, &[list], cause)?;
        for (number, seen) in expected {
            let value = self.load_value(&seen, word::variable(number) + 1);
            let finding = match self.learned.variables[number].home {
                Home::Fast(_) | Home::Cell(_) => 0,
                Home::Global(..) | Home::Builtin(..) | Home::Hidden(_) => 2,
                _ => 8,
            };
            self.spends_after_steps(&value.ty, finding);
            self.state.variables[number] = Variable::Known(value);
        }
        Ok(())
    }

    pub(super) fn read(&mut self, home: Home) -> Attempt<Value> {
        self.read_as(home, None)
    }

    fn read_as(&mut self, home: Home, name: Option<usize>) -> Attempt<Value> {
        let number = self.variable(home, name)?;
        for scope in &self.scopes {
            for (_, head) in scope.heads.iter().filter(|(range, _)| range.contains(&scope.at)) {
                self.needs_another_pass |= self.learned.reads.insert((head.path.clone(), number));
            }
        }
        self.fetch(&[(number, None)])?;
        let (facts, value) = (&self.learned.variables[number], self.state.variables[number].value().ok_or(UNSTEADY)?);
        let has_parts = matches!(value.ty, Type::Object | Type::Function { .. }) && !facts.is_assigned;
        Ok(Value { origin: has_parts.then(|| Rc::new(facts.home.clone())), ..value.clone() })
    }

    /// Whether the home has a value now, as the loop is being compiled.
    pub(super) fn is_filled(&self, home: &Home) -> Attempt<bool> {
        Ok(home.read(&self.activation.frame, &self.activation.unit)?.is_some())
    }

    pub(super) fn read_setting(&mut self, home: Home) -> Attempt<i64> {
        match self.read(home) {
            Ok(Value { ty: Type::Constant(setting), .. }) => Ok(setting.0.extract()?),
            Ok(_) | Err(Obstacle::Unknown(_)) => {
                Err(Obstacle::Unknown("NumPy reports underflow, or the device is not `cpu`"))
            }
            Err(other) => Err(other),
        }
    }

    /// Each instruction that computes as NumPy does must call this first.
    pub(super) fn follow_numpy(&mut self) -> Attempt<()> {
        self.watched = Flags::from_bits(self.read_setting(Home::Watched)? as u8);
        Ok(())
    }

    /// Where a name of the innermost scope is: on the stack, or in a home.
    fn locate(&mut self, name: usize) -> Attempt<Result<usize, Home>> {
        let scope = self.scope();
        let home = scope.unit.names[name].home.clone();
        let Some(call) = scope.inlined.clone() else { return Ok(Err(home)) };
        Ok(match home {
            Home::Fast(_) | Home::Hidden(_) => Ok(call.base + 1 + name),
            // No closure can have a cell of its own, since making one is a step.
            Home::Cell(slot) if slot < call.unit.first_free => Ok(call.base + 1 + name),
            Home::Global(_, text) => Err(Home::Global(scope.namespace.clone(), text)),
            Home::Cell(slot) => {
                let (callee, at) =
                    (self.state.stack[call.base].origin.clone().ok_or(UNSTEADY)?, slot - call.unit.first_free);
                let own = usize::try_from(self.read_setting(Home::SlotOfCell(callee.clone(), at))?);
                Err(own.map_or(Home::Closure(callee, at), Home::Cell))
            }
            other => Err(other),
        })
    }

    pub(super) fn load(&mut self, name: usize) -> Attempt<Value> {
        let home = match self.locate(name)? {
            Ok(place) => {
                return expect(self.state.stack[place].ty != Type::Unbound).map(|()| self.state.stack[place].clone());
            }
            Err(home) => home,
        };
        let is_assigned = self.learned.variables.iter().any(|facts| facts.home == home && facts.is_assigned);
        match &home {
            Home::Global(namespace, text) if !is_assigned && !self.is_filled(&home)? => {
                self.read(Home::Builtin(namespace.clone(), text.clone()))
            }
            _ => self.read_as(home, (self.scopes.len() == 1).then_some(name)),
        }
    }

    pub(super) fn store(&mut self, name: usize, value: Value) -> Attempt<()> {
        let value = self.settle(value)?;
        let home = match self.locate(name)? {
            Ok(place) => {
                self.state.stack[place] = value;
                return Ok(());
            }
            Err(home) => home,
        };
        expect(!matches!(home, Home::Closure(..)))?;
        let number = self.variable(home, (self.scopes.len() == 1).then_some(name))?;
        if self.learned.variables[number].is_mortal {
            return Err(Obstacle::Unknown("it replaces an object that has a finalizer"));
        }
        self.needs_another_pass |= !std::mem::replace(&mut self.learned.variables[number].is_assigned, true);
        self.guard_identity(&value)?;
        self.begin_effect()?;
        let mark = self.retain(Assignment { ty: value.ty.clone(), is_shared: self.is_shared(&value) });
        self.store_words(word::variable(number), &[&[mark], &value.words[..]].concat());
        self.state.variables[number] = Variable::Known(value);
        Ok(())
    }

    /// Whether machine code may store an attribute or a global of this name.
    pub(super) fn stores_under(&self, name: &Identity) -> bool {
        let is_stored = |facts: &Facts| facts.is_assigned && matches!(&facts.home, Home::Global(_, own) if own == name);
        self.learned.stored_attributes.contains(name) || self.learned.variables.iter().any(is_stored)
    }

    /// Notes that Python has run, and may have assigned these names. It cannot reach the frame's other fast variables.
    pub(super) fn forget_variables(&mut self, assigned: &[usize]) {
        let names = &self.activation.unit.names;
        for number in 0..self.state.variables.len() {
            let home = &self.learned.variables[number].home;
            let is_private = matches!(home, Home::Fast(_) | Home::Hidden(_))
                && !assigned.iter().any(|&name| names[name].home == *home);
            self.state.variables[number] = match &self.state.variables[number] {
                Variable::Known(value) if is_private && value.ty.is_plain() => continue,
                Variable::Known(value) => Variable::AtHome(Some(Rc::new(self.seen(value)))),
                Variable::AtHome(_) => continue,
                Variable::Unknown => Variable::AtHome(None),
            };
        }
    }
}
