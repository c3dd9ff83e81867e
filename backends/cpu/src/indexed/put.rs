//! Scatters by integer keys. Each element of the table gets its values in the keys' order, however many threads work.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::{Flags, Layout, Op, Result};
use ndfuse_tiles::{Source, Target, map_loop};

use super::keys::{BATCH, Batch, Keys, Listed, Outside};
use super::rows::{Direction, Rows};
use super::{FIRST_KEY, OUT, Origins, Transfer, survey};
use crate::scratch::Scratch;

/// Each thread adds integers into a table of its own if that is at most this large, and gets this many picks for each
/// of its rows.
const PRIVATE_BYTES: usize = 1 << 20;
const PICKS_FOR_A_PRIVATE_ROW: usize = 16;
/// Threads divide each row between them if each gets this many bytes of it.
const NARROWEST_COLUMNS: usize = 512;

impl Transfer<'_> {
    /// # Safety
    /// As for [`super::execute`].
    #[inline]
    pub(super) unsafe fn put(&self) -> Result<Flags> {
        let (table, picks) = (self.table(), self.key().size());
        let is_counting = self.direction == Direction::Add && table.dtype.is_integer() && table.is_c_contiguous();
        let bytes = table.size() * table.dtype.size();
        // SAFETY: the caller's promises are passed on. Whatever writes one table on several threads takes turns.
        unsafe {
            if is_counting
                && bytes <= PRIVATE_BYTES
                && picks / PICKS_FOR_A_PRIVATE_ROW >= (bytes / self.row_bytes()).max(64)
            {
                return self.add_privately(bytes).map(|()| Flags::NONE);
            }
            // Keys that are still to be computed were checked when the instruction was recorded.
            if self.producer.is_none() {
                self.check_keys()?;
            }
            if let Some(places) = self.vector_places().filter(|_| self.only.is_none()) {
                return Ok(self.watch(|| self.rows().transfer(&self.origins, 0, &places))?);
            }
            let (keys, raised) = (Keys::new(&self.roles), AtomicU8::new(0));
            if let Some((axis, parts)) = self.columns() {
                return self.put_by_columns(&keys, axis, parts);
            }
            let rows = self.rows();
            self.work(0).share(|blocks| {
                while let Some(block) = blocks.next()? {
                    let put = || self.watch(|| self.put_picks(&keys, &rows, &block.origins, block.picks.clone()));
                    raised.fetch_or(blocks.in_turn(&block, put).transpose()?.map_or(0, Flags::bits), Relaxed);
                }
                Ok(())
            })?;
            Ok(Flags::from_bits(raised.into_inner()))
        }
    }

    /// Looks at every index first, so that an error leaves the table unchanged.
    ///
    /// # Safety
    /// The keys are in memory.
    #[inline]
    unsafe fn check_keys(&self) -> Result<(), Outside> {
        self.roles.keys().try_for_each(|(key, axes)| {
            let extent: usize = self.table().shape[axes].iter().product();
            // SAFETY: the caller vouches for the key.
            let (least, greatest) = unsafe { survey::extremes(self.threads, *key) };
            let outside =
                [least, greatest].into_iter().find(|index| !(-(extent as i64)..extent as i64).contains(index));
            outside.map_or(Ok(()), |index| Err(Outside { index, extent }))
        })
    }

    /// Runs `work`, and returns the exceptions that its additions raised.
    #[inline]
    fn watch(&self, work: impl FnOnce() -> Result<(), Outside>) -> Result<Flags, Outside> {
        if self.direction != Direction::Add {
            return work().map(|()| Flags::NONE);
        }
        Flags::take();
        work().map(|()| Flags::take() & Op::Add.raises(self.table().dtype))
    }

    /// # Safety
    /// These picks of the inputs lie where the origins say, and no other thread writes the rows' elements.
    unsafe fn put_picks(
        &self,
        keys: &Keys,
        rows: &Rows,
        origins: &Origins,
        picks: Range<usize>,
    ) -> Result<(), Outside> {
        // SAFETY: the caller vouches for the picks, of the mask too.
        unsafe {
            let Some(only) = self.only.map(Listed::new) else {
                return keys.each(origins, picks, |first, places| rows.transfer(origins, first, places));
            };
            let mut batch = Batch::new();
            picks.clone().step_by(BATCH).try_for_each(|start| {
                keys.each(origins, start..picks.end.min(start + BATCH), |first, places| {
                    let counts = only.read(origins.0[FIRST_KEY + 1], first..first + places.count, &mut batch);
                    let mut done = 0;
                    counts.chunk_by(|&a, &b| (a == 0) == (b == 0)).try_for_each(|run| {
                        let part = done..done + run.len();
                        done = part.end;
                        if run[0] == 0 {
                            Ok(())
                        } else {
                            rows.transfer(origins, first + part.start, &places.part(part))
                        }
                    })
                })
            })
        }
    }

    /// Integers add up alike in any order. The table is written only at the end, so its keys need no look beforehand.
    ///
    /// # Safety
    /// As for [`super::execute`], with a C-contiguous table of integers that has this many bytes.
    unsafe fn add_privately(&self, bytes: usize) -> Result<()> {
        let (keys, rows, dtype) = (Keys::new(&self.roles), self.rows(), self.table().dtype);
        let sum = map_loop(Op::Add, dtype).expect("every type adds");
        // SAFETY: both tables have these bytes.
        let add = |to: *mut u8, from: *mut u8| unsafe {
            let terms = [to, from, from].map(|ptr| Source { ptr, pitch: 0, repeated: false });
            sum(Target { ptr: to, pitch: 0 }, &terms, 1, bytes / dtype.size());
        };
        let totals = Mutex::new(vec![0u64; bytes.div_ceil(size_of::<u64>())]);
        self.work(self.nanoseconds(self.key().size())).share(|blocks| {
            let own = Scratch::new(bytes)?;
            // SAFETY: the scratch memory has the table's size, and is this thread's alone.
            unsafe {
                own.ptr().write_bytes(0, bytes);
                while let Some(mut block) = blocks.next()? {
                    block.origins.0[OUT] = own.ptr();
                    self.put_picks(&keys, &rows, &block.origins, block.picks)?;
                }
            }
            add(totals.lock().unwrap_or_else(PoisonError::into_inner).as_mut_ptr().cast(), own.ptr());
            Ok(())
        })?;
        add(self.origins.0[OUT], totals.into_inner().unwrap_or_else(PoisonError::into_inner).as_mut_ptr().cast());
        Ok(())
    }

    /// The axis of a row along which threads should divide the table, counted from the last, and into how many parts.
    #[inline]
    fn columns(&self) -> Option<(usize, usize)> {
        let parts = (self.row_bytes() / NARROWEST_COLUMNS).min(self.threads.count());
        if parts < 2 || self.producer.is_some() || !self.threads.would_help(self.nanoseconds(self.key().size())) {
            return None;
        }
        let row = self.table().axes().rev().take(self.table().ndim() - self.roles.leading).enumerate();
        let (axis, _) = row.filter(|(_, axis)| axis.0 >= parts).max_by_key(|(_, axis)| axis.1.unsigned_abs())?;
        Some((axis, parts))
    }

    /// # Safety
    /// As for [`super::execute`], with no producer.
    unsafe fn put_by_columns(&self, keys: &Keys, from_last: usize, parts: usize) -> Result<Flags> {
        let outcome = Mutex::new(Ok(Flags::NONE));
        let (direction, leading, picks) = (self.direction, self.roles.leading, self.key().size());
        self.threads.run(parts, true, &|tasks| {
            for part in tasks {
                let mut origins = self.origins;
                let mut cut = |whole: &Layout, operand: usize| {
                    let (mut layout, axis) = (whole.clone(), whole.ndim() - 1 - from_last);
                    let [start, end] = [part, part + 1].map(|edge| edge * whole.shape[axis] / parts);
                    let skipped = start as isize * whole.strides[axis] * whole.dtype.size() as isize;
                    (layout.shape[axis], origins.0[operand]) =
                        (end - start, origins.0[operand].wrapping_offset(skipped));
                    layout
                };
                let (table, packed) = (cut(self.table(), OUT), self.packed().map(|packed| cut(packed, 0)));
                let rows = Rows::new(direction, &table, leading, packed.as_ref());
                // SAFETY: these columns of the table are this task's alone.
                let raised = self.watch(|| unsafe { self.put_picks(keys, &rows, &origins, 0..picks) });
                match (&mut *outcome.lock().unwrap_or_else(PoisonError::into_inner), raised) {
                    (Ok(all), Ok(raised)) => *all |= raised,
                    (outcome, Err(outside)) => *outcome = Err(outside),
                    (Err(_), Ok(_)) => {}
                }
            }
        });
        Ok(outcome.into_inner().unwrap_or_else(PoisonError::into_inner)?)
    }
}
