//! Small functions, compiled and run.

use ndfuse_loops::{Binary, Builder, Checked, Condition, Ty, Width};

const INT: Width = Width::Whole(Ty::Int);

/// Multiplies the words after the first, which counts them. It returns 7 if that overflows, with the last product
/// stored.
fn product() -> Builder {
    let mut code = Builder::default();
    let (words, one) = (code.argument(), code.int(1));
    let (count, head) = (code.load(INT, words, 0), code.block());
    code.jump(head, &[one, one, one]);
    code.switch_to(head);
    let [at, total, unused] = [(); 3].map(|()| code.parameter(head, Ty::Int));
    let exit = code.cold_block();
    let number = code.parameter(exit, Ty::Int);
    code.switch_to(exit);
    code.store(INT, words, 0, total);
    code.return_(number);
    code.switch_to(head);
    let has_more = code.compare(Condition::LessEqual, at, count);
    code.guard(has_more, true, exit, 0);
    let offset = code.with(Binary::Multiply, at, 8);
    let address = code.binary(Binary::Add, words, offset);
    let factor = code.load(INT, address, 0);
    let (total, has_overflowed) = code.checked(Checked { op: Binary::Multiply, is_signed: true }, total, factor);
    code.guard(has_overflowed, false, exit, 7);
    let [next, unused] = [at, unused].map(|value| code.with(Binary::Add, value, 1));
    code.jump(head, &[next, total, unused]);
    code
}

#[test]
fn a_guard_leaves_with_its_number_and_the_earlier_state() {
    let code = product().compile().unwrap();
    for (mut words, expected) in [([3, 2, 3, 7], (0, 42)), ([3, 5, 1 << 62, 7], (7, 5)), ([0, 9, 9, 9], (0, 1))] {
        // SAFETY: the first word counts the others.
        let number = unsafe { code.run(words.as_mut_ptr()) };
        assert_eq!((number, words[0]), expected);
    }
}

#[test]
fn ranges_decide_tests_and_overflow() {
    let mut code = Builder::default();
    let byte = code.load(Width::Unsigned(1), code.argument(), 0);
    let (square, has_overflowed) = code.checked(Checked { op: Binary::Multiply, is_signed: true }, byte, byte);
    let tests = [255 * 255 + 1, 255 * 255, 0].map(|bound| code.is(square, Condition::Less, bound));
    assert_eq!(code.constant(has_overflowed), Some(0));
    assert_eq!(tests.map(|test| code.constant(test)), [Some(1), None, Some(0)]);
}

#[test]
fn a_value_is_shared_only_with_the_blocks_that_its_own_dominates() {
    let mut code = Builder::default();
    let word = code.load(INT, code.argument(), 0);
    let is_zero = code.is(word, Condition::Equal, 0);
    let [yes, no] = code.branch(is_zero, false);
    let in_each = [yes, no].map(|block| {
        code.switch_to(block);
        assert_eq!(code.is(word, Condition::Equal, 0), is_zero);
        code.with(Binary::Add, word, 5)
    });
    assert_ne!(in_each[0], in_each[1]);
}
