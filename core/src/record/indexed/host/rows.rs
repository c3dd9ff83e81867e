//! Moving the rows that keys pick. The keys become offsets a batch at a time, so no index is made for each element.

use ndfuse_types::{DType, Flags, Op};

use super::keys::{each_indexed, to_offsets};
use super::masks::{bytes, each_true, pack};
use super::walk::{Walk, first_outside};
use crate::array::{Dims, View};

/// How much of a row whose elements lie far apart is moved before the next row, so that both use the same cache lines.
const STRIP: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Gather,
    Scatter,
    Add,
}

#[derive(Clone, Copy)]
pub enum Keys<'a> {
    /// In C order, with the shape of the indexed axes.
    Mask(&'a View),
    /// An int64 array for each indexed axis.
    Indices(&'a [&'a View]),
}

/// An axis of a row, with its steps in bytes.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    in_table: isize,
    in_other: isize,
}

struct Rows {
    table: *mut u8,
    other: *mut u8,
    /// The block's axes in the other array.
    block: Walk,
    row: Dims<Axis>,
    /// The bytes that move as one: an element, or a row that is dense on both sides.
    unit: usize,
}

type Mover = unsafe fn(&Rows, usize, &[isize]);

/// Whether [`Transfer::Add`] has a loop for this type.
pub fn adds(dtype: DType) -> bool {
    !matches!(dtype, DType::Bool | DType::F16)
}

/// Moves rows between `table`, whose first `indexed` axes the keys pick along, and `other`. Returns the exceptions
/// raised, or an index with the extent that it is outside, in which case the table is unchanged.
///
/// # Safety
/// `at` gives each array's origin. `other` has the table's type, and the axes that the keys broadcast to (for a mask,
/// one), then a row's. The array that is written overlaps no other.
#[inline]
pub unsafe fn transfer(
    transfer: Transfer,
    at: &dyn Fn(&View) -> *mut u8,
    (table, indexed): (&View, usize),
    keys: Keys<'_>,
    other: &View,
) -> Result<Flags, (i64, usize)> {
    let (size, is_empty) = (table.dtype().size(), other.size() == 0);
    if let Keys::Indices(keys) = keys
        && (transfer != Transfer::Gather || is_empty)
    {
        for (key, &extent) in keys.iter().zip(table.shape()) {
            // SAFETY: the key is an int64 array.
            let outside = unsafe { first_outside(at(key), &key.layout, -(extent as i64), extent as i64) };
            outside.map_or(Ok(()), |index| Err((index, extent)))?;
        }
    }
    if is_empty {
        return Ok(Flags::NONE);
    }
    let block = &other.shape()[..other.ndim() + indexed - table.ndim()];
    if let Keys::Mask(mask) = keys
        && indexed == table.ndim()
        && transfer != Transfer::Add
        && table.layout.is_c_contiguous()
        && other.layout.is_c_contiguous()
    {
        let pack = if transfer == Transfer::Gather { packer::<true>(size) } else { packer::<false>(size) };
        // SAFETY: the mask has the table's shape, and both arrays are dense.
        unsafe { pack(bytes(at(mask), mask.size()), at(table), at(other), other.size()) };
        return Ok(Flags::NONE);
    }
    let walk = Walk::new(other.layout.axes().take(block.len()), size);
    let mut rows = Rows { table: at(table), other: at(other), block: walk, row: Dims::new(), unit: size };
    if indexed < table.ndim() {
        rows.set_row(table.layout.axes().skip(indexed), &other.layout.strides[block.len()..], transfer);
    }
    let mover = match transfer {
        Transfer::Gather => copier::<true>(rows.unit),
        Transfer::Scatter => copier::<false>(rows.unit),
        Transfer::Add => {
            Flags::take();
            adder(table.dtype())
        }
    };
    // SAFETY: each offset is that of a row of the table, and there are at most as many as the block has rows.
    unsafe {
        let visit = |done, offsets: &[isize]| mover(&rows, done, offsets);
        match keys {
            Keys::Indices(keys) => each_indexed(at, keys, &table.layout, block, visit)?,
            Keys::Mask(mask) => {
                let picked = Walk::new(table.layout.axes().take(indexed), size);
                each_true(bytes(at(mask), mask.size()), block[0], |done, positions| {
                    to_offsets(&picked, positions);
                    visit(done, positions);
                });
            }
        }
    }
    Ok(if transfer == Transfer::Add { Flags::take() & Op::Add.raises(table.dtype()) } else { Flags::NONE })
}

impl Rows {
    fn set_row(&mut self, in_table: impl Iterator<Item = (usize, isize)>, in_other: &[isize], transfer: Transfer) {
        let size = self.unit as isize;
        for ((extent, stride), other) in in_table.zip(in_other).filter(|((extent, _), _)| *extent != 1) {
            self.row.push(Axis { extent, in_table: stride * size, in_other: other * size });
        }
        self.row.sort_unstable_by_key(|axis| std::cmp::Reverse(axis.in_table.unsigned_abs()));
        while let Some(inner) = self.row.last().filter(|_| transfer != Transfer::Add)
            && [inner.in_table, inner.in_other] == [self.unit as isize; 2]
        {
            self.unit *= inner.extent;
            self.row.pop();
        }
    }

    /// Calls `step` on each unit of these rows, in the table and in the other array. Rows that are the same in the
    /// table are taken in order.
    #[inline(always)]
    fn each(&self, done: usize, offsets: &[isize], step: impl Fn(*mut u8, *mut u8) + Copy) {
        let pitch = self.block.step;
        self.block.runs(done, offsets.len(), |start, run| {
            let offsets = &offsets[run];
            let across = |table: *mut u8, mut other: *mut u8| {
                for &offset in offsets {
                    step(table.wrapping_offset(offset), other);
                    other = other.wrapping_offset(pitch);
                }
            };
            let other = self.other.wrapping_offset(start);
            let Some((&inner, outer)) = self.row.split_last() else { return across(self.table, other) };
            let is_scattered = inner.in_table.unsigned_abs() > 4 * self.unit;
            let strip = if is_scattered { STRIP } else { inner.extent };
            let goes_across = inner.extent < 4 || (is_scattered && pitch.abs() < inner.in_other.abs());
            each_corner(outer, self.table, other, &mut |table, other| {
                let at = |k: usize| {
                    (
                        table.wrapping_offset(k as isize * inner.in_table),
                        other.wrapping_offset(k as isize * inner.in_other),
                    )
                };
                if goes_across {
                    return (0..inner.extent).map(at).for_each(|(table, other)| across(table, other));
                }
                for first in (0..inner.extent).step_by(strip) {
                    for (row, &offset) in offsets.iter().enumerate() {
                        for (table, other) in (first..inner.extent.min(first + strip)).map(at) {
                            step(table.wrapping_offset(offset), other.wrapping_offset(row as isize * pitch));
                        }
                    }
                }
            });
        });
    }
}

fn each_corner(axes: &[Axis], table: *mut u8, other: *mut u8, visit: &mut dyn FnMut(*mut u8, *mut u8)) {
    let Some((axis, inner)) = axes.split_first() else { return visit(table, other) };
    for at in 0..axis.extent as isize {
        each_corner(inner, table.wrapping_offset(at * axis.in_table), other.wrapping_offset(at * axis.in_other), visit);
    }
}

fn copier<const GATHER: bool>(unit: usize) -> Mover {
    /// With `N` of 0, for a unit of any size.
    unsafe fn copy<const GATHER: bool, const N: usize>(rows: &Rows, done: usize, offsets: &[isize]) {
        let unit = rows.unit;
        rows.each(done, offsets, move |table, other| {
            let (from, to) = if GATHER { (table, other) } else { (other, table) };
            // SAFETY: both are units of arrays that do not overlap.
            unsafe { to.copy_from_nonoverlapping(from, if N == 0 { unit } else { N }) }
        });
    }
    match unit {
        1 => copy::<GATHER, 1>,
        2 => copy::<GATHER, 2>,
        4 => copy::<GATHER, 4>,
        8 => copy::<GATHER, 8>,
        16 => copy::<GATHER, 16>,
        24 => copy::<GATHER, 24>,
        _ => copy::<GATHER, 0>,
    }
}

fn packer<const GATHER: bool>(size: usize) -> unsafe fn(&[u8], *mut u8, *mut u8, usize) {
    match size {
        1 => pack::<GATHER, 1>,
        2 => pack::<GATHER, 2>,
        4 => pack::<GATHER, 4>,
        8 => pack::<GATHER, 8>,
        _ => pack::<GATHER, 16>,
    }
}

fn adder(dtype: DType) -> Mover {
    /// An element is `PARTS` numbers.
    unsafe fn add<T: Copy + std::ops::AddAssign, const PARTS: usize>(rows: &Rows, done: usize, offsets: &[isize]) {
        rows.each(done, offsets, |table, other| {
            // SAFETY: both are elements of this type.
            (0..PARTS).for_each(|part| unsafe { *table.cast::<T>().add(part) += *other.cast::<T>().add(part) });
        });
    }
    use std::num::Wrapping;
    match (dtype, dtype.size()) {
        (DType::F32, _) => add::<f32, 1>,
        (DType::F64, _) => add::<f64, 1>,
        (DType::C64, _) => add::<f32, 2>,
        (DType::C128, _) => add::<f64, 2>,
        (_, 1) => add::<Wrapping<u8>, 1>,
        (_, 2) => add::<Wrapping<u16>, 1>,
        (_, 4) => add::<Wrapping<u32>, 1>,
        _ => add::<Wrapping<u64>, 1>,
    }
}
