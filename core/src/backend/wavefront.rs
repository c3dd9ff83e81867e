//! How far each loop nest of a launch must lag behind the others, if all are to run in one sweep down the rows.
//!
//! Take `t = sin(a)` and then `b[1:-1] = t[2:] - t[:-2]`. Row `j` of the second nest needs rows `j` to `j + 2` of the
//! first. So it has the *interval* from `j + 0` to `j + 2`, and row `i` of the first has that from `i` to `i`. The
//! interval of a row always contains those of the rows that it depends on. Two things follow:
//!
//! - Rows may run in the order of their intervals' ends, and then `t` needs room for only three rows.
//! - Rows whose intervals have nothing in common are independent, so threads can take a band each.
//!
//! The analysis is sound for any nests. Where they do not line up, the intervals are as long as the arrays. The planner
//! asks it which nests are worth joining, and a backend how to run them.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::Shift;
use crate::array::{Layout, memory_order};
use crate::bytecode::Axes;
use crate::kernel::FoldOrder;

/// An array that a loop nest reads or writes.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// Operands that may share memory have the same number.
    pub array: usize,
    pub layout: &'a Layout,
    pub writes: bool,
    /// False if any index of the nest may touch any element of the array, as in the source of a gather.
    pub is_affine: bool,
}

pub struct LoopNest<'a> {
    pub shape: &'a [usize],
    pub folded: Axes,
    pub order: Option<&'a FoldOrder>,
    pub shift: Option<Shift>,
    pub operands: SmallVec<[Operand<'a>; 8]>,
}

impl LoopNest<'_> {
    /// The axis that is outermost in memory, unless it is folded. A *row* is everything at one index of it.
    pub fn row_axis(&self) -> Option<usize> {
        let axis = match (self.shift, self.order) {
            (Some(shift), _) => shift.axis,
            (_, Some(order)) => *order.axes.first()?,
            _ => {
                let layouts = self.operands.iter().filter(|operand| operand.is_affine).map(|operand| operand.layout);
                memory_order(self.shape.len(), layouts).into_iter().find(|&axis| self.shape[axis] > 1)?
            }
        };
        (!self.folded.contains(axis)).then_some(axis)
    }
}

/// The bytes of an array that a pass touches in its first row, and how far they move with each row.
#[derive(Clone)]
pub struct Footprint {
    pub array: usize,
    pub bytes: Range<isize>,
    pub pitch: isize,
    pub writes: bool,
}

impl Footprint {
    fn new(&Operand { array, layout, writes, is_affine }: &Operand<'_>, axis: Option<usize>) -> Footprint {
        if !is_affine {
            return Footprint { array, bytes: 0..isize::MAX / 2, pitch: 0, writes };
        }
        let Some(axis) = axis else { return Footprint { array, bytes: layout.byte_span(), pitch: 0, writes } };
        let (Range { start, end }, pitch) = (layout.byte_span(), layout.strides[axis] * layout.dtype.size() as isize);
        let length = (layout.shape[axis] as isize - 1) * pitch;
        Footprint { array, bytes: start - length.min(0)..end - length.max(0), pitch, writes }
    }

    /// The bytes that this many rows touch.
    pub fn span(&self, rows: usize) -> Range<isize> {
        let length = (rows as isize - 1) * self.pitch;
        self.bytes.start + length.min(0)..self.bytes.end + length.max(0)
    }
}

/// A loop over rows. A nest is one pass. With a [`Shift`] it is two: one computes into a temporary, and one stores that.
pub struct Pass {
    pub nest: usize,
    /// It is the second of two. Its footprints are the temporary's and the output's.
    pub is_store: bool,
    /// `None` if the whole nest counts as one row, as a write to the edge of a grid does.
    pub axis: Option<usize>,
    pub rows: usize,
    /// The interval of row `j` is from `j + early` to `j + late`.
    pub early: isize,
    pub late: isize,
    /// One for each operand.
    pub footprints: SmallVec<[Footprint; 8]>,
    /// Passes have the same number if dependences connect them.
    component: usize,
}

impl Pass {
    /// The values of `i - j` for which row `i` of this pass and row `j` of a later one may conflict.
    fn distances(&self, later: &Pass) -> Option<RangeInclusive<isize>> {
        let pairs = self.footprints.iter().flat_map(|a| later.footprints.iter().map(move |b| (a, b)));
        let conflicts = pairs.filter(|(a, b)| a.array == b.array && (a.writes || b.writes));
        let distances = conflicts.filter_map(|(a, b)| distances((a, self.rows), (b, later.rows)));
        distances.reduce(|all, next| *all.start().min(next.start())..=*all.end().max(next.end()))
    }
}

fn distances((a, m): (&Footprint, usize), (b, n): (&Footprint, usize)) -> Option<RangeInclusive<isize>> {
    let (span_a, span_b, any) = (a.span(m), b.span(n), 1 - n as isize..=m as isize - 1);
    if span_a.end <= span_b.start || span_b.end <= span_a.start {
        return None;
    }
    let pitch = if m == 1 { b.pitch } else { a.pitch };
    if pitch == 0 || (n > 1 && b.pitch != pitch) {
        return Some(any);
    }
    // The rows meet if `(i - j) * pitch` lies strictly between these.
    let (low, high) = (b.bytes.start - a.bytes.end, b.bytes.end - a.bytes.start);
    let (low, high) = if pitch > 0 { (low, high) } else { (-high, -low) };
    let (least, most) = (low.div_euclid(pitch.abs()) + 1, (high - 1).div_euclid(pitch.abs()));
    Some(least.max(*any.start())..=most.min(*any.end())).filter(|distances| !distances.is_empty())
}

/// The rows of an array that are in use when the sweep is at position `p`: from `p + rows.start` to `p + rows.end`.
pub struct Window {
    pub pitch: usize,
    pub rows: Range<isize>,
}

pub struct Wavefront {
    pub passes: Vec<Pass>,
}

impl Wavefront {
    pub fn new(nests: &[LoopNest<'_>]) -> Wavefront {
        let axes: SmallVec<[Option<usize>; 8]> = nests.iter().map(LoopNest::row_axis).collect();
        let pitches = widest_pitches(nests, &axes);
        let mut wavefront = Wavefront { passes: Vec::with_capacity(nests.len() + 1) };
        for (number, (nest, axis)) in nests.iter().zip(axes).enumerate() {
            let is_within_a_row = |operand: &Operand<'_>| {
                let is_wide = |&(array, pitch): &(usize, usize)| {
                    array == operand.array && operand.layout.byte_span().len() <= pitch
                };
                operand.is_affine && pitches.iter().any(is_wide)
            };
            // A row that is only read may be broadcast, and says nothing of the nest.
            let is_one_row = nest.operands.iter().any(|operand| operand.writes && is_within_a_row(operand));
            wavefront.add_nest(number, nest, axis.filter(|_| !is_one_row));
        }
        wavefront
    }

    /// The number of the array through which a nest with a [`Shift`] stores.
    pub fn temporary(nest: usize) -> usize {
        usize::MAX - nest
    }

    fn add_nest(&mut self, number: usize, nest: &LoopNest<'_>, axis: Option<usize>) {
        let (rows, component) = (axis.map_or(1, |axis| nest.shape[axis]), self.passes.len());
        let pass = |is_store, footprints| Pass {
            nest: number,
            is_store,
            axis,
            rows,
            early: 0,
            late: 0,
            footprints,
            component,
        };
        let mut footprints: SmallVec<_> = nest.operands.iter().map(|operand| Footprint::new(operand, axis)).collect();
        let shifted = nest.shift.zip(nest.operands.iter().position(|operand| operand.writes));
        let Some((Shift { reach, .. }, out)) = shifted else { return self.add(pass(false, footprints), 0) };
        let layout = nest.operands[out].layout;
        let row_bytes = (layout.size() / rows * layout.dtype.size()) as isize;
        let pitch = if axis.is_some() { row_bytes } else { 0 };
        let temporary = Footprint { array: Wavefront::temporary(number), bytes: 0..row_bytes, pitch, writes: true };
        let out = std::mem::replace(&mut footprints[out], temporary.clone());
        self.add(pass(false, footprints), 0);
        let store = pass(true, [Footprint { writes: false, ..temporary }, out].into_iter().collect());
        self.add(store, reach.min(rows - 1) as isize);
    }

    /// Gives a pass the shortest intervals that its dependences allow. A store has this `reach`.
    fn add(&mut self, mut pass: Pass, reach: isize) {
        let mut is_placed = false;
        for at in (0..self.passes.len()).rev() {
            let earlier = &self.passes[at];
            let distances = if earlier.nest == pass.nest { Some(-reach..=reach) } else { earlier.distances(&pass) };
            let Some(distances) = distances else { continue };
            let (early, late, component) =
                (earlier.early + distances.start(), earlier.late + distances.end(), earlier.component);
            if !std::mem::replace(&mut is_placed, true) {
                (pass.early, pass.late, pass.component) = (early, late, component);
                continue;
            }
            // Passes that nothing connected yet may move as a whole: `u[-1] = 0` finds its place when `u` is read.
            let step = if component == pass.component { 0 } else { (pass.early + pass.late - early - late) / 2 };
            if component != pass.component {
                for moved in self.passes.iter_mut().filter(|other| other.component == component) {
                    (moved.early, moved.late, moved.component) =
                        (moved.early + step, moved.late + step, pass.component);
                }
            }
            (pass.early, pass.late) = (pass.early.min(early + step), pass.late.max(late + step));
        }
        self.passes.push(pass);
    }

    /// The length of the longest interval.
    pub fn spread(&self) -> usize {
        self.passes.iter().map(|pass| pass.late.abs_diff(pass.early)).max().unwrap_or(0)
    }

    /// All that the intervals cover.
    pub fn positions(&self) -> Range<isize> {
        let start = self.passes.iter().map(|pass| pass.early).min().unwrap_or(0);
        start..self.passes.iter().map(|pass| pass.late + pass.rows as isize).max().unwrap_or(0)
    }

    /// The passes that touch an array, each with a footprint on it.
    pub fn uses(&self, array: usize) -> impl Iterator<Item = (&Pass, &Footprint)> + Clone {
        let all = self.passes.iter().flat_map(|pass| pass.footprints.iter().map(move |footprint| (pass, footprint)));
        all.filter(move |(_, footprint)| footprint.array == array)
    }

    /// The window that moves down an array. `None` unless each row of a pass touches just one row of the array.
    pub fn window(&self, array: usize) -> Option<Window> {
        let pitch = self.uses(array).map(|(_, footprint)| footprint.pitch).max().filter(|&pitch| pitch > 0)?;
        let (mut least, mut most) = (isize::MAX, isize::MIN);
        for (pass, Footprint { bytes, pitch: own, .. }) in self.uses(array) {
            let row = bytes.start.div_euclid(pitch);
            if bytes.end > (row + 1) * pitch || (pass.rows > 1 && *own != pitch) {
                return None;
            }
            (least, most) = (least.min(row - pass.late), most.max(row - pass.late));
        }
        Some(Window { pitch: pitch as usize, rows: least..most })
    }
}

/// For each array, the longest distance in bytes between the rows of a nest.
fn widest_pitches(nests: &[LoopNest<'_>], axes: &[Option<usize>]) -> SmallVec<[(usize, usize); 8]> {
    let mut pitches = SmallVec::<[(usize, usize); 8]>::new();
    for (nest, axis) in nests.iter().zip(axes).filter_map(|(nest, axis)| Some((nest, (*axis)?))) {
        for Operand { array, layout, .. } in nest.operands.iter().filter(|operand| operand.is_affine) {
            let pitch = layout.broadcast_stride(axis, nest.shape.len()).unsigned_abs() * layout.dtype.size();
            match pitches.iter_mut().find(|known| known.0 == *array) {
                Some(known) => known.1 = known.1.max(pitch),
                None => pitches.push((*array, pitch)),
            }
        }
    }
    pitches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_are_those_of_the_rows_that_meet() {
        let footprints = || {
            let sized = (-7..8).flat_map(|start| (1..6).map(move |length| start..start + length));
            let moving = sized.flat_map(|bytes| [-3, 0, 2, 3].map(|pitch| (bytes.clone(), pitch)));
            moving.flat_map(|(bytes, pitch)| {
                [1, 4].map(|rows| (Footprint { array: 0, bytes: bytes.clone(), pitch, writes: true }, rows))
            })
        };
        for ((a, m), (b, n)) in footprints().step_by(7).flat_map(|a| footprints().map(move |b| (a.clone(), b))) {
            let row = |of: &Footprint, at: isize| of.bytes.start + at * of.pitch..of.bytes.end + at * of.pitch;
            let meet = |&(i, j): &(isize, isize)| row(&a, i).any(|byte| row(&b, j).contains(&byte));
            let pairs = (0..m as isize).flat_map(|i| (0..n as isize).map(move |j| (i, j)));
            let (wanted, got) = (pairs.filter(meet).map(|(i, j)| i - j), distances((&a, m), (&b, n)));
            assert!(wanted.clone().all(|distance| got.as_ref().is_some_and(|got| got.contains(&distance))));
            if a.pitch == b.pitch && a.pitch != 0 {
                assert_eq!(got, wanted.clone().min().zip(wanted.max()).map(|(least, most)| least..=most));
            }
        }
    }
}
