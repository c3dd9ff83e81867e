//! Operations that count only where a mask is true. They run on every element, so the others are first replaced by
//! values that raise nothing.

use arrayvec::ArrayVec;
use ndfuse_types::{DType, Number, Op, Scalar};

use crate::array::View;
use crate::error::Result;
use crate::record::{Input, Order, Recorder, check_writable};

/// An array, and roughly the value of all its unselected elements if they have one.
pub(super) type Filled = (View, Option<f64>);

impl Recorder<'_> {
    /// `op` on the inputs, with any value and no exception where `mask` is false. `None` if a scalar rules that out.
    pub fn map_where(&self, op: Op, inputs: &[Input<'_>], dtype: Option<DType>, mask: &View) -> Result<Option<View>> {
        Ok(self.map_filled(op, inputs, [None; 3], dtype, mask)?.map(|(result, _)| result))
    }

    /// `out[...] = value` where `mask` is true, as a select. Both are broadcast to the shape of `out`.
    pub fn assign_where(&self, out: &View, value: Input<'_>, mask: &View) -> Result<()> {
        check_writable(out, "assignment destination")?;
        let converted;
        let value = match value {
            Input::Array(values) => {
                converted = self.convert_where(values, out.dtype(), mask)?;
                Input::Array(&converted)
            }
            Input::Scalar(scalar) => Input::Scalar(Scalar::new(out.dtype(), scalar.number())),
            Input::Weak(number) => Input::Scalar(self.weak_scalar(number, out.dtype())?),
        };
        self.map_into(Op::Where, &[mask.into(), value, out.into()], None, out)
    }

    pub(super) fn convert_where(&self, values: &View, dtype: DType, mask: &View) -> Result<View> {
        if values.dtype() == dtype {
            return Ok(values.clone());
        }
        let raises = values.dtype().cast_raises(dtype).any();
        let harmless = if raises { self.filled(values, mask, Number::Int(0))? } else { values.clone() };
        self.cast(&harmless, dtype, Order::Like(&harmless.layout))
    }

    /// The values where `mask` is true, and `filler` elsewhere.
    pub(crate) fn filled(&self, values: &View, mask: &View, filler: Number) -> Result<View> {
        self.map(Op::Where, &[mask.into(), values.into(), Input::Scalar(Scalar::new(values.dtype(), filler))], None)
    }

    /// As [`Recorder::map_where`]. Arithmetic spares the select of an input whose filler is known to be moderate.
    pub(super) fn map_filled(
        &self,
        op: Op,
        inputs: &[Input<'_>],
        fillers: [Option<f64>; 3],
        forced: Option<DType>,
        mask: &View,
    ) -> Result<Option<Filled>> {
        let dtype = op.computes_in(&Recorder::signature(op, inputs, forced)?);
        if !op.raises(dtype).any() && op != Op::Power && forced.is_none() {
            return Ok(Some((self.map(op, inputs, None)?, None)));
        }
        let is_arithmetic = matches!(op, Op::Add | Op::Subtract | Op::Multiply | Op::Divide) && dtype != DType::F16;
        let harmless = if op == Op::Arctanh { 0.0 } else { 1.0 };
        let (mut guarded, mut known) = ([const { None }; 3], [harmless; 3]);
        for (at, &input) in inputs.iter().enumerate() {
            let number = match input {
                Input::Array(values) => {
                    match fillers[at].filter(|filler| is_arithmetic && (0.01..100.0).contains(&filler.abs())) {
                        Some(filler) => known[at] = filler,
                        None => guarded[at] = Some(self.filled(values, mask, Number::Float(harmless))?),
                    }
                    continue;
                }
                Input::Scalar(scalar) => scalar.number(),
                Input::Weak(number) => number,
            };
            if !is_harmless(op, at, number, dtype) {
                return Ok(None);
            }
            known[at] = if let (re, 0.0) = number.parts() { re } else { f64::NAN };
        }
        let replaced =
            inputs.iter().zip(&guarded).map(|(&input, guarded)| guarded.as_ref().map_or(input, Input::Array));
        let result = self.map(op, &replaced.collect::<ArrayVec<_, 3>>(), forced)?;
        let filler = match (op, known) {
            (Op::Add, [a, b, _]) => Some(a + b),
            (Op::Subtract, [a, b, _]) => Some(a - b),
            (Op::Multiply, [a, b, _]) => Some(a * b),
            (Op::Divide, [a, b, _]) => Some(a / b),
            (Op::Square | Op::Sqrt, _) | (Op::Power, [1.0, ..]) => Some(1.0),
            _ => None,
        };
        Ok(Some((result, filler.filter(|_| dtype.is_inexact() && dtype != DType::F16))))
    }
}

/// Whether `op` raises nothing on this scalar as its operand `at`, and a number near 1 as the other.
fn is_harmless(op: Op, at: usize, scalar: Number, dtype: DType) -> bool {
    let limit = match dtype.real() {
        DType::F16 => 1e3,
        DType::F64 => 1e100,
        _ => 1e12,
    };
    let (re, im) = scalar.parts();
    let moderate = [re, im].iter().all(|&part| part == 0.0 || (1.0 / limit..limit).contains(&part.abs()));
    match op {
        _ if op != Op::Power && !op.raises(dtype).any() => true,
        Op::Divide | Op::FloorDivide | Op::Remainder | Op::Fmod => moderate && (at == 0 || (re, im) != (0.0, 0.0)),
        Op::Power => moderate && (at == 0 || re >= 0.0 || dtype.is_inexact()),
        Op::Add | Op::Subtract | Op::Multiply | Op::Hypot | Op::Arctan2 => moderate,
        _ => false,
    }
}
