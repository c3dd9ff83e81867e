//! Snapshots, guards and side exits.
//!
//! A snapshot is taken after each effect. All that follows it until the next effect is pure, so one exit serves all
//! those guards: the interpreter simply does that work again.
//!
//! NumPy warns only where a result is not finite, and that spreads through sums and products. So in
//! `0.25 * (a + b + c)` each result is a *suspect* that takes its operands' place, and only the last is tested.

use std::cell::Cell;
use std::rc::Rc;

use ndfuse_loops::{Binary, Block, Condition, Ty, Unary, Value as Word};

use super::{Attempt, Obstacle, Translator};
use crate::loops::machine::{Cause, Exit, Guard, word};
use crate::loops::unit::{Caution, Feedback};

pub struct Snapshot {
    exit: Rc<Exit>,
    /// The stack's words, but for those that the block already holds.
    words: Vec<Option<Word>>,
    fuel: Word,
    block: Cell<Option<Block>>,
}

impl Snapshot {
    pub(super) fn empty(fuel: Word) -> Snapshot {
        Snapshot { exit: Rc::default(), words: Vec::new(), fuel, block: Cell::new(None) }
    }
}

pub struct Suspect {
    value: Word,
    culprits: Vec<Rc<Feedback>>,
}

impl Translator<'_> {
    /// Makes later guards exit to this instruction. The stack must be [prepared](Translator::prepare).
    pub(super) fn take_snapshot(&mut self, next: usize) -> Attempt<()> {
        let state = &mut self.state;
        let words = state.stack.iter().flat_map(|value| &value.words).enumerate();
        let words =
            Vec::from_iter(words.map(|(at, &word)| Some(word).filter(|_| state.saved.get(at) != Some(&Some(word)))));
        if words.len() > word::MOST_STACKED || self.code.size() > super::MOST_VALUES {
            return Err(Obstacle::Refused("it is too large"));
        }
        let stack = state.stack.iter().map(|value| value.ty.clone()).collect();
        let calls = self.scopes.iter().filter_map(|scope| scope.inlined.clone()).collect();
        let exit = Rc::new(Exit { stack, calls, next });
        state.snapshot = Rc::new(Snapshot { exit, words, fuel: state.fuel, block: Cell::new(None) });
        Ok(())
    }

    /// Does all the pure work that has been put off, as it must be before an effect or a branch.
    pub(super) fn prepare(&mut self) -> Attempt<()> {
        self.cut_trees();
        self.prepare_for_step()
    }

    pub(super) fn prepare_for_step(&mut self) -> Attempt<()> {
        for at in 0..self.state.stack.len() {
            if self.state.stack[at].formula.is_some() {
                self.state.stack[at] = self.computed(self.state.stack[at].clone())?;
            }
        }
        self.check_suspects()
    }

    /// Says that the present instruction is about to change something. No guard may follow that within it.
    pub(super) fn begin_effect(&mut self) -> Attempt<()> {
        self.prepare()?;
        if !self.has_effect && self.scopes.len() == 1 {
            self.guard_waiting(self.state.stack.len())?;
        }
        self.has_effect = true;
        Ok(())
    }

    /// The present exit's block, and a new guard's number.
    fn exit(&mut self, cause: Cause) -> (Block, u32) {
        let snapshot = if let Cause::Raised = cause {
            Rc::new(Snapshot::empty(self.state.fuel))
        } else {
            self.state.snapshot.clone()
        };
        let block = snapshot.block.get().unwrap_or_else(|| {
            let (here, block) = (self.code.current(), self.code.cold_block());
            let number = self.code.parameter(block, Ty::Int);
            self.code.switch_to(block);
            for (at, stored) in snapshot.words.iter().enumerate() {
                self.store_words(word::STACK + at, stored.as_slice());
            }
            self.store_words(word::FUEL, &[snapshot.fuel]);
            self.code.return_(number);
            self.code.switch_to(here);
            block
        });
        snapshot.block.set(Some(block));
        let cause = if self.is_entering { Cause::Entry } else { cause };
        self.guards.push(Guard { exit: snapshot.exit.clone(), cause, failures: Cell::new(0) });
        (block, self.guards.len() as u32 - 1)
    }

    pub(super) fn guard(&mut self, flag: Word, expected: bool, cause: Cause) -> Attempt<()> {
        if self.code.constant(flag) == Some((!expected).into()) {
            return Err(Obstacle::Unknown("one of its checks always fails"));
        }
        if !self.code.is_sure(flag, expected) {
            let (block, number) = self.exit(cause);
            self.code.guard(flag, expected, block, number);
        }
        Ok(())
    }

    pub(super) fn blame(&self, caution: Caution) -> Cause {
        Cause::Check(vec![self.culprit.clone()], caution)
    }

    /// Guards that a flag is set. If it often is not, the instruction becomes a step.
    pub(super) fn require(&mut self, flag: Word) -> Attempt<()> {
        self.guard(flag, true, self.blame(Caution::Step))
    }

    pub(super) fn forbid(&mut self, flag: Word) -> Attempt<()> {
        self.guard(flag, false, self.blame(Caution::Step))
    }

    pub(super) fn require_that(&mut self, a: Word, condition: Condition, b: Word) -> Attempt<()> {
        let flag = self.code.compare(condition, a, b);
        self.require(flag)
    }

    pub(super) fn require_within(&mut self, value: Word, low: i64, high: i64) -> Attempt<()> {
        let (least, greatest) = self.code.range(value);
        let flag = if low <= least {
            self.code.is(value, Condition::LessEqual, high)
        } else if greatest <= high {
            let low = self.code.int(low);
            self.code.compare(Condition::LessEqual, low, value)
        } else {
            let above = self.code.with(Binary::Subtract, value, low);
            self.code.is(above, Condition::BelowEqual, high.wrapping_sub(low))
        };
        self.require(flag)
    }

    /// Ends the present path with an exit.
    pub(super) fn leave(&mut self, cause: Cause) {
        if let (Some(proof), Cause::Finished) = (&mut self.proof, &cause) {
            proof.endings += 1;
        }
        let (block, number) = self.exit(cause);
        let number = self.code.int(number.into());
        self.code.jump(block, &[number]);
        self.is_reachable = false;
    }

    pub(super) fn is_hopeful(&self) -> bool {
        self.culprit.caution.get() == Caution::Hopeful
    }

    /// Whether a float, or any lane of a vector, is infinite or NaN.
    pub(super) fn is_not_finite(&mut self, value: Word) -> Word {
        if let Some(constant) = self.code.float_constant(value) {
            return self.code.flag(!constant.is_finite());
        }
        let gap = self.code.binary(Binary::Subtract, value, value);
        match self.code.ty(value) {
            Ty::F32x4 | Ty::F64x2 => self.code.unary(Unary::AnyBit, gap),
            _ => self.code.compare(Condition::Unordered, gap, gap),
        }
    }

    /// Notes a result that NumPy warns of if it is not finite. It is not if any of `spreading` is not.
    pub(super) fn suspect(&mut self, value: Word, spreading: &[Word]) {
        let mut culprits = vec![self.culprit.clone()];
        for earlier in self.suspects.extract_if(.., |earlier| spreading.contains(&earlier.value)) {
            culprits.extend(earlier.culprits);
        }
        self.suspects.push(Suspect { value, culprits });
    }

    pub(super) fn check_suspects(&mut self) -> Attempt<()> {
        for Suspect { value, culprits } in std::mem::take(&mut self.suspects) {
            let flag = self.is_not_finite(value);
            self.guard(flag, false, Cause::Check(culprits, Caution::Careful))?;
        }
        Ok(())
    }

    /// Guards that a routine has raised none of these exceptions that NumPy would report, and has not failed.
    pub(super) fn check_raised(&mut self, raised: Word, counted: ndfuse_core::Flags) -> Attempt<()> {
        let mask = u64::from((counted & self.watched).bits()) | crate::loops::routines::FAILED;
        let reported = self.code.with(Binary::And, raised, mask as i64);
        let is_quiet = self.code.is(reported, Condition::Equal, 0);
        self.require(is_quiet)
    }

    pub(super) fn burn(&mut self, fuel: Word) {
        self.state.fuel = self.code.binary(Binary::Subtract, self.state.fuel, fuel);
    }
}
