//! The device that is a group of MPI ranks.

use std::num::NonZeroUsize;

use ndfuse_core::{Result, Runtime};
use ndfuse_cpu::Cpu;
pub use ndfuse_mpi::{Counts, FilePart, Ranks};
use ndfuse_mpi::{Job, Launcher, Member};

use super::name::Name;
use super::settings::Settings;

/// Whether a launcher started this process, and the settings name an `mpi:*` device.
pub fn is_launched() -> bool {
    Launcher::detect().is_some() && super::default_device().is_ok_and(|device| device.starts_with("mpi:"))
}

/// Returns only on rank 0.
pub(super) fn start(inner: &Name, settings: &Settings) -> Result<(&'static Runtime, String)> {
    let (job, mut own) = (Job::join()?, Settings::for_opening()?);
    let (place, sharers) = job.on_machine();
    if settings.threads.is_none() {
        own.cpu.threads = own.cpu.threads.min(NonZeroUsize::new((ndfuse_mpi::processors() / sharers).max(1)));
    }
    let started = for_place(inner, place).and_then(|inner| super::start(&inner, &own));
    let product = started.as_ref().map_or(String::new(), |(_, product)| product.clone());
    let ranks = job.start(Member {
        name: format!("mpi:{inner}"),
        device: started.map(|(runtime, _)| runtime.device_backend()),
        host: Box::new(Cpu::new(own.cpu)),
        split_from: settings.split_from,
    })?;
    let product = format!("{} ranks, of which the first has {product}", ranks.count());
    Ok((Runtime::with_host(Box::new(ranks), Box::new(Cpu::new(own.cpu))), product))
}

/// The device of the rank with this place on its machine. With plain `cuda`, the ranks take the GPUs in turn.
fn for_place(inner: &Name, place: usize) -> Result<Name> {
    match (inner, place) {
        #[cfg(feature = "cuda")]
        (Name::FirstCuda, place) => Ok(Name::Cuda(place % ndfuse_cuda::device_count()?.max(1))),
        _ => Ok(inner.clone()),
    }
}
