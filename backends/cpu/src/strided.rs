//! Copies between any two layouts of one shape.

use ndfuse_core::Dims;
use ndfuse_tiles::{Strided, copy_tile};

/// An axis of a copy, with its strides in bytes.
#[derive(Clone, Copy)]
pub struct Run {
    pub extent: usize,
    pub to: isize,
    pub from: isize,
}

/// Copies elements of `size` bytes along the axes, the outermost first.
///
/// # Safety
/// Every element must be writable from `to` and readable from `from`, and the two must not overlap.
pub unsafe fn copy(size: usize, to: *mut u8, from: *const u8, axes: impl Iterator<Item = Run>) {
    let mut merged = Dims::<Run>::new();
    for run in axes.filter(|run| run.extent != 1) {
        let extent = run.extent as isize;
        match merged.last_mut() {
            Some(outer) if outer.to == run.to * extent && outer.from == run.from * extent => {
                *outer = Run { extent: outer.extent * run.extent, ..run };
            }
            _ => merged.push(run),
        }
    }
    // SAFETY: merging axes names the same elements.
    unsafe { copy_merged(size, to, from, &merged) }
}

unsafe fn copy_merged(size: usize, to: *mut u8, from: *const u8, axes: &[Run]) {
    let one = Run { extent: 1, to: size as isize, from: size as isize };
    let (rows, cols) = match *axes {
        [] => (one, one),
        [cols] => (one, cols),
        [rows, cols] => (rows, cols),
        [outer, ..] => {
            for at in 0..outer.extent as isize {
                // SAFETY: these are the elements at one index of the outer axis.
                unsafe { copy_merged(size, to.offset(at * outer.to), from.offset(at * outer.from), &axes[1..]) };
            }
            return;
        }
    };
    let to = Strided { ptr: to, pitch: rows.to, step: cols.to };
    let from = Strided { ptr: from.cast_mut(), pitch: rows.from, step: cols.from };
    // SAFETY: the tile is the caller's elements.
    unsafe { copy_tile(size, to, from, rows.extent, cols.extent) }
}
