//! Starts NVIDIA's driver, and turns its status codes into errors.

use std::sync::OnceLock;

use ndfuse_codegen::Process;
use ndfuse_core::{Error, Result};
use ndfuse_os::library::{Binding, Library};

use crate::sys::{self, CUresult};

const OLDEST_MAJOR: i32 = 12;

/// Proof that the driver has started in this process, and has all the functions.
#[derive(Clone, Copy)]
pub(crate) struct Started {
    /// The newest CUDA that it runs, as `1000 * major + 10 * minor`.
    pub version: i32,
    pub device_count: usize,
}

/// The device strings of the GPUs that NVIDIA's driver sees.
pub fn devices() -> Vec<String> {
    (0..device_count().unwrap_or(0)).map(device_string).collect()
}

/// How many GPUs NVIDIA's driver sees, or why it does not start.
pub fn device_count() -> Result<usize> {
    start().map(|started| started.device_count)
}

pub(crate) fn device_string(index: usize) -> String {
    format!("cuda{index}")
}

pub(crate) fn start() -> Result<Started> {
    static OUTCOME: OnceLock<(Process, Result<Started>)> = OnceLock::new();
    let (starter, outcome) = OUTCOME.get_or_init(|| (Process::current(), load()));
    outcome.clone().and_then(|started| starter.check().map(|()| started))
}

fn load() -> Result<Started> {
    if !cfg!(target_os = "linux") {
        return Err(Error::Device("ndfuse uses CUDA only on Linux; OpenCL can reach the same GPU".into()));
    }
    // SAFETY: loading the driver's library runs only its static initialisers.
    let library = unsafe { Library::open(sys::LIBRARY, Binding::Lazy) }
        .map_err(|_| Error::Device(format!("no NVIDIA driver is installed: {} could not be loaded", sys::LIBRARY)))?;
    let too_old = |why: String| {
        Error::Device(format!("the NVIDIA driver is too old: {why}, and CUDA {OLDEST_MAJOR}.0 is needed"))
    };
    // SAFETY: the library has the driver's name.
    unsafe { sys::bind(Box::leak(Box::new(library))) }.map_err(|name| too_old(format!("it lacks {name}")))?;

    let (mut version, mut count) = (0, 0);
    // SAFETY: the function exists, writes one integer, and may be called before `cuInit`.
    check(unsafe { sys::cuDriverGetVersion(&mut version) }, "tell its version")?;
    if version / 1000 < OLDEST_MAJOR {
        return Err(too_old(format!("it offers CUDA {}.{}", version / 1000, version % 1000 / 10)));
    }
    // SAFETY: the function exists, and its flags must be 0.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_ERROR_NO_DEVICE => return Err(Error::Device("the NVIDIA driver finds no GPU".into())),
        status => check(status, "start")?,
    }
    // SAFETY: the driver has started, and the function writes one integer.
    check(unsafe { sys::cuDeviceGetCount(&mut count) }, "count its devices")?;
    Ok(Started { version, device_count: usize::try_from(count).unwrap_or(0) })
}

/// The `action` says what was being done, as in "read from the device".
pub(crate) fn check(status: CUresult, action: &str) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            Err(Error::Memory(format!("the GPU is out of memory: CUDA cannot {action}")))
        }
        _ => Err(Error::Device(format!("CUDA failed to {action}: {status:?}"))),
    }
}
