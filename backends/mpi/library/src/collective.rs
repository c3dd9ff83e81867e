//! Operations that every rank of a communicator calls, with lengths that agree.

use std::ffi::c_int;

use ndfuse_core::{DType, Error, Result};

use crate::abi::Handle;
use crate::functions::call;
use crate::message::PIECE;
use crate::{Comm, Mpi, Tag};

/// No caller's message has this tag.
const ALL_TO_ALL: c_int = Tag::MAX as c_int + 1;

/// How MPI combines numbers. What `Min` and `Max` make of NaN is up to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

/// The numbers that MPI combines. Narrower integers are left out, since Open MPI's vector sums saturate them.
pub trait Reducible: sealed::Number {}

mod sealed {
    pub trait Number: Copy {
        const DTYPE: ndfuse_core::DType;
    }
}

macro_rules! reducible {
    ($($number:ty: $dtype:ident, $handle:ident;)*) => {
        $(impl Reducible for $number {}
        impl sealed::Number for $number {
            const DTYPE: DType = DType::$dtype;
        })*

        impl Mpi {
            pub(crate) fn datatype(&self, dtype: DType) -> Result<Handle> {
                match dtype {
                    $(DType::$dtype => Ok(self.handles.$handle),)*
                    _ => Err(Error::Type(format!("MPI does not combine numbers of type {}", dtype.name()))),
                }
            }
        }
    };
}

reducible! {
    i32: I32, int32;
    i64: I64, int64;
    u32: U32, uint32;
    u64: U64, uint64;
    f32: F32, float32;
    f64: F64, float64;
}

impl Mpi {
    pub(crate) fn operation(&self, reduction: Reduction) -> Handle {
        match reduction {
            Reduction::Sum => self.handles.sum,
            Reduction::Min => self.handles.min,
            Reduction::Max => self.handles.max,
        }
    }
}

impl Comm {
    pub fn barrier(&self) -> Result<()> {
        // SAFETY: the communicator is live.
        self.mpi.complete(|request| unsafe { call!(self.mpi, MPI_Ibarrier(self.handle, request)) }).map(drop)
    }

    /// Gives every rank the root's bytes.
    pub fn bcast(&self, root: usize, bytes: &mut [u8]) -> Result<()> {
        let (mpi, root) = (self.mpi, self.peer(root)?);
        for piece in bytes.chunks_mut(PIECE) {
            let (start, count) = (piece.as_mut_ptr(), piece.len() as c_int);
            // SAFETY: the piece is borrowed until the request has ended.
            mpi.complete(|request| unsafe {
                call!(mpi, MPI_Ibcast(start, count, mpi.handles.byte, root, self.handle, request))
            })?;
        }
        Ok(())
    }

    /// Gives every rank the root's bytes, whose length only the root knows.
    pub fn bcast_vec(&self, root: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let mut length = bytes.len().to_le_bytes();
        self.bcast(root, &mut length)?;
        bytes.resize(usize::from_le_bytes(length), 0);
        self.bcast(root, bytes)
    }

    /// Every rank's bytes, which have one length, end to end.
    pub fn allgather(&self, mine: &[u8]) -> Result<Vec<u8>> {
        let mut all = vec![0; mine.len() * self.size()];
        self.allgatherv(mine, &vec![mine.len(); self.size()], &mut all)?;
        Ok(all)
    }

    /// Fills `all` with every rank's bytes, end to end. Rank `r` has `lengths[r]`.
    pub fn allgatherv(&self, mine: &[u8], lengths: &[usize], all: &mut [u8]) -> Result<()> {
        let total = lengths.iter().try_fold(0usize, |total, &length| total.checked_add(length));
        if lengths.len() != self.size() || lengths[self.rank()] != mine.len() || total != Some(all.len()) {
            return Err(Error::Value("the lengths of an allgather do not match its buffers".into()));
        }
        let starts: Vec<usize> =
            lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect();
        all[starts[self.rank()]..][..mine.len()].copy_from_slice(mine);
        if all.is_empty() || all.len() > PIECE {
            return (0..self.size()).try_for_each(|rank| self.bcast(rank, &mut all[starts[rank]..][..lengths[rank]]));
        }
        let [counts, offsets] = [lengths, &starts].map(|list| list.iter().map(|&n| n as c_int).collect::<Vec<_>>());
        let (mpi, all, counts, offsets) = (self.mpi, all.as_mut_ptr(), counts.as_ptr(), offsets.as_ptr());
        let (in_place, byte) = (mpi.constants.in_place as *const u8, mpi.handles.byte);
        // SAFETY: the counts and offsets, one for each rank, lie within `all`. All three outlive the request.
        mpi.complete(|request| unsafe {
            call!(mpi, MPI_Iallgatherv(in_place, 0, byte, all, counts, offsets, byte, self.handle, request))
        })
        .map(drop)
    }

    /// Sends `sends[r]` to each rank `r`, and fills `receives[r]` from it. Empty parts cost no message.
    pub fn alltoallv(&self, sends: &[&[u8]], receives: &mut [&mut [u8]]) -> Result<()> {
        if sends.len() != self.size() || receives.len() != self.size() {
            return Err(Error::Value("an all-to-all needs one part for each rank".into()));
        }
        let sends: Vec<_> = sends.iter().copied().enumerate().filter(|(_, part)| !part.is_empty()).collect();
        let mut receives: Vec<_> =
            receives.iter_mut().map(|part| &mut **part).enumerate().filter(|(_, part)| !part.is_empty()).collect();
        self.exchange_tagged(ALL_TO_ALL, &sends, &mut receives)
    }

    /// Combines the ranks' values, element by element, in place.
    pub fn allreduce<T: Reducible>(&self, values: &mut [T], reduction: Reduction) -> Result<()> {
        // MPICH 4.0 compares unsigned integers as signed. With the top bit flipped, that is their order.
        let signed = match (T::DTYPE, reduction) {
            (DType::U32, Reduction::Min | Reduction::Max) => DType::I32,
            (DType::U64, Reduction::Min | Reduction::Max) => DType::I64,
            (dtype, _) => return self.allreduce_as(dtype, values, reduction),
        };
        let flip = |values: &mut [T]| {
            // SAFETY: `T` is an integer, and little-endian, so its last byte has the top bit.
            values.iter_mut().for_each(|value| unsafe { *(&raw mut *value).add(1).cast::<u8>().sub(1) ^= 0x80 });
        };
        flip(values);
        let outcome = self.allreduce_as(signed, values, reduction);
        flip(values);
        outcome
    }

    /// `dtype` has the size of `T`.
    fn allreduce_as<T: Reducible>(&self, dtype: DType, values: &mut [T], reduction: Reduction) -> Result<()> {
        let (mpi, in_place) = (self.mpi, self.mpi.constants.in_place as *const u8);
        let (datatype, operation) = (mpi.datatype(dtype)?, mpi.operation(reduction));
        for piece in values.chunks_mut(PIECE / size_of::<T>()) {
            let (start, count) = (piece.as_mut_ptr().cast(), piece.len() as c_int);
            // SAFETY: the datatype has the size of `T`, and the piece is borrowed until the request has ended.
            mpi.complete(|request| unsafe {
                call!(mpi, MPI_Iallreduce(in_place, start, count, datatype, operation, self.handle, request))
            })?;
        }
        Ok(())
    }
}
