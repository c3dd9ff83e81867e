//! The greatest or least element of a row.

use ndfuse_types::element::Element;

/// A row is searched in pieces this long, since a piece with a NaN or a new extreme may be read again.
pub const SEARCHED: usize = 1024;

/// The element that loses to every other.
pub const fn worst<T: Element, const GREATEST: bool>() -> T {
    if GREATEST { T::LOWEST } else { T::HIGHEST }
}

#[inline(always)]
pub fn of_two<T: Element, const GREATEST: bool>(first: T, second: T) -> T {
    if GREATEST { first.greatest(second) } else { first.least(second) }
}

/// What folding [`of_two`] from left to right gives.
///
/// # Safety
/// With `VECTOR` on x86-64, the processor has AVX2.
#[inline(always)]
pub unsafe fn of_row<T: Element, const GREATEST: bool, const VECTOR: bool>(row: &[T]) -> T {
    // SAFETY: the caller's promise is passed on.
    let Some(extreme) = (unsafe { in_any_order::<T, GREATEST, VECTOR>(row) }) else {
        return in_order::<T, GREATEST>(row);
    };
    if T::DTYPE.is_inexact() && extreme.equals(T::ZERO) {
        // The last of the zeros decides the sign.
        return row.iter().rfind(|value| value.equals(T::ZERO)).map_or(extreme, |&zero| zero);
    }
    extreme
}

/// The extreme, but for the sign of a zero. `None` if vectors do not help with this row, or if it has a NaN.
///
/// # Safety
/// With `VECTOR` on x86-64, the processor has AVX2.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub unsafe fn in_any_order<T: Element, const GREATEST: bool, const VECTOR: bool>(row: &[T]) -> Option<T> {
    #[cfg(target_arch = "x86_64")]
    if const { VECTOR && crate::x86::rows::has_extreme(T::DTYPE) } && size_of_val(row) >= 32 && row.len() > 4 {
        // SAFETY: the caller vouches for AVX2, and the row fills a vector.
        return unsafe { crate::x86::rows::extreme::<T, GREATEST>(row) };
    }
    None
}

#[inline(always)]
fn in_order<T: Element, const GREATEST: bool>(row: &[T]) -> T {
    let mut extreme = worst::<T, GREATEST>();
    for &value in row {
        extreme = of_two::<T, GREATEST>(extreme, value);
    }
    extreme
}
