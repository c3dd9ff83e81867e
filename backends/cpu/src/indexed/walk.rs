//! Walking an array in C order, a run of evenly spaced elements at a time.

use std::ops::Range;

use ndfuse_core::Dims;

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

    /// One element, as often as anyone asks.
    #[inline(always)]
    pub fn still() -> Walk {
        Walk { outer: Dims::new(), run: usize::MAX, step: 0 }
    }

    /// Whether all the elements are one run.
    #[inline(always)]
    pub fn is_even(&self) -> bool {
        self.outer.is_empty()
    }

    /// The offset of the element at this position, and how many are left of its run.
    #[inline(always)]
    pub fn run_at(&self, position: usize) -> (isize, usize) {
        if self.is_even() {
            // With a step of 0 the position may lie past the end, as when one row of values repeats.
            return (position as isize * self.step, usize::MAX >> 1);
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
