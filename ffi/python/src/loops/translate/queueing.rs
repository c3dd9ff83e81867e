//! A loop that computes on large arrays, or on another device's, leaves all its arrays to the queue.
//!
//! Its machine code has only their objects, so nothing is computed early. An operation on them waits on the stack as a
//! *tree*, until the next step has [`crate::loops::queue`] record it.

use std::ops::Range;
use std::rc::Rc;

use ndfuse_core::Op as Ufunc;
use ndfuse_loops::Value as Word;

use super::operators::ufunc_of;
use super::values::Value;
use super::views::TOO_LARGE;
use super::{Attempt, Obstacle, Path, Translator};
use crate::crossing::checked::{COMPARISONS, IN, IN_PLACE, UNARY};
use crate::loops::members;
use crate::loops::profiles::Seen;
use crate::loops::queue::Node;
use crate::loops::types::Type;
use crate::loops::unit::{Caution, Instruction, Op, Unit};

/// The reason of a step that does nothing but record.
pub const RECORDS: &str = "Python hands its arrays to the queue as quickly";

pub struct Tree {
    pub node: Node,
    pub operands: Vec<Value>,
    path: Path,
}

/// Whether the interpreter has seen any of these instructions queue work.
pub fn has_queued_work(unit: &Unit, range: Range<usize>) -> bool {
    unit.instructions[range].iter().any(|instruction| instruction.feedback.has_queued.get())
}

fn left_to_queue(ty: &Type) -> Type {
    match ty {
        Type::Array(_) => Type::Queued,
        Type::Tuple(items) => Type::Tuple(items.iter().map(left_to_queue).collect()),
        _ => ty.clone(),
    }
}

impl Translator<'_> {
    /// What to unbox an object as that has been seen so.
    pub(super) fn expectation(&self, seen: Seen) -> Seen {
        if self.learned.queues && seen.ty.has_array() { Seen::any(left_to_queue(&seen.ty)) } else { seen }
    }

    /// Puts a tree in the place of the instruction's operands, if it can be one. Says whether it has.
    pub(super) fn grows_tree(&mut self, instruction: &Instruction) -> Attempt<bool> {
        let (op, at) = (&instruction.op, self.scope().at);
        let first = self.state.stack.len() - op.operand_count();
        let gives_array = || {
            let seen = instruction.feedback.results[0].seen();
            seen.is_some_and(|seen| matches!(seen.ty, Type::Array(_) | Type::Queued))
        };
        let is_node = matches!(op, Op::Item | Op::Operate(_) | Op::Call { keywords: None, .. });
        if self.learned.queues && is_node && self.scopes.len() == 1 && instruction.inner.is_none() && gives_array() {
            for place in first..self.state.stack.len() {
                self.state.stack[place] = self.open(self.state.stack[place].clone())?;
            }
            if let Some(node) = self.node_for(op, at, first)? {
                let tree = Tree { node, operands: self.state.stack.split_off(first), path: self.path() };
                self.state.stack.push(Value { tree: Some(Rc::new(tree)), ..Value::new(Type::Queued, []) });
                self.saves(if let Op::Item = op { 12 } else { 7 });
                return Ok(true);
            }
        }
        let takes_tree = self.state.stack[first..].iter().any(|operand| operand.tree.is_some());
        match op {
            Op::SetItem | Op::Store(_) if takes_tree => Err(Obstacle::Unknown(RECORDS)),
            _ if takes_tree && !matches!(op, Op::Pop) => Err(TOO_LARGE),
            _ => Ok(false),
        }
    }

    fn node_for(&mut self, op: &Op, instruction: usize, first: usize) -> Attempt<Option<Node>> {
        let operands = self.state.stack[first..].to_vec();
        // Any other operand could run the program's code, out of its turn.
        let is_inert = |operand: &Value| operand.ty == Type::Queued || operand.ty.is_numeric();
        let inputs = &operands[usize::from(matches!(op, Op::Call { .. }))..];
        if !inputs.iter().all(is_inert) || !inputs.iter().any(|operand| operand.ty == Type::Queued) {
            return Ok(None);
        }
        let node = Node { instruction, ufunc: None, is_in_place: false };
        Ok(match (op, &operands[0].ty) {
            (Op::Item, Type::Queued) => Some(node),
            (Op::Operate(IN..UNARY), _) => None,
            (&Op::Operate(operator), _) => {
                // An update has an effect, so only the store that makes it a step may follow it.
                let later = &self.scope().unit.instructions[instruction + 1..];
                let next = later.iter().find(|next| !matches!(next.op, Op::Swap(_)));
                let is_in_place = (IN_PLACE..COMPARISONS).contains(&operator);
                let is_stored = next.is_some_and(|next| matches!(next.op, Op::Store(_) | Op::SetItem));
                (!is_in_place || is_stored).then_some(Node { ufunc: ufunc_of(operator), is_in_place, ..node })
            }
            (Op::Call { .. }, Type::Constant(function)) => {
                let name = self.intrinsic(function)?.unwrap_or_default();
                let name = if &*name == "builtins.abs" { Some("absolute") } else { name.strip_prefix("numpy.") };
                // NumPy 2.0 rounds integers to floats.
                let is_plain = |ufunc: &Ufunc| {
                    !matches!(ufunc, Ufunc::Copy | Ufunc::Where | Ufunc::Floor | Ufunc::Ceil | Ufunc::Trunc)
                };
                let ufunc = Ufunc::ALL.iter().copied().find(|ufunc| Some(ufunc.name()) == name).filter(is_plain);
                ufunc.filter(|ufunc| ufunc.arity() == inputs.len()).map(|_| Node { ufunc, ..node })
            }
            _ => None,
        })
    }

    /// Has the next pass end each tree on the stack with a step, since something else comes before one would.
    pub(super) fn cut_trees(&mut self) {
        for at in 0..self.state.stack.len() {
            if let Some(tree) = self.state.stack[at].tree.take() {
                self.learned.steps.insert(tree.path.clone(), RECORDS);
                self.needs_another_pass = true;
                self.state.stack[at] = Value::new(Type::Queued, [self.code.argument()]);
            }
        }
    }

    /// Notes the operands of a step. An inner loop that only indexes arrays must have their memory.
    pub(super) fn note_step_on(&mut self, first: usize) {
        let scope = self.scope();
        let innermost = scope.heads.iter().rfind(|(range, _)| range.contains(&scope.at));
        let is_idle = innermost.is_some_and(|(range, _)| !has_queued_work(&scope.unit, range.clone()));
        self.needs_memory |= is_idle && self.state.stack[first..].iter().any(|operand| operand.ty == Type::Queued);
    }

    /// The attribute with this name, or else the length.
    pub(super) fn measure(&mut self, array: &Value, name: Option<Word>) -> Attempt<Value> {
        let (name, expected) = (name.unwrap_or(self.code.int(0)), self.culprit.results[0].seen().ok_or(TOO_LARGE)?);
        let found = self.call_helper(members::measure as _, &[array.words[0], name], self.blame(Caution::Step))?;
        self.open_found(found, expected, false)
    }
}
