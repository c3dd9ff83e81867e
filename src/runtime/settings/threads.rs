//! How many threads there are when the setting `threads` leaves that open.

use std::num::NonZeroUsize;

use ndfuse_core::Result;

use super::one;

/// One for each processor, within the bound that job schedulers and process pools give every library.
pub(super) fn automatic() -> NonZeroUsize {
    let processors = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    // The variable may list a number for each level of nesting. A bad value is OpenMP's to complain of.
    let bound = std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
    bound.map_or(processors, |bound| processors.min(bound))
}

/// The most threads that a kernel runs on.
pub fn threads_in_use() -> Result<usize> {
    Ok(one::<Option<usize>>("threads")?.unwrap_or_else(|| automatic().get().min(ndfuse_cpu::thread_limit())))
}

/// Bounds the threads on another library's behalf, or lifts that bound. The setting outranks it.
pub fn limit_threads(most: Option<NonZeroUsize>) -> Result<()> {
    let is_set = one::<Option<usize>>("threads")?.is_some();
    ndfuse_cpu::limit_threads(most.filter(|_| !is_set).unwrap_or(NonZeroUsize::MAX));
    Ok(())
}
