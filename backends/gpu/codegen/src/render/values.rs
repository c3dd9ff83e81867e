//! A kernel's nodes as C expressions.

use ndfuse_core::kernel::{Expr, Node, Value};
use ndfuse_core::{DType, Kind, Op, Scalar};

use super::Writer;
use super::library::{defines, truncated_through, type_name};
use super::random::drawn;

/// Whether there is code for `op` computed in `dtype`.
pub(crate) fn can_apply(op: Op, dtype: DType) -> bool {
    // Of the complex functions only the arithmetic and `exp` are written; the other types have everything.
    dtype.kind() != Kind::Complex || defines(&function(op, dtype))
}

fn function(op: Op, dtype: DType) -> String {
    format!("{}_{}", op.name(), type_name(dtype))
}

/// `op` computed in `dtype`, on operands that have its signature's types.
pub(super) fn apply(op: Op, dtype: DType, operands: &[&str]) -> String {
    let name = function(op, dtype);
    match op.signature(dtype).zip(op.signature(DType::F32)) {
        Some((own, wide)) if dtype == DType::F16 && !defines(&name) => {
            let widen = |(at, operand): (usize, &&str)| cast(operand, own.inputs[at], wide.inputs[at]);
            let widened: Vec<String> = operands.iter().enumerate().map(widen).collect();
            cast(&format!("{}({})", function(op, DType::F32), widened.join(", ")), wide.output, own.output)
        }
        _ => format!("{name}({})", operands.join(", ")),
    }
}

pub(super) fn cast(value: &str, from: DType, to: DType) -> String {
    let (source, target) = (type_name(from), type_name(to));
    match (from.kind(), to.kind()) {
        _ if from == to => value.to_owned(),
        (Kind::Complex, Kind::Complex) => format!("make_{target}(({value}).re, ({value}).im)"),
        (Kind::Complex, Kind::Bool) => format!("nonzero_{source}({value})"),
        (Kind::Complex, _) => cast(&format!("({value}).re"), from.real(), to),
        (_, Kind::Complex) => format!("make_{target}({}, 0)", cast(value, from, to.real())),
        // NumPy has no vector loop for this cast, so infinities and NaN go through int64.
        _ if (from, to) == (DType::F16, DType::U32) => format!("(u32){}", cast(value, from, DType::I64)),
        _ if from == DType::F16 => cast(&format!("widen_f16({value})"), DType::F32, to),
        _ if (from, to) == (DType::F64, DType::F16) => format!("narrow_f16(round_to_odd({value}))"),
        _ if to == DType::F16 => format!("narrow_f16({})", cast(value, from, DType::F32)),
        (_, Kind::Bool) => format!("(b8)({value} != 0)"),
        (Kind::Float, Kind::Signed | Kind::Unsigned) => {
            format!("({target})truncate_{}_{source}({value})", type_name(truncated_through(to)))
        }
        _ => format!("({target}){value}"),
    }
}

/// The value whose bytes are in these 64-bit words.
pub(super) fn from_words(dtype: DType, [low, high]: [&str; 2]) -> String {
    let name = type_name(dtype);
    match dtype {
        DType::F32 | DType::F64 => format!("FROM_BITS_{name}({low})"),
        DType::C64 => format!("make_c64(FROM_BITS_f32({low}), FROM_BITS_f32({low} >> 32))"),
        DType::C128 => format!("make_c128(FROM_BITS_f64({low}), FROM_BITS_f64({high}))"),
        _ => loaded(dtype, &format!("({name}){low}")),
    }
}

pub(super) fn constant(scalar: Scalar) -> String {
    let mut bytes = [0; 16];
    bytes[..scalar.bytes().len()].copy_from_slice(scalar.bytes());
    let bits = u128::from_le_bytes(bytes);
    let [low, high] = [bits as u64, (bits >> 64) as u64].map(|word| format!("(u64){word:#x}UL"));
    from_words(scalar.dtype(), [&low, &high])
}

/// The value of an element that was read from memory.
pub(super) fn loaded(dtype: DType, element: &str) -> String {
    if dtype == DType::Bool { format!("load_b8({element})") } else { element.to_owned() }
}

impl Writer<'_> {
    /// Defines `vn` for each node `n`, and does the plain stores. `element` names an array's present element.
    pub(super) fn values(&mut self, element: &dyn Fn(usize) -> String) {
        (0..self.variant.kernel.nodes.len()).for_each(|number| self.value(number, element));
        self.stores(element);
    }

    pub(super) fn value(&mut self, number: Value, element: &dyn Fn(usize) -> String) {
        let nodes = &self.variant.kernel.nodes;
        let Node { expr, dtype, .. } = nodes[number];
        let value = match expr {
            Expr::Load(array) => loaded(dtype, &element(array)),
            Expr::Scalar(_) => self.scalar(number),
            Expr::Position(position) => self.variant.offset(self.variant.position() + 1 + position),
            Expr::Gather(array, position) => loaded(dtype, &self.gathered(array, position)),
            Expr::Piece(_, [only, same]) if only == same => format!("v{only}"),
            Expr::Piece(window, [value, earlier]) => format!("{} ? v{value} : v{earlier}", self.is_inside(window)),
            Expr::Draw { distribution, position, scalars } => {
                let [call, key, first, second] = std::array::from_fn(|at| self.scalar(scalars + at));
                drawn(distribution, dtype, [&call, &key, &format!("v{position}"), &first, &second])
            }
            Expr::Index => self.variant.offset(self.variant.position()),
            Expr::Cast(value) => cast(&format!("v{value}"), nodes[value].dtype, dtype),
            Expr::Apply(op, values) => {
                let operands = values.map(|value| format!("v{value}"));
                let operands = &operands.each_ref().map(String::as_str)[..op.arity()];
                apply(op, nodes[values[op.promoted_operands().start]].dtype, operands)
            }
        };
        match self.windows[number].map(|window| self.is_inside(window)) {
            Some(test) => emit!(self, "{} v{number} = {{0}}; if ({test}) v{number} = {value};", type_name(dtype)),
            None => emit!(self, "const {} v{number} = {value};", type_name(dtype)),
        }
    }

    fn scalar(&self, number: Value) -> String {
        let Node { expr: Expr::Scalar(scalar), dtype, .. } = self.variant.kernel.nodes[number] else {
            unreachable!("the node is a scalar")
        };
        from_words(dtype, [&format!("w.s{scalar}_0"), &format!("w.s{scalar}_1")])
    }

    pub(super) fn stores(&mut self, element: &dyn Fn(usize) -> String) {
        for sink in self.variant.kernel.sinks.iter().filter(|sink| sink.fold.is_none()) {
            emit!(self, "{} = v{};", element(sink.arg), sink.value);
        }
    }
}
