//! Moving single elements between two vectors, by a key that is a vector too.

use ndfuse_types::DType;

use super::keys::wrap;
use super::masks::{bytes, each_true};
use crate::array::Layout;

#[derive(Clone, Copy)]
pub struct Vector {
    pub origin: *mut u8,
    pub length: usize,
    /// In elements.
    pub stride: isize,
}

impl Vector {
    #[inline(always)]
    pub fn new(origin: *mut u8, layout: &Layout) -> Vector {
        Vector { origin, length: layout.shape[0], stride: layout.strides[0] }
    }

    #[inline(always)]
    fn at<T>(self, position: isize) -> *mut T {
        self.origin.cast::<T>().wrapping_offset(position * self.stride)
    }
}

/// `other[k] = table[key[k]]` if `GATHER`, and otherwise the reverse. It stops at an index that is outside.
///
/// # Safety
/// The key is int64 and as long as `other`, or a dense mask as long as `table`. Those two have elements of `size`
/// bytes, and the one that is written overlaps nothing else.
#[inline]
pub unsafe fn move_elements<const GATHER: bool>(
    size: usize,
    table: Vector,
    (key, key_type): (Vector, DType),
    other: Vector,
) -> Result<(), i64> {
    let run = match size {
        1 => of_size::<GATHER, 1>,
        2 => of_size::<GATHER, 2>,
        4 => of_size::<GATHER, 4>,
        8 => of_size::<GATHER, 8>,
        _ => of_size::<GATHER, 16>,
    };
    // SAFETY: the caller's promises are passed on.
    unsafe { run(table, key, key_type == DType::Bool, other) }
}

unsafe fn of_size<const GATHER: bool, const N: usize>(
    table: Vector,
    key: Vector,
    is_mask: bool,
    other: Vector,
) -> Result<(), i64> {
    let step = move |position: isize, at: usize| {
        let (in_table, in_other) = (table.at::<[u8; N]>(position), other.at::<[u8; N]>(at as isize));
        // SAFETY: both loops below give positions inside the two vectors.
        unsafe { if GATHER { *in_other = *in_table } else { *in_table = *in_other } }
    };
    if is_mask {
        // SAFETY: the mask is this many bytes in a row.
        each_true(unsafe { bytes(key.origin, key.length) }, other.length, |done, positions| {
            positions.iter().zip(done..).for_each(|(&position, at)| step(position, at));
        });
        return Ok(());
    }
    for at in 0..key.length {
        // SAFETY: this is an element of the key.
        let index = unsafe { *key.at::<i64>(at as isize) };
        step(wrap(index, table.length).ok_or(index)?, at);
    }
    Ok(())
}
