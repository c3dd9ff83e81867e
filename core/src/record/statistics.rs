//! Mean, variance and standard deviation, in the steps that NumPy takes.

use ndfuse_types::{DType, Number, Op};

use super::fold::drop_axes;
use super::{Input, Order, Recorder};
use crate::array::View;
use crate::bytecode::Axes;
use crate::error::Result;

impl Recorder<'_> {
    pub fn mean(&self, input: &View, axes: Axes, dtype: Option<DType>, keepdims: bool) -> Result<View> {
        let result = dtype.unwrap_or_else(|| averaged_in(input));
        let summed_in = if dtype.is_none() && result == DType::F16 { DType::F32 } else { result };
        let total = self.reduce(Op::Add, input, axes, Some(summed_in), true)?;
        let mean = self.divide(&total, axes.count_in(input.shape()) as f64, result)?;
        Ok(drop_axes(mean, axes, keepdims))
    }

    /// The variance, with `ddof` taken from the count that divides it.
    pub fn var(&self, input: &View, axes: Axes, dtype: Option<DType>, ddof: f64, keepdims: bool) -> Result<View> {
        Ok(drop_axes(self.variance(input, axes, dtype, ddof)?, axes, keepdims))
    }

    pub fn std(&self, input: &View, axes: Axes, dtype: Option<DType>, ddof: f64, keepdims: bool) -> Result<View> {
        let variance = self.variance(input, axes, dtype, ddof)?;
        Ok(drop_axes(self.map(Op::Sqrt, &[(&variance).into()], None)?, axes, keepdims))
    }

    fn variance(&self, input: &View, axes: Axes, dtype: Option<DType>, ddof: f64) -> Result<View> {
        let mean = self.mean(input, axes, Some(dtype.unwrap_or_else(|| averaged_in(input))), true)?;
        let deviation = self.map(Op::Subtract, &[input.into(), (&mean).into()], None)?;
        let mut squares = self.map(Op::Square, &[(&deviation.real()).into()], None)?;
        if let Some(imag) = deviation.imag() {
            let imag_squares = self.map(Op::Square, &[(&imag).into()], None)?;
            squares = self.map(Op::Add, &[(&squares).into(), (&imag_squares).into()], None)?;
        }
        let total = self.reduce(Op::Add, &squares, axes, dtype, true)?;
        self.divide(&total, (axes.count_in(input.shape()) as f64 - ddof).max(0.0), total.dtype())
    }

    /// Divides in double precision, where every count is exact.
    fn divide(&self, total: &View, count: f64, dtype: DType) -> Result<View> {
        let wide = total.dtype().promote(DType::F64);
        let ratio = self.map(Op::Divide, &[total.into(), Input::Weak(Number::Float(count))], Some(wide))?;
        if wide == dtype { Ok(ratio) } else { self.cast(&ratio, dtype, Order::Like(&ratio.layout)) }
    }
}

fn averaged_in(input: &View) -> DType {
    if input.dtype().is_inexact() { input.dtype() } else { DType::F64 }
}
