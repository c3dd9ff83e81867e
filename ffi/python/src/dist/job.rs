//! The ranks of an explicit program, and the messages between them.

use std::hash::{DefaultHasher, Hash, Hasher};

use ndfuse_core::{DType, Error, Result};
use ndfuse_mpi_library::{Comm, Mpi, Reducible, Reduction};
use pyo3::prelude::*;

use super::memory::{Source, Target};
use super::waiting;
use super::window::DistWindow;
use crate::Object;

#[pyclass(frozen, module = "ndfuse._native")]
pub struct DistJob(Comm);

/// On such a device the other ranks only serve, and would never join a collective.
fn refuse_mpi_device(device: &str) -> Result<()> {
    if device.split(':').next() != Some("mpi") {
        return Ok(());
    }
    Err(Error::Device(format!(
        "ndfuse.dist cannot be used with the device '{device}', on which only rank 0 runs the script. \
         Give each rank a device of its own, such as 'cpu'"
    )))
}

fn refuse_open_mpi_devices() -> Result<()> {
    ndfuse::runtime::opened().into_iter().try_for_each(|runtime| refuse_mpi_device(runtime.device()))
}

extern "C" fn finalize() {
    // Nobody is left to hear of a failure.
    let _ = Mpi::started().map(Mpi::finalize);
}

#[pymethods]
impl DistJob {
    #[new]
    fn join(py: Python<'_>, configured_device: &str) -> PyResult<DistJob> {
        let comm = waiting(py, || {
            refuse_open_mpi_devices().and(refuse_mpi_device(configured_device))?;
            Mpi::start()?.world()
        })?;
        // SAFETY: the GIL is held, and the function uses no Python. It runs after all of `atexit`'s, which may use MPI.
        unsafe { pyo3::ffi::Py_AtExit(Some(finalize)) };
        Ok(DistJob(comm))
    }

    /// The rank, the number of ranks, and the rank on this machine.
    fn place(&self) -> (usize, usize, usize) {
        (self.0.rank(), self.0.size(), self.0.node_rank())
    }

    fn is_cuda_aware(&self) -> bool {
        self.0.mpi().is_cuda_aware()
    }

    fn is_running(&self) -> bool {
        self.0.mpi().is_running()
    }

    fn abort(&self, status: i32) {
        self.0.mpi().abort(status)
    }

    /// Waits for all ranks, and says whether they gave the same text.
    fn all_say(&self, py: Python<'_>, text: &str) -> PyResult<bool> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let hash = hasher.finish() as i64;
        let mut greatest = [hash, !hash];
        waiting(py, || refuse_open_mpi_devices().and_then(|()| self.0.allreduce(&mut greatest, Reduction::Max)))?;
        Ok(greatest[0] == !greatest[1])
    }

    fn allgather_text(&self, py: Python<'_>, text: &str) -> PyResult<Vec<String>> {
        waiting(py, || {
            let lengths = self.0.allgather(&text.len().to_le_bytes())?;
            let lengths: Vec<_> = lengths.as_chunks().0.iter().map(|&length| usize::from_le_bytes(length)).collect();
            let mut all = vec![0; lengths.iter().sum()];
            self.0.allgatherv(text.as_bytes(), &lengths, &mut all)?;
            let mut rest = all.as_slice();
            let texts = lengths.iter().filter_map(|&length| rest.split_off(..length));
            Ok(texts.map(|text| String::from_utf8_lossy(text).into_owned()).collect())
        })
    }

    fn bcast_text(&self, py: Python<'_>, text: String, root: usize) -> PyResult<String> {
        let mut bytes = text.into_bytes();
        waiting(py, || self.0.bcast_vec(root, &mut bytes))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn bcast(&self, array: &Object<'_>, root: usize) -> PyResult<()> {
        let mut target = Target::of(array)?;
        waiting(array.py(), || self.0.bcast(root, target.bytes()))
    }

    /// Sums an array of floats or 64-bit integers over the ranks, in place.
    fn sum(&self, array: &Object<'_>) -> PyResult<()> {
        fn sum_as<T: Reducible>(comm: &Comm, bytes: &mut [u8]) -> Result<()> {
            // SAFETY: any bits are a number. An array of `T` is aligned, so that nothing is left at either end.
            comm.allreduce(unsafe { bytes.align_to_mut::<T>() }.1, Reduction::Sum)
        }
        let mut target = Target::of(array)?;
        waiting(array.py(), || match target.dtype() {
            DType::I64 | DType::U64 => sum_as::<u64>(&self.0, target.bytes()),
            DType::F32 | DType::C64 => sum_as::<f32>(&self.0, target.bytes()),
            DType::F64 | DType::C128 => sum_as::<f64>(&self.0, target.bytes()),
            dtype => Err(Error::Type(format!("MPI does not sum {dtype}"))),
        })
    }

    fn allgather(&self, mine: &Object<'_>, lengths: Vec<usize>, all: &Object<'_>) -> PyResult<()> {
        let (source, mut target) = (Source::of(mine)?, Target::of(all)?);
        waiting(mine.py(), || self.0.allgatherv(source.bytes(), &lengths, target.bytes()))
    }

    /// Sends and receives these arrays, each to or from its rank.
    fn exchange(
        &self,
        py: Python<'_>,
        sends: Vec<(usize, Object<'_>)>,
        receives: Vec<(usize, Object<'_>)>,
    ) -> PyResult<()> {
        let sources = sends.iter().map(|(to, array)| Ok((*to, Source::of(array)?))).collect::<PyResult<Vec<_>>>()?;
        let mut targets =
            receives.iter().map(|(from, array)| Ok((*from, Target::of(array)?))).collect::<PyResult<Vec<_>>>()?;
        let sends: Vec<_> = sources.iter().map(|(to, source)| (*to, source.bytes())).collect();
        let mut receives: Vec<_> = targets.iter_mut().map(|(from, target)| (*from, target.bytes())).collect();
        waiting(py, || self.0.exchange(0, &sends, &mut receives))
    }

    fn open_window(&self, block: &Object<'_>) -> PyResult<DistWindow> {
        DistWindow::open(&self.0, block)
    }
}
