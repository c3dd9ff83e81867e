//! What can go wrong.

use std::any::Any;

use crate::bytecode::Origin;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from recording or running an operation. The messages follow NumPy's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Shapes that do not fit together, or another argument with a bad value.
    #[error("{0}")]
    Value(String),
    /// An index outside an array.
    #[error("{0}")]
    Index(String),
    #[error("axis {axis} is out of bounds for array of dimension {ndim}")]
    Axis { axis: isize, ndim: usize },
    /// An operation that is not defined on these types, or a cast that is not allowed.
    #[error("{0}")]
    Type(String),
    /// An integer that the array's type cannot hold.
    #[error("{0}")]
    Overflow(String),
    /// An allocation that cannot be met.
    #[error("{0}")]
    Memory(String),
    /// A device that is misnamed, absent or failing, or arrays on different devices.
    #[error("{0}")]
    Device(String),
    /// A setting with a bad value.
    #[error("{0}")]
    Setting(String),
    /// The caller asked a flush to stop. What that had not done is still queued.
    #[error("the work was interrupted")]
    Interrupted,
    /// An array has no value because the operation recorded at this line failed when it ran.
    #[error("{cause} (for the operation at {file}:{line})")]
    Deferred { cause: Box<Error>, file: &'static str, line: u32 },
}

impl Error {
    /// The error behind a deferred one; any other is its own.
    pub fn cause(&self) -> &Error {
        match self {
            Error::Deferred { cause, .. } => cause,
            other => other,
        }
    }

    pub(crate) fn at(self, origin: &Origin) -> Error {
        match self {
            Error::Deferred { .. } => self,
            cause => Error::Deferred { cause: Box::new(cause), file: origin.file, line: origin.line },
        }
    }
}

/// The message of a caught panic.
#[doc(hidden)]
pub fn panic_text(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// A shape as NumPy prints it in errors: `(3,)`, `(2,3)`.
pub(crate) fn show<T: ToString>(shape: &[T]) -> String {
    let extents: Vec<String> = shape.iter().map(T::to_string).collect();
    format!("({}{})", extents.join(","), if shape.len() == 1 { "," } else { "" })
}
