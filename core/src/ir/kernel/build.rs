//! How an instruction becomes nodes, whether it is fused with others or runs alone.
//!
//! `add` of an int32 and a float64 into a float32 array is `Cast(a)`, `Apply(Add)` and `Cast(sum)`. Each node is given
//! the exceptions that it may raise.

use ndfuse_types::{DType, Flags, Op};

use super::{Expr, Kernel, Value};
use crate::bytecode::Action;

/// A kernel that is being written.
pub trait Builder {
    /// What the builder remembers each node by, such as the instruction that it comes from.
    type Source: Copy;

    fn kernel(&self) -> &Kernel;

    /// Adds a node, or finds one like it.
    fn node(&mut self, expr: Expr, dtype: DType, raises: Flags, source: Self::Source) -> Value;

    fn cast(&mut self, value: Value, to: DType, source: Self::Source) -> Value {
        let from = self.kernel().nodes[value].dtype;
        if from == to { value } else { self.node(Expr::Cast(value), to, from.cast_raises(to), source) }
    }

    /// The value that a `Map` stores in an array of type `out`, or that a `Fold` folds. `input` adds each operand.
    fn instruction(
        &mut self,
        action: Action,
        out: DType,
        source: Self::Source,
        mut input: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        let mut operand = |builder: &mut Self, position: usize, dtype: DType| {
            let value = input(builder, position);
            builder.cast(value, dtype, source)
        };
        let (op, signature) = match action {
            Action::Map(op, signature) => (op, signature),
            Action::Fold { dtype, .. } => return operand(self, 0, dtype),
            _ => unreachable!("{action:?} has no formula"),
        };
        let mut values = [operand(self, 0, signature.inputs[0]); 3];
        (1..op.arity()).for_each(|position| values[position] = operand(self, position, signature.inputs[position]));
        let result = match op {
            Op::Copy | Op::Positive => values[0],
            _ => self.node(Expr::Apply(op, values), signature.output, op.raises(op.computes_in(&signature)), source),
        };
        self.cast(result, out, source)
    }
}
