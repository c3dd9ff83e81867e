//! The one runtime of each device.

#[cfg(feature = "mpi")]
pub mod mpi;
mod name;
#[cfg(feature = "plugin")]
mod plugins;
pub mod settings;
pub mod trace;

use std::sync::{Mutex, MutexGuard, PoisonError};

use ndfuse_core::{Error, Result, Runtime, log};
#[cfg(feature = "cpu")]
use ndfuse_cpu::Cpu;
#[cfg(feature = "cuda")]
pub use ndfuse_cuda::add_package_folder;

use name::Name;
use settings::Settings;

/// What a misspelt device string most likely means.
const USUAL_DEVICES: [&str; 6] = ["cpu", "ndarray", "cuda", "cuda0", "opencl0:0", "mpi:cpu"];

fn registry() -> MutexGuard<'static, Vec<(Name, &'static Runtime)>> {
    static OPENED: Mutex<Vec<(Name, &'static Runtime)>> = Mutex::new(Vec::new());
    OPENED.lock().unwrap_or_else(PoisonError::into_inner)
}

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
    find_or_start(&mut registry(), &name).map_err(|error| match (error, &name) {
        // A word that names no plugin is most often a slip of the pen.
        (Error::Device(cause), Name::Plugin { name, .. }) if !devices().contains(name) => {
            let hint = settings::hint(name, devices());
            refuse(format!("is not a device string: {}, but {cause}{hint}", name::FORMS))
        }
        (Error::Device(cause), Name::Plugin { .. }) => refuse(format!("does not start: {cause}")),
        (Error::Device(cause), _) => refuse(format!("is not present: {cause}")),
        (other, _) => other,
    })
}

/// The string of the device that [`from_environment`] opens.
pub fn default_device() -> Result<String> {
    Ok(settings::device()?.0)
}

/// The runtime that the setting `device` names.
pub fn from_environment() -> Result<&'static Runtime> {
    let (device, source) = settings::device()?;
    open(&device).map_err(|error| match (error, source) {
        (Error::Device(message), Some(source)) => Error::Device(format!("{source}: {message}")),
        (other, _) => other,
    })
}

/// The runtimes that have been opened.
pub fn opened() -> Vec<&'static Runtime> {
    registry().iter().filter(|(name, _)| *name != Name::FirstCuda).map(|&(_, runtime)| runtime).collect()
}

/// Whether a string would open a plugin, if there were one of its name.
fn names_plugin(device: &str) -> bool {
    matches!(Name::parse(device.trim_start_matches("mpi:")), Ok(Name::Plugin { .. }))
}

/// Refuses a string that names no device on any machine like this one. It starts no driver.
fn check_spelling(device: &str) -> Result<()> {
    let refuse = |problem: String| Error::Setting(format!("device: '{}' {problem}", device.escape_debug()));
    let mut known = USUAL_DEVICES.map(String::from).to_vec();
    #[cfg(feature = "plugin")]
    known.extend(plugins::installed().into_keys());
    match Name::parse(device).map_err(refuse)? {
        Name::Plugin { name, .. } if !known.contains(&name) => {
            Err(refuse(format!("is not a device string: {}{}", name::FORMS, settings::hint(device, known.drain(..)))))
        }
        _ => Ok(()),
    }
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
            let settings = Settings::for_opening()?;
            let (runtime, product) = start(name, &settings)?;
            settings::apply(&settings, runtime, |_| true);
            log!(INFO, "using {}: {product}", runtime.device());
            trace::attach(runtime, settings.trace.as_deref())?;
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
    let gpu =
        Gpu::new(driver, Options { tuning: None, disk_cache: DiskCache::named_or_usual(settings.cache_dir.clone()) });
    (Runtime::with_host(Box::new(gpu), Box::new(Cpu::new(settings.cpu))), product)
}
