//! Where arrays live.

use std::fmt::{self, Formatter};

use ndfuse_core::{Runtime, Stats};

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
    /// The device that a string names: `cpu`, `ndarray`, `cuda`, `cuda<N>` or `opencl<P>:<D>`. If it is absent, the
    /// error lists those present, as does [`devices`](crate::devices).
    #[track_caller]
    pub fn open(name: &str) -> Result<Device> {
        located(runtime::open(name)).map(Device)
    }

    /// The device that `NDFUSE_DEVICE` names, or else `GPUARRAY_DEVICE`, or else `cpu`.
    #[track_caller]
    pub fn from_env() -> Result<Device> {
        located(runtime::from_environment()).map(Device)
    }

    /// The device string.
    pub fn name(self) -> &'static str {
        self.0.device()
    }

    /// Computes every array that the program still holds, and waits for the device. Reading an array needs no flush;
    /// timing does.
    #[track_caller]
    pub fn flush(self) -> Result<()> {
        record(self.0, |on| on.flush())
    }

    /// What the device has done so far in this process.
    pub fn stats(self) -> Stats {
        self.0.stats()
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
