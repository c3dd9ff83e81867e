//! `pad`, with constants or with copies of the array's own elements.
//!
//! Each axis is cut into a margin, the inside and a margin, and each of those is a band of the source. Reflecting
//! `[a, b, c]` by 2 and 1 gives `out[0:2] = source[2:0:-1]`, `out[2:5] = source` and `out[5:6] = source[1:2]`. A matrix
//! has the nine products of its axes' cuts, so that even the corners read the source and not the result.

use ndfuse_types::Scalar;
use smallvec::SmallVec;

use super::{Parts, c_or_fortran, too_large};
use crate::plan::MOST_PARTS;
use crate::{Dims, Error, Recorder, Result, View};

/// What the margins hold. Each is named after NumPy's mode.
#[derive(Clone, Copy, Debug)]
pub enum Padding<'a> {
    /// A value before and one after each axis. A later axis has the corners.
    Constant(&'a [[Scalar; 2]]),
    /// The nearest element.
    Edge,
    /// The elements from the other end.
    Wrap,
    /// A mirror image that leaves out the element at the edge.
    Reflect,
    /// A mirror image that starts with the element at the edge.
    Symmetric,
}

/// Positions of an axis that are copied to others.
#[derive(Clone, Copy)]
struct Cut {
    to: usize,
    length: usize,
    from: usize,
    /// 1 for a copy, -1 for a mirror image, and 0 to repeat the one position.
    step: isize,
}

impl Cut {
    /// Narrows the two sides of a copy along this axis. `origin` is the position of the source's first element.
    fn apply(self, axis: usize, origin: usize, (target, source): &mut (View, View)) {
        target.narrow(axis, self.to, self.length);
        source.narrow(axis, self.from - origin, if self.step == 0 { 1 } else { self.length });
        if self.step < 0 {
            source.reverse(axis);
        }
    }
}

/// One axis of the result, of which `low..high` has its values. That starts as the source's `extent`.
#[derive(Clone, Copy)]
struct Filled {
    low: usize,
    high: usize,
    extent: usize,
}

impl Filled {
    /// The copy from the filled positions to those just before them, or just after, of at most `wanted`. It copies
    /// whole periods, so that the next one finds the same pattern at its edge.
    fn next_to(self, is_after: bool, wanted: usize, padding: Padding<'_>) -> Cut {
        let Filled { low, high, extent } = self;
        let (step, skipped) = match padding {
            Padding::Wrap => (1, 0),
            Padding::Reflect if extent > 1 => (-1, 1),
            Padding::Symmetric => (-1, 0),
            _ => (0, 0),
        };
        let periods = (high - low - skipped) / (extent - skipped) * (extent - skipped);
        let length = if step == 0 { wanted } else { wanted.min(periods) };
        let from = match (step, is_after) {
            (0, false) => low,
            (0, true) => high - 1,
            (1, false) => low + periods - length,
            (1, true) => high - periods,
            (_, false) => low + skipped,
            (_, true) => high - skipped - length,
        };
        Cut { to: if is_after { high } else { low - length }, length, from, step }
    }
}

impl Recorder<'_> {
    /// A copy with margins of these widths before and after each axis.
    pub fn pad(&self, source: &View, widths: &[[usize; 2]], padding: Padding<'_>) -> Result<View> {
        let ndim = source.ndim();
        if widths.len() != ndim || matches!(padding, Padding::Constant(values) if values.len() != ndim) {
            let given = widths.len();
            return Err(Error::Value(format!("pad needs a pair of widths for each of {ndim} axes, not {given}")));
        }
        let mut shape = Dims::new();
        for (axis, (&extent, &[before, after])) in source.shape().iter().zip(widths).enumerate() {
            if extent == 0 && before.max(after) > 0 && !matches!(padding, Padding::Constant(_)) {
                return Err(Error::Value(format!("axis {axis} is empty, so only constants can pad it")));
            }
            shape.push(before.checked_add(after).and_then(|both| both.checked_add(extent)).ok_or_else(too_large)?);
        }
        self.check_device(source)?;
        let padded = self.empty(source.dtype(), &shape, c_or_fortran(source.layout()))?;
        match padding {
            _ if padded.size() == 0 => {}
            Padding::Constant(values) => self.assemble(&padded, &frame(&padded, source, widths, values))?,
            // Nothing fuses with a small array, so it takes the way with fewer copies.
            _ if padded.size() < self.runtime.eager_below() => self.pad_outwards(&padded, source, widths, padding)?,
            _ => match boxes(&padded, source, widths, padding) {
                Some(boxes) => self.assemble_views(&padded, &boxes)?,
                None => self.pad_outwards(&padded, source, widths, padding)?,
            },
        }
        Ok(padded)
    }

    /// Copies the inside, and then each margin from what has been filled. A wide margin doubles with each copy.
    fn pad_outwards(&self, padded: &View, source: &View, widths: &[[usize; 2]], padding: Padding<'_>) -> Result<()> {
        self.assign(&inside(padded, source, widths, 0), source.into())?;
        for (axis, (&extent, &[before, _])) in source.shape().iter().zip(widths).enumerate() {
            let (slab, end) = (inside(padded, source, widths, axis + 1), padded.shape()[axis]);
            let mut filled = Filled { low: before, high: before + extent, extent };
            while filled.low > 0 || filled.high < end {
                let is_after = filled.low == 0;
                let cut = filled.next_to(is_after, if is_after { end - filled.high } else { filled.low }, padding);
                let mut copy = (slab.clone(), slab.clone());
                cut.apply(axis, 0, &mut copy);
                self.assign(&copy.0, (&copy.1).into())?;
                (filled.low, filled.high) = (filled.low.min(cut.to), filled.high.max(cut.to + cut.length));
            }
        }
        Ok(())
    }
}

/// The result without the margins of the axes from `first` on.
fn inside(padded: &View, source: &View, widths: &[[usize; 2]], first: usize) -> View {
    let mut inside = padded.clone();
    (first..source.ndim()).for_each(|axis| inside.narrow(axis, widths[axis][0], source.shape()[axis]));
    inside
}

/// A fill for each margin, and then the inside.
fn frame<'a>(padded: &View, source: &'a View, widths: &[[usize; 2]], values: &[[Scalar; 2]]) -> Parts<'a> {
    let (mut parts, mut rest) = (Parts::new(), padded.clone());
    for axis in (0..source.ndim()).rev() {
        let ([before, after], extent) = (widths[axis], source.shape()[axis]);
        for (start, width, value) in [(0, before, values[axis][0]), (before + extent, after, values[axis][1])] {
            if width > 0 {
                parts.push((rest.band(axis, start, width), value.into()));
            }
        }
        rest.narrow(axis, before, extent);
    }
    parts.push((rest, source.into()));
    parts
}

/// The boxes of the result, each with the elements of the source that it copies, and the inside last. `None` if they
/// are too many to fuse, or if a margin is wider than one copy of the source.
fn boxes(padded: &View, source: &View, widths: &[[usize; 2]], padding: Padding<'_>) -> Option<Vec<(View, View)>> {
    let mut boxes = vec![(padded.clone(), source.clone())];
    for (axis, (&extent, &[before, after])) in source.shape().iter().zip(widths).enumerate() {
        let (filled, mut cuts) = (Filled { low: before, high: before + extent, extent }, SmallVec::<[Cut; 3]>::new());
        for (is_after, width) in [(false, before), (true, after)].into_iter().filter(|&(_, width)| width > 0) {
            cuts.push(Some(filled.next_to(is_after, width, padding)).filter(|cut| cut.length == width)?);
        }
        cuts.push(Cut { to: before, length: extent, from: before, step: 1 });
        if boxes.len() * cuts.len() > MOST_PARTS {
            return None;
        }
        let cut_up = |whole: &(View, View), cut: &Cut| {
            let mut part = whole.clone();
            cut.apply(axis, before, &mut part);
            part
        };
        boxes = boxes.iter().flat_map(|whole| cuts.iter().map(move |cut| cut_up(whole, cut))).collect();
    }
    Some(boxes)
}
