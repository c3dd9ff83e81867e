//! Many short rows times a small matrix, as when points are rotated. The library would compute mostly on padding.

use std::array::from_fn;

use super::Product;
use super::sums::{Element, processor_fuses, sums_of};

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
