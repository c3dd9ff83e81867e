//! The functions that run users' source.

use std::borrow::Cow;

use ndfuse::kernels::untyped::{Elementwise, Raw, Reduction, ReductionSource, Target, Value};

use crate::boundary::call;
use crate::codes;
use crate::failure::{Failure, Result, Status};
use crate::operand::{Operand, with_inputs};
use crate::pointers::{self, List, Text};

const BROADCAST_SIZE: i64 = -1;

#[repr(C)]
struct ReductionTexts {
    struct_size: usize,
    texts: [Text; 8],
}

fn required<'a>(text: &'a Text, name: &str) -> Result<Cow<'a, str>> {
    text.get().ok_or_else(|| Failure::value(format!("`{name}` is NULL")))
}

/// The operands, among which must be those at the positions of the `outputs`.
fn values(operands: &List<Operand>, count: i32, outputs: impl IntoIterator<Item = usize>) -> Result<Vec<Value>> {
    let operands = operands.items("operands", count)?;
    if outputs.into_iter().any(|at| at >= operands.len()) {
        return Err(Failure::new(Status::Type, "every parameter needs an operand, the outputs too"));
    }
    operands.chunks(1).map(|operand| with_inputs(operand, |inputs| Ok(inputs[0].into()))).collect()
}

#[unsafe(no_mangle)]
extern "C" fn ndf_elementwise_kernel(
    parameters: Text,
    expression: Text,
    preamble: Text,
    size: i64,
    count: i32,
    operands: List<Operand>,
) -> Status {
    call("ndf_elementwise_kernel", |call| {
        let (parameters, expression) = (required(&parameters, "parameters")?, required(&expression, "expression")?);
        let kernel =
            Elementwise::new("elementwise", &parameters, None, &expression, &preamble.get().unwrap_or_default())?;
        let size = (size != BROADCAST_SIZE).then(|| pointers::length(size)).transpose()?;
        let values = values(&operands, count, kernel.outputs())?;
        // SAFETY: the header makes the caller answer for the code.
        Ok(unsafe { kernel.call(Target::of(&values, call)?, &values, size) }.map(drop)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_reduction_kernel(
    reduction: List<ReductionTexts>,
    axis_count: i32,
    axes: List<i32>,
    flags: u32,
    count: i32,
    operands: List<Operand>,
) -> Status {
    call("ndf_reduction_kernel", |call| {
        let (given, needed) = (&reduction.items("reduction", 1)?[0], size_of::<ReductionTexts>());
        if given.struct_size < needed {
            let size = given.struct_size;
            return Err(Failure::value(format!("`reduction->struct_size` is {size}, but must be at least {needed}")));
        }
        let [inputs, outputs, map, reduce, post_map, identity, reduce_type, preamble] = &given.texts;
        let kernel = Reduction::new(ReductionSource {
            name: "reduction",
            inputs: &required(inputs, "inputs")?,
            outputs: &required(outputs, "outputs")?,
            map: &required(map, "map")?,
            reduce: &required(reduce, "reduce")?,
            post_map: &required(post_map, "post_map")?,
            identity: &required(identity, "identity")?,
            reduce_type: &reduce_type.get().unwrap_or_default(),
            preamble: &preamble.get().unwrap_or_default(),
        })?;
        let [keeps_axes] = codes::flags(flags, [codes::KEEP_AXES])?;
        let listed = (axis_count != codes::ALL_AXES).then(|| axes.signed("axes", axis_count)).transpose()?;
        let values = values(&operands, count, kernel.outputs())?;
        // SAFETY: the header makes the caller answer for the code.
        Ok(unsafe { kernel.call(Target::of(&values, call)?, &values, listed.as_deref(), keeps_axes) }.map(drop)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_raw_kernel(
    source: Text,
    name: Text,
    ndim: i32,
    grid: List<i64>,
    block: List<i64>,
    shared_bytes: usize,
    count: i32,
    operands: List<Operand>,
) -> Status {
    call("ndf_raw_kernel", |call| {
        let kernel = Raw::new(&required(&source, "source")?, &required(&name, "name")?)?;
        let lengths = |list: &List<i64>, name| -> Result<Vec<usize>> {
            list.items(name, ndim)?.iter().map(|&length| pointers::length(length)).collect()
        };
        let (grid, block, values) =
            (lengths(&grid, "grid")?, lengths(&block, "block")?, values(&operands, count, None)?);
        // SAFETY: the header makes the caller answer for the code.
        Ok(unsafe { kernel.launch(Target::of(&values, call)?, [&grid, &block], shared_bytes, &values) }?)
    })
}
