//! OpenCL's status codes as ndfuse's errors.

use ndfuse_core::{Error, Result};
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};

pub(crate) trait Explain<T> {
    /// Says what was being done, as in "read from the device".
    fn trying_to(self, action: &str) -> Result<T>;
}

impl<T> Explain<T> for opencl3::Result<T> {
    fn trying_to(self, action: &str) -> Result<T> {
        self.map_err(|error @ ClError(code)| match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => {
                Error::Memory(format!("OpenCL has too little memory to {action}: {error}"))
            }
            _ => Error::Device(format!("OpenCL failed to {action}: {error} ({code})")),
        })
    }
}
