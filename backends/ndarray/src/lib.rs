//! The reference backend of ndfuse.
//!
//! It runs one instruction at a time in the plainest way: copy the inputs out through `ndarray` views, compute, and
//! assign the result. It shares only the element functions with the other backends, so that it can check them.

mod dense;
mod fold;
mod indexed;
mod map;
mod matmul;
mod methods;
mod random;

use dense::Dense;
use ndfuse_core::backend::{Arg, Backend, Compiler};
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::{DType, Flags, Result};

/// The `ndarray` device.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

impl Backend for Reference {
    fn name(&self) -> &str {
        "ndarray"
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        let Instruction { action, out, inputs } = instruction;
        let mut raised = Flags::NONE;
        // SAFETY: the caller vouches for every array of the instruction.
        let read = |input, shape: &[usize], order: &[usize]| unsafe { Dense::read(&inputs[input], shape, order) };
        let shape = &out.layout.shape[..];
        // The axes of the result, outermost first.
        let mut order: Vec<usize> = (0..shape.len()).collect();

        let result = match *action {
            Action::Map(op, signature) => {
                let mut operands = Vec::new();
                for input in 0..inputs.len() {
                    operands.push(map::cast(read(input, shape, &order)?, signature.inputs[input], &mut raised)?);
                }
                map::apply(op, &signature, &operands, &mut raised)?
            }
            Action::Fold { fold, dtype, axes } => {
                order.sort_by_key(|&axis| axes.contains(axis));
                let shape = shape_of(&inputs[0]);
                let values = map::cast(read(0, shape, &order)?, dtype, &mut raised)?;
                fold::fold_rows(fold, values, axes.count_in(shape), &mut raised)?
            }
            Action::Range => {
                let mut range = Dense::zeros(DType::I64, out.layout.size())?;
                range.elements_mut().iter_mut().zip(0i64..).for_each(|(element, index)| *element = index);
                range
            }
            Action::Gather => {
                let source = shape_of(&inputs[0]);
                indexed::gather(&read(0, source, &Vec::from_iter(0..source.len()))?, &read(1, shape, &order)?)?
            }
            Action::Scatter { add } => {
                let listed = shape_of(&inputs[1]);
                let copies = (0..inputs.len()).map(|input| read(input, listed, &Vec::from_iter(0..listed.len())));
                // SAFETY: the caller vouches for the output.
                let before = unsafe { Dense::read(&Operand::Array(*out), shape, &order) }?;
                indexed::scatter(before, &copies.collect::<Result<Vec<_>>>()?, add, &mut raised)?
            }
            Action::Method(method) => {
                let whole = |input| {
                    let shape = shape_of(&inputs[input]);
                    read(input, shape, &Vec::from_iter(0..shape.len()))
                };
                methods::run(method, (0..inputs.len()).map(whole).collect::<Result<_>>()?, shape)?
            }
            Action::Random { distribution, call } => {
                // SAFETY: the caller vouches for every array of the instruction.
                unsafe { random::fill(distribution, call, 0, instruction) };
                return Ok(Some(raised));
            }
            Action::Matmul => {
                let (left, right, last) = (shape_of(&inputs[0]), shape_of(&inputs[1]), shape.len() - 1);
                let mut transposed = order.clone();
                transposed.swap(last - 1, last);
                let extents = [shape[last - 1], shape[last], left[last]];
                matmul::multiply(read(0, left, &order)?, read(1, right, &transposed)?, extents, &mut raised)?
            }
            Action::Index(_) => unreachable!("this backend does not declare `indexes`"),
        };
        let result = map::cast(result, out.layout.dtype, &mut raised)?;
        // SAFETY: the caller vouches for the output.
        unsafe { result.write(out, &order) };
        Ok(Some(raised))
    }

    unsafe fn draw_from(&self, instruction: &Instruction<Arg<'_>>, first: usize) -> bool {
        let Action::Random { distribution, call } = instruction.action else { return false };
        // SAFETY: the caller vouches for every array of the instruction.
        unsafe { random::fill(distribution, call, first, instruction) };
        true
    }
}

fn shape_of<'a>(operand: &Operand<Arg<'a>>) -> &'a [usize] {
    match operand {
        Operand::Array(array) => &array.layout.shape,
        Operand::Scalar(_) => &[],
    }
}

/// Runs `work`, and adds to `raised` those of its exceptions that are `counted`.
fn watch<R>(counted: Flags, raised: &mut Flags, work: impl FnOnce() -> R) -> R {
    Flags::take();
    let result = work();
    *raised |= Flags::take() & counted;
    result
}
