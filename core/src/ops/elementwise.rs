//! Functions of each element that NumPy builds from its ufuncs.

use ndfuse_types::{DType, Flags, Kind, Number, Op, Scalar};

use super::{c_or_fortran, common_type, whole};
use crate::{Error, Input, Order, Recorder, Result, View};

/// The last power of ten that float64 holds exactly.
const MOST_DECIMALS: usize = 22;

impl Recorder<'_> {
    /// The values brought between two bounds, of which the upper wins if they cross. NaN in any of the three gives NaN.
    /// The result goes to `out` if there is one.
    pub fn clip(&self, [values, low, high]: [Input<'_>; 3], out: Option<&View>) -> Result<View> {
        let inputs = [values, low, high];
        let strong = inputs.iter().filter_map(|input| match input {
            Input::Array(view) => Some(view.dtype()),
            Input::Scalar(scalar) => Some(scalar.dtype()),
            Input::Weak(_) => None,
        });
        let dtype = inputs.iter().fold(common_type(strong).unwrap_or(DType::Bool), |common, input| match input {
            Input::Weak(number) => number.promote(common),
            _ => common,
        });
        if dtype.kind() == Kind::Complex {
            return Err(Error::Type("clip is not defined for complex numbers".into()));
        }
        // On a tie, as between 0.0 and -0.0, these give their second operand. NumPy's `clip` keeps the element if the
        // bounds are scalars, and otherwise takes the bound.
        let has_scalar_bounds = ![low, high].iter().any(|bound| matches!(bound, Input::Array(view) if view.ndim() > 0));
        let raised =
            self.map(Op::Maximum, &if has_scalar_bounds { [low, values] } else { [values, low] }, Some(dtype))?;
        let last = if has_scalar_bounds { [high, (&raised).into()] } else { [(&raised).into(), high] };
        match out {
            None => self.map(Op::Minimum, &last, Some(dtype)),
            Some(out) => self.map_into(Op::Minimum, &last, Some(dtype), out).map(|()| out.clone()),
        }
    }

    /// Floats or complex numbers rounded to a number of decimals, which may be negative. Ties go to even.
    pub fn round(&self, source: &View, decimals: isize) -> Result<View> {
        if !source.dtype().is_inexact() {
            return Err(Error::Type(format!("round takes floats or complex numbers, not {}", source.dtype())));
        } else if decimals.unsigned_abs() > MOST_DECIMALS {
            return Err(Error::Value(format!(
                "round takes -{MOST_DECIMALS} to {MOST_DECIMALS} decimals, not {decimals}"
            )));
        }
        self.each_part(source, Order::C, |real| {
            if decimals == 0 {
                return self.unary(Op::Rint, real);
            }
            let scale = 10u128.pow(decimals.unsigned_abs() as u32) as f64;
            let (there, back) = if decimals > 0 { (Op::Multiply, Op::Divide) } else { (Op::Divide, Op::Multiply) };
            let result = self.binary(back, &self.unary(Op::Rint, &self.binary(there, real, scale)?)?, scale)?;
            if result.layout().is_c_contiguous() {
                return Ok(result);
            }
            self.cast(&result, result.dtype(), c_or_fortran(real.layout()))
        })
    }

    /// A copy with these values for NaN, infinity and minus infinity. The infinities default to the type's extremes.
    pub fn nan_to_num(&self, source: &View, nan: f64, high: Option<f64>, low: Option<f64>) -> Result<View> {
        let (dtype, order) = (source.dtype().real(), Order::Like(source.layout()));
        let most = match dtype {
            DType::F16 => 65504.0,
            DType::F32 => f32::MAX.into(),
            DType::F64 => f64::MAX,
            _ => return self.cast(source, dtype, order),
        };
        let scalar = |value| self.weak_scalar(Number::Float(value), dtype);
        let [nan, high, low]: [Scalar; 3] =
            [scalar(nan)?, scalar(high.unwrap_or(most))?, scalar(low.unwrap_or(-most))?];
        let finite = self.each_part(source, order, |real| {
            let above = self.either(&self.binary(Op::Equal, real, f64::NEG_INFINITY)?, low, real)?;
            let between = self.either(&self.binary(Op::Equal, real, f64::INFINITY)?, high, &above)?;
            self.either(&self.unary(Op::IsNan, real)?, nan, &between)
        })?;
        // A copy puts an axis that repeats its elements innermost, and a formula does not.
        if source.layout().strides.contains(&0) { self.cast(&finite, finite.dtype(), order) } else { Ok(finite) }
    }

    /// `formula` of a real array, or of each part of a complex one, whose result then lies in `order`.
    fn each_part(&self, source: &View, order: Order<'_>, formula: impl Fn(&View) -> Result<View>) -> Result<View> {
        let Some(imag) = source.imag() else { return formula(source) };
        let result = self.empty(source.dtype(), source.shape(), order)?;
        self.assign(&result.real(), (&formula(&source.real())?).into())?;
        self.assign(&result.imag().expect("it has the source's type"), (&formula(&imag)?).into())?;
        Ok(result)
    }

    /// Whether `|a - b| <= absolute + relative * |b|`. Infinities are close only to themselves, and NaN is close to NaN
    /// if `equal_nan`. The tolerances are numbers, and at least one of `a` and `b` is an array.
    pub fn isclose(
        &self,
        [a, b]: [Input<'_>; 2],
        [relative, absolute]: [Input<'_>; 2],
        equal_nan: bool,
    ) -> Result<View> {
        let converted;
        let b = match b {
            Input::Array(view) => {
                converted = self.inexact(view)?;
                (&converted).into()
            }
            Input::Scalar(scalar) if !scalar.dtype().is_inexact() => Scalar::new(DType::F64, scalar.number()).into(),
            Input::Weak(number @ (Number::Bool(_) | Number::Int(_))) => number.parts().0.into(),
            inexact => inexact,
        };
        // Infinity minus infinity is no fault here.
        self.ignoring(Flags::INVALID, |on| {
            let distance = on.unary(Op::Absolute, &on.binary(Op::Subtract, a, b)?)?;
            // Weak numbers give a weak bound, as Python's own arithmetic would.
            let (mut size, mut share, mut bound) = (None, None, None);
            let size = match b {
                Input::Weak(b) => b.parts().0.hypot(b.parts().1).into(),
                _ => Input::Array(size.insert(on.unary(Op::Absolute, b)?)),
            };
            let share = match (relative, size) {
                (Input::Weak(relative), Input::Weak(size)) => (relative.parts().0 * size.parts().0).into(),
                _ => Input::Array(share.insert(on.binary(Op::Multiply, relative, size)?)),
            };
            let bound = match (absolute, share) {
                (Input::Weak(absolute), Input::Weak(share)) => (absolute.parts().0 + share.parts().0).into(),
                _ => Input::Array(bound.insert(on.binary(Op::Add, absolute, share)?)),
            };
            let is_near = on.binary(Op::LessEqual, &distance, bound)?;
            let is_near = on.binary(Op::BitwiseAnd, &is_near, &on.unary(Op::IsFinite, b)?)?;
            let is_close = on.binary(Op::BitwiseOr, &is_near, &on.binary(Op::Equal, a, b)?)?;
            if !equal_nan {
                return Ok(is_close);
            }
            on.binary(
                Op::BitwiseOr,
                &is_close,
                &on.binary(Op::BitwiseAnd, &on.unary(Op::IsNan, a)?, &on.unary(Op::IsNan, b)?)?,
            )
        })
    }

    /// The polynomial with these coefficients, the highest power's first, at each of `x`. This computes them.
    pub fn polyval(&self, coefficients: &View, x: &View) -> Result<View> {
        if coefficients.ndim() != 1 {
            return Err(Error::Value(format!("coefficients have one axis, not {}", coefficients.ndim())));
        }
        self.check_device(coefficients)?;
        // All are read first, since a read in the midst of the formula could end its kernel.
        let read = (0..coefficients.size()).map(|at| self.read_element(coefficients, &[at as isize]));
        let coefficients: Vec<Scalar> = read.collect::<Result<_>>()?;
        let zeros = self.full(whole(x.dtype(), 0), x.shape(), Order::Like(x.layout()))?;
        coefficients
            .into_iter()
            .try_fold(zeros, |value, next| self.binary(Op::Add, &self.binary(Op::Multiply, &value, x)?, next))
    }
}
