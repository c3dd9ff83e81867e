//! The memory that a device keeps.

use crate::Device;

/// A device's memory: what arrays hold, and freed blocks that wait to be reused. Blocks that have lain idle for about
/// two seconds are given back. On a GPU the figures and the limit are of its own memory, not of copies on the host.
///
/// ```
/// # use ndfuse::{Array, Device};
/// let device = Device::open("cpu")?;
/// let ones = Array::<f64>::ones(device, [1 << 16])?;
/// device.flush()?;
/// assert_eq!(device.pool().used_bytes(), 8 * ones.size());
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool(pub(crate) Device);

impl Pool {
    /// The bytes that arrays hold. An array that has not been computed yet holds none.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let device = Device::open("cpu")?;
    /// let _pending = Array::<f64>::ones(device, [1 << 20])?;
    /// assert_eq!(device.pool().used_bytes(), 0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn used_bytes(self) -> usize {
        self.0.0.used_bytes()
    }

    /// The bytes that arrays hold, and the idle ones.
    ///
    /// ```
    /// # let pool = ndfuse::Device::open("cpu")?.pool();
    /// let idle = pool.total_bytes() - pool.used_bytes();
    /// # assert_eq!(idle, 0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn total_bytes(self) -> usize {
        self.0.0.total_bytes()
    }

    /// Gives the idle blocks back now.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let device = Device::open("cpu")?;
    /// Array::<f64>::ones(device, [1 << 16])?.to_vec()?;
    /// device.pool().free_all_blocks();
    /// assert_eq!(device.pool().total_bytes(), 0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn free_all_blocks(self) {
        self.0.0.free_idle_memory();
    }

    /// The most that [`Pool::total_bytes`] may grow to. It starts as the setting `memory_limit`.
    ///
    /// ```
    /// ndfuse::config::set("memory_limit", "1MB")?;
    /// assert_eq!(ndfuse::Device::open("cpu")?.pool().limit(), Some(1_000_000));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn limit(self) -> Option<usize> {
        self.0.0.memory_limit()
    }

    /// Sets the limit of this device alone. `None` or 0 lifts it. Arrays that exist already are kept.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, ErrorKind};
    /// let device = Device::open("cpu")?;
    /// device.pool().set_limit(Some(1 << 20));
    /// assert_eq!(Array::<f64>::ones(device, [1 << 20])?.get([0]).unwrap_err().kind(), ErrorKind::Memory);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    pub fn set_limit(self, bytes: Option<usize>) {
        self.0.0.set_memory_limit(bytes.filter(|&bytes| bytes > 0));
    }
}
