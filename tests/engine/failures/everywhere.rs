//! Random loops, with a fault at each call of the backend in turn, whether the flush was planned or replayed.
//!
//! `NDFUSE_TEST_PROGRAMS` says how many loops.

use std::sync::atomic::Ordering::Relaxed;

use ndfuse_core::{
    Axes, Caller, DType, Error, Flags, Index, Layout, Op, Order, Origin, Recorder, Result, Runtime, Stop, View, Warning,
};
use ndfuse_cpu::MachineCode;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::flaky::{BALLAST, CALLS, FLAG, Fault, Flaky, PLANTED, stop};
use crate::distant::Distant;
use crate::support::{Shorthand, cpu_backend, float, range};

const SIDE: usize = 16;
const BYTES: usize = SIDE * SIDE * 8;
const ARRAYS: usize = 5;
const STATEMENTS: usize = 9;
const TURNS: usize = 4;

/// It answers a stop as a handler that returns does, or as one that raises.
struct Program {
    resumes: bool,
}

impl Caller for Program {
    fn origin(&self) -> Origin {
        Origin { file: "loop", line: 1, watch: Flags::NONE, strict: false }
    }

    fn warn(&self, _: Warning) {}

    fn stop_source(&self) -> Option<fn() -> Stop> {
        Some(stop)
    }

    fn resumes(&self) -> bool {
        FLAG.with(|flag| flag.store(false, Relaxed));
        self.resumes
    }
}

/// An array with its values on the host.
fn input(r: Recorder<'_>, number: usize) -> View {
    let mut values: Vec<f64> = (0..SIDE * SIDE).map(|at| ((at * 7 + number * 13) % 31) as f64 / 8.0 - 2.0).collect();
    let (origin, layout) = (values.as_mut_ptr().cast(), Layout::dense(DType::F64, &[SIDE, SIDE]));
    // SAFETY: the vector is the keeper, and moving it leaves its elements in place.
    unsafe { r.wrap(origin, layout, true, false, Box::new(values)) }.unwrap()
}

/// Statements from this kind on update an array in place.
const FIRST_UPDATE: usize = 4;

/// What takes the place of `out`. The values stay small, and a statement that is run twice or never changes them.
fn statement(r: Recorder<'_>, kind: usize, [out, a, b]: [&View; 3]) -> Result<View> {
    let apply = |op, a: &View, b: &View| r.map(op, &[a.into(), b.into()], None);
    let half = |a: &View| r.map(Op::Multiply, &[a.into(), float(0.5)], None);
    let rows = |a: &View, first: isize| a.slice(&[range(first, first + SIDE as isize - 1)]);
    match kind {
        0 => return half(a),
        1 => return r.map(Op::Sin, &[(&apply(Op::Add, a, b)?).into()], None),
        2 => return r.map(Op::Cos, &[(&r.matmul(a, b)?).into()], None),
        3 => {
            let wave = r.map(Op::Sin, &[a.into()], None)?;
            return apply(Op::Subtract, &wave, &r.reduce(Op::Maximum, &wave, Axes::one(1), None, true)?);
        }
        4 => {
            let made = r.cast(a, DType::F64, Order::C)?;
            return r.map_into(Op::Subtract, &[(&made).into(), b.into()], None, &made).map(|_| made.clone());
        }
        5 => r.map_into(Op::Add, &[out.into(), (&half(a)?).into()], None, out).map(drop)?,
        6 => r.assign(&rows(out, 1)?, (&half(&apply(Op::Add, &rows(out, 0)?, &rows(a, 1)?)?)?).into())?,
        7 => r.assign(out, (&a.slice(&[Index::Range { start: None, stop: None, step: -1 }])?).into())?,
        8 => r.assign(&rows(out, 0)?, (&half(&rows(a, 1)?)?).into())?,
        _ => {
            let totals = r.reduce(Op::Maximum, a, Axes::one(0), None, true)?;
            r.map_into(Op::Subtract, &[out.into(), (&totals).into()], None, out).map(drop)?
        }
    }
    Ok(out.clone())
}

struct Run {
    /// `None` where reading raised, or the statement that should have made the array did.
    values: Vec<Option<Vec<u64>>>,
    calls: usize,
    interruptions: usize,
    replays: usize,
}

fn run(seed: u64, is_distant: bool, resumes: bool, fault: Option<(Fault, usize)>, limit: Option<usize>) -> Run {
    let cpu = || Box::new(cpu_backend(MachineCode::Off, 1));
    let runtime = match is_distant {
        true => Runtime::with_host(Box::new(Flaky(Box::new(Distant::new(usize::MAX)))), cpu()),
        false => Runtime::new(Box::new(Flaky(cpu()))),
    };
    let (caller, mut interruptions, mut replays) = (Program { resumes }, 0, 0);
    let r = runtime.recorder(&caller);
    runtime.set_eager_below(0);
    let mut arrays: Vec<Option<View>> = (0..ARRAYS).map(|number| Some(input(r, number))).collect();
    let bystander = input(r, ARRAYS);
    let (before, corner) = (r.floats(&bystander), bystander.slice(&[Index::At(0), range(0, 1)]).unwrap());
    runtime.set_memory_limit(limit);
    CALLS.set(0);
    PLANTED.set(fault);
    // Once an error has been returned, an array that was being updated may have an earlier value. The program drops it.
    let mut is_updated = [false; ARRAYS];
    let mut note = |error: Error, arrays: &mut [Option<View>], is_updated: &[bool]| match error {
        Error::Interrupted => interruptions += 1,
        _ => arrays.iter_mut().zip(is_updated).filter(|(_, updated)| **updated).for_each(|(array, _)| *array = None),
    };
    for _ in 0..TURNS {
        let (mut rng, plans) = (StdRng::seed_from_u64(seed), runtime.stats().plans);
        let ballast = r.reduce(Op::Maximum, &corner.broadcast_to(&[BALLAST]).unwrap(), Axes::all(1), None, false);
        let first = rng.random_range(0..ARRAYS);
        if let Some(array) = arrays[first].take() {
            let sum = ballast.and_then(|ballast| r.map(Op::Add, &[(&array).into(), (&ballast).into()], None));
            arrays[first] = sum.map_err(|error| note(error, &mut arrays, &is_updated)).ok();
            is_updated[first] = false;
        }
        for _ in 0..STATEMENTS {
            let (kind, [out, a, b]) = (rng.random_range(0..10), [(); 3].map(|()| rng.random_range(0..ARRAYS)));
            let result = match [out, a, b].map(|at| arrays[at].as_ref()) {
                [Some(out), Some(a), Some(b)] => Some(statement(r, kind, [out, a, b])),
                _ => None,
            };
            arrays[out] = result.and_then(|result| result.map_err(|error| note(error, &mut arrays, &is_updated)).ok());
            is_updated[out] = kind >= FIRST_UPDATE;
        }
        if let Some(array) = arrays[first].clone().filter(|_| seed % 2 == 1) {
            _ = r.export(&array, seed % 4 == 1).map_err(|error| note(error, &mut arrays, &is_updated));
        }
        _ = r.flush().map_err(|error| note(error, &mut arrays, &is_updated));
        replays += usize::from(runtime.stats().plans == plans);
    }
    let calls = CALLS.get();
    PLANTED.set(None);
    runtime.set_memory_limit(None);
    FLAG.with(|flag| flag.store(false, Relaxed));

    for at in 0..ARRAYS {
        if let Some(array) = arrays[at].clone() {
            _ = r.export(&array, false).map_err(|error| note(error, &mut arrays, &is_updated));
        }
    }
    let read = |array: View| match r.export(&array, false).map(drop) {
        Ok(()) => Some(r.floats(&array).into_iter().map(f64::to_bits).collect()),
        Err(error) => {
            assert!(matches!(error, Error::Deferred { line: 1, .. }), "{error}");
            None
        }
    };
    let values = arrays.into_iter().map(|array| array.and_then(read)).collect();
    assert_eq!(r.floats(&r.binary(Op::Multiply, &bystander, float(1.0))), before);
    drop((bystander, corner));
    r.flush().unwrap();
    assert_eq!(runtime.used_bytes(), 0, "memory was not given back");
    Run { values, calls, interruptions, replays }
}

/// Calls `hunt` with each loop, on a device with memory of its own and on one without, and with its faultless run.
fn each_loop(mut hunt: impl FnMut(u64, bool, &Run)) {
    let count = std::env::var("NDFUSE_TEST_PROGRAMS").map_or(8, |count| count.parse().unwrap());
    let mut replays = 0;
    for (seed, is_distant) in (0..count).flat_map(|seed| [(seed, false), (seed, true)]) {
        let sound = run(seed, is_distant, false, None, None);
        assert!(sound.values.iter().all(Option::is_some));
        replays += sound.replays;
        hunt(seed, is_distant, &sound);
    }
    assert!(replays >= 2 * count as usize, "only {replays} turns were replayed");
}

#[test]
fn after_any_failure_each_array_is_right_or_raises() {
    let (mut runs, mut lost, mut spared) = (0, 0, 0);
    each_loop(|seed, is_distant, sound| {
        let faults = (0..sound.calls).flat_map(|at| [Fault::Once, Fault::ForGood].map(|kind| (Some((kind, at)), None)));
        for (fault, limit) in faults.chain((0..24).map(|halves| (None, Some(halves * BYTES / 2)))) {
            let values = run(seed, is_distant, false, fault, limit).values;
            let is_right = |(got, want): (&Option<_>, &Option<_>)| got.is_none() || got == want;
            assert!(values.iter().zip(&sound.values).all(is_right), "{seed} {is_distant} {fault:?} {limit:?}");
            let kept = values.iter().flatten().count();
            (runs, lost, spared) = (runs + 1, lost + ARRAYS - kept, spared + if kept < ARRAYS { kept } else { 0 });
        }
    });
    println!("{runs} runs with a failure lost {lost} arrays, and spared {spared} beside those");
    assert!(lost > 0 && spared > 0);
}

#[test]
fn a_stop_at_any_moment_loses_nothing() {
    let (mut runs, mut interruptions) = (0, 0);
    each_loop(|seed, is_distant, sound| {
        for fault in (0..sound.calls).flat_map(|at| [(Fault::StopBefore, at), (Fault::StopAfter, at)]) {
            for resumes in [false, true] {
                let stopped = run(seed, is_distant, resumes, Some(fault), None);
                assert!(stopped.values == sound.values, "{seed} {is_distant} {fault:?} {resumes}");
                assert!(stopped.interruptions <= usize::from(!resumes));
                (runs, interruptions) = (runs + 1, interruptions + stopped.interruptions);
            }
        }
    });
    println!("{runs} runs with a stop, of which {interruptions} left work in the queue");
    assert!(interruptions > runs / 4);
}
