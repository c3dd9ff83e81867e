//! Users' kernels as a GPU gets them: in wide work-groups on PoCL, and through NVRTC to a fake CUDA driver.

use std::panic::Location;

use ndfuse::kernels::untyped::{Elementwise, Reduction, ReductionSource, Target, Value};
use ndfuse::kernels::{ElementwiseKernel, RawKernel, ReductionKernel};
use ndfuse::{Array, Complex, Device, ErrorKind, f16};
use ndfuse_codegen::Tuning;
use ndfuse_core::{DType, Layout, Number, Order, Scalar, View};
use ndfuse_opencl::OpenCl;

use crate::support::{Rerun, role, runtime};

#[test]
fn wide_work_groups_reach_each_element_once() {
    const SIZE: usize = 40_000;
    let mut tuning = Tuning::GPU;
    tuning.narrow_below = 0;
    let (runtime, caller) = (runtime(OpenCl::open(0, 0).unwrap(), Some(tuning)), Location::caller());
    let on = runtime.recorder(&caller);
    let (target, base) = (Target::new(runtime, on).unwrap(), on.empty(DType::I64, &[3 * SIZE], Order::C).unwrap());
    let value = |at: usize| (at * at % 1009) as i128;
    for at in 0..3 * SIZE {
        on.write_element(&base, &[at as isize], Scalar::new(DType::I64, Number::Int(value(at)))).unwrap();
    }
    let view = |shape: [usize; 2], strides: [isize; 2]| {
        let layout = Layout { dtype: DType::I64, offset: 1, shape: shape[..].into(), strides: strides[..].into() };
        [Value::Array(base.with_layout(layout).unwrap())]
    };
    let assert_holds = |made: Vec<View>, wanted: Vec<i128>| {
        let flat = on.reshape(&made[0], &[-1]).unwrap();
        let found = (0..flat.size()).map(|at| on.read_element(&flat, &[at as isize]).unwrap().number());
        assert!(found.eq(wanted.into_iter().map(Number::Int)));
    };

    let map = Elementwise::new("map", "T x", Some("T y"), "y = x + 10000 * i", "").unwrap();
    let (inputs, outputs, reduce, post_map) = ("T x", "T y", "a + b", "y = a");
    let source = ReductionSource { inputs, outputs, map: "x * (i + 1)", reduce, post_map, ..Default::default() };
    let sum = Reduction::new(ReductionSource { identity: "0", ..source }).unwrap();
    // Long and short rows, with the neighbours in memory along either axis.
    for (rows, columns) in [(2, SIZE / 2), (37, 1000), (1000, 5), (300, 2)] {
        for strides in [[2 * columns + 1, 2], [2, 2 * rows + 1]] {
            let (x, at) =
                (view([rows, columns], strides.map(|s| s as isize)), |r, c| 1 + r * strides[0] + c * strides[1]);
            let each = (0..rows * columns).map(|i| value(at(i / columns, i % columns)) + 10_000 * i as i128);
            let totals = (0..rows).map(|row| (0..columns).map(|i| value(at(row, i)) * (i as i128 + 1)).sum());
            // SAFETY: the code indexes nothing itself.
            unsafe {
                assert_holds(map.call(target, &x, None).unwrap(), each.collect());
                assert_holds(sum.call(target, &x, Some(&[1]), false).unwrap(), totals.collect());
            }
        }
    }
}

fn launch_each_kind_on_cuda() -> ndfuse::Result<()> {
    let device = Device::open("cuda")?;
    let (x, total) = (Array::from_vec(device, [1000], vec![7f32; 1000])?, Array::<f32>::zeros(device, [])?);
    let (half, flags) = (Array::<f16>::zeros(device, [1000])?, Array::<bool>::zeros(device, [1000])?);
    let map = ElementwiseKernel::new(
        "float *x, complex128 z, float16 half, bool flag, raw float32 total",
        "if (x[i] < 0) return; int run = 2; half = twice(x[i]) * M_PI + z.re; flag = run; atomicAdd(&total[0], n)",
        "template <typename T> T twice(T x) { return 2 * x; }",
    )?;
    let (lists, preamble) = (["T x", "T y"], "typedef struct { T sum; int count; } Mean;");
    let (reduce, post_map) = ("{a.sum + b.sum, a.count + b.count}", "y = a.sum / a.count");
    let mean = ReductionKernel::new(lists, "{x, 1}", reduce, post_map, "{0, 0}", Some("Mean"), preamble)?;
    let raw = "extern \"C\" { void __global__ __launch_bounds__(64) fill(float x[], const float value) {
        extern __shared__ float tile[]; tile[0] = value; x[threadIdx.x] = tile[0]; } }";
    let broken = ElementwiseKernel::new("T x", "x = f(x)", "\nT f(T x) { return typo; }")?;
    // SAFETY: the kernels stay within their arrays.
    let error = unsafe {
        map.call(&[&x, &Complex::new(1.0, 2.0), &half, &flags, &total])?;
        assert_eq!((half.get([999])?, flags.get([0])?, total.item()?), (f16::from_f32(44.982), true, 1e6));
        mean.call(&[&x, &total], ..)?;
        assert_eq!(total.item()?, 7.0);
        let fill = RawKernel::new(raw, "fill")?;
        fill.launch(&[2, 3, 4], &[5, 6], 65536, &[&x, &1.0])?;
        assert_eq!([x.get([4])?, x.get([5])?], [1.0, 7.0]);
        let too_large = [
            ([1, 65536], [1, 1, 1], 0, "at most 65535 blocks"),
            ([1, 1], [1, 1, 65], 0, "at most 64 threads"),
            ([1, 1], [1, 1, 1], 1 << 20, "1048576 bytes of shared memory"),
        ];
        for (grid, block, shared, limit) in too_large {
            let error = fill.launch(&grid, &block, shared, &[&x, &1.0]).unwrap_err();
            assert!(error.kind() == ErrorKind::Value && error.to_string().contains(limit), "{error}");
        }
        broken.call(&[&x]).unwrap_err()
    };
    assert_eq!(error.kind(), ErrorKind::Value);
    assert!(error.to_string().contains("preamble, line 2:\n    T f(T x) { return typo; }\n"), "{error}");
    Ok(())
}

#[test]
fn each_kind_runs_on_cuda() {
    if role().is_some() {
        return launch_each_kind_on_cuda().unwrap();
    }
    let log = Rerun::new().with_cuda("libcuda.so.1", &["-DLOGS"]).run("launches");
    let launches = ["4x1x1 of 256x1x1 with 0", "1x1x1 of 256x1x1 with 0", "2x3x4 of 5x6x1 with 65536"];
    assert_eq!(log.lines().filter_map(|line| line.strip_prefix("launch ")).collect::<Vec<_>>(), launches);
}
