//! What can go wrong, and at which line of the user's program.

use std::fmt::{self, Display, Formatter};
use std::panic::Location;

use ndfuse_core::{Error as Cause, Recorder, Runtime};

/// The result of anything that can fail in ndfuse.
///
/// ```
/// # use ndfuse::{Array, Device, Result};
/// fn total(device: Device) -> Result<f32> {
///     Array::<f32>::ones(device, [3])?.sum(..).item()
/// }
/// assert_eq!(total(Device::from_env()?)?, 3.0);
/// # Ok::<(), ndfuse::Error>(())
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation. It displays as the cause, then the file and line that asked for the operation.
///
/// ```
/// use ndfuse::{Array, Device, ErrorKind};
///
/// let a = Array::<f32>::ones(Device::open("cpu")?, [2, 3])?;
/// let error = (&a + a.transpose()).sqrt().to_vec().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Value);
/// assert!(error.to_string().starts_with("operands could not be broadcast together with shapes (2,3) (3,2)"));
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone)]
pub struct Error {
    cause: Box<Cause>,
    file: &'static str,
    line: u32,
}

/// The kinds of [`Error`].
///
/// ```
/// # use ndfuse::{Array, Device, ErrorKind};
/// let a = Array::<f32>::ones(Device::from_env()?, [2])?;
/// assert_eq!(a.get([2]).unwrap_err().kind(), ErrorKind::Index);
/// # Ok::<(), ndfuse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not fit together, or another argument with a bad value.
    Value,
    /// An index or an axis outside an array.
    Index,
    /// An allocation that cannot be met.
    Memory,
    /// A device that is misnamed, absent or failing, or arrays on different devices.
    Device,
    /// A setting that is unknown, has a bad value, or can no longer change.
    Setting,
}

impl Error {
    /// A failure of work that ran late keeps the line that recorded the work. Any other gets the caller's.
    #[track_caller]
    pub(crate) fn new(cause: Cause) -> Error {
        match cause {
            Cause::Deferred { cause, file, line } => Error { cause, file, line },
            cause => Error { cause: Box::new(cause), file: Location::caller().file(), line: Location::caller().line() },
        }
    }

    /// The form in which the runtime keeps it for later.
    pub(crate) fn deferred(self) -> Cause {
        Cause::Deferred { cause: self.cause, file: self.file, line: self.line }
    }

    /// What kind of thing went wrong.
    ///
    /// ```
    /// # use ndfuse::{Device, ErrorKind};
    /// assert_eq!(Device::open("abacus").unwrap_err().kind(), ErrorKind::Device);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        match *self.cause {
            Cause::Index(_) | Cause::Axis { .. } => ErrorKind::Index,
            Cause::Memory(_) => ErrorKind::Memory,
            Cause::Device(_) => ErrorKind::Device,
            Cause::Setting(_) => ErrorKind::Setting,
            _ => ErrorKind::Value,
        }
    }

    /// The source file that asked for the operation.
    ///
    /// ```
    /// # use ndfuse::Device;
    /// let error = Device::open("abacus").unwrap_err();
    /// assert_eq!(error.file(), file!());
    /// ```
    pub fn file(&self) -> &str {
        self.file
    }

    /// The line that asked for the operation, which may be long before the one that received the error.
    ///
    /// ```
    /// # use ndfuse::Device;
    /// let (error, here) = (Device::open("abacus").unwrap_err(), line!());
    /// assert_eq!(error.line(), here);
    /// ```
    pub fn line(&self) -> u32 {
        self.line
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, at {}:{}", self.cause, self.file, self.line)
    }
}

/// `main` and `unwrap` show errors this way, so it reads as well as `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} error: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// Gives an error the user's line. `map_err(Error::new)` would not: a function passed as a value loses its caller.
#[track_caller]
pub(crate) fn located<T>(result: ndfuse_core::Result<T>) -> Result<T> {
    match result {
        Ok(value) => Ok(value),
        Err(cause) => Err(Error::new(cause)),
    }
}

/// Does work on a runtime in the name of the user's line.
#[track_caller]
pub(crate) fn record<T>(
    runtime: &'static Runtime,
    work: impl FnOnce(Recorder<'_>) -> ndfuse_core::Result<T>,
) -> Result<T> {
    located(work(runtime.recorder(&Location::caller())))
}
