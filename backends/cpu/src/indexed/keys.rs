//! From integer keys to the places that they pick, a batch at a time, so that no array of positions is made.

use std::mem::MaybeUninit;
use std::ops::Range;

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Roles;
use ndfuse_core::{DType, Error, Layout};

use super::walk::Walk;
use super::{FIRST_KEY, Origins};

/// How many places are found before they are used.
pub const BATCH: usize = 960;
/// How many are taken in one turn of a loop.
pub const UNROLLED: usize = 4;

/// An index that is outside its axis.
pub struct Outside {
    pub index: i64,
    pub extent: usize,
}

impl From<Outside> for Error {
    #[cold]
    fn from(Outside { index, extent }: Outside) -> Error {
        Error::Index(format!("index {index} is out of bounds for size {extent}"))
    }
}

/// Rows of a table: for each index, the one that lies `start + index * stride` bytes from the table's origin.
#[derive(Clone, Copy)]
pub struct Places {
    pub indices: *const i64,
    /// From one index to the next, in elements.
    pub step: isize,
    pub count: usize,
    pub extent: usize,
    pub stride: isize,
    pub start: isize,
}

impl Places {
    #[inline(always)]
    pub fn part(&self, part: Range<usize>) -> Places {
        Places { indices: self.indices.wrapping_offset(part.start as isize * self.step), count: part.len(), ..*self }
    }

    /// The distance in bytes of place `at` from `start`.
    ///
    /// # Safety
    /// `at` is below the count, and the indices are readable.
    #[inline(always)]
    pub unsafe fn offset(&self, at: usize) -> Result<isize, Outside> {
        // SAFETY: the caller vouches for the index.
        Ok(wrap(unsafe { *self.indices.offset(at as isize * self.step) }, self.extent)? as isize * self.stride)
    }

    /// Visits the number and the [`Places::offset`] of each place in turn, up to one that is outside.
    ///
    /// # Safety
    /// The indices are readable.
    #[inline(always)]
    pub unsafe fn each_offset(&self, visit: impl Fn(usize, isize)) -> Result<(), Outside> {
        let mut at = 0;
        // Most keys have no negative index, and so need only be compared with the extent.
        while at + UNROLLED <= self.count {
            // SAFETY: these are below the count.
            let read = |k: usize| unsafe { *self.indices.offset((at + k) as isize * self.step) };
            let indices: [i64; UNROLLED] = std::array::from_fn(read);
            if indices.iter().any(|&index| index as u64 >= self.extent as u64) {
                break;
            }
            (0..UNROLLED).for_each(|k| visit(at + k, indices[k] as isize * self.stride));
            at += UNROLLED;
        }
        // SAFETY: as above.
        (at..self.count).try_for_each(|at| unsafe { self.offset(at) }.map(|offset| visit(at, offset)))
    }
}

/// The position that an index names along an axis.
#[inline(always)]
fn wrap(index: i64, extent: usize) -> Result<i64, Outside> {
    // Without a branch on the sign, which mixed signs would mispredict.
    let position = index.wrapping_add(index >> 63 & extent as i64);
    if (position as u64) < extent as u64 { Ok(position) } else { Err(Outside { index, extent }) }
}

/// Some leading axes of a table, taken as one.
pub struct Axes {
    walk: Walk,
    extent: usize,
    /// The distance in bytes of the lowest row from the first, which is not positive.
    lowest: isize,
}

impl Axes {
    #[inline]
    pub fn new(table: &Layout, axes: Range<usize>) -> Axes {
        let (size, axes) = (table.dtype.size(), table.axes().skip(axes.start).take(axes.len()));
        let lowest = axes.clone().map(|(extent, stride)| (extent as isize - 1) * stride.min(0) * size as isize).sum();
        Axes { extent: axes.clone().map(|axis| axis.0).product(), walk: Walk::new(axes, size), lowest }
    }

    /// The places at these indices, which may be overwritten.
    #[inline]
    pub fn places(&self, indices: &mut [i64]) -> Result<Places, Outside> {
        if self.walk.is_even() {
            return Ok(self.even_places(indices.as_ptr(), 1, indices.len()));
        }
        self.to_offsets(indices).map(|()| at_offsets(indices, self.lowest))
    }

    #[inline]
    fn even_places(&self, indices: *const i64, step: isize, count: usize) -> Places {
        Places { indices, step, count, extent: self.extent, stride: self.walk.step, start: 0 }
    }

    /// Replaces indices by their distances in bytes from the lowest row.
    fn to_offsets(&self, indices: &mut [i64]) -> Result<(), Outside> {
        let (extent, step, lowest) = (self.extent, self.walk.step as i64, self.lowest as i64);
        if self.walk.is_even() {
            return indices.iter_mut().try_for_each(|index| wrap(*index, extent).map(|at| *index = at * step - lowest));
        }
        // Rising indices, as a mask gives, mostly stay in one run, which spares the divisions.
        let (mut run, mut offset) = (0..0, 0);
        for index in indices {
            let at = wrap(*index, extent)?;
            if !run.contains(&at) {
                let (first, left) = self.walk.run_at(at as usize);
                (run, offset) = (at..at + left as i64, first as i64 - lowest);
            }
            *index = offset + (at - run.start) * step;
        }
        Ok(())
    }
}

fn at_offsets(offsets: &[i64], start: isize) -> Places {
    Places { indices: offsets.as_ptr(), step: 1, count: offsets.len(), extent: isize::MAX as usize, stride: 1, start }
}

/// An array of integers or bools, read in C order.
pub struct Listed {
    walk: Walk,
    dtype: DType,
}

impl Listed {
    #[inline]
    pub fn new(layout: &Layout) -> Listed {
        Listed { walk: Walk::new(layout.axes(), layout.dtype.size()), dtype: layout.dtype }
    }

    /// Reads at most a batch of the elements as int64.
    ///
    /// # Safety
    /// These elements lie where `origin` and the layout say.
    pub unsafe fn read<'b>(&self, origin: *const u8, part: Range<usize>, batch: &'b mut Batch) -> &'b mut [i64] {
        unsafe fn widen<T: Copy + Into<i64>>(first: *const u8, step: isize, slots: &mut [MaybeUninit<i64>]) {
            // SAFETY: the caller gives a run with an element for each slot.
            let at = |number: usize, step| unsafe { *first.offset(number as isize * step).cast::<T>() }.into();
            let mut fill =
                |step| slots.iter_mut().enumerate().for_each(|(number, slot)| _ = slot.write(at(number, step)));
            // With a constant step the loop uses vectors.
            if step == size_of::<T>() as isize { fill(size_of::<T>() as isize) } else { fill(step) }
        }
        let widen = match self.dtype {
            DType::I8 => widen::<i8>,
            DType::I16 => widen::<i16>,
            DType::I32 => widen::<i32>,
            DType::Bool | DType::U8 => widen::<u8>,
            DType::U16 => widen::<u16>,
            DType::U32 => widen::<u32>,
            _ => widen::<i64>,
        };
        let slots = &mut batch.0[..part.len()];
        // SAFETY: each run is one of the array's, and together they write every slot.
        unsafe {
            self.walk.runs(part.start, part.len(), |offset, run| {
                widen(origin.wrapping_offset(offset), self.walk.step, &mut slots[run]);
            });
            std::slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), slots.len())
        }
    }
}

pub struct Batch([MaybeUninit<i64>; BATCH]);

impl Batch {
    #[inline(always)]
    pub fn new() -> Batch {
        Batch([const { MaybeUninit::uninit() }; BATCH])
    }
}

/// An instruction's integer keys, each with the axes that it picks along.
pub struct Keys {
    first: (Listed, Axes),
    second: Option<(Listed, Axes)>,
}

impl Keys {
    #[inline]
    pub fn new(roles: &Roles<'_, Arg<'_>>) -> Keys {
        let mut keys = roles.keys().map(|(key, axes)| (Listed::new(key.layout), Axes::new(roles.table.layout, axes)));
        Keys { first: keys.next().expect("there is a first key"), second: keys.next() }
    }

    /// Visits the places of these picks in order, in batches, each with the number of its first pick.
    ///
    /// # Safety
    /// These picks of the keys lie where the origins say.
    #[inline]
    pub unsafe fn each(
        &self,
        origins: &Origins,
        picks: Range<usize>,
        mut visit: impl FnMut(usize, &Places) -> Result<(), Outside>,
    ) -> Result<(), Outside> {
        let ((key, axes), origin) = (&self.first, origins.0[FIRST_KEY].cast_const());
        if self.second.is_none() && key.dtype == DType::I64 && key.walk.is_even() && axes.walk.is_even() {
            let all = axes.even_places(origin.cast(), key.walk.step / size_of::<i64>() as isize, picks.end);
            return visit(picks.start, &all.part(picks));
        }
        let (mut batch, mut second_batch) = (Batch::new(), Batch::new());
        for start in picks.clone().step_by(BATCH) {
            let part = start..picks.end.min(start + BATCH);
            // SAFETY: the caller vouches for these picks.
            let indices = unsafe { key.read(origin, part.clone(), &mut batch) };
            let Some((second, second_axes)) = &self.second else {
                visit(start, &axes.places(indices)?)?;
                continue;
            };
            // SAFETY: as above.
            let others = unsafe { second.read(origins.0[FIRST_KEY + 1], part, &mut second_batch) };
            axes.to_offsets(indices)?;
            second_axes.to_offsets(others)?;
            indices.iter_mut().zip(&*others).for_each(|(offset, other)| *offset += other);
            visit(start, &at_offsets(indices, axes.lowest + second_axes.lowest))?;
        }
        Ok(())
    }
}
