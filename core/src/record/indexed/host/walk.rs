//! Walking an array in C order, a run of evenly spaced elements at a time.

use std::ops::Range;

use crate::array::{Dims, Layout};

/// Some axes of an array, merged where they step as one. Distances are in bytes.
pub struct Walk {
    outer: Dims<(usize, isize)>,
    /// The length of the innermost axis, and the distance between its elements.
    run: usize,
    pub step: isize,
}

impl Walk {
    /// From extents and strides, the outermost first, of elements of `size` bytes.
    #[inline(always)]
    pub fn new(axes: impl Iterator<Item = (usize, isize)>, size: usize) -> Walk {
        let mut walk = Walk { outer: Dims::new(), run: 1, step: 0 };
        for (extent, stride) in axes.filter(|&(extent, _)| extent != 1) {
            let step = stride * size as isize;
            if walk.run != 1 && walk.step != step * extent as isize {
                walk.outer.push((walk.run, walk.step));
                walk.run = 1;
            }
            (walk.run, walk.step) = (walk.run * extent, step);
        }
        walk
    }

    /// The offset of the element at this position, and how many are left of its run.
    #[inline(always)]
    pub fn run_at(&self, position: usize) -> (isize, usize) {
        if self.outer.is_empty() {
            return (position as isize * self.step, self.run - position);
        }
        let (mut rest, within) = (position / self.run, position % self.run);
        let mut offset = within as isize * self.step;
        for &(extent, step) in self.outer[1..].iter().rev() {
            offset += (rest % extent) as isize * step;
            rest /= extent;
        }
        (offset + rest as isize * self.outer[0].1, self.run - within)
    }

    /// Visits `count` elements from `start`: for each run, the offset of its first element, and which of them it holds.
    #[inline(always)]
    pub fn runs(&self, start: usize, count: usize, mut visit: impl FnMut(isize, Range<usize>)) {
        let mut done = 0;
        while done < count {
            let (offset, left) = self.run_at(start + done);
            let end = count.min(done + left);
            visit(offset, done..end);
            done = end;
        }
    }
}

/// The first of the indices that is below `low`, or not below `high`.
///
/// # Safety
/// `origin` and `layout` describe an int64 array.
pub unsafe fn first_outside(origin: *const u8, layout: &Layout, low: i64, high: i64) -> Option<i64> {
    let (walk, mut found) = (Walk::new(layout.axes(), size_of::<i64>()), None);
    walk.runs(0, layout.size(), |offset, run| {
        // SAFETY: each is an element of the run.
        let indices =
            |step| (0..run.len() as isize).map(move |at| unsafe { *origin.offset(offset + at * step).cast() });
        // The sign bits tell, with no comparison, which lets the loop use vectors on any processor.
        let signs = |all: i64, index: i64| all | index.wrapping_sub(low) | (high - 1).wrapping_sub(index);
        if (if walk.step == 8 { indices(8).fold(0, signs) } else { indices(walk.step).fold(0, signs) }) < 0 {
            found = found.or_else(|| indices(walk.step).find(|index| !(low..high).contains(index)));
        }
    });
    found
}
