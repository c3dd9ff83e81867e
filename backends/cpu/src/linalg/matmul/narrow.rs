//! Products with many short rows, on which the library would compute mostly on padding: such rows times a small matrix,
//! as when points are rotated, and a small matrix summed over them, as in their covariance.

use std::array::from_fn;

use super::Product;
use super::sums::{Element, processor_fuses, sums_of};

/// The most rows and columns in a result that is summed over many short rows.
const SIDE: usize = 4;
/// Those rows are summed in blocks of this many, so that rounding errors grow no faster than in the library.
const BLOCK: usize = 256;

/// Computes the product, if it is of that kind. Says whether it did.
///
/// # Safety
/// The product's matrices are valid and hold `T`, and its result is nobody else's.
pub unsafe fn multiply<T: Element>(product: &Product) -> bool {
    let run = match (product.inner, product.cols) {
        (2, 2) => run::<T, 2, 2>,
        (2, 3) => run::<T, 2, 3>,
        (3, 2) => run::<T, 3, 2>,
        (3, 3) => run::<T, 3, 3>,
        (4, 2) => run::<T, 4, 2>,
        (4, 3) => run::<T, 4, 3>,
        // The library has a kernel for factors that are both dense along the summed axis.
        (inner, ..=SIDE) if inner > SIDE && product.rows <= SIDE && [product.a.col, product.b.row] != [1, 1] => {
            sum_rows::<T>
        }
        _ => return false,
    };
    // SAFETY: the caller's promises are passed on, with the product's own sizes.
    processor_fuses().then(|| unsafe { run(product) }).is_some()
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn run<T: Element, const INNER: usize, const COLS: usize>(&Product { out, a, b, rows, .. }: &Product) {
    // SAFETY: all indices lie inside the caller's matrices.
    unsafe {
        let factors: [[T; COLS]; INNER] = from_fn(|k| from_fn(|col| *b.at(k, col)));
        for row in 0..rows {
            let values: [T; INNER] = from_fn(|k| *a.at(row, k));
            let sums: [T; COLS] = sums_of(INNER, |col, k| (values[k], factors[k][col]));
            sums.into_iter().enumerate().for_each(|(col, sum)| *out.at(row, col) = sum);
        }
    }
}

/// A smaller result has its last row and column computed several times over.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn sum_rows<T: Element>(&Product { out, a, b, rows, inner, cols }: &Product) {
    let lefts: [*mut T; SIDE] = from_fn(|row| a.at(row.min(rows - 1), 0));
    let rights: [*mut T; SIDE] = from_fn(|col| b.at(0, col.min(cols - 1)));
    let mut totals = [[T::default(); SIDE]; SIDE];
    // SAFETY: all indices lie inside the caller's matrices.
    unsafe {
        for first in (0..inner).step_by(BLOCK) {
            let mut sums = [[T::default(); SIDE]; SIDE];
            for k in first as isize..inner.min(first + BLOCK) as isize {
                let factors = rights.map(|column| *column.offset(k * b.row));
                for (sums, row) in sums.iter_mut().zip(lefts) {
                    let value = *row.offset(k * a.col);
                    *sums = from_fn(|col| value.fused(factors[col], sums[col]));
                }
            }
            totals = from_fn(|row| from_fn(|col| totals[row][col] + sums[row][col]));
        }
        (0..rows).for_each(|row| (0..cols).for_each(|col| *out.at(row, col) = totals[row][col]));
    }
}
