//! The rules of shape and type that each `Action` states, and that backends rely on.

use ndfuse_core::bytecode::{Action, Fold, Instruction, Method, Operand};
use ndfuse_core::{Axes, DType, Kind, Layout, Number, Scalar};

use super::{Place, Scope, indexing};
use crate::error::Checked;
use crate::format::{self, Operation};
use crate::operation::{Verb, signature};
use crate::text::type_and_shape;
use crate::values::scalar;

pub(super) fn check(
    operation: &Operation,
    out: &Place,
    fresh: bool,
    scope: &Scope,
) -> Checked<Box<Instruction<Place>>> {
    let verb = Verb::named(&operation.name)?;
    let mut inputs = Vec::with_capacity(3);
    for input in &operation.inputs {
        inputs.push(match input {
            format::Operand::Array(view) => Operand::Array(scope.place(view)?),
            format::Operand::Scalar(dtype, bits) if bits.unbounded_shr(8 * dtype.0.size() as u32) != 0 => {
                return Err(format!("a number has too many bits for {}", dtype.0));
            }
            format::Operand::Scalar(dtype, bits) => Operand::Scalar(scalar(dtype.0, &bits.to_le_bytes())),
        });
    }
    let types: Vec<_> = inputs.iter().map(|input| array(input).map(|place| place.layout.dtype)).collect();
    let dtype = verb.computing_type(operation.dtype.map(|dtype| dtype.0), &types, out.layout.dtype)?;
    for (position, input) in inputs.iter().enumerate() {
        if let Operand::Scalar(number) = input
            && number.dtype() != verb.scalar_type(position, dtype)?
        {
            return Err(format!("input {} of {} cannot be {}", position + 1, operation.name, number.dtype()));
        }
    }
    check_options(verb, operation)?;
    let action = match verb {
        Verb::Map(op) => Action::Map(op, signature(op, dtype)?),
        Verb::Fold(fold) => {
            let ndim = array(&inputs[0]).map_or(0, |input| input.layout.ndim());
            let signed = |axes: &[usize]| axes.iter().map(|&axis| axis.min(999) as isize).collect::<Vec<_>>();
            let axes = Axes::parse(operation.axes.as_deref().map(signed).as_deref(), ndim);
            Action::Fold { fold, dtype, axes: axes.map_err(|error| error.to_string())? }
        }
        Verb::Range => Action::Range,
        Verb::Matmul => Action::Matmul,
        Verb::Gather => Action::Gather,
        Verb::Scatter { add } => Action::Scatter { add },
        Verb::Index(indexing) => Action::Index(indexing),
        Verb::Method(method) => Action::Method(method),
        Verb::Random(distribution) => {
            let (key, call) = operation.draw.ok_or_else(|| format!("{} needs key= and call=", operation.name))?;
            inputs.insert(0, Operand::Scalar(Scalar::new(DType::U64, Number::Int(key.into()))));
            Action::Random { distribution, call }
        }
    };
    let instruction = Instruction::new(action, out.clone(), inputs);
    if let Some(rule) = broken_rule(&instruction, fresh) {
        let inputs: Vec<_> = instruction.reads().map(|input| type_and_shape(&input.layout)).collect();
        let from = if inputs.is_empty() { String::new() } else { format!(" from {}", inputs.join(" and ")) };
        return Err(format!("{} cannot give {}{from}: {rule}", operation.name, type_and_shape(&out.layout)));
    }
    Ok(Box::new(instruction))
}

fn array(operand: &Operand<Place>) -> Option<&Place> {
    if let Operand::Array(place) = operand { Some(place) } else { None }
}

fn check_options(verb: Verb, operation: &Operation) -> Checked<()> {
    let options = [
        ("dtype", operation.dtype.is_some(), matches!(verb, Verb::Map(_) | Verb::Fold(_))),
        ("axes", operation.axes.is_some(), matches!(verb, Verb::Fold(_))),
        ("key", operation.draw.is_some(), matches!(verb, Verb::Random(_))),
    ];
    let stray = options.iter().find(|&&(_, given, taken)| given && !taken);
    stray.map_or(Ok(()), |(option, ..)| Err(format!("{} takes no {option}=", operation.name)))
}

pub(super) type Rules = Vec<(bool, &'static str)>;

fn broken_rule(instruction: &Instruction<Place>, fresh: bool) -> Option<&'static str> {
    let out = &instruction.out.layout;
    let inputs: Vec<&Layout> = instruction.reads().map(|input| &input.layout).collect();
    let new = (fresh, "its output must be new");
    let in_c_order = (fresh && *out == Layout::dense(out.dtype, &out.shape), "its output must be new, in C order");
    let rules = match instruction.action {
        Action::Map(..) => {
            vec![(inputs.iter().all(|input| input.broadcasts_to(&out.shape)), "inputs must broadcast to the output")]
        }
        Action::Fold { fold, dtype, axes } => {
            let order = if matches!(fold, Fold::ArgMax | Fold::ArgMin) { in_c_order } else { new };
            [vec![order], fold_rules(fold, dtype, axes, inputs[0], out)].concat()
        }
        Action::Range => vec![in_c_order, (out.dtype == DType::I64 && out.ndim() == 1, "it gives int64 with one axis")],
        Action::Matmul => vec![
            in_c_order,
            (inputs.iter().all(|input| input.dtype == out.dtype), "all must have one type"),
            (is_product(inputs[0], inputs[1], out), "the shapes must be [.., m, k] and [.., k, n] for [.., m, n]"),
        ],
        Action::Gather => vec![
            in_c_order,
            (inputs[0].dtype == out.dtype, "the output must have the source's type"),
            (
                inputs[1].dtype == DType::I64 && inputs[1].shape == out.shape,
                "positions are int64, shaped as the output",
            ),
        ],
        Action::Scatter { .. } => vec![
            (!fresh, "its output must exist already"),
            (inputs[0].dtype == out.dtype, "the values must have the output's type"),
            (inputs[1].dtype == DType::I64, "the positions must be int64"),
            (inputs.get(2).is_none_or(|mask| mask.dtype == DType::Bool), "the mask must be bool"),
            (inputs.iter().all(|input| input.shape == inputs[0].shape), "the inputs must have one shape"),
            (instruction.reads().all(|input| input.array != instruction.out.array), "it cannot read what it writes"),
        ],
        Action::Index(indexing) => indexing::rules(indexing, instruction, fresh),
        Action::Method(method) => [vec![in_c_order], method_rules(method, &inputs, out)].concat(),
        Action::Random { distribution, .. } => {
            let fits = |(position, parameter): (usize, &Operand<Place>)| {
                array(parameter).is_none_or(|Place { layout, .. }| {
                    let dtype = distribution.parameter_type(position, out.dtype);
                    layout.dtype == dtype && layout.shape == out.shape && layout.is_c_contiguous()
                })
            };
            let all_fit = instruction.inputs[1..].iter().enumerate().all(fits);
            vec![
                in_c_order,
                (distribution.gives(out.dtype), "the distribution has no such type"),
                (all_fit, "parameters must have their own types and the output's shape, in C order"),
            ]
        }
    };
    rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
}

fn fold_rules(fold: Fold, dtype: DType, axes: Axes, input: &Layout, out: &Layout) -> Rules {
    let count = (0..input.ndim()).filter(|&axis| axes.contains(axis)).count();
    let folded = input.shape.iter().enumerate().map(|(axis, &extent)| if axes.contains(axis) { 1 } else { extent });
    let kept = (folded.eq(out.shape.iter().copied()), "the output keeps each folded axis, with length 1");
    let typed = |op: ndfuse_core::Op| {
        (
            op.signature(dtype).is_some() && out.dtype == dtype,
            "it computes in the output's type, and must be defined there",
        )
    };
    match fold {
        Fold::Reduce(op) => vec![typed(op), kept],
        Fold::Scan(op) => {
            vec![typed(op), (count == 1 && out.shape == input.shape, "it takes one axis, and keeps the shape")]
        }
        Fold::ArgMax | Fold::ArgMin => vec![
            (dtype == input.dtype && out.dtype == DType::I64, "it computes in the input's type, and gives int64"),
            (count == 1 || count == input.ndim(), "it takes one axis, or all"),
            kept,
        ],
    }
}

fn method_rules(method: Method, inputs: &[&Layout], out: &Layout) -> Rules {
    let (first, last) = (inputs[0], inputs[inputs.len() - 1]);
    let shaped = (out.shape == last.shape, "the output must have the shape of the last input");
    let typed = (inputs.iter().all(|input| input.dtype == out.dtype), "all must have one type");
    let positions = (out.dtype == DType::I64, "it gives int64");
    let has_axis = (first.ndim() > 0, "it needs an axis");
    let floating = (out.dtype.is_inexact() && out.dtype != DType::F16, "the type must be float32, float64 or complex");
    let square = (is_product(first, out, out), "the shapes must be [.., n, n] for [.., n, k]");
    match method {
        Method::Sort => vec![shaped, typed, has_axis],
        Method::ArgSort => vec![shaped, positions, has_axis],
        Method::SearchSorted { .. } => {
            let sorted = first.ndim() == 1 && first.dtype == last.dtype;
            vec![shaped, positions, (sorted, "the sorted array must have one axis, and the type of the keys")]
        }
        Method::Fft { .. } => {
            vec![shaped, typed, has_axis, (out.dtype.kind() == Kind::Complex, "it takes complex numbers")]
        }
        Method::Solve | Method::Cholesky => vec![shaped, typed, floating, square],
    }
}

fn is_product(left: &Layout, right: &Layout, out: &Layout) -> bool {
    match (&left.shape[..], &right.shape[..], &out.shape[..]) {
        ([a @ .., m, k], [b @ .., depth, n], [c @ .., rows, columns]) => {
            a == c && b == c && (m, k, n) == (rows, depth, columns)
        }
        _ => false,
    }
}

/// Roughly the additions that a checked instruction costs.
pub(super) fn work(instruction: &Instruction<Place>) -> u128 {
    let largest = instruction.arrays().map(|place| place.layout.size()).max().unwrap_or(0) as u128;
    let depth = || instruction.reads().next().and_then(|first| first.layout.shape.last()).map_or(1, |&n| n as u128);
    match instruction.action {
        Action::Map(op, _) => largest * u128::from(op.cost().max(1)),
        Action::Fold { .. } | Action::Range | Action::Gather | Action::Scatter { .. } => largest,
        Action::Index(_) => indexing::work(instruction),
        Action::Matmul => instruction.out.layout.size() as u128 * depth(),
        Action::Method(Method::Solve | Method::Cholesky) => largest * depth(),
        Action::Method(_) | Action::Random { .. } => largest * 64,
    }
}
