//! If-conversion: a short branch that the processor would often guess wrongly runs both ways, and selects the results.
//!
//! ```text
//! if odd { y = x ^ k; store y } else { store x }        y = x ^ k; store select(odd, y, x)
//! ```
//!
//! Only the words at the function's argument may be loaded or stored, since those are valid on either path. Floats are
//! never selected, because Cranelift does that with a branch.

use std::collections::{BTreeMap, BTreeSet};

use crate::Builder;
use crate::ir::{Binary, Block, Definition, Statement, Terminator, Ty, Unary, Value, Width};

const WORD: Width = Width::Whole(Ty::Int);
/// More statements than this, in both arms together, take longer than the wrong guesses.
const MOST_STATEMENTS: usize = 24;

/// The value that an arm has yet to store at each offset.
type Stores = BTreeMap<i32, Value>;

impl Builder {
    /// Converts the branches that are marked. An `elif` lies in a later block than its `if`, and so comes first.
    pub(crate) fn convert_branches(&mut self) {
        for head in (0..self.function.blocks.len() as u32).rev().map(Block) {
            if let Terminator::Branch { flag, truth, later, sooner } = self.function[head].terminator
                && self.function[head].is_unpredictable
            {
                self.convert_branch(head, flag, if truth { [later, sooner] } else { [sooner, later] });
            }
        }
    }

    /// The first arm runs if the flag is set.
    fn convert_branch(&mut self, head: Block, flag: Value, arms: [Block; 2]) {
        let [yes, no] = arms.map(|arm| &self.function[arm]);
        let (&Terminator::Jump(join, ref if_set), &Terminator::Jump(other, ref if_clear)) =
            (&yes.terminator, &no.terminator)
        else {
            return;
        };
        let pairs = Vec::from_iter(if_set.iter().copied().zip(if_clear.iter().copied()));
        if join != other
            || yes.statements.len() + no.statements.len() > MOST_STATEMENTS
            || pairs.iter().any(|&(a, b)| a != b && self.ty(a).is_float())
            || !yes.statements.iter().chain(&no.statements).all(|statement| self.may_speculate(statement))
        {
            return;
        }
        let not_flag = self.inverse(head, flag);
        let stores = [self.predicate(head, arms[0], flag), self.predicate(head, arms[1], not_flag)];
        self.store_either(head, flag, stores);
        let arguments = pairs.into_iter().map(|(a, b)| self.either(head, flag, a, b)).collect();
        self.function[head].terminator = Terminator::Jump(join, arguments);
    }

    fn may_speculate(&self, statement: &Statement) -> bool {
        match *statement {
            Statement::Define(value) => match self.function[value].definition {
                Definition::Load(_, address, _) => address == self.argument(),
                Definition::Binary(op, ..) => !op.divides(),
                Definition::Unary(Unary::Sqrt, _) | Definition::Call(_) => false,
                _ => true,
            },
            Statement::Store { width, address, .. } => width == WORD && address == self.argument(),
            Statement::Guard { .. } => true,
        }
    }

    /// Moves an arm's statements to the head, to take effect only if it `is_taken`. Returns its last stores.
    fn predicate(&mut self, head: Block, arm: Block, is_taken: Value) -> Stores {
        let mut stores = Stores::new();
        for statement in std::mem::take(&mut self.function[arm].statements) {
            let statement = match statement {
                Statement::Store { offset, value, .. } => {
                    stores.insert(offset, value);
                    continue;
                }
                Statement::Define(value) if !matches!(self.function[value].definition, Definition::Load(..)) => {
                    self.function[head].statements.push(statement);
                    continue;
                }
                Statement::Define(_) => statement,
                Statement::Guard { flag, expected, exit, number } => {
                    let fails = if expected { self.inverse(head, flag) } else { flag };
                    let flag = self.define_in(head, Definition::Binary(Binary::And, is_taken, fails), Ty::Flag);
                    Statement::Guard { flag, expected: false, exit, number }
                }
            };
            // A load or an exit sees the arm's earlier stores.
            self.store_either(head, is_taken, [std::mem::take(&mut stores), Stores::new()]);
            self.function[head].statements.push(statement);
        }
        stores
    }

    /// Makes the first stores if the flag is set, and otherwise the second. A word that is not stored keeps its value.
    fn store_either(&mut self, head: Block, flag: Value, stores: [Stores; 2]) {
        let address = self.argument();
        for offset in stores.iter().flat_map(Stores::keys).copied().collect::<BTreeSet<_>>() {
            let [a, b] = stores.each_ref().map(|own| match own.get(&offset) {
                Some(&value) => value,
                None => self.define_in(head, Definition::Load(WORD, address, offset), Ty::Int),
            });
            let value = self.either(head, flag, a, b);
            self.function[head].statements.push(Statement::Store { width: WORD, address, offset, value });
        }
    }

    fn either(&mut self, head: Block, flag: Value, a: Value, b: Value) -> Value {
        if a == b { a } else { self.define_in(head, Definition::Select(flag, a, b), self.ty(a)) }
    }

    fn inverse(&mut self, head: Block, flag: Value) -> Value {
        let one = self.flag(true);
        self.define_in(head, Definition::Binary(Binary::Xor, flag, one), Ty::Flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Condition;

    /// If word 0 is not zero, it stores 5 in word 2, exits with 7 unless word 1 is below 10, stores 6 in word 3, and
    /// returns word 1. Otherwise it stores 8 in word 3, and returns 0. `at` says where word 2 is.
    fn branching(at: fn(&mut Builder) -> Value) -> Builder {
        let mut code = Builder::default();
        let (words, place) = (code.argument(), at(&mut code));
        let [first, second] = [0, 8].map(|offset| code.load(WORD, words, offset));
        let [zero, five, six, eight] = [0, 5, 6, 8].map(|number| code.int(number));
        let [exit, join] = [code.cold_block(), code.block()];
        let results = [exit, join].map(|block| code.parameter(block, Ty::Int));
        let is_set = code.is(first, Condition::NotEqual, 0);
        code.mark_unpredictable();
        let [yes, no] = code.branch(is_set, false);
        code.switch_to(yes);
        code.store(WORD, place, 16, five);
        let is_small = code.is(second, Condition::Less, 10);
        code.guard(is_small, true, exit, 7);
        code.store(WORD, words, 24, six);
        code.jump(join, &[second]);
        code.switch_to(no);
        code.store(WORD, words, 24, eight);
        code.jump(join, &[zero]);
        for (block, result) in [exit, join].into_iter().zip(results) {
            code.switch_to(block);
            code.return_(result);
        }
        code
    }

    fn is_straight(code: &Builder) -> bool {
        matches!(code.function[Block(0)].terminator, Terminator::Jump(..))
    }

    #[test]
    fn only_the_arm_that_is_taken_stores_and_exits() {
        let mut builder = branching(|code| code.argument());
        let code = builder.compile().unwrap();
        assert!(is_straight(&builder));
        for ([flag, number], expected) in [([1, 3], (3, 5, 6)), ([1, 30], (7, 5, 2)), ([0, 30], (0, 1, 8))] {
            let mut words = [flag, number, 1, 2];
            // SAFETY: the function uses four words.
            let result = unsafe { code.run(words.as_mut_ptr()) };
            assert_eq!((result, words[2], words[3]), expected);
        }
    }

    #[test]
    fn a_store_to_other_memory_keeps_its_branch() {
        let mut builder = branching(|code| code.load(WORD, code.argument(), 32));
        builder.compile().unwrap();
        assert!(!is_straight(&builder));
    }
}
