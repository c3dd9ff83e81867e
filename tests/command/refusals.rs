//! Files that must not run.

use ndfuse_core::Error;
use ndfuse_trace::{Form, Position};

use crate::support::*;

const ARRAYS: &str = "new x float64[2, 3]\nnew i int64[2]\nnew b bool[2]\nnew v float64[2]";

/// A statement that follows [`ARRAYS`], the column of its error, and some of the message.
const REFUSED: &[(&str, usize, &str)] = &[
    ("read y", 6, "no array is named 'y'"),
    ("read x[2]", 6, "out of bounds"),
    ("read x[1:1]", 6, "may not be empty"),
    ("read x{float64[7]}", 6, "from element 0 to 6 of 'x', which holds 6"),
    ("read x{float64[2], strides=[-1]}", 6, "from element -1"),
    ("read x{complex128[4]}", 6, "holds 3 of complex128"),
    ("read x{int8[3, 3], strides=[9223372036854775807, -9223372036854775808]}", 6, "a view reaches"),
    ("read x{int8[2], offset=9223372036854775807}", 6, "a view reaches"),
    ("read x{int8[2], strides=[]}", 6, "1 axes has 0 strides"),
    ("read x{int8[4294967296, 4294967296], strides=[0, 0]}", 6, "--max-memory"),
    ("new y float64[1000000, 1000000]", 1, "--max-memory"),
    ("new y int8[4294967296]", 1, "the named arrays come to"),
    (
        "new y int8[20000, 20000] = matmul(x{int8[20000, 20000], strides=[0, 0]}, b{int8[20000, 20000], strides=[0, 0]})",
        1,
        "--max-work",
    ),
    ("new y int8[2, 2] strides=[1, 1]", 1, "some order of its axes"),
    ("new y int8[2, 2] strides=[4, 1]", 1, "some order of its axes"),
    ("new nan int8[2]", 5, "expected a name"),
    ("new y float65[2]", 7, "expected a type"),
    ("new y float64[2] = add(y, 1)", 24, "no array is named 'y'"),
    ("x{float64[2], strides=[0]} = copy(1)", 1, "may coincide"),
    ("x = add(x, v)", 1, "must broadcast"),
    ("x = add(x)", 5, "takes 2 inputs, not 1"),
    ("v = add(v, i)", 5, "needs dtype="),
    ("i = sqrt(i)", 1, "not defined for int64"),
    ("i = add(i, 0.5)", 12, "expected a value of int64, found '0.5'"),
    ("x = frobnicate(x)", 5, "no operation 'frobnicate'"),
    ("x = negative(x, axes=[0])", 1, "takes no axes="),
    ("i = arange()", 1, "must be new"),
    ("new y float64[2] = add.reduce(x, axes=[1])", 1, "keeps each folded axis"),
    ("new y float64[2, 1] = add.reduce(x, axes=[2])", 1, "axis 2 is out of bounds"),
    ("new y float64[2, 3] = add.accumulate(x)", 1, "takes one axis"),
    ("new y int32[1, 1] = argmax(x)", 1, "gives int64"),
    ("new y float64[2, 3] = matmul(x, x)", 1, "the shapes must be"),
    ("new y float64[2] = take(x, v)", 1, "positions are int64"),
    ("new y float64[2] = take(x, 0)", 28, "takes arrays"),
    ("v = put(v, i)", 1, "cannot read what it writes"),
    ("x = put(v, i, i)", 1, "must be bool"),
    ("new y float64[2, 3] = cholesky(x)", 1, "[.., n, n]"),
    ("new y float64[2] = fft(v)", 1, "complex"),
    ("new y int64[2] = searchsorted(x, v)", 1, "one axis"),
    ("new y float64[2] = random.normal(0, 1)", 1, "needs key="),
    ("new y float64[2] = random.normal(i, 1, key=0, call=0)", 1, "parameters must"),
    ("write v = [1, 2, 3]", 1, "2 elements, and 3 values"),
    ("write v = [1 2]", 14, "expected ',' or ']'"),
    ("read b = [true, 2]", 17, "a value of bool"),
    ("flush now", 7, "expected the end of the line"),
    ("at \"é\" \u{1b}[2J", 8, r"found '\u{1b}'"),
];

#[test]
fn a_bad_statement_is_refused_at_its_place() {
    for &(statement, column, cause) in REFUSED {
        let error = load(framed(&format!("{ARRAYS}\n{statement}"))).err().expect(statement);
        assert_eq!(error.position, Some(Position::Text { line: 6, column }), "{statement}: {error}");
        assert!(error.message.contains(cause), "{statement}: {error}");
    }
}

#[test]
fn another_version_is_refused_by_number() {
    for file in [&b"ndfuse 2\nend"[..], b"\x89NDF\r\n\x1a\n\x02\x00"] {
        assert!(load(file).err().unwrap().message.contains("has version 2"));
    }
}

#[test]
fn a_file_that_is_cut_anywhere_or_has_more_is_refused() {
    let text = framed(&format!("{ARRAYS}\nat \"a.py\" 1\nwrite v = [1.5, 2]\nv = add(v, x[:, 1])\nread v"));
    let binary = written(&load(&*text).unwrap(), Form::Binary);
    for whole in [text.trim_end().as_bytes(), &binary] {
        for length in 0..whole.len() {
            assert!(load(&whole[..length]).is_err_and(|error| error.position.is_some()), "at {length}");
        }
        assert!(load([whole, b"\nflush"].concat()).err().unwrap().message.contains("more after the end"));
    }
}

#[test]
fn a_length_that_lies_allocates_nothing() {
    // A `write` to `x`, of 2^62 bytes.
    let file = b"\x89NDF\r\n\x1a\n\x01\x03\x01x\x00\x80\x80\x80\x80\x80\x80\x80\x80\x40";
    assert_eq!(load(&file[..]).err().unwrap().to_string(), "byte 9: the file is cut short");
}

#[test]
fn positions_are_checked_when_they_run() {
    for operation in ["new y float64[2] = take(x, i)", "x = put(v, i)", "x = add.at(v, i, b)"] {
        for position in [6, -1, i64::MIN] {
            let program = load(framed(&format!("{ARRAYS}\ni[1] = add(i[1], {position})\n{operation}"))).unwrap();
            let expected = Error::Index(format!("position {position} is out of bounds for size 6"));
            assert_eq!(replay(&program, cpu(), Some(0)).err(), Some(expected));
        }
    }
}
