//! What is fused into a float sum does not change its bits, however work is shared out.

use ndfuse_codegen::Tuning;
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

fn check(tuning: Tuning) {
    let runtime = runtime(OpenCl::open(0, 0).unwrap(), Some(tuning));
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
    let rows = wide_noise(&on, [1, 40, 100_000]);
    let [alone, among_others] = [1, 40].map(|count| {
        let some = rows.slice(&[range(None, None), range(None, Some(count))]).unwrap();
        bits(&on, &on.reduce(Op::Add, &some, Axes::one(2), None, false).unwrap())[0]
    });
    assert!(alone == among_others);
}

#[test]
fn on_a_processor() {
    apart(|rerun| rerun, || check(Tuning::PROCESSOR));
}

#[test]
fn shaped_for_a_gpu() {
    apart(|rerun| rerun, || check(Tuning::GPU));
}
