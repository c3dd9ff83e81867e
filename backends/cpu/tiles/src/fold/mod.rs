//! Reductions, scans, argmax and argmin.

mod arg;
mod columns;
mod extreme;
mod ordered;
mod pairwise;
mod reductions;
mod walk;

use ndfuse_types::element::{Bool, Complex, Element, f16};
use ndfuse_types::{DType, Op, with_element};
pub use ordered::{MOST_TERMS, NextTerms, ordered_sum};
use pairwise::Summand;
pub use pairwise::first_half;
use reductions::{ComplexRunningProduct, Extreme, FloatSum, HalfProduct, Product, Sum};
use walk::folder;

use crate::{Position, Source, Strided, Target};

pub type FoldLoop =
    unsafe fn(accumulators: Strided, values: Source, totals: Target, position: Position, rows: usize, cols: usize);

/// A way of folding tiles into accumulators, whose contents are its own.
#[derive(Clone, Copy)]
pub struct Folder {
    /// In bytes. The alignment that an accumulator needs is at most 8.
    pub accumulator_size: usize,
    /// Makes `n` contiguous accumulators empty.
    pub start: unsafe fn(accumulators: *mut u8, n: usize),
    /// Folds a tile, in increasing order of rows and columns.
    ///
    /// `accumulators.step` is 0 to fold along each row, or `accumulator_size` for an accumulator per column.
    /// `accumulators.pitch` is 0 if all rows fold together. `values` is never repeated. Only scans use `totals`, for
    /// each running total, and only argmax and argmin use `position`.
    pub fold: FoldLoop,
    /// As `fold` with an accumulator for each column, but a float sum adds a column as it would a row, pairwise. The
    /// tile has at most 64 rows, which fold together.
    pub fold_turned: FoldLoop,
    /// Folds in `n` accumulators that hold later elements.
    pub merge: unsafe fn(accumulators: *mut u8, later: *const u8, n: usize),
    /// As `merge`, for the two halves of a row. A float sum adds those in the precision of a row.
    pub join: unsafe fn(accumulators: *mut u8, later: *const u8, n: usize),
    /// Writes `n` contiguous results: of the dtype, or int64 for argmax and argmin.
    pub finish: unsafe fn(out: *mut u8, accumulators: *const u8, n: usize),
}

/// The combining step of a reduction or scan.
#[derive(Clone, Copy)]
pub enum Combine {
    Add,
    Multiply,
    Maximum,
    Minimum,
}

impl Combine {
    pub const ALL: [Combine; 4] = [Combine::Add, Combine::Multiply, Combine::Maximum, Combine::Minimum];

    #[inline]
    pub fn of(op: Op, dtype: DType) -> Option<Combine> {
        match (op, dtype) {
            (Op::Add, _) | (Op::LogicalOr, DType::Bool) => Some(Combine::Add),
            (Op::Multiply, _) | (Op::LogicalAnd, DType::Bool) => Some(Combine::Multiply),
            (Op::Maximum, _) => Some(Combine::Maximum),
            (Op::Minimum, _) => Some(Combine::Minimum),
            _ => None,
        }
    }
}

pub fn reduction<const VECTOR: bool>(combine: Combine, dtype: DType) -> Folder {
    match (combine, dtype) {
        (Combine::Add, DType::F16) => float_sum::<f16, VECTOR>(),
        (Combine::Add, DType::F32) => float_sum::<f32, VECTOR>(),
        (Combine::Add, DType::F64) => float_sum::<f64, VECTOR>(),
        (Combine::Add, DType::C64) => float_sum::<Complex<f32>, VECTOR>(),
        (Combine::Add, DType::C128) => float_sum::<Complex<f64>, VECTOR>(),
        (Combine::Multiply, DType::F16) => folder::<HalfProduct, false, VECTOR>(),
        (Combine::Multiply, DType::C64) => folder::<Product<Complex<f32>>, false, false>(),
        (Combine::Multiply, DType::C128) => folder::<Product<Complex<f64>>, false, false>(),
        _ => in_dtype::<false, VECTOR>(combine, dtype),
    }
}

fn float_sum<T: Summand, const VECTOR: bool>() -> Folder {
    unsafe fn join<T: Summand>(accumulators: *mut u8, later: *const u8, n: usize) {
        let (totals, later) = (accumulators.cast::<T::Total>(), later.cast::<T::Total>());
        for index in 0..n {
            // SAFETY: the caller vouches for `n` accumulators on each side.
            unsafe {
                let [first, second] = [*totals.add(index), *later.add(index)].map(Element::cast::<T::Partial>);
                *totals.add(index) = first.plus(second).cast();
            }
        }
    }
    let fold_turned = if const { VECTOR } { columns::vector_sums::<T> } else { columns::scalar_sums::<T> };
    Folder { fold_turned, join: join::<T>, ..folder::<FloatSum<T>, false, VECTOR>() }
}

pub fn scan<const VECTOR: bool>(combine: Combine, dtype: DType) -> Folder {
    in_dtype::<true, VECTOR>(combine, dtype)
}

/// The fold that keeps its totals in `dtype`. Sums and products wrap alike whether or not they are signed.
fn in_dtype<const SCAN: bool, const VECTOR: bool>(combine: Combine, dtype: DType) -> Folder {
    macro_rules! arithmetic {
        ($reduction:ident, $complex:ident) => {
            match dtype {
                DType::Bool => unreachable!("sums and products of bools are their extremes"),
                DType::U8 | DType::I8 => folder::<$reduction<u8>, SCAN, VECTOR>(),
                DType::U16 | DType::I16 => folder::<$reduction<u16>, SCAN, VECTOR>(),
                DType::U32 | DType::I32 => folder::<$reduction<u32>, SCAN, VECTOR>(),
                DType::U64 | DType::I64 => folder::<$reduction<u64>, SCAN, VECTOR>(),
                DType::F16 => folder::<$reduction<f16>, SCAN, false>(),
                DType::F32 => folder::<$reduction<f32>, SCAN, VECTOR>(),
                DType::F64 => folder::<$reduction<f64>, SCAN, VECTOR>(),
                DType::C64 => folder::<$complex<Complex<f32>>, SCAN, false>(),
                DType::C128 => folder::<$complex<Complex<f64>>, SCAN, false>(),
            }
        };
    }
    match (combine, dtype) {
        (Combine::Add, DType::Bool) => folder::<Extreme<Bool, true>, SCAN, VECTOR>(),
        (Combine::Multiply, DType::Bool) => folder::<Extreme<Bool, false>, SCAN, VECTOR>(),
        (Combine::Add, _) => arithmetic!(Sum, Sum),
        (Combine::Multiply, _) => arithmetic!(Product, ComplexRunningProduct),
        (Combine::Maximum, _) => with_element!(dtype, T => folder::<Extreme<T, true>, SCAN, VECTOR>()),
        (Combine::Minimum, _) => with_element!(dtype, T => folder::<Extreme<T, false>, SCAN, VECTOR>()),
    }
}

pub fn arg<const GREATEST: bool, const VECTOR: bool>(dtype: DType) -> Folder {
    with_element!(dtype, T => arg::folder::<T, GREATEST, VECTOR>())
}
