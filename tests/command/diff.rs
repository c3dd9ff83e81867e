//! `diff` and `--check` find a backend that is wrong, and pass one that only rounds otherwise.

use ndfuse::command::{check, compare_devices};
use ndfuse_core::backend::{Arg, Backend, Compiler, Place, Program, Report, Stage};
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::kernel::{Expr, Kernel};
use ndfuse_core::{Flags, Op, Result, Runtime};
use ndfuse_cpu::Cpu;
use ndfuse_ndarray::Reference;

use crate::support::*;

const PROGRAM: &str = r#"new i int64[1000] = arange()
at "model.py" 7
new x float64[1000] = multiply(i, 0.25, dtype=float64)
new y float64[1000] = subtract(x, 124.875)
read y
at 8
new s float64[1000] = sin(x)
at 9
new t float64[1] = add.reduce(y)
read t"#;

/// The reference, except that it adds an error to the last element that one action writes.
struct Wrong(&'static str, f64);

impl Backend for Wrong {
    fn name(&self) -> &str {
        "wrong"
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the caller's promises are passed on.
        let raised = unsafe { Reference.execute(instruction) };
        if instruction.action.name() == self.0 {
            // SAFETY: in the program, these actions fill a new array of float64.
            unsafe { *instruction.out.host_origin().cast::<f64>().add(instruction.out.layout.size() - 1) += self.1 };
        }
        raised
    }
}

/// The processor, except that it changes the first element of a result, given the kernel and the result's bytes.
struct WrongWhenFused(Cpu, Box<Change>);

type Change = dyn Fn(&Kernel, usize, f64) -> f64 + Send + Sync;

impl Backend for WrongWhenFused {
    fn name(&self) -> &str {
        "fusing"
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, _: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        Ok(None)
    }
}

impl Compiler for WrongWhenFused {
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        self.0.compile(kernel)
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        let report = unsafe { self.0.launch(stages) };
        let Stage { kernel, args, .. } = &stages[0];
        if let Place::Buffer(buffer) = args[kernel.sinks[0].arg].place
            && buffer.bytes() >= 8
        {
            // SAFETY: the buffer holds at least eight bytes, and is aligned for them.
            let first = unsafe { &mut *buffer.host_ptr().cast::<f64>() };
            *first = self.1(kernel, buffer.bytes(), *first);
        }
        report
    }
}

fn diff(text: &str, other: &'static Runtime) -> (bool, String) {
    let mut out = Vec::new();
    let agree = compare_devices(&load(text).unwrap(), [reference(), other], 16, &mut out).unwrap();
    (agree, String::from_utf8(out).unwrap())
}

fn diff_with(backend: impl Backend + 'static) -> (bool, String) {
    diff(&framed(PROGRAM), Runtime::new(Box::new(backend)))
}

#[test]
fn the_first_wrong_instruction_is_named_with_its_line_and_values() {
    let expected = "\
model.py:7: ndarray and wrong disagree at instruction 2 (line 4, column 1 of the file)
  new x float64[1000] = multiply(i, 0.25, dtype=float64)
  element [999] differs, the first of 1
  ndarray: 249.75
  wrong: 249.75000000000003
";
    assert_eq!(diff_with(Wrong("multiply", 3e-14)), (false, expected.into()));
}

#[test]
fn functions_and_sums_may_round_otherwise_and_no_more() {
    // The sum is 0, so only the size of its terms can excuse an error.
    for (action, line, rounding, fault) in [("sin", 8, 1e-15, 1e-14), ("reduce", 9, 1e-10, 1e-8)] {
        let (agree, report) = diff_with(Wrong(action, rounding));
        assert!(agree && report.contains("agree on 5 instructions"), "{report}");
        let (agree, report) = diff_with(Wrong(action, fault));
        assert!(!agree && report.starts_with(&format!("model.py:{line}: ")), "{report}");
    }
}

#[test]
fn a_fault_of_fused_kernels_alone_is_found() {
    let fault = |kernel: &Kernel, _, right| {
        if kernel.nodes.iter().filter(|node| matches!(node.expr, Expr::Apply(..))).count() > 1 { 5.0 } else { right }
    };
    let (agree, report) = diff_with(WrongWhenFused(Cpu::new(Default::default()), Box::new(fault)));
    assert!(!agree && report.contains("disagree when they are fused") && report.contains("fusing: 5.0"), "{report}");
}

#[test]
fn the_processor_agrees_with_the_reference_on_every_instruction() {
    let (agree, report) = diff(TEXT, cpu());
    assert!(agree && report.lines().count() == 1, "{report}");
}

fn checked(statements: &str, backend: impl Backend + 'static) -> (u8, String) {
    let report = check::compare(&load(framed(statements)).unwrap(), Runtime::new(Box::new(backend)));
    (report.status, report.text)
}

/// Line 2 has a sum, `t`, of 332833500, which is off by `factor` when it is fused.
fn after_a_fused_sum(factor: f64, statements: &str) -> (u8, String) {
    let program = format!(
        "set eager_below=0\nat \"model.py\" 1\nnew i int64[1000] = arange()\nflush\n\
         new x float64[1000] = square(i, dtype=float64)\nat 2\nnew t float64[1] = add.reduce(x)\nfree x\nat 3\n{statements}"
    );
    let scale = move |kernel: &Kernel, bytes, right: f64| {
        let squares = kernel.nodes.iter().any(|node| matches!(node.expr, Expr::Apply(Op::Square, ..)));
        if squares && bytes == 8 { right * factor } else { right }
    };
    checked(&program, WrongWhenFused(Cpu::new(Default::default()), Box::new(scale)))
}

#[test]
fn a_check_names_the_instruction_that_is_wrong_alone() {
    assert_eq!(checked(PROGRAM, Wrong("sin", 1e-15)).0, 0);
    let (status, text) = checked(PROGRAM, Wrong("sin", 1e-14));
    assert!(status == 1 && text.starts_with("model.py:8: wrong parts from the reference\n  new s "), "{text}");
}

#[test]
fn a_check_traces_a_wrong_read_back_to_the_first_instruction_that_is_wrong_when_fused() {
    let (status, text) = after_a_fused_sum(1.001, &format!("{}at 4\nread t", "t = add(t, 1)\n".repeat(9)));
    assert!(
        status == 1 && text.starts_with("model.py:2: fusing parts from the reference when this is fused"),
        "{text}"
    );
    assert!(
        text.contains("alone: 332833500.0\n  fused: 333166333.") && text.ends_with("read at model.py:4\n"),
        "{text}"
    );
}

#[test]
fn a_check_lets_rounding_grow_but_sees_a_fault_through_it() {
    let (rounding, fault) = (1.0 + 1e-15, 1.0 + 1e-9);
    let cancelling = "t = subtract(t, 332833499)\nread t";
    assert!(after_a_fused_sum(rounding, cancelling).1.ends_with("on 4 instructions and 1 read\n"));
    assert_eq!(after_a_fused_sum(fault, cancelling).0, 1);

    // The logistic map doubles a difference at each step.
    let chaos = "new u float64[1] = subtract(1, t)\nt = multiply(t, u)\nt = multiply(t, 3.99)\n";
    let start = "t = divide(t, 1e9)\n";
    let branch = "new b bool[1] = equal(t, 332833500)\nread b";
    for undecided in [&format!("{start}{}read t", chaos.repeat(100)), branch] {
        let (status, text) = after_a_fused_sum(rounding, undecided);
        assert!(
            status == 0 && text.contains("1 read, first at model.py:3, differed as rounding may explain"),
            "{text}"
        );
    }
    // Each read brings the shadow back in step.
    let (status, text) = after_a_fused_sum(rounding, &format!("{start}{}", format!("{chaos}read t\n").repeat(100)));
    assert!(status == 0 && text.ends_with("and 100 reads\n"), "{text}");
}

#[test]
fn a_check_holds_the_run_to_what_it_really_read() {
    for read in ["read i[7] = [8]", "read i digest=0x1"] {
        let (status, text) = checked(&format!("new i int64[1000] = arange()\nat \"model.py\" 5\n{read}"), Reference);
        assert!(status == 1 && text.starts_with("model.py:5: the run read other values"), "{text}");
    }
}
