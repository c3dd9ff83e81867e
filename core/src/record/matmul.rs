//! The matrix product, with NumPy's rules for vectors and stacks.

use ndfuse_types::{DType, Number, Scalar};

use super::{Input, Order, Recorder};
use crate::array::{Dims, Index, Layout, View, broadcast_shapes};
use crate::bytecode::{Action, Instruction, Operand};
use crate::error::{Error, Result, show};

impl Recorder<'_> {
    /// `a @ b`.
    pub fn matmul(&self, a: &View, b: &View) -> Result<View> {
        self.check_device(a).and(self.check_device(b))?;
        if a.ndim() == 0 || b.ndim() == 0 {
            return Err(Error::Value("matmul: an operand does not have enough dimensions (has 0, needs 1)".into()));
        }
        if let Some(product) = self.plain_matmul(a, b)? {
            return Ok(product);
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

    /// The commonest case, of matrices and vectors that match and have one type. On small arrays the general rules cost
    /// more than the arithmetic.
    #[inline]
    fn plain_matmul(&self, a: &View, b: &View) -> Result<Option<View>> {
        let (inner, dtype) = (b.shape()[0], a.dtype());
        if a.ndim() > 2 || b.ndim() > 2 || dtype != b.dtype() || inner == 0 || inner != a.shape()[a.ndim() - 1] {
            return Ok(None);
        }
        let matrix = |model: &Layout, shape: [usize; 2], strides: [isize; 2]| Layout {
            shape: Dims::from_buf_and_len([shape[0], shape[1], 0, 0], 2),
            strides: Dims::from_buf_and_len([strides[0], strides[1], 0, 0], 2),
            ..*model
        };
        let row = (a.ndim() == 1).then(|| a.derive(matrix(&a.layout, [1, inner], [0, a.layout.strides[0]])));
        let column = (b.ndim() == 1).then(|| b.derive(matrix(&b.layout, [inner, 1], [b.layout.strides[0], 0])));
        let (left, right) = (row.as_ref().unwrap_or(a), column.as_ref().unwrap_or(b));
        let (rows, cols) = (left.shape()[0], right.shape()[1]);
        let mut out =
            self.result(Layout { offset: 0, ..matrix(&a.layout, [rows, cols], [cols.max(1) as isize, 1]) })?;
        self.record(&Instruction::new(Action::Matmul, &out, [Operand::Array(left), Operand::Array(right)]), true)?;
        match (row.is_some(), column.is_some()) {
            (true, true) => out.layout = Layout::dense(dtype, &[]),
            (false, false) => {}
            _ => out.layout = Layout::dense(dtype, &[rows * cols]),
        }
        Ok(Some(out))
    }

    pub(crate) fn converted(&self, view: &View, dtype: DType) -> Result<View> {
        if view.dtype() == dtype { Ok(view.clone()) } else { self.cast(view, dtype, Order::Like(&view.layout)) }
    }
}

/// The shape of the stack, and of one matrix in it.
fn split(view: &View) -> (&[usize], [usize; 2]) {
    let (stack, matrix) = view.shape().split_at(view.ndim() - 2);
    (stack, [matrix[0], matrix[1]])
}
