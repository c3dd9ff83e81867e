//! Elementwise operations: promotion, broadcasting and the order of the result.

use ndfuse_types::{DType, Flags, Kind, Number, Op, Scalar, Signature};
use smallvec::SmallVec;

use super::{Input, Order, Recorder, check_writable};
use crate::array::{Layout, Overlap, View, broadcast_shapes, memory_order};
use crate::bytecode::{Action, Axes, Instruction, Operand};
use crate::error::{Error, Result, show};

type Inputs<'a> = SmallVec<[Input<'a>; 3]>;

impl Recorder<'_> {
    /// `op` on the inputs, as a new array. With `dtype` it is computed in that type, as by a ufunc's `dtype=`.
    #[inline(always)]
    pub fn map(&self, op: Op, inputs: &[Input<'_>], dtype: Option<DType>) -> Result<View> {
        if let Some(model) = inputs.iter().find_map(Input::view).filter(|_| dtype.is_none())
            && let Some(signature) = self.signature_if_alike(op, inputs, model)
            && model.layout.is_in_c_order()
        {
            let made = self.result_like(&model.layout, signature.output)?;
            self.record_alike(Action::Map(op, signature), inputs, model.dtype(), &made, true)?;
            return Ok(made);
        }
        Ok(self.apply(op, inputs, dtype, None)?.expect("without an output, `apply` makes one"))
    }

    /// `op` on the inputs, written to `out`, to whose type the result must cast under `same_kind`.
    #[inline(always)]
    pub fn map_into(&self, op: Op, inputs: &[Input<'_>], dtype: Option<DType>, out: &View) -> Result<()> {
        if let Some(signature) = self.signature_if_alike(op, inputs, out).filter(|_| dtype.is_none() && out.writable)
            && signature.output == out.dtype()
            && inputs.iter().any(|input| input.view().is_some())
        {
            return self.record_alike(Action::Map(op, signature), inputs, out.dtype(), out, false);
        }
        self.apply(op, inputs, dtype, Some(out)).map(drop)
    }

    /// The types in which [`Recorder::map`] would compute.
    pub fn signature(op: Op, inputs: &[Input<'_>], dtype: Option<DType>) -> Result<Signature> {
        check_arity(op, inputs)?;
        choose_signature(op, inputs, &operand_types(op, inputs), dtype)
    }

    /// The signature in the commonest case, which needs no promotion or broadcasting: each array has the type, shape
    /// and order of `model`, and each scalar fits that type. On small arrays the general rules cost more than the
    /// arithmetic.
    #[inline(always)]
    fn signature_if_alike(&self, op: Op, inputs: &[Input<'_>], model: &View) -> Option<Signature> {
        let dtype = model.dtype();
        let is_here = |view: &View| std::ptr::eq(view.runtime(), self.runtime);
        let is_alike = |input: &Input<'_>| match *input {
            Input::Array(view) => {
                std::ptr::eq(view, model) || is_here(view) && view.layout.is_ordered_as(&model.layout)
            }
            Input::Scalar(scalar) => scalar.dtype() == dtype,
            Input::Weak(Number::Float(value)) => {
                dtype == DType::F64 || dtype == DType::F32 && value.abs() <= f32::MAX.into()
            }
            Input::Weak(Number::Int(value)) => match dtype.integer_range() {
                Some((low, high)) => (low..=high).contains(&value),
                None => matches!(dtype, DType::F32 | DType::F64),
            },
            Input::Weak(_) => false,
        };
        let has_one_type = !matches!(op, Op::Power | Op::Where | Op::Ldexp) && inputs.len() == op.arity();
        if has_one_type && is_here(model) && inputs.iter().all(is_alike) { op.signature(dtype) } else { None }
    }

    #[inline(always)]
    fn record_alike(&self, action: Action, inputs: &[Input<'_>], dtype: DType, out: &View, fresh: bool) -> Result<()> {
        let mut instruction = Instruction { action, out, inputs: Default::default() };
        for input in inputs {
            instruction.inputs.push(match *input {
                Input::Array(view) => Operand::Array(view),
                Input::Scalar(scalar) => Operand::Scalar(scalar),
                Input::Weak(number) => Operand::Scalar(Scalar::new(dtype, number)),
            });
        }
        self.record_map(&instruction, fresh)
    }

    /// `out[...] = value`, which casts whatever is lost.
    pub fn assign(&self, out: &View, value: Input<'_>) -> Result<()> {
        self.check_device(out)?;
        check_writable(out, "assignment destination")?;
        let Input::Array(source) = value else { return self.copy_into(out, value, false) };
        self.check_device(source)?;
        let extra = source.ndim().saturating_sub(out.ndim());
        if extra > 0 && source.shape()[..extra].iter().all(|&extent| extent == 1) {
            return self.assign(out, (&source.select_axes(extra..source.ndim())).into());
        }
        if !source.layout.broadcasts_to(out.shape()) {
            return source.broadcast_to(out.shape()).map(drop);
        }
        // `a[s] += x` ends by assigning `a[s]` to itself.
        if source.overlap(out) == Overlap::Same { Ok(()) } else { self.copy_into(out, value, false) }
    }

    pub(super) fn copy_into(&self, out: &View, value: Input<'_>, fresh: bool) -> Result<()> {
        self.record_map(&self.copy_instruction(out, value)?, fresh)
    }

    #[inline(always)]
    pub(super) fn copy_instruction<'a>(&self, out: &'a View, value: Input<'a>) -> Result<Instruction<&'a View>> {
        let dtype = match value {
            Input::Array(view) => view.dtype(),
            Input::Scalar(scalar) => scalar.dtype(),
            Input::Weak(_) => out.dtype(),
        };
        let inputs = [self.operand(value, dtype)?];
        Ok(Instruction::new(Action::Map(Op::Copy, Signature::uniform(dtype)), out, inputs))
    }

    fn apply(&self, op: Op, inputs: &[Input<'_>], dtype: Option<DType>, out: Option<&View>) -> Result<Option<View>> {
        check_arity(op, inputs)?;
        let views = inputs.iter().filter_map(Input::view);
        views.clone().chain(out).try_for_each(|view| self.check_device(view))?;
        let dtypes = operand_types(op, inputs);
        let signature = choose_signature(op, inputs, &dtypes, dtype)?;
        let shape = broadcast_shapes(views.clone().chain(out).map(View::shape))?;
        if let Some(out) = out {
            check_output(op, &signature, &shape, out)?;
        }
        // As in NumPy, a negative power of no integers is no error.
        if op == Op::Power && !(shape.contains(&0) && signature.output.is_integer()) {
            if let Some(simpler) = self.simplify_power(inputs[1], signature.output)? {
                return self.apply(simpler, &inputs[..1], Some(signature.output), out);
            }
        } else if op.is_comparison() && dtype.is_none() && !dtypes[0].is_inexact() && !dtypes[1].is_inexact() {
            if let Some(inputs) = compare_out_of_range(inputs, signature.inputs[0]) {
                return self.apply(op, &inputs, Some(DType::F64), out);
            }
            if signature.inputs[0] == DType::F64 {
                return self.compare_mixed_signs(op, inputs, usize::from(dtypes[1].kind() == Kind::Signed), out);
            }
        }
        let mut operands = arrayvec::ArrayVec::new();
        for (&input, &dtype) in inputs.iter().zip(&signature.inputs) {
            operands.push(self.operand(input, dtype)?);
        }
        let action = Action::Map(op, signature);
        if let Some(out) = out {
            return self.record_map(&Instruction { action, out, inputs: operands }, false).map(|()| None);
        }
        let layouts = views.map(View::layout);
        let made = self.result(if shape.len() < 2 || layouts.clone().all(Layout::is_c_contiguous) {
            Layout::dense(signature.output, &shape)
        } else {
            Layout::dense_in(signature.output, &shape, memory_order(shape.len(), layouts).into_iter())
        })?;
        self.record(&Instruction { action, out: &made, inputs: operands }, true)?;
        Ok(Some(made))
    }

    #[inline]
    fn operand<'a>(&self, input: Input<'a>, dtype: DType) -> Result<Operand<&'a View>> {
        Ok(match input {
            Input::Array(view) => Operand::Array(view),
            Input::Scalar(scalar) if scalar.dtype() == dtype => Operand::Scalar(scalar),
            Input::Scalar(scalar) => Operand::Scalar(Scalar::new(dtype, scalar.number())),
            Input::Weak(number) => Operand::Scalar(self.weak_scalar(number, dtype)?),
        })
    }

    /// A weak number as an element of `dtype`: an error if an integer type cannot hold it, and a warning if a float
    /// type cannot.
    #[inline]
    pub fn weak_scalar(&self, number: Number, dtype: DType) -> Result<Scalar> {
        let scalar = Scalar::new(dtype, number);
        if let Some((low, high)) = dtype.integer_range() {
            let whole = match number {
                Number::Int(value) => value,
                Number::Float(value) if value.is_nan() => {
                    return Err(Error::Value("cannot convert float NaN to integer".into()));
                }
                other => other.parts().0 as i128,
            };
            if !(low..=high).contains(&whole) {
                return Err(Error::Overflow(format!("Python integer {whole} out of bounds for {dtype}")));
            }
        } else if dtype.real() != DType::F64 {
            let (given, rounded) = (number.parts(), scalar.number().parts());
            if (rounded.0.is_infinite() && given.0.is_finite()) || (rounded.1.is_infinite() && given.1.is_finite()) {
                self.report(Flags::OVERFLOW, Op::Copy.name());
            }
        }
        Ok(scalar)
    }

    /// The cheaper operation that NumPy uses for this exponent, if any. Refuses negative powers of integers.
    fn simplify_power(&self, exponent: Input<'_>, dtype: DType) -> Result<Option<Op>> {
        let least = match exponent {
            Input::Weak(number) if dtype.is_integer() => self.weak_scalar(number, dtype)?.number(),
            Input::Weak(number) => number,
            Input::Scalar(scalar) => scalar.number(),
            Input::Array(view) if dtype.is_integer() && view.dtype().kind() == Kind::Signed && view.size() > 0 => {
                let least = self.reduce(Op::Minimum, view, Axes::all(view.ndim()), None, false)?;
                self.read_element(&least, &[])?.number()
            }
            Input::Array(view) if view.ndim() == 0 && dtype.is_inexact() => self.read_element(view, &[])?.number(),
            Input::Array(_) => return Ok(None),
        };
        Ok(match least.parts() {
            (..0.0, _) if dtype.is_integer() => {
                return Err(Error::Value("Integers to negative integer powers are not allowed.".into()));
            }
            _ if exponent.view().is_some_and(|view| view.ndim() > 0) => None,
            _ => Op::for_exponent(least),
        })
    }

    /// Compares uint64 with the signed operand at position `signed` exactly, where float64 would round both.
    fn compare_mixed_signs(
        &self,
        op: Op,
        inputs: &[Input<'_>],
        signed: usize,
        out: Option<&View>,
    ) -> Result<Option<View>> {
        let signed_view = match inputs[signed] {
            Input::Array(view) => view.clone(),
            scalar => self.map(Op::Copy, &[scalar], None)?,
        };
        let unsigned = self.cast(&signed_view, DType::U64, Order::Like(&signed_view.layout))?;
        let mut same_signs = Inputs::from_slice(inputs);
        same_signs[signed] = (&unsigned).into();
        let exact = self.map(op, &same_signs, None)?;
        let rounded = self.map(op, inputs, Some(DType::F64))?;
        let negative = self.map(Op::Less, &[(&signed_view).into(), Input::Weak(Number::Int(0))], None)?;
        self.apply(Op::Where, &[(&negative).into(), (&rounded).into(), (&exact).into()], None, out)
    }
}

#[inline]
fn check_arity(op: Op, inputs: &[Input<'_>]) -> Result<()> {
    if inputs.len() == op.arity() {
        return Ok(());
    }
    Err(Error::Type(format!("'{}' takes {} operands, not {}", op.name(), op.arity(), inputs.len())))
}

/// The type that each operand counts as. A weak one counts as the common type of those it is promoted with.
#[inline]
fn operand_types(op: Op, inputs: &[Input<'_>]) -> [DType; 3] {
    let (mut dtypes, mut any_weak) = ([DType::Bool; 3], false);
    for (dtype, input) in dtypes.iter_mut().zip(inputs) {
        *dtype = match input {
            Input::Array(view) => view.dtype(),
            Input::Scalar(scalar) => scalar.dtype(),
            Input::Weak(number) => {
                any_weak = true;
                number.default_dtype()
            }
        };
    }
    if any_weak {
        let weak = op.promoted_operands().filter_map(|at| match inputs[at] {
            Input::Weak(number) => Some((at, number)),
            _ => None,
        });
        let strong = op.promoted_operands().filter(|&at| !matches!(inputs[at], Input::Weak(_))).map(|at| dtypes[at]);
        let common = strong.fold(DType::Bool, DType::promote);
        let common = weak.clone().fold(common, |common, (_, number)| number.promote(common));
        weak.for_each(|(at, _)| dtypes[at] = common);
        // With no float beside it, a weak integer gets NumPy's first loop, which is float16's.
        if let (Op::Ldexp, [Input::Weak(Number::Int(_)), Input::Array(_) | Input::Scalar(_)]) = (op, inputs) {
            dtypes[0] = DType::F16;
        }
    }
    dtypes
}

#[inline]
fn choose_signature(op: Op, inputs: &[Input<'_>], dtypes: &[DType; 3], forced: Option<DType>) -> Result<Signature> {
    let Some(signature) = forced.map_or_else(|| op.resolve(dtypes), |dtype| op.signature(dtype)) else {
        let listed: Vec<_> = dtypes[..inputs.len()].iter().map(|dtype| forced.unwrap_or(*dtype).name()).collect();
        let listed = listed.join(", ");
        return Err(Error::Type(format!("ufunc '{}' not supported for the input types ({listed})", op.name())));
    };
    for at in forced.map_or(0..0, |_| op.promoted_operands()) {
        let (from, to) = (dtypes[at], signature.inputs[at]);
        let adapts = matches!(inputs[at], Input::Weak(number) if number.promote(to) == to);
        if !adapts && !from.casts_same_kind(to) {
            return Err(cast_refused(op, &format!("input {at}"), from, to));
        }
    }
    Ok(signature)
}

#[inline]
fn check_output(op: Op, signature: &Signature, shape: &[usize], out: &View) -> Result<()> {
    check_writable(out, "output array")?;
    if !signature.output.casts_same_kind(out.dtype()) {
        return Err(cast_refused(op, "output", signature.output, out.dtype()));
    }
    if out.shape() != shape {
        let (out, shape) = (show(out.shape()), show(shape));
        let detail = format!("shape {out} doesn't match the broadcast shape {shape}");
        return Err(Error::Value(format!("non-broadcastable output operand with {detail}")));
    }
    Ok(())
}

fn cast_refused(op: Op, what: &str, from: DType, to: DType) -> Error {
    let detail = format!("from dtype('{from}') to dtype('{to}') with casting rule 'same_kind'");
    Error::Type(format!("Cannot cast ufunc '{}' {what} {detail}", op.name()))
}

/// A weak integer beyond the range of `dtype` compares with integer elements as an infinity does.
#[inline]
fn compare_out_of_range<'a>(inputs: &[Input<'a>], dtype: DType) -> Option<Inputs<'a>> {
    let (low, high) = dtype.integer_range()?;
    (0..2).find_map(|at| match (inputs[at], inputs[1 - at]) {
        (_, Input::Weak(_)) => None,
        (_, Input::Array(view)) if view.dtype() == DType::Bool => None,
        (Input::Weak(Number::Int(value)), _) if !(low..=high).contains(&value) => {
            let mut replaced = Inputs::from_slice(inputs);
            replaced[at] = Input::Weak(Number::Float(f64::INFINITY.copysign(value as f64)));
            Some(replaced)
        }
        _ => None,
    })
}
