//! Finds the devices, and says why one cannot be used.

use std::sync::OnceLock;

use ndfuse_codegen::Process;
use ndfuse_core::{Error, Result};
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use crate::error::Explain;

const OLDEST_VERSION: (u32, u32) = (1, 2);

/// The device strings of the OpenCL devices that can be used.
pub fn devices() -> Vec<String> {
    let platforms = platforms().unwrap_or_default();
    let all = platforms.iter().enumerate().flat_map(|(number, platform)| {
        devices_of(platform).into_iter().enumerate().map(move |(index, device)| (number, index, device))
    });
    all.filter(|(.., device)| check(device).is_ok())
        .map(|(platform, index, _)| device_string(platform, index))
        .collect()
}

pub(crate) fn device_string(platform: usize, index: usize) -> String {
    format!("opencl{platform}:{index}")
}

pub(crate) fn find(platform: usize, index: usize) -> Result<(Platform, Device)> {
    let out_of_range = |what: String, count: usize| Error::Device(format!("{what} is out of range: found {count}"));
    let platforms = platforms()?;
    let found =
        *platforms.get(platform).ok_or_else(|| out_of_range(format!("OpenCL platform {platform}"), platforms.len()))?;
    let devices = devices_of(&found);
    let what = || format!("device {index} of OpenCL platform {platform} ({})", found.name().unwrap_or_default());
    let device = *devices.get(index).ok_or_else(|| out_of_range(what(), devices.len()))?;
    check(&device).map(|()| (found, device))
}

fn platforms() -> Result<Vec<Platform>> {
    static STARTER: OnceLock<Process> = OnceLock::new();
    STARTER.get_or_init(Process::current).check()?;
    let missing = |cause: &str| Err(Error::Device(format!("no OpenCL driver is installed: {cause}")));
    match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => missing("the OpenCL library could not be loaded"),
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => missing("the OpenCL library finds no platform"),
        outcome => outcome.trying_to("list its platforms"),
    }
}

/// A platform whose hardware is absent answers with an error, and so has no devices.
fn devices_of(platform: &Platform) -> Vec<Device> {
    platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().into_iter().map(Device::new).collect()
}

fn check(device: &Device) -> Result<()> {
    let describe = |text: opencl3::Result<String>| text.trying_to("describe a device");
    let (product, version) = (describe(device.name())?, describe(device.version())?);
    let problem = if parse_version(&version).is_none_or(|version| version < OLDEST_VERSION) {
        let (major, minor) = OLDEST_VERSION;
        format!("has a driver that is too old: it offers {version}, and OpenCL {major}.{minor} is needed")
    } else if !has_extension(device, "cl_khr_fp64") {
        "has no float64 (cl_khr_fp64), which is NumPy's default type".into()
    } else {
        return Ok(());
    };
    Err(Error::Device(format!("{product} {problem}")))
}

pub(crate) fn has_extension(device: &Device, name: &str) -> bool {
    device.extensions().is_ok_and(|extensions| extensions.split_whitespace().any(|extension| extension == name))
}

/// The numbers in `OpenCL <major>.<minor> <anything>`.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}
