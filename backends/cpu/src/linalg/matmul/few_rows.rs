//! A few rows times a large matrix, as when a network takes a small batch. Reading the matrix is most of the work, so
//! it is read once where it lies. A library would pack it first.

use std::array::from_fn;

use ndfuse_core::DType;

use super::Product;
use super::sums::{Element, processor_fuses, sums_of};

const MOST_ROWS: usize = 16;
/// A smaller matrix is in the cache, where packing costs little.
const SMALLEST_BYTES: usize = 16 << 20;
const SHORTEST_ROW: usize = 128;
/// The rows of the matrix that are read side by side, and those of the result whose sums are in registers.
const DEPTH: usize = 8;
const HEIGHT: usize = 4;

pub fn suits(dtype: DType, &Product { b, rows, inner, cols, .. }: &Product) -> bool {
    matches!(dtype, DType::F32 | DType::F64)
        && (2..=MOST_ROWS).contains(&rows)
        && b.col == 1
        && cols >= SHORTEST_ROW
        && inner.saturating_mul(cols * dtype.size()) >= SMALLEST_BYTES
        && processor_fuses()
}

/// # Safety
/// The product is some columns of one that this [`suits`]. Its matrices are valid, and its result is nobody else's.
pub unsafe fn multiply(dtype: DType, product: &Product) {
    // SAFETY: the caller's promises are passed on, with the type of the elements and how many fill a cache line.
    unsafe { if dtype == DType::F32 { run::<f32, 16>(product) } else { run::<f64, 8>(product) } }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn run<T: Element, const LINE: usize>(product: &Product) {
    let &Product { out, a, b, rows, inner, cols } = product;
    let (deep, wide) = (inner - inner % DEPTH, cols - cols % LINE);
    // SAFETY: all indices lie inside the caller's matrices, and the rows of `b` and `out` are contiguous.
    unsafe {
        (0..rows).for_each(|row| out.at::<T>(row, 0).write_bytes(0, cols));
        let mut factors = [[T::default(); DEPTH]; MOST_ROWS];
        for term in (0..deep).step_by(DEPTH) {
            (0..rows).for_each(|row| factors[row] = from_fn(|k| *a.at(row, term + k)));
            for col in (0..wide).step_by(LINE) {
                (0..DEPTH).for_each(|k| prefetch(b.at::<T>(term + DEPTH + k, col)));
                for row in (0..rows).step_by(HEIGHT) {
                    let (factors, place) = (&factors[row..], (row, term, col));
                    match rows - row {
                        1 => add_lines::<T, 1, LINE>(product, factors, place),
                        2 => add_lines::<T, 2, LINE>(product, factors, place),
                        3 => add_lines::<T, 3, LINE>(product, factors, place),
                        _ => add_lines::<T, HEIGHT, LINE>(product, factors, place),
                    }
                }
            }
            for (row, factors) in factors[..rows].iter().enumerate() {
                for col in wide..cols {
                    let [sum] = sums_of(DEPTH, |_, k| (*b.at(term + k, col), factors[k]));
                    *out.at::<T>(row, col) = *out.at::<T>(row, col) + sum;
                }
            }
        }
        for row in 0..rows {
            let sums = std::slice::from_raw_parts_mut(out.at::<T>(row, 0), cols);
            for term in deep..inner {
                T::add_rows(sums, [(b.at::<T>(term, 0).cast_const(), *a.at(row, term))]);
            }
        }
    }
}

/// Adds [`DEPTH`] terms to one line of each of `ROWS` rows of the result.
#[inline(always)]
unsafe fn add_lines<T: Element, const ROWS: usize, const LINE: usize>(
    &Product { out, b, .. }: &Product,
    factors: &[[T; DEPTH]],
    (first, term, col): (usize, usize, usize),
) {
    let (mut sums, factors) = ([[T::default(); LINE]; ROWS], &factors[..ROWS]);
    // SAFETY: the caller vouches for these lines.
    unsafe {
        for k in 0..DEPTH {
            // Without this the compiler keeps every factor in a register, and spills the sums.
            std::hint::black_box(());
            let values = *b.at::<T>(term + k, col).cast::<[T; LINE]>();
            for (sums, factors) in sums.iter_mut().zip(factors) {
                for lane in 0..LINE {
                    sums[lane] = values[lane].fused(factors[k], sums[lane]);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            let place = out.at::<T>(first + row, col).cast::<[T; LINE]>();
            let mut totals = *place;
            for lane in 0..LINE {
                totals[lane] = totals[lane] + sums[lane];
            }
            *place = totals;
        }
    }
}

/// Asks for a line that the next rows will need. The processor's own guesses stop at the end of each page.
#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, so any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    };
}
