//! Nothing is lost on the way through the C interface of plugins: results, warnings, errors and panics.

use ndfuse_conformance::{Options, Report};
use ndfuse_core::backend::{Backend, Compiler, DeviceMemory};
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{DType, Error, Flags, Number, Op, Order, Result, Scalar};

use crate::exported::{LARGEST_BUFFER, open, plugin};
use crate::support::{Script, Shorthand, float};

/// Runs the cases whose names contain one of `only`, or all.
fn passes(options: &str, only: &[&str]) -> Report {
    let only = only.iter().map(|&part| part.into()).collect();
    let report = ndfuse_conformance::run(plugin(options).unwrap(), &Options { only, ..Options::default() });
    assert!(report.passed(), "{report}");
    report
}

#[test]
fn every_instruction_reaches_the_exported_reference() {
    assert_eq!(passes("reference", &[]).total(|case| case.fallbacks), 0);
}

#[test]
fn every_kernel_reaches_the_exported_cpu() {
    let report =
        passes("cpu", &["arithmetic", "scalars", "views", "overlap", "reduce/float", "reduce/fused", "scan", "range"]);
    assert_eq!(report.total(|case| case.fallbacks + case.eager_kernels), 0);
    assert_eq!(report.total(|case| case.machine_code_kernels) > 0, ndfuse_cpu::Cpu::emits_machine_code());
}

#[test]
fn an_exported_device_with_its_own_memory_leaves_float16_to_the_host() {
    let report = passes("distant", &["views", "overlap", "reduce/float", "matmul/float", "gather", "scatter"]);
    let fallbacks = |name: &str| report.cases.iter().find(|case| case.name == name).unwrap().fallbacks;
    assert!(fallbacks("reduce/float16") > 0 && fallbacks("reduce/float32") == 0);
}

#[test]
fn the_host_runs_the_elementwise_work_that_a_plugin_with_no_kernels_lacks() {
    let report = passes("range", &["arithmetic", "scalars", "casts", "views", "sizes", "overlap"]);
    assert!(report.total(|case| case.fallbacks) * 10 > report.total(|case| case.kernels) * 9);
}

#[test]
fn warnings_name_their_operation_and_line() {
    for options in ["reference", "cpu", "range"] {
        let script = Script::default();
        let r = plugin(options).unwrap().recorder(&script);
        let x = r.counting(&[5000]);
        script.line.set(7);
        let inverse = r.binary(Op::Divide, float(1.0), &x);
        script.line.set(8);
        assert_eq!(r.floats(&r.binary(Op::Add, &inverse, float(1.0)))[..2], [f64::INFINITY, 2.0]);
        let warnings: Vec<_> = script.warnings.take().iter().map(|w| (w.flags, w.operation, w.origin.line)).collect();
        assert_eq!(warnings, [(Flags::DIVIDE, "divide", 7)], "{options}");
    }
}

/// Calls every function of a device but `free` and `release`.
fn exercise(options: &str) -> Result<Number> {
    let script = Script::default();
    let r = plugin(options)?.recorder(&script);
    let x = r.full(Scalar::new(DType::F64, Number::Int(1)), &[100, 100], Order::C)?;
    drop(r.export(&x, true)?);
    let product = r.matmul(&x, &x)?;
    r.flush()?;
    Ok(r.read_element(&product, &[0, 0])?.number())
}

#[test]
fn a_panic_in_any_call_is_an_error_that_names_it() {
    assert_eq!(exercise("distant"), Ok(Number::Float(100.0)));
    for method in ["open", "name", "supports", "execute", "compile", "launch", "alloc", "write", "read", "sync"] {
        let error = exercise(&format!("distant,{method}")).unwrap_err();
        let function = if method == "name" { "open" } else { method };
        let expected = format!("failed in {function}: it panicked: planted in {method}");
        assert!(matches!(error.cause(), Error::Device(text) if text.ends_with(&expected)), "{error}");
    }
}

#[test]
fn a_panic_in_a_drop_fails_the_next_work() {
    let device = open("distant,free").unwrap();
    let buffer = device.alloc(8, DType::F64, &[]).unwrap();
    assert_eq!((buffer.raw(), device.sync()), (Some(0xbeef), Ok(())));
    drop(buffer);
    assert_eq!(
        device.sync().unwrap_err().to_string(),
        "plugin 'chosen' failed in free: it panicked: planted in a drop"
    );

    let device = open("distant,release").unwrap();
    drop(device.compile(&Kernel::default()).unwrap());
    assert!(device.compile(&Kernel::default()).unwrap_err().to_string().contains("failed in release"));
}

#[test]
fn a_failure_spoils_only_the_arrays_that_it_touches() {
    let script = Script::default();
    let r = plugin("distant,execute").unwrap().recorder(&script);
    let x = r.counting(&[100, 100]);
    let (product, huge) = (r.matmul(&x, &x).unwrap(), x.broadcast_to(&[LARGEST_BUFFER / 10_000, 100, 100]).unwrap());
    assert!(matches!(r.read_element(&product, &[0, 0]).unwrap_err().cause(), Error::Device(_)));
    let error = r.read_element(&r.binary(Op::Add, &huge, float(1.0)), &[0, 0, 0]).unwrap_err();
    assert_eq!(*error.cause(), Error::Memory("plugin 'chosen' failed in alloc: the device is full".into()));
    assert_eq!(r.floats(&r.binary(Op::Add, &x, &x))[9999], 19_998.0);
}

#[test]
fn the_plugin_describes_its_device_and_judges_its_options() {
    let device = open("reference").unwrap();
    assert_eq!((device.name(), device.description()), ("chosen", "ndarray"));
    assert_eq!(open("abacus").err().unwrap().to_string(), "failed in open: there is no abacus");
    assert!(open("a\0b").err().unwrap().to_string().contains("zero byte"));
}
