//! Device strings, and the one runtime of each device.

use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::Backend;
use ndfuse_core::{Error, Result, Runtime};
use ndfuse_cpu::{Cpu, MachineCode, Options};
use ndfuse_ndarray::Reference;

const MOST_THREADS: usize = 1024;

static OPENED: Mutex<Vec<&'static Runtime>> = Mutex::new(Vec::new());

/// The device strings that can be used on this machine.
pub fn devices() -> Vec<String> {
    vec!["cpu".into(), "ndarray".into()]
}

/// The runtime of the device that a string names.
pub fn open(device: &str) -> Result<&'static Runtime> {
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(runtime) = opened.iter().find(|runtime| runtime.device() == device) {
        return Ok(runtime);
    }
    let eager_below = setting("NDFUSE_EAGER_BELOW", "a number of elements", |text| usize::from_str(text).ok())?;
    let runtime = Runtime::new(backend(device)?);
    eager_below.inspect(|&elements| runtime.set_eager_below(elements));
    opened.push(runtime);
    Ok(runtime)
}

/// The runtime that `NDFUSE_DEVICE` names, or else `GPUARRAY_DEVICE`, or else `cpu`.
pub fn from_environment() -> Result<&'static Runtime> {
    let mut named = ["NDFUSE_DEVICE", "GPUARRAY_DEVICE"].into_iter().filter_map(|name| Some((name, variable(name)?)));
    let Some((name, device)) = named.next() else { return open("cpu") };
    open(&device).map_err(|error| match error {
        Error::Device(message) => Error::Device(format!("{name}: {message}")),
        other => other,
    })
}

/// The runtimes that have been opened.
pub fn opened() -> Vec<&'static Runtime> {
    OPENED.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn backend(device: &str) -> Result<Box<dyn Backend>> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_cuda = device.strip_prefix("cuda").is_some_and(|index| index.is_empty() || is_number(index));
    let indices = device.strip_prefix("opencl").and_then(|indices| indices.split_once(':'));
    let is_opencl = indices.is_some_and(|(platform, index)| is_number(platform) && is_number(index));
    let problem = match device {
        "cpu" => return Ok(Box::new(Cpu::new(cpu_options()?))),
        "ndarray" => return Ok(Box::new(Reference)),
        _ if is_cuda || is_opencl => "is not present: this build has no backend for it",
        _ => "is not a device string: the forms are cpu, ndarray, cuda, cuda<N> and opencl<P>:<D>",
    };
    Err(Error::Device(format!("'{}' {problem}. Present: {}", device.escape_debug(), devices().join(", "))))
}

fn cpu_options() -> Result<Options> {
    let count = |text: &str| text.parse().ok().filter(|&count| usize::from(count) <= MOST_THREADS);
    let threads = setting("NDFUSE_THREADS", &format!("a number from 1 to {MOST_THREADS}"), count)?;
    let machine_code = setting("NDFUSE_MACHINE_CODE", "auto, off or always", |text| match text {
        "auto" => Some(MachineCode::Auto),
        "off" => Some(MachineCode::Off),
        "always" => Some(MachineCode::Always),
        _ => None,
    })?;
    Ok(Options { threads, machine_code: machine_code.unwrap_or_default() })
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

fn setting<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let refuse = |text: &str| Error::Setting(format!("{name} must be {expected}, not '{}'", text.escape_debug()));
    variable(name).map(|text| parse(&text).ok_or_else(|| refuse(&text))).transpose()
}
