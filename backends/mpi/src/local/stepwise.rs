//! Runs a kernel one instruction at a time, for a device that takes no kernels.

use ndfuse_core::bytecode::{Action, Fold, Instruction, Operand};
use ndfuse_core::kernel::{Expr, Site};
use ndfuse_core::{DType, Layout, Op, Result, Scalar, Signature};

use super::{Held, Local, Raised};
use crate::command::Loop;

impl Local {
    pub(super) fn run_stepwise(&self, work: &Loop, args: &[Held], scalars: &[Scalar]) -> Result<Raised> {
        let copy = |dtype: DType| Action::Map(Op::Copy, Signature::uniform(dtype));
        let (mut values, mut raised) = (Vec::<Held>::new(), Raised::new());
        for (number, node) in work.kernel.nodes.iter().enumerate() {
            let out = self.empty(&Layout { dtype: node.dtype, ..args[0].layout.clone() })?;
            let computed = node.expr.inputs().iter().map(|&input| Operand::Array(&values[input]));
            let instruction = match node.expr {
                Expr::Load(arg) => Instruction::new(copy(node.dtype), &out, [Operand::Array(&args[arg])]),
                Expr::Scalar(scalar) => Instruction::new(copy(node.dtype), &out, [Operand::Scalar(scalars[scalar])]),
                Expr::Index => Instruction::new(Action::Range, &out, []),
                Expr::Cast(value) => Instruction::new(copy(values[value].layout.dtype), &out, computed),
                Expr::Apply(op, inputs) => {
                    let inputs = inputs.map(|input| values[input].layout.dtype);
                    Instruction::new(Action::Map(op, Signature { inputs, output: node.dtype }), &out, computed)
                }
                Expr::Position(_) | Expr::Gather(..) | Expr::Piece(..) | Expr::Draw { .. } => {
                    unreachable!("this compiler does not offer addresses")
                }
            };
            raised.push((Site::Node(number), self.execute(&instruction)? & node.watch));
            drop(instruction);
            values.push(out);
        }
        for (number, sink) in work.kernel.sinks.iter().enumerate() {
            let (value, mut out) = (&values[sink.value], args[sink.arg].clone());
            let (dtype, axes) = (value.layout.dtype, work.folded);
            if sink.fold.is_some_and(|fold| !matches!(fold, Fold::Scan(_))) {
                (0..out.layout.ndim()).filter(|&axis| axes.contains(axis)).for_each(|axis| out.layout.shape[axis] = 1);
            }
            let mut result = value.clone();
            if let Some(fold) = sink.fold {
                result = self.empty(&out.layout)?;
                let instruction =
                    Instruction::new(Action::Fold { fold, dtype, axes }, &result, [Operand::Array(value)]);
                raised.push((Site::Sink(number), self.execute(&instruction)? & sink.watch));
            }
            self.execute(&Instruction::new(copy(out.layout.dtype), &out, [Operand::Array(&result)]))?;
        }
        raised.retain(|(_, flags)| flags.any());
        Ok(raised)
    }
}
