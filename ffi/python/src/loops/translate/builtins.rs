//! Python's numeric builtins, and the functions of `math` and `cmath`.

use std::rc::Rc;

use ndfuse_core::{DType, Op};
use ndfuse_loops::{Condition, Ty, Unary, Value as Word};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString};

use super::arithmetic::Rules;
use super::calls::Arguments;
use super::numbers::Number;
use super::values::Value;
use super::{Attempt, Translator, UNKNOWN_CALL, expect};
use crate::loops::turns::LARGEST_COUNT;
use crate::loops::types::{Num, Type};
use crate::loops::unit::Caution;
use crate::loops::{Identity, helpers, routines};

/// `min`, `max` and `sum` take the items of an array one by one, if it is known to have no more than this.
const MOST_ITEMS: i64 = 8;

fn float(word: Word) -> Value {
    Number::real(Num::Float, word).into()
}

impl Translator<'_> {
    pub(super) fn call_builtin(&mut self, name: &str, arguments: &Arguments, is_iterated: bool) -> Attempt<Value> {
        if name == "enumerate" && is_iterated {
            let [iterable, start] = arguments.bind(["iterable", "start"])?;
            expect(start.is_some() || arguments.positional.len() + arguments.keywords.len() == 1)?;
            let start = start.map_or(Ok(self.code.int(0)), |start| self.index(&start))?;
            self.require_within(start, -LARGEST_COUNT / 2, LARGEST_COUNT / 2)?;
            let inner = self.iterator(iterable.ok_or(UNKNOWN_CALL)?)?;
            return Ok(Value::compound(|mut types| Type::Enumerate(Rc::new(types.remove(0))), &[start], &[inner]));
        }
        Ok(match (name, arguments.plain()?) {
            ("range", bounds) => self.range(bounds)?,
            ("reversed", [sequence]) if is_iterated => {
                self.computed(sequence.clone()).and_then(|sequence| self.reversed(sequence))?
            }
            ("zip", iterables @ [_, ..]) if is_iterated => {
                let inner =
                    iterables.iter().map(|iterable| self.iterator(iterable.clone())).collect::<Attempt<Vec<_>>>()?;
                Value::compound(|types| Type::Zip(types.into()), &[], &inner)
            }
            ("len", [array @ Value { ty: Type::Queued, .. }]) => self.measure(array, None)?,
            ("len", [sequence]) => Value::int(self.length(sequence)?),
            ("abs", [array @ Value { ty: Type::Array(_), .. }]) => {
                self.operate_on_arrays(Some(Op::Absolute), vec![array.clone()], false)?
            }
            ("abs", operands @ [_]) => self.operate_on_numbers(Op::Absolute, operands)?,
            ("pow", operands @ [_, _]) => self.operate_on_numbers(Op::Power, operands)?,
            ("divmod", operands @ [_, _]) => Value::tuple(&[
                self.operate_on_numbers(Op::FloorDivide, operands)?,
                self.operate_on_numbers(Op::Remainder, operands)?,
            ]),
            ("min" | "max", [sequence]) => self.few_items(sequence).and_then(|items| self.extreme(name, &items))?,
            ("min" | "max", items) => self.extreme(name, items)?,
            ("sum", [sequence]) => {
                let (items, zero) = (self.few_items(sequence)?, Value::int(self.code.int(0)));
                // From Python 3.12 a sum of its own floats is compensated.
                expect(items.iter().all(|item| {
                    item.ty.kinds().is_some_and(|kinds| !kinds.contains(Num::Float) && !kinds.contains(Num::Complex))
                }))?;
                items.into_iter().try_fold(zero, |total, item| self.operate_on_numbers(Op::Add, &[total, item]))?
            }
            ("bool", [value]) => self.truth(value).map(|flag| self.bool_of(flag))?,
            ("float", [Value { ty: Type::Constant(text), .. }]) if text.0.is_exact_instance_of::<PyString>() => {
                self.constant(&text.0.py().get_type::<PyFloat>().call1((&text.0,)).map_err(|_| UNKNOWN_CALL)?)
            }
            ("float", [value]) => float(self.double(value)?),
            ("int", [value]) => Value::int(self.cast_value(value, DType::I64)?.re),
            ("round", [value]) => self.whole(Unary::Round, value)?,
            ("complex", [re, im]) => Number { kind: Num::Complex, re: self.double(re)?, im: self.double(im)? }.into(),
            ("round", [_, _]) | ("pow", [_, _, _]) => {
                let function = Identity(self.activation.frame.builtins.get_item(name)?);
                expect(self.intrinsic(&function)?.is_some_and(|known| known.ends_with(name)))?;
                expect(
                    arguments
                        .positional
                        .iter()
                        .all(|value| value.ty.kinds().is_some_and(|kinds| !kinds.iter().any(Num::is_numpys))),
                )?;
                let function = self.retain_object(&function.0);
                self.call_directly(function, &arguments.positional)?
            }
            _ => return Err(UNKNOWN_CALL),
        })
    }

    fn few_items(&mut self, sequence: &Value) -> Attempt<Vec<Value>> {
        let Type::Array(_) = sequence.ty else { return sequence.items().ok_or(UNKNOWN_CALL) };
        let array = self.computed(sequence.clone())?;
        let length = self.length(&array)?;
        let count = self.code.constant(length).filter(|&count| count <= MOST_ITEMS).ok_or(UNKNOWN_CALL)?;
        (0..count).map(|at| self.code.int(at)).collect::<Vec<_>>().into_iter().map(|at| self.row(&array, at)).collect()
    }

    /// The first item that no later one beats, whatever their kinds.
    fn extreme(&mut self, name: &str, items: &[Value]) -> Attempt<Value> {
        let (first, rest) = items.split_first().ok_or(UNKNOWN_CALL)?;
        rest.iter().try_fold(first.clone(), |best, item| {
            let beats = self.operate_on_numbers(
                if name == "min" { Op::Less } else { Op::Greater },
                &[item.clone(), best.clone()],
            )?;
            let beats = self.truth(&beats)?;
            self.choose(beats, item, &best)
        })
    }

    /// A number rounded to an `int`.
    fn whole(&mut self, rounding: Unary, value: &Value) -> Attempt<Value> {
        self.cases(value, &mut |this, number| match number.kind {
            Num::Int => Ok(number.into()),
            Num::Float | Num::Numpy(DType::F64) => {
                let rounded = Number::real(Num::Float, this.code.unary(rounding, number.re));
                Ok(Value::int(this.cast(rounded, DType::I64)?.re))
            }
            _ => Err(UNKNOWN_CALL),
        })
    }

    /// Calls a C function of Python's or NumPy's on numbers, with no step.
    pub(super) fn call_directly(&mut self, function: Word, arguments: &[Value]) -> Attempt<Value> {
        let ty = self.pass(&Value::tuple(arguments))?;
        self.spends(8);
        let result = self.call_helper(helpers::call_directly as _, &[ty, function], self.blame(Caution::Step))?;
        self.expected_result(result)
    }

    pub(super) fn call_mathematics(
        &mut self,
        function: &Identity,
        module: &str,
        name: &str,
        arguments: &[Value],
    ) -> Attempt<Value> {
        for argument in arguments {
            // NumPy warns when one of its complex numbers is taken for a float.
            expect(module == "cmath" || !self.kinds(argument)?.into_iter().any(Num::is_complex))?;
            self.kinds(argument)?;
        }
        let result = match (module, name, arguments) {
            ("math", "floor", [x]) => return self.whole(Unary::Floor, x),
            ("math", "ceil", [x]) => return self.whole(Unary::Ceil, x),
            ("math", "trunc", [x]) => return self.whole(Unary::Trunc, x),
            ("math", "isnan" | "isinf" | "isfinite" | "fabs", [_]) | ("math", "copysign", [_, _]) => {
                let op = Op::ALL.iter().find(|op| op.name() == name).ok_or(UNKNOWN_CALL)?;
                let operands = arguments.iter().map(|x| self.cast_value(x, DType::F64)).collect::<Attempt<Vec<_>>>()?;
                let result = self.compute(*op, DType::F64, &operands, Rules::Python)?;
                return Ok(result.as_kind(if result.is_integer() { Num::Bool } else { Num::Float }).into());
            }
            ("math", "sqrt", [x]) => {
                let (x, zero) = (self.double(x)?, self.code.zero(Ty::F64));
                let is_negative = self.code.compare(Condition::Less, x, zero);
                return self.forbid(is_negative).map(|()| float(self.code.unary(Unary::Sqrt, x)));
            }
            ("math", "pow", [x, y]) => {
                let (x, y) = (self.cast_value(x, DType::F64)?, self.cast_value(y, DType::F64)?);
                self.power_of_float(x, y, DType::F64)?
            }
            ("math", "atan2", [y, x]) => {
                let operands =
                    [self.double(y).and_then(|y| self.finite(y))?, self.double(x).and_then(|x| self.finite(x))?];
                self.call_c(routines::atan2 as _, &operands, Ty::F64)
            }
            ("math", _, [x]) if routines::math_function(name).is_some() => {
                let x = self.double(x)?;
                self.call_c(routines::math_function(name).ok_or(UNKNOWN_CALL)?, &[x], Ty::F64)
            }
            _ => {
                if module == "random" {
                    self.begin_effect()?;
                }
                let function = self.retain_object(&function.0);
                return self.call_directly(function, arguments);
            }
        };
        self.finite(result).map(float)
    }
}
