//! A replay gives the values and the kernels of the run that was traced.

use std::panic::Location;
use std::sync::{Arc, Mutex};

use ndfuse::{Array, Device};
use ndfuse_conformance::Options;
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::*;
use ndfuse_trace::{Form, Limits, Program, Tracer};

use crate::support::*;

/// Traces the work on a new runtime of the processor.
fn traced(name: &str, work: impl FnOnce(&'static Runtime, Recorder<'_>) -> Result<()>) -> (Program, Stats) {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), cpu());
    let path = folder.path().join(name);
    assert!(runtime.observe(Box::new(Tracer::create(&path).unwrap())).is_ok());
    work(runtime, runtime.recorder(&Location::caller())).unwrap();
    (Program::load(&path, Limits::default()).unwrap(), runtime.stats())
}

fn float(value: f64) -> Input<'static> {
    Input::Weak(Number::Float(value))
}

fn sum(on: Recorder<'_>, view: &View) -> Result<f64> {
    let total = on.reduce(Op::Add, view, Axes::all(view.ndim()), None, false)?;
    Ok(on.read_element(&total, &[])?.number().parts().0)
}

fn ramp(on: Recorder<'_>, length: usize) -> Result<View> {
    let [first, second] = [0, 1].map(|value| Scalar::new(DType::F64, Number::Int(value)));
    on.arange(first, second, length)
}

#[test]
fn the_conformance_suite_replays_in_both_forms() {
    for name in ["run.ndb", "run.ndt"] {
        let (program, _) = traced(name, |runtime, _| {
            assert!(ndfuse_conformance::run(runtime, &Options { quick: true, ..Options::default() }).passed());
            Ok(())
        });
        assert!(assert_as_recorded(&program, cpu(), None) > 100);
    }
}

#[test]
fn every_instruction_survives_being_traced_again() {
    let (program, _) = traced("run.ndt", |runtime, _| replay(&load(TEXT).unwrap(), runtime, None).map(drop));
    assert!(assert_as_recorded(&program, reference(), None) > assert_as_recorded(&load(TEXT).unwrap(), cpu(), None));
}

/// Temporaries, a named recipe, a stencil in place, and enough instructions to fill the queue.
fn stencil(on: Recorder<'_>) -> Result<f64> {
    let grid = ramp(on, 5000)?;
    let part = |start, stop| grid.slice(&[Index::Range { start: Some(start), stop: Some(stop), step: 1 }]);
    let named = on.map(Op::Negative, &[(&grid).into()], None)?;
    for step in 0..900 {
        let sides = on.map(Op::Add, &[(&part(0, -2)?).into(), (&part(2, 5000)?).into()], None)?;
        on.assign(&part(1, -1)?, (&on.map(Op::Multiply, &[(&sides).into(), float(0.499)], None)?).into())?;
        if step == 3 {
            on.flush()?;
        }
    }
    Ok(sum(on, &grid)? + sum(on, &named)?)
}

struct Launches(Arc<Mutex<Vec<(usize, FusionBreak)>>>);

impl Observer for Launches {
    fn recorded(&self, _: &Instruction<&View>, _: &Origin) {}

    fn launched(&self, origins: &[Origin], ending: FusionBreak) {
        self.0.lock().unwrap().push((origins.len(), ending));
    }
}

#[test]
fn the_run_its_trace_and_its_replay_fuse_alike() {
    let ([plain, again], launches) = ([cpu(), cpu()], [Arc::default(), Arc::default()]);
    for (runtime, launches) in [plain, again].iter().zip(&launches) {
        assert!(runtime.observe(Box::new(Launches(Arc::clone(launches)))).is_ok());
    }
    let answer = stencil(plain.recorder(&Location::caller())).unwrap();
    let (program, stats) = traced("run.ndb", |_, on| stencil(on).map(|traced| assert_eq!(traced, answer)));
    assert_eq!(assert_as_recorded(&program, again, None), 2);
    let counts = |stats: Stats| (stats.kernels, stats.allocations, stats.peak_bytes);
    assert_eq!([counts(stats), counts(again.stats())], [counts(plain.stats()); 2]);
    let [planned, replayed] = launches.map(|launches| launches.lock().unwrap().clone());
    assert!(planned == replayed && planned.iter().any(|&(_, ending)| ending == FusionBreak::QueueFull));
}

#[test]
fn writes_by_foreign_code_are_inputs_and_only_they_are_stored() {
    let (program, _) = traced("run.ndt", |_, on| {
        let array = ramp(on, 100_000)?;
        let export = on.export(&array, true)?;
        // SAFETY: the export keeps the elements valid, and no call on the array is under way.
        let set = |at: usize, value: f64| unsafe { *export.origin().cast::<f64>().add(at) = value };
        let untouched = sum(on, &array)?;
        set(7, -1.0);
        assert_eq!(sum(on, &array)?, untouched - 8.0);
        // An instruction changes an element, and foreign code puts the old value back.
        on.write_element(&array, &[9], Scalar::new(DType::F64, Number::Int(500)))?;
        set(9, 9.0);
        assert_eq!(sum(on, &array)?, untouched - 8.0);
        set(99_999, 0.0);
        drop(export);
        assert_eq!(on.read_element(&array, &[7])?.number(), Number::Float(-1.0));
        on.map_into(Op::Add, &[(&array).into(), float(1.0)], None, &array)?;
        sum(on, &array).map(|total| assert_eq!(total, untouched - 7.0))
    });
    assert_eq!(assert_as_recorded(&program, cpu(), None), 6);
    assert!(written(&program, Form::Binary).len() < 2000);
}

#[test]
fn an_empty_array_replays_whatever_its_memory_held() {
    let (program, _) = traced("run.ndb", |_, on| {
        sum(on, &on.export(&ramp(on, 9000)?, false)?.view().clone())?;
        sum(on, &on.empty(DType::F64, &[9000], Order::C)?).map(|total| assert_eq!(total, 0.0))
    });
    assert_eq!(assert_as_recorded(&program, reference(), None), 3);
}

#[test]
fn threads_make_one_consistent_program() {
    let (program, _) = traced("run.ndb", |runtime, _| {
        let work = |length| {
            (0..100).try_for_each(|_| {
                let caller = Location::caller();
                let on = runtime.recorder(&caller);
                sum(on, &on.map(Op::Add, &[(&ramp(on, length)?).into(), float(0.5)], None)?).map(drop)
            })
        };
        std::thread::scope(|scope| {
            [10, 5000, 6000].map(|length| scope.spawn(move || work(length))).map(|t| t.join().unwrap())
        })
        .into_iter()
        .collect()
    });
    assert_eq!(assert_as_recorded(&program, reference(), None), 300);
}

#[test]
#[ignore = "the next test runs it, with the variable set"]
fn a_program_on_two_devices() {
    let [here, there] = ["cpu", "ndarray"].map(|name| Device::open(name).unwrap());
    let x = Array::from_vec(here, [3], vec![1.5, 2.5, 4.0]).unwrap();
    let y = (&x * 2.0).to_device(there).into_array().unwrap();
    assert_eq!((&y + 1.0).to_vec().unwrap(), [4.0, 6.0, 9.0]);
}

#[test]
fn the_variable_traces_a_rust_program_or_says_why_not() {
    let folder = tempfile::tempdir().unwrap();
    let run = |name: &str| {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        test.args(["--ignored", "a_program_on_two_devices"]).env("NDFUSE_TRACE", folder.path().join(name));
        String::from_utf8(test.output().unwrap().stdout).unwrap()
    };
    assert!(run("missing/run.ndb").contains("NDFUSE_TRACE: cannot write"));
    assert!(run("run.ndb").contains("1 passed"));
    let readings =
        replay(&Program::load(&folder.path().join("run.ndb"), Limits::default()).unwrap(), cpu(), None).unwrap();
    let last = readings.last().unwrap();
    assert!(last.to_string().ends_with("float64[3] = [4.0, 6.0, 9.0]") && last.is_as_recorded() == Some(true));
}

#[test]
#[ignore = "the next test runs it, with the variable set"]
fn a_program_that_only_starts_another() {
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    assert!(child.args(["--ignored", "a_program_on_two_devices"]).status().unwrap().success());
}

#[test]
fn a_rust_programs_child_leaves_it_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    test.args(["--ignored", "a_program_that_only_starts_another"]).env("NDFUSE_TRACE", folder.path().join("run.ndb"));
    assert!(test.output().unwrap().status.success());
    let names = Vec::from_iter(std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()));
    assert!(names.len() == 1 && names[0] != "run.ndb", "{names:?}");
}
