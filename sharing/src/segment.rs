//! Segments of shared memory, with the errors that a program gets for them.

use std::io::{self, ErrorKind};

use ndfuse_core::{Error, Result};
pub use ndfuse_os::shared::{Address, Segment};

fn failure(action: &str, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::OutOfMemory | ErrorKind::FileTooLarge => {
            Error::Memory(format!("cannot {action}: /dev/shm has too little room ({error})"))
        }
        _ => Error::Device(format!("cannot {action}: {error}")),
    }
}

/// The error for a handle that leads nowhere.
pub fn stale() -> Error {
    Error::Value("this handle is stale: the process that made it has ended, or no longer holds the array".into())
}

/// A new segment of zeros, which only this user can open.
pub fn create(bytes: usize) -> Result<Segment> {
    Segment::create(bytes).map_err(|error| failure(&format!("allocate {bytes} bytes of shared memory"), error))
}

pub fn open(address: Address) -> Result<Segment> {
    Segment::open(address).map_err(|error| match error.kind() {
        ErrorKind::NotFound => stale(),
        _ => failure(&format!("open the shared memory of process {}, which may have ended", address.process), error),
    })
}
