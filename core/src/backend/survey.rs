//! Questions about an array's values, whose answers decide a shape or an error before an instruction can be recorded.

use super::Arg;

/// A backend on host memory that answers for less than a reduction and a read would cost.
///
/// # Safety of each method
/// The layout lies inside its buffer and is not empty, and nothing else writes the buffer during the call.
#[allow(clippy::missing_safety_doc)]
pub trait Surveyor: Sync {
    /// How many elements of a dense bool array are true.
    unsafe fn count_true(&self, mask: Arg<'_>) -> usize;

    /// Roughly what share of a dense bool array is true, from a few of its elements.
    unsafe fn sample_true(&self, mask: Arg<'_>) -> f64;

    /// The least and the greatest of some integers, with uint64 read as int64.
    unsafe fn extremes(&self, integers: Arg<'_>) -> (i64, i64);
}
