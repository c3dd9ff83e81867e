//! Diagonals and triangles. Diagonal 0 is the main one, and positive ones lie above it.

use ndfuse_types::{DType, Op};

use super::{too_large, whole};
use crate::bytecode::normalize_axis;
use crate::{Axes, Dims, Error, Input, Layout, Order, Recorder, Result, View};

impl View {
    /// The elements whose index along `second` is `offset` more than along `first`, as the last axis.
    pub fn diagonal(&self, offset: isize, first: isize, second: isize) -> Result<View> {
        let own = self.layout();
        if own.ndim() < 2 {
            return Err(Error::Value(format!("a diagonal needs two axes, and this array has {}", own.ndim())));
        }
        let (first, second) = (normalize_axis(first, own.ndim())?, normalize_axis(second, own.ndim())?);
        if first == second {
            return Err(Error::Value("the two axes of a diagonal cannot be the same".into()));
        }
        let (row, column) = (offset.saturating_neg().max(0), offset.max(0));
        let length = (own.shape[first] as isize - row).min(own.shape[second] as isize - column).max(0);
        let skipped = if length > 0 { row * own.strides[first] + column * own.strides[second] } else { 0 };
        let (offset, along) = (own.offset + skipped, (length as usize, own.strides[first] + own.strides[second]));
        if own.ndim() == 2 {
            let (shape, strides) = (Dims::from_buf_and_len([along.0; 4], 1), Dims::from_buf_and_len([along.1; 4], 1));
            return self.with_layout(Layout { dtype: own.dtype, offset, shape, strides });
        }
        let others = own.axes().enumerate().filter(|&(axis, _)| axis != first && axis != second).map(|(_, axis)| axis);
        let (shape, strides) = others.chain([along]).unzip();
        self.with_layout(Layout { dtype: own.dtype, offset, shape, strides })
    }
}

impl Recorder<'_> {
    /// A matrix with ones on a diagonal and zeros elsewhere.
    pub fn eye(&self, dtype: DType, rows: usize, columns: usize, diagonal: isize) -> Result<View> {
        self.zeros_but_diagonal(dtype, [rows, columns], diagonal, whole(dtype, 1).into())
    }

    /// A square matrix with the vector on a diagonal and zeros elsewhere.
    pub fn diag(&self, vector: &View, diagonal: isize) -> Result<View> {
        if vector.ndim() != 1 {
            return Err(Error::Value(format!("a diagonal has one axis, not {}", vector.ndim())));
        }
        let side = vector.size().checked_add(diagonal.unsigned_abs()).ok_or_else(too_large)?;
        self.zeros_but_diagonal(vector.dtype(), [side; 2], diagonal, vector.into())
    }

    /// A large `zeros` takes pages only as they are written, so this costs far less than a select would.
    fn zeros_but_diagonal(&self, dtype: DType, shape: [usize; 2], diagonal: isize, value: Input<'_>) -> Result<View> {
        let matrix = self.full(whole(dtype, 0), &shape, Order::C)?;
        let place = matrix.diagonal(diagonal, 0, 1)?;
        if place.size() > 0 {
            self.assign(&place, value)?;
        }
        Ok(matrix)
    }

    /// The sums along a [diagonal](View::diagonal), in `dtype` or else that of any sum.
    pub fn trace(&self, source: &View, offset: isize, axes: [isize; 2], dtype: Option<DType>) -> Result<View> {
        let diagonal = source.diagonal(offset, axes[0], axes[1])?;
        self.reduce(Op::Add, &diagonal, Axes::one(diagonal.ndim() - 1), dtype, false)
    }

    /// A matrix with ones on and below a diagonal, and zeros above it.
    pub fn tri(&self, dtype: DType, rows: usize, columns: usize, diagonal: isize) -> Result<View> {
        self.cast(&self.lower_mask(rows, columns, diagonal)?, dtype, Order::C)
    }

    /// A copy of each matrix with zeros above a diagonal. A vector stands for a square of such rows.
    pub fn tril(&self, source: &View, diagonal: isize) -> Result<View> {
        self.either(&self.lower_mask_for(source, diagonal)?, source, whole(source.dtype(), 0))
    }

    /// As [`Recorder::tril`], with the zeros below.
    pub fn triu(&self, source: &View, diagonal: isize) -> Result<View> {
        self.either(&self.lower_mask_for(source, diagonal.saturating_sub(1))?, whole(source.dtype(), 0), source)
    }

    fn lower_mask_for(&self, source: &View, diagonal: isize) -> Result<View> {
        match *source.shape() {
            [] => Err(Error::Value("an array with no axes has no triangle".into())),
            [side] => self.lower_mask(side, side, diagonal),
            [.., rows, columns] => self.lower_mask(rows, columns, diagonal),
        }
    }

    /// Whether each element of a matrix lies on or below this diagonal.
    fn lower_mask(&self, rows: usize, columns: usize, diagonal: isize) -> Result<View> {
        let (high, wide) = (rows as i128, columns as i128);
        // Narrow indices compare faster.
        let fits = |dtype: &DType| dtype.integer_range().is_some_and(|(_, most)| high + wide < most);
        let dtype = [DType::I16, DType::I32, DType::I64].into_iter().find(fits).ok_or_else(too_large)?;
        let count = |from: i128, length| self.arange(whole(dtype, from), whole(dtype, from + 1), length);
        let last = count((diagonal as i128).clamp(-high, wide), rows)?.along(0, 2);
        self.binary(Op::LessEqual, &count(0, columns)?, &last)
    }
}
