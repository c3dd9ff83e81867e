//! A step: the interpreter runs one instruction for machine code.

use std::cell::Cell;

use pyo3::PyErr;

use super::address_of;
use super::boxing::Boxer;
use super::helpers::helpers;
use super::homes::Home;
use super::interpret::poll;
use super::machine::word;
use super::operations::Flow;
use super::queue::{self, Line, Node, Operand, Operands};
use super::types::Type;
use crate::boundary::{Native, OrDecline, Stop};

/// What [`step`] gives if it has raised no error.
pub const WENT_ON: i64 = 1;
pub const JUMPED: i64 = 2;
/// A call of a C function may take any time, and hears no signal. So a poll comes before one step in this many.
const POLL_INTERVAL: u32 = 8;

pub enum Part {
    /// A value in the scratch words.
    Value(Type),
    /// The very object that a variable has.
    Variable(Home),
    /// An operation on large arrays, which takes the values before it.
    Node(Node),
}

pub struct Step {
    pub instruction: usize,
    /// They leave the values of the stack that hold addresses, and then the operands.
    pub parts: Vec<Part>,
}

helpers! {
    /// Leaves in the scratch words the addresses of the other values, and then of the results.
    fn step(run, step: &Step) {
        thread_local!(static STEPS: Cell<u32> = const { Cell::new(0) });
        let (unit, mut boxer, mut words) = (run.activation.unit.clone(), Boxer::default(), &*run.words(word::SCRATCH));
        let (instruction, base) = (&unit.instructions[step.instruction], run.activation.stack.len());
        let mut values = Operands::new();
        let taken = step.parts.iter().try_for_each(|part| {
            if let Part::Value(ty) = part {
                values.push(Operand::take(ty, &mut boxer, &mut words)?);
            }
            Native::Ok(())
        });
        run.activation.move_to(instruction);
        run.write_back(boxer).and(taken)?;
        let mut finish = || {
            let (activation, mut values, mut operands) = (&mut *run.activation, values.drain(..), Operands::new());
            let mut line = Line::default();
            for part in &step.parts {
                let operand = match part {
                    Part::Value(_) => values.next().or_decline()?,
                    Part::Variable(home) => Operand::Object(home.read(&activation.frame, &unit)?.or_decline()?),
                    Part::Node(node) => node.record(activation, &unit, &mut line, &mut operands)?,
                };
                operands.push(operand);
            }
            activation.move_to(instruction);
            if STEPS.replace(STEPS.get().wrapping_add(1)).is_multiple_of(POLL_INTERVAL) {
                poll()?;
                line = Line::default();
            }
            let is_done = instruction.inner.is_none() && queue::assigns(instruction, &mut line, &mut operands)?;
            for operand in operands {
                activation.stack.push(operand.into_object()?);
            }
            if is_done { Ok(Flow::Next) } else { activation.in_frame_of(instruction, |this| this.execute(&instruction.op)) }
        };
        let flow = finish().map_err(|stop| Stop::from(PyErr::from(stop)))?;
        run.kept.extend(run.activation.stack.drain(base..));
        run.words(word::SCRATCH).iter_mut().zip(&run.kept).for_each(|(word, object)| *word = address_of(object));
        Ok(if flow == Flow::Next { WENT_ON } else { JUMPED } as u64)
    }
}
