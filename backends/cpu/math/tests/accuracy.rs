//! Error bounds, and results that must be exact.

mod support;

use ndfuse_math::Width;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};
use support::functions::{BINARY, Float, Function, UNARY};
use support::reference::worst_error;

fn ulp_bound(name: &str) -> f64 {
    match name {
        "power" | "cbrt" => 1.0,
        "exp" | "exp2" | "log" | "log2" | "log10" | "sin" | "cos" | "hypot" => 1.25,
        "expm1" | "log1p" | "arccos" | "arctan" => 1.75,
        _ => 3.0,
    }
}

fn check_bounds<T: Float>(samples: usize) {
    for function in Function::<T>::all() {
        let (error, arguments) = worst_error(&function, samples);
        assert!(error <= ulp_bound(function.name), "{} is off by {error} ULP at {arguments:?}", function.name);
    }
}

#[test]
fn f32_errors_are_within_bounds() {
    check_bounds::<f32>(100_000);
}

#[test]
fn f64_errors_are_within_bounds() {
    check_bounds::<f64>(1_000);
}

/// The other tests cover whichever loops exist, so this one pins down which those are.
#[test]
fn loops_exist_exactly_where_the_processor_allows() {
    #[cfg(target_arch = "x86_64")]
    let (avx2, avx512) = (
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq"),
    );
    #[cfg(not(target_arch = "x86_64"))]
    let (avx2, avx512) = (false, false);
    let neon = cfg!(target_arch = "aarch64");
    for (width, supported) in [(Width::Avx2, avx2), (Width::Avx512, avx2 && avx512), (Width::Neon, neon)] {
        for name in UNARY.into_iter().chain(BINARY).chain(["logaddexp", ""]) {
            let expected = (supported && UNARY.contains(&name), supported && BINARY.contains(&name));
            assert_eq!((f32::unary(width, name).is_some(), f32::binary(width, name).is_some()), expected, "{name}");
            assert_eq!((f64::unary(width, name).is_some(), f64::binary(width, name).is_some()), expected, "{name}");
        }
    }
}

fn assert_exact<T: Float>(name: &'static str, x: f64, y: f64, expected: f64) {
    let Some(function) = Function::<T>::named(name) else { return };
    let result = function.apply(&[T::nearest(x)], &[T::nearest(y)])[0];
    assert_eq!(result.into(), T::nearest(expected).into(), "{} {name}({x}, {y})", T::NAME);
}

fn check_exact_results<T: Float>() {
    let integer_limit = f64::from(T::DIGITS).exp2();
    for k in T::MIN_NORMAL.log2() as i32 - T::DIGITS + 1..T::MAX.log2().round() as i32 {
        let (k, power) = (f64::from(k), f64::from(k).exp2());
        assert_exact::<T>("exp2", k, 0.0, power);
        assert_exact::<T>("log2", power, 0.0, k);
        assert_exact::<T>("power", 2.0, k, power);
    }
    for k in T::MIN_NORMAL.log10() as i32..=T::MAX.log10() as i32 {
        let power: f64 = format!("1e{k}").parse().unwrap();
        assert_exact::<T>("log10", power, 0.0, k.into());
        if k >= 0 && 5.0_f64.powi(k) < integer_limit {
            assert_exact::<T>("power", 10.0, k.into(), power);
        }
    }
    for base in (2..2000).map(f64::from) {
        let (mut k, mut power) = (1.0, -base);
        while power.abs() < integer_limit {
            assert_exact::<T>("power", -base, k, power);
            (k, power) = (k + 1.0, power * -base);
        }
        assert_exact::<T>("power", base * base, 0.5, base);
        if base.powi(3) < integer_limit {
            assert_exact::<T>("cbrt", -base.powi(3), 0.0, -base);
            assert_exact::<T>("cbrt", (base / 1024.0).powi(3), 0.0, base / 1024.0);
        }
    }
    for (m, n) in (2..50).flat_map(|m| (1..m).map(move |n| (f64::from(m), f64::from(n)))) {
        assert_exact::<T>("hypot", m * m - n * n, 2.0 * m * n, m * m + n * n);
    }
    for x in Function::<T>::named("power").map_or(Vec::new(), |power| power.arguments(20_000).0) {
        let x: f64 = x.into();
        assert_exact::<T>("power", x, 1.0, x);
        assert_exact::<T>("power", x, 0.0, 1.0);
        assert_exact::<T>("power", 1.0, x, 1.0);
        assert_exact::<T>("hypot", x, 0.0, x.abs());
    }
    for name in ["exp", "cos", "cosh"] {
        assert_exact::<T>(name, 0.0, 0.0, 1.0);
    }
    assert_exact::<T>("log", 1.0, 0.0, 0.0);
    assert_exact::<T>("tanh", 30.0, 0.0, 1.0);
    assert_exact::<T>("expm1", -1000.0, 0.0, -1.0);

    assert_exact::<T>("sin", FRAC_PI_2, 0.0, 1.0);
    assert_exact::<T>("cos", PI, 0.0, -1.0);
    assert_exact::<T>("arcsin", 1.0, 0.0, FRAC_PI_2);
    assert_exact::<T>("arccos", -1.0, 0.0, PI);
    assert_exact::<T>("arctan", 1.0, 0.0, FRAC_PI_4);
    assert_exact::<T>("arctan2", 0.0, -1.0, PI);
    assert_exact::<T>("arctan2", 1.0, 0.0, FRAC_PI_2);
    assert_exact::<T>("log", E, 0.0, 1.0);
}

#[test]
fn representable_results_are_exact() {
    check_exact_results::<f32>();
    check_exact_results::<f64>();
}

fn check_power_against_libm<T: Float>() {
    let Some(power) = Function::<T>::named("power") else { return };
    let mut random = StdRng::seed_from_u64(1);
    for turn in 0..240 {
        let bases = [0.5..2.0, 0.0..1000.0, 0.99..1.01, -2.0..2.0][turn % 4].clone();
        let limit = [2.0, 17.0, 300.0][turn % 3];
        // Exponents are any numbers, whole numbers, or one whole number.
        let (kind, scalar) = (turn % 5, random.random_range(-2..19));
        let mut exponent = || match (kind, random.random_range(-limit..limit)) {
            (0, _) => f64::from(scalar),
            (1, y) => f64::round(y),
            (_, y) => y,
        };
        let y: Vec<T> = (0..4000).map(|_| T::nearest(exponent())).collect();
        let x: Vec<T> = (0..4000).map(|_| T::nearest(random.random_range(bases.clone()))).collect();
        for ((&x, &y), got) in x.iter().zip(&y).zip(power.apply(&x, &y)) {
            let [x, y, got, expected]: [f64; 4] = [x, y, got, (power.libm)(x, y)].map(Into::into);
            assert!(
                got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(),
                "{x} ** {y} in {}",
                T::NAME
            );
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "other C libraries round otherwise")]
fn power_has_the_bits_of_the_c_library() {
    check_power_against_libm::<f32>();
    check_power_against_libm::<f64>();
}
