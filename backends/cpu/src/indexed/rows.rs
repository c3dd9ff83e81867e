//! Moving rows between their places in a table and the packed array.

use std::num::Wrapping;

use ndfuse_core::{DType, Dims, Layout, Op};
use ndfuse_tiles::{Source, Target, map_loop};

use super::keys::{Outside, Places, UNROLLED};
use super::walk::Walk;
use super::{OUT, Origins};

/// How much of a row whose elements lie far apart is moved before the next row, and for how many rows in turn, so that
/// they use the same cache lines.
const STRIP: usize = 512;
const ROWS_IN_A_STRIP: usize = 960;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Take,
    Put,
    Add,
}

/// An axis of a row, with its steps in bytes.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    in_table: isize,
    in_packed: isize,
}

pub struct Rows {
    direction: Direction,
    dtype: DType,
    /// The axes of the packed array that count rows.
    picks: Walk,
    /// The longest steps in the table first.
    row: Dims<Axis>,
    /// The bytes that move as one: an element, or elements that are contiguous on both sides.
    unit: usize,
    mover: Mover,
}

/// Moves rows from the table's `start` and from a packed row on, after which those are evenly spaced.
type Mover = unsafe fn(&Rows, [*mut u8; 2], &Places) -> Result<(), Outside>;

impl Rows {
    /// The rows of a table whose first axes, this many, are `leading`. Without packed rows they are all one scalar.
    #[inline]
    pub fn new(direction: Direction, table: &Layout, leading: usize, packed: Option<&Layout>) -> Rows {
        let (dtype, size, row_axes) = (table.dtype, table.dtype.size(), table.ndim() - leading);
        let picks =
            packed.map_or(Walk::still(), |packed| Walk::new(packed.axes().take(packed.ndim() - row_axes), size));
        let (mut row, mut unit) = (Dims::new(), size);
        if row_axes > 0 {
            for (axis, (extent, stride)) in table.axes().skip(leading).enumerate().filter(|(_, axis)| axis.0 != 1) {
                let in_packed = packed.map_or(0, |packed| packed.strides[packed.ndim() - row_axes + axis]);
                row.push(Axis { extent, in_table: stride * size as isize, in_packed: in_packed * size as isize });
            }
            row.sort_unstable_by_key(|axis| std::cmp::Reverse(axis.in_table.unsigned_abs()));
            while let Some(inner) = row.last().filter(|inner| [inner.in_table, inner.in_packed] == [unit as isize; 2]) {
                unit *= inner.extent;
                row.pop();
            }
        }
        let mover = match direction {
            Direction::Take => copier::<true>(unit),
            Direction::Put => copier::<false>(unit),
            Direction::Add => adder(dtype, unit),
        };
        Rows { direction, dtype, picks, row, unit, mover }
    }

    /// Moves the rows at these places, for the packed rows from number `first` on. Those that are the same in the table
    /// are taken in order. It stops at an index that is outside.
    ///
    /// # Safety
    /// The origins are those of the layouts, and the places are in that table. The packed array has these rows.
    #[inline]
    pub unsafe fn transfer(&self, origins: &Origins, first: usize, places: &Places) -> Result<(), Outside> {
        let (table, packed) = if self.direction == Direction::Take { (0, OUT) } else { (OUT, 0) };
        let (table, packed, mut done) = (origins.0[table].wrapping_offset(places.start), origins.0[packed], 0);
        while done < places.count {
            let (offset, left) = self.picks.run_at(first + done);
            let run = done..done + left.min(places.count - done);
            done = run.end;
            // SAFETY: the caller's promises hold for each run.
            unsafe { (self.mover)(self, [table, packed.wrapping_offset(offset)], &places.part(run)) }?;
        }
        Ok(())
    }

    /// Calls `step` on each unit of the rows, in the table and in the packed array.
    ///
    /// # Safety
    /// The places' indices are readable.
    #[inline(always)]
    unsafe fn each(
        &self,
        [table, packed]: [*mut u8; 2],
        places: &Places,
        step: impl Fn(*mut u8, *mut u8) + Copy,
    ) -> Result<(), Outside> {
        let (places, pitch) = (*places, self.picks.step);
        let across = |table: *mut u8, packed: *mut u8, places: Places| {
            let step =
                |at: usize, offset| step(table.wrapping_offset(offset), packed.wrapping_offset(at as isize * pitch));
            // SAFETY: the caller vouches for the indices.
            unsafe { places.each_offset(step) }
        };
        let Some((&inner, outer)) = self.row.split_last() else { return across(table, packed, places) };
        let is_scattered = inner.in_table.unsigned_abs() > 4 * self.unit;
        let strip = if is_scattered { STRIP } else { inner.extent };
        let goes_across = inner.extent < 4 || (is_scattered && pitch.abs() < inner.in_packed.abs());
        each_strip(&places, outer, [table, packed], pitch, &mut |[table, packed], places| {
            let column = |k: usize| {
                (
                    table.wrapping_offset(k as isize * inner.in_table),
                    packed.wrapping_offset(k as isize * inner.in_packed),
                )
            };
            if goes_across {
                return (0..inner.extent).map(column).try_for_each(|(table, packed)| across(table, packed, places));
            }
            for first in (0..inner.extent).step_by(strip) {
                for at in 0..places.count {
                    // SAFETY: `at` is below the count.
                    let offset = unsafe { places.offset(at) }?;
                    let one = |k: usize| {
                        let (table, packed) = column(k);
                        step(table.wrapping_offset(offset), packed.wrapping_offset(at as isize * pitch));
                    };
                    let (count, end) = (strip.min(inner.extent - first), inner.extent.min(first + strip));
                    (0..count / UNROLLED).for_each(|turn| (0..UNROLLED).for_each(|k| one(first + turn * UNROLLED + k)));
                    (end - count % UNROLLED..end).for_each(one);
                }
            }
            Ok(())
        })
    }
}

type Visit<'a> = dyn FnMut([*mut u8; 2], Places) -> Result<(), Outside> + 'a;

/// Visits some rows at a time, and for those each index of the `outer` axes of a row.
fn each_strip(
    places: &Places,
    outer: &[Axis],
    [table, packed]: [*mut u8; 2],
    pitch: isize,
    visit: &mut Visit<'_>,
) -> Result<(), Outside> {
    fn each_corner(axes: &[Axis], corner: [*mut u8; 2], places: Places, visit: &mut Visit<'_>) -> Result<(), Outside> {
        let Some((axis, inner)) = axes.split_first() else { return visit(corner, places) };
        (0..axis.extent as isize).try_for_each(|at| {
            let next = [corner[0].wrapping_offset(at * axis.in_table), corner[1].wrapping_offset(at * axis.in_packed)];
            each_corner(inner, next, places, visit)
        })
    }
    (0..places.count).step_by(ROWS_IN_A_STRIP).try_for_each(|first| {
        let part = places.part(first..places.count.min(first + ROWS_IN_A_STRIP));
        each_corner(outer, [table, packed.wrapping_offset(first as isize * pitch)], part, visit)
    })
}

#[inline]
fn copier<const TAKE: bool>(unit: usize) -> Mover {
    /// With `N` of 0, for a unit of any size.
    unsafe fn copy<const TAKE: bool, const N: usize>(
        rows: &Rows,
        starts: [*mut u8; 2],
        places: &Places,
    ) -> Result<(), Outside> {
        let unit = rows.unit;
        // SAFETY: each step gets units of two arrays that do not overlap.
        unsafe {
            rows.each(starts, places, move |table, packed| {
                let (from, to) = if TAKE { (table, packed) } else { (packed, table) };
                to.copy_from_nonoverlapping(from, if N == 0 { unit } else { N });
            })
        }
    }
    match unit {
        1 => copy::<TAKE, 1>,
        2 => copy::<TAKE, 2>,
        4 => copy::<TAKE, 4>,
        8 => copy::<TAKE, 8>,
        16 => copy::<TAKE, 16>,
        24 => copy::<TAKE, 24>,
        _ => copy::<TAKE, 0>,
    }
}

fn adder(dtype: DType, unit: usize) -> Mover {
    /// From this size a unit repays the call of a vectorised loop.
    const LONG_UNIT: usize = 128;

    /// A unit is `N` numbers of type `T`, or with `N` of 0 any number.
    unsafe fn add<T: Copy + std::ops::AddAssign, const N: usize>(
        rows: &Rows,
        starts: [*mut u8; 2],
        places: &Places,
    ) -> Result<(), Outside> {
        let count = if N == 0 { rows.unit / size_of::<T>() } else { N };
        // SAFETY: each step gets this many numbers on each side.
        unsafe {
            rows.each(starts, places, move |table, packed| {
                (0..count).for_each(|at| *table.cast::<T>().add(at) += *packed.cast::<T>().add(at));
            })
        }
    }

    unsafe fn add_tiles(rows: &Rows, starts: [*mut u8; 2], places: &Places) -> Result<(), Outside> {
        let (sum, count) = (map_loop(Op::Add, rows.dtype).expect("every type adds"), rows.unit / rows.dtype.size());
        // SAFETY: each step gets this many elements on each side, and the sum goes exactly over its first input.
        unsafe {
            rows.each(starts, places, move |table, packed| {
                let terms = [table, packed, packed].map(|ptr| Source { ptr, pitch: 0, repeated: false });
                sum(Target { ptr: table, pitch: 0 }, &terms, 1, count);
            })
        }
    }

    fn of<T: Copy + std::ops::AddAssign>(unit: usize) -> Mover {
        if unit == size_of::<T>() { add::<T, 1> } else { add::<T, 0> }
    }
    match (dtype.real(), dtype.size()) {
        (DType::Bool | DType::F16, _) => add_tiles,
        _ if unit >= LONG_UNIT => add_tiles,
        (DType::F32, _) if unit == 8 => add::<f32, 2>,
        (DType::F64, _) if unit == 16 => add::<f64, 2>,
        (DType::F32, _) => of::<f32>(unit),
        (DType::F64, _) => of::<f64>(unit),
        (_, 1) => of::<Wrapping<u8>>(unit),
        (_, 2) => of::<Wrapping<u16>>(unit),
        (_, 4) => of::<Wrapping<u32>>(unit),
        _ => of::<Wrapping<u64>>(unit),
    }
}
