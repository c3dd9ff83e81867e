//! The second tier: each segment of a program as one loop of machine code.
//!
//! This module is the seam. An emitter for a processor says which steps it knows and how many values it can hold, and
//! writes a function for a segment. It must give the interpreter's bits, and raise only the exceptions that count.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
use avx2 as target;
use memmap2::{Mmap, MmapMut};
use ndfuse_tiles::Source;
pub use target::{REGISTERS, is_available, lanes};

use crate::program::Program;

/// A scalar, repeated to fill a vector.
#[repr(align(32))]
pub struct Splat(pub [u8; 32]);

/// What an emitter needs of the vectors for a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    /// It does not know the step.
    Unknown,
    /// The step is on bools, which it holds as masks of any width.
    Any,
    /// Lanes of this many bytes.
    Of(usize),
}

/// Runs a segment on a tile, given the walker's table of operands and the launch's scalars.
pub type Entry = unsafe extern "C" fn(table: *const Source, rows: usize, cols: usize, scalars: *const Splat);

/// As [`Entry`], for the last segment, and it also adds up the program's lane sums. Each row is cut into blocks that are
/// multiples of [`SUM_LANES`] long, and `blocks` has a record for each, row after row: the column at which it ends,
/// and from [`BLOCK_HEADER`] on [`SUM_BYTES`] for each sum. Only the values after a row's last block reach their slots.
pub type SummingEntry =
    unsafe extern "C" fn(table: *const Source, rows: usize, cols: usize, scalars: *const Splat, blocks: *mut u8);

pub const SUM_LANES: usize = 8;
pub const BLOCK_HEADER: usize = 32;
/// These hold the sums of the first and of the last four lanes: as elements 0 and 1 of float64, or 0 and 4 of float32.
pub const SUM_BYTES: usize = 32;

pub struct Code {
    memory: Mmap,
    /// Where each segment's function begins, if it has one.
    entries: Vec<Option<usize>>,
    summing_entry: Option<usize>,
}

impl Code {
    #[inline]
    pub fn entry(&self, segment: usize) -> Option<Entry> {
        let address = self.memory.as_ptr().wrapping_add(self.entries[segment]?);
        // SAFETY: the emitter wrote a function of this type there, in memory that is now executable.
        Some(unsafe { std::mem::transmute::<*const u8, Entry>(address) })
    }

    #[inline]
    pub fn summing_entry(&self) -> Option<SummingEntry> {
        let address = self.memory.as_ptr().wrapping_add(self.summing_entry?);
        // SAFETY: as for `entry`.
        Some(unsafe { std::mem::transmute::<*const u8, SummingEntry>(address) })
    }
}

/// The program's code. `None` if no segment has any, or if the system refuses executable memory.
pub fn emit(program: &Program) -> Option<Code> {
    let mut bytes = Vec::new();
    let segments = program.segments.iter();
    let entries: Vec<_> = segments.map(|s| Some(target::write(&mut bytes, program, &s.steps, s.width?))).collect();
    if bytes.is_empty() {
        return None;
    }
    let summing_entry = program.lane_sums().next().and_then(|_| target::write_summing(&mut bytes, program));
    let mut memory = MmapMut::map_anon(bytes.len()).ok()?;
    memory.copy_from_slice(&bytes);
    Some(Code { memory: memory.make_exec().ok()?, entries, summing_entry })
}

#[cfg(not(target_arch = "x86_64"))]
mod target {
    use super::{Lanes, Program};

    pub const REGISTERS: usize = 0;

    pub fn is_available() -> bool {
        false
    }

    pub fn lanes(_: crate::program::Work) -> Lanes {
        Lanes::Unknown
    }

    pub fn write(_: &mut Vec<u8>, _: &Program, _: &std::ops::Range<usize>, _: usize) -> usize {
        unreachable!("no segment has a width")
    }

    pub fn write_summing(_: &mut Vec<u8>, _: &Program) -> Option<usize> {
        None
    }
}
