//! Walks the instructions in order. Every jump goes forward, but for the one that ends a loop's body.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use ndfuse_loops::{Block, Ty, Value as Word};

use super::merges::Head;
use super::values::Value;
use super::{Attempt, Obstacle, Path, State, Translator};
use crate::loops::homes::Namespace;
use crate::loops::machine::{Cause, Inlined, word};
use crate::loops::profiles::{Profile, Seen};
use crate::loops::types::{Expected, Type};
use crate::loops::unit::{Op, Unit};

/// A branch that goes one of its ways at most once in this many times is cheap for the processor to guess.
const RARE_WAY: u32 = 8;

/// The loop that is being compiled, or a function that is being inlined.
pub struct Scope {
    pub unit: Rc<Unit>,
    pub inlined: Option<Inlined>,
    pub namespace: Namespace,
    range: Range<usize>,
    pub at: usize,
    /// For each instruction of the range, the names that may be read before they are next assigned.
    live: Vec<u128>,
    /// The paths that wait at each instruction.
    edges: BTreeMap<usize, Vec<Edge>>,
    /// The loops that have begun, each with its instructions.
    pub heads: Vec<(Range<usize>, Rc<Head>)>,
}

/// A block that has yet to be ended, and what is known there.
pub struct Edge {
    pub block: Block,
    pub state: State,
}

impl Scope {
    pub(super) fn new(unit: Rc<Unit>, range: Range<usize>, inlined: Option<Inlined>, namespace: Namespace) -> Scope {
        let live = liveness(&unit, &range);
        Scope { unit, inlined, namespace, at: range.start, range, live, edges: BTreeMap::new(), heads: Vec::new() }
    }

    pub(super) fn is_live(&self, name: usize) -> bool {
        name >= u128::BITS as usize
            || self.live.get(self.at - self.range.start).is_some_and(|live| live >> name & 1 == 1)
    }
}

fn liveness(unit: &Unit, range: &Range<usize>) -> Vec<u128> {
    let (mut live, bit) = (vec![0u128; range.len()], |name: usize| 1u128.checked_shl(name as u32).unwrap_or(0));
    loop {
        let mut has_changed = false;
        for at in range.clone().rev() {
            let before = |next: usize| live.get(next - range.start).copied().unwrap_or(0);
            let now = match unit.instructions[at].op {
                Op::Load(name) => before(at + 1) | bit(name),
                Op::Store(name) => before(at + 1) & !bit(name),
                Op::Run(ref thunk) => thunk.names.iter().fold(before(at + 1), |live, &name| live | bit(name)),
                Op::Jump(target) => before(target),
                Op::Next(target) | Op::Branch(_, target) => before(at + 1) | before(target),
                Op::Return => 0,
                _ => before(at + 1),
            };
            has_changed |= std::mem::replace(&mut live[at - range.start], now) != now;
        }
        if !has_changed {
            return live;
        }
    }
}

impl Translator<'_> {
    pub(super) fn scope(&self) -> &Scope {
        self.scopes.last().expect("the loop's own scope is always there")
    }

    pub(super) fn scope_mut(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the loop's own scope is always there")
    }

    pub(super) fn path(&self) -> Path {
        self.scopes.iter().map(|scope| scope.at as u32).collect()
    }

    pub(super) fn root_loop(&mut self) -> Attempt<()> {
        let unit = self.activation.unit.clone();
        let this = &unit.loops[self.root];
        self.scopes.push(Scope::new(unit.clone(), this.head..this.exhausted, None, Namespace::Own));
        if let Some(iterator) = self.activation.stack.last().filter(|_| this.is_for) {
            let seen = &unit.instructions[this.head].feedback.results[0];
            seen.observe(iterator);
            let expected = Expected(Profile::of(seen.seen().unwrap_or(Seen::any(Type::Object))));
            let address = self.load_word(Ty::Int, word::SCRATCH);
            self.state.stack.push(Value::new(Type::Boxed(expected), [address]));
        }
        self.walk()
    }

    /// Translates the innermost scope. Only the edges that return are left in it.
    pub(super) fn walk(&mut self) -> Attempt<()> {
        let outer_loops = self.code.open_loops();
        for at in self.scope().range.clone() {
            self.scope_mut().at = at;
            self.code
                .close_loops(outer_loops + self.scope().heads.iter().filter(|(range, _)| range.contains(&at)).count());
            if let Some(edges) = self.scope_mut().edges.remove(&at) {
                self.arrive(edges, at)?;
            }
            if self.is_reachable {
                self.instruction(at)?;
            }
        }
        Ok(())
    }

    /// Goes on at this instruction from the edges, and from the present path if there is one.
    fn arrive(&mut self, mut edges: Vec<Edge>, at: usize) -> Attempt<()> {
        if self.is_reachable {
            self.prepare()?;
            edges.push(self.edge());
        }
        self.merge(edges, at)
    }

    pub(super) fn edge(&self) -> Edge {
        Edge { block: self.code.current(), state: self.state.clone() }
    }

    pub(super) fn resume(&mut self, edge: Edge) {
        self.code.switch_to(edge.block);
        (self.state, self.is_reachable) = (edge.state, true);
    }

    /// Ends the present path with a jump.
    pub(super) fn go_to(&mut self, target: usize) -> Attempt<()> {
        self.prepare()?;
        let (scope, edge) = (self.scope(), self.edge());
        if target <= scope.at {
            let head = scope
                .heads
                .iter()
                .find(|(range, _)| range.start == target)
                .ok_or(Obstacle::Refused("it has no head"))?;
            self.close_loop(&head.1.clone(), target)?;
        } else if target >= scope.range.end && scope.inlined.is_none() {
            self.take_snapshot(target)?;
            self.leave(Cause::Finished);
        } else {
            self.scope_mut().edges.entry(target).or_default().push(edge);
        }
        self.is_reachable = false;
        Ok(())
    }

    /// Jumps if the flag has this truth, without the top `dropped` items of the stack.
    pub(super) fn branch(&mut self, flag: Word, truth: bool, target: usize, dropped: usize) -> Attempt<()> {
        self.prepare()?;
        let jump = |this: &mut Self| {
            this.state.stack.truncate(this.state.stack.len() - dropped);
            this.go_to(target)
        };
        if let Some(constant) = self.code.constant(flag) {
            return if (constant != 0) == truth { jump(self) } else { Ok(()) };
        }
        if self.may_go_either_way() {
            self.code.mark_unpredictable();
        }
        let (blocks, state) = (self.code.branch(flag, truth), self.state.clone());
        self.code.switch_to(blocks[usize::from(!truth)]);
        jump(self)?;
        self.resume(Edge { block: blocks[usize::from(truth)], state });
        Ok(())
    }

    /// False if the interpreter has seen that the present branch seldom goes one of its ways.
    fn may_go_either_way(&self) -> bool {
        let Scope { unit, at, .. } = self.scope();
        let [all, passed] = [*at, at + 1].map(|at| unit.instructions.get(at).map_or(0, |one| one.feedback.runs.get()));
        all < RARE_WAY || passed.min(all.saturating_sub(passed)) > all / RARE_WAY
    }

    pub(super) fn return_(&mut self) -> Attempt<()> {
        self.prepare()?;
        let Some(Inlined { base, .. }) = self.scope().inlined else {
            // The interpreter finds a shared result again, and so returns its own object.
            if !self.state.stack.last().is_some_and(|result| self.has_shared_word(result)) {
                self.take_snapshot(self.scope().at)?;
            }
            self.leave(Cause::Finished);
            return Ok(());
        };
        let result = self.state.stack.pop();
        self.state.stack.truncate(base);
        self.state.stack.extend(result);
        self.go_to(self.scope().range.end)
    }

    /// Translates a function whose callee and variables are on the stack, and leaves its result in their place.
    pub(super) fn inline_scope(&mut self, scope: Scope) -> Attempt<()> {
        self.scopes.push(scope);
        let walked = self.walk();
        let returns = self.scopes.pop().and_then(|scope| scope.edges.into_values().next_back());
        walked?;
        returns.map_or(Ok(()), |edges| self.merge(edges, self.scope().at + 1))
    }
}
