//! Instructions that have no kernel: matrix products, extension methods and random numbers.

use ndfuse_core::backend::DRAW_GRAIN;
use ndfuse_core::bytecode::{Action, Fold, Instruction, Method};
use ndfuse_core::{DType, Flags, Layout, Op, Result};

use super::Rank;
use super::folds::partial;
use super::pieces::{Cutting, Piece, Use};
use crate::command::Array;
use crate::geometry::Share;
use crate::local::Held;

pub(super) fn may_raise(instruction: &Instruction<Array>) -> bool {
    matches!(instruction.action, Action::Matmul | Action::Scatter { add: true })
        && instruction.out.layout.dtype.is_inexact()
}

/// The inputs that are arrays and then the output, each cut along the axis that `axis` gives for its place.
pub(super) fn uses(instruction: &Instruction<Array>, axis: impl Fn(usize) -> Option<usize>) -> Vec<Use> {
    let mut uses: Vec<Use> = instruction.reads().enumerate().map(|(at, array)| Use::input(array, axis(at))).collect();
    let reads = matches!(instruction.action, Action::Scatter { .. });
    uses.push(Use { reads, ..Use::output(&instruction.out, axis(uses.len())) });
    uses
}

/// The instruction on one piece's arrays.
pub(super) fn bound<'a>(instruction: &Instruction<Array>, args: &'a [Held]) -> Instruction<&'a Held> {
    let mut args = args.iter();
    instruction.map(|_| args.next().expect("every array is held"))
}

/// Cutting along this axis leaves the parts of an array in C order dense.
pub(super) fn first_long_axis(shape: &[usize]) -> Option<usize> {
    shape.iter().position(|&extent| extent > 1)
}

/// The array with a new first axis of length 1.
pub(super) fn stacked(layout: &Layout) -> Layout {
    let mut stacked = layout.clone();
    stacked.shape.insert(0, 1);
    stacked.strides.insert(0, 0);
    stacked
}

impl Rank {
    pub(super) fn execute(&mut self, instruction: &Instruction<Array>) -> Result<Flags> {
        let (whole, shape) = (uses(instruction, |_| None), &instruction.out.layout.shape);
        let elements = instruction.arrays().map(|array| array.layout.size()).max().unwrap_or(0);
        let own_axes = match instruction.action {
            Action::Random { .. } => return self.draw(instruction).map(|()| Flags::NONE),
            _ if self.is_for_everyone(&whole, elements) => return self.execute_on(instruction, &whole, None),
            Action::Matmul => return self.multiply(instruction),
            Action::Gather => return self.gather(instruction),
            Action::Scatter { add } => return self.scatter(instruction, add),
            Action::Method(Method::SearchSorted { .. }) => return self.look_up(instruction),
            Action::Method(Method::Sort | Method::ArgSort | Method::Fft { .. }) => 1,
            Action::Method(Method::Solve | Method::Cholesky) => 2,
            _ => shape.len(),
        };
        let axis = first_long_axis(&shape[..shape.len() - own_axes]);
        self.execute_on(instruction, &uses(instruction, |_| axis), axis)
    }

    /// Runs an instruction in which each element of the second input is looked up in the whole of the first.
    pub(super) fn look_up(&mut self, instruction: &Instruction<Array>) -> Result<Flags> {
        let axis = first_long_axis(&instruction.out.layout.shape);
        self.execute_on(instruction, &uses(instruction, |at| axis.filter(|_| at > 0)), axis)
    }

    /// Runs the instruction a block at a time or, with no `axis`, whole.
    pub(super) fn execute_on(
        &mut self,
        instruction: &Instruction<Array>,
        uses: &[Use],
        axis: Option<usize>,
    ) -> Result<Flags> {
        let pieces =
            axis.map_or_else(|| vec![self.whole(uses)], |_| Piece::each(uses, &self.shares(uses, Cutting::Blocks)));
        self.execute_pieces(instruction, uses, &pieces)
    }

    pub(super) fn execute_pieces(
        &mut self,
        instruction: &Instruction<Array>,
        uses: &[Use],
        pieces: &[Piece],
    ) -> Result<Flags> {
        let mut raised = Flags::NONE;
        self.run_pieces(uses, pieces, |local, _, args| {
            local.execute(&bound(instruction, args)).map(|flags| raised |= flags)
        })?;
        Ok(raised)
    }

    /// Cuts the result, or the axis that is summed over: whichever moves less.
    fn multiply(&mut self, instruction: &Instruction<Array>) -> Result<Flags> {
        let (out, ndim) = (&instruction.out, instruction.out.layout.ndim());
        let (rows, columns, axis) = (ndim - 2, ndim - 1, first_long_axis(&out.layout.shape));
        let by_result =
            uses(instruction, |at| axis.filter(|&axis| (at, axis) != (0, columns) && (at, axis) != (1, rows)));
        let pieces = match axis {
            Some(_) => Piece::each(&by_result, &self.shares(&by_result, Cutting::Blocks)),
            None => vec![self.whole(&by_result)],
        };

        let mut by_depth = uses(instruction, |at| [Some(columns), Some(rows), None][at]);
        let shares = self.shares(&by_depth, Cutting::Blocks);
        let mut summands = Piece::each(&by_depth, &shares);
        let traffic =
            self.traffic(&by_depth[..2], &summands) + shares.len() * out.layout.size() * out.layout.dtype.size();
        // Partial sums in float16 would round, or overflow, where the whole does not.
        if out.layout.dtype == DType::F16 || traffic >= self.traffic(&by_result, &pieces) {
            return self.execute_pieces(instruction, &by_result, &pieces);
        }
        let partials = self.stack_of(&out.layout, &shares, &mut by_depth[2], &mut summands)?;
        let raised = self.execute_pieces(instruction, &by_depth, &summands)?;
        Ok(raised | self.combine(&partials, Fold::Reduce(Op::Add), 0, &out.with(stacked(&out.layout)), Flags::ALL)?)
    }

    /// Gives each piece its own array like `model`, in C order, in place of the `out` that is its last. They are
    /// stacked along a new first axis.
    pub(super) fn stack_of(
        &mut self,
        model: &Layout,
        shares: &[Share],
        out: &mut Use,
        pieces: &mut [Piece],
    ) -> Result<Array> {
        let dense = Layout::dense(model.dtype, &model.shape);
        let partials = self.partials(&stacked(&dense), 0, shares)?;
        *out = Use::output(&partials, None);
        for (number, piece) in pieces.iter_mut().enumerate() {
            piece.layouts.pop();
            piece.layouts.push(Layout { offset: partial(&partials, 0, number).offset, ..dense.clone() });
        }
        Ok(partials)
    }

    fn draw(&mut self, instruction: &Instruction<Array>) -> Result<()> {
        let elements = instruction.out.layout.size();
        let flat = |array: &Array| {
            array.with(Layout { offset: array.layout.offset, ..Layout::dense(array.layout.dtype, &[elements]) })
        };
        let uses = uses(&instruction.map(flat), |_| Some(0));
        let pieces = match self.is_for_everyone(&uses, elements) {
            true => vec![self.whole(&uses)],
            false => Piece::each(&uses, &self.shares(&uses, Cutting::Edges { grain: DRAW_GRAIN, elements })),
        };
        self.run_pieces(&uses, &pieces, |local, piece, args| local.draw(&bound(instruction, args), piece.rows.start))
    }
}
