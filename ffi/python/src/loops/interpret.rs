//! Runs a unit's instructions on objects, in the program's own frame, and enters machine code at the heads of loops.

use std::cell::Cell;
use std::rc::Rc;

use pyo3::intern;
use pyo3::prelude::*;

use super::frame::{Frame, new_cell};
use super::homes::{Function, Home};
use super::machine::{self, Left};
use super::operations::{Flow, new_function, without_own_frame};
use super::policy;
use super::translate::LARGEST_ARRAY;
use super::unboxing::is_host;
use super::unit::{self, Caution, Instruction, Op, Unit};
use super::{Owned, ask, py, site};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, without_panic};
use crate::crossing::checked::{Calling, calling};
use crate::object::UnderGil;

/// Calls are inlined to this depth.
pub const DEEPEST_CALL: usize = 5;
/// The interpreter lets signals and other threads in after this many instructions.
const POLL_INTERVAL: u64 = 4096;

pub struct Activation {
    pub unit: Rc<Unit>,
    pub frame: Frame,
    pub stack: Vec<Owned>,
    /// Where the frame was last moved to.
    pub position: usize,
    /// How many instructions it and its callees have interpreted.
    pub work: u64,
    /// The instruction runs in a comprehension's own frame, to which the function's variables are free ones.
    pub is_in_comprehension: bool,
    next_poll: u64,
    /// The units of the interpreted calls that it is inside.
    callers: Vec<Rc<Unit>>,
}

/// How a loop that Python has handed over has ended.
pub enum Outcome {
    Exhausted,
    Broken,
    Returned(Owned),
    /// Python is to go on from its head.
    HandedBack,
}

/// A call of one of the program's functions, at its start or where a side exit has left it.
pub struct Call {
    pub unit: Rc<Unit>,
    pub callee: Owned,
    /// By name. Only its own have values.
    pub variables: Vec<Option<Owned>>,
    pub stack: Vec<Owned>,
    pub next: usize,
    /// The call that its instruction is waiting for.
    pub inner: Option<Box<Call>>,
}

type Resumption<'a> = &'a mut dyn FnMut() -> Native<()>;

thread_local!(static RESUMPTION: Cell<*mut Resumption<'static>> = const { Cell::new(std::ptr::null_mut()) });

/// What a shell calls, in the frame that it has made.
#[pyfunction]
pub fn resume_call() -> PyResult<()> {
    // SAFETY: `in_shell` sets the pointer for as long as its closure lives, and it is taken only once.
    without_panic(|| Ok(unsafe { RESUMPTION.take().as_mut() }.or_decline()?()?))
}

impl Activation {
    pub fn new(unit: Rc<Unit>, frame: Frame) -> Activation {
        Activation {
            unit,
            frame,
            stack: Vec::new(),
            position: 0,
            work: 0,
            is_in_comprehension: false,
            next_poll: POLL_INTERVAL,
            callers: Vec::new(),
        }
    }

    #[inline]
    pub fn move_to(&mut self, instruction: &Instruction) {
        self.position = instruction.position;
        self.frame.move_to(instruction.position);
    }

    /// Runs a loop from its head. The iterator of a `for` is on the stack.
    pub fn run_loop(&mut self, number: usize) -> Native<Outcome> {
        self.run(self.unit.loops[number].head, Some(number))
    }

    fn run(&mut self, mut at: usize, root: Option<usize>) -> Native<Outcome> {
        let unit = self.unit.clone();
        let end = root.map_or(usize::MAX, |root| unit.loops[root].exhausted);
        while at < end {
            let instruction = &unit.instructions[at];
            self.move_to(instruction);
            at = match instruction.op {
                Op::Head(number) => match self.at_head(number, root == Some(number))? {
                    Some(next) => next,
                    None => return Ok(Outcome::HandedBack),
                },
                Op::Return => return Ok(Outcome::Returned(self.stack.pop().or_decline()?)),
                _ => match self.watch(instruction)? {
                    Flow::Next => at + 1,
                    Flow::Jump(target) => target,
                },
            };
        }
        Ok(if at == end { Outcome::Exhausted } else { Outcome::Broken })
    }

    /// Runs an instruction, and notes what it gives.
    fn watch(&mut self, instruction: &Instruction) -> Native<Flow> {
        let (op, feedback) = (&instruction.op, &instruction.feedback);
        self.work += 1;
        feedback.runs.update(|runs| runs.saturating_add(1));
        let has_large = |objects: &[Owned], count: usize| {
            let is_large =
                |array: &Array| array.is_deferred() || array.view().size() > LARGEST_ARRAY || !is_host(array.runtime());
            objects[objects.len() - count..].iter().any(|object| Array::of(object).is_some_and(is_large))
        };
        let computes = matches!(op, Op::Operate(_) | Op::Call { .. });
        let takes_large = match op {
            Op::SetItem => has_large(&self.stack[..self.stack.len() - 2], 1),
            _ => computes && has_large(&self.stack, op.operand_count()),
        };
        if feedback.caution.get() != Caution::Step && self.is_release_noticed(op)? {
            feedback.caution.set(Caution::Step);
        }
        let flow = match self.inlined(instruction)? {
            Some(call) => self.in_frame_of(instruction, |this| this.call(call)).map(|()| Flow::Next)?,
            None => self.in_frame_of(instruction, |this| this.execute(op))?,
        };
        let gives_large = computes && has_large(&self.stack, 1);
        feedback.has_large_array.update(|has| has || takes_large || gives_large);
        feedback.has_queued.update(|has| has || gives_large || takes_large && !matches!(op, Op::Call { .. }));
        let is_static = matches!(op, Op::Constant(_) | Op::Pop | Op::Copy(_) | Op::Swap(_) | Op::Jump(_) | Op::Slice);
        if flow == Flow::Next && !is_static {
            let results = &self.stack[self.stack.len() - feedback.results.len()..];
            feedback.results.iter().zip(results).for_each(|(profile, result)| profile.observe(result));
        }
        Ok(flow)
    }

    /// Runs machine code if there is any for the loop. Gives the next instruction, or `None` to hand the loop back.
    fn at_head(&mut self, number: usize, is_root: bool) -> Native<Option<usize>> {
        let unit = self.unit.clone();
        let this = &unit.loops[number];
        if self.work >= self.next_poll {
            self.next_poll = self.work + POLL_INTERVAL;
            poll()?;
            if is_root && site::is_watched()? {
                return Ok(None);
            }
        }
        let mut has_compiled = false;
        loop {
            let versions = this.history.borrow().versions.clone();
            for version in versions.iter() {
                let Some(Left { next, inner, is_out_of_fuel }) = machine::run(self, number, version)? else { continue };
                self.next_poll = if is_out_of_fuel { 0 } else { self.next_poll };
                let Some(call) = inner else { return Ok(Some(next)) };
                return self.finish_call(next, *call).map(|()| Some(next + 1));
            }
            if has_compiled || !policy::considers(self, number, is_root)? {
                return Ok((!is_root || !this.history.borrow().is_refused()).then_some(this.head + 1));
            }
            has_compiled = true;
        }
    }

    /// Takes a call from the stack, if it is of a function that machine code may inline, and so must be watched.
    fn inlined(&mut self, instruction: &Instruction) -> Native<Option<Call>> {
        let Op::Call { count, ref keywords, .. } = instruction.op else { return Ok(None) };
        let first = self.stack.len() - count;
        let callee = &self.stack[first - 1];
        let is_wanted = self.callers.len() < DEEPEST_CALL && instruction.feedback.caution.get() != Caution::Step;
        let Some(function) = Function::of(callee).filter(|_| is_wanted) else { return Ok(None) };
        if !matches!(calling(callee)?, Calling::Direct)
            || !function.globals().is_exact_instance_of::<pyo3::types::PyDict>()
        {
            return Ok(None);
        }
        let Ok(unit) = unit::of(&function.code, &function.globals(), None)? else { return Ok(None) };
        let is_running = self.callers.iter().chain([&self.unit]).any(|other| Rc::ptr_eq(other, &unit));
        if is_running || !policy::admits_call(&unit) {
            return Ok(None);
        }
        let arguments = Vec::from_iter(function.receiver.iter().chain(&self.stack[first..]));
        let Some(bound) = unit.bind(arguments.len(), keywords.as_ref()) else { return Ok(None) };
        let value = |(at, given): (usize, Option<usize>)| match given {
            Some(given) => Some(Some(arguments[given].clone())),
            None => function.default(&unit.default_of(at)).map(Some),
        };
        let Some(variables) = bound.into_iter().enumerate().map(value).collect() else { return Ok(None) };
        let call = Call { unit, callee: callee.clone(), variables, stack: Vec::new(), next: 0, inner: None };
        self.stack.truncate(first - 1);
        Ok(Some(call))
    }

    /// Interprets the rest of a call in a frame of its own, and pushes its result.
    fn call(&mut self, call: Call) -> Native<()> {
        let function = Function::of(&call.callee).or_decline()?;
        if call.unit.shell.get().is_none() {
            _ = call.unit.shell.set(ask("shell_of", (&call.unit.code,))?);
        }
        let shell = new_function(call.unit.shell.get().or_decline()?, &function.globals(), None)?;
        let Call { unit, variables, stack, mut next, inner, .. } = call;
        let result = in_shell(&shell, || {
            let mut callee = Activation { stack, ..Activation::new(unit.clone(), Frame::innermost().or_decline()?) };
            callee.callers.extend(self.callers.iter().chain([&self.unit]).cloned());
            for (name, value) in unit.names.iter().zip(variables.into_iter().chain(std::iter::repeat(None))) {
                match (&name.home, value) {
                    (&Home::Cell(slot), _) if slot >= unit.first_free => {
                        callee.frame.set(slot, function.cell(slot - unit.first_free))
                    }
                    (&Home::Cell(slot), value) => callee.frame.set(slot, Some(new_cell(value.as_ref())?)),
                    (home, Some(value)) => home.write(&callee.frame, value)?,
                    (_, None) => {}
                }
            }
            if let Some(inner) = inner {
                callee.finish_call(next, *inner)?;
                next += 1;
            }
            let Outcome::Returned(value) = callee.run(next, None)? else { return Err(Stop::Declined) };
            callee.frame.move_back();
            self.work += callee.work;
            Ok(value)
        })?;
        self.stack.push(result);
        Ok(())
    }

    /// Interprets the rest of the call that this instruction has made.
    fn finish_call(&mut self, at: usize, call: Call) -> Native<()> {
        let unit = self.unit.clone();
        self.move_to(&unit.instructions[at]);
        self.in_frame_of(&unit.instructions[at], |this| this.call(call))
    }

    /// Does an instruction's work with the frame innermost that Python would have for it.
    pub fn in_frame_of<T>(
        &mut self,
        instruction: &Instruction,
        work: impl FnOnce(&mut Activation) -> Native<T>,
    ) -> Native<T> {
        let Some((shell, position)) = &instruction.inner else { return work(self) };
        in_shell(&new_function(shell, &self.frame.globals, None)?, || {
            let frame = Frame::innermost().or_decline()?;
            frame.move_to(*position);
            self.is_in_comprehension = true;
            let result = work(self);
            self.is_in_comprehension = false;
            result.inspect(|_| frame.move_back())
        })
    }
}

/// Calls a shell, in whose frame the work is done.
fn in_shell<T>(shell: &Owned, work: impl FnOnce() -> Native<T>) -> Native<T> {
    let (mut work, mut result) = (Some(work), None);
    let mut resume: Resumption<'_> = &mut || work.take().or_decline()?().map(|value| result = Some(value));
    let outer = RESUMPTION.replace((&raw mut resume).cast());
    let called = shell.call0();
    RESUMPTION.set(outer);
    called?;
    result.or_decline()
}

/// Runs the handlers of signals, and lets other threads run.
pub fn poll() -> Native<()> {
    static IDLE: UnderGil<Option<Owned>> = UnderGil::new(None);
    py().check_signals()?;
    let idle = match IDLE.with(py(), |idle| idle.clone()) {
        Some(idle) => idle,
        None => py()
            .import("ndfuse._loops")?
            .getattr("idle")
            .inspect(|made| IDLE.with(py(), |idle| *idle = Some(made.clone())))?,
    };
    if let Err(error) = idle.call0() {
        without_own_frame(&error, &idle.getattr(intern!(py(), "__code__"))?)?;
        return Err(error.into());
    }
    Ok(())
}
