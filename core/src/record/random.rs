//! Random arrays.

use ndfuse_types::{DType, Number, Scalar};
use smallvec::SmallVec;

use super::{Input, Order, Recorder};
use crate::array::View;
use crate::bytecode::sampling::whole;
use crate::bytecode::{Action, Distribution, Draw, Instruction, Operand};
use crate::error::{Error, Result};

impl Recorder<'_> {
    /// A new array in C order, drawn from `distribution`. The parameters are converted to the types that it names, and
    /// broadcast to `shape`. Scalars outside its range are an error; the elements of arrays are not looked at.
    pub fn random(
        &self,
        distribution: Distribution,
        draw: Draw,
        dtype: DType,
        shape: &[usize],
        parameters: &[Input<'_>],
    ) -> Result<View> {
        let (name, arity) = (distribution.name(), distribution.arity());
        if !distribution.gives(dtype) {
            return Err(Error::Type(format!("{name} cannot give {dtype}")));
        }
        if parameters.len() != arity {
            return Err(Error::Type(format!("{name} takes {arity} parameters, not {}", parameters.len())));
        }
        let out = self.empty(dtype, shape, Order::C)?;
        let mut operands: SmallVec<[Operand<View>; 2]> = SmallVec::new();
        for (position, &parameter) in parameters.iter().enumerate() {
            operands.push(self.parameter(parameter, distribution.parameter_type(position, dtype), shape)?);
        }
        check_range(distribution, &operands)?;
        let key = Operand::Scalar(Scalar::new(DType::U64, Number::Int(draw.key.into())));
        let parameters = operands.iter().map(|operand| match operand {
            Operand::Array(view) => Operand::Array(view),
            Operand::Scalar(scalar) => Operand::Scalar(*scalar),
        });
        let action = Action::Random { distribution, call: draw.call };
        self.record(&Instruction::new(action, &out, [key].into_iter().chain(parameters)), true)?;
        Ok(out)
    }

    fn parameter(&self, given: Input<'_>, dtype: DType, shape: &[usize]) -> Result<Operand<View>> {
        let view = match given {
            Input::Array(view) => view,
            Input::Scalar(scalar) => return Ok(Operand::Scalar(self.weak_scalar(scalar.number(), dtype)?)),
            Input::Weak(number) => return Ok(Operand::Scalar(self.weak_scalar(number, dtype)?)),
        };
        self.check_device(view)?;
        let spread = view.broadcast_to(shape)?;
        let is_ready = spread.dtype() == dtype && spread.layout.is_c_contiguous();
        Ok(Operand::Array(if is_ready { spread } else { self.cast(&spread, dtype, Order::C)? }))
    }
}

/// Refuses scalar parameters that are outside the distribution's range. NaN passes where the output can be NaN.
fn check_range(distribution: Distribution, operands: &[Operand<View>]) -> Result<()> {
    let number = |position: usize| match operands.get(position) {
        Some(Operand::Scalar(scalar)) => Some(scalar.number()),
        _ => None,
    };
    let [first, second] = [0, 1].map(|position| number(position).map(|number| number.parts().0));
    let negative = |value: Option<f64>| value.is_some_and(|value| value < 0.0);
    let outside = |value: Option<f64>, high: f64| value.is_some_and(|value| !(0.0..=high).contains(&value));
    let largest = Distribution::LARGEST_COUNT as f64;
    let needed = match distribution {
        Distribution::Integers if number(0).zip(number(1)).is_some_and(|(low, high)| whole(low) > whole(high)) => {
            "low <= high"
        }
        Distribution::Normal | Distribution::Lognormal if negative(second) => "deviation >= 0",
        Distribution::Exponential if negative(first) => "scale >= 0",
        Distribution::Gamma if negative(first) || negative(second) => "shape >= 0 and scale >= 0",
        Distribution::Beta if [first, second].into_iter().flatten().any(|value| value <= 0.0) => "a > 0 and b > 0",
        Distribution::Binomial if outside(first, largest) => "from 0 to 2**52 trials",
        Distribution::Binomial if outside(second, 1.0) => "a chance from 0 to 1",
        Distribution::Poisson if outside(first, largest) => "a mean from 0 to 2**52",
        _ => return Ok(()),
    };
    Err(Error::Value(format!("{} needs {needed}", distribution.name())))
}
