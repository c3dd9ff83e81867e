//! One vector indexed by another: the commonest case, in which working out the picks would cost more than moving them.

use ndfuse_types::DType;

use super::may_alias;
use super::route::Bounds;
use crate::array::{Layout, View};
use crate::bytecode::{Action, Indexing, Instruction, Operand};
use crate::error::Result;
use crate::record::{Input, Recorder};

impl Recorder<'_> {
    /// `source[key]`, or `None` if this is not the simple case.
    #[inline]
    pub fn gather_vector(&self, source: &View, key: &View) -> Result<Option<View>> {
        if !self.is_simple(source, key) {
            return Ok(None);
        }
        let count = if key.dtype() == DType::Bool { self.count_nonzero(key)? } else { key.shape()[0] };
        let out = self.result(Layout::dense(source.dtype(), &[count]))?;
        if count > 0 {
            let instruction = Instruction::new(Action::Index(Indexing::Take), &out, [source, key].map(Operand::Array));
            self.index(&instruction, Bounds::Unchecked)?;
        }
        Ok(Some(out))
    }

    /// `target[key] = values`, if this is the simple case, which it says.
    #[inline]
    pub fn scatter_vector(&self, target: &View, key: &View, values: Input<'_>) -> Result<bool> {
        let lines_up = |values: &View| key.dtype() != DType::Bool && values.shape() == key.shape();
        let values = match values {
            Input::Array(values)
                if lines_up(values) && values.dtype() == target.dtype() && !may_alias(values, target) =>
            {
                Operand::Array(values)
            }
            Input::Scalar(scalar) if scalar.dtype() == target.dtype() => Operand::Scalar(scalar),
            _ => return Ok(false),
        };
        if !target.writable || !self.is_simple(target, key) || may_alias(key, target) {
            return Ok(false);
        }
        let action = Action::Index(Indexing::Put { add: false });
        self.index(&Instruction::new(action, target, [values, Operand::Array(key)]), Bounds::Unchecked).map(|()| true)
    }

    /// A large mask is not simple, because it may be better kept as a select.
    #[inline(always)]
    fn is_simple(&self, table: &View, key: &View) -> bool {
        let (&[extent @ 1..=usize::MAX], &[length @ 1..=usize::MAX]) = (table.shape(), key.shape()) else {
            return false;
        };
        match key.dtype() {
            DType::Bool => length == extent && key.layout.strides[0] == 1 && length < self.runtime.eager_below(),
            dtype => dtype.is_integer() && dtype != DType::U64,
        }
    }
}
