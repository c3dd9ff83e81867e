//! What the documentation of release 0.1 shows of the `ndfuse` crate: its examples, and its structs' fields and enums'
//! variants. This is compiled and not run. Never change it to suit the crate.

#![allow(dead_code, unused_variables, unused_imports, clippy::all, clippy::undocumented_unsafe_blocks)]

use ndfuse::ndarray::{self, array};
use ndfuse::*;

type Outcome = std::result::Result<(), Box<dyn std::error::Error>>;

fn of_array_access() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.get([1, 0])?, 4);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.max(..).item()?, 6);
    let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    a.set([1], 0)?;
    assert_eq!(a.to_vec()?, [1, 0, 3]);
    let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    a.slice(s![1..]).assign(a.slice(s![..-1]))?;
    assert_eq!(a.to_vec()?, [1, 1, 2]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    a.slice(s![0]).fill(0)?;
    assert_eq!(a.to_vec()?, [0, 0, 0, 4, 5, 6]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.transpose().to_vec()?, [1, 4, 2, 5, 3, 6]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.to_ndarray()?, ndfuse::ndarray::array![[1, 2, 3], [4, 5, 6]].into_dyn());
    let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    let moved = a.to_device(Device::open("ndarray")?).into_array()?;
    assert_eq!((moved.device().name(), moved.to_vec()?), ("ndarray", vec![1, 2]));
    Ok(())
}

fn of_array_create() -> Outcome {
    assert_eq!(Array::<f32>::zeros(Device::from_env()?, [2])?.to_vec()?, [0.0, 0.0]);
    assert_eq!(Array::<bool>::ones(Device::from_env()?, [2])?.to_vec()?, [true, true]);
    assert_eq!(Array::full(Device::from_env()?, [2, 2], 7u8)?.to_vec()?, [7; 4]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.get([1, 2])?, 6);
    let mut elements = [1, 2];
    let a = Array::from_slice(Device::from_env()?, [2], &elements)?;
    elements.fill(0);
    assert_eq!(a.to_vec()?, [1, 2]);
    let host = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    let a = Array::from_ndarray(Device::from_env()?, &host.t())?;
    assert_eq!((&a * 2.0).to_ndarray()?, (&host.t() * 2.0).into_dyn());
    assert_eq!(Array::arange(Device::from_env()?, 10, 0, -4)?.to_vec()?, [10, 6, 2]);
    assert_eq!(Array::linspace(Device::from_env()?, 0.0, 1.0, 3)?.to_vec()?, [0.0, 0.5, 1.0]);
    Ok(())
}

fn of_array_elementwise() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    let before = a.copy().into_array()?;
    a.fill(0)?;
    assert_eq!(before.to_vec()?, [1, 2]);
    let a = Array::from_vec(Device::from_env()?, [2], vec![1.9, -1.9])?;
    assert_eq!(a.cast::<i8>().to_vec()?, [1, -1]);
    let x = Array::from_vec(Device::from_env()?, [3], vec![-2.0, 0.5, 3.0])?;
    assert_eq!(x.greater(0.0).select(&x, 0.0).to_vec()?, [0.0, 0.5, 3.0]);
    let a = Array::from_vec(Device::from_env()?, [1], vec![Complex::new(1.0f64, 2.0)])?;
    assert_eq!(a.real().to_vec()?, [1.0]);
    let a = Array::from_vec(Device::from_env()?, [1], vec![Complex::new(1.0f64, 2.0)])?;
    a.imag().fill(5.0)?;
    assert_eq!(a.to_vec()?, [Complex::new(1.0, 5.0)]);
    Ok(())
}

fn of_array_explain() -> Outcome {
    let x = Array::from_vec(Device::open("cpu")?, [100_000], vec![0.5; 100_000])?;
    let y = (&x * &x).sqrt().into_array()?;
    assert!(y.explain()?.contains("2 instructions in 1 kernel"));
    Ok(())
}

fn of_array_indexed() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [3], vec![10, 20, 30])?;
    let positions = Array::from_vec(a.device(), [3], vec![2, 0, -1])?;
    assert_eq!(a.take(&positions).to_vec()?, [30, 10, 30]);
    let a = Array::from_vec(Device::from_env()?, [3], vec![10, 20, 30])?;
    let positions = Array::from_vec(a.device(), [2], vec![2, 0])?;
    a.put(&positions, 0)?;
    assert_eq!(a.to_vec()?, [0, 20, 0]);
    let a = Array::from_vec(Device::from_env()?, [3], vec![10, 20, 30])?;
    let positions = Array::from_vec(a.device(), [2], vec![2, 0])?;
    a.put_where(&positions, 0, positions.greater(1))?;
    assert_eq!(a.to_vec()?, [10, 20, 0]);
    let counts = Array::<u32>::zeros(Device::from_env()?, [3])?;
    let bins = Array::from_vec(counts.device(), [3], vec![2, 0, 2])?;
    counts.add_at(&bins, 1)?;
    assert_eq!(counts.to_vec()?, [1, 0, 2]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.extract((&a % 2).equal(0)).to_vec()?, [2, 4, 6]);
    Ok(())
}

fn of_array_methods() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [2, 2], vec![4, 1, 2, 3])?;
    assert_eq!(a.sort(0).to_vec()?, [2, 1, 4, 3]);
    let a = Array::from_vec(Device::from_env()?, [3], vec![30, 10, 20])?;
    assert_eq!(a.argsort(-1).to_vec()?, [1, 2, 0]);
    let a = Array::from_vec(Device::from_env()?, [4], vec![10, 20, 20, 30])?;
    let keys = Array::from_vec(a.device(), [2], vec![20, 35])?;
    assert_eq!(a.searchsorted(&keys).to_vec()?, [1, 4]);
    let a = Array::from_vec(Device::from_env()?, [4], vec![10, 20, 20, 30])?;
    let keys = Array::from_vec(a.device(), [2], vec![20, 5])?;
    assert_eq!(a.searchsorted_right(&keys).to_vec()?, [3, 0]);
    let a = Array::from_vec(Device::from_env()?, [4], vec![1.0f64, 0.0, -1.0, 0.0])?;
    assert_eq!(format!("{:.1}", a.fft(0).abs()), "[0.0, 2.0, 0.0, 2.0]");
    let a = Array::from_vec(Device::from_env()?, [3], vec![1.0f64, 2.0, 3.0])?;
    assert_eq!(format!("{:.2}", a.fft(0).ifft(0).real()), "[1.00, 2.00, 3.00]");
    let a = Array::from_vec(Device::from_env()?, [2, 2], vec![2.0, 1.0, 1.0, 3.0])?;
    let b = Array::from_vec(a.device(), [2], vec![4.0, 7.0])?;
    assert_eq!(format!("{:.2}", a.solve(&b)), "[1.00, 2.00]");
    let a = Array::from_vec(Device::from_env()?, [2, 2], vec![2.0, 1.0, 1.0, 1.0])?;
    assert_eq!(a.inv().to_vec()?, [1.0, -1.0, -1.0, 2.0]);
    let a = Array::from_vec(Device::from_env()?, [2, 2], vec![4.0, 2.0, 2.0, 10.0])?;
    assert_eq!(a.cholesky().to_vec()?, [2.0, 0.0, 1.0, 3.0]);
    Ok(())
}

fn of_array() -> Outcome {
    let mut a = Array::<f64>::ones(Device::from_env()?, [2, 3])?;
    a.slice(s![0]).assign(3.0)?;
    a *= 2.0;
    assert_eq!(a.to_string(), "[[6, 6, 6],\n [2, 2, 2]]");
    let device = Device::from_env()?;
    let x = Array::from_vec(device, [2], vec![3.0f32, 5.0])?;
    let y = Array::from_vec(device, [2], vec![4.0f32, 12.0])?;
    let length = (&x * &x + &y * &y).sqrt().into_array()?;
    assert_eq!((2.0 * &length - 1.0).to_vec()?, [9.0, 25.0]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.shape(), [2, 3]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.ndim(), 2);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.size(), 6);
    let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    let zeros = Array::zeros(a.device(), a.shape())?;
    assert_eq!((zeros - &a).to_vec()?, [-1, -2]);
    let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    let next = (&a + 1).into_array()?;
    assert_eq!((&next * &next).to_vec()?, [4, 9]);
    Ok(())
}

fn of_array_operand() -> Outcome {
    {
        fn scaled(a: &Array<f64>, factor: impl Operand<f64>) -> Expr<f64> {
            a * factor
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![1.0, 2.0])?;
        assert_eq!(scaled(&a, 3.0).to_vec()?, [3.0, 6.0]);
        assert_eq!(scaled(&a, &a + 1.0).to_vec()?, [2.0, 6.0]);
    }
    Ok(())
}

fn of_array_random() -> Outcome {
    let random = Random::new(Device::from_env()?, 7);
    let [x, y] = [(); 2].map(|()| random.uniform([100_000], -1.0f64, 1.0));
    let inside = (x.square() + y.square()).less(1.0).cast::<f64>().mean(..).item()?;
    assert!((4.0 * inside - std::f64::consts::PI).abs() < 0.03);
    let roll = |device| Random::new(device, 7).integers([20], 1, 6).to_vec();
    assert_eq!(roll(Device::open("cpu")?)?, roll(Device::open("ndarray")?)?);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.uniform([10_000], 2.0, 4.0).mean(..).item()?;
    assert!((mean - 3.0).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let dice = random.integers([1000], 1, 6).into_array()?;
    assert_eq!((dice.min(..).item()?, dice.max(..).item()?), (1, 6));
    let random = Random::new(Device::from_env()?, 7);
    let deviation = random.normal([10_000], 5.0f64, 2.0).std(.., 0).item()?;
    assert!((deviation - 2.0).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.lognormal([10_000], 3.0, 0.5).log().mean(..).item()?;
    assert!((mean - 3.0).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.exponential([10_000], 2.0).mean(..).item()?;
    assert!((mean - 2.0).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.gamma([10_000], 6.0, 0.5).mean(..).item()?;
    assert!((mean - 3.0).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.beta([10_000], 1.0, 3.0).mean(..).item()?;
    assert!((mean - 0.25).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.binomial([10_000], 10, 0.3).cast::<f64>().mean(..).item()?;
    assert!((mean - 3.0).abs() < 0.1);
    let random = Random::new(Device::from_env()?, 7);
    let mean: f64 = random.poisson([10_000], 4.0).cast::<f64>().mean(..).item()?;
    assert!((mean - 4.0).abs() < 0.1);
    Ok(())
}

fn of_array_reduce() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.sum(1).to_vec()?, [6, 15]);
    assert_eq!(a.greater(2).sum(..).item()?, 4);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.prod(0).to_vec()?, [4, 10, 18]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.min(1).to_vec()?, [1, 4]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.max(0).to_vec()?, [4, 5, 6]);
    let a = Array::from_vec(Device::from_env()?, [3], vec![3, 1, 1])?;
    assert_eq!(a.argmin(..).item()?, 1);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.argmax(1).to_vec()?, [2, 2]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.cumsum(1).to_vec()?, [1, 3, 6, 4, 9, 15]);
    let a = Array::from_vec(Device::from_env()?, [4], vec![1i32, 2, 3, 4])?;
    assert_eq!(a.cumprod(0).to_vec()?, [1, 2, 6, 24]);
    let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1i32, 2, 3, 4])?;
    assert_eq!(a.matmul(a.transpose()).to_vec()?, [5, 11, 11, 25]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert_eq!(a.greater(4).any(1).to_vec()?, [false, true]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1i32, 2, 3, 4, 5, 6])?;
    assert!(a.greater(0).all(..).item()?);
    let a = Array::from_vec(Device::from_env()?, [3], vec![1.0, 2.0, 6.0])?;
    assert_eq!(a.mean(..).item()?, 3.0);
    let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f64, 3.0])?;
    assert_eq!((a.var(.., 0).item()?, a.var(.., 1).item()?), (1.0, 2.0));
    let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f64, 5.0])?;
    assert_eq!(a.std(.., 0).item()?, 2.0);
    Ok(())
}

fn of_array_shape() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.slice(s![-1, 1..]).to_vec()?, [5, 6]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.transpose().get([2, 0])?, 3);
    let a = Array::<u8>::zeros(Device::from_env()?, [2, 3, 4])?;
    assert_eq!(a.permute([2, 0, 1]).into_array()?.shape(), [4, 2, 3]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.reshape([-1, 2]).into_array()?.shape(), [3, 2]);
    let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
    assert_eq!(a.broadcast_to([2, 2]).to_vec()?, [1, 2, 1, 2]);
    Ok(())
}

fn of_array_ufuncs() -> Outcome {
    let _ = Array::from_ndarray(Device::from_env()?, &array![-2i32, 3])?.abs();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1, 5])?.maximum(3);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1, 5])?.minimum(3);
    let _ = Array::from_ndarray(Device::from_env()?, &array![f64::NAN, 5.0])?.fmax(3.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![f64::NAN, 1.0])?.fmin(3.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1, 2])?.equal(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1, 2])?.not_equal(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1, 2])?.less(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![2, 3])?.less_equal(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![2, 3])?.greater(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1, 2])?.greater_equal(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![f32::NAN, 1.0])?.isnan();
    let _ = Array::from_ndarray(Device::from_env()?, &array![f32::NAN, f32::INFINITY])?.isinf();
    let _ = Array::from_ndarray(Device::from_env()?, &array![f32::NAN, 1.0])?.isfinite();
    let _ = Array::from_ndarray(Device::from_env()?, &array![false, true])?.logical_and(true);
    let _ = Array::from_ndarray(Device::from_env()?, &array![false, true])?.logical_or(true);
    let _ = Array::from_ndarray(Device::from_env()?, &array![false, true])?.logical_xor(true);
    let _ = Array::from_ndarray(Device::from_env()?, &array![false, true])?.logical_not();
    let _ = Array::from_ndarray(Device::from_env()?, &array![2, -3])?.power(3);
    let _ = Array::from_ndarray(Device::from_env()?, &array![2, -3])?.positive();
    let _ = Array::from_ndarray(Device::from_env()?, &array![2, -3])?.sign();
    let _ = Array::from_ndarray(Device::from_env()?, &array![ndfuse::Complex::new(1.0, 2.0)])?.conjugate();
    let _ = Array::from_ndarray(Device::from_env()?, &array![2, -3])?.square();
    let _ = Array::from_ndarray(Device::from_env()?, &array![2.0, 0.25])?.reciprocal();
    let _ = Array::from_ndarray(Device::from_env()?, &array![7, -7])?.floor_divide(2);
    let _ = Array::from_ndarray(Device::from_env()?, &array![7, -7])?.remainder(3);
    let _ = Array::from_ndarray(Device::from_env()?, &array![7, -7])?.fmod(3);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.5, -1.5])?.floor();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.5, -1.5])?.ceil();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.5, -1.5])?.trunc();
    let _ = Array::from_ndarray(Device::from_env()?, &array![12, 7])?.gcd(18);
    let _ = Array::from_ndarray(Device::from_env()?, &array![4, 5])?.lcm(6);
    let _ = Array::from_ndarray(Device::from_env()?, &array![7, -1])?.bitwise_count();
    let _ = Array::from_ndarray(Device::from_env()?, &array![4.0, 2.25])?.sqrt();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.5, 2.5])?.rint();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.exp();
    let _ = Array::from_ndarray(Device::from_env()?, &array![-1.0, 3.0])?.exp2();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.expm1();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.0, 10.0])?.log();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.5, 8.0])?.log2();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.1, 100.0])?.log10();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.log1p();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.sin();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.cos();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.tan();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.arcsin();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, -1.0])?.arccos();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.arctan();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.sinh();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.cosh();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.tanh();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.arcsinh();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.0, 2.0])?.arccosh();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 0.5])?.arctanh();
    let _ = Array::from_ndarray(Device::from_env()?, &array![-1.5, 2.0])?.fabs();
    let _ = Array::from_ndarray(Device::from_env()?, &array![-8.0, 27.0])?.cbrt();
    let _ = Array::from_ndarray(Device::from_env()?, &array![-0.0, 0.0])?.signbit();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.5, -2.0])?.copysign(-1.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![-2.0, 0.0, 2.0])?.heaviside(0.5);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.0])?.nextafter(2.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.0])?.spacing();
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.0, 0.75])?.ldexp(3);
    let _ = Array::from_ndarray(Device::from_env()?, &array![1.25, -2.5])?.modf_fraction();
    let _ = Array::from_ndarray(Device::from_env()?, &array![8.0, 6.0])?.frexp_mantissa();
    let _ = Array::from_ndarray(Device::from_env()?, &array![8.0, 6.0])?.frexp_exponent();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.degrees();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 180.0])?.radians();
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1000.0])?.logaddexp(1000.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 2000.0])?.logaddexp2(2000.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 1.0])?.arctan2(-1.0);
    let _ = Array::from_ndarray(Device::from_env()?, &array![0.0, 3.0])?.hypot(4.0);
    Ok(())
}

fn of_axes() -> Outcome {
    let a = Array::from_vec(Device::from_env()?, [2, 2], vec![1.0f32, 3.0, 2.0, 6.0])?;
    assert_eq!(a.sum(..).item()?, 12.0);
    assert_eq!(a.sum(0).to_vec()?, [3.0, 9.0]);
    assert_eq!((&a / a.sum(Axes::keep(-1))).to_vec()?, [0.25, 0.75, 0.25, 0.75]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.sum(Axes::keep(1)).into_array()?.shape(), [2, 1]);
    Ok(())
}

fn of_config() -> Outcome {
    assert_eq!(ndfuse::config::get()?.split_from, 65_536);
    config::update(|config| (config.threads, config.fusion) = (Some(1), false))?;
    Device::open("cpu")?;
    config::update(|config| config.fusion = true)?;
    assert!(config::update(|config| config.threads = Some(2)).is_err());
    ndfuse::config::set("memory_limit", "4GiB")?;
    assert_eq!(ndfuse::config::get()?.memory_limit, Some(4 << 30));
    Ok(())
}

fn of_config_pool() -> Outcome {
    let device = Device::open("cpu")?;
    let ones = Array::<f64>::ones(device, [1 << 16])?;
    device.flush()?;
    assert_eq!(device.pool().used_bytes(), 8 * ones.size());
    let device = Device::open("cpu")?;
    let _pending = Array::<f64>::ones(device, [1 << 20])?;
    assert_eq!(device.pool().used_bytes(), 0);
    let pool = ndfuse::Device::open("cpu")?.pool();
    let idle = pool.total_bytes() - pool.used_bytes();
    assert_eq!(idle, 0);
    let device = Device::open("cpu")?;
    Array::<f64>::ones(device, [1 << 16])?.to_vec()?;
    device.pool().free_all_blocks();
    assert_eq!(device.pool().total_bytes(), 0);
    ndfuse::config::set("memory_limit", "1MB")?;
    assert_eq!(ndfuse::Device::open("cpu")?.pool().limit(), Some(1_000_000));
    let device = Device::open("cpu")?;
    device.pool().set_limit(Some(1 << 20));
    assert_eq!(Array::<f64>::ones(device, [1 << 20])?.get([0]).unwrap_err().kind(), ErrorKind::Memory);
    Ok(())
}

fn of_device() -> Outcome {
    let (cpu, reference) = (Device::open("cpu")?, Device::open("ndarray")?);
    let a = Array::arange(cpu, 0, 4, 1)?;
    let b = a.to_device(reference).into_array()?;
    assert_eq!((b.device(), b.to_vec()?), (reference, vec![0, 1, 2, 3]));
    assert!((&a + &b).into_array().is_err());
    assert_eq!(Device::open("cpu")?.name(), "cpu");
    assert!(Device::open("abacus").unwrap_err().to_string().contains("Present: cpu"));
    let device = Device::from_env()?;
    assert_eq!(device, Device::open(device.name())?);
    assert_eq!(Device::open("ndarray")?.name(), "ndarray");
    let device = Device::open("cpu")?;
    let ones = Array::<f64>::ones(device, [100_000])?;
    device.flush()?;
    assert!(device.stats().used_bytes >= 8 * ones.size());
    let device = Device::open("cpu")?;
    let x = Array::from_vec(device, [100_000], vec![0.5; 100_000])?;
    let before = device.stats().kernels;
    assert_eq!((&x * &x + 0.75).max(..).item()?, 1.0);
    assert_eq!(device.stats().kernels - before, 1);
    let pool = Device::open("cpu")?.pool();
    assert!(pool.used_bytes() <= pool.total_bytes());
    Ok(())
}

fn of_element() -> Outcome {
    {
        fn first<T: Element>(a: &Array<T>) -> Result<T> {
            a.get([0])
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![true, false])?;
        assert!(first(&a)?);
    }
    let a = Array::from_vec(Device::from_env()?, [2], vec![200u8, 100])?;
    let total: <u8 as Element>::Total = a.sum(..).item()?;
    assert_eq!(total, 300u64);
    let a = Array::from_vec(Device::from_env()?, [1], vec![Complex::new(3.0f32, 4.0)])?;
    let length: <Complex<f32> as Element>::Magnitude = a.abs().item()?;
    assert_eq!(length, 5.0f32);
    {
        fn doubled<T: Numeric>(a: &Array<T>) -> Expr<T> {
            a + a
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![1, 2])?;
        assert_eq!(doubled(&a).to_vec()?, [2, 4]);
    }
    {
        fn rounded_down<T: Real>(a: &Array<T>, step: T) -> Expr<T> {
            a.floor_divide(step) * step
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![7, -7])?;
        assert_eq!(rounded_down(&a, 5).to_vec()?, [5, -10]);
    }
    {
        fn nand<T: Bits>(a: &Array<T>, b: T) -> Expr<T> {
            !(a & b)
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![true, false])?;
        assert_eq!(nand(&a, true).to_vec()?, [false, true]);
    }
    {
        fn shifted<T: Integer>(a: &Array<T>, bits: T) -> Expr<T> {
            a << bits
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![1u8, 3])?;
        assert_eq!(shifted(&a, 2).to_vec()?, [4, 12]);
    }
    {
        fn centred<T: Inexact>(a: &Array<T>) -> Expr<T> {
            a - a.mean(..)
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![1.0, 3.0])?;
        assert_eq!(centred(&a).to_vec()?, [-1.0, 1.0]);
    }
    {
        fn with_sign<T: Float>(a: &Array<T>, sign: T) -> Expr<T> {
            a.copysign(sign)
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![1.5, -2.0])?;
        assert_eq!(with_sign(&a, -1.0).to_vec()?, [-1.5, -2.0]);
    }
    {
        fn spectrum<T: Precise>(signal: &Array<T>) -> Expr<T::Complex> {
            signal.fft(-1)
        }
        let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f32, 1.0])?;
        assert_eq!(spectrum(&a).abs().to_vec()?, [2.0, 0.0]);
    }
    let a = Array::from_vec(Device::from_env()?, [2], vec![1.0f32, 2.0])?;
    let constant: <f32 as Precise>::Complex = a.fft(0).get([0])?;
    assert_eq!(constant, Complex::new(3.0f32, 0.0));
    Ok(())
}

fn of_error() -> Outcome {
    {
        fn total(device: Device) -> Result<f32> {
            Array::<f32>::ones(device, [3])?.sum(..).item()
        }
        assert_eq!(total(Device::from_env()?)?, 3.0);
    }
    let a = Array::<f32>::ones(Device::open("cpu")?, [2, 3])?;
    let error = (&a + a.transpose()).sqrt().to_vec().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Value);
    assert!(error.to_string().starts_with("operands could not be broadcast together with shapes (2,3) (3,2)"));
    let a = Array::<f32>::ones(Device::from_env()?, [2])?;
    assert_eq!(a.get([2]).unwrap_err().kind(), ErrorKind::Index);
    assert_eq!(Device::open("abacus").unwrap_err().kind(), ErrorKind::Device);
    let error = Device::open("abacus").unwrap_err();
    assert_eq!(error.file(), file!());
    let (error, here) = (Device::open("abacus").unwrap_err(), line!());
    assert_eq!(error.line(), here);
    Ok(())
}

fn of_index() -> Outcome {
    let a = Array::arange(Device::from_env()?, 0, 12, 1)?.reshape([3, 4]).into_array()?;
    assert_eq!(a.slice(s![1.., ..;-2]).to_vec()?, [7, 5, 11, 9]);
    a.slice(s![.., 1..-1]).assign(0)?;
    assert_eq!(a.slice(s![-1]).to_vec()?, [8, 0, 0, 11]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    let last_column = [Index::from(..), Index::from(-1)];
    assert_eq!(a.slice(last_column).to_vec()?, [3, 6]);
    let a = Array::from_vec(Device::from_env()?, [3], vec![1, 2, 3])?;
    assert_eq!(a.slice(s![.., Index::NEW_AXIS]).into_array()?.shape(), [3, 1]);
    let a = Array::from_vec(Device::from_env()?, [2, 3], vec![1, 2, 3, 4, 5, 6])?;
    assert_eq!(a.slice(s![Index::ELLIPSIS, 0]).to_vec()?, [1, 4]);
    let a = Array::from_vec(Device::from_env()?, [5], vec![1, 2, 3, 4, 5])?;
    assert_eq!(a.slice([Index::from(..).step(-2)]).to_vec()?, [5, 3, 1]);
    Ok(())
}

fn of_kernels() -> Outcome {
    {
        use ndfuse::kernels::ElementwiseKernel;
        let device = Device::open("opencl0:0")?;
        let axpy = ElementwiseKernel::new("T a, T x, T y", "y += a * x", "")?;
        let (x, y) = (Array::from_vec(device, [2], vec![1.0, 2.0])?, Array::<f64>::ones(device, [2])?);
        unsafe { axpy.call(&[&10.0, &x, &y]) }?;
        assert_eq!(y.to_vec()?, [11.0, 21.0]);
    }
    {
        use ndfuse::{Array, Device, kernels::Argument};
        let x = Array::<f32>::ones(Device::open("cpu")?, [4])?;
        let arguments: [&dyn Argument; 2] = [&x, &0.5f32];
    }
    {
        use ndfuse::kernels::ElementwiseKernel;
        let axpy = ElementwiseKernel::new("T a, T x, T y", "y += a * x", "")?;
    }
    {
        use ndfuse::kernels::ElementwiseKernel;
        ElementwiseKernel::new("T x, T y", "y = TWICE(x)", "#define TWICE(x) (2 * (x))")?;
        assert!(ElementwiseKernel::new("T", "", "").is_err());
    }
    {
        use ndfuse::{Array, Device, kernels::ElementwiseKernel};
        let device = Device::open("opencl0:0")?;
        let axpy = ElementwiseKernel::new("T a, T x, T y", "y += a * x", "")?;
        let (x, y) = (Array::<f64>::ones(device, [2])?, Array::<f64>::ones(device, [2])?);
        unsafe { axpy.call(&[&3.0, &x, &y]) }?;
        assert_eq!(y.to_vec()?, [4.0, 4.0]);
    }
    {
        use ndfuse::{Array, Device, kernels::ElementwiseKernel};
        let device = Device::open("opencl0:0")?;
        let (evens, x) = (ElementwiseKernel::new("raw T x", "x[2 * i] = 7", "")?, Array::<i32>::zeros(device, [4])?);
        unsafe { evens.call_sized(2, &[&x]) }?;
        assert_eq!(x.to_vec()?, [7, 0, 7, 0]);
    }
    {
        use ndfuse::kernels::ReductionKernel;
        let norm = ReductionKernel::new(["T x", "T y"], "x * x", "a + b", "y = sqrt(a)", "0", None, "")?;
    }
    {
        use ndfuse::kernels::ReductionKernel;
        let count = ReductionKernel::new(["T x", "int64 y"], "x > 0", "a + b", "y = a", "0", Some("int64"), "")?;
    }
    {
        use ndfuse::{Array, Device, kernels::ReductionKernel};
        let device = Device::open("opencl0:0")?;
        let norm = ReductionKernel::new(["T x", "T y"], "x * x", "a + b", "y = sqrt(a)", "0", None, "")?;
        let (x, y) = (Array::<f32>::ones(device, [2, 9])?, Array::<f32>::zeros(device, [2])?);
        unsafe { norm.call(&[&x, &y], 1) }?;
        assert_eq!(y.to_vec()?, [3.0, 3.0]);
    }
    {
        use ndfuse::kernels::RawKernel;
        let number = RawKernel::new("__global__ void number(int* x) { x[threadIdx.x] = threadIdx.x; }", "number")?;
    }
    {
        use ndfuse::kernels::RawKernel;
        assert!(RawKernel::new("__global__ void one(int* x) { *x = 1; }", "two").is_err());
    }
    {
        use ndfuse::{Array, Device, kernels::RawKernel};
        let device = Device::open("opencl0:0")?;
        let number = RawKernel::new("__global__ void number(int* x) { x[threadIdx.x] = threadIdx.x; }", "number")?;
        let x = Array::<i32>::zeros(device, [3])?;
        unsafe { number.launch(&[1], &[3], 0, &[&x]) }?;
        assert_eq!(x.to_vec()?, [0, 1, 2]);
    }
    Ok(())
}

fn of_lib() -> Outcome {
    let device = Device::from_env()?;
    let x = Array::<f64>::linspace(device, 0.0, 1.0, 100_001)?;
    let y = (1.0 - &x * &x).sqrt().into_array()?;
    let area = ((y.slice(s![1..]) + y.slice(s![..-1])) * 0.5).mean(..).item()?;
    assert!((4.0 * area - std::f64::consts::PI).abs() < 1e-6);
    Ok(())
}

fn of_profile() -> Outcome {
    {
        use ndfuse::profile::Profile;
        let x = Array::<f64>::ones(Device::open("cpu")?, [100_000])?;
        let profile = Profile::start()?;
        let (total, here) = ((&x * &x + 1.0).sum(..).item()?, line!());
        let report = profile.stop()?;
        println!("{report}");
        let ending = &report.kernels[0].endings[0];
        assert_eq!((total, ending.reason, ending.place.line), (200_000.0, "read", here));
    }
    {
        use ndfuse::{Array, Device, profile::Profile};
        let _earlier = Array::<f64>::ones(Device::open("cpu")?, [100_000])?;
        assert_eq!(Profile::start()?.stop()?.totals.kernels.count, 0);
    }
    {
        use ndfuse::{Array, Device, profile::{Format, Profile}};
        let profile = Profile::start()?;
        let _unread = Array::<f64>::ones(Device::open("cpu")?, [100_000])?;
        let report = profile.stop()?;
        assert_eq!(report.arrays[0].bytes, 800_000);
        assert!(report.render(Format::Html).starts_with("<!doctype html>"));
    }
    Ok(())
}

fn of_runtime() -> Outcome {
    assert_eq!(ndfuse::devices()[..2], ["cpu", "ndarray"]);
    Ok(())
}

fn of_sharing() -> Outcome {
    let device = Device::from_env()?;
    let grid = Array::<f32>::zeros(device, [3, 8])?;
    let loan = grid.lend()?;
    let pitched = unsafe { Array::<f32>::from_memory(device, loan.memory(), [3, 2], Some(&[32, 4]), loan) }?;
    pitched.fill(1.0)?;
    assert_eq!(grid.slice(s![2, ..3]).to_vec()?, [1.0, 1.0, 0.0]);
    let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    let loan = a.lend()?;
    assert_eq!((loan.memory().offset, loan.memory().writable), (0, true));
    let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    let loan = a.lend()?;
    drop(a);
    assert_eq!(unsafe { loan.memory().pointer.cast::<i32>().read() }, 1);
    let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    let loan = a.lend()?;
    unsafe { loan.memory().pointer.cast::<i32>().write(9) };
    assert_eq!(a.get([0, 0])?, 9);
    let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    assert_eq!(a.transpose().into_array()?.lend()?.strides(), [4, 8]);
    let mut values = vec![1, 2, 3];
    let memory = ndfuse::sharing::Memory { pointer: values.as_mut_ptr().cast(), offset: 8, writable: true };
    let a = unsafe { Array::<i32>::from_memory(Device::open("cpu")?, memory, [3], Some(&[-4]), values) }?;
    assert_eq!(a.to_vec()?, [3, 2, 1]);
    let a = Array::from_vec(Device::open("cpu")?, [2, 2], vec![1, 2, 3, 4])?;
    let (first, second) = (a.lend()?, a.lend()?);
    assert_eq!(first.memory(), second.memory());
    assert!(!Device::open("opencl0:0")?.opencl_queue()?.is_null());
    assert!(Device::open("cpu")?.opencl_queue().is_err());
    Ok(())
}

macro_rules! fields {
    ($type:ty { $($name:ident: $field:ty),* }) => { const _: fn(&$type) = |it| { $(let _: &$field = &it.$name;)* }; };
}

fields!(Stats { allocations: u64, compilations: u64, eager_kernels: u64, fallbacks: u64, kernels: u64,
    machine_code_kernels: u64, peak_bytes: usize, transfers: u64, used_bytes: usize });
fields!(config::Config { cache_dir: Option<std::path::PathBuf>, clock_flush: bool, device: String, eager_below: usize,
    fallback: config::Fallback, fusion: bool, log: config::Log, machine_code: config::MachineCode, memory_limit:
    Option<usize>, nvidia_wheels: Vec<std::path::PathBuf>, plugin_path: Vec<std::path::PathBuf>, split_from: usize,
    threads: Option<usize>, trace: Option<std::path::PathBuf> });
fields!(profile::Amount { bytes: u64, count: u64, seconds: f64 });
fields!(profile::DeviceUse { bandwidth: Option<f64>, name: &'static str, peak_bytes: u64 });
fields!(profile::Ending { count: u64, place: profile::Place, reason: &'static str, text: String });
fields!(profile::Fallback { amount: profile::Amount, name: String, place: profile::Place, to: &'static str });
fields!(profile::Kernel { amount: profile::Amount, bandwidth_share: Option<f64>, code: String, compile_seconds: f64,
    device: &'static str, endings: Vec<profile::Ending>, kind: &'static str, on_host: bool, operations:
    Vec<profile::Operation>, shape: Vec<usize> });
fields!(profile::LargeArray { bytes: u64, count: u64, device: &'static str, dtype: &'static str, place: profile::Place,
    shape: Vec<usize> });
fields!(profile::LineUse { endings: Vec<profile::Ending>, place: profile::Place, seconds: f64, source: Option<String>,
    totals: profile::Totals });
fields!(profile::Operation { count: u64, name: String, place: profile::Place, seconds: f64 });
fields!(profile::Place { file: &'static str, line: u32 });
fields!(profile::Report { arrays: Vec<profile::LargeArray>, devices: Vec<profile::DeviceUse>, fallbacks:
    Vec<profile::Fallback>, kernels: Vec<profile::Kernel>, lines: Vec<profile::LineUse>, operations:
    Vec<profile::Operation>, peak_bytes: u64, seconds: f64, timeline: profile::Timeline, totals: profile::Totals,
    transfers: Vec<profile::Transfer>, unlisted_launches: u64 });
fields!(profile::Span { category: &'static str, count: u64, kernel: Option<usize>, place: profile::Place, seconds: f64,
    start: f64, thread: usize });
fields!(profile::Timeline { cut_at: Option<f64>, memory: Vec<(f64, u64)>, spans: Vec<profile::Span> });
fields!(profile::Totals { compilation: profile::Amount, fallbacks: profile::Amount, kernels: profile::Amount, planning:
    profile::Amount, transfers: profile::Amount });
fields!(profile::Transfer { amount: profile::Amount, place: profile::Place, to: &'static str });
fields!(sharing::Memory { offset: usize, pointer: *mut std::ffi::c_void, writable: bool });
const _: &[ErrorKind] = { use ErrorKind as E; &[E::Device, E::Index, E::Memory, E::Setting, E::Value] };
const _: &[config::Fallback] = { use config::Fallback as E; &[E::Allow, E::Error, E::Warn] };
const _: &[config::Log] = { use config::Log as E; &[E::Debug, E::Error, E::Info, E::Off, E::Warn] };
const _: &[config::MachineCode] = { use config::MachineCode as E; &[E::Always, E::Auto, E::Off] };
const _: &[profile::Format] = { use profile::Format as E; &[E::ChromeTrace, E::Html, E::Json, E::Table] };
