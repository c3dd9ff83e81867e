//! Reductions, scans, argmax and argmin, along the rows of a matrix.

use std::ops::Range;

use ndfuse_core::bytecode::Fold;
use ndfuse_core::{DType, Flags, Op, Result};
use ndfuse_types::element::Element;
use ndfuse_types::with_element;

use crate::dense::Dense;
use crate::map::cast;
use crate::watch;

/// The type that sums of `dtype` are accumulated in.
pub fn summed_in(dtype: DType) -> DType {
    if dtype.is_inexact() { dtype.promote(DType::F64) } else { dtype }
}

/// Sums by halves, so that the error grows with the logarithm of the length.
pub fn pairwise_sum<T: Element>(indices: Range<usize>, term: &impl Fn(usize) -> T) -> T {
    if indices.len() <= 16 {
        return indices.fold(T::ZERO, |total, index| total.plus(term(index)));
    }
    let middle = indices.start + indices.len() / 2;
    pairwise_sum(indices.start..middle, term).plus(pairwise_sum(middle..indices.end, term))
}

/// Folds each run of `length` values.
pub fn fold_rows(fold: Fold, values: Dense, length: usize, raised: &mut Flags) -> Result<Dense> {
    let dtype = values.dtype;
    let working = match (fold, dtype) {
        (Fold::Reduce(Op::Add), _) => summed_in(dtype),
        // As NumPy does along a row.
        (Fold::Reduce(Op::Multiply), DType::F16) => DType::F32,
        _ => dtype,
    };
    let values = cast(values, working, raised)?;
    let rows = values.count() / length;
    let mut out = match fold {
        Fold::Reduce(_) => Dense::zeros(working, rows)?,
        Fold::Scan(_) => Dense::zeros(working, values.count())?,
        Fold::ArgMax | Fold::ArgMin => Dense::zeros(DType::I64, rows)?,
    };
    watch(fold.raises(dtype), raised, || with_element!(working, T => typed::<T>(fold, &mut out, &values, length)));
    if matches!(fold, Fold::Reduce(_)) { cast(out, dtype, raised) } else { Ok(out) }
}

#[inline(never)]
fn typed<T: Element>(fold: Fold, out: &mut Dense, values: &Dense, length: usize) {
    for (index, row) in values.elements::<T>().chunks_exact(length).enumerate() {
        match fold {
            Fold::Reduce(op) => out.elements_mut()[index] = reduce(op, row),
            Fold::Scan(op) => scan(op, row, &mut out.elements_mut()[index * length..][..length]),
            Fold::ArgMax => out.elements_mut()[index] = first_best(row, |value, best| best.less(value)),
            Fold::ArgMin => out.elements_mut()[index] = first_best(row, T::less),
        }
    }
}

/// The combining step of `op`, and the total of no elements.
fn step<T: Element>(op: Op) -> (fn(T, T) -> T, T) {
    match op {
        Op::Add | Op::LogicalOr => (T::plus, T::ZERO),
        Op::Multiply | Op::LogicalAnd => (T::times, T::ONE),
        Op::Maximum => (T::greatest, T::LOWEST),
        Op::Minimum => (T::least, T::HIGHEST),
        _ => unreachable!("only associative operations are folded"),
    }
}

fn reduce<T: Element>(op: Op, row: &[T]) -> T {
    if op == Op::Add {
        return pairwise_sum(0..row.len(), &|index| row[index]);
    }
    let (combine, empty) = step(op);
    row.iter().copied().fold(empty, combine)
}

fn scan<T: Element>(op: Op, row: &[T], totals: &mut [T]) {
    let (combine, _) = step(op);
    // The cast makes a bool 0 or 1.
    totals[0] = row[0].cast();
    for index in 1..row.len() {
        totals[index] = combine(totals[index - 1], row[index]);
    }
}

fn first_best<T: Element>(row: &[T], beats: impl Fn(T, T) -> bool) -> i64 {
    let first_nan = row.iter().position(|value| value.is_nan());
    let best = || (1..row.len()).fold(0, |best, index| if beats(row[index], row[best]) { index } else { best });
    first_nan.unwrap_or_else(best) as i64
}
