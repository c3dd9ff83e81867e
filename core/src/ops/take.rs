//! `take` along an axis.

use crate::array::Subscript;
use crate::bytecode::normalize_axis;
use crate::{Dims, Error, Index, Recorder, Result, View};

impl Recorder<'_> {
    /// The positions along one axis that `indices` names, whose axes take that one's place. Negative indices count
    /// from the end. Checking the indices computes them.
    pub fn take_axis(&self, source: &View, indices: &View, axis: isize) -> Result<View> {
        let axis = normalize_axis(axis, source.ndim())?;
        if !indices.dtype().is_integer() {
            return Err(Error::Type(format!("indices must be integers, not {}", indices.dtype())));
        }
        if let Some(taken) = self.gather_vector(source, indices)? {
            return Ok(taken);
        }
        let whole = Subscript::Basic(Index::Range { start: None, stop: None, step: 1 });
        let subscripts: Dims<_> = std::iter::repeat_n(whole, axis).chain([Subscript::Array(indices)]).collect();
        self.gather(&source.pick(&subscripts)?, true)
    }
}
