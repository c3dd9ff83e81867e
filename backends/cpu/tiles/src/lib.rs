//! Vectorised tile loops for the CPU backend of ndfuse.
//!
//! A tile has `rows` by `cols` elements. Pitches and steps are in bytes and may be zero or negative, and pointers need
//! only the alignment of their elements. Exceptions go to the processor's status register, as
//! [`ndfuse_types::element`] describes.
//!
//! The loops use NEON on AArch64, and AVX2 on x86-64 where the processor has it. The portable loops give the same bits,
//! except in the functions of `ndfuse-math`.

mod copy;
mod fold;
mod map;
mod table;
mod tile;
// `ndfuse-math` has registers only for these.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use copy::copy_tile;
pub use fold::{Combine, FoldLoop, Folder, MOST_TERMS, NextTerms, first_half, ordered_sum};
pub use map::MapLoop;
use ndfuse_types::{DType, Op};
pub use table::{TABLE, Table};
pub use tile::{Position, Source, Strided, Target};

/// The loop for `op` on the types of `op.signature(dtype)`, if there is such a signature.
#[inline]
pub fn map_loop(op: Op, dtype: DType) -> Option<MapLoop> {
    TABLE.maps[op as usize][dtype as usize]
}

/// The loop that casts its one input. Between equal types it copies, or fills if the input is repeated.
#[inline]
pub fn cast_loop(from: DType, to: DType) -> MapLoop {
    TABLE.casts[from as usize][to as usize]
}

/// The reduction by add, multiply, maximum or minimum, or in bool by logical and or logical or.
///
/// Float sums along a row follow NumPy's pairwise order. Narrow floats have wider accumulators, so `finish` may
/// overflow.
#[inline]
pub fn reduce_folder(op: Op, dtype: DType) -> Option<Folder> {
    Some(TABLE.reductions[fold::Combine::of(op, dtype)? as usize][dtype as usize])
}

/// The scan by the operations of [`reduce_folder`]. It is strictly sequential in `dtype`.
#[inline]
pub fn scan_folder(op: Op, dtype: DType) -> Option<Folder> {
    Some(TABLE.scans[fold::Combine::of(op, dtype)? as usize][dtype as usize])
}

/// Argmax or argmin: the lowest index of a NaN, or else of the extreme, in whatever order tiles arrive and merge.
#[inline]
pub fn arg_folder(greatest: bool, dtype: DType) -> Folder {
    TABLE.args[usize::from(greatest)][dtype as usize]
}
