//! Gaussian elimination with partial pivoting, and Cholesky's, a column at a time on every matrix of a stack.

use ndfuse_core::{DType, Kind, Layout, Result};

use super::{Region, Routine, last_extent};
use crate::driver::Driver;
use crate::launch::{Array, Launcher};

// The steps in `factor.c`.
const NOMINATE: usize = 0;
const EXCHANGE: usize = 1;
const ELIMINATE: usize = 2;
const SUBSTITUTE: usize = 3;
const SOLUTIONS: usize = 4;
const CHECK_DIAGONAL: usize = 5;
const ELIMINATE_LOWER: usize = 6;
const FACTORS: usize = 7;

/// The rows from which one candidate for the pivot is nominated, as in `factor.c`.
const BLOCK: usize = 32;

fn routine(dtype: DType) -> Routine {
    let template = match dtype.kind() {
        Kind::Complex => concat!(include_str!("../c/methods/complex_parts.c"), include_str!("../c/methods/factor.c")),
        _ => concat!(include_str!("../c/methods/real_parts.c"), include_str!("../c/methods/factor.c")),
    };
    Routine { template, dtype, array_types: ["$T", "$T", "Nominee", "i64"] }
}

/// A stack's place among the columns of matrices that are `width` wide.
fn placed(stack: &Layout, width: usize, first_column: usize) -> Layout {
    let mut shape = stack.shape.clone();
    shape[stack.ndim() - 1] = width;
    Layout { offset: first_column as isize, shape: stack.shape.clone(), ..Layout::dense(stack.dtype, &shape) }
}

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn solve(
        &mut self,
        a: &Array<'_, D::Memory>,
        b: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
    ) -> Result<()> {
        let (dtype, side, columns) = (out.layout.dtype, last_extent(a), last_extent(b));
        let (routine, width, count) = (routine(dtype), side + columns, out.layout.size() / (side * columns));
        let sizes = [count * side * width * dtype.size(), count * side.div_ceil(BLOCK) * 16, count * 8];
        self.with_regions(sizes, |launcher, [matrices, nominees, failures]| {
            launcher.copy(a, matrices, placed(a.layout, width, 0))?;
            launcher.copy(b, matrices, placed(b.layout, width, side))?;
            let mut step = |step, at, [rows, columns]: [usize; 2]| {
                let regions = [matrices, Region::of(out), nominees, failures];
                launcher.on_matrices(routine, regions, [count, rows, columns], [step, side, width, at])
            };
            for column in 0..side {
                step(NOMINATE, column, [(side - column).div_ceil(BLOCK), 1])?;
                step(EXCHANGE, column, [1, width - column])?;
                step(ELIMINATE, column, [side - column - 1, width - column - 1])?;
            }
            (1..side).rev().try_for_each(|row| step(SUBSTITUTE, row, [row, columns]))?;
            step(SOLUTIONS, 0, [side, columns])
        })
    }

    pub(super) fn cholesky(&mut self, a: &Array<'_, D::Memory>, out: &Array<'_, D::Memory>) -> Result<()> {
        let (dtype, side) = (out.layout.dtype, last_extent(a));
        let (routine, count) = (routine(dtype), out.layout.size() / (side * side));
        self.with_regions([out.layout.size() * dtype.size(), count * 8], |launcher, [matrices, failures]| {
            launcher.copy(a, matrices, placed(a.layout, side, 0))?;
            let mut step = |step, at, rows| {
                let regions = [matrices, Region::of(out), failures, failures];
                launcher.on_matrices(routine, regions, [count, rows, rows], [step, side, side, at])
            };
            (0..side).try_for_each(|column| step(ELIMINATE_LOWER, column, side - column - 1))?;
            step(CHECK_DIAGONAL, 0, 1)?;
            step(FACTORS, 0, side)
        })
    }

    /// Runs a step on some rows and columns of each matrix. A GPU has an item for each element, and a processor one
    /// for each row.
    fn on_matrices(
        &mut self,
        routine: Routine,
        regions: [Region<'_, D::Memory>; 4],
        [count, rows, columns]: [usize; 3],
        [step, side, width, at]: [usize; 4],
    ) -> Result<()> {
        let lanes = if self.is_serial() { 1 } else { columns };
        let items = [count * rows * lanes, columns.max(1).div_ceil(lanes.max(1))];
        self.items(routine, items, regions, &[step, side, width, at, rows, lanes])
    }
}
