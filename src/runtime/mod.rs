//! The one runtime of each device.

#[cfg(feature = "mpi")]
pub mod mpi;
mod name;
#[cfg(feature = "plugin")]
mod plugins;
mod settings;
mod trace;

use std::sync::{Mutex, PoisonError};

use ndfuse_core::{Error, Result, Runtime};
#[cfg(feature = "cpu")]
use ndfuse_cpu::Cpu;
#[cfg(feature = "cuda")]
pub use ndfuse_cuda::add_package_folder;

use name::Name;
use settings::{Settings, variable};

static OPENED: Mutex<Vec<(Name, &'static Runtime)>> = Mutex::new(Vec::new());

/// The device strings of this machine and this build. It starts the GPU drivers that are installed. Plugins are listed
/// by the names of their files, and none is loaded.
///
/// ```
/// assert_eq!(ndfuse::devices()[..2], ["cpu", "ndarray"]);
/// ```
pub fn devices() -> Vec<String> {
    let kinds: [Vec<String>; _] = [
        #[cfg(feature = "cpu")]
        vec!["cpu".into()],
        #[cfg(feature = "ndarray")]
        vec!["ndarray".into()],
        #[cfg(feature = "cuda")]
        ndfuse_cuda::devices(),
        #[cfg(feature = "opencl")]
        ndfuse_opencl::devices(),
        #[cfg(feature = "plugin")]
        plugins::installed().into_keys().collect(),
    ];
    kinds.concat()
}

/// The runtime of the device that a string names.
pub fn open(device: &str) -> Result<&'static Runtime> {
    let refuse = |problem: String| {
        let present: Vec<String> = devices().into_iter().filter(|other| other != device).collect();
        let present = if present.is_empty() { "none".into() } else { present.join(", ") };
        Error::Device(format!("'{}' {problem}. Present: {present}", device.escape_debug()))
    };
    let name = Name::parse(device).map_err(refuse)?;
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    find_or_start(&mut opened, &name).map_err(|error| match (error, &name) {
        // A word that names no plugin is most often a slip of the pen.
        (Error::Device(cause), Name::Plugin { name, .. }) if !devices().contains(name) => {
            refuse(format!("is not a device string: {}, but {cause}", name::FORMS))
        }
        (Error::Device(cause), Name::Plugin { .. }) => refuse(format!("does not start: {cause}")),
        (Error::Device(cause), _) => refuse(format!("is not present: {cause}")),
        (other, _) => other,
    })
}

/// The string of the device that [`from_environment`] opens.
pub fn default_device() -> Result<String> {
    Ok(["NDFUSE_DEVICE", "GPUARRAY_DEVICE"].into_iter().find_map(variable).unwrap_or("cpu".into()))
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

fn find_or_start(opened: &mut Vec<(Name, &'static Runtime)>, name: &Name) -> Result<&'static Runtime> {
    if let Some(&(_, runtime)) = opened.iter().find(|(known, _)| known == name) {
        return Ok(runtime);
    }
    let runtime = match name {
        #[cfg(feature = "cuda")]
        Name::FirstCuda => {
            // If none starts, the first one's error stands for all.
            let first = find_or_start(opened, &Name::Cuda(0));
            let mut others = 1..ndfuse_cuda::device_count()?;
            first
                .or_else(|error| others.find_map(|index| find_or_start(opened, &Name::Cuda(index)).ok()).ok_or(error))?
        }
        _ => {
            let settings = Settings::from_environment()?;
            let (runtime, product) = start(name, &settings)?;
            trace::attach(settings.apply(runtime, &product))?;
            runtime
        }
    };
    opened.push((name.clone(), runtime));
    Ok(runtime)
}

/// A new runtime, and what its device is called.
#[cfg_attr(not(feature = "cpu"), expect(unused_variables))]
fn start(name: &Name, settings: &Settings) -> Result<(&'static Runtime, String)> {
    match *name {
        #[cfg(feature = "cpu")]
        Name::Cpu => Ok((Runtime::new(Box::new(Cpu::new(settings.cpu))), "the host's processor".into())),
        #[cfg(feature = "ndarray")]
        Name::Ndarray => Ok((Runtime::new(Box::new(ndfuse_ndarray::Reference)), "the reference backend".into())),
        #[cfg(feature = "cuda")]
        Name::Cuda(index) => Ok(start_gpu(ndfuse_cuda::Cuda::open(index)?, settings)),
        #[cfg(feature = "opencl")]
        Name::OpenCl { platform, index } => Ok(start_gpu(ndfuse_opencl::OpenCl::open(platform, index)?, settings)),
        #[cfg(feature = "plugin")]
        Name::Plugin { ref name, ref options } => plugins::start(name, options, Cpu::new(settings.cpu)),
        #[cfg(feature = "mpi")]
        Name::Mpi(ref inner) => mpi::start(inner, settings),
        _ => Err(Error::Device(format!("ndfuse was built without its cargo feature '{}'", name.feature()))),
    }
}

#[cfg(any(feature = "cuda", feature = "opencl"))]
fn start_gpu(driver: impl ndfuse_codegen::Driver, settings: &Settings) -> (&'static Runtime, String) {
    use ndfuse_codegen::{DiskCache, Gpu, Options};

    let product = driver.device().product.clone();
    let gpu = Gpu::new(driver, Options { tuning: None, disk_cache: DiskCache::from_environment() });
    (Runtime::with_host(Box::new(gpu), Box::new(Cpu::new(settings.cpu))), product)
}
