//! The count of a mask and the extremes of a key.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

use ndfuse_core::DType;
use ndfuse_core::backend::{Arg, Surveyor};

use super::walk::Walk;
use super::{Origins, masks};
use crate::Cpu;
use crate::threads::Threads;

/// The bytes in a task, and how many a thread reads in a nanosecond.
const TASK_BYTES: usize = 1 << 17;
const BYTES_IN_A_NANOSECOND: usize = 32;

impl Surveyor for Cpu {
    unsafe fn count_true(&self, mask: Arg<'_>) -> usize {
        // SAFETY: a dense mask is this many bytes in a row.
        let mask = unsafe { masks::bytes(mask.host_origin(), mask.layout.size()) };
        if mask.len() <= TASK_BYTES {
            return masks::count(mask);
        }
        let total = AtomicUsize::new(0);
        in_parts(self.threads, mask.len(), 1, |start, count| {
            total.fetch_add(masks::count(&mask[start..][..count]), Relaxed);
        });
        total.into_inner()
    }

    unsafe fn sample_true(&self, mask: Arg<'_>) -> f64 {
        // SAFETY: a dense mask is this many bytes in a row.
        masks::sample(unsafe { masks::bytes(mask.host_origin(), mask.layout.size()) })
    }

    unsafe fn extremes(&self, integers: Arg<'_>) -> (i64, i64) {
        // SAFETY: the caller's promises are passed on.
        unsafe { extremes(self.threads, integers) }
    }
}

/// Visits the start and the length of each part of `count` elements of this size.
fn in_parts(threads: &Threads, count: usize, size: usize, visit: impl Fn(usize, usize) + Sync) {
    let length = TASK_BYTES / size;
    threads.run(count.div_ceil(length), threads.would_help(count * size / BYTES_IN_A_NANOSECOND), &|tasks| {
        tasks.for_each(|task| visit(task * length, length.min(count - task * length)));
    });
}

/// # Safety
/// As for [`Surveyor::extremes`].
pub unsafe fn extremes(threads: &Threads, integers: Arg<'_>) -> (i64, i64) {
    let (layout, size) = (integers.layout, integers.layout.dtype.size());
    let of_run = match layout.dtype {
        DType::I8 => of_run::<i8>,
        DType::I16 => of_run::<i16>,
        DType::I32 => of_run::<i32>,
        DType::U8 => of_run::<u8>,
        DType::U16 => of_run::<u16>,
        DType::U32 => of_run::<u32>,
        _ => of_run::<i64>,
    };
    let (walk, count) = (Walk::new(layout.axes().filter(|axis| axis.1 != 0), size), layout.distinct_size());
    let origins = &Origins([integers.host_origin(); 4]);
    let of_part = |start, count| {
        let mut found = (i64::MAX, i64::MIN);
        walk.runs(start, count, |offset, run| {
            // SAFETY: this is a run of the array.
            let (least, greatest) = unsafe { of_run({ origins }.0[0].wrapping_offset(offset), walk.step, run.len()) };
            found = (found.0.min(least), found.1.max(greatest));
        });
        found
    };
    if count * size <= TASK_BYTES {
        return of_part(0, count);
    }
    let (least, greatest) = (AtomicI64::new(i64::MAX), AtomicI64::new(i64::MIN));
    in_parts(threads, count, size, |start, count| {
        let found = of_part(start, count);
        least.fetch_min(found.0, Relaxed);
        greatest.fetch_max(found.1, Relaxed);
    });
    (least.into_inner(), greatest.into_inner())
}

/// # Safety
/// `count` elements, at least one, lie `step` bytes apart from `first` on.
unsafe fn of_run<T: Copy + Ord + Into<i64>>(first: *const u8, step: isize, count: usize) -> (i64, i64) {
    #[inline(always)]
    unsafe fn fold<T: Copy + Ord + Into<i64>>(first: *const u8, step: isize, count: usize) -> (i64, i64) {
        // SAFETY: the caller vouches for the elements.
        let at = |number: usize| unsafe { *first.offset(number as isize * step).cast::<T>() };
        let (least, greatest) = (0..count).map(at).fold((at(0), at(0)), |(low, high), x| (low.min(x), high.max(x)));
        (least.into(), greatest.into())
    }
    /// Before AVX2, x86 has no comparison of 64-bit vectors.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    unsafe fn fold_dense<T: Copy + Ord + Into<i64>>(first: *const u8, count: usize) -> (i64, i64) {
        // SAFETY: the caller's promises are passed on.
        unsafe { fold::<T>(first, size_of::<T>() as isize, count) }
    }
    // SAFETY: the caller's promises are passed on, and the processor has what `fold_dense` needs.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if step == size_of::<T>() as isize && is_x86_feature_detected!("avx2") {
            return fold_dense::<T>(first, count);
        }
        fold::<T>(first, step, count)
    }
}
