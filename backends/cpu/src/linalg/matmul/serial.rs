//! One product on the calling thread: the gemm crate for floats and complex numbers, and plain loops for the rest.

use half::f16;
use ndfuse_core::DType;
use smallvec::{SmallVec, smallvec};

use super::vector::{Share, VectorProduct};
use super::{Product, narrow};

/// Up to this many multiplications take less time than a call of the library.
const TINY_PRODUCTS: usize = 128;
/// In a longer sum of a plain loop, each addition waits too long for the last.
const LONGEST_PLAIN_SUM: usize = 24;
/// A sum of this many terms is better kept in a register than in a row of sums.
const SHORT_SUM: usize = 4;

/// Computes a product with a vector, if that is what it is.
pub unsafe fn by_vectors(dtype: DType, product: &Product, share: &Share<'_>) -> bool {
    // SAFETY: the caller vouches for the product, and each arm has its element type.
    unsafe {
        match dtype {
            DType::F32 => VectorProduct::<f32>::of(product).is_some_and(|product| product.run(share)),
            DType::F64 => VectorProduct::<f64>::of(product).is_some_and(|product| product.run(share)),
            DType::C64 => VectorProduct::<gemm::c32>::of(product).is_some_and(|product| product.run(share)),
            DType::C128 => VectorProduct::<gemm::c64>::of(product).is_some_and(|product| product.run(share)),
            _ => false,
        }
    }
}

pub unsafe fn multiply(dtype: DType, product: Product) {
    let is_tiny = (product.rows * product.cols).saturating_mul(product.inner) <= TINY_PRODUCTS;
    // SAFETY: each arm has the element type of `dtype`; signed integers wrap to the same bits as unsigned ones.
    unsafe {
        if (!is_tiny || product.inner > LONGEST_PLAIN_SUM)
            && by_vectors(dtype, &product, &|tasks, work| (0..tasks).for_each(work))
        {
            return;
        }
        match dtype {
            DType::F32 if is_tiny => plain(product, |sum, a: f32, b| sum + a * b, |sum: f32| sum),
            DType::F64 if is_tiny => plain(product, |sum, a: f64, b| sum + a * b, |sum: f64| sum),
            DType::C64 if is_tiny => plain(product, |sum, a: gemm::c32, b| sum + a * b, |sum: gemm::c32| sum),
            DType::C128 if is_tiny => plain(product, |sum, a: gemm::c64, b| sum + a * b, |sum: gemm::c64| sum),
            DType::F32 if narrow::multiply::<f32>(&product) => {}
            DType::F64 if narrow::multiply::<f64>(&product) => {}
            DType::F32 => tuned(product, 0.0f32, 1.0),
            DType::F64 => tuned(product, 0.0f64, 1.0),
            DType::C64 => tuned(product, gemm::c32::ZERO, gemm::c32::ONE),
            DType::C128 => tuned(product, gemm::c64::ZERO, gemm::c64::ONE),
            DType::F16 => plain(product, |sum, a: f16, b: f16| sum + a.to_f32() * b.to_f32(), f16::from_f32),
            DType::Bool => plain(product, |any: u8, a: u8, b: u8| any | u8::from(a != 0) & u8::from(b != 0), |any| any),
            DType::U8 | DType::I8 => plain(product, |sum, a: u8, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
            DType::U16 | DType::I16 => plain(product, |sum, a: u16, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
            DType::U32 | DType::I32 => plain(product, |sum, a: u32, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
            DType::U64 | DType::I64 => plain(product, |sum, a: u64, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
        }
    }
}

unsafe fn tuned<T: 'static>(Product { out, a, b, rows, inner, cols }: Product, zero: T, one: T) {
    // SAFETY: the caller's matrices hold elements of `T` in these shapes.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            rows, cols, inner,
            out.ptr.cast::<T>(), out.col, out.row, false,
            a.ptr.cast::<T>(), a.col, a.row,
            b.ptr.cast::<T>(), b.col, b.row,
            zero, one, false, false, false, gemm::Parallelism::None,
        )
    };
}

unsafe fn plain<T: Copy, Sum: Copy + Default>(
    product: Product,
    add: impl Fn(Sum, T, T) -> Sum,
    finish: impl Fn(Sum) -> T,
) {
    let Product { out, a, b, rows, inner, cols } = product;
    if cols == 1 || inner <= SHORT_SUM {
        for (row, col) in (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col))) {
            // SAFETY: all indices lie inside the caller's matrices, which hold elements of `T`.
            unsafe {
                let sum = (0..inner).fold(Sum::default(), |sum, k| add(sum, *a.at(row, k), *b.at(k, col)));
                *out.at(row, col) = finish(sum);
            }
        }
        return;
    }
    let mut storage: SmallVec<[Sum; 16]> = smallvec![Sum::default(); cols];
    let sums = &mut storage[..];
    for row in 0..rows {
        // SAFETY: all indices lie inside the caller's matrices, which hold elements of `T`.
        unsafe {
            for k in 0..inner {
                let factor = *a.at(row, k);
                sums.iter_mut().enumerate().for_each(|(col, sum)| *sum = add(*sum, factor, *b.at(k, col)));
            }
            sums.iter_mut().enumerate().for_each(|(col, sum)| *out.at(row, col) = finish(std::mem::take(sum)));
        }
    }
}
