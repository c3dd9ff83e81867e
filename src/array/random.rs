//! Arrays of random numbers.

use std::sync::atomic::{AtomicU64, Ordering};

use ndfuse_core::bytecode::{Distribution, Draw};

use super::Expr;
use super::operand::{Operand, Value};
use crate::Device;
use crate::element::{Bits, Element, Float, Precise};
use crate::error::{Result, record};

/// A seeded source of random arrays, which are made on a device from the counter-based generator Philox.
///
/// An array depends on the seed and on how many were asked for before it, and not on the device. A parameter is a
/// scalar, which is an error if it is out of range, or an array that is broadcast to the shape, whose elements that
/// are out of range give NaN, or 0 in an array of integers. The numbers are not fit for cryptography.
///
/// ```
/// # use ndfuse::{Device, Random};
/// let random = Random::new(Device::from_env()?, 7);
/// let [x, y] = [(); 2].map(|()| random.uniform([100_000], -1.0f64, 1.0));
/// let inside = (x.square() + y.square()).less(1.0).cast::<f64>().mean(..).item()?;
/// assert!((4.0 * inside - std::f64::consts::PI).abs() < 0.03);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Debug)]
pub struct Random {
    device: Device,
    seed: u64,
    calls: AtomicU64,
}

impl Random {
    /// A source whose arrays are on this device.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let roll = |device| Random::new(device, 7).integers([20], 1, 6).to_vec();
    /// assert_eq!(roll(Device::open("cpu")?)?, roll(Device::open("ndarray")?)?);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn new(device: Device, seed: u64) -> Random {
        Random { device, seed, calls: AtomicU64::new(0) }
    }

    /// Floats spread evenly from `low` to `high`.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.uniform([10_000], 2.0, 4.0).mean(..).item()?;
    /// assert!((mean - 3.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn uniform<T: Float + Precise>(
        &self,
        shape: impl AsRef<[usize]>,
        low: impl Operand<T>,
        high: impl Operand<T>,
    ) -> Expr<T> {
        self.draw(Distribution::Uniform, shape.as_ref(), [low.into_value(), high.into_value()])
    }

    /// Integers or bools from `low` to `high`, **both included**, each as likely as another.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let dice = random.integers([1000], 1, 6).into_array()?;
    /// assert_eq!((dice.min(..).item()?, dice.max(..).item()?), (1, 6));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn integers<T: Bits>(
        &self,
        shape: impl AsRef<[usize]>,
        low: impl Operand<T>,
        high: impl Operand<T>,
    ) -> Expr<T> {
        self.draw(Distribution::Integers, shape.as_ref(), [low.into_value(), high.into_value()])
    }

    /// The normal distribution, with `deviation >= 0`.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let deviation = random.normal([10_000], 5.0f64, 2.0).std(.., 0).item()?;
    /// assert!((deviation - 2.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn normal<T: Float + Precise>(
        &self,
        shape: impl AsRef<[usize]>,
        mean: impl Operand<T>,
        deviation: impl Operand<T>,
    ) -> Expr<T> {
        self.draw(Distribution::Normal, shape.as_ref(), [mean.into_value(), deviation.into_value()])
    }

    /// Numbers whose logarithms are [`normal`](Self::normal) with these parameters.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.lognormal([10_000], 3.0, 0.5).log().mean(..).item()?;
    /// assert!((mean - 3.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn lognormal<T: Float + Precise>(
        &self,
        shape: impl AsRef<[usize]>,
        mean: impl Operand<T>,
        deviation: impl Operand<T>,
    ) -> Expr<T> {
        self.draw(Distribution::Lognormal, shape.as_ref(), [mean.into_value(), deviation.into_value()])
    }

    /// The exponential distribution, whose mean is `scale >= 0`.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.exponential([10_000], 2.0).mean(..).item()?;
    /// assert!((mean - 2.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn exponential<T: Float + Precise>(&self, shape: impl AsRef<[usize]>, scale: impl Operand<T>) -> Expr<T> {
        self.draw(Distribution::Exponential, shape.as_ref(), [scale.into_value()])
    }

    /// The gamma distribution, with the shape parameter `k >= 0` and `scale >= 0`.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.gamma([10_000], 6.0, 0.5).mean(..).item()?;
    /// assert!((mean - 3.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn gamma<T: Float + Precise>(
        &self,
        shape: impl AsRef<[usize]>,
        k: impl Operand<T>,
        scale: impl Operand<T>,
    ) -> Expr<T> {
        self.draw(Distribution::Gamma, shape.as_ref(), [k.into_value(), scale.into_value()])
    }

    /// The beta distribution, with `a > 0` and `b > 0`.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.beta([10_000], 1.0, 3.0).mean(..).item()?;
    /// assert!((mean - 0.25).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn beta<T: Float + Precise>(
        &self,
        shape: impl AsRef<[usize]>,
        a: impl Operand<T>,
        b: impl Operand<T>,
    ) -> Expr<T> {
        self.draw(Distribution::Beta, shape.as_ref(), [a.into_value(), b.into_value()])
    }

    /// The successes in up to 2⁵² trials, each with this chance.
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.binomial([10_000], 10, 0.3).cast::<f64>().mean(..).item()?;
    /// assert!((mean - 3.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn binomial(
        &self,
        shape: impl AsRef<[usize]>,
        trials: impl Operand<i64>,
        chance: impl Operand<f64>,
    ) -> Expr<i64> {
        self.draw(Distribution::Binomial, shape.as_ref(), [trials.into_value(), chance.into_value()])
    }

    /// The Poisson distribution, with a mean of up to 2⁵².
    ///
    /// ```
    /// # use ndfuse::{Device, Random};
    /// let random = Random::new(Device::from_env()?, 7);
    /// let mean: f64 = random.poisson([10_000], 4.0).cast::<f64>().mean(..).item()?;
    /// assert!((mean - 4.0).abs() < 0.1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn poisson(&self, shape: impl AsRef<[usize]>, mean: impl Operand<f64>) -> Expr<i64> {
        self.draw(Distribution::Poisson, shape.as_ref(), [mean.into_value()])
    }

    #[track_caller]
    fn draw<T: Element, const N: usize>(
        &self,
        distribution: Distribution,
        shape: &[usize],
        parameters: [Result<Value>; N],
    ) -> Expr<T> {
        let draw = Draw { key: self.seed, call: self.calls.fetch_add(1, Ordering::Relaxed) };
        match parameters.into_iter().collect::<Result<Vec<Value>>>() {
            Ok(parameters) => {
                let inputs: Vec<_> = parameters.iter().map(Value::input).collect();
                Expr::new(record(self.device.0, |on| on.random(distribution, draw, T::DTYPE, shape, &inputs)))
            }
            Err(error) => Expr(Err(error)),
        }
    }
}
