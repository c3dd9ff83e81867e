//! The suite must catch a backend that is wrong.

use ndfuse_conformance::{Options, Report, run};
use ndfuse_core::backend::{Arg, Backend, Compiler};
use ndfuse_core::bytecode::{Action, Fold, Instruction};
use ndfuse_core::{DType, Error, Flags, Op, Result, Runtime};
use ndfuse_ndarray::Reference;

#[derive(Clone, Copy)]
enum Fault {
    /// Adds this to the bits of the last float32 that the action writes.
    Nudge(u32),
    WritePastTheEnd,
    Refuse,
    Panic,
    Unsupported,
}

/// The reference, with a fault in the actions that `strikes` picks.
struct Faulty {
    fault: Fault,
    strikes: fn(&Action) -> bool,
}

impl Backend for Faulty {
    fn name(&self) -> &str {
        "faulty"
    }

    fn supports(&self, action: &Action, _: &[DType]) -> bool {
        !(matches!(self.fault, Fault::Unsupported) && (self.strikes)(action))
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the caller's promises are passed on.
        let raised = unsafe { Reference.execute(instruction) }?;
        let Arg { buffer, layout } = instruction.out;
        let end = layout.byte_span().end as usize;
        match self.fault {
            _ if !(self.strikes)(&instruction.action) => {}
            Fault::Nudge(steps) if layout.dtype == DType::F32 => {
                // SAFETY: this is the output's last element.
                unsafe { *buffer.host_ptr().add(end - 4).cast::<u32>() += steps };
            }
            // SAFETY: the byte lies inside the buffer.
            Fault::WritePastTheEnd if end < buffer.bytes() => unsafe { *buffer.host_ptr().add(end) = 0 },
            Fault::Refuse => return Err(Error::Device("the driver refused".into())),
            Fault::Panic => panic!("the backend broke"),
            _ => {}
        }
        Ok(raised)
    }
}

fn report(case: &str, fault: Fault, strikes: fn(&Action) -> bool) -> Report {
    let runtime = Runtime::with_host(Box::new(Faulty { fault, strikes }), Box::new(Reference));
    runtime.set_eager_below(77);
    let report = run(runtime, &Options { only: vec![case.into()], ..Options::default() });
    assert_eq!(runtime.eager_below(), 77);
    report
}

#[track_caller]
fn assert_caught(report: Report, message: &str) {
    assert!(!report.passed() && report.to_string().contains(message), "{report}");
}

fn is_subtraction(action: &Action) -> bool {
    matches!(action, Action::Map(Op::Subtract, _))
}

#[test]
fn one_wrong_bit_in_arithmetic_is_caught() {
    assert!(report("arithmetic/float32/random", Fault::Nudge(0), is_subtraction).passed());
    assert_caught(report("arithmetic/float32/random", Fault::Nudge(1), is_subtraction), "subtract: 1 of 1021 wrong");
}

#[test]
fn a_function_may_be_off_by_the_stated_bound_and_no_more() {
    let is_cbrt = |action: &Action| matches!(action, Action::Map(Op::Cbrt, _));
    assert!(report("functions/float32/random", Fault::Nudge(4), is_cbrt).passed());
    assert_caught(report("functions/float32/random", Fault::Nudge(5), is_cbrt), "cbrt: 1 of 1021 wrong; at [1020]");
}

#[test]
fn a_sum_may_round_differently_but_not_drift() {
    let is_sum = |action: &Action| matches!(action, Action::Fold { fold: Fold::Reduce(Op::Add), .. });
    assert!(report("reduce/accuracy", Fault::Nudge(3), is_sum).passed());
    assert_caught(report("reduce/accuracy", Fault::Nudge(100), is_sum), "add down [600011]");
}

#[test]
fn a_write_past_a_view_is_caught() {
    assert_caught(report("views/offset", Fault::WritePastTheEnd, is_subtraction), "sentinel 1031 elements from");
}

#[test]
fn errors_and_panics_become_failures() {
    assert_caught(report("views/offset", Fault::Refuse, is_subtraction), "the driver refused");
    assert_caught(report("views/offset", Fault::Panic, is_subtraction), "the backend broke");
}

#[test]
fn fallbacks_are_reported() {
    let report = report("views/offset", Fault::Unsupported, is_subtraction);
    assert!(report.passed() && report.to_string().contains("fell back"), "{report}");
    assert_eq!(report.total(|case| case.fallbacks), 1);
}

#[test]
fn selecting_no_case_does_not_pass() {
    assert_caught(report("no such case", Fault::Nudge(0), is_subtraction), "0 of 0 cases");
}
