//! Data on a device with memory of its own moves only when the program asks.

use ndfuse_core::{Axes, DType, Index, Number, Op, Order, Scalar};

use crate::distant::distant;
use crate::support::{Script, Shorthand, cpu, float};

#[test]
fn a_loop_with_boundary_rows_and_a_read_moves_one_element_a_step() {
    let (runtime, script) = (distant(usize::MAX), Script::default());
    let r = runtime.recorder(&script);
    let grid = r.counting(&[100, 100]);
    for step in 1..=5 {
        r.map_into(Op::Add, &[(&grid).into(), float(1.0)], None, &grid).unwrap();
        r.assign(&grid.slice(&[Index::At(0)]).unwrap(), float(0.0)).unwrap();
        let greatest = r.reduce(Op::Maximum, &grid, Axes::all(2), None, false).unwrap();
        assert_eq!(r.read_element(&greatest, &[]).unwrap().number(), Number::Float(9999.0 + step as f64));
        assert_eq!(runtime.stats().transfers, step);
    }
    assert_eq!(r.floats(&grid)[99..101], [0.0, 105.0]);
    assert_eq!(r.floats(&grid)[0], 0.0);
    assert_eq!(runtime.stats().transfers, 6);
}

#[test]
fn writes_cross_an_export_in_both_directions() {
    let script = Script::default();
    let r = distant(usize::MAX).recorder(&script);
    let a = r.counting(&[5000]);
    let export = r.export(&a, true).unwrap();
    let first = export.origin().cast::<f64>();
    // SAFETY: the export keeps the first element, and no call is running.
    let (set, get) = (|value| unsafe { first.write(value) }, || unsafe { first.read() });
    set(7.0);
    r.map_into(Op::Multiply, &[(&a).into(), float(2.0)], None, &a).unwrap();
    assert_eq!(get(), 14.0);
    set(20.0);
    drop(export);
    assert_eq!(r.floats(&r.binary(Op::Add, &a, float(1.0)))[..2], [21.0, 3.0]);
}

#[test]
fn an_element_written_from_the_host_reaches_both_copies() {
    let script = Script::default();
    let r = distant(usize::MAX).recorder(&script);
    let a = r.counting(&[5000]);
    for (at, value) in [(1, 50), (2, 60)] {
        r.write_element(&a, &[at], Scalar::new(DType::F64, Number::Int(value))).unwrap();
        assert_eq!(r.floats(&a)[at as usize], value as f64);
        assert_eq!(r.floats(&r.binary(Op::Add, &a, &a))[at as usize], 2.0 * value as f64);
    }
}

#[test]
fn a_loop_over_elements_moves_the_array_once() {
    let (runtime, script) = (distant(usize::MAX), Script::default());
    let r = runtime.recorder(&script);
    let a = r.counting(&[5000]);
    for at in 1..5000 {
        r.write_element(&a, &[at], r.read_element(&a, &[at - 1]).unwrap()).unwrap();
    }
    assert_eq!(r.floats(&r.binary(Op::Add, &a, float(1.0))), [1.0; 5000]);
    assert!(runtime.stats().transfers < 30, "{}", runtime.stats().transfers);
}

#[test]
fn what_the_device_lacks_runs_on_the_host_and_is_counted() {
    let (runtime, script) = (distant(usize::MAX), Script::default());
    let r = runtime.recorder(&script);
    let halves = r.cast(&r.counting(&[5000]), DType::F16, Order::C).unwrap();
    let back = r.cast(&halves, DType::F64, Order::C).unwrap();
    assert_eq!(r.floats(&r.binary(Op::Add, &back, float(0.5)))[2049], 2048.5);
    assert_eq!(runtime.stats().fallbacks, 2);
}

#[test]
fn arrays_of_two_devices_meet_only_through_a_copy() {
    let script = Script::default();
    let (near, far) = (cpu().recorder(&script), distant(usize::MAX).recorder(&script));
    let (a, b) = (near.counting(&[5000]), far.counting(&[2, 5000]).slice(&[Index::At(1)]).unwrap());
    let error = near.map(Op::Add, &[(&a).into(), (&b).into()], None).unwrap_err();
    assert_eq!(error.to_string(), "an operation on device 'cpu' cannot use an array on device 'distant'");
    assert_eq!(near.floats(&near.binary(Op::Add, &a, &near.import(&b).unwrap()))[3], 5006.0);
    assert_eq!(far.floats(&far.binary(Op::Add, &far.import(&a).unwrap(), &b))[3], 5006.0);
}
