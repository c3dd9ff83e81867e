//! The backend's own small kernels.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Expr, Kernel, Node, Sink, Value};
use ndfuse_core::{Axes, DType, Flags, Number, Op, Scalar};

use crate::command::{Array, Loop};

pub fn push(kernel: &mut Kernel, expr: Expr, dtype: DType, watch: Flags) -> Value {
    kernel.nodes.push(Node { expr, dtype, watch });
    kernel.nodes.len() - 1
}

pub fn integer(value: usize) -> Scalar {
    Scalar::new(DType::I64, Number::Int(value as i128))
}

/// The kernel with this scalar added to its index, and the old node behind each new one.
pub fn with_first_index(kernel: &Kernel, scalar: usize) -> (Kernel, Vec<Value>) {
    let mut moved = Kernel { args: kernel.args.clone(), ..Kernel::default() };
    let (mut new, mut old) = (Vec::new(), Vec::new());
    for (number, node) in kernel.nodes.iter().enumerate() {
        let mut value = push(&mut moved, node.expr.map_inputs(|input| new[input]), node.dtype, node.watch);
        if node.expr == Expr::Index {
            let first = push(&mut moved, Expr::Scalar(scalar), DType::I64, Flags::NONE);
            value = push(&mut moved, Expr::Apply(Op::Add, [value, first, value]), DType::I64, Flags::NONE);
        }
        new.push(value);
        old.resize(value + 1, number);
    }
    moved.sinks = kernel.sinks.iter().map(|sink| Sink { value: new[sink.value], ..*sink }).collect();
    (moved, old)
}

/// Builds a loop with one sink. Arrays are broadcast to its shape.
pub struct Formula {
    work: Loop,
    watch: Flags,
}

impl Formula {
    pub fn new(shape: &[usize], watch: Flags) -> Formula {
        Formula { work: Loop { shape: shape.into(), ..Loop::default() }, watch }
    }

    /// A loop that stores one array in another.
    pub fn copy(from: &Array, to: &Array, watch: Flags) -> Loop {
        let mut formula = Formula::new(&to.layout.shape, watch);
        let value = formula.load(from);
        let value = formula.cast(value, to.layout.dtype);
        formula.store(to, value)
    }

    /// A loop that makes `out` into `op(other, out)`.
    pub fn update(op: Op, other: &Array, out: &Array, watch: Flags) -> Loop {
        let mut formula = Formula::new(&out.layout.shape, watch);
        let values = [other, out].map(|array| formula.load(array));
        let value = formula.apply(op, &values);
        formula.store(out, value)
    }

    pub fn load(&mut self, array: &Array) -> Value {
        let arg = self.argument(array);
        push(&mut self.work.kernel, Expr::Load(arg), array.layout.dtype, Flags::NONE)
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Value {
        self.work.scalars.push(scalar);
        push(&mut self.work.kernel, Expr::Scalar(self.work.scalars.len() - 1), scalar.dtype(), Flags::NONE)
    }

    pub fn cast(&mut self, value: Value, to: DType) -> Value {
        match self.dtype(value) {
            from if from == to => value,
            from => push(&mut self.work.kernel, Expr::Cast(value), to, from.cast_raises(to) & self.watch),
        }
    }

    /// The values have the types of the operation's signature.
    pub fn apply(&mut self, op: Op, values: &[Value]) -> Value {
        let dtype = self.dtype(values[values.len() - 1]);
        let output = op.signature(dtype).expect("the operation is defined on this type").output;
        let values = [0, 1, 2].map(|place| *values.get(place).unwrap_or(&values[0]));
        push(&mut self.work.kernel, Expr::Apply(op, values), output, op.raises(dtype) & self.watch)
    }

    pub fn store(self, out: &Array, value: Value) -> Loop {
        self.sink(out, value, None)
    }

    pub fn fold(mut self, out: &Array, value: Value, fold: Fold, axis: usize) -> Loop {
        self.work.folded = Axes::one(axis);
        self.sink(out, value, Some(fold))
    }

    fn sink(mut self, out: &Array, value: Value, fold: Option<Fold>) -> Loop {
        let watch = fold.map_or(Flags::NONE, |fold| fold.raises(self.dtype(value)) & self.watch);
        let arg = self.argument(out);
        self.work.kernel.sinks.push(Sink { arg, value, fold, watch });
        self.work
    }

    fn dtype(&self, value: Value) -> DType {
        self.work.kernel.nodes[value].dtype
    }

    fn argument(&mut self, array: &Array) -> usize {
        let array = array.with(array.layout.broadcast(&self.work.shape));
        self.work.args.iter().position(|known| *known == array).unwrap_or_else(|| {
            self.work.kernel.args.push(array.layout.dtype);
            self.work.args.push(array);
            self.work.args.len() - 1
        })
    }
}
