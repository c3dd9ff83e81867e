//! Indexing by arrays and masks, and counting.
//!
//! Each operation has two routes to one answer. The composed route records instructions, reads back only a length or
//! an error, and suits any device. The direct route, in `host`, loops over host memory.

mod count;
mod host;
mod masked;
mod picked;
mod selection;
mod vector;

use ndfuse_types::{DType, Kind, Number, Op};

use super::{Input, Order, Recorder, check_writable};
use crate::array::{Layout, View};
use crate::bytecode::{Action, Axes, Instruction, Operand};
use crate::error::{Error, Result};

impl Recorder<'_> {
    /// `source.flat[indices]`. Checking the indices computes them.
    pub fn take(&self, source: &View, indices: &View) -> Result<View> {
        self.check_device(source)?;
        self.record_gather(source, &self.positions(indices, source.size())?)
    }

    /// `out.flat[indices] = values`, or `+=` for each occurrence of an index if `add`, where `mask` is true. Values
    /// and mask are broadcast to the shape of the indices, all of which are checked.
    pub fn put(&self, out: &View, indices: &View, values: &View, mask: Option<&View>, add: bool) -> Result<()> {
        self.check_device(out)?;
        check_writable(out, "assignment destination")?;
        let positions = self.positions(indices, out.size())?;
        let values = self.apart_from(out, values, out.dtype())?;
        let mask = mask.map(|mask| self.apart_from(out, mask, DType::Bool)).transpose()?;
        self.record_scatter(out, &positions, &values, mask.as_ref(), add)
    }

    fn record_gather(&self, source: &View, positions: &View) -> Result<View> {
        let out = self.result(Layout::dense(source.dtype(), positions.shape()))?;
        self.record(&Instruction::new(Action::Gather, &out, [source, positions].map(Operand::Array)), true)?;
        Ok(out)
    }

    fn record_scatter(
        &self,
        out: &View,
        positions: &View,
        values: &View,
        mask: Option<&View>,
        add: bool,
    ) -> Result<()> {
        let mut inputs = vec![values.broadcast_to(positions.shape())?, positions.clone()];
        inputs.extend(mask.map(|mask| mask.broadcast_to(positions.shape())).transpose()?);
        if positions.size() == 0 {
            return Ok(());
        }
        self.record(&Instruction::new(Action::Scatter { add }, out, inputs.iter().map(Operand::Array)), false)
    }

    /// The input in this type, and in memory that writing `out` cannot change.
    fn apart_from(&self, out: &View, input: &View, dtype: DType) -> Result<View> {
        self.check_device(input)?;
        if may_alias(input, out) || input.dtype() != dtype {
            self.cast(input, dtype, Order::C)
        } else {
            Ok(input.clone())
        }
    }

    /// A private int64 copy of the indices, each from 0 to below `size`, so that no later write can undo the check.
    fn positions(&self, indices: &View, size: usize) -> Result<View> {
        if !indices.dtype().is_integer() {
            let found = indices.dtype();
            return Err(Error::Index(format!("arrays used as indices must be of integer type, not {found}")));
        }
        let own = self.cast(indices, indices.dtype(), Order::C)?;
        if own.size() == 0 {
            return self.cast(&own, DType::I64, Order::C);
        }
        let (least, greatest) = self.extremes(&own)?;
        if let Some(index) =
            [least, greatest].into_iter().find(|index| !(-(size as i128)..size as i128).contains(index))
        {
            return Err(out_of_bounds(index, size));
        }
        let positions = self.converted(&own, DType::I64)?;
        if least >= 0 {
            return Ok(positions);
        }
        let negative = self.with_integer(Op::Less, &positions, 0)?;
        let wrapped = self.with_integer(Op::Add, &positions, size)?;
        self.map(Op::Where, &[(&negative).into(), (&wrapped).into(), (&positions).into()], None)
    }

    /// The least and the greatest of some integers. For unsigned ones, 0 stands for the least.
    fn extremes(&self, integers: &View) -> Result<(i128, i128)> {
        let fold = |op| self.reduce(op, integers, Axes::all(integers.ndim()), None, false);
        let least = (integers.dtype().kind() == Kind::Signed).then(|| fold(Op::Minimum)).transpose()?;
        let greatest = fold(Op::Maximum)?;
        Ok((least.map_or(Ok(0), |least| self.read_integer(&least))?, self.read_integer(&greatest)?))
    }

    fn read_integer(&self, single: &View) -> Result<i128> {
        let Number::Int(value) = self.read_element(single, &[])?.number() else { unreachable!("it is an integer") };
        Ok(value)
    }

    fn with_integer(&self, op: Op, array: &View, integer: usize) -> Result<View> {
        self.map(op, &[array.into(), Input::Weak(Number::Int(integer as i128))], None)
    }

    /// Each element's position in C order, in an array of this shape.
    fn numbered(&self, shape: &[usize]) -> Result<View> {
        let range = self.result(Layout::dense(DType::I64, &[shape.iter().product()]))?;
        self.record(&Instruction::new(Action::Range, &range, []), true)?;
        Ok(range.derive(Layout::dense(DType::I64, shape)))
    }
}

/// Two shared bases may be foreign code's names for the same memory.
#[inline]
fn may_alias(a: &View, b: &View) -> bool {
    a.shares_base(b) || (a.base.is_shared() && b.base.is_shared())
}

/// The view with axes of length 1 after its own, up to `ndim` in all.
fn with_trailing_axes(view: &View, ndim: usize) -> View {
    let mut layout = view.layout.clone();
    layout.shape.resize(ndim, 1);
    layout.strides.resize(ndim, 0);
    view.derive(layout)
}

#[cold]
fn out_of_bounds(index: i128, size: usize) -> Error {
    Error::Index(format!("index {index} is out of bounds for size {size}"))
}
