//! One-sided access to a vector whose blocks lie on the ranks.
//!
//! It keeps to the parts of MPI that libraries get right. Open MPI 4 crashes on `MPI_NO_OP` and on derived datatypes over
//! TCP, and on a compare-and-swap within one machine unless the window is in shared memory.

use std::ffi::c_int;
use std::ops::Range;

use ndfuse_core::{DType, Error, Result};

use crate::abi::Handle;
use crate::functions::call;
use crate::{Comm, Family, Reduction};

/// MPI keeps state for each call until it is flushed.
const CALLS_IN_A_BATCH: usize = 1024;
/// Some libraries stage a call in memory of their own, and hold the target's lock throughout.
const MOST_BYTES_IN_A_CALL: usize = 1 << 20;
/// The blocks of a machine may lie end to end. Padded to this, they are aligned and share no cache line.
const BLOCK_ALIGNMENT: usize = 64;

/// What to do to each element, with one value for each in order.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// Not atomic.
    Get,
    Set(&'a [u8]),
    /// For the types that are [`Reducible`](crate::Reducible). MPICH 4.0 compares unsigned integers as signed.
    Combine(Reduction, &'a [u8]),
    /// For integers of 32 and 64 bits.
    CompareAndSwap {
        expected: &'a [u8],
        new: &'a [u8],
    },
}

/// The ranks' blocks, end to end, which any rank may reach without the owner's help.
///
/// They are copies, in memory that MPI allocates: only then do the ranks of a machine reach each other's directly, and
/// Open MPI 4 can refuse a window on other memory. Dropped without [`Window::close`], they last until MPI ends.
pub struct Window {
    comm: Comm,
    handle: Handle,
    dtype: DType,
    /// The first element of each rank, and then the number of elements.
    bounds: Vec<usize>,
    block: *mut u8,
    block_bytes: usize,
    changed: bool,
}

// SAFETY: the block is MPI's memory, which any thread may use, and only `open` and `close` touch it.
unsafe impl Send for Window {}

impl Window {
    /// Collective.
    pub fn open(comm: &Comm, dtype: DType, block: &[u8]) -> Result<Window> {
        let mpi = comm.mpi;
        let lengths = comm.allgather(&(block.len() / dtype.size()).to_le_bytes())?;
        let mut bounds = vec![0];
        for length in lengths.as_chunks().0 {
            bounds.push(bounds[bounds.len() - 1] + usize::from_le_bytes(*length));
        }
        let room = block.len().max(1).next_multiple_of(BLOCK_ALIGNMENT) as isize;
        let (mut start, mut handle) = (std::ptr::null_mut(), Handle::default());
        // SAFETY: the window has room for the block, and no rank reaches into it before the barrier.
        unsafe {
            let (info, ranks) = (mpi.handles.no_info, comm.handle);
            let is_shared = comm.node_size() == comm.size()
                && call!(mpi, MPI_Win_allocate_shared(room, 1, info, ranks, &mut start, &mut handle)).is_ok();
            if !is_shared {
                call!(mpi, MPI_Win_allocate(room, 1, info, ranks, &mut start, &mut handle))
                    .map_err(|error| with_advice(error, mpi.family()))?;
            }
            call!(mpi, MPI_Win_set_errhandler(handle, mpi.handles.errors_return))?;
            call!(mpi, MPI_Win_lock_all(mpi.constants.no_check, handle))?;
            start.copy_from_nonoverlapping(block.as_ptr(), block.len());
            call!(mpi, MPI_Win_sync(handle))?;
        }
        comm.barrier()?;
        Ok(Window { comm: comm.clone(), handle, dtype, bounds, block: start, block_bytes: block.len(), changed: false })
    }

    /// Waits for all ranks, and gives `keep` this rank's block if any of them has written. Collective.
    pub fn close(mut self, keep: impl FnOnce(&[u8])) -> Result<()> {
        let (mpi, mut changed) = (self.comm.mpi, [u32::from(self.changed)]);
        self.comm.allreduce(&mut changed, Reduction::Max)?;
        // SAFETY: every rank has flushed its last access, so the block is still until it is freed.
        unsafe {
            call!(mpi, MPI_Win_sync(self.handle))?;
            if changed != [0] {
                keep(std::slice::from_raw_parts(self.block, self.block_bytes));
            }
            call!(mpi, MPI_Win_unlock_all(self.handle))?;
            call!(mpi, MPI_Win_free(&mut self.handle))
        }
    }

    /// Does `access` to the elements of each range in turn, and has finished when it returns. `old` gets the values
    /// that they had. Each element of a [`Reducible`](crate::Reducible) type changes atomically.
    pub fn access(&mut self, ranges: &[Range<usize>], access: Access<'_>, old: Option<&mut [u8]>) -> Result<()> {
        self.check(ranges, access, old.as_deref())?;
        self.changed |= !matches!(access, Access::Get);
        let (mpi, size, old) = (self.comm.mpi, self.dtype.size(), old.map(<[u8]>::as_mut_ptr));
        // Types that MPI does not combine move as bytes.
        let unit = mpi.datatype(self.dtype).map_or((mpi.handles.byte, size), |datatype| (datatype, 1));
        let longest = if matches!(access, Access::CompareAndSwap { .. }) { 1 } else { MOST_BYTES_IN_A_CALL / size };
        let (mut runs, mut at) = (runs(ranges, &self.bounds, longest).peekable(), 0);
        while runs.peek().is_some() {
            let started = mpi.in_turn("an access to a window", || {
                let mut statuses = runs.by_ref().take(CALLS_IN_A_BATCH).map(|(rank, run)| {
                    let from = at;
                    at += run.len() * size;
                    // SAFETY: `check` has seen that the buffers cover all runs, and they are borrowed past the flush.
                    unsafe { self.start(rank as c_int, run, unit, access, from, old) }
                });
                statuses.find(|&status| status != 0).unwrap_or(0)
            });
            // SAFETY: the window is live and locked.
            started.and(unsafe { call!(mpi, MPI_Win_flush_all(self.handle)) })?;
        }
        Ok(())
    }

    fn check(&self, ranges: &[Range<usize>], access: Access<'_>, old: Option<&[u8]>) -> Result<()> {
        let elements = self.bounds[self.comm.size()];
        if let Some(range) = ranges.iter().find(|range| range.end > elements) {
            return Err(Error::Index(format!("{range:?} is out of bounds for a window of {elements} elements")));
        }
        let (allowed, needed): (bool, &[Option<&[u8]>]) = match access {
            Access::Get => (true, &[old]),
            Access::Set(values) => (true, &[Some(values)]),
            Access::Combine(_, values) => (self.comm.mpi.datatype(self.dtype).is_ok(), &[Some(values)]),
            Access::CompareAndSwap { expected, new } => {
                let is_wide_integer = matches!(self.dtype, DType::I32 | DType::I64 | DType::U32 | DType::U64);
                (is_wide_integer, &[Some(expected), Some(new), old])
            }
        };
        if !allowed {
            let numbers = if matches!(access, Access::Combine(..)) { "integers or floats" } else { "integers" };
            return Err(Error::Type(format!("this atomic needs {numbers} of 32 or 64 bits, not {}", self.dtype)));
        }
        let bytes = ranges.iter().map(Range::len).fold(0, usize::saturating_add).saturating_mul(self.dtype.size());
        if needed.iter().chain(old.is_some().then_some(&old)).any(|buffer| buffer.map(<[u8]>::len) != Some(bytes)) {
            return Err(Error::Value("an access to a window needs one value for each element".into()));
        }
        Ok(())
    }

    /// Makes one call on a run of a rank's block, whose elements are each so many units, and returns its status.
    ///
    /// # Safety
    /// It is this thread's turn. The buffers cover the run from byte `at`, and stay until the next flush.
    unsafe fn start(
        &self,
        rank: c_int,
        run: Range<usize>,
        (unit, units): (Handle, usize),
        access: Access<'_>,
        at: usize,
        old: Option<*mut u8>,
    ) -> c_int {
        let (mpi, window, old) = (self.comm.mpi, self.handle, old.map(|old| old.wrapping_add(at)));
        let (count, offset) = ((run.len() * units) as c_int, (run.start * self.dtype.size()) as isize);
        // SAFETY: the caller's promise. `check` has seen that the accesses that need `old` have it.
        unsafe {
            let (values, operation) = match access {
                Access::Set(values) => (values[at..].as_ptr(), mpi.handles.replace),
                Access::Combine(reduction, values) => (values[at..].as_ptr(), mpi.operation(reduction)),
                Access::Get => {
                    return (mpi.functions.MPI_Get)(
                        old.unwrap_or_default(),
                        count,
                        unit,
                        rank,
                        offset,
                        count,
                        unit,
                        window,
                    );
                }
                Access::CompareAndSwap { expected, new } => {
                    let (new, expected, old) = (new[at..].as_ptr(), expected[at..].as_ptr(), old.unwrap_or_default());
                    return (mpi.functions.MPI_Compare_and_swap)(new, expected, old, unit, rank, offset, window);
                }
            };
            let (accumulate, fetch) = (mpi.functions.MPI_Accumulate, mpi.functions.MPI_Get_accumulate);
            match old {
                None => accumulate(values, count, unit, rank, offset, count, unit, operation, window),
                Some(old) => fetch(values, count, unit, old, count, unit, rank, offset, count, unit, operation, window),
            }
        }
    }
}

/// The elements of `ranges` in order, as a rank and up to `longest` neighbours in its block.
fn runs(ranges: &[Range<usize>], bounds: &[usize], longest: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (mut ranges, mut rest) = (ranges.iter().filter(|range| !range.is_empty()).peekable(), 0..0);
    std::iter::from_fn(move || {
        if rest.is_empty() {
            rest = ranges.next()?.clone();
            while let Some(next) = ranges.next_if(|next| next.start == rest.end) {
                rest.end = next.end;
            }
        }
        let rank = bounds.partition_point(|&bound| bound <= rest.start) - 1;
        let end = rest.end.min(bounds[rank + 1]).min(rest.start + longest);
        let start = std::mem::replace(&mut rest.start, end);
        Some((rank, start - bounds[rank]..end - bounds[rank]))
    })
}

fn with_advice(error: Error, family: Family) -> Error {
    match family {
        Family::OpenMpi => Error::Device(format!("{error}. Over TCP, Open MPI 4 needs `mpirun --mca osc pt2pt`")),
        Family::Mpich => error,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_run_ends_at_a_gap_a_block_or_the_limit() {
        let runs: Vec<_> = super::runs(&[0..1, 1..2, 3..6, 9..9, 5..12], &[0, 4, 4, 12], 5).collect();
        assert_eq!(runs, [(0, 0..2), (0, 3..4), (2, 0..2), (2, 1..6), (2, 6..8)]);
    }
}
