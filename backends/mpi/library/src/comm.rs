//! Communicators.

use std::ffi::c_int;

use ndfuse_core::{Error, Result};

use crate::Mpi;
use crate::abi::Handle;
use crate::functions::call;

/// A group of ranks whose errors are returned. It lasts until MPI is finalised, so clones name the same one.
///
/// Every rank must make the collective calls in the same order, from one thread at a time.
#[derive(Clone)]
pub struct Comm {
    pub(crate) mpi: &'static Mpi,
    pub(crate) handle: Handle,
    rank: usize,
    size: usize,
    node_rank: usize,
    node_size: usize,
}

impl Comm {
    pub(crate) fn duplicate(mpi: &'static Mpi, original: Handle) -> Result<Comm> {
        let (mut handle, mut node) = (Handle::default(), Handle::default());
        let [mut rank, mut size, mut node_rank, mut node_size] = [0; 4];
        // SAFETY: each communicator is live when it is used, and so are the outputs.
        unsafe {
            call!(mpi, MPI_Comm_dup(original, &mut handle))?;
            call!(mpi, MPI_Comm_set_errhandler(handle, mpi.handles.errors_return))?;
            call!(mpi, MPI_Comm_rank(handle, &mut rank))?;
            call!(mpi, MPI_Comm_size(handle, &mut size))?;
            call!(mpi, MPI_Comm_split_type(handle, mpi.constants.split_by_node, rank, mpi.handles.no_info, &mut node))?;
            call!(mpi, MPI_Comm_rank(node, &mut node_rank))?;
            call!(mpi, MPI_Comm_size(node, &mut node_size))?;
            call!(mpi, MPI_Comm_free(&mut node))?;
        }
        let [rank, size, node_rank, node_size] = [rank, size, node_rank, node_size].map(|number| number as usize);
        Ok(Comm { mpi, handle, rank, size, node_rank, node_size })
    }

    /// The same ranks, with messages of their own. Collective.
    pub fn dup(&self) -> Result<Comm> {
        Comm::duplicate(self.mpi, self.handle)
    }

    pub fn mpi(&self) -> &'static Mpi {
        self.mpi
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// This rank's place among those on its machine.
    pub fn node_rank(&self) -> usize {
        self.node_rank
    }

    /// How many ranks are on this machine.
    pub fn node_size(&self) -> usize {
        self.node_size
    }

    pub(crate) fn peer(&self, rank: usize) -> Result<c_int> {
        if rank >= self.size {
            return Err(Error::Value(format!("there is no rank {rank} in a job of {}", self.size)));
        }
        Ok(rank as c_int)
    }
}
