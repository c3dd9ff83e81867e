//! One instruction: as machine code if it can be, and otherwise as a step.

use std::rc::Rc;

use ndfuse_loops::{Condition, Ty, Value as Word};

use super::values::Value;
use super::{Attempt, Obstacle, Refusal, Translator, UNKNOWN_TYPES, expect};
use crate::loops::machine::{Cause, word};
use crate::loops::profiles::{Profile, Seen};
use crate::loops::steps::{self, JUMPED, Part, Step};
use crate::loops::types::{Expected, Type};
use crate::loops::unit::{Caution, Instruction, Op};

/// In units of fuel: what a step adds to Python's own time, and what it may lose by computing a large array early.
const STEP_COST: u64 = 25;
pub const LARGE_STEP_COST: u64 = 1000;
/// And what it adds if it needs a frame of its own, and for each variable that it may have to write back.
const FRAME_COST: u64 = 30;
const WRITING_COST: u64 = 3;

impl Translator<'_> {
    pub(super) fn instruction(&mut self, at: usize) -> Attempt<()> {
        let (unit, path) = (self.scope().unit.clone(), self.path());
        let instruction = &unit.instructions[at];
        self.culprit = instruction.feedback.clone();
        if matches!(instruction.op, Op::Copy(_) | Op::Swap(_) | Op::Head(_) | Op::Jump(_) | Op::Return) {
            return self.natively(instruction);
        }
        let failing = (self.culprit.caution.get() == Caution::Step)
            .then_some("its values often fail a check, such as of their range, of their layout or for a warning");
        let reason = match failing.or(self.learned.steps.get(&path).copied()) {
            Some(reason) => reason,
            None => {
                let before =
                    if let Op::Call { .. } = instruction.op { Err(self.edge()) } else { Ok(self.state.stack.clone()) };
                let reason = match self.natively(instruction) {
                    Err(Obstacle::Unknown(reason)) => reason,
                    done => return done,
                };
                // The code that the attempt has made is wrong, but this pass is now only for learning.
                self.learned.steps.insert(path, reason);
                (self.needs_another_pass, self.has_effect, self.culprit) = (true, false, instruction.feedback.clone());
                self.suspects.clear();
                match before {
                    Ok(stack) => self.state.stack = stack,
                    Err(edge) => self.resume(edge),
                }
                reason
            }
        };
        self.step(instruction, at, reason)
    }

    /// The top of the stack, unboxed.
    pub(super) fn pop(&mut self) -> Attempt<Value> {
        let value = self.state.stack.pop().ok_or(UNKNOWN_TYPES)?;
        self.open(value)
    }

    /// The top `count` items, the deepest first.
    pub(super) fn pop_all(&mut self, count: usize) -> Attempt<Vec<Value>> {
        let values = self.state.stack.split_off(self.state.stack.len() - count);
        values.into_iter().map(|value| self.open(value)).collect()
    }

    fn natively(&mut self, instruction: &Instruction) -> Attempt<()> {
        let (at, top) = (self.scope().at, self.state.stack.len().wrapping_sub(1));
        if self.grows_tree(instruction)? {
            return Ok(());
        }
        // Python does these in a few nanoseconds.
        let is_move = matches!(instruction.op, Op::Constant(_) | Op::Load(_) | Op::Pop | Op::Copy(_) | Op::Swap(_));
        self.saves((!is_move).into());
        let result = match instruction.op {
            Op::Constant(ref constant) => Some(self.constant(constant)),
            Op::Load(name) => Some(self.load(name).inspect(|value| self.share(value))?),
            Op::Store(name) => self.pop().and_then(|value| self.store(name, value)).map(|()| None)?,
            // What is dropped may still warn.
            Op::Pop => self.prepare().map(|()| self.state.stack.pop()).map(|_| None)?,
            Op::Copy(depth) => {
                if self.state.stack[top + 1 - depth].tree.is_some() {
                    self.cut_trees();
                }
                let value = self.state.stack[top + 1 - depth].clone();
                // A value that is shared already keeps its source, which must be a step if it often brings a NaN.
                if !self.has_shared_word(&value) {
                    self.share(&value);
                }
                let is_array = matches!(value.ty, Type::Array(_));
                self.state.stack[top + 1 - depth] = match value.ty {
                    Type::Display(_) => return Err(Obstacle::Refused("it copies a list that does not exist")),
                    _ if is_array => self.settle(value)?,
                    _ => value,
                };
                Some(self.state.stack[top + 1 - depth].clone())
            }
            Op::Swap(depth) => {
                self.state.stack.swap(top, top + 1 - depth);
                None
            }
            Op::Operate(operator) => self
                .pop_all(instruction.op.operand_count())
                .and_then(|operands| self.operate(operator, operands))
                .map(Some)?,
            Op::Is { is_negated } => self.pop_all(2).and_then(|pair| self.is_same(pair, is_negated)).map(Some)?,
            Op::Not => {
                let truth = self.pop().and_then(|value| self.truth(&value))?;
                let flag = self.code.not(truth);
                Some(self.bool_of(flag))
            }
            Op::Attribute(ref name) => self.pop().and_then(|object| self.attribute(object, name)).map(Some)?,
            Op::SetAttribute(ref name) => {
                self.pop_all(2).and_then(|pair| self.set_attribute(&pair[1], name, &pair[0])).map(|()| None)?
            }
            Op::Item => self.pop_all(2).and_then(|pair| self.item(pair[0].clone(), &pair[1])).map(Some)?,
            Op::SetItem => {
                self.pop_all(3).and_then(|all| self.set_item(all[1].clone(), &all[2], all[0].clone())).map(|()| None)?
            }
            Op::Slice | Op::Tuple(_) | Op::List(_) | Op::Display(_) => Some(self.collection(&instruction.op)?),
            Op::Unpack(count) => self.pop().and_then(|sequence| self.unpack(sequence, count)).map(|()| None)?,
            Op::Call { count, ref keywords, is_iterated } => self.call(count, keywords.as_ref(), is_iterated)?,
            Op::Iterate => self.pop().and_then(|iterable| self.iterator(iterable)).map(Some)?,
            Op::Head(number) => return self.open_loop(number),
            Op::Next(exhausted) => return self.next(exhausted),
            Op::Jump(target) => return self.go_to(target),
            Op::Branch(truth, target) => {
                let flag = self.pop().and_then(|value| self.truth(&value))?;
                return self.branch(flag, truth, target, 0);
            }
            Op::Return => return self.return_(),
            Op::Run(_) => return Err(Obstacle::Unknown("its syntax is not compiled")),
            Op::Refused(_) => return Err(Obstacle::Refused("a loop inside it is not compiled")),
        };
        self.state.stack.extend(result);
        if std::mem::take(&mut self.has_effect) { self.take_snapshot(at + 1) } else { Ok(()) }
    }

    fn collection(&mut self, op: &Op) -> Attempt<Value> {
        let mut items = self.pop_all(op.operand_count())?;
        for item in items.iter_mut().filter(|item| !matches!((op, &item.ty), (Op::Display(_), Type::Display(_)))) {
            *item = self.settle(item.clone())?;
        }
        let make = match op {
            Op::Slice => Type::Slice,
            Op::Tuple(_) => Type::Tuple,
            _ => Type::Display,
        };
        let value = Value::compound(|types| make(types.into()), &[], &items);
        expect(value.words.len() <= word::MOST_STACKED / 4)?;
        match op {
            Op::List(_) => Ok(Value::new(Type::Sequence { is_list: true }, [self.object_of(&value)?])),
            _ => Ok(value),
        }
    }

    /// Adds what a step needs to make the value. `is_kept` says that the instruction may keep its object.
    fn list_parts(
        &mut self,
        value: &Value,
        is_kept: bool,
        parts: &mut Vec<Part>,
        words: &mut Vec<Word>,
    ) -> Attempt<()> {
        if let Some(tree) = &value.tree {
            tree.operands.iter().try_for_each(|operand| self.list_parts(operand, false, parts, words))?;
            parts.push(Part::Node(tree.node));
        } else if let Some(home) = self.home_of(value, false).filter(|_| is_kept) {
            parts.push(Part::Variable(home));
        } else {
            if is_kept {
                self.guard_identity(value)?;
            }
            parts.push(Part::Value(value.ty.clone()));
            words.extend(&value.words);
        }
        Ok(())
    }

    /// Has the interpreter run the instruction. One that it has never run is a side exit instead.
    fn step(&mut self, instruction: &Instruction, at: usize, reason: &'static str) -> Attempt<()> {
        let (op, runs) = (&instruction.op, u64::from(instruction.feedback.runs.get()));
        if runs == 0 {
            self.suspects.clear();
            self.leave(Cause::Surprise);
            return Ok(());
        }
        // An inlined function has no frame for Python to see.
        if self.scopes.len() > 1 {
            return Err(Obstacle::Unknown("it calls a function that is not all compiled"));
        }
        let is_early = instruction.feedback.has_large_array.get() && !self.learned.queues;
        let framing = match op {
            Op::Run(thunk) => FRAME_COST + 5 * thunk.names.len() as u64,
            _ => instruction.inner.as_ref().map_or(0, |_| FRAME_COST),
        };
        let variables = self.state.variables.iter().zip(&self.learned.variables);
        let assigned = variables.filter(|(variable, facts)| facts.is_assigned && variable.value().is_some()).count();
        let cost = framing + WRITING_COST * assigned as u64 + if is_early { LARGE_STEP_COST } else { STEP_COST };
        self.most_step_runs = self.most_step_runs.max(runs);
        self.steps.push((runs * cost, Refusal { line: instruction.line, reason: reason.into() }));
        self.prepare_for_step()?;
        let first = self.state.stack.len() - op.operand_count();
        self.guard_waiting(first)?;
        self.note_step_on(first);
        let passed = Vec::from_iter(
            (0..self.state.stack.len()).filter(|&at| at >= first || !self.state.stack[at].ty.is_plain()),
        );
        let (mut parts, mut words) = (Vec::new(), Vec::new());
        for &at in &passed {
            let is_kept = at >= first && !matches!(op, Op::Pop | Op::Branch(..) | Op::Not);
            self.list_parts(&self.state.stack[at].clone(), is_kept, &mut parts, &mut words)?;
        }
        if words.len().max(passed.len() + op.result_count()) >= word::MOST_STACKED {
            return Err(Obstacle::Refused("it is too large"));
        }
        self.store_words(word::SCRATCH, &words);
        let step = self.retain(Step { instruction: at, parts });
        let flow = self.call_helper(steps::step as _, &[step], Cause::Raised)?;
        let cost = self.code.int(STEP_COST as i64);
        self.burn(cost);

        self.forget_variables(match op {
            Op::Run(thunk) => &thunk.names,
            Op::Store(name) => std::slice::from_ref(name),
            _ => &[],
        });
        let kept = first + usize::from(matches!(op, Op::Next(_)));
        self.state.stack.truncate(kept);
        let mut place = word::SCRATCH;
        for at in passed.into_iter().filter(|&at| at < kept) {
            let ty = match &self.state.stack[at].ty {
                // A tree's result is checked when it is used.
                Type::Queued if self.state.stack[at].tree.is_some() => {
                    Type::Boxed(Expected(Profile::of(Seen::any(Type::Queued))))
                }
                Type::Boxed(_) | Type::Object | Type::Sequence { .. } | Type::Queued => self.state.stack[at].ty.clone(),
                // These are not made from objects again.
                Type::Display(_) | Type::Slice(_) | Type::Method(..) => Type::Object,
                _ => Type::Boxed(Expected(Profile::of(self.seen(&self.state.stack[at])))),
            };
            self.state.stack[at] = Value::new(ty, [self.load_word(Ty::Int, place)]);
            place += 1;
        }
        let has_jumped = self.code.is(flow, Condition::Equal, JUMPED);
        if let Op::Next(target) | Op::Branch(_, target) = *op {
            let (blocks, state) = (self.code.branch(has_jumped, true), self.state.clone());
            self.code.switch_to(blocks[0]);
            self.state.stack.truncate(first);
            self.take_snapshot(target)?;
            self.go_to(target)?;
            self.resume(super::flow::Edge { block: blocks[1], state });
        }
        for profile in instruction.feedback.results.iter().map(Rc::clone) {
            let address = self.load_word(Ty::Int, place);
            self.state.stack.push(Value::new(Type::Boxed(Expected(profile)), [address]));
            place += 1;
        }
        self.take_snapshot(at + 1)
    }
}
