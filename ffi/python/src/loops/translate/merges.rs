//! Where paths meet: after a branch, and at the head of a loop. A word that differs between them becomes a parameter.
//!
//! In `s = 0; for x in a: s += x`, the first pass takes `s` for the constant 0, and finds a float64 at the back edge.
//! The loop's [`Plan`] then says that `s` is either, and the second pass gives it parameters.

use std::rc::Rc;

use ndfuse_loops::{Block, Condition, Ty, Value as Word};
use rustc_hash::FxHashMap;

use super::flow::Edge;
use super::values::Value;
use super::variables::{Facts, Variable};
use super::{Attempt, Obstacle, Path, State, Translator};
use crate::loops::machine::{Cause, FUEL, word};
use crate::loops::types::Type;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Variable(usize),
    Stack(usize),
}

/// How a value at a loop's head may differ from turn to turn.
#[derive(Clone)]
enum Change {
    /// It gets this type, and the words that are marked vary.
    To(Type, Vec<bool>),
    /// It gets types that have nothing in common.
    Unknown,
}

#[derive(Clone, Default)]
pub struct Plan(FxHashMap<Place, Change>);

pub struct Head {
    pub path: Path,
    block: Block,
    state: State,
    /// The place and the word of each parameter but the first, which is the fuel.
    parameters: Vec<(Place, usize)>,
}

impl State {
    fn places(&self) -> impl Iterator<Item = Place> + use<> {
        (0..self.variables.len()).map(Place::Variable).chain((0..self.stack.len()).map(Place::Stack))
    }

    fn get(&self, place: Place) -> Option<&Value> {
        match place {
            Place::Variable(at) => self.variables.get(at)?.value(),
            Place::Stack(at) => self.stack.get(at),
        }
    }

    fn set(&mut self, place: Place, value: Value) {
        match place {
            Place::Variable(at) => self.variables[at] = Variable::Known(value),
            Place::Stack(at) => self.stack[at] = value,
        }
    }
}

impl Translator<'_> {
    /// Forgets the variables that are assigned again before they are read, so that their types need not agree.
    fn forget_dead_variables(&mut self) {
        self.state.variables.resize(self.learned.variables.len(), Variable::AtHome(None));
        for (variable, facts) in self.state.variables.iter_mut().zip(&self.learned.variables) {
            if facts.is_assigned && facts.name.is_some_and(|name| !self.scopes[0].is_live(name)) {
                *variable = Variable::Unknown;
            }
        }
        let scope = &self.scopes[self.scopes.len() - 1];
        for name in scope.inlined.iter().flat_map(|_| 0..scope.unit.names.len()).filter(|&name| !scope.is_live(name)) {
            self.state.stack[scope.inlined.as_ref().map_or(0, |call| call.base) + 1 + name] =
                Value::new(Type::Unbound, []);
        }
    }

    fn convert_place(&mut self, place: Place, ty: &Type) -> Attempt<()> {
        if let Some(value) = self.state.get(place).filter(|value| value.ty != *ty).cloned() {
            let converted = self.convert(&value, ty)?;
            self.state.set(place, converted);
        }
        Ok(())
    }

    /// Goes on from all of the edges at this instruction.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>, next: usize) -> Attempt<()> {
        // An edge whose stack has nothing in common with the others' is left to the interpreter.
        let mut stack: Option<Vec<Type>> = None;
        for edge in std::mem::take(&mut edges) {
            self.resume(edge);
            self.forget_dead_variables();
            let types = self.state.stack.iter().map(|value| &value.ty);
            let common = match &stack {
                Some(others) => types.zip(others).map(|(a, b)| self.common_type(a, b)).collect(),
                None => Some(types.cloned().collect()),
            };
            if common.is_some() {
                stack = common;
                edges.push(self.edge());
            } else {
                self.take_snapshot(next)?;
                self.leave(self.blame(crate::loops::unit::Caution::Step));
            }
        }
        if edges.len() == 1 {
            self.resume(edges.remove(0));
            return Ok(());
        }
        // Each variable that some edge has unboxed is unboxed on all.
        let model = |number: usize| edges.iter().find_map(|edge| edge.state.variables[number].value().cloned());
        let is_lost =
            |number: usize| edges.iter().any(|edge| matches!(edge.state.variables[number], Variable::Unknown));
        let wanted = Vec::from_iter(
            (0..self.learned.variables.len())
                .filter(|&at| !is_lost(at))
                .filter_map(|at| Some((at, Some(self.seen(&model(at)?))))),
        );
        for edge in std::mem::take(&mut edges) {
            self.resume(edge);
            self.fetch(&wanted)?;
            edges.push(self.edge());
        }
        let common = |number: usize| {
            let mut types = edges.iter().map(|edge| edge.state.variables[number].value().map(|value| value.ty.clone()));
            types.next()?.and_then(|first| types.try_fold(first, |common, ty| self.common_type(&common, &ty?)))
        };
        let types =
            Vec::from_iter((0..self.learned.variables.len()).map(common).chain(stack.into_iter().flatten().map(Some)));
        for edge in std::mem::take(&mut edges) {
            self.resume(edge);
            for (place, ty) in self.state.places().zip(&types) {
                ty.as_ref().map(|ty| self.convert_place(place, ty)).transpose()?;
            }
            edges.push(self.edge());
        }
        self.join(edges, &types, next)
    }

    /// Ends edges whose values have these types, where they have one.
    fn join(&mut self, edges: Vec<Edge>, types: &[Option<Type>], next: usize) -> Attempt<()> {
        let (block, mut state) = (self.code.block(), edges[0].state.clone());
        let mut arguments = vec![Vec::new(); edges.len()];
        let lost = Vec::from_iter(self.learned.variables.iter().map(Facts::lost));
        let mut joined = |words: Vec<Word>| {
            if words.iter().all(|&word| word == words[0]) {
                return words[0];
            }
            let parameter = self.code.parameter(block, self.code.ty(words[0]));
            let (low, high) = words
                .iter()
                .map(|&word| self.code.range(word))
                .fold((i64::MAX, i64::MIN), |a, b| (a.0.min(b.0), a.1.max(b.1)));
            self.code.assume(parameter, low, high);
            self.share_like(parameter, &words);
            arguments.iter_mut().zip(words).for_each(|(list, word)| list.push(word));
            parameter
        };
        state.fuel = joined(edges.iter().map(|edge| edge.state.fuel).collect());
        for (place, ty) in state.places().zip(types) {
            let values = Vec::from_iter(edges.iter().filter_map(|edge| edge.state.get(place)));
            match (place, ty) {
                (_, Some(ty)) => {
                    let mut value = Value::new(
                        ty.clone(),
                        (0..ty.size()).map(|at| joined(values.iter().map(|value| value.words[at]).collect())),
                    );
                    value.origin = values[0]
                        .origin
                        .clone()
                        .filter(|_| values.iter().all(|other| other.origin == values[0].origin));
                    state.set(place, value);
                }
                (Place::Variable(at), None)
                    if !edges.iter().all(|edge| matches!(edge.state.variables[at], Variable::AtHome(_))) =>
                {
                    state.variables[at] = lost[at].clone();
                }
                _ => {}
            }
        }
        for (edge, arguments) in edges.iter().zip(&arguments) {
            self.code.switch_to(edge.block);
            self.code.jump(block, arguments);
            state
                .saved
                .iter_mut()
                .enumerate()
                .for_each(|(at, saved)| *saved = saved.filter(|_| edge.state.saved.get(at) == Some(saved)));
        }
        let keeps_snapshot = edges.iter().all(|edge| Rc::ptr_eq(&edge.state.snapshot, &state.snapshot));
        self.resume(Edge { block, state });
        if keeps_snapshot { Ok(()) } else { self.take_snapshot(next) }
    }

    pub(super) fn open_loop(&mut self, number: usize) -> Attempt<()> {
        let (path, range) = (self.path(), self.scope().at..self.scope().unit.loops[number].exhausted);
        self.prepare()?;
        self.forget_dead_variables();
        for at in 0..self.state.stack.len() {
            self.state.stack[at] = self.open(self.state.stack[at].clone())?;
        }
        let is_read = |&at: &usize| self.learned.reads.contains(&(path.clone(), at));
        self.fetch(&Vec::from_iter((0..self.state.variables.len()).filter(is_read).map(|at| (at, None))))?;

        let (plan, mut parameters) = (self.learned.plans.get(&path).cloned().unwrap_or_default(), Vec::new());
        for place in self.state.places() {
            let Some(change) = plan.0.get(&place) else { continue };
            let common = match (change, self.state.get(place)) {
                (Change::To(ty, varies), Some(value)) => {
                    self.common_type(ty, &value.ty).map(|common| (value.ty == common && *ty == common, common, varies))
                }
                _ => None,
            };
            match (common, place) {
                (Some((is_same, ty, varies)), _) => {
                    self.convert_place(place, &ty)?;
                    parameters.extend((0..ty.size()).filter(|&at| !is_same || varies[at]).map(|at| (place, at)));
                    let value = self.state.get(place).map(|value| Value { origin: None, ..value.clone() });
                    // A variable's origin is found again each time that it is loaded.
                    value.into_iter().for_each(|value| self.state.set(place, value));
                }
                (None, Place::Variable(at)) => self.state.variables[at] = self.learned.variables[at].lost(),
                (None, Place::Stack(_)) => return Err(Obstacle::Unknown("a variable of its loop changes its type")),
            }
        }
        let (block, arguments) = (self.code.block(), self.arguments_for(&parameters));
        self.state.fuel = self.code.parameter(block, Ty::Int);
        for (&(place, at), &argument) in parameters.iter().zip(&arguments[1..]) {
            let Some(mut value) = self.state.get(place).cloned() else { continue };
            value.words[at] = self.code.parameter(block, self.code.ty(argument));
            self.state.set(place, value);
        }
        // The words that do not vary are stored once, and not at each exit.
        let lasting = self.state.stack.iter().enumerate().flat_map(|(place, value)| {
            let varies = |at: usize| parameters.contains(&(Place::Stack(place), at));
            Vec::from_iter(value.words.iter().enumerate().map(|(at, &word)| (!varies(at)).then_some(word)))
        });
        let lasting = Vec::from_iter(lasting.take(word::MOST_STACKED));
        self.save(&lasting);
        self.state.saved = lasting;
        self.code.open_loop(block, &arguments);

        let is_root = std::mem::take(&mut self.is_entering);
        let reserve = if is_root { FUEL / 4 * 3 } else { 0 };
        if is_root && parameters == [(Place::Stack(0), 0)] {
            self.begin_proof();
        }
        self.take_snapshot(range.start + 1)?;
        let head = Rc::new(Head { path, block, state: self.state.clone(), parameters });
        let is_spent = self.code.is(self.state.fuel, Condition::Less, reserve);
        self.guard(is_spent, false, Cause::OutOfFuel)?;
        let turn = self.code.int(2 * range.len() as i64);
        self.burn(turn);
        self.burning +=
            2 * range.len() as u64 * u64::from(self.scope().unit.instructions[range.start + 1].feedback.runs.get());
        self.scope_mut().heads.push((range, head));
        Ok(())
    }

    fn save(&mut self, words: &[Option<Word>]) {
        for (at, stored) in words.iter().enumerate() {
            if self.state.saved.get(at) != Some(stored) {
                self.store_words(word::STACK + at, stored.as_slice());
            }
        }
    }

    fn arguments_for(&self, parameters: &[(Place, usize)]) -> Vec<Word> {
        let words = parameters.iter().filter_map(|&(place, at)| self.state.get(place)?.words.get(at).copied());
        [self.state.fuel].into_iter().chain(words).collect()
    }

    /// Ends a turn. Whatever differs from what the head has assumed goes into the plan for the next pass.
    pub(super) fn close_loop(&mut self, head: &Head, start: usize) -> Attempt<()> {
        let at = std::mem::replace(&mut self.scope_mut().at, start);
        self.forget_dead_variables();
        self.scope_mut().at = at;
        let known = head.state.variables.iter().enumerate();
        self.fetch(&Vec::from_iter(known.filter_map(|(at, variable)| Some((at, Some(self.seen(variable.value()?)))))))?;
        let mut changes = Vec::new();
        for place in self.state.places() {
            let Some(assumed) = head.state.get(place) else {
                if let Place::Variable(at) = place
                    && self.learned.variables[at].is_assigned
                    && !matches!(head.state.variables.get(at), Some(Variable::Unknown))
                    && !matches!(self.state.variables[at], Variable::AtHome(_))
                {
                    // Once it is read in the loop, the head unboxes it if it can.
                    match self.learned.reads.insert((head.path.clone(), at)) {
                        true => self.needs_another_pass = true,
                        false if self.needs_another_pass => {}
                        false => changes.push((place, Change::Unknown)),
                    }
                }
                continue;
            };
            let Some(ty) = self.state.get(place).and_then(|value| self.common_type(&assumed.ty, &value.ty)) else {
                changes.push((place, Change::Unknown));
                continue;
            };
            if ty != assumed.ty {
                changes.push((place, Change::To(ty.clone(), vec![true; ty.size()])));
                continue;
            }
            self.convert_place(place, &ty)?;
            let Some(value) = self.state.get(place) else { continue };
            let is_parameter = |at: usize| head.parameters.contains(&(place, at));
            let varies =
                Vec::from_iter((0..ty.size()).map(|at| is_parameter(at) || value.words[at] != assumed.words[at]));
            let has_moved =
                matches!(place, Place::Stack(_)) && assumed.origin.is_some() && assumed.origin != value.origin;
            if has_moved || (0..ty.size()).any(|at| varies[at] && !is_parameter(at)) {
                changes.push((place, Change::To(ty, varies)));
            }
        }
        self.needs_another_pass |= !changes.is_empty();
        self.learned.plans.entry(head.path.clone()).or_default().0.extend(changes);
        self.save(&head.state.saved);
        self.code.jump(head.block, &self.arguments_for(&head.parameters));
        Ok(())
    }
}
