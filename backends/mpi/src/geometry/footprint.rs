//! The bytes that a layout touches, in the order of their addresses.

use std::ops::Range;

use ndfuse_core::{Dims, Layout};

/// Evenly spaced runs of bytes. *Packed*, they lie end to end, so what one rank holds of them is one range.
#[derive(Clone, Debug)]
pub struct Footprint {
    start: usize,
    /// Extents and strides in bytes, outermost first.
    axes: Dims<(usize, usize)>,
    run: usize,
}

impl Footprint {
    /// The footprint, and the layout that names the same elements once it is packed.
    pub fn of(layout: &Layout) -> (Footprint, Layout) {
        let (size, span) = (layout.dtype.size(), super::span(layout));
        let stride = |axis: usize| layout.strides[axis].unsigned_abs() * size;
        let mut moving: Dims<usize> =
            (0..layout.ndim()).filter(|&axis| layout.shape[axis] > 1 && stride(axis) != 0).collect();
        moving.sort_unstable_by_key(|&axis| stride(axis));

        let mut footprint = Footprint { start: span.start, axes: Dims::new(), run: size };
        let mut packed = Layout::dense(layout.dtype, &layout.shape);
        (0..layout.ndim()).filter(|&axis| layout.shape[axis] > 1).for_each(|axis| packed.strides[axis] = 0);
        let (mut reach, mut step) = (size, 1);
        for axis in moving {
            let extent = layout.shape[axis];
            if stride(axis) < reach {
                // Windows that overlap or interleave take all that lies between their ends.
                let offset = layout.offset - (span.start / size) as isize;
                let footprint = Footprint { start: span.start, axes: Dims::new(), run: span.len() };
                return (footprint, Layout { offset, ..layout.clone() });
            }
            if footprint.axes.is_empty() && stride(axis) == footprint.run {
                footprint.run *= extent;
            } else {
                footprint.axes.insert(0, (extent, stride(axis)));
            }
            packed.strides[axis] = step * layout.strides[axis].signum();
            packed.offset += if layout.strides[axis] < 0 { step * (extent as isize - 1) } else { 0 };
            reach += (extent - 1) * stride(axis);
            step *= extent as isize;
        }
        (footprint, packed)
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().map(|axis| axis.0).product::<usize>() * self.run
    }

    /// The packed bytes that come from these addresses.
    pub fn within(&self, addresses: &Range<usize>) -> Range<usize> {
        self.below(addresses.start)..self.below(addresses.end)
    }

    fn below(&self, address: usize) -> usize {
        let (mut rest, mut count, mut inner) = (address.saturating_sub(self.start), 0, self.bytes());
        for &(extent, stride) in &self.axes {
            let index = (rest / stride).min(extent - 1);
            inner /= extent;
            count += index * inner;
            rest -= index * stride;
        }
        count + rest.min(self.run)
    }

    fn address(&self, packed: usize) -> usize {
        let (mut runs, mut address) = (packed / self.run, self.start + packed % self.run);
        for &(extent, stride) in self.axes.iter().rev() {
            address += runs % extent * stride;
            runs /= extent;
        }
        address
    }

    /// The addresses from the first of these packed bytes to the last.
    pub fn span(&self, packed: &Range<usize>) -> Range<usize> {
        self.address(packed.start)..self.address(packed.end - 1) + 1
    }

    /// Gives `visit` each run of these packed bytes: its place in their span, its place among them, and its length.
    pub fn for_each_run(&self, packed: &Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let (extent, stride) = self.axes.last().copied().unwrap_or((1, 0));
        let (first, mut at) = (self.address(packed.start), packed.start);
        while at < packed.end {
            let mut skipped = at % self.run;
            let mut address = self.address(at - skipped);
            for _ in at / self.run % extent..extent {
                let length = (self.run - skipped).min(packed.end - at);
                visit(address + skipped - first, at - packed.start, length);
                (address, at, skipped) = (address + stride, at + length, 0);
                if at == packed.end {
                    break;
                }
            }
        }
    }
}
