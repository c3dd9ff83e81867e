//! A reduction or a scan as one call of its tile loop.

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::{Axes, DType, Flags};
use ndfuse_tiles::{Position, Source, Strided, Target};

use crate::program::folder;
use crate::scratch::Scratch;
use crate::short_circuit;
use crate::sums::{LONGEST_IN_TURN, is_float_sum};

/// Up to this many bytes, a dense fold is over before a launch could share it between threads.
const MOST_BYTES_AS_ONE_TILE: usize = 256 << 10;

/// Folds a small dense array with one call of its loop: all of it, or the rows or the columns of what merges into a
/// matrix. `None` if that takes a launch.
///
/// # Safety
/// As for [`crate::Cpu::run_single`], and the fold casts nothing.
#[inline]
pub unsafe fn run(fold: Fold, axes: Axes, input: &Arg<'_>, out: &Arg<'_>) -> Option<Flags> {
    let (layout, values, result) = (input.layout, input.host_origin(), out.host_origin());
    let (dtype, size, terms) = (layout.dtype, layout.size(), axes.count_in(&layout.shape));
    if !layout.is_c_contiguous() || size == 0 {
        return None;
    }
    // SAFETY: the input is dense, and folds into one result.
    if dtype == DType::Bool && terms == size && unsafe { short_circuit::fold(fold, values, size, result) } {
        return Some(Flags::NONE);
    }
    let scans = matches!(fold, Fold::Scan(_));
    if size * dtype.size() > MOST_BYTES_AS_ONE_TILE || !out.layout.is_c_contiguous() || (scans && terms < size) {
        return None;
    }
    let folded = || (0..layout.ndim()).filter(|&axis| layout.shape[axis] != 1).map(|axis| axes.contains(axis));
    let along_rows = terms == size || folded().is_sorted();
    let down_columns = || folded().rev().is_sorted() && terms <= LONGEST_IN_TURN;
    if !along_rows && !down_columns() {
        return None;
    }
    let (folder, count) = (folder(fold, dtype), if terms == size { 1 } else { size / terms });
    let (mut one, several) =
        ([0u64; 8], if count > 1 { Some(Scratch::new(count * folder.accumulator_size).ok()?) } else { None });
    assert!(folder.accumulator_size <= size_of_val(&one));
    let (ptr, next) =
        (several.as_ref().map_or(one.as_mut_ptr().cast(), Scratch::ptr), folder.accumulator_size as isize);
    let (rows, cols, pitch, step) = if along_rows { (count, terms, next, 0) } else { (terms, count, 0, next) };
    let values = Source { ptr: values, pitch: (cols * dtype.size()) as isize, repeated: false };
    let position = Position { start: 0, row: i64::from(!along_rows), col: i64::from(along_rows) };
    Flags::take();
    // SAFETY: the tile is the input, and the output has a result for each accumulator, or is a scan's one row.
    unsafe {
        (folder.start)(ptr, count);
        (folder.fold)(Strided { ptr, pitch, step }, values, Target { ptr: result, pitch: 0 }, position, rows, cols);
        if !scans {
            (folder.finish)(result, ptr, count);
        }
    }
    // A launch adds again a sum of several rows that overflows.
    Some(Flags::take()).filter(|&raised| along_rows || !is_float_sum(fold, dtype) || !(raised & Flags::OVERFLOW).any())
}
