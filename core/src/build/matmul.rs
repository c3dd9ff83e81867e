//! The matrix product, with NumPy's rules for vectors and stacks.

use ndfuse_types::{DType, Number, Scalar};

use super::{Input, Order, Recorder};
use crate::array::{Index, Layout, View, broadcast_shapes};
use crate::bytecode::{Action, Instruction, Operand};
use crate::error::{Error, Result, show};

impl Recorder<'_> {
    /// `a @ b`.
    pub fn matmul(&self, a: &View, b: &View) -> Result<View> {
        self.check_device(a).and(self.check_device(b))?;
        if a.ndim() == 0 || b.ndim() == 0 {
            return Err(Error::Value("matmul: an operand does not have enough dimensions (has 0, needs 1)".into()));
        }
        let left = if a.ndim() == 1 { a.slice(&[Index::NewAxis])? } else { a.clone() };
        let right = if b.ndim() == 1 { b.slice(&[Index::Ellipsis, Index::NewAxis])? } else { b.clone() };
        let ((left_stack, [rows, inner]), (right_stack, [other_inner, cols])) = (split(&left), split(&right));
        if inner != other_inner {
            let (a, b) = (show(a.shape()), show(b.shape()));
            let detail = format!("shapes {a} {b} (size {other_inner} is different from {inner})");
            return Err(Error::Value(format!("matmul: operands have a mismatch in their core dimension, {detail}")));
        }
        let stack = broadcast_shapes([left_stack, right_stack].into_iter())?;
        let stacked = |rows, cols| {
            let mut shape = stack.clone();
            shape.extend([rows, cols]);
            shape
        };
        let dtype = a.dtype().promote(b.dtype());
        let out = self.result(Layout::dense(dtype, &stacked(rows, cols)))?;
        if inner == 0 {
            self.copy_into(&out, Input::Scalar(Scalar::new(dtype, Number::Int(0))), true)?;
        } else {
            let left = self.converted(&left, dtype)?.broadcast_to(&stacked(rows, inner))?;
            let right = self.converted(&right, dtype)?.broadcast_to(&stacked(inner, cols))?;
            let inputs = [Operand::Array(&left), Operand::Array(&right)];
            self.record(&Instruction::new(Action::Matmul, &out, inputs), true)?;
        }
        let added = |axis: usize| (a.ndim() == 1 && axis == stack.len()) || (b.ndim() == 1 && axis == stack.len() + 1);
        Ok(out.select_axes((0..out.ndim()).filter(|&axis| !added(axis))))
    }

    pub(super) fn converted(&self, view: &View, dtype: DType) -> Result<View> {
        if view.dtype() == dtype { Ok(view.clone()) } else { self.cast(view, dtype, Order::Like(&view.layout)) }
    }
}

/// The shape of the stack, and of one matrix in it.
fn split(view: &View) -> (&[usize], [usize; 2]) {
    let (stack, matrix) = view.shape().split_at(view.ndim() - 2);
    (stack, [matrix[0], matrix[1]])
}
