//! Loops over a block of neighbouring elements, the lanes, as a lone thread runs them.
//!
//! A compiler does not vectorise a loop that calls a function such as `exp`. So the loop is cut at each call, and the
//! call is made on OpenCL's vector types. A group is a lone thread only in that dialect.

use ndfuse_core::kernel::{Expr, Node, Value};
use ndfuse_core::{DType, Op};

use super::Writer;
use super::library::type_name;
use crate::variant::Form;

/// The lanes of a loop that has them only for the sake of its calls.
pub(super) const CALL_LANES: usize = 128;
/// The elements that the dialect's `LOAD_VECTOR` takes.
const VECTOR: usize = 8;

/// The OpenCL function that computes a node, if it is worth calling on vectors.
fn vector_function(node: &Node) -> Option<String> {
    use Op::*;
    match (node.expr, node.dtype) {
        (Expr::Apply(op, _), DType::F32 | DType::F64) => match op {
            // That of float64 needs care with subnormal numbers.
            Power if node.dtype == DType::F32 => Some("pow".into()),
            // Not the circular functions: in PoCL's, one large element spoils the small ones in its vector.
            Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | Tanh => Some(op.name().into()),
            _ => None,
        },
        _ => None,
    }
}

impl Writer<'_> {
    pub(super) fn calls_in_vectors(&self) -> bool {
        self.is_alone() && self.variant.kernel.nodes.iter().any(|node| vector_function(node).is_some())
    }

    /// Opens a loop over the inner level in which a thread takes `width` indices from `first`, at most `lanes`.
    pub(super) fn open_blocks(&mut self, lanes: usize) {
        emit!(self, "for (idx c_base = c_begin; c_base < c_end; c_base += c_threads * {lanes}) {{");
        let width = if lanes == 1 { "1".into() } else { format!("c_end - first < {lanes} ? c_end - first : {lanes}") };
        emit!(self, "const idx first = c_base + c_thread, width = {width};");
    }

    pub(super) fn open_lanes(&mut self) {
        emit!(self, "for (idx lane = 0; lane < width; lane++) {{");
        emit!(self, "const idx c = first + lane;");
    }

    /// Computes the values in every lane of the block, and has `then` write what follows for each.
    pub(super) fn lane_loops(&mut self, lanes: usize, then: &dyn Fn(&mut Self)) {
        let variant = self.variant;
        let (nodes, element) = (&variant.kernel.nodes, |array| variant.element(array));
        let call = |(number, node)| Some((number, vector_function(node)?));
        let calls: Vec<(Value, String)> =
            nodes.iter().enumerate().filter_map(call).filter(|_| self.is_alone()).collect();
        let mut start = 0;
        for (call, function) in calls {
            let kept: Vec<Value> = (start..call).filter(|&value| self.is_used_from(call, value)).collect();
            for &value in kept.iter().chain([&call]) {
                emit!(self, "{} kept{value}[{lanes}];", type_name(nodes[value].dtype));
            }
            self.open_stretch(start..call);
            kept.iter().for_each(|value| emit!(self, "kept{value}[lane] = v{value};"));
            self.close(1);
            self.call(call, &function);
            start = call + 1;
        }
        self.open_stretch(start..nodes.len());
        self.stores(&element);
        then(self);
        self.close(1);
    }

    /// Whether a sink, a scatter or a node from `start` on, needs a value.
    fn is_used_from(&self, start: Value, value: Value) -> bool {
        let kernel = &self.variant.kernel;
        kernel.sinks.iter().any(|sink| sink.value == value)
            || matches!(&self.variant.form, Form::Indexed { nodes, .. } if nodes.contains(&value))
            || kernel.nodes[start..].iter().any(|node| node.expr.inputs().contains(&value))
    }

    /// Opens a loop over the lanes that computes these nodes, from what earlier loops have kept.
    fn open_stretch(&mut self, stretch: std::ops::Range<Value>) {
        let variant = self.variant;
        self.open_lanes();
        for (value, node) in variant.kernel.nodes[..stretch.end].iter().enumerate() {
            let is_needed = self.is_used_from(stretch.start, value);
            if stretch.contains(&value) || (is_needed && matches!(node.expr, Expr::Scalar(_))) {
                self.value(value, &|array| variant.element(array));
            } else if is_needed {
                emit!(self, "const {} v{value} = kept{value}[lane];", type_name(node.dtype));
            }
        }
    }

    fn call(&mut self, node: Value, function: &str) {
        let inputs = self.variant.kernel.nodes[node].expr.inputs();
        for input in inputs {
            emit!(self, "for (idx lane = width; lane % {VECTOR} != 0; lane++) kept{input}[lane] = 1;");
        }
        let operands: Vec<String> = inputs.iter().map(|input| format!("LOAD_VECTOR(kept{input} + lane)")).collect();
        emit!(self, "for (idx lane = 0; lane < width; lane += {VECTOR}) {{");
        emit!(self, "STORE_VECTOR(kept{node} + lane, {function}({}));", operands.join(", "));
        self.close(1);
    }
}
