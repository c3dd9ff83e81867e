//! Operands: arrays and weak numbers.

use std::sync::Arc;

use arrayvec::ArrayVec;
use ndfuse_core::{Input, Number, View};

use crate::failure::{Failure, Result, Status};
use crate::handles::{ArrayHandle, Object};

const MOST_OPERANDS: usize = 3;

#[repr(C)]
pub struct Operand {
    kind: i32,
    array: ArrayHandle,
    integer: i64,
    real: f64,
    imag: f64,
}

impl Operand {
    const ARRAY: i32 = 1;

    #[inline(always)]
    fn number(&self) -> Result<Number> {
        Ok(match self.kind {
            2 => Number::Bool(self.integer != 0),
            3 => Number::Int(self.integer.into()),
            4 => Number::Int(self.integer.cast_unsigned().into()),
            5 => Number::Float(self.real),
            6 => Number::Complex(self.real, self.imag),
            kind => return Err(Failure::value(format!("an operand's `kind` must be from 1 to 6, not {kind}"))),
        })
    }

    pub fn with<T>(self, work: impl FnOnce(Input<'_>) -> Result<T>) -> Result<T> {
        with_inputs(&[self], |inputs| work(inputs[0]))
    }
}

/// Runs `work` on the operands, whose handles are looked up in one visit to the table.
#[inline(always)]
pub fn with_inputs<T>(operands: &[Operand], work: impl FnOnce(&[Input<'_>]) -> Result<T>) -> Result<T> {
    if operands.len() > MOST_OPERANDS {
        return Err(Failure::new(Status::Type, format!("no operation takes {} operands", operands.len())));
    }
    let mut views = [const { None }; MOST_OPERANDS];
    let mut inputs = ArrayVec::<_, MOST_OPERANDS>::new();
    let table = <Arc<View>>::table();
    for (operand, view) in operands.iter().zip(&mut views) {
        inputs.push(match operand.kind {
            Operand::ARRAY => Input::Array(view.insert(table.get(operand.array)?.clone())),
            _ => Input::Weak(operand.number()?),
        });
    }
    drop(table);
    work(&inputs)
}
