//! Index arithmetic for a value that is read through another view than the one that it was written through.
//!
//! Let `t = x[::2] * 3` have 50 elements, and let a kernel read `t[10:]`. Its element `i` is element `10 + i` of `t`,
//! which comes from element `20 + 2 * i` of `x`. So [`reindex`] turns `x[::2]` into `x[20::2]`.
//!
//! An offset in the value's base is split into *coordinates*, one for each axis of the write, as a number is split into
//! digits. All is well if a step along a loop's axis always changes them alike, with no carry from one to the next.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use crate::array::{Dims, Layout};
use crate::kernel::Window;

/// An axis of a write, with the stride that an input has along it.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    stride: isize,
    input_stride: isize,
}

/// The write's axes in memory order, merged where the input's merge too. The last has stride 1.
fn axes_of(out: &Layout, input: &Layout) -> Option<Dims<Axis>> {
    let axis = |((extent, stride), &input_stride)| Axis { extent, stride, input_stride };
    let mut axes: Dims<Axis> = out.axes().zip(&input.strides).map(axis).filter(|axis| axis.extent > 1).collect();
    axes.sort_unstable_by_key(|axis| -axis.stride);
    axes.dedup_by(|inner, outer| {
        let extent = inner.extent as isize;
        let merges = outer.stride == inner.stride * extent && outer.input_stride == inner.input_stride * extent;
        if merges {
            *outer = Axis { extent: outer.extent * inner.extent, ..*inner };
        }
        merges
    });
    match axes.last().map(|axis| axis.stride) {
        Some(..=0) => return None,
        Some(1) => {}
        _ => axes.push(Axis { extent: 1, stride: 1, input_stride: 0 }),
    }
    Some(axes)
}

fn split(mut offset: isize, strides: impl Iterator<Item = isize>) -> Dims<isize> {
    let digit = |stride: isize| {
        let digit = offset.div_euclid(stride);
        offset -= digit * stride;
        digit
    };
    strides.map(digit).collect()
}

/// A coordinate as a function of a loop's indices.
struct Coordinate {
    at_zero: isize,
    steps: Dims<isize>,
}

impl Coordinate {
    /// Its least and greatest value in a window.
    fn bounds(&self, window: &Window) -> (isize, isize) {
        window.iter().zip(&self.steps).fold((self.at_zero, self.at_zero), |(low, high), (range, step)| {
            let (first, last) = (range.start as isize * step, (range.end - 1) as isize * step);
            (low + first.min(last), high + first.max(last))
        })
    }

    fn stays_below(&self, end: isize, window: &Window) -> bool {
        let (low, high) = self.bounds(window);
        0 <= low && high < end
    }

    /// Shrinks the window to where the coordinate is in a range, and says whether anything is left. `None` if that
    /// is no box.
    fn confine(&self, window: &mut Window, range: Range<isize>) -> Option<bool> {
        loop {
            let (low, high) = self.bounds(window);
            if high < range.start || range.end <= low {
                return Some(false);
            } else if range.start <= low && high < range.end {
                return Some(true);
            }
            let moving = (0..window.len()).filter(|&axis| window[axis].len() > 1);
            let axis = moving.max_by_key(|&axis| self.steps[axis].abs())?;
            let all = std::mem::replace(&mut window[axis], 0..1);
            let ((low, high), step) = (self.bounds(window), self.steps[axis]);
            let touching = multiples(step, range.start - high..=range.end - 1 - low, &all);
            let inside = multiples(step, range.start - low..=range.end - 1 - high, &all);
            if touching.is_empty() {
                return Some(false);
            } else if touching != inside && touching.len() > 1 {
                return None;
            }
            window[axis] = touching;
        }
    }
}

/// The indices among `all` whose product with `step`, which is not zero, lies in a range.
fn multiples(step: isize, range: RangeInclusive<isize>, all: &Range<usize>) -> Range<usize> {
    let (low, high) = if step > 0 { range.into_inner() } else { (-range.end(), -range.start()) };
    let clamp = |index: isize| index.clamp(all.start as isize, all.end as isize) as usize;
    clamp(-(-low).div_euclid(step.abs()))..clamp(high.div_euclid(step.abs()) + 1)
}

/// The coordinates of a view's elements, counted from `origin`. They are right wherever none of them carries.
fn coordinates(axes: &[Axis], origin: isize, view: &Layout, window: &Window) -> SmallVec<[Coordinate; 3]> {
    let split = |offset: isize| split(offset, axes.iter().map(|axis| axis.stride));
    let skipped: isize = window.iter().zip(&view.strides).map(|(range, stride)| range.start as isize * stride).sum();
    let corner = view.offset + skipped - origin;
    let start = split(corner);
    let mut coordinates: SmallVec<[_; 3]> =
        start.iter().map(|&at_zero| Coordinate { at_zero, steps: Dims::new() }).collect();
    for ((extent, stride), range) in view.axes().zip(window) {
        // Any step will do along an axis that the window holds still. This one lets the loop's axes merge.
        let still = || split(stride.abs()).into_iter().map(|digit| digit * stride.signum()).collect();
        let steps: Dims<isize> = match range.len() {
            _ if extent == 1 => Dims::from_elem(0, axes.len()),
            1 => still(),
            _ => split(corner + stride).iter().zip(&start).map(|(next, start)| next - start).collect(),
        };
        for (coordinate, step) in coordinates.iter_mut().zip(steps) {
            coordinate.at_zero -= range.start as isize * step;
            coordinate.steps.push(step);
        }
    }
    coordinates
}

/// The elements of `input` behind those that `view` reads in a window, if `out` was computed from `input`. The result
/// has the view's shape, and may leave its base outside the window. `None` if no strides can say it.
pub(super) fn reindex(input: &Layout, out: &Layout, view: &Layout, window: &Window) -> Option<Layout> {
    let axes = axes_of(out, input)?;
    let strides = Dims::from_elem(0, view.ndim());
    let mut layout = Layout { dtype: input.dtype, offset: input.offset, shape: view.shape.clone(), strides };
    for (axis, coordinate) in axes.iter().zip(coordinates(&axes, out.offset, view, window)) {
        coordinate.stays_below(axis.extent as isize, window).then_some(())?;
        layout.offset += coordinate.at_zero * axis.input_stride;
        for (stride, step) in layout.strides.iter_mut().zip(coordinate.steps) {
            *stride += step * axis.input_stride;
        }
    }
    Some(layout)
}

/// Shrinks a window to where `view` reads what was written through `out`, and says whether it does anywhere. `None` if
/// that is no box.
pub(super) fn confine(out: &Layout, view: &Layout, window: &mut Window) -> Option<bool> {
    let axes = axes_of(out, out)?;
    let (coordinates, corner) = (coordinates(&axes, 0, view, window), split(out.offset, axes.iter().map(|a| a.stride)));
    for (inner, pair) in axes.windows(2).enumerate().map(|(outer, pair)| (outer + 1, pair)) {
        let radix = pair[0].stride / pair[1].stride;
        let fits = pair[0].stride % pair[1].stride == 0 && corner[inner] + pair[1].extent as isize <= radix;
        (fits && coordinates[inner].stays_below(radix, window)).then_some(())?;
    }
    for ((axis, coordinate), start) in axes.iter().zip(coordinates).zip(corner) {
        if !coordinate.confine(window, start..start + axis.extent as isize)? {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether these views certainly take in all of a base of `size` elements between them.
pub(super) fn cover(views: &[&Layout], size: usize) -> bool {
    let moving = |view: &Layout| view.axes().filter(|&(n, stride)| n > 1 && stride != 0).collect::<Dims<_>>();
    let mut strides: Dims<isize> = views.iter().flat_map(|view| moving(view)).map(|axis| axis.1.abs()).collect();
    strides.push(1);
    strides.sort_unstable_by(|a, b| b.cmp(a));
    strides.dedup();
    if strides.windows(2).any(|pair| pair[0] % pair[1] != 0) {
        return views.len() > 1 && views.iter().any(|view| cover(&[view], size));
    }
    let radices = strides.windows(2).map(|pair| (pair[0] / pair[1]) as usize);
    let whole: Window = [size.div_ceil(strides[0] as usize)].into_iter().chain(radices).map(|end| 0..end).collect();
    let as_box = |view: &&Layout| {
        let lowest = view.byte_span().start / view.dtype.size() as isize;
        let corner = split(lowest, strides.iter().copied());
        let mut ranges: Window = corner.into_iter().map(|start| start as usize..start as usize + 1).collect();
        for (extent, stride) in moving(view) {
            ranges[strides.iter().position(|&own| own == stride.abs())?].end += extent - 1;
        }
        // A box that carries stands for more than this, which errs on the safe side.
        Some(ranges)
    };
    is_covered(whole, &views.iter().filter_map(as_box).collect::<Vec<_>>())
}

fn is_covered(mut rest: Window, boxes: &[Window]) -> bool {
    let Some((first, others)) = boxes.split_first() else { return false };
    if rest.iter().zip(first).any(|(a, b)| a.end <= b.start || b.end <= a.start) {
        return is_covered(rest, others);
    }
    (0..rest.len()).all(|axis| {
        let (all, taken) = (rest[axis].clone(), &first[axis]);
        let mut sides = [all.start..taken.start, taken.end..all.end].into_iter().filter(|side| !side.is_empty());
        let are_covered = sides.all(|side| {
            rest[axis] = side;
            is_covered(rest.clone(), others)
        });
        rest[axis] = all.start.max(taken.start)..all.end.min(taken.end);
        are_covered
    })
}
