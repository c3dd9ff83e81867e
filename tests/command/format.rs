//! What was stored once reads the same for good.

use ndfuse_trace::{Form, Verb};

use crate::support::*;

#[test]
fn the_fixtures_of_version_1_give_their_recorded_values() {
    let expected = TEXT.lines().filter(|line| line.starts_with("read") || line.starts_with("claim")).count() - 1;
    for program in [load(TEXT).unwrap(), load(BINARY).unwrap()] {
        for (runtime, eager_below) in [(reference(), None), (cpu(), None), (cpu(), Some(0))] {
            assert_eq!(assert_as_recorded(&program, runtime, eager_below), expected);
        }
    }
}

#[test]
fn indexing_by_rows_gives_its_recorded_values_whether_or_not_the_backend_takes_it() {
    let program = load(include_str!("../fixtures/rows.ndt")).unwrap();
    for (runtime, eager_below) in [(reference(), None), (cpu(), None), (cpu(), Some(0))] {
        assert_eq!(assert_as_recorded(&program, runtime, eager_below), 5);
    }
}

#[test]
fn the_fixtures_use_every_operation() {
    let fixture = [TEXT, include_str!("../fixtures/rows.ndt")].concat();
    for verb in Verb::all() {
        assert!(fixture.contains(&format!("= {}(", verb.name())), "{} needs a fixture", verb.name());
        assert_eq!(Verb::named(&verb.name()), Ok(verb));
    }
}

#[test]
fn the_two_forms_hold_the_same_program() {
    assert_eq!(written(&load(TEXT).unwrap(), Form::Binary), BINARY);
    let text = written(&load(BINARY).unwrap(), Form::Text);
    assert_eq!(written(&load(text).unwrap(), Form::Binary), BINARY);
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{TEXT}").encode_utf16().flat_map(order).collect();
    let variants: [Vec<u8>; 9] = [
        TEXT.replace('\n', "\r\n").into(),
        TEXT.replace('\n', "\r").into(),
        format!("\u{feff}{TEXT}").into(),
        format!("\n\n# title\n{}", TEXT.replace('\n', " \t\n\n  ")).into(),
        TEXT.replace("[", "[ # a comment\n").replace(" = ", "\u{a0}=").into(),
        TEXT.trim_end().into(),
        [b"# caf\xe9\n", TEXT.as_bytes()].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for (at, variant) in variants.into_iter().enumerate() {
        assert!(written(&load(variant).unwrap(), Form::Binary) == BINARY, "variant {at}");
    }
}

#[test]
fn views_are_printed_as_slices_where_they_are_any() {
    let views = ["x[1:3, ::2]", "x[::-1, 5]", "x[None, 2, 4:1:-2]", "x[3, 0]", "x{float64[6, 4], strides=[1, 6]}"];
    let text = framed(&views.iter().fold("new x float64[4, 6]".into(), |text, view| format!("{text}\nread {view}")));
    assert_eq!(String::from_utf8(written(&load(&*text).unwrap(), Form::Text)).unwrap(), text);
}

#[test]
fn a_new_array_holds_zeros_even_in_reused_memory() {
    let text = "new x int8[99999] = copy(7)\nflush\nfree x\nnew y int8[99999]\nnew m int8[1] = maximum.reduce(y)\nread m = [0]";
    assert_eq!(assert_as_recorded(&load(framed(text)).unwrap(), cpu(), None), 1);
}

#[test]
fn the_examples_in_the_manual_give_their_results() {
    let examples = include_str!("../../docs/bytecode.md").split("```ndfuse").skip(1);
    let programs = examples.map(|rest| load(rest.split("```").next().unwrap()).unwrap());
    assert_eq!(programs.map(|program| assert_as_recorded(&program, cpu(), None)).collect::<Vec<_>>(), [2, 2]);
}
