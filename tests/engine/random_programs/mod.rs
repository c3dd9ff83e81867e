//! Seeded random programs, which must give the reference's bits however they are planned and run.
//!
//! A program that fails is shrunk and printed. These variables change the run:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `NDFUSE_TEST_SEED`, `NDFUSE_TEST_PROGRAMS` | the first seed, and how many follow |
//! | `NDFUSE_TEST_DEVICE` | a device to try in place of the ways of running on `cpu` |
//! | `NDFUSE_TEST_STATEMENTS` | the most statements that a program has, besides its first and last |
//! | `NDFUSE_TEST_LARGE` | only programs with arrays that are large enough for threads |
//! | `NDFUSE_TEST_STEPS` | only programs that step grids through time |
//! | `NDFUSE_TEST_FORK` | run each program in a process of its own, so that a crash can be shrunk |

mod compare;
mod crash;
mod evaluate;
mod generate;
mod moves;
mod program;
mod run;
mod shrink;
mod time_steps;
mod values;
mod views;
mod ways;

use std::sync::atomic::Ordering::Relaxed;

use program::Program;
use ways::Ways;

/// A prime, so that these programs meet every way of running.
const STEPS_ONE_IN: u64 = 61;

fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(format!("NDFUSE_TEST_{name}")).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("NDFUSE_TEST_{name} cannot be '{text}'")))
}

#[test]
fn every_way_of_running_gives_the_reference_bits() {
    let (first, count, device) = (setting("SEED"), setting("PROGRAMS"), setting::<String>("DEVICE"));
    let (statements, forks) = (setting("STATEMENTS").unwrap_or(11), setting::<u8>("FORK").is_some());
    let (is_large, only_steps) = (setting::<u8>("LARGE").is_some(), setting::<u8>("STEPS").is_some());
    if count.is_some() && !forks {
        crash::announce_crashes();
    }
    let (ways, count) = (Ways::new(device.as_deref()), count.unwrap_or(if first.is_some() { 1 } else { 6000 }));
    for seed in (first.unwrap_or(0)..).take(count) {
        crash::SEED.store(seed, Relaxed);
        let program = match only_steps || seed % STEPS_ONE_IN == STEPS_ONE_IN - 1 {
            true => time_steps::generate(seed, statements),
            false => generate::generate(seed, statements, is_large),
        };
        let check = |program: &Program| match forks {
            true => crash::after_rehearsal(|| ways.check(program, seed)),
            false => ways.check(program, seed),
        };
        let Err(complaint) = check(&program) else { continue };
        let afresh = |program: &Program| {
            ways.forget();
            check(program)
        };
        if afresh(&program).is_ok() {
            panic!(
                "seed {seed} fails only after earlier ones, or not every time: {complaint}\n{}",
                ways.show(&program)
            );
        }
        let shrunk = shrink::shrink(program, |program| afresh(program).is_err());
        let complaint = afresh(&shrunk).err().unwrap_or(complaint);
        panic!("seed {seed} fails, and shrinks to this: {complaint}\n{}", ways.show(&shrunk));
    }
    if !forks && count >= 100 {
        ways.report(count);
    }
}

#[test]
fn a_failing_program_shrinks_to_its_cause() {
    let ways = Ways::new(None);
    let fails = |program: &Program| ways.show(program).contains(", out=");
    let programs = (0..).map(|seed| generate::generate(seed, 14, false));
    for program in programs.filter(|program| program.statements.len() > 12 && fails(program)).take(3) {
        let shrunk = ways.show(&shrink::shrink(program, fails));
        assert!(shrunk.lines().count() <= 4 && shrunk.len() < 200, "{shrunk}");
    }
}
