//! The one runtime of each device.

mod name;
mod settings;
mod trace;

use std::sync::{Mutex, PoisonError};

use ndfuse_codegen::{DiskCache, Driver, Gpu, Options};
use ndfuse_core::{Error, Result, Runtime};
use ndfuse_cpu::Cpu;
use ndfuse_cuda::Cuda;
pub use ndfuse_cuda::add_package_folder;
use ndfuse_ndarray::Reference;
use ndfuse_opencl::OpenCl;

use name::Name;
use settings::{Settings, variable};

static OPENED: Mutex<Vec<(Name, &'static Runtime)>> = Mutex::new(Vec::new());

/// The device strings that can be used on this machine. It starts the GPU drivers that are installed.
pub fn devices() -> Vec<String> {
    [vec!["cpu".into(), "ndarray".into()], ndfuse_cuda::devices(), ndfuse_opencl::devices()].concat()
}

/// The runtime of the device that a string names.
pub fn open(device: &str) -> Result<&'static Runtime> {
    let refuse = |problem: String| {
        Error::Device(format!("'{}' {problem}. Present: {}", device.escape_debug(), devices().join(", ")))
    };
    let name = Name::parse(device).map_err(refuse)?;
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    find_or_start(&mut opened, name).map_err(|error| match error {
        Error::Device(cause) => refuse(format!("is not present: {cause}")),
        other => other,
    })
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
    let opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    opened.iter().filter(|(name, _)| *name != Name::FirstCuda).map(|&(_, runtime)| runtime).collect()
}

fn find_or_start(opened: &mut Vec<(Name, &'static Runtime)>, name: Name) -> Result<&'static Runtime> {
    if let Some(&(_, runtime)) = opened.iter().find(|(known, _)| *known == name) {
        return Ok(runtime);
    }
    let settings = Settings::from_environment()?;
    let runtime = match name {
        Name::Cpu => settings.apply(Runtime::new(Box::new(Cpu::new(settings.cpu))), "the host's processor"),
        Name::Ndarray => settings.apply(Runtime::new(Box::new(Reference)), "the reference backend"),
        Name::Cuda(index) => start_gpu(Cuda::open(index)?, &settings),
        Name::OpenCl { platform, index } => start_gpu(OpenCl::open(platform, index)?, &settings),
        Name::FirstCuda => {
            // If none starts, the first one's error stands for all.
            let first = find_or_start(opened, Name::Cuda(0));
            let mut others = 1..ndfuse_cuda::device_count()?;
            first
                .or_else(|error| others.find_map(|index| find_or_start(opened, Name::Cuda(index)).ok()).ok_or(error))?
        }
    };
    if name != Name::FirstCuda {
        trace::attach(runtime)?;
    }
    opened.push((name, runtime));
    Ok(runtime)
}

fn start_gpu(driver: impl Driver, settings: &Settings) -> &'static Runtime {
    let product = driver.device().product.clone();
    let gpu = Gpu::new(driver, Options { tuning: None, disk_cache: DiskCache::from_environment() });
    settings.apply(Runtime::with_host(Box::new(gpu), Box::new(Cpu::new(settings.cpu))), &product)
}
