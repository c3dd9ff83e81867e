//! A whole float sum in NumPy's order and precision, for terms that are made as they are needed.

use ndfuse_types::DType;
use ndfuse_types::element::{Complex, Element, f16};

use super::pairwise::{self, BLOCK, Summand, first_half};

/// Writes the next so many terms, at most [`MOST_TERMS`], at this address.
pub type NextTerms<'a> = dyn FnMut(*mut u8, usize) + 'a;

pub const MOST_TERMS: usize = BLOCK;

/// Adds `count` terms as NumPy does: each `row` of them pairwise, and the rows in turn.
///
/// # Safety
/// `out` is valid for one element of `dtype`, which is inexact.
pub unsafe fn ordered_sum(dtype: DType, out: *mut u8, count: usize, row: usize, next: &mut NextTerms<'_>) {
    // SAFETY: each arm has the element type of `dtype`.
    unsafe {
        match dtype {
            DType::F16 => out.cast::<f16>().write(sum(count, row, next)),
            DType::F32 => out.cast::<f32>().write(sum(count, row, next)),
            DType::F64 => out.cast::<f64>().write(sum(count, row, next)),
            DType::C64 => out.cast::<Complex<f32>>().write(sum(count, row, next)),
            DType::C128 => out.cast::<Complex<f64>>().write(sum(count, row, next)),
            _ => unreachable!("sums of integers are the same in any order"),
        }
    }
}

fn sum<T: Summand>(count: usize, row: usize, next: &mut NextTerms<'_>) -> T {
    let mut block = [T::ZERO; BLOCK];
    if row > 1 {
        let add_row = |total: T, _| total.cast::<T::Partial>().plus(by_halves(row, &mut block, next)).cast();
        return (0..count / row).fold(T::ZERO, add_row);
    }
    (0..count).step_by(BLOCK).fold(T::ZERO, |total, start| {
        let terms = &mut block[..BLOCK.min(count - start)];
        next(terms.as_mut_ptr().cast(), terms.len());
        terms.iter().copied().fold(total, T::plus)
    })
}

fn by_halves<T: Summand>(count: usize, block: &mut [T; BLOCK], next: &mut NextTerms<'_>) -> T::Partial {
    if let Some(half) = first_half(count, T::LANES) {
        return by_halves(half, block, next).plus(by_halves(count - half, block, next));
    }
    next(block.as_mut_ptr().cast(), count);
    // SAFETY: without `VECTOR` there is nothing to promise.
    unsafe { pairwise::sum::<T, false>(&block[..count]) }
}
