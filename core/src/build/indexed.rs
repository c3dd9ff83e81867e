//! Gather and scatter, by positions in the flattened array.

use ndfuse_types::{DType, Number, Op};

use super::{Input, Order, Recorder, check_writable};
use crate::array::{Layout, View};
use crate::bytecode::{Action, Axes, Instruction, Operand};
use crate::error::{Error, Result};

impl Recorder<'_> {
    /// `source.flat[indices]`. Checking the indices computes them.
    pub fn take(&self, source: &View, indices: &View) -> Result<View> {
        self.check_device(source)?;
        let positions = self.positions(indices, source.size())?;
        let out = self.result(Layout::dense(source.dtype(), indices.shape()))?;
        self.record(&Instruction::new(Action::Gather, &out, [source, &positions].map(Operand::Array)), true)?;
        Ok(out)
    }

    /// `out.flat[indices] = values`, or `+=` for each occurrence of an index if `add`, where `mask` is true. Values
    /// and mask are broadcast to the shape of the indices, all of which are checked.
    pub fn put(&self, out: &View, indices: &View, values: &View, mask: Option<&View>, add: bool) -> Result<()> {
        self.check_device(out)?;
        check_writable(out, "assignment destination")?;
        let positions = self.positions(indices, out.size())?;
        let prepare = |input: &View, dtype: DType| {
            self.check_device(input)?;
            let may_alias = input.shares_base(out) || (input.base.is_exposed() && out.base.is_exposed());
            let copy = (may_alias || input.dtype() != dtype).then(|| self.cast(input, dtype, Order::C)).transpose()?;
            copy.as_ref().unwrap_or(input).broadcast_to(indices.shape())
        };
        let mut inputs = vec![prepare(values, out.dtype())?, positions];
        inputs.extend(mask.map(|mask| prepare(mask, DType::Bool)).transpose()?);
        if indices.size() == 0 {
            return Ok(());
        }
        self.record(&Instruction::new(Action::Scatter { add }, out, inputs.iter().map(Operand::Array)), false)
    }

    /// A private int64 copy of the indices, each from 0 to below `size`, so that no later write can undo the check.
    fn positions(&self, indices: &View, size: usize) -> Result<View> {
        if !indices.dtype().is_integer() {
            return Err(Error::Index(format!(
                "arrays used as indices must be of integer type, not {}",
                indices.dtype()
            )));
        }
        let own = self.cast(indices, indices.dtype(), Order::C)?;
        if own.size() == 0 {
            return self.cast(&own, DType::I64, Order::C);
        }
        let every_axis = Axes::all(own.ndim());
        let [least, greatest] = [Op::Minimum, Op::Maximum].map(|op| self.reduce(op, &own, every_axis, None, false));
        let mut any_negative = false;
        for extreme in [least?, greatest?] {
            let Number::Int(index) = self.read_element(&extreme, &[])?.number() else {
                unreachable!("it is an integer")
            };
            if !(-(size as i128)..size as i128).contains(&index) {
                return Err(Error::Index(format!("index {index} is out of bounds for size {size}")));
            }
            any_negative |= index < 0;
        }
        let positions = if own.dtype() == DType::I64 { own } else { self.cast(&own, DType::I64, Order::C)? };
        if !any_negative {
            return Ok(positions);
        }
        let negative = self.map(Op::Less, &[(&positions).into(), Input::Weak(Number::Int(0))], None)?;
        let wrapped = self.map(Op::Add, &[(&positions).into(), Input::Weak(Number::Int(size as i128))], None)?;
        self.map(Op::Where, &[(&negative).into(), (&wrapped).into(), (&positions).into()], None)
    }
}
