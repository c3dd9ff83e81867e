//! Elements as packed bytes in C order.

use ndfuse_core::{DType, Layout, Number, Scalar};

/// The element that these bytes begin with.
pub fn scalar(dtype: DType, bytes: &[u8]) -> Scalar {
    // SAFETY: the slice holds one whole element.
    unsafe { Scalar::read(dtype, bytes[..dtype.size()].as_ptr()) }
}

/// Up to 16 bytes, as a little-endian number.
pub fn bits(bytes: &[u8]) -> u128 {
    let mut all = [0; 16];
    all[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(all)
}

pub fn byte_count(layout: &Layout) -> usize {
    layout.size() * layout.dtype.size()
}

/// Gives every NaN the same bits, since devices differ in those.
pub fn unify_nans(dtype: DType, bytes: &mut [u8]) {
    let part = dtype.real();
    for bytes in bytes.chunks_exact_mut(part.size()).take_while(|_| dtype.is_inexact()) {
        if matches!(scalar(part, bytes).number(), Number::Float(value) if value.is_nan()) {
            bytes.fill(0xff);
        }
    }
}

/// XXH3's 64-bit hash of the values, with all bits of each NaN set.
pub fn digest(dtype: DType, mut bytes: Vec<u8>) -> u64 {
    unify_nans(dtype, &mut bytes);
    xxhash_rust::xxh3::xxh3_64(&bytes)
}

/// # Safety
/// `origin` is the element at index zero of readable memory with this layout, which is not empty.
pub unsafe fn gather(origin: *const u8, layout: &Layout) -> Result<Vec<u8>, String> {
    let mut bytes = with_room(byte_count(layout))?;
    // SAFETY: each run is made of the layout's elements.
    for_each_run(layout, |at, length| bytes.extend(unsafe { std::slice::from_raw_parts(origin.offset(at), length) }));
    Ok(bytes)
}

/// # Safety
/// As for [`gather`], and the memory is writable.
pub unsafe fn spread(mut bytes: &[u8], origin: *mut u8, layout: &Layout) {
    for_each_run(layout, |at, length| {
        let run = bytes.split_off(..length).expect("there is a value for each element");
        // SAFETY: each run is made of the layout's elements.
        unsafe { origin.offset(at).copy_from_nonoverlapping(run.as_ptr(), length) };
    });
}

/// An empty vector, or an error where `Vec` would end the process.
pub fn with_room(bytes: usize) -> Result<Vec<u8>, String> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(bytes).map_err(|_| format!("unable to allocate {bytes} bytes"))?;
    Ok(vector)
}

/// Visits the contiguous stretches in C order, each as a distance from the element at index zero and a length in bytes.
fn for_each_run(layout: &Layout, mut visit: impl FnMut(isize, usize)) {
    fn walk(axes: &[(usize, isize)], at: isize, size: usize, visit: &mut impl FnMut(isize, usize)) {
        match *axes {
            [] => visit(at * size as isize, size),
            [(extent, 1)] => visit(at * size as isize, extent * size),
            [(extent, stride), ref inner @ ..] => {
                (0..extent as isize).for_each(|index| walk(inner, at + index * stride, size, visit));
            }
        }
    }
    walk(&layout.merged_axes(), 0, layout.dtype.size(), &mut visit);
}
