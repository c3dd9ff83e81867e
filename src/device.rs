//! Where arrays live.

use std::fmt::{self, Formatter};

use ndfuse_core::{Runtime, Stats};

use crate::config::Pool;
use crate::error::{Result, located, record};
use crate::runtime;

/// A device that holds arrays and runs their operations. Opening the same one twice gives equal handles.
///
/// ```
/// use ndfuse::{Array, Device};
///
/// let (cpu, reference) = (Device::open("cpu")?, Device::open("ndarray")?);
/// let a = Array::arange(cpu, 0, 4, 1)?;
/// let b = a.to_device(reference).into_array()?;
/// assert_eq!((b.device(), b.to_vec()?), (reference, vec![0, 1, 2, 3]));
/// assert!((&a + &b).into_array().is_err());
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Runtime);

impl Device {
    /// The device that a string names: `cpu`, `ndarray`, `cuda`, `cuda<N>`, `opencl<P>:<D>` or a plugin's name. If it
    /// is absent, the error lists those present, as does [`devices`](crate::devices).
    ///
    /// ```
    /// # use ndfuse::Device;
    /// assert_eq!(Device::open("cpu")?.name(), "cpu");
    /// assert!(Device::open("abacus").unwrap_err().to_string().contains("Present: cpu"));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn open(name: &str) -> Result<Device> {
        located(runtime::open(name)).map(Device)
    }

    /// The device that the [setting](crate::config) `device` names, as `NDFUSE_DEVICE` does. By default it is `cpu`.
    ///
    /// ```
    /// # use ndfuse::Device;
    /// let device = Device::from_env()?;
    /// assert_eq!(device, Device::open(device.name())?);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn from_env() -> Result<Device> {
        located(runtime::from_environment()).map(Device)
    }

    /// The device string.
    ///
    /// ```
    /// # use ndfuse::Device;
    /// assert_eq!(Device::open("ndarray")?.name(), "ndarray");
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn name(self) -> &'static str {
        self.0.device()
    }

    /// Computes every array that the program still holds, and waits for the device. Reading an array needs no flush;
    /// timing does.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let device = Device::open("cpu")?;
    /// let ones = Array::<f64>::ones(device, [100_000])?;
    /// device.flush()?;
    /// assert!(device.stats().used_bytes >= 8 * ones.size());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn flush(self) -> Result<()> {
        record(self.0, |on| on.flush())
    }

    /// What the device has done so far in this process.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let device = Device::open("cpu")?;
    /// let x = Array::from_vec(device, [100_000], vec![0.5; 100_000])?;
    /// let before = device.stats().kernels;
    /// assert_eq!((&x * &x + 0.75).max(..).item()?, 1.0);
    /// assert_eq!(device.stats().kernels - before, 1);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn stats(self) -> Stats {
        self.0.stats()
    }

    /// The pool of the device's memory.
    ///
    /// ```
    /// # use ndfuse::Device;
    /// let pool = Device::open("cpu")?.pool();
    /// assert!(pool.used_bytes() <= pool.total_bytes());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn pool(self) -> Pool {
        Pool(self)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Device").field(&self.name()).finish()
    }
}
