//! Draws from NumPy's generators. Machine code calls C functions on the generator's own state.

use ndfuse_core::DType;
use ndfuse_loops::{Binary, Condition, Ty, Value as Word};
use ndfuse_streams::legacy;
use pyo3::prelude::*;

use super::calls::Arguments;
use super::numbers::Number;
use super::values::{INT, Value};
use super::{Attempt, Translator, UNKNOWN_CALL, expect};
use crate::loops::ask;
use crate::loops::machine::word;
use crate::loops::types::{Num, Type};

/// On a large unseeded draw another generator may be used.
const LARGEST_DRAW: i64 = 1024;

/// In bytes, in a `bitgen_t`, which begins with its argument.
const NEXT_DOUBLE: i32 = 24;

/// What draws one float.
#[derive(Clone, Copy)]
enum Sampler {
    Unit,
    /// A function of NumPy's C interface, which takes the parameters.
    Routine(&'static str),
    /// NumPy exports neither of these.
    LegacyNormal,
    LegacyExponential,
}

/// The sampler of a method that draws floats, and its parameters with their defaults.
fn distribution(is_legacy: bool, method: &str) -> Option<(Sampler, &'static [(&'static str, f64)])> {
    let (routine, legacy, parameters): (_, _, &[_]) = match method {
        "random" | "random_sample" | "rand" => return Some((Sampler::Unit, &[])),
        "uniform" => return Some((Sampler::Routine("random_uniform"), &[("low", 0.0), ("high", 1.0)])),
        "standard_normal" | "randn" => ("random_standard_normal", Sampler::LegacyNormal, &[]),
        "normal" => ("random_normal", Sampler::LegacyNormal, &[("loc", 0.0), ("scale", 1.0)]),
        "standard_exponential" => ("random_standard_exponential", Sampler::LegacyExponential, &[]),
        "exponential" => ("random_exponential", Sampler::LegacyExponential, &[("scale", 1.0)]),
        _ => return None,
    };
    // Elsewhere a C compiler may have contracted NumPy's products and sums.
    (!is_legacy || cfg!(target_arch = "x86_64"))
        .then_some((if is_legacy { legacy } else { Sampler::Routine(routine) }, parameters))
}

impl Translator<'_> {
    pub(super) fn draw(&mut self, callee: &Value, name: &str, arguments: &Arguments) -> Attempt<Value> {
        let (class, method) = name.split_once('.').ok_or(UNKNOWN_CALL)?;
        let (is_legacy, state) = (class.starts_with("RandomState"), callee.words[1]);
        self.saves(50);
        self.proof = None;
        let size = |this: &mut Self, size: Option<Value>| {
            let Some(size) = size else { return Ok(None) };
            this.follow_numpy().and(expect(!class.ends_with("NumPy")))?;
            let shape = this.shape_from(&size)?;
            let count = this.small_size(&shape)?;
            this.require_within(count, 0, LARGEST_DRAW).map(|()| Some((shape, count)))
        };
        if matches!(method, "randint" | "integers") {
            let [low, high, shape] = arguments.bind(["low", "high", "size"])?;
            let shape = size(self, shape)?;
            return self.draw_integers(state, is_legacy, low.ok_or(UNKNOWN_CALL)?, high, shape);
        }
        let Some((sampler, parameters)) = distribution(is_legacy, method) else {
            return self.draw_directly(callee, method, arguments);
        };
        let name_at = |at: usize| {
            parameters.get(at).map_or(if at == parameters.len() { "size" } else { "" }, |parameter| parameter.0)
        };
        let mut given = match method {
            "rand" | "randn" => {
                [arguments.plain().map(|extents| (!extents.is_empty()).then(|| Value::tuple(extents)))?, None, None]
            }
            _ => arguments.bind([0, 1, 2].map(name_at))?,
        };
        let is_none =
            arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value)).any(Value::is_none);
        expect(!is_none && given[parameters.len() + 1..].iter().all(Option::is_none))?;
        let (mut operands, shape) = (Vec::new(), size(self, given[parameters.len()].take())?);
        for (value, &(parameter, default)) in given.iter().zip(parameters) {
            let mut operand =
                value.as_ref().map_or(Ok(self.code.float(Ty::F64, default)), |value| self.double(value))?;
            if parameter == "high" {
                operand = self.code.binary(Binary::Subtract, operand, operands[0]);
                self.finite(operand)?;
            }
            if matches!(parameter, "high" | "scale") {
                let zero = self.code.zero(Ty::F64);
                self.require_that(zero, Condition::Less, operand)?;
            }
            operands.push(operand);
        }
        let function = match sampler {
            Sampler::Routine(name) => self.routine(name)?,
            Sampler::LegacyNormal => {
                self.require_within(callee.words[3], 1, i64::MAX)?;
                self.code.int((legacy::next_normal as *const ()).expose_provenance() as i64)
            }
            Sampler::Unit | Sampler::LegacyExponential => self.code.load(INT, state, NEXT_DOUBLE),
        };
        let out = shape.map(|(shape, _)| self.allocate(DType::F64, &shape)).transpose()?;
        self.begin_effect()?;
        let draw = |this: &mut Self| Number::real(Num::Float, this.sample(sampler, function, callee, &operands));
        let Some(out) = out else { return Ok(draw(self).into()) };
        self.sweep(&out.shape, None, &mut |this, index, _| {
            let (drawn, address) = (draw(this), this.address_in(&out, index));
            this.store_element(address, drawn);
            Ok(())
        })?;
        Ok(out.into())
    }

    fn sample(&mut self, sampler: Sampler, function: Word, callee: &Value, parameters: &[Word]) -> Word {
        let state = callee.words[1];
        let mut drawn = match sampler {
            Sampler::Routine(_) => return self.code.call(function, &[&[state], parameters].concat(), Ty::F64),
            Sampler::LegacyNormal => self.code.call(function, &[state, callee.words[3]], Ty::F64),
            Sampler::Unit | Sampler::LegacyExponential => {
                let argument = self.code.load(INT, state, 0);
                self.code.call(function, &[argument], Ty::F64)
            }
        };
        if let Sampler::LegacyExponential = sampler {
            drawn = self.call_c(legacy::exponential as _, &[drawn], Ty::F64);
        }
        // The last parameter scales it, and one before that shifts it.
        let steps = parameters.iter().rev().zip([Binary::Multiply, Binary::Add]);
        steps.fold(drawn, |drawn, (&parameter, op)| self.code.binary(op, parameter, drawn))
    }

    fn routine(&mut self, name: &str) -> Attempt<Word> {
        let address: Option<i64> = ask("routine_of", (name,))?.extract()?;
        Ok(self.code.int(address.ok_or(UNKNOWN_CALL)?))
    }

    fn draw_integers(
        &mut self,
        state: Word,
        is_legacy: bool,
        low: Value,
        high: Option<Value>,
        shape: Option<(Vec<Word>, Word)>,
    ) -> Attempt<Value> {
        let (low, high) = match high {
            Some(high) => (self.index(&low)?, self.index(&high)?),
            None => (self.code.int(0), self.index(&low)?),
        };
        self.require_that(low, Condition::Less, high)?;
        let (function, span) =
            (self.routine("random_bounded_uint64_fill")?, self.code.binary(Binary::Subtract, high, low));
        let (range, is_masked) = (self.code.with(Binary::Subtract, span, 1), self.code.int(is_legacy.into()));
        let out = shape.map(|(shape, count)| self.allocate(DType::I64, &shape).map(|out| (out, count))).transpose()?;
        let (address, count) = out
            .as_ref()
            .map_or((self.address_of_word(word::SCRATCH), self.code.int(1)), |(out, count)| (out.data, *count));
        self.begin_effect()?;
        self.code.call(function, &[state, low, range, count, is_masked, address], Ty::Int);
        let kind = if is_legacy { Num::Int } else { Num::Numpy(DType::I64) };
        Ok(out.map_or_else(|| self.load_element(address, DType::I64).as_kind(kind).into(), |(out, _)| out.into()))
    }

    /// Calls NumPy's own method for one number.
    fn draw_directly(&mut self, callee: &Value, method: &str, arguments: &Arguments) -> Attempt<Value> {
        let gives_number = self.culprit.results[0]
            .seen()
            .is_some_and(|seen| matches!(seen.ty, Type::Number(kind) if kind != Num::None));
        expect(gives_number && method != "random_integers")?;
        for argument in arguments.plain()? {
            self.double(argument)?;
        }
        self.begin_effect()?;
        self.call_directly(callee.words[2], arguments.plain()?)
    }
}
