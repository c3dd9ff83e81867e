//! Counting integers.

use ndfuse_types::{DType, Number, Scalar};

use crate::array::View;
use crate::bytecode::{Action, Indexing, Instruction, Operand};
use crate::error::{Error, Result};
use crate::record::{Bounds, Order, Recorder};

impl Recorder<'_> {
    /// How often each integer from 0 occurs in a vector, or the float64 sum of its weights, for at least `length`.
    pub fn bincount(&self, bins: &View, weights: Option<&View>, length: usize) -> Result<View> {
        if bins.ndim() != 1 || bins.size() == 0 || weights.is_some_and(|weights| weights.shape() != bins.shape()) {
            return Err(Error::Value("bincount takes a vector that is not empty, and as many weights".into()));
        }
        if bins.dtype().promote(DType::I64) != DType::I64 {
            return Err(Error::Type(format!("bincount cannot count {}", bins.dtype())));
        }
        if bins.dtype() == DType::Bool {
            return self.bincount(&self.cast(bins, DType::U8, Order::C).inspect(View::expect_drop)?, weights, length);
        }
        let is_checked_again = self.indexes([bins].into_iter(), bins.size());
        let bins = &if is_checked_again { bins.clone() } else { self.safe_to_check(bins)? };
        let (least, greatest) = self.extremes(bins)?;
        if least < 0 {
            return Err(Error::Value("'list' argument must have no negative elements".into()));
        }
        self.tally(bins, weights, length.max(greatest as usize + 1))
    }

    /// A vector with the int64 count of each bin, or the float64 sum of its weights, taken in C order. The bins must be
    /// from 0 to below the length.
    pub(super) fn tally(&self, bins: &View, weights: Option<&View>, length: usize) -> Result<View> {
        let dtype = if weights.is_some() { DType::F64 } else { DType::I64 };
        let out = self.full(Scalar::new(dtype, Number::Int(0)), &[length], Order::C)?;
        let weights = weights.map(|weights| self.converted(weights, dtype)).transpose()?;
        let each = weights.as_ref().map_or(Operand::Scalar(Scalar::new(dtype, Number::Int(1))), Operand::Array);
        let action = Action::Index(Indexing::Put { add: true });
        // NumPy reports no overflow here.
        self.silently(|on| on.index(&Instruction::new(action, &out, [each, Operand::Array(bins)]), Bounds::Positions))?;
        Ok(out)
    }
}
