//! Where the time goes. A [`Profile`] times what runs, and [`Array::explain`](crate::Array::explain) shows what would.

pub(crate) mod explain;

pub use ndfuse_profile::{
    Amount, DeviceUse, Ending, Fallback, Format, Kernel, LargeArray, LineUse, Operation, Place, Report, Span, Timeline,
    Totals, Transfer,
};
use ndfuse_profile::{Cause, Session};

#[doc(hidden)]
pub use explain::explain_view;

use crate::error::{Result, record};
use crate::runtime;

/// A profile of all threads and devices, which runs until it is stopped or dropped. Several may run at once.
///
/// ```
/// use ndfuse::profile::Profile;
/// use ndfuse::{Array, Device};
///
/// let x = Array::<f64>::ones(Device::open("cpu")?, [100_000])?;
/// let profile = Profile::start()?;
/// let (total, here) = ((&x * &x + 1.0).sum(..).item()?, line!());
/// let report = profile.stop()?;
/// println!("{report}");
///
/// let ending = &report.kernels[0].endings[0];
/// assert_eq!((total, ending.reason, ending.place.line), (200_000.0, "read", here));
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[must_use = "a profile ends when it is dropped"]
pub struct Profile(Session);

impl Profile {
    /// Flushes every device, so that earlier work is left out, and starts.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, profile::Profile};
    /// let _earlier = Array::<f64>::ones(Device::open("cpu")?, [100_000])?;
    /// assert_eq!(Profile::start()?.stop()?.totals.kernels.count, 0);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn start() -> Result<Profile> {
        flush_all().map(|()| Profile(Session::start()))
    }

    /// Flushes every device, so that all the work is counted, and reports. The report has the text of the source files
    /// that can be found from the working folder.
    ///
    /// ```
    /// # use ndfuse::{Array, Device, profile::{Format, Profile}};
    /// let profile = Profile::start()?;
    /// let _unread = Array::<f64>::ones(Device::open("cpu")?, [100_000])?;
    /// let report = profile.stop()?;
    /// assert_eq!(report.arrays[0].bytes, 800_000);
    /// assert!(report.render(Format::Html).starts_with("<!doctype html>"));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn stop(self) -> Result<Report> {
        flush_all().map(|()| self.0.stop().with_sources(|_| None))
    }
}

#[track_caller]
fn flush_all() -> Result<()> {
    let _blame = Cause::Profile.blame();
    for runtime in runtime::opened() {
        record(runtime, |on| on.flush())?;
    }
    Ok(())
}
