//! The conformance suite on each tier of the CPU backend.

use std::num::NonZeroUsize;

use ndfuse_conformance::{Options, Report, run};
use ndfuse_core::Runtime;
use ndfuse_cpu::{Cpu, MachineCode};

fn passes_on_cpu(machine_code: MachineCode, threads: usize, options: Options) -> Report {
    let cpu = Cpu::new(ndfuse_cpu::Options { threads: NonZeroUsize::new(threads), machine_code });
    let report = run(Runtime::new(Box::new(cpu)), &options);
    println!("{report}");
    assert!(report.passed());
    assert_eq!((report.device.as_str(), report.total(|case| case.fallbacks)), ("cpu", 0));
    report
}

fn passes_in_tier(machine_code: MachineCode, threads: usize, watch_exceptions: bool) {
    let report = passes_on_cpu(machine_code, threads, Options { watch_exceptions, ..Options::default() });
    assert_eq!(report.total(|case| case.eager_kernels), 0);
    let emitted = report.total(|case| case.machine_code_kernels);
    if machine_code == MachineCode::Always && Cpu::emits_machine_code() {
        // Kernels that only copy, fold or call functions have no step to emit.
        assert!(emitted > report.total(|case| case.kernels) / 4, "only {emitted} kernels ran as machine code");
    } else {
        assert_eq!(emitted, 0);
    }
}

#[test]
fn interpreter_on_one_thread() {
    passes_in_tier(MachineCode::Off, 1, false);
}

#[test]
fn interpreter_on_three_threads() {
    passes_in_tier(MachineCode::Off, 3, true);
}

#[test]
fn machine_code_on_one_thread() {
    passes_in_tier(MachineCode::Always, 1, true);
}

#[test]
fn machine_code_on_three_threads() {
    passes_in_tier(MachineCode::Always, 3, false);
}

#[test]
fn eager_operations() {
    let report = passes_on_cpu(MachineCode::Auto, 1, Options { eager_below: usize::MAX, ..Options::default() });
    // The backend hands back the elementwise operations that it has no direct loop for.
    assert!(report.total(|case| case.eager_kernels) > report.total(|case| case.kernels) / 2);
}
