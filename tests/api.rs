//! The Rust API, on the CPU backend and on the reference.

#[rustfmt::skip]
#[path = "api/0.1/examples.rs"]
mod release_0_1;

use ndfuse::ndarray::{Array2, ArrayD, array};
use ndfuse::{Array, Axes, Complex, Device, Element, ErrorKind, Index, Result, f16, s};

/// Above the eager threshold, so that operations are queued and fused.
const LARGE: usize = 5000;

fn on_each_device(test: impl Fn(Device) -> Result<()>) -> Result<()> {
    ["cpu", "ndarray"].into_iter().try_for_each(|name| test(Device::open(name)?))
}

fn vector<T: Element>(device: Device, elements: &[T]) -> Result<Array<T>> {
    Array::from_slice(device, [elements.len()], elements)
}

fn counting(device: Device, rows: isize, cols: isize) -> Result<Array<i32>> {
    Array::arange(device, 0, (rows * cols) as i32, 1)?.reshape([rows, cols]).into_array()
}

/// Asserts the kind of an error, part of its message, and that it names the line of this macro's call.
macro_rules! fails {
    ($result:expr, $kind:ident, $message:literal) => {{
        let error = $result.map(drop).unwrap_err();
        assert_eq!((error.kind(), error.file(), error.line()), (ErrorKind::$kind, file!(), line!()), "{error}");
        assert!(error.to_string().contains($message), "{error}");
        assert!(error.to_string().ends_with(&format!("{}:{}", file!(), line!())), "{error}");
    }};
}

#[test]
fn every_element_type_goes_in_and_out() -> Result<()> {
    fn check<T: Element>(device: Device, [zero, one, other]: [T; 3]) -> Result<()> {
        assert_eq!(Array::<T>::zeros(device, [2])?.to_vec()?, [zero; 2]);
        assert_eq!(Array::<T>::ones(device, [])?.item()?, one);
        assert_eq!(Array::full(device, [LARGE], other)?.to_vec()?, vec![other; LARGE]);
        let a = Array::from_vec(device, [3], vec![one, other, zero])?;
        a.set([0], other)?;
        assert_eq!((a.get([1])?, a.slice(s![..;-1]).to_vec()?), (other, vec![zero, other, other]));
        assert_eq!(vector(device, &[zero, one])?.cast::<f64>().to_vec()?, [0.0, 1.0]);
        assert_eq!(Array::<T>::from_vec(device, [4, 0], vec![])?.to_ndarray()?.shape(), [4, 0]);
        Ok(())
    }
    on_each_device(|device| {
        macro_rules! primitives {
            ($($type:ty)*) => { $(check(device, [0 as $type, 1 as $type, <$type>::MAX])?;)* };
        }
        primitives!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);
        check(device, [false, true, true])?;
        check(device, [f16::ZERO, f16::ONE, f16::PI])?;
        check(device, [Complex::ZERO, Complex::ONE, Complex::new(1.5f32, -2.0)])?;
        check(device, [Complex::ZERO, Complex::ONE, Complex::new(1.5f64, -2.0)])
    })
}

#[test]
fn ranges() -> Result<()> {
    on_each_device(|device| {
        assert_eq!(Array::arange(device, 10, -3, -4)?.to_vec()?, [10, 6, 2, -2]);
        assert_eq!(Array::arange(device, -100i8, 127, 100)?.to_vec()?, [-100, 0, 100]);
        assert_eq!(Array::arange(device, 250u8, 255, 200)?.to_vec()?, [250]);
        assert_eq!(Array::arange(device, 0.5f32, 1.3, 0.25)?.to_vec()?, [0.5, 0.75, 1.0, 1.25]);
        assert_eq!((Array::arange(device, 3, 0, 1)?.size(), Array::arange(device, 3.0, 0.0, 1.0)?.size()), (0, 0));
        assert_eq!(Array::linspace(device, 1.0f32, 2.0, 5)?.to_vec()?, [1.0, 1.25, 1.5, 1.75, 2.0]);
        assert_eq!(Array::linspace(device, 0.0, 1.0, 50)?.get([49])?, 1.0);
        assert_eq!(Array::linspace(device, 3.0, 4.0, 1)?.to_vec()?, [3.0]);
        assert_eq!(Array::linspace(device, 3.0, 4.0, 0)?.size(), 0);
        Ok(())
    })
}

#[test]
fn operators_mean_what_they_do_on_scalars() -> Result<()> {
    macro_rules! check {
        ($device:ident, $xs:expr, $ys:expr, $($operator:tt $assigning:tt),*) => {$({
            let (xs, ys) = ($xs, $ys);
            let (x, y) = (vector($device, &xs)?, vector($device, &ys)?);
            let expected: Vec<_> = xs.iter().zip(&ys).map(|(x, y)| x $operator y).collect();
            assert_eq!((&x $operator &y).to_vec()?, expected, stringify!($operator));
            assert_eq!((x.copy() $operator y.copy()).to_vec()?, expected);
            assert_eq!((&x $operator ys[0]).to_vec()?, xs.map(|x| x $operator ys[0]));
            assert_eq!((xs[0] $operator &y).to_vec()?, ys.map(|y| xs[0] $operator y));
            let mut updated = x.copy().into_array()?;
            updated $assigning &y;
            assert_eq!((updated.to_vec()?, (x $operator y).to_vec()?), (expected.clone(), expected));
        })*};
    }
    on_each_device(|device| {
        check!(device, [7.5f64, -9.0, 1.0], [2.0f64, 4.0, -3.0], + +=, - -=, * *=, / /=, % %=);
        check!(device, [-77i32, 9, 100], [2i32, 4, 7], + +=, - -=, * *=, % %=, & &=, | |=, ^ ^=, << <<=, >> >>=);
        check!(device, [true, true, false], [true, false, false], & &=, | |=, ^ ^=);
        check!(device, [Complex::new(1.0f32, 2.0)], [Complex::new(0.0f32, 4.0)], + +=, - -=, * *=, / /=);
        assert_eq!((-vector(device, &[1.5, -2.0])?).to_vec()?, [-1.5, 2.0]);
        assert_eq!((!&vector(device, &[0u8, 15])?).to_vec()?, [255, 240]);
        Ok(())
    })
}

#[test]
fn methods_compute_the_function_of_their_name() -> Result<()> {
    on_each_device(|device| {
        let (xs, ys) = ([-2.5f64, -0.3, 0.0, 0.7, 1.75], [0.4f64, -0.3, 0.25, -3.0, 0.5]);
        let (x, y) = (vector(device, &xs)?, vector(device, &ys)?);
        macro_rules! check {
            ($($method:ident($($other:expr)?) = $function:expr;)*) => {$({
                let function: fn(f64, f64) -> f64 = $function;
                for (at, found) in x.$method($($other)?).cast::<f64>().to_vec()?.into_iter().enumerate() {
                    let expected = function(xs[at], ys[at]);
                    let is_close = (found - expected).abs() <= 1e-14 * expected.abs() && expected.is_finite();
                    let agrees = is_close || found == expected || (found.is_nan() && expected.is_nan());
                    assert!(agrees, "{} at {}: {found}, not {expected}", stringify!($method), xs[at]);
                }
            })*};
        }
        check! {
            abs() = |x, _| x.abs(); fabs() = |x, _| x.abs(); positive() = |x, _| x; conjugate() = |x, _| x;
            square() = |x, _| x * x; reciprocal() = |x, _| x.recip(); sqrt() = |x, _| x.sqrt();
            cbrt() = |x, _| x.cbrt(); sign() = |x, _| if x == 0.0 { 0.0 } else { x.signum() };
            floor() = |x, _| x.floor(); ceil() = |x, _| x.ceil(); trunc() = |x, _| x.trunc();
            rint() = |x, _| x.round_ties_even(); modf_fraction() = |x, _| x.fract();
            exp() = |x, _| x.exp(); exp2() = |x, _| x.exp2(); expm1() = |x, _| x.exp_m1();
            log() = |x, _| x.ln(); log2() = |x, _| x.log2(); log10() = |x, _| x.log10(); log1p() = |x, _| x.ln_1p();
            sin() = |x, _| x.sin(); cos() = |x, _| x.cos(); tan() = |x, _| x.tan();
            arcsin() = |x, _| x.asin(); arccos() = |x, _| x.acos(); arctan() = |x, _| x.atan();
            sinh() = |x, _| x.sinh(); cosh() = |x, _| x.cosh(); tanh() = |x, _| x.tanh();
            arcsinh() = |x, _| x.asinh(); arccosh() = |x, _| x.acosh(); arctanh() = |x, _| x.atanh();
            degrees() = |x, _| x.to_degrees(); radians() = |x, _| x.to_radians();
            signbit() = |x, _| x.is_sign_negative().into(); ldexp(3) = |x, _| 8.0 * x;
            spacing() = |x, _| if x < 0.0 { x.next_down() - x } else { x.next_up() - x };
            nextafter(9.0) = |x, _| x.next_up(); power(&y) = f64::powf; hypot(&y) = f64::hypot;
            arctan2(&y) = f64::atan2; copysign(&y) = f64::copysign; fmod(&y) = |x, y| x % y;
            maximum(&y) = f64::max; minimum(&y) = f64::min; fmax(f64::NAN) = |x, _| x; fmin(&y) = f64::min;
            floor_divide(&y) = |x, y| (x / y).floor(); remainder(&y) = |x, y| x - y * (x / y).floor();
            heaviside(&y) = |x, y| if x == 0.0 { y } else { (x > 0.0).into() };
            logaddexp(&y) = |x, y| (x.exp() + y.exp()).ln(); logaddexp2(&y) = |x, y| (x.exp2() + y.exp2()).log2();
            equal(&y) = |x, y| (x == y).into(); not_equal(&y) = |x, y| (x != y).into();
            less(&y) = |x, y| (x < y).into(); less_equal(&y) = |x, y| (x <= y).into();
            greater(&y) = |x, y| (x > y).into(); greater_equal(&y) = |x, y| (x >= y).into();
        }
        assert_eq!(x.frexp_exponent().to_vec()?, [2, -1, 0, 0, 1]);
        assert_eq!(x.frexp_mantissa().to_vec()?, [-0.625, -0.6, 0.0, 0.7, 0.875]);
        let special = vector(device, &[f32::NAN, f32::INFINITY, 1.0])?;
        assert_eq!(special.isnan().to_vec()?, [true, false, false]);
        assert_eq!(special.isinf().to_vec()?, [false, true, false]);
        assert_eq!(special.isfinite().to_vec()?, [false, false, true]);
        Ok(())
    })
}

#[test]
fn methods_of_integers_bools_and_complex_numbers() -> Result<()> {
    on_each_device(|device| {
        let n = vector(device, &[12i16, -7, 0])?;
        assert_eq!((n.gcd(8).to_vec()?, n.lcm(8).to_vec()?), (vec![4, 1, 8], vec![24, 56, 0]));
        assert_eq!((n.floor_divide(5).to_vec()?, n.remainder(5).to_vec()?), (vec![2, -2, 0], vec![2, 3, 0]));
        assert_eq!((n.power(3).to_vec()?, n.bitwise_count().to_vec()?), (vec![1728, -343, 0], vec![2, 3, 0]));
        assert_eq!(n.less(0).select(-1.5f32, n.cast()).to_vec()?, [12.0, -1.5, 0.0]);

        let (p, q) = (vector(device, &[true, true, false])?, vector(device, &[true, false, false])?);
        assert_eq!(p.logical_and(&q).to_vec()?, [true, false, false]);
        assert_eq!(p.logical_or(&q).to_vec()?, [true, true, false]);
        assert_eq!(p.logical_xor(&q).logical_not().to_vec()?, [true, false, true]);

        let z = vector(device, &[Complex::new(3.0f32, 4.0)])?;
        assert_eq!((z.abs().item()?, z.real().item()?), (5.0, 3.0));
        z.imag().fill(-1.0)?;
        assert_eq!(z.conjugate().item()?, Complex::new(3.0, 1.0));
        Ok(())
    })
}

#[test]
fn views_share_elements_and_copies_do_not() -> Result<()> {
    on_each_device(|device| {
        let a = counting(device, 3, 4)?;
        let before = a.copy().into_array()?;
        let mut column = a.transpose().slice(s![1]).into_array()?;
        column *= 10;
        a.reshape([-1]).slice(s![..;11]).fill(-1)?;
        a.slice(s![1.., 2..]).assign(a.slice(s![..-1, 2..]))?;
        assert_eq!(a.to_ndarray()?, array![[-1, 10, 2, 3], [4, 50, 2, 3], [8, 90, 6, 7]].into_dyn());
        assert_eq!(before.to_vec()?, Vec::from_iter(0..12));

        assert_eq!(before.slice(s![-1, 3..0;-2]).to_vec()?, [11, 9]);
        assert_eq!(before.slice(s![1usize.., ..usize::MAX]).into_array()?.shape(), [2, 4]);
        let expanded = before.slice(s![Index::ELLIPSIS, Index::NEW_AXIS]).permute([1, 2, 0]).into_array()?;
        assert_eq!((expanded.shape(), expanded.ndim(), expanded.get([3, 0, 1])?), (&[4, 1, 3][..], 3, 7));
        assert_eq!(before.slice(s![0, ..2]).broadcast_to([2, 2]).to_vec()?, [0, 1, 0, 1]);
        assert_eq!(before.transpose().take(vector(device, &[1i8, -1])?).to_vec()?, [4, 11]);
        Ok(())
    })
}

#[test]
fn a_pending_result_keeps_the_values_it_was_recorded_with() -> Result<()> {
    on_each_device(|device| {
        let mut a = Array::from_vec(device, [LARGE], vec![1.0f32; LARGE])?;
        let doubled = (&a * 2.0).into_array()?;
        a += 5.0;
        a.set([0], 0.0)?;
        assert_eq!((doubled.to_vec()?, a.sum(..).item()?), (vec![2.0; LARGE], 6.0 * (LARGE - 1) as f32));
        Ok(())
    })
}

#[test]
fn reductions_scans_and_products() -> Result<()> {
    on_each_device(|device| {
        let a = Array::from_slice(device, [2, 3], &[100i8, 100, -3, 2, 100, 5])?;
        assert_eq!((a.sum(..).item()?, a.sum([0, 1]).item()?, a.prod(1).to_vec()?), (304i64, 304, vec![-30000, 1000]));
        assert_eq!((a.min(0).to_vec()?, a.max(-1).to_vec()?), (vec![2, 100, -3], vec![100, 100]));
        assert_eq!((a.argmin(..).item()?, a.argmax(1).to_vec()?), (2, vec![0, 1]));
        assert_eq!(a.argmax(Axes::keep(0)).into_array()?.shape(), [1, 3]);
        assert_eq!(a.cumsum(1).to_vec()?, [100, 200, 197, 2, 102, 107]);
        assert_eq!(a.cumprod(0).to_vec()?, [100, 100, -3, 200, 10000, -15]);
        let positive = a.greater(0).into_array()?;
        assert_eq!((positive.sum(..).item()?, positive.any(..).item()?), (5, true));
        assert_eq!(positive.all(1).to_vec()?, [false, true]);

        let x = vector(device, &[1.0f32, 3.0, 8.0])?;
        assert_eq!((x.mean(..).item()?, x.var(.., 1).item()?, x.std(0, 1).item()?), (4.0, 13.0, 13f32.sqrt()));
        let z = vector(device, &[Complex::new(0.0f64, 2.0), Complex::new(0.0, -2.0)])?;
        assert_eq!(z.var(.., 0).item()?, 4.0f64);

        let host = Array2::from_shape_fn((70, 50), |(row, col)| (row * col % 7) as f64);
        let m = Array::from_ndarray(device, &host)?;
        assert_eq!(m.transpose().matmul(&m).to_ndarray()?, host.t().dot(&host).into_dyn());
        Ok(())
    })
}

#[test]
fn ndarray_views_of_any_layout_convert() -> Result<()> {
    on_each_device(|device| {
        let host = ArrayD::from_shape_vec(vec![2, 3, 4], Vec::from_iter(0u16..24)).unwrap();
        for view in [host.view(), host.t(), host.slice(ndfuse::ndarray::s![..;-1, 1, ..;2]).into_dyn()] {
            assert_eq!(Array::from_ndarray(device, &view)?.to_ndarray()?, view);
        }
        Ok(())
    })
}

#[test]
fn arrays_move_between_devices_only_when_asked() -> Result<()> {
    let (cpu, reference) = (Device::open("cpu")?, Device::open("ndarray")?);
    assert!(ndfuse::devices().contains(&reference.name().to_owned()));
    let a = counting(cpu, 100, 50)?;
    let b = (a.transpose() * 2).to_device(reference).into_array()?;
    assert_eq!((a.device(), b.device(), b.get([1, 2])?), (cpu, reference, 202));
    assert!(b.to_device(cpu).transpose().equal(&a + &a).all(..).item()?);
    fails!((&a + b.transpose()).into_array(), Device, "device 'cpu' cannot use an array on device 'ndarray'");
    fails!(Device::open("cuda:0"), Device, "cuda:0");
    Ok(())
}

#[test]
fn errors_name_their_cause_and_line() -> Result<()> {
    on_each_device(|device| {
        let a = counting(device, 2, 3)?;
        fails!((&a + a.transpose()).abs().sum(0).to_vec(), Value, "shapes (2,3) (3,2)");
        fails!((2 * a.slice(s![2])).into_array(), Index, "index 2 is out of bounds for axis 0");
        fails!(a.slice(s![..;0]).into_array(), Value, "step cannot be zero");
        fails!(a.slice(s![1;2]).into_array(), Index, "only a range can have a step");
        fails!(a.get([0, usize::MAX]), Index, "out of bounds");
        fails!(a.set([0], 1), Index, "cannot have 1 indices");
        fails!(a.item(), Value, "not 6");
        fails!(a.sum(2).to_vec(), Index, "axis 2 is out of bounds");
        fails!(a.argmax([0, 1]).to_vec(), Value, "one axis or all");
        fails!(a.slice(s![..0]).max(..).item(), Value, "zero-size array");
        fails!(a.reshape([4, -1]).to_vec(), Value, "cannot reshape");
        fails!(a.matmul(&a).to_vec(), Value, "core dimension");
        fails!(a.power(-1).to_vec(), Value, "negative integer powers");
        fails!(a.take(&a + 1).to_vec(), Index, "index 6 is out of bounds");
        fails!(a.assign(a.transpose()), Value, "could not broadcast");
        fails!(a.broadcast_to([2, 2, 3]).fill(0), Value, "read-only");
        fails!(a.broadcast_to([1 << 55, 2, 3]).to_vec(), Memory, "Unable to allocate");
        fails!(Array::<f64>::zeros(device, [1 << 25, 1 << 25]), Memory, "Unable to allocate");
        fails!(Array::<f64>::zeros(device, [usize::MAX, 2]), Value, "too big");
        fails!(Array::from_vec(device, [2, 2], vec![1, 2, 3]), Value, "shape [2, 2] from 3 elements");
        fails!(Array::from_slice(device, [usize::MAX, 2], &[1]), Value, "from 1 elements");
        fails!(Array::arange(device, 0, 5, 0), Value, "steps of 0");
        fails!(Array::arange(device, 0.0, f64::NAN, 1.0), Value, "to NaN");
        assert_eq!(a.to_vec()?, [0, 1, 2, 3, 4, 5]);
        Ok(())
    })
}

#[test]
fn the_first_error_survives_the_rest_of_an_expression() -> Result<()> {
    let a = counting(Device::open("cpu")?, 2, 3)?;
    let (failed, line) = (a.slice(s![9]), line!());
    let error = a.matmul(a.less(0).select(failed, 1).cast()).reshape([7]).to_vec().unwrap_err();
    assert_eq!((error.kind(), error.line()), (ErrorKind::Index, line));
    Ok(())
}

#[test]
fn a_failed_compound_assignment_shows_in_every_view_and_no_other_array() -> Result<()> {
    on_each_device(|device| {
        let a = counting(device, 100, 50)?;
        let earlier = (&a + 1).into_array()?;
        let mut row = a.slice(s![0]).into_array()?;
        let line = line!() + 1;
        row += &earlier;
        drop(row);
        for error in [a.get([5, 5]).unwrap_err(), (&a * 2).to_vec().unwrap_err()] {
            assert_eq!((error.kind(), error.file(), error.line()), (ErrorKind::Value, file!(), line));
        }
        assert!(a.to_string().contains("non-broadcastable output"), "{a}");
        assert_eq!(earlier.to_vec()?, Vec::from_iter(1..=5000));
        Ok(())
    })
}

#[test]
fn threads_share_an_array() -> Result<()> {
    fn count_up(mut counts: Array<u32>) -> Result<()> {
        for _ in 0..50 {
            counts += 1;
            assert!(counts.to_vec()?.windows(2).all(|pair| pair[0] == pair[1]));
        }
        Ok(())
    }
    on_each_device(|device| {
        let counts = Array::<u32>::zeros(device, [LARGE])?;
        std::thread::scope(|scope| {
            let threads = [(); 3].map(|()| scope.spawn(|| count_up(counts.slice(s![]).into_array()?)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!(counts.to_vec()?, [150; LARGE]);
        Ok(())
    })
}

#[test]
fn arrays_print_their_values() -> Result<()> {
    let a = vector(Device::open("cpu")?, &[0.5f32, 2.0])?;
    assert_eq!(format!("{a} {:.2}", &a * 2.0), "[0.5, 2] [1.00, 4.00]");
    assert_eq!(format!("{a:?}"), "[0.5, 2], dtype=float32, shape=[2], device=cpu");
    Ok(())
}
