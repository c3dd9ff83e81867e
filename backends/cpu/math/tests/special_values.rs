//! Special values and status flags agree with the platform's libm.

mod support;

use ndfuse_os::float::status;
use std::hint::black_box;
use support::functions::{Float, Function};
use support::reference::ulp;

const DIVIDE_BY_ZERO: u32 = status::BITS[0];
const OVERFLOW: u32 = status::BITS[1];
const UNDERFLOW: u32 = status::BITS[2];
const INVALID: u32 = status::BITS[3];

/// Runs `work` and returns the flags it raised.
fn flags_of<R>(work: impl FnOnce() -> R) -> (R, u32) {
    status::clear(status::read());
    let result = black_box(black_box(work)());
    (result, status::read() & status::MASK)
}

fn check_against_libm<T: Float>(function: &Function<T>, x: T, y: T) {
    let (expected, expected_flags) = flags_of(|| (function.libm)(x, y));
    let expected: f64 = expected.into();
    // One length for the padded tail and one for the interleaved loop.
    for length in [1, 64] {
        let (results, flags) = flags_of(|| function.apply(&vec![x; length], &vec![y; length]));
        let result: f64 = results[0].into();
        let case = || format!("{}({x:?}, {y:?}) = {result:?}, length {length}", function.label());
        if expected.is_nan() {
            assert!(result.is_nan(), "{}", case());
        } else if expected == 0.0 || expected.is_infinite() {
            assert_eq!(result.to_bits(), expected.to_bits(), "{}", case());
        } else {
            assert!((result - expected).abs() <= 4.0 * ulp::<T>(expected), "{}, not {expected:?}", case());
        }
        assert_eq!(flags & !UNDERFLOW, expected_flags & !UNDERFLOW, "flags of {}", case());
        // C leaves it open whether an exact subnormal result raises underflow.
        let may_be_exact = matches!(function.name, "exp2" | "power") && expected != 0.0;
        if !(may_be_exact && expected.abs() <= T::MIN_NORMAL) {
            assert_eq!(flags & UNDERFLOW, expected_flags & UNDERFLOW, "underflow flag of {}", case());
        }
    }
}

/// Special values, and the edges of each function's range and of each vector path, with their neighbours.
fn edge_values<T: Float>() -> Vec<T> {
    let smallest = ulp::<T>(0.0);
    let limits = [T::MIN_NORMAL, smallest, T::MAX];
    let plain = [0.5, 1.0, 2.0, 3.0, 20.0, 40.0, 86.0, 110.0, 125.0, 707.0, 750.0, 1021.0, 1e5, 2.0 * smallest];
    let powers = [-200.0, -40.0, 20.0, 23.0, 24.0, 31.0, 40.0, 52.0, 53.0, 200.0].map(f64::exp2);
    let centres = [&plain[..], &powers, &limits, &limits.map(f64::ln), &limits.map(f64::log2)].concat();
    let mut values = vec![T::nearest(0.0), T::nearest(f64::INFINITY), T::nearest(f64::NAN)];
    for centre in centres.into_iter().map(|centre| T::nearest(centre.abs())) {
        if centre.into() > 0.0 && centre.into().is_finite() {
            values.extend([centre.step(-1), centre, centre.step(1)]);
        }
    }
    values.into_iter().flat_map(|value| [value, T::nearest(-value.into())]).collect()
}

fn check_edges<T: Float>() {
    let values = edge_values::<T>();
    for function in Function::<T>::at_all_widths() {
        for &x in &values {
            for &y in if function.is_binary() { &values[..] } else { &values[..1] } {
                check_against_libm(&function, x, y);
            }
        }
    }
}

fn check_samples<T: Float>() {
    for function in Function::<T>::at_all_widths() {
        let (xs, ys) = function.arguments(10_000);
        for (x, y) in xs.into_iter().zip(ys) {
            check_against_libm(&function, x, y);
        }
    }
}

#[test]
fn f32_edges_agree_with_libm() {
    check_edges::<f32>();
}

#[test]
fn f64_edges_agree_with_libm() {
    check_edges::<f64>();
}

#[test]
fn random_arguments_agree_with_libm() {
    check_samples::<f32>();
    check_samples::<f64>();
}

#[test]
fn each_flag_is_observed() {
    let cases =
        [("log", -1.0, INVALID), ("log", 0.0, DIVIDE_BY_ZERO), ("exp", 1e3, OVERFLOW), ("exp", -1e3, UNDERFLOW)];
    for (name, x, flag) in cases {
        let Some(function) = Function::<f64>::named(name) else { return };
        assert_eq!(flags_of(|| function.apply(&[1.5, x, f64::NAN], &[0.0; 3])).1, flag, "{name}({x})");
    }
}
