//! Records operations on large arrays for machine code, on any device.
//!
//! In `u[1:] += c * (v[1:] - v[:-1])`, one step hands the recorder three views and three operations, and makes no
//! object for a slice, a view or a result. A node whose operands are not what that needs is left to the interpreter.

use std::cell::{OnceCell, Ref};

use ndfuse_core::{DType, Index, Input, Op as Ufunc, Origin, View};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::boxing::{Boxer, input_from};
use super::interpret::Activation;
use super::types::{Num, Type};
use super::unit::{Instruction, Op, Unit};
use super::{Owned, py};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record_from;
use crate::operand::{discards_imaginary, element, value};

pub enum Operand<'a> {
    Object(Owned),
    /// True words of a plain type.
    Words(&'a Type, &'a [u64]),
    /// An array that has no object yet, with the one that it is a view of. The box keeps an operand quick to move.
    View(Box<View>, Option<Owned>),
}

pub type Operands<'a> = SmallVec<[Operand<'a>; 8]>;
type Indices = SmallVec<[Index; 4]>;

/// An operand as the recorder takes it.
enum Source<'a> {
    Own(&'a View),
    Borrowed(Ref<'a, View>),
    Number(Input<'static>),
}

impl Source<'_> {
    fn input(&self) -> Input<'_> {
        match self {
            Source::Own(view) => Input::Array(view),
            Source::Borrowed(view) => Input::Array(view),
            Source::Number(number) => *number,
        }
    }

    fn view(&self) -> Option<&View> {
        if let Input::Array(view) = self.input() { Some(view) } else { None }
    }
}

impl<'a> Operand<'a> {
    /// Takes the value's words from the front of the list.
    ///
    /// # Safety
    /// They must be true words of this type.
    #[inline]
    pub unsafe fn take(ty: &'a Type, boxer: &mut Boxer, words: &mut &'a [u64]) -> Native<Operand<'a>> {
        if ty.is_plain() {
            return Ok(Operand::Words(ty, words.split_off(..ty.size()).or_decline()?));
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { boxer.take(ty, words) }.map(Operand::Object)
    }

    #[inline]
    pub fn into_object(self) -> Native<Owned> {
        match self {
            Operand::Object(object) => Ok(object),
            // SAFETY: the words are true, and hold no address.
            Operand::Words(ty, mut words) => unsafe { Boxer::default().take(ty, &mut words) },
            Operand::View(view, Some(whole)) => Array::viewing(&whole, *view),
            Operand::View(view, None) => Array::owning(py(), *view),
        }
    }

    fn source(&self) -> Option<Source<'_>> {
        let source = match self {
            Operand::View(view, _) => Source::Own(view),
            Operand::Words(ty, words) => Source::Number(input_from(ty, words)?),
            Operand::Object(object) => match Array::of(object) {
                Some(array) => Source::Borrowed((!array.is_deferred()).then(|| array.view())?),
                None => Source::Number(value(object)?),
            },
        };
        source.view().is_none_or(|view| view.ndim() > 0).then_some(source)
    }

    /// The view that a key of integers, slices, `None` and an ellipsis names, unless that is an element or an error.
    fn indexed(&self, key: &Operand<'_>) -> Option<View> {
        let (&Operand::Words(ty, mut words), mut indices) = (key, Indices::new()) else { return None };
        for item in if let Type::Tuple(items) = ty { items } else { std::slice::from_ref(ty) } {
            indices.push(index_from(item, &mut words)?);
        }
        self.source()?.view()?.slice(&indices).ok().filter(|view| view.ndim() > 0)
    }
}

fn index_from(ty: &Type, words: &mut &[u64]) -> Option<Index> {
    let mut integer = |ty: &Type| match ty {
        Type::Number(Num::None) => Some(None),
        Type::Number(kind) if kind.dtype().is_integer() && kind.dtype() != DType::U64 => {
            Some(Some(*words.split_off_first()? as isize))
        }
        _ => None,
    };
    Some(match ty {
        Type::Constant(constant) if constant.0.is(py().Ellipsis()) => Index::Ellipsis,
        Type::Slice(parts) => {
            let (start, stop, step) = (integer(&parts[0])?, integer(&parts[1])?, integer(&parts[2])?.unwrap_or(1));
            (step != 0 && step != isize::MIN).then_some(Index::Range { start, stop, step })?
        }
        _ => integer(ty)?.map_or(Index::NewAxis, Index::At),
    })
}

/// The origin of the line that is being recorded, once that has been looked up.
#[derive(Default)]
pub struct Line(u32, OnceCell<Origin>);

impl Line {
    fn origin_of(&mut self, instruction: &Instruction) -> &OnceCell<Origin> {
        if self.0 != instruction.line {
            *self = Line(instruction.line, OnceCell::new());
        }
        &self.1
    }
}

/// An instruction that indexes an array, or that applies a ufunc.
#[derive(Clone, Copy)]
pub struct Node {
    pub instruction: usize,
    pub ufunc: Option<Ufunc>,
    /// The result goes to the first operand.
    pub is_in_place: bool,
}

impl Node {
    /// Takes its operands from the end of the list.
    pub fn record<'a>(
        &self,
        activation: &mut Activation,
        unit: &Unit,
        line: &mut Line,
        all: &mut Operands<'a>,
    ) -> Native<Operand<'a>> {
        let instruction = &unit.instructions[self.instruction];
        let first = all.len() - instruction.op.operand_count();
        activation.move_to(instruction);
        let recorded = match (&instruction.op, &all[first..], self.ufunc) {
            (Op::Item, [array @ (Operand::Object(whole) | Operand::View(_, Some(whole))), key], _) => {
                array.indexed(key).map(|view| Some(Operand::View(view.into(), Some(whole.clone())))).or_decline()
            }
            (Op::Call { .. }, [_, operands @ ..], Some(ufunc)) | (Op::Operate(_), operands, Some(ufunc)) => self
                .map(ufunc, operands, line.origin_of(instruction))
                .map(|made| made.map(|view| Operand::View(view.into(), None))),
            _ => Err(Stop::Declined),
        };
        let mut operands = all.drain(first..);
        match recorded {
            Ok(made) => made.or_else(|| operands.next()).or_decline(),
            Err(Stop::Declined) => {
                operands.try_for_each(|operand| operand.into_object().map(|object| activation.stack.push(object)))?;
                activation.execute(&instruction.op)?;
                activation.stack.pop().map(Operand::Object).or_decline()
            }
            Err(raised) => Err(raised),
        }
    }

    /// Gives the result, unless that is the first operand.
    fn map(&self, ufunc: Ufunc, operands: &[Operand<'_>], origin: &OnceCell<Origin>) -> Native<Option<View>> {
        let first = operands[0].source().or_decline()?;
        let second = operands.get(1).map(|operand| operand.source().or_decline()).transpose()?;
        let last = second.as_ref().unwrap_or(&first);
        let (inputs, runtime) = ([first.input(), last.input()], first.view().or(last.view()).or_decline()?.runtime());
        // The operator squares a bool array in another type than the ufunc does.
        require(ufunc != Ufunc::Power || first.view().is_none_or(|base| base.dtype() != DType::Bool))?;
        record_from(py(), runtime, Some(origin), |recorder| match first.view().filter(|_| self.is_in_place) {
            Some(out) => Ok(recorder.map_into(ufunc, &inputs[..operands.len()], None, out).map(|()| None)?),
            None => Ok(Some(recorder.map(ufunc, &inputs[..operands.len()], None)?)),
        })
    }
}

/// Records the instruction and takes its operands, if it assigns to a view. Says whether it has.
#[inline]
pub fn assigns(instruction: &Instruction, line: &mut Line, operands: &mut Operands<'_>) -> Native<bool> {
    let op = &instruction.op;
    let (Op::SetItem, [.., new, array, key]) = (op, &operands[..]) else { return Ok(false) };
    let origin = Some(line.origin_of(instruction));
    let assign = || {
        let (target, new) = (array.indexed(key).or_decline()?, new.source().or_decline()?);
        let input = match new.input() {
            Input::Array(view) => require(!discards_imaginary(view.dtype(), target.dtype())).map(|()| view.into())?,
            number => Input::Scalar(element(number, target.dtype())?),
        };
        record_from(py(), target.runtime(), origin, |recorder| Ok(recorder.assign(&target, input)?))
    };
    match assign() {
        Err(Stop::Declined) => return Ok(false),
        assigned => assigned?,
    }
    operands.truncate(operands.len() - op.operand_count());
    Ok(true)
}
