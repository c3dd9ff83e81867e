//! Work on each row or matrix of a stack, for sorts, transforms and factorisations.

use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::Arg;
use ndfuse_core::{Error, Result};

use crate::strided::{self, Run};
use crate::threads::Threads;

/// The least work in a task, in elements or multiplications.
const TASK_WORK: usize = 1 << 14;

/// Shares out `count` items of this much work each, in runs. A thread makes its working memory once, with `prepare`.
pub fn share<Memory>(
    threads: &Threads,
    count: usize,
    work_in_each: usize,
    prepare: impl Fn() -> Result<Memory> + Sync,
    work: impl Fn(&mut Memory, std::ops::Range<usize>) + Sync,
) -> Result<()> {
    let (run, outcome) = ((TASK_WORK / work_in_each).max(1), Mutex::new(Ok(())));
    threads.run(count.div_ceil(run), true, &|tasks| match prepare() {
        Ok(mut memory) => tasks.for_each(|task| work(&mut memory, task * run..count.min((task + 1) * run))),
        Err(error) => *outcome.lock().unwrap_or_else(PoisonError::into_inner) = Err(error),
    });
    outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
}

pub fn working_memory<T: Clone + Default>(count: usize) -> Result<Vec<T>> {
    let mut memory = Vec::new();
    let refusal = |_| Error::Memory(format!("unable to allocate working memory for {count} elements"));
    memory.try_reserve_exact(count).map_err(refusal)?;
    memory.resize(count, T::default());
    Ok(memory)
}

/// The first element of a block of the last `inner_axes`. Blocks are numbered in C order.
pub fn block(array: &Arg<'_>, inner_axes: usize, mut number: usize) -> *mut u8 {
    let mut offset = 0;
    for (extent, stride) in array.layout.axes().rev().skip(inner_axes) {
        offset += (number % extent) as isize * stride;
        number /= extent;
    }
    array.host_origin().wrapping_offset(offset * array.layout.dtype.size() as isize)
}

/// Copies one matrix of a stack to rows that lie `pitch` elements apart.
///
/// # Safety
/// The matrix exists, and `to` has room for it, apart from the stack.
pub unsafe fn copy_matrix<T>(to: *mut T, pitch: usize, stack: &Arg<'_>, number: usize) {
    let (size, axes) = (size_of::<T>() as isize, stack.layout.axes().skip(stack.layout.ndim() - 2));
    let runs =
        axes.zip([pitch as isize, 1]).map(|((extent, from), to)| Run { extent, to: to * size, from: from * size });
    // SAFETY: the caller vouches for both.
    unsafe { strided::copy(size_of::<T>(), to.cast(), block(stack, 2, number), runs) }
}
