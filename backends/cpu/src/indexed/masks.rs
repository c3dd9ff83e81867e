//! Counting and finding the bytes of a mask that are not zero.

use std::mem::MaybeUninit;

use ndfuse_core::Dims;

use super::keys::{BATCH, Outside};

const BLOCK: usize = 64;

/// # Safety
/// `origin` must be readable for `size` bytes while the slice lives.
#[inline]
pub unsafe fn bytes<'a>(origin: *const u8, size: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the bytes.
    unsafe { std::slice::from_raw_parts(origin, size) }
}

#[inline]
pub fn count(mask: &[u8]) -> usize {
    let in_bytes = |part: &[u8]| part.iter().fold(0u8, |count, &byte| count.wrapping_add(byte.min(1)));
    let (wholes, rest) = mask.as_chunks::<{ 3 * BLOCK }>();
    wholes.iter().map(|whole| usize::from(in_bytes(whole))).sum::<usize>() + usize::from(in_bytes(rest))
}

/// The share that is true of some stretches, which the golden ratio spreads so that they miss any period.
pub fn sample(mask: &[u8]) -> f64 {
    const STRETCHES: usize = 64;
    const LENGTH: usize = 16;
    if mask.len() <= STRETCHES * LENGTH {
        return count(mask) as f64 / mask.len() as f64;
    }
    let start = |number: usize| ((number as f64 * 0.618_033_988_75).fract() * (mask.len() - LENGTH) as f64) as usize;
    let found: usize = (1..=STRETCHES).map(|number| count(&mask[start(number)..][..LENGTH])).sum();
    found as f64 / (STRETCHES * LENGTH) as f64
}

/// One bit for each byte.
#[inline(always)]
fn bits(block: &[u8; BLOCK]) -> u64 {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let words = block.as_chunks::<8>().0.iter().map(|&word| u64::from_le_bytes(word));
    if words.clone().fold(0, |any, word| any | word) == 0 {
        return 0;
    }
    // The sum carries any low bit of a byte into its top bit, and the product collects the top bits.
    let packed = words.map(|word| ((((word & LOW) + LOW) | word) & !LOW).wrapping_mul(0x0002_0408_1020_4081) >> 56);
    packed.enumerate().fold(0, |bits, (at, byte)| bits | byte << (8 * at))
}

#[inline(always)]
fn first_bits(mask: &[u8]) -> u64 {
    match mask.first_chunk() {
        Some(block) => bits(block),
        None => mask.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte != 0)),
    }
}

type Packer = unsafe fn(&[u8], *mut u8, *mut u8, usize) -> usize;

/// [`pack`] for elements of this size.
#[inline]
pub fn packer(takes: bool, size: usize) -> Packer {
    fn of_size<const TAKE: bool>(size: usize) -> Packer {
        match size {
            1 => pack::<TAKE, 1>,
            2 => pack::<TAKE, 2>,
            4 => pack::<TAKE, 4>,
            8 => pack::<TAKE, 8>,
            _ => pack::<TAKE, 16>,
        }
    }
    if takes { of_size::<true>(size) } else { of_size::<false>(size) }
}

/// Moves at most `limit` elements of `N` bytes between their true places in `table` and a `packed` run of them, and
/// returns how many.
///
/// # Safety
/// `table` has an element for each of the mask's and `packed` has `limit`. Both are dense, and they do not overlap.
unsafe fn pack<const TAKE: bool, const N: usize>(mask: &[u8], table: *mut u8, packed: *mut u8, limit: usize) -> usize {
    let (table, packed, mut done) = (table.cast::<[u8; N]>(), packed.cast::<[u8; N]>(), 0);
    let mut move_run = |position: usize, count: usize| {
        let (in_table, in_packed) = (table.wrapping_add(position), packed.wrapping_add(done));
        let (from, to) = if TAKE { (in_table, in_packed) } else { (in_packed, in_table) };
        if done + count <= limit {
            // SAFETY: both hold these elements.
            unsafe { to.copy_from_nonoverlapping(from, count) };
            done += count;
        }
    };
    for start in (0..mask.len()).step_by(BLOCK) {
        let mut found = first_bits(&mask[start..]);
        if found == u64::MAX {
            move_run(start, BLOCK);
            continue;
        }
        while found != 0 {
            move_run(start + found.trailing_zeros() as usize, 1);
            found &= found - 1;
        }
    }
    done
}

/// Visits the positions of the true elements in batches, each with the number that came before it, and returns how
/// many there were. The mask's first element has position `first`.
#[inline(always)]
pub fn each_true(
    mask: &[u8],
    first: usize,
    mut visit: impl FnMut(usize, &mut [i64]) -> Result<(), Outside>,
) -> Result<usize, Outside> {
    let mut batch = [MaybeUninit::<i64>::uninit(); BATCH + BLOCK];
    let (mut done, mut held, mut start) = (0, 0, 0);
    while start < mask.len() {
        let mut found = first_bits(&mask[start..]);
        while found != 0 {
            batch[held % (BATCH + BLOCK)].write((first + start + found.trailing_zeros() as usize) as i64);
            (held, found) = (held + 1, found & (found - 1));
        }
        start += BLOCK;
        if held >= BATCH || start >= mask.len() {
            // SAFETY: the first `held` positions have been written.
            visit(done, unsafe { std::slice::from_raw_parts_mut(batch.as_mut_ptr().cast(), held) })?;
            (done, held) = (done + held, 0);
        }
    }
    Ok(done)
}

/// Writes the indices of the elements at these rising positions of an array of this shape, one row for each.
///
/// # Safety
/// `out` must be writable for that many rows of an index for each axis.
#[inline]
pub unsafe fn unravel(positions: &[i64], shape: &[usize], mut out: *mut i64) {
    let Some((&columns, outer @ [_, ..])) = shape.split_last() else {
        // SAFETY: a row is the position itself.
        return unsafe { out.copy_from_nonoverlapping(positions.as_ptr(), positions.len()) };
    };
    let (mut row, mut row_start) = (Dims::from_elem(0, outer.len()), 0);
    let mut push = |index: usize| {
        // SAFETY: there is one row for each position.
        unsafe { out.write(index as i64) };
        out = out.wrapping_add(1);
    };
    for position in positions.iter().map(|&position| position as usize) {
        if position >= row_start + columns {
            let mut rest = position / columns;
            row_start = rest * columns;
            for (index, extent) in row.iter_mut().zip(outer).rev() {
                (*index, rest) = (rest % extent, rest / extent);
            }
        }
        row.iter().for_each(|&index| push(index));
        push(position - row_start);
    }
}
