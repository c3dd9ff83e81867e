//! What each instruction does to objects. These are Python's own operations, with their crossings.

use std::ffi::{CStr, c_char};

use pyo3::exceptions::{PyNameError, PyTypeError, PyUnboundLocalError, PyValueError};
use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString, PyTraceback, PyTuple};
use smallvec::SmallVec;

use super::frame::{cell_contents, new_cell};
use super::homes::{Home, entry};
use super::interpret::Activation;
use super::turns::{Iter, Turns, is_iterable};
use super::unit::{Name, Op, Thunk};
use super::{Identity, Owned, ask, is_python_3_14, py};
use crate::boundary::{Native, OrDecline, Stop};
use crate::crossing::checked;
use crate::held;
use crate::object::reference_count;
use crate::operand::is_sequence;
use crate::unstable::unstable_api;

unstable_api! {
    fn PyFunction_New(code: *mut PyObject, globals: *mut PyObject) -> *mut PyObject;
    fn PyFunction_SetClosure(function: *mut PyObject, closure: *mut PyObject) -> i32;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump(usize),
}

fn text(name: &Identity) -> &Bound<'static, PyString> {
    // SAFETY: a name is a string.
    unsafe { name.0.cast_unchecked() }
}

fn is_true(object: &Owned) -> Native<bool> {
    checked::used(object)?;
    Ok(object.is_truthy()?)
}

impl Activation {
    /// Runs any instruction but `Head` and `Return`.
    pub fn execute(&mut self, op: &Op) -> Native<Flow> {
        let (stack, truth) = (&mut self.stack, |value: bool| PyBool::new(py(), value).to_owned().into_any());
        let mut operands: SmallVec<[Owned; 4]> = stack.drain(stack.len() - op.operand_count()..).collect();
        let result = match (op, &operands[..]) {
            (Op::Constant(constant), _) => constant.clone(),
            (&Op::Load(name), _) => self.load(&self.unit.names[name])?,
            (&Op::Store(name), _) => {
                return self.unit.names[name].home.write(&self.frame, operands.remove(0)).map(|()| Flow::Next);
            }
            (Op::Pop, _) => return Ok(Flow::Next),
            (&Op::Copy(depth), _) => stack[stack.len() - depth].clone(),
            (&Op::Swap(depth), _) => {
                let top = stack.len() - 1;
                stack.swap(top, top + 1 - depth);
                return Ok(Flow::Next);
            }
            (&Op::Operate(operator), operands) => checked::operate(py(), operator, operands)?,
            (&Op::Is { is_negated }, [a, b]) => truth(checked::identity(a)?.is(&checked::identity(b)?) != is_negated),
            (Op::Not, [value]) => truth(!is_true(value)?),
            (Op::Attribute(name), [object]) => checked::owner(object)?.getattr(text(name))?,
            (Op::SetAttribute(name), [value, object]) => {
                return Ok(checked::target(object)?.setattr(text(name), value).map(|()| Flow::Next)?);
            }
            (Op::Item, [object, key]) => checked::owner(object)?.get_item(key)?,
            (Op::SetItem, [value, object, key]) => {
                return Ok(checked::target(object)?.set_item(key, value).map(|()| Flow::Next)?);
            }
            // SAFETY: the parts are alive, and the result is a new reference, or null with an error set.
            (Op::Slice, [start, stop, step]) => unsafe {
                Bound::from_owned_ptr_or_err(py(), ffi::PySlice_New(start.as_ptr(), stop.as_ptr(), step.as_ptr()))?
            },
            (Op::Tuple(_), items) => PyTuple::new(py(), items)?.into_any(),
            (Op::List(_) | Op::Display(_), items) => PyList::new(py(), items)?.into_any(),
            (&Op::Unpack(count), [sequence]) => {
                stack.extend(unpack(sequence, count)?.into_iter().rev());
                return Ok(Flow::Next);
            }
            (Op::Call { keywords, .. }, _) => {
                // A crossing counts the references to a temporary receiver.
                let callee = checked::callee(&operands.remove(0))?;
                checked::vectorcall(&callee, &operands, keywords.as_ref())?
            }
            (Op::Iterate, [iterable]) => {
                checked::used(iterable)?;
                Turns::holding(Iter::over(iterable, reference_count(iterable) == 1)?)?
            }
            (&Op::Next(exhausted), [turns]) => {
                // A library's iterator must find no held work pending.
                held::finish_held_work(py())?;
                let Some(item) = Turns::of(turns).or_decline()?.iter.borrow_mut().next()? else {
                    return Ok(Flow::Jump(exhausted));
                };
                stack.push(turns.clone());
                item
            }
            (&Op::Jump(target), _) => return Ok(Flow::Jump(target)),
            (&Op::Branch(truth, target), [value]) => {
                return Ok(if is_true(value)? == truth { Flow::Jump(target) } else { Flow::Next });
            }
            (Op::Run(thunk), _) => self.run_thunk(thunk)?,
            _ => return Err(Stop::Declined),
        };
        self.stack.push(result);
        Ok(Flow::Next)
    }

    fn load(&self, name: &Name) -> Native<Owned> {
        let is_free = name.is_free || self.is_in_comprehension && matches!(name.home, Home::Cell(_));
        let builtin =
            || matches!(name.home, Home::Global(..)).then(|| entry(&self.frame.builtins, &name.text.0)).flatten();
        name.home.read(&self.frame, &self.unit)?.or_else(builtin).ok_or_else(|| unbound(name, is_free).into())
    }

    fn run_thunk(&mut self, thunk: &Thunk) -> Native<Owned> {
        if thunk.code.get().is_none() {
            let (code, cells): (Owned, Vec<usize>) =
                checked::untraced(py(), || thunk.maker.call_method0("code"))?.extract()?;
            _ = thunk.code.set((code, cells.into_iter().map(|at| thunk.names[at]).collect()));
        }
        let (unit, (code, cells)) = (self.unit.clone(), thunk.code.get().or_decline()?);
        let names = || cells.iter().map(|&name| &unit.names[name]);
        let cell = |name: &Name| match name.home {
            Home::Fast(slot) => Ok(new_cell(self.frame.get(slot).as_ref())?),
            Home::Cell(slot) => self.frame.get(slot).or_decline(),
            _ => Err(Stop::Declined),
        };
        let closure = PyTuple::new(py(), names().map(cell).collect::<Native<Vec<_>>>()?)?;
        let result = new_function(code, &self.frame.globals, Some(&closure))?.call0();
        for (name, cell) in names().zip(&closure) {
            if let Home::Fast(slot) = name.home {
                self.frame.set(slot, cell_contents(&cell));
            }
        }
        let mut error = match result {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        if let Some(offset) = without_own_frame(&error, code)? {
            self.position = ask("position_in", (&unit.code, code, offset))?.extract()?;
            self.frame.move_to(self.position);
            // To the thunk, every variable is a free one.
            let is_missing = |name: &&Name| {
                !name.is_free
                    && error
                        .value(py())
                        .to_string()
                        .starts_with(&format!("cannot access free variable '{}'", name.text.0))
            };
            if error.is_instance_of::<PyNameError>(py())
                && error.traceback(py()).is_none()
                && let Some(name) = names().find(is_missing)
            {
                error = unbound(name, false);
            }
        }
        Err(error.into())
    }
}

pub fn new_function(code: &Owned, globals: &Owned, closure: Option<&Bound<'static, PyTuple>>) -> Native<Owned> {
    // SAFETY: these are code, a dictionary, and a cell for each of the code's free variables.
    unsafe {
        let function = Bound::from_owned_ptr_or_err(py(), PyFunction_New(code.as_ptr(), globals.as_ptr()))?;
        match closure.filter(|cells| !cells.is_empty()) {
            Some(cells) if PyFunction_SetClosure(function.as_ptr(), cells.as_ptr()) < 0 => {
                Err(PyErr::fetch(py()).into())
            }
            _ => Ok(function),
        }
    }
}

/// Removes the first entry of the error's traceback if it is of this code, and gives its offset there.
pub fn without_own_frame(error: &PyErr, code: &Owned) -> Native<Option<usize>> {
    let Some(first) = error.traceback(py()) else { return Ok(None) };
    if !first.getattr(intern!(py(), "tb_frame"))?.getattr(intern!(py(), "f_code"))?.is(code) {
        return Ok(None);
    }
    let rest = first.getattr(intern!(py(), "tb_next"))?;
    error.value(py()).setattr(intern!(py(), "__traceback__"), &rest)?;
    error.set_traceback(py(), rest.cast_into::<PyTraceback>().ok());
    Ok(Some(first.getattr(intern!(py(), "tb_lasti"))?.extract()?))
}

/// An error whose context is the one being handled, as if Python had raised it.
fn raised(error: PyErr) -> PyErr {
    // SAFETY: both are alive.
    unsafe { ffi::PyErr_SetObject(error.get_type(py()).as_ptr(), error.value(py()).as_ptr()) };
    PyErr::fetch(py())
}

fn unbound(name: &Name, is_free: bool) -> PyErr {
    let (text, missing) = (&name.text.0, "where it is not associated with a value");
    let error = match name.home {
        Home::Global(..) => PyNameError::new_err(format!("name '{text}' is not defined")),
        _ if is_free => {
            PyNameError::new_err(format!("cannot access free variable '{text}' {missing} in enclosing scope"))
        }
        _ => return PyUnboundLocalError::new_err(format!("cannot access local variable '{text}' {missing}")),
    };
    error.value(py()).setattr(intern!(py(), "name"), text).map_or_else(|failure| failure, |()| raised(error))
}

fn unpack(sequence: &Owned, count: usize) -> Native<SmallVec<[Owned; 4]>> {
    checked::used(sequence)?;
    if !is_iterable(sequence) {
        // SAFETY: the object's class is alive, and a class's name follows its header.
        let name = unsafe {
            CStr::from_ptr(sequence.get_type_ptr().cast::<ffi::PyVarObject>().add(1).cast::<*const c_char>().read())
        };
        return Err(
            PyTypeError::new_err(format!("cannot unpack non-iterable {} object", name.to_string_lossy())).into()
        );
    }
    let items = sequence.try_iter()?.take(count + 1).try_fold(SmallVec::new(), |mut items, item| {
        items.push(item?);
        PyResult::Ok(items)
    })?;
    match items.len() {
        got if got < count => {
            Err(PyValueError::new_err(format!("not enough values to unpack (expected {count}, got {got})")).into())
        }
        got if got > count => {
            let is_sized = is_sequence(sequence) || sequence.is_exact_instance_of::<PyDict>();
            let got = if is_sized && is_python_3_14() { format!(", got {}", sequence.len()?) } else { String::new() };
            Err(PyValueError::new_err(format!("too many values to unpack (expected {count}{got})")).into())
        }
        _ => Ok(items),
    }
}
