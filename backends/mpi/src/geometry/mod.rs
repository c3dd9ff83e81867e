//! Who holds which bytes, and who computes which rows. Nothing here communicates.

mod cuts;
mod footprint;
mod shares;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use cuts::Cuts;
pub use footprint::Footprint;
use ndfuse_core::Layout;
pub use shares::{Rows, Share, Sharing};

/// The part of a layout at these indices of one axis.
pub fn slice(layout: &Layout, axis: usize, rows: &Range<usize>) -> Layout {
    let mut part = layout.clone();
    part.offset += rows.start as isize * layout.strides[axis];
    part.shape[axis] = rows.len();
    part
}

/// Of the `allowed` axes along which the layout moves, the one with the longest stride.
pub fn outermost(layout: &Layout, allowed: impl Fn(usize) -> bool) -> Option<usize> {
    let moving = (0..layout.ndim()).filter(|&axis| layout.shape[axis] > 1 && layout.strides[axis] != 0);
    moving.filter(|&axis| allowed(axis)).rev().max_by_key(|&axis| layout.strides[axis].unsigned_abs())
}

/// The bytes from a layout's lowest element to the end of its highest.
pub fn span(layout: &Layout) -> Range<usize> {
    let span = layout.byte_span();
    span.start as usize..span.end as usize
}

/// What two ranges have in common, which may be empty.
pub fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}
