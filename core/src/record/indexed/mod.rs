//! Indexing by arrays and masks, and counting.
//!
//! `picked`, `vector` and `count` make `Indexing` instructions, and `route` decides where each goes. For a
//! backend that does not take them, `lower` writes them as gathers and scatters; `device` has a GPU's way.
//! `selection` and `masked` turn indexing
//! by a mask into selects where they can.

mod bounds;
mod count;
mod device;
mod lower;
mod masked;
mod picked;
mod route;
mod selection;
mod vector;

use ndfuse_types::{DType, Number, Op};
pub(crate) use route::{Bounds, moved_elements};

use super::{Input, Order, Recorder, check_writable};
use crate::array::{Layout, View};
use crate::bytecode::{Action, Instruction, Operand};
use crate::error::{Error, Result};

impl Recorder<'_> {
    /// `source.flat[indices]`. Checking the indices computes them.
    pub fn take(&self, source: &View, indices: &View) -> Result<View> {
        self.check_device(source)?;
        self.record_gather(source, &self.flat_positions(indices, source.size())?)
    }

    /// `out.flat[indices] = values`, or `+=` for each occurrence of an index if `add`, where `mask` is true. Values
    /// and mask are broadcast to the shape of the indices, all of which are checked.
    pub fn put(&self, out: &View, indices: &View, values: &View, mask: Option<&View>, add: bool) -> Result<()> {
        self.check_device(out)?;
        check_writable(out, "assignment destination")?;
        let positions = self.apart_from(out, &self.flat_positions(indices, out.size())?, DType::I64)?;
        let values = self.apart_from(out, values, out.dtype())?;
        let mask = mask.map(|mask| self.apart_from(out, mask, DType::Bool)).transpose()?;
        self.record_scatter(out, &positions, &values, mask.as_ref(), add)
    }

    pub(crate) fn record_gather(&self, source: &View, positions: &View) -> Result<View> {
        let out = self.result(Layout::dense(source.dtype(), positions.shape()))?;
        self.gather_into(&out, source, positions).map(|()| out)
    }

    fn gather_into(&self, out: &View, source: &View, positions: &View) -> Result<()> {
        self.record(&Instruction::new(Action::Gather, out, [source, positions].map(Operand::Array)), true)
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

    /// Positions in a flattened array of this size, with the shape of the indices.
    fn flat_positions(&self, indices: &View, size: usize) -> Result<View> {
        if !indices.dtype().is_integer() {
            let found = indices.dtype();
            return Err(Error::Index(format!("arrays used as indices must be of integer type, not {found}")));
        }
        self.positions(indices, size, Bounds::Unchecked)?.broadcast_to(indices.shape())
    }

    fn read_integer(&self, single: &View) -> Result<i128> {
        let Number::Int(value) = self.read_element(single, &[])?.number() else { unreachable!("it is an integer") };
        Ok(value)
    }

    pub(crate) fn with_integer(&self, op: Op, array: &View, integer: usize) -> Result<View> {
        self.map(op, &[array.into(), Input::Weak(Number::Int(integer as i128))], None)
    }

    /// Each element's position in C order, in an array of this shape.
    pub(crate) fn numbered(&self, shape: &[usize]) -> Result<View> {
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
