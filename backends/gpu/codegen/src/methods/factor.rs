//! Gaussian elimination with partial pivoting, and Cholesky's.
//!
//! A few large matrices go to the driver's library. Otherwise all the matrices of a stack are factored together, a
//! *panel* of columns at a time: one group eliminates within each panel, and then all update the rest of the matrix.

use ndfuse_core::{DType, Kind, Layout, Result};

use super::{Routine, Worker, last_extent};
use crate::driver::{Call, Driver, Region};
use crate::grid::COALESCED;
use crate::launch::{Array, Launcher};

/// The steps in `factor.c`.
#[derive(Clone, Copy)]
enum Step {
    Exchange,
    /// Writes a Hermitian panel's rows from its columns.
    Mirror,
    Substitute,
    UpdateBelow,
    UpdateLowerTriangle,
    UpdateAbove,
    Solutions,
    Factors,
    RealDiagonal,
    LibrarySolutions,
    LibraryFactors,
}

const PANEL: usize = 32;
/// The side of the square that one item of an update keeps in registers.
const UPDATED: usize = 4;
/// Up to this side, a matrix is too small for a whole group.
const LARGEST_FOR_A_THREAD: usize = 8;
/// A library takes a matrix at a time, and our own launches go with the side. It is worth calling from this many columns
/// for each matrix.
const COLUMNS_FOR_A_LIBRARY: usize = 64;

/// The routines for a panel, and for all the other steps.
fn routines(dtype: DType, worker: Worker) -> [Routine; 2] {
    macro_rules! after_parts {
        ($file:literal) => {
            match dtype.kind() {
                Kind::Complex => concat!(include_str!("../c/methods/complex_parts.c"), include_str!($file)),
                _ => concat!(include_str!("../c/methods/real_parts.c"), include_str!($file)),
            }
        };
    }
    let template = after_parts!("../c/methods/panel.c");
    [
        Routine { template, entry: "panel", dtype, arrays: &["$T", "i32", "i32"], words: 5, worker },
        Routine::of_items(after_parts!("../c/methods/factor.c"), dtype, &["$T", "$T", "i32", "i32"], 8),
    ]
}

/// Matrices in scratch memory, each with its right-hand sides as further columns.
struct Stack<'a, M> {
    dtype: DType,
    count: usize,
    side: usize,
    width: usize,
    /// The matrices, the output, each row's pivot and whether each matrix has failed. A library has one more place there.
    regions: [Region<'a, M>; 4],
}

impl<D: Driver> Launcher<'_, D> {
    /// Solves for `sides`, or without them makes Cholesky's factors.
    pub(super) fn factor(
        &mut self,
        a: &Array<'_, D::Memory>,
        sides: Option<&Array<'_, D::Memory>>,
        out: &Array<'_, D::Memory>,
    ) -> Result<()> {
        let (dtype, side) = (out.layout.dtype, last_extent(a));
        let (width, count) = (side + sides.map_or(0, last_extent), a.layout.size() / (side * side));
        let sizes = [count * side * width * dtype.size(), count * side * 4, (count + 1) * 4];
        self.with_regions(sizes, |launcher, [matrices, pivots, failures]| {
            let stack = Stack { dtype, count, side, width, regions: [matrices, Region::of(out), pivots, failures] };
            let fill = |launcher: &mut Self, [down, along]: [usize; 2]| {
                [(a, 0)].into_iter().chain(sides.map(|sides| (sides, side))).try_for_each(|(array, first_column)| {
                    let (ndim, mut shape) = (array.layout.ndim(), array.layout.shape.clone());
                    shape[ndim - 1] = width;
                    let mut strides = Layout::dense(dtype, &shape).strides;
                    strides[ndim - 2..].copy_from_slice(&[down as isize, along as isize]);
                    let offset = (first_column * along) as isize;
                    launcher.copy(array, matrices, Layout { offset, strides, ..array.layout.clone() })
                })
            };
            if count * COLUMNS_FOR_A_LIBRARY <= side && launcher.workspace(&stack.call(0)).is_some() {
                fill(launcher, [1, side])?;
                if launcher.factor_in_library(&stack)? {
                    return Ok(());
                }
            }
            fill(launcher, [width, 1])?;
            launcher.factor_in_panels(&stack)
        })
    }

    fn factor_in_library(&mut self, stack: &Stack<'_, D::Memory>) -> Result<bool> {
        let Stack { side, width, .. } = *stack;
        if width == side {
            self.step(stack, Step::RealDiagonal, [1, side], [0; 3])?;
        }
        for matrix in 0..stack.count {
            if !self.call(&stack.call(matrix))? {
                return Ok(false);
            }
        }
        let (last, columns) =
            if width == side { (Step::LibraryFactors, side) } else { (Step::LibrarySolutions, width - side) };
        self.step(stack, last, [side, columns], [0; 3]).map(|()| true)
    }

    fn factor_in_panels(&mut self, stack: &Stack<'_, D::Memory>) -> Result<()> {
        let Stack { dtype, count, side, width, regions: [matrices, _, pivots, failures] } = *stack;
        let [panel, _] = routines(dtype, if side <= LARGEST_FOR_A_THREAD { Worker::Loner } else { self.team() });
        let (is_hermitian, panels) = (width == side, (0..side).step_by(PANEL).map(|at| [at, side.min(at + PANEL)]));
        let [across, update] =
            if is_hermitian { [Step::Mirror, Step::UpdateLowerTriangle] } else { [Step::Exchange, Step::UpdateBelow] };
        for [at, end] in panels.clone() {
            let (items, own) = ([count, (side - at) * (end - at)], [side, width, at, end, is_hermitian.into()]);
            self.items(panel, items, &[matrices, pivots, failures], &own)?;
            self.step(stack, across, [1, width - end], [at, end, 0])?;
            self.update(stack, update, [side - end, width - end], [at, end])?;
        }
        if is_hermitian {
            return self.step(stack, Step::Factors, [side, side], [0; 3]);
        }
        for [at, end] in panels.rev() {
            self.step(stack, Step::Substitute, [1, width - side], [at, end, 0])?;
            self.update(stack, Step::UpdateAbove, [at, width - side], [at, end])?;
        }
        self.step(stack, Step::Solutions, [side, width - side], [0; 3])
    }

    /// An item's columns lie apart on a GPU, so that neighbouring threads touch neighbouring elements.
    fn update(
        &mut self,
        stack: &Stack<'_, D::Memory>,
        step: Step,
        [rows, columns]: [usize; 2],
        [at, end]: [usize; 2],
    ) -> Result<()> {
        let apart = if self.is_serial() { 1 } else { columns.div_ceil(UPDATED).clamp(1, COALESCED) };
        self.step(stack, step, [rows.div_ceil(UPDATED), columns.div_ceil(UPDATED * apart) * apart], [at, end, apart])
    }

    /// Runs a step with this many rows and columns of items for each matrix.
    fn step(
        &mut self,
        stack: &Stack<'_, D::Memory>,
        step: Step,
        [rows, columns]: [usize; 2],
        [at, end, option]: [usize; 3],
    ) -> Result<()> {
        let ([_, routine], items) =
            (routines(stack.dtype, Worker::Loner), [stack.count * rows * columns, end - at + 1]);
        let own = [step as usize, stack.side, stack.width, rows, columns, at, end, option];
        self.items(routine, items, &stack.regions, &own)
    }
}

impl<'a, M> Stack<'a, M> {
    /// What a library is to do with one of the matrices.
    fn call(&self, number: usize) -> Call<'a, M> {
        let Stack { dtype, count, side, width, regions: [matrices, _, pivots, failures] } = *self;
        let (matrix, failure) = (matrices.after(number * side * width * dtype.size()), failures.after(4 * number));
        if width == side {
            return Call::Cholesky { dtype, side, matrix, failure };
        }
        let (sides, spare) = (matrix.after(side * side * dtype.size()), failures.after(4 * count));
        Call::Solve { dtype, side, columns: width - side, matrix, sides, pivots, failure, spare }
    }
}
