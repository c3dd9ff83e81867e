//! From keys to the offsets that they pick.

use std::mem::MaybeUninit;

use super::masks::BATCH;
use super::walk::Walk;
use crate::array::{Layout, View};

/// Replaces rising positions by their offsets.
#[inline]
pub fn to_offsets(walk: &Walk, mut positions: &mut [isize]) {
    while let Some(&first) = positions.first() {
        let (offset, left) = walk.run_at(first as usize);
        let end = first + left as isize;
        let whole = positions[positions.len() - 1] < end;
        let count = if whole { positions.len() } else { positions.iter().take_while(|&&at| at < end).count() };
        let (run, rest) = positions.split_at_mut(count);
        run.iter_mut().for_each(|position| *position = offset + (*position - first) * walk.step);
        positions = rest;
    }
}

/// Visits the offsets of the rows that int64 keys pick in batches, each with the number that came before it.
///
/// # Safety
/// `at` gives the origin of each key, and they broadcast to `block`.
#[inline]
pub unsafe fn each_indexed(
    at: &dyn Fn(&View) -> *mut u8,
    keys: &[&View],
    table: &Layout,
    block: &[usize],
    visit: impl Fn(usize, &[isize]),
) -> Result<(), (i64, usize)> {
    let mut batch = [MaybeUninit::<isize>::uninit(); BATCH];
    let (total, offsets, mut done) = (block.iter().product::<usize>(), batch.as_mut_ptr().cast::<isize>(), 0);
    while done < total {
        let count = BATCH.min(total - done);
        for (number, (key, (extent, stride))) in keys.iter().zip(table.axes()).enumerate() {
            let axes = block.iter().enumerate().map(|(axis, &n)| (n, key.layout.broadcast_stride(axis, block.len())));
            let (walk, origin) = (Walk::new(axes, size_of::<i64>()), at(key));
            let (step, mut outside) = (stride * table.dtype.size() as isize, None);
            walk.runs(done, count, |offset, run| {
                let mut next = origin.wrapping_offset(offset);
                for slot in run {
                    // SAFETY: `next` is an element of the key, and the slot is in the batch, where the first key
                    // has written it.
                    unsafe {
                        let index = *next.cast::<i64>();
                        let Some(position) = wrap(index, extent) else { return outside = outside.or(Some(index)) };
                        *offsets.add(slot) = position * step + if number == 0 { 0 } else { *offsets.add(slot) };
                    }
                    next = next.wrapping_offset(walk.step);
                }
            });
            outside.map_or(Ok(()), |index| Err((index, extent)))?;
        }
        // SAFETY: that many offsets have been written.
        visit(done, unsafe { std::slice::from_raw_parts(offsets, count) });
        done += count;
    }
    Ok(())
}

/// The position that an index names along an axis, if it is inside.
#[inline(always)]
pub fn wrap(index: i64, extent: usize) -> Option<isize> {
    if (index as u64) < extent as u64 {
        return Some(index as isize);
    }
    (index < 0 && index >= -(extent as i64)).then(|| index as isize + extent as isize)
}
