//! What is fused into a float sum does not change its bits, however work is shared out.

use ndfuse_codegen::{Driver, Tuning};
use ndfuse_core::{Axes, DType, Index, Input, Number, Op, Order, Recorder, Scalar, View};
use ndfuse_opencl::OpenCl;

use crate::support::{apart, runtime};

/// Numbers whose sums round at almost every step, with one more at the end of each row.
fn wide_noise(on: &Recorder<'_>, shape: [usize; 3]) -> View {
    let [zero, one] = [0, 1].map(|value| Scalar::new(DType::F64, Number::Int(value)));
    let counting = on.arange(zero, one, shape[0] * shape[1] * (shape[2] + 1)).unwrap();
    let noise = on.map(Op::Sin, &[(&counting).into()], None).unwrap();
    let noise = on.reshape(&noise, &[shape[0] as isize, shape[1] as isize, -1]).unwrap();
    on.flush().unwrap();
    noise
}

fn bits(on: &Recorder<'_>, view: &View) -> Vec<Scalar> {
    let dense = on.reshape(view, &[-1]).unwrap();
    (0..dense.size().min(50) as isize).map(|at| on.read_element(&dense, &[at]).unwrap()).collect()
}

fn check(driver: impl Driver, tuning: Tuning) {
    let runtime = runtime(driver, Some(tuning));
    runtime.set_eager_below(0);
    let caller = std::panic::Location::caller();
    let on = runtime.recorder(&caller);
    let range = |start, stop| Index::Range { start, stop, step: 1 };
    let cases: [([usize; 3], &[isize], Order); 5] = [
        ([1, 701, 101], &[0, 1, 2], Order::C),
        ([3, 4001, 11], &[1, 2], Order::C),
        ([2, 3, 40_002], &[2], Order::C),
        ([3001, 5, 7], &[0], Order::C),
        ([1, 701, 101], &[0, 1, 2], Order::F),
    ];
    for (shape, axes, order) in cases {
        let (wide, axes) = (wide_noise(&on, shape), Axes::parse(Some(axes), 3).unwrap());
        let [left, right] = [range(None, Some(-1)), range(Some(1), None)]
            .map(|last| wide.slice(&[range(None, None), range(None, None), last]).unwrap());
        let [fused, stored] = [false, true].map(|is_stored| {
            let products = on.map(Op::Multiply, &[Input::from(&left), (&right).into()], None).unwrap();
            let terms = on.cast(&products, DType::F64, order).unwrap();
            drop(products);
            if is_stored {
                on.flush().unwrap();
            }
            let sums = on.reduce(Op::Add, &terms, axes, None, false).unwrap();
            drop(terms);
            let before = runtime.stats().kernels;
            on.flush().unwrap();
            assert_eq!(runtime.stats().kernels - before, 1);
            bits(&on, &sums)
        });
        assert!(fused == stored, "{shape:?} along {axes:?} in {order:?}");
    }
    check_rows(&on, [40, 100_000]);
}

/// A row has the same sum alone and among others, and as a stage of a launch that works row by row.
fn check_rows(on: &Recorder<'_>, [count, length]: [usize; 2]) {
    let range = |stop| Index::Range { start: None, stop, step: 1 };
    let sums = |rows: &View| on.reduce(Op::Add, rows, Axes::one(2), None, true).unwrap();
    let rows = wide_noise(on, [1, count, length]);
    let [alone, among_others] =
        [1, count].map(|count| bits(on, &sums(&rows.slice(&[range(None), range(Some(count as isize))]).unwrap()))[0]);
    assert!(alone == among_others);

    let rows = wide_noise(on, [3, 7, 300]);
    let [joined, apart] = [false, true].map(|is_stored| {
        let totals = sums(&rows);
        if is_stored {
            on.flush().unwrap();
        }
        let rest = on.map(Op::Subtract, &[Input::from(&totals), (&rows).into()], None).unwrap();
        drop(totals);
        bits(on, &rest)
    });
    assert!(joined == apart);
}

#[test]
fn on_a_processor() {
    apart(|rerun| rerun, || check(OpenCl::open(0, 0).unwrap(), Tuning::PROCESSOR));
}

#[test]
fn shaped_for_a_gpu() {
    apart(|rerun| rerun, || check(OpenCl::open(0, 0).unwrap(), Tuning::GPU));
}

/// There, the group that finishes last merges the parts of a row that is alone, and a launch those of several.
#[test]
fn on_interpreted_cuda() {
    let body = || {
        let runtime = runtime(ndfuse_cuda::Cuda::open(0).unwrap(), None);
        let caller = std::panic::Location::caller();
        check_rows(&runtime.recorder(&caller), [2, 50_000]);
    };
    apart(|rerun| rerun.with_cuda("libcuda.so.1", &["-DDEVICES=1"]), body);
}
