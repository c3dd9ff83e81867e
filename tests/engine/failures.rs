//! Failures and warnings at the flush name the line that recorded them, and reach only what they touch.

mod everywhere;
mod flaky;

use ndfuse_core::{Axes, DType, Error, Flags, Layout, Op, Order, Runtime};
use ndfuse_cpu::MachineCode;

use crate::distant::distant;
use crate::support::{Script, Shorthand, cpu_backend, float};

#[test]
fn a_failed_allocation_poisons_its_array_and_spares_the_rest_of_its_kernel() {
    let script = Script::default();
    let r = distant(50_000).recorder(&script);
    let a = r.counting(&[5000]);
    script.line.set(10);
    let wide = r.cast(&a, DType::C128, Order::C).unwrap();
    script.line.set(11);
    r.map_into(Op::Add, &[(&a).into(), float(1.0)], None, &a).unwrap();
    let (dependent, innocent) = (r.map(Op::Absolute, &[(&wide).into()], None).unwrap(), r.binary(Op::Add, &a, &a));

    let error = r.flush().unwrap_err();
    assert_eq!(error.to_string(), "the device is full (for the operation at script:10)");
    assert!(matches!(error.cause(), Error::Memory(_)));
    assert_eq!((r.floats(&a)[4], r.floats(&innocent)[4]), (5.0, 10.0));
    assert_eq!(r.read_element(&wide, &[0]), Err(error.clone()));
    assert_eq!(r.read_element(&dependent, &[0]), Err(error.clone()));
    assert_eq!(r.assign(&a, (&dependent).into()), Err(error));
    assert_eq!(r.floats(&a)[4], 5.0);
}

#[test]
fn an_update_that_never_began_is_reported_once_and_leaves_the_old_value() {
    let script = Script::default();
    let r = distant(50_000).recorder(&script);
    let total = r.counting(&[5000]);
    r.flush().unwrap();
    let wide = r.cast(&total, DType::C128, Order::C).unwrap();
    r.map_into(Op::Add, &[(&total).into(), (&wide.real()).into()], None, &total).unwrap();
    let stale = r.binary(Op::Add, &total, float(1.0));
    let joined = r.empty(DType::F64, &[5000], Order::C).unwrap();
    r.assign(&joined, (&total).into()).unwrap();

    let error = r.read_element(&total, &[4]).unwrap_err();
    assert!(matches!(error.cause(), Error::Memory(_)));
    assert_eq!(r.floats(&total)[4], 4.0);
    for made_after_the_failure in [&stale, &joined, &stale, &joined] {
        assert_eq!(r.read_element(made_after_the_failure, &[4]), Err(error.clone()));
    }
}

#[test]
fn an_input_that_does_not_fit_on_the_device_keeps_its_values() {
    let script = Script::default();
    let r = distant(1000).recorder(&script);
    let mut values = vec![3.0f64; 5000];
    let (origin, layout) = (values.as_mut_ptr().cast(), Layout::dense(DType::F64, &[5000]));
    // SAFETY: the vector is the keeper, and moving it leaves its elements in place.
    let input = unsafe { r.wrap(origin, layout, true, false, Box::new(values)) }.unwrap();
    let total = r.reduce(Op::Add, &input, Axes::all(1), None, false).unwrap();
    assert!(matches!(r.read_element(&total, &[]).unwrap_err().cause(), Error::Memory(_)));
    assert_eq!(r.floats(&input), [3.0; 5000]);
}

#[test]
fn an_exception_in_a_fused_update_names_its_own_line_on_both_tiers() {
    for tier in [MachineCode::Off, MachineCode::Always] {
        let (runtime, script) = (Runtime::new(Box::new(cpu_backend(tier, 2))), Script::default());
        let r = runtime.recorder(&script);
        let a = r.counting(&[100_000]);
        let before = runtime.stats().kernels;
        let update = |line, op, inputs: &[_]| {
            script.line.set(line);
            r.map_into(op, inputs, None, &a).unwrap();
        };
        update(1, Op::Divide, &[(&a).into(), float(2.0)]);
        update(2, Op::Subtract, &[(&a).into(), float(45_000.0)]);
        update(3, Op::Divide, &[float(1.0), (&a).into()]);
        update(4, Op::Divide, &[(&a).into(), float(4.0)]);
        assert_eq!(r.floats(&a)[90_000..90_002], [f64::INFINITY, 0.5]);
        let warnings: Vec<_> = script.warnings.take().iter().map(|w| (w.origin.line, w.operation, w.flags)).collect();
        assert_eq!(warnings, [(3, "divide", Flags::DIVIDE)]);
        assert_eq!(runtime.stats().kernels, before + 1);
    }
}

#[test]
fn a_line_that_raises_in_every_tile_does_not_hide_one_that_raises_in_few() {
    for tier in [MachineCode::Off, MachineCode::Always] {
        let (runtime, script) = (Runtime::new(Box::new(cpu_backend(tier, 1))), Script::default());
        let r = runtime.recorder(&script);
        let a = r.counting(&[200_000]);
        script.line.set(1);
        let everywhere = r.binary(Op::Divide, float(1.0), &r.binary(Op::Subtract, &a, &a));
        script.line.set(2);
        let once = r.binary(Op::Divide, float(1.0), &r.binary(Op::Subtract, &a, float(100_000.0)));
        let both = r.binary(Op::Add, &everywhere, &once);
        drop((everywhere, once));
        assert_eq!(r.floats(&both)[0], f64::INFINITY);
        assert_eq!(script.warnings.take().iter().map(|warning| warning.origin.line).collect::<Vec<_>>(), [1, 2]);
    }
}
