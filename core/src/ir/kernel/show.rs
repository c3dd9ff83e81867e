//! A kernel as people read it.

use std::fmt::{Display, Formatter, Result};

use super::{Expr, Kernel};
use crate::bytecode::Fold;

/// One line for each value and each sink.
impl Display for Kernel {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        for (value, node) in self.nodes.iter().enumerate() {
            let inputs: Vec<String> = node.expr.inputs().iter().map(|input| format!("v{input}")).collect();
            write!(formatter, "{} v{value} = ", node.dtype)?;
            match node.expr {
                Expr::Load(arg) => writeln!(formatter, "array{arg}[i]"),
                Expr::Scalar(scalar) => writeln!(formatter, "scalar{scalar}"),
                Expr::Index => writeln!(formatter, "i"),
                Expr::Cast(input) => writeln!(formatter, "v{input}"),
                Expr::Apply(op, _) => writeln!(formatter, "{}({})", op.name(), inputs.join(", ")),
                Expr::Position(position) => writeln!(formatter, "position{position}(i)"),
                Expr::Gather(arg, position) => writeln!(formatter, "array{arg}.flat[v{position}]"),
                Expr::Piece(window, [only, same]) if only == same => writeln!(formatter, "v{only} in window{window}"),
                Expr::Piece(window, [own, other]) => writeln!(formatter, "v{own} in window{window}, else v{other}"),
                Expr::Draw { distribution, position, .. } => {
                    writeln!(formatter, "{}(v{position})", distribution.name())
                }
            }?;
        }
        self.sinks.iter().try_for_each(|sink| {
            let (arg, value) = (sink.arg, sink.value);
            match sink.fold {
                None => writeln!(formatter, "array{arg}[i] = v{value}"),
                Some(Fold::Reduce(op)) => writeln!(formatter, "array{arg} = {}.reduce(v{value})", op.name()),
                Some(Fold::Scan(op)) => writeln!(formatter, "array{arg} = {}.accumulate(v{value})", op.name()),
                Some(Fold::ArgMax) => writeln!(formatter, "array{arg} = argmax(v{value})"),
                Some(Fold::ArgMin) => writeln!(formatter, "array{arg} = argmin(v{value})"),
            }
        })
    }
}
