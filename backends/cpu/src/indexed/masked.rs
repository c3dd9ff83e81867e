//! Instructions whose key is a mask. Each block counts its true elements, learns in its turn how many came before, and
//! then moves its rows at the same time as the other blocks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndfuse_core::{Layout, Result};

use super::blocks::Work;
use super::keys::{Axes, Outside};
use super::rows::Direction;
use super::{FIRST_KEY, OUT, Origins, Producer, Transfer, masks};
use crate::threads::Threads;

/// How many elements of a mask are looked through in a nanosecond.
const ELEMENTS_IN_A_NANOSECOND: usize = 16;

/// Some consecutive elements of a mask.
struct Stretch<'a> {
    mask: &'a [u8],
    /// The position of the first, and how many true elements come before it.
    start: usize,
    rank: usize,
    origins: Origins,
}

/// Visits the stretches of the mask that is this operand, and returns how many elements were true. `visit` says how
/// many it found.
///
/// # Safety
/// The work's picks are the bytes of the mask.
#[inline]
unsafe fn each_stretch(
    work: Work<'_>,
    operand: usize,
    visit: impl Fn(Stretch<'_>) -> Result<usize, Outside> + Sync,
) -> Result<usize> {
    // SAFETY: the caller vouches for the bytes, and a block's stay valid until the next.
    let bytes =
        |origins: &Origins, start, length| unsafe { masks::bytes(origins.0[operand].wrapping_add(start), length) };
    if work.producer.is_none() && work.is_short() {
        return Ok(visit(Stretch {
            mask: bytes(&work.origins, 0, work.picks),
            start: 0,
            rank: 0,
            origins: work.origins,
        })?);
    }
    let total = AtomicUsize::new(0);
    work.share(|blocks| {
        while let Some(block) = blocks.next()? {
            let (start, origins) = (block.picks.start, block.origins);
            let mask = bytes(&origins, start, block.picks.len());
            let count = masks::count(mask);
            if let Some(rank) = blocks.in_turn(&block, || total.fetch_add(count, Relaxed)).filter(|_| count > 0) {
                visit(Stretch { mask, start, rank, origins })?;
            }
        }
        Ok(())
    })?;
    Ok(total.into_inner())
}

impl Transfer<'_> {
    /// # Safety
    /// As for [`super::execute`].
    #[inline]
    pub(super) unsafe fn by_mask(&self) -> Result<()> {
        let (table, takes) = (self.table(), self.direction == Direction::Take);
        let (rows, axes, size) = (self.rows(), Axes::new(table, 0..self.roles.leading), table.dtype.size());
        // The packed rows of a put start again after this many. Those of a take must not be overrun.
        let length = self.packed().filter(|packed| takes || packed.strides[0] != 0).map(|packed| packed.shape[0]);
        let (length, picks) = (length.unwrap_or(usize::MAX), self.key().size());
        let packs = self.roles.leading == table.ndim()
            && table.is_c_contiguous()
            && self.packed().is_some_and(|packed| packed.strides[0] == 1);
        let transfer = |origins: &Origins, mut rank: usize, positions: &mut [i64]| {
            let (places, mut done) = (axes.places(positions)?, 0);
            while done < places.count && !(takes && rank >= length) {
                let first = rank % length;
                let count = (places.count - done).min(length - first);
                // SAFETY: the places are in the table, and these packed rows exist.
                unsafe { rows.transfer(origins, first, &places.part(done..done + count)) }?;
                (done, rank) = (done + count, rank + count);
            }
            Ok(())
        };
        let expected = self.packed().map_or(picks / 2, |packed| packed.shape[0].min(picks));
        let work = self.work(picks / ELEMENTS_IN_A_NANOSECOND + self.nanoseconds(expected));
        // SAFETY: the key is a dense mask with an element for each row of the table.
        let total = unsafe {
            each_stretch(work, FIRST_KEY, |Stretch { mask, start, rank, origins }| {
                let room = length.saturating_sub(rank);
                if packs && (takes || room >= mask.len() || room >= masks::count(mask)) {
                    let [table, packed] = if takes { [0, OUT] } else { [OUT, 0] }.map(|operand| origins.0[operand]);
                    let pack = masks::packer(takes, size);
                    return Ok(pack(mask, table.wrapping_add(start * size), packed.wrapping_add(rank * size), room));
                }
                masks::each_true(mask, start, |done, positions| transfer(&origins, rank + done, positions))
            })
        }?;
        if takes && total < length {
            // Foreign code has changed the mask since it was counted. The output must still not show old memory.
            let out = self.packed().expect("a take has an output");
            // SAFETY: the output is dense.
            unsafe { self.origins.0[OUT].write_bytes(0, out.size() * size) };
        }
        Ok(())
    }
}

/// # Safety
/// As for [`super::execute`], with the mask and the output of a `Nonzero`.
pub unsafe fn nonzero(
    threads: &Threads,
    mask: &Layout,
    out: &Layout,
    origins: Origins,
    producer: Option<&dyn Producer>,
) -> Result<()> {
    let (picks, length) = (mask.size(), out.shape[0]);
    let flat = [picks];
    let shape = if out.ndim() == 1 { &flat } else { &mask.shape[..] };
    let nanoseconds = picks / ELEMENTS_IN_A_NANOSECOND + out.size();
    let work = Work { threads, picks, row_bytes: size_of::<i64>(), nanoseconds, origins, producer };
    // SAFETY: the mask is dense, and only rows of the output below its length are written.
    unsafe {
        let total = each_stretch(work, 0, |Stretch { mask, start, rank, origins }| {
            masks::each_true(mask, start, |done, positions| {
                let room = length.saturating_sub(rank + done).min(positions.len());
                let first = origins.0[OUT].cast::<i64>().wrapping_add((rank + done) * shape.len());
                masks::unravel(&positions[..room], shape, first);
                Ok(())
            })
        })?;
        if total < length {
            // As for a take whose mask has changed.
            origins.0[OUT].cast::<i64>().write_bytes(0, out.size());
        }
    }
    Ok(())
}
