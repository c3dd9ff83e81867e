//! Gather and scatter.

use ndfuse_core::{Flags, Op, Result, Signature};

use crate::dense::Dense;
use crate::map;

pub fn gather(source: &Dense, indices: &Dense) -> Result<Dense> {
    let mut out = Dense::zeros(source.dtype, indices.count())?;
    for (at, &index) in indices.elements::<i64>().iter().enumerate() {
        out.copy_element(at, source, index as usize);
    }
    Ok(out)
}

/// `inputs` are the values, the indices and perhaps a mask.
pub fn scatter(mut out: Dense, inputs: &[Dense], add: bool, raised: &mut Flags) -> Result<Dense> {
    let mut terms = [Dense::zeros(out.dtype, 1)?, Dense::zeros(out.dtype, 1)?];
    for (at, &index) in inputs[1].elements::<i64>().iter().enumerate() {
        if inputs.get(2).is_some_and(|mask| mask.elements::<u8>()[at] == 0) {
            continue;
        }
        if add {
            terms[0].copy_element(0, &out, index as usize);
            terms[1].copy_element(0, &inputs[0], at);
            let sum = map::apply(Op::Add, &Signature::uniform(out.dtype), &terms, raised)?;
            out.copy_element(index as usize, &sum, 0);
        } else {
            out.copy_element(index as usize, &inputs[0], at);
        }
    }
    Ok(out)
}
