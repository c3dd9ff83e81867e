//! cuFFT, cuSOLVER and graphs, on fakes that check their arguments and compute true results.

use ndfuse::{Array, Device, s};
use ndfuse_conformance::{Options, run};
use ndfuse_core::bytecode::Method;
use ndfuse_core::{DType, Number, Order, Runtime, Scalar};

use crate::support::{Rerun, apart, role};

/// The start of `fake_calls` in the fake driver.
#[derive(Clone, Copy)]
#[repr(C)]
struct Calls {
    launches: u64,
    graph_launches: u64,
    library_calls: u64,
}

fn of_driver<T>(name: &std::ffi::CStr) -> *mut T {
    // SAFETY: both are C strings, and the driver has been loaded.
    unsafe { libc::dlsym(libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW), name.as_ptr()).cast() }
}

fn calls() -> Calls {
    // SAFETY: the variable starts with these fields, and no launch is under way.
    unsafe { *of_driver(c"fake_calls") }
}

/// The driver of a release of CUDA, and a wheel with a library's file, which is found before any real one.
fn with_library(rerun: Rerun, version: &str, (source, file): (&str, &str)) -> Rerun {
    let named = std::env::var_os("NDFUSE_NVIDIA_WHEELS").unwrap_or_default();
    let folders = std::env::join_paths([rerun.path("site")].into_iter().chain(std::env::split_paths(&named))).unwrap();
    let rerun = rerun.with_cuda("libcuda.so.1", &[version, "-DDEVICES=1", "-DMEBIBYTES=256", "-DCHECKS_READS"]);
    rerun
        .with_fake(source, &format!("site/nvidia/fake/lib/{file}"), &["-O1", "-lm"])
        .with("NDFUSE_NVIDIA_WHEELS", folders)
}

fn passes(cases: &[&str]) -> &'static Runtime {
    let runtime = ndfuse::runtime::open("cuda0").unwrap();
    let report = run(runtime, &Options { only: cases.iter().map(|&name| name.into()).collect(), ..Options::default() });
    assert!(report.passed(), "{report}");
    runtime
}

/// Of a case's 11 lengths, the fake has no plan for one and fails at another. Our own kernels do those.
#[test]
fn transforms_go_to_cufft() {
    apart(
        |rerun| with_library(rerun, "-DVERSION=12040", ("cufft.c", "libcufft.so.11")),
        || {
            let runtime = passes(&["fft/"]);
            assert_eq!(calls().library_calls, 2 * 2 * 9);
            // More lengths than the fake has room for plans.
            let (caller, before) = (std::panic::Location::caller(), calls());
            runtime.set_eager_below(0);
            let on = runtime.recorder(&caller);
            for length in 1..40 {
                let signal = on.empty(DType::C64, &[length], Order::C).unwrap();
                let spectrum = on.method(Method::Fft { inverse: false }, &[&signal]).unwrap();
                on.read_element(&spectrum, &[0]).unwrap();
            }
            assert_eq!((calls().library_calls - before.library_calls, calls().launches), (39, before.launches));
        },
    );
}

#[test]
fn large_matrices_go_to_cusolver() {
    apart(
        |rerun| with_library(rerun, "-DVERSION=13000", ("cusolver.c", "libcusolver.so.12")),
        || {
            let runtime = passes(&["factor/float32", "factor/complex128"]);
            assert_eq!(calls().library_calls, 2 * 2 * 3);
            // At this side the fake fails, after it has overwritten the matrix.
            let caller = std::panic::Location::caller();
            let on = runtime.recorder(&caller);
            let number = |value| Scalar::new(DType::F32, Number::Float(value));
            let matrix = on.full(number(0.0), &[67, 67], Order::C).unwrap();
            (0..67).for_each(|at| on.write_element(&matrix, &[at, at], number(16.0)).unwrap());
            let ones = on.full(number(1.0), &[67, 1], Order::C).unwrap();
            let results = [on.method(Method::Solve, &[&matrix, &ones]), on.method(Method::Cholesky, &[&matrix])];
            let corners = results.map(|result| on.read_element(&result.unwrap(), &[-1, -1]).unwrap());
            assert!(corners == [number(0.0625), number(4.0)] && calls().library_calls == 14);
        },
    );
}

/// Each flush is a batch of four launches, with other scalars, offsets and grids than the last.
fn step_in_batches(batches: usize) -> ndfuse::Result<(Array<f64>, Calls)> {
    let device = Device::open("cuda")?;
    let (x, mut wanted) = (Array::from_vec(device, [9000], vec![0.0; 9000])?, vec![0.0; 9000]);
    for batch in 0..batches {
        for step in 0..4 {
            let (start, addend) = (500 * batch + step, (batch + step) as f64);
            let window = || x.slice(s![start as isize..]);
            window().assign(window() * 2.0 + addend)?;
            wanted[start..].iter_mut().for_each(|value| *value = *value * 2.0 + addend);
        }
        device.flush()?;
    }
    let calls = calls();
    assert_eq!(x.to_vec()?, wanted);
    Ok((x, calls))
}

#[test]
fn a_batch_that_repeats_is_a_graph_unless_the_driver_refuses() {
    if let Some(graphs) = role() {
        let (calls, graphs) = (step_in_batches(6).unwrap().1, graphs.parse::<u64>().unwrap());
        return assert_eq!((calls.graph_launches, calls.launches), (graphs, 24 - 3 * graphs));
    }
    // The first batch has a kernel's first launch, which is not held back. A new graph needs no node set.
    for (stage, graphs) in [(0, "3"), (1, "0"), (2, "1"), (3, "0")] {
        Rerun::new().with_cuda("libcuda.so.1", &[&format!("-DGRAPHS_FAIL={stage}")]).run(graphs);
    }
}

#[test]
fn after_a_held_launch_fails_nothing_can_be_read() {
    apart(
        |rerun| rerun.with_cuda("libcuda.so.1", &[]),
        || {
            let (x, refuses) = (step_in_batches(1).unwrap().0, of_driver::<i32>(c"fake_refuses_launches"));
            x.assign(&x * 2.0 + 1.0).unwrap();
            // SAFETY: the variable is an int, and no launch is under way.
            let set = |value| unsafe { refuses.write(value) };
            set(1);
            let error = x.device().flush().unwrap_err();
            set(0);
            assert!(error.to_string().contains("launch an earlier kernel") && x.to_vec().is_err(), "{error}");
        },
    );
}
