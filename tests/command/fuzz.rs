//! Damaged files are refused with a position, or else they convert and run.

use ndfuse_core::{Error, Runtime};
use ndfuse_trace::{Form, Limits, Program, printable};
use rand::prelude::*;

use crate::support::*;

const LIMITS: Limits = Limits { memory: 1 << 20, work: 1 << 22 };

const WORDS: [&str; 24] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "64",
    "5000",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "nan",
    "inf",
    "1e308",
    "x[::-1]",
    "x[None]",
    "x[0]",
    "x{bool[3], offset=1}",
    "x{float64[2, 2], strides=[0, 1]}",
    "x{int64[3], strides=[0]}",
    "x{complex64[1, 1], strides=[9223372036854775807, -9]}",
    "x{float16[5000], strides=[0]}",
    "1, 1, 1, 1, 1, 2",
    "",
];

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

/// Changes words and lines, which leaves many files valid.
fn reword(text: &str, rng: &mut StdRng) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let pick = |words: &[&str], rng: &mut StdRng| words.choose(rng).unwrap().to_string();
    let words: Vec<&str> = text.split(|c| !is_word(c)).filter(|word| !word.is_empty()).collect();
    let (old, line) = (pick(&words, rng), pick(&lines, rng));
    let new = match old.parse::<f64>() {
        _ if old.len() == 1 || rng.random_bool(0.1) => pick(&WORDS, rng),
        Ok(_) => pick(&WORDS[..14], rng),
        Err(_) if ndfuse_core::DType::ALL.iter().any(|dtype| dtype.name() == old) => {
            ndfuse_core::DType::ALL.choose(rng).unwrap().to_string()
        }
        Err(_) => {
            let operations: Vec<_> = TEXT.split("= ").filter_map(|rest| rest.lines().next()?.split_once('(')).collect();
            operations.choose(rng).unwrap().0.into()
        }
    };
    match rng.random_range(0..8) {
        0 => text.replacen(&line, &pick(&lines, rng), 1),
        1 => text.replacen(&line, &format!("{line}\n{}", pick(&lines, rng)), 1),
        2..5 => text.replacen(&line, &line.replacen(&old, &new, 1), 1),
        _ => text.replace(&old, &new),
    }
}

fn damage(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    let at = rng.random_range(0..bytes.len());
    match rng.random_range(0..6) {
        0 => drop(bytes.splice(at..at, [0xff; 9].into_iter().take(rng.random_range(1..10)))),
        1 => _ = bytes.remove(at),
        2 => bytes[at] = rng.random(),
        3 => bytes[at] = rng.random_range(0..14),
        _ => bytes[at] ^= 1 << rng.random_range(0..8),
    }
}

/// A paragraph of the fixture with most of its operations left out, and some damage.
fn mutant(rng: &mut StdRng) -> Vec<u8> {
    let paragraphs: Vec<&str> = TEXT.split("\n\n").collect();
    let lines = paragraphs[1..paragraphs.len() - 1].choose(rng).unwrap().lines();
    let kept =
        lines.filter(|line| !line.starts_with(['#', 'r']) && (!line.starts_with("new r") || rng.random_bool(0.3)));
    let mut body =
        kept.flat_map(|line| [line, if line.starts_with("new r") { "\nread r\n" } else { "\n" }]).collect::<String>();
    if rng.random_bool(0.6) {
        (0..rng.random_range(1..3)).for_each(|_| body = reword(&format!("{body}\nflush"), rng));
        return framed(&body).into();
    }
    let binary = load(framed(&body)).ok().filter(|_| rng.random_bool(0.8));
    let mut bytes = binary.map_or_else(|| framed(&body).into(), |program| written(&program, Form::Binary));
    (0..rng.random_range(1..3)).for_each(|_| damage(&mut bytes, rng));
    bytes
}

/// Whether the file loaded.
fn exercise(bytes: Vec<u8>, runtimes: [&'static Runtime; 2]) -> bool {
    let program = match Program::from_bytes("fuzz", bytes, LIMITS) {
        Ok(program) => program,
        Err(error) => {
            assert!(error.position.is_some() && printable(&error.message) == error.message, "{error}");
            return false;
        }
    };
    let text = written(&program, Form::Text);
    assert!(written(&load(&*text).unwrap(), Form::Binary) == written(&program, Form::Binary));
    for (runtime, eager_below) in [(runtimes[0], None), (runtimes[1], None), (runtimes[1], Some(0))] {
        let outcome = replay(&program, runtime, eager_below);
        assert!(matches!(outcome, Ok(_) | Err(Error::Index(_))), "{:?}", outcome.err());
    }
    true
}

fn fuzz(seeds: std::ops::Range<u64>) {
    let (runtimes, count) = ([reference(), cpu()], seeds.clone().count());
    let loaded = seeds.filter(|&seed| {
        let bytes = mutant(&mut StdRng::seed_from_u64(seed));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| exercise(bytes.clone(), runtimes)));
        outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{}", bytes.escape_ascii().to_string().replace("\\n", "\n")))
    });
    let loaded = loaded.count();
    println!("{loaded} of {count} files loaded and ran");
    assert!((count / 10..count * 9 / 10).contains(&loaded));
}

#[test]
fn damaged_files_are_refused_or_run() {
    fuzz(0..6000);
}

#[test]
#[ignore = "takes minutes"]
fn many_more_damaged_files_are_refused_or_run() {
    fuzz(6000..300_000);
}
