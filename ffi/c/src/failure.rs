//! Status codes, and the message of each thread's latest failure.

use std::cell::Cell;
use std::ffi::c_char;

use ndfuse_core::Error;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Ok = 0,
    Handle = 1,
    Value = 2,
    Index = 3,
    Type = 4,
    Overflow = 5,
    Memory = 6,
    Device = 7,
    Setting = 8,
    Version = 9,
    Internal = 10,
}

/// Boxed, so that a result is small on the path without one.
#[derive(Debug)]
pub struct Failure(Box<(Status, String)>);

/// A longer message is cut.
const MESSAGE_BYTES: usize = 2048;

thread_local! {
    // It has no destructor, so it still works in `atexit` handlers and the destructors of C++ statics.
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

impl Failure {
    #[cold]
    pub fn new(status: Status, message: impl Into<String>) -> Failure {
        Failure(Box::new((status, message.into())))
    }

    #[cold]
    pub fn value(message: impl Into<String>) -> Failure {
        Failure::new(Status::Value, message)
    }

    /// Makes this the thread's latest failure.
    #[cold]
    pub fn report(self, function: &str) -> Status {
        let (status, cause) = *self.0;
        let text = format!("{function}: {cause}").replace('\0', "\\0");
        let end = (0..MESSAGE_BYTES).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
        let mut message = [0; MESSAGE_BYTES];
        message[..end].copy_from_slice(&text.as_bytes()[..end]);
        MESSAGE.set(message);
        status
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Failure {
        let status = match error.cause() {
            Error::Index(_) | Error::Axis { .. } => Status::Index,
            Error::Type(_) => Status::Type,
            Error::Overflow(_) => Status::Overflow,
            Error::Memory(_) => Status::Memory,
            Error::Device(_) => Status::Device,
            Error::Setting(_) => Status::Setting,
            _ => Status::Value,
        };
        let message = match error {
            Error::Deferred { cause, file, .. } => format!("{cause} (for an operation recorded by {file})"),
            Error::Overflow(message) => message.replace("Python integer", "integer"),
            other => other.to_string(),
        };
        Failure::new(status, message)
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn ndf_last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast())
}
