//! The order in which a fold takes its elements, which follows its operand and not the arrays that a kernel touches.
//!
//! In `(a[:, 1:] - a[:, :-1]).sum()` the operand is a dense array that is never stored. Its two axes are one row,
//! though they cannot be merged in `a`.

use ndfuse_types::{DType, Op};

use crate::array::{Dims, Layout, memory_order};
use crate::bytecode::{Axes, Fold};

/// Up to this many elements are one row even if they have gaps, as they are in NumPy's buffer.
const GATHERED_ROW: usize = 8192;

/// Folds share a kernel only if their orders are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoldOrder {
    /// The axes that are longer than 1, the outermost first.
    pub axes: Dims<usize>,
    /// How many of the last axes are a row. They are folded, and a sum takes them as one, pairwise.
    pub row_axes: usize,
    /// The type of the terms, which decides where a row is halved and how wide its vectors are.
    pub dtype: DType,
}

impl FoldOrder {
    /// The order of a fold in `dtype`, as these arrays lie in memory. `None` if every order rounds alike.
    pub fn new(fold: Fold, dtype: DType, folded: Axes, arrays: &[&Layout]) -> Option<FoldOrder> {
        let (Fold::Reduce(op) | Fold::Scan(op)) = fold else { return None };
        if !matches!(op, Op::Add | Op::Multiply) || !dtype.is_inexact() {
            return None;
        }
        let shape = &arrays[0].shape;
        let mut axes = memory_order(shape.len(), arrays.iter().copied());
        axes.retain(|axis| shape[*axis] != 1);
        let run = &axes[axes.iter().rposition(|&axis| !folded.contains(axis)).map_or(0, |kept| kept + 1)..];
        let continues = |pair: &&[usize]| {
            arrays.iter().all(|array| array.strides[pair[0]] == array.strides[pair[1]] * shape[pair[1]] as isize)
        };
        let row_axes = match run.iter().map(|&axis| shape[axis]).product::<usize>() {
            ..=GATHERED_ROW => run.len(),
            _ => 1 + run.windows(2).rev().take_while(continues).count(),
        };
        Some(FoldOrder { axes, row_axes, dtype })
    }

    pub fn row(&self) -> &[usize] {
        &self.axes[self.axes.len() - self.row_axes..]
    }
}
