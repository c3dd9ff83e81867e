//! The second tier: each segment of a program as one loop of machine code.
//!
//! `lower` turns the steps into vector statements, `loops` puts the loops over a tile round them, and `regalloc` gives
//! them registers. None of those knows a processor. A [`Target`] encodes the result, so another instruction set needs
//! one module beside `x86` and `arm`. The code gives the interpreter's bits, and raises only the exceptions that count.

// Without a target, nothing reads the instructions.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]

#[cfg(target_arch = "aarch64")]
mod arm;
mod ir;
mod loops;
mod lower;
mod operations;
mod regalloc;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use ir::{Function, Place, Primitive, Span, Stream};
use lower::Lowering;
use ndfuse_os::executable::Executable;
use ndfuse_tiles::Source;
pub use operations::{Lanes, lanes};
use smallvec::SmallVec;

use crate::program::{OperandId, Program};

/// A segment ends before it holds this many values at once. Those that a target has no registers for are spilled.
pub const REGISTERS: usize = 24;

/// A scalar, repeated to fill a vector.
#[repr(align(32))]
pub struct Splat(pub [u8; 32]);

/// Code for x86-64 follows the System V convention on Windows too, where the compiler then saves what that lets it change.
#[cfg(target_arch = "x86_64")]
macro_rules! emitted(($($parameters:tt)*) => (unsafe extern "sysv64" fn($($parameters)*)));
#[cfg(not(target_arch = "x86_64"))]
macro_rules! emitted(($($parameters:tt)*) => (unsafe extern "C" fn($($parameters)*)));

/// Runs a segment on a tile, given the walker's table of operands and the launch's scalars.
pub type Entry = emitted!(table: *const Source, rows: usize, cols: usize, scalars: *const Splat);

/// As [`Entry`], for the last segment, and it also adds up the program's lane sums. Each row is cut into blocks that are
/// multiples of [`SUM_LANES`] long, and `blocks` has a record for each, row after row: the column at which it ends,
/// and from [`BLOCK_HEADER`] on [`SUM_BYTES`] for each sum. Only the values after a row's last block reach their slots.
pub type SummingEntry =
    emitted!(table: *const Source, rows: usize, cols: usize, scalars: *const Splat, blocks: *mut u8);

pub const SUM_LANES: usize = 8;
pub const BLOCK_HEADER: usize = 32;
/// These hold the sums of the first and of the last four lanes: as elements 0 and 1 of float64, or 0 and 4 of float32.
pub const SUM_BYTES: usize = 32;

/// What the code is specialised on, besides the program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Specialization {
    /// Packed arguments that the code may load where they lie, each with the bytes from one element to the next.
    pub strided: SmallVec<[(usize, isize); 4]>,
    pub sums: Option<Direction>,
}

/// The way that float sums run through a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    AlongRows,
    /// This many rows are added pairwise, and then to a total for each column. With one, rows are added in turn.
    DownColumns(usize),
}

/// An instruction set.
trait Target: Sync {
    /// Whether this processor can run its code.
    fn is_supported(&self) -> bool;
    /// Whether it should, if it can.
    fn is_preferred(&self) -> bool;
    /// The vector registers that the allocator may use, numbered from zero.
    fn registers(&self) -> usize;
    /// How many of the first of those may hold the lanes of sums.
    fn sum_registers(&self) -> usize;
    /// The sizes of its vectors in bytes, the largest first.
    fn vector_sizes(&self) -> &'static [usize];
    /// Whether it loads streams whose elements have gaps between them.
    fn loads_strided(&self) -> bool;
    /// Whether an operation can take its last input straight from this place.
    fn reads_memory(&self, op: Primitive, place: Place, streams: &[Stream], span: Span) -> bool;
    /// Appends the function's machine code, and returns where to call it.
    fn assemble(&self, function: &Function, bytes: &mut Vec<u8>) -> usize;
}

/// The fastest first.
const TARGETS: &[&dyn Target] = &[
    #[cfg(target_arch = "x86_64")]
    &x86::X86::Avx512,
    #[cfg(target_arch = "x86_64")]
    &x86::X86::Avx2,
    #[cfg(target_arch = "aarch64")]
    &arm::Neon,
];

pub fn is_available() -> bool {
    TARGETS.iter().any(|target| target.is_supported())
}

pub struct Code {
    memory: Executable,
    /// Where each segment's function begins, if it has one.
    entries: Vec<Option<usize>>,
    /// The last segment's function that also sums.
    summing: Option<(Direction, usize)>,
    /// The slots of gathers that no function reads, since it loads the argument itself.
    bypassed: Vec<OperandId>,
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
        let (Direction::AlongRows, start) = self.summing? else { return None };
        // SAFETY: as for `entry`.
        Some(unsafe { std::mem::transmute::<*const u8, SummingEntry>(self.memory.as_ptr().wrapping_add(start)) })
    }

    /// The last segment's function that adds the lane sums' terms down columns, and the rows that it takes at a time.
    /// Its `rows` counts those groups. After the operands, its table has the float64 totals of each sum.
    #[inline]
    pub fn column_entry(&self) -> Option<(Entry, usize)> {
        let (Direction::DownColumns(depth), start) = self.summing? else { return None };
        // SAFETY: as for `entry`.
        Some((unsafe { std::mem::transmute::<*const u8, Entry>(self.memory.as_ptr().wrapping_add(start)) }, depth))
    }

    /// Whether a gather into this slot is needed only by the interpreter.
    #[inline]
    pub fn bypasses(&self, slot: OperandId) -> bool {
        self.bypassed.contains(&slot)
    }
}

/// The program's code. `None` if no segment has any, or if the system refuses executable memory.
pub fn emit(program: &Program, specialization: &Specialization) -> Option<Code> {
    let fits = |target: &dyn Target| specialization.strided.is_empty() || target.loads_strided();
    let target = TARGETS.iter().find(|target| target.is_supported() && target.is_preferred() && fits(**target))?;
    emit_for(*target, program, specialization)
}

fn emit_for(target: &dyn Target, program: &Program, specialization: &Specialization) -> Option<Code> {
    let strided = lower::strided_streams(program, &specialization.strided);
    let (mut bytes, mut entries, mut summing) = (Vec::new(), Vec::new(), None);
    for (number, segment) in program.segments.iter().enumerate() {
        let Some(width) = segment.width else {
            entries.push(None);
            continue;
        };
        let lowering = || Lowering::new(program, segment.steps.clone(), width, &strided);
        entries.push(Some(target.assemble(&loops::map(target, lowering()), &mut bytes)));
        let sums = number + 1 == program.segments.len() && program.lane_sums().next().is_some();
        if let Some(direction) = specialization.sums.filter(|_| sums) {
            let function = match direction {
                Direction::AlongRows => loops::sum_rows(target, lowering()),
                Direction::DownColumns(depth) => loops::sum_columns(target, lowering(), depth),
            };
            summing = function.map(|function| (direction, target.assemble(&function, &mut bytes)));
        }
    }
    if bytes.is_empty() {
        return None;
    }
    let bypassed = strided.iter().map(|&(slot, _)| slot).collect();
    Some(Code { memory: Executable::new(&bytes).ok()?, entries, summing, bypassed })
}
