//! What machine code calls to reach objects. Only [`step`] runs the program's code.
//!
//! Each gives 0 if it has done nothing, and machine code then takes a side exit. An error, such as Ctrl-C while an
//! array is computed, is kept in the [`Run`] and raised after that exit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyString, PyTuple};

use super::boxing::{Boxer, Words};
use super::homes::{Home, is_plainly_stored, plain_attribute};
use super::machine::{Run, word};
use super::operations::Flow;
use super::translate::Sightings;
use super::types::{Profile, Seen, Type};
use super::{Owned, address_of, object_at, py};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::crossing::checked;

/// A variable to unbox into its place in the block.
pub struct Fetched {
    pub number: usize,
    pub home: Home,
    pub expected: Seen,
    /// Where to note what is there instead. A version's entry notes nothing, since another version may be for that.
    pub sightings: Option<Rc<Sightings>>,
}

pub struct Opened {
    pub expected: Seen,
    pub profile: Rc<Profile>,
}

pub struct Step {
    pub instruction: usize,
    /// The values in the scratch words: those of the stack that hold addresses, and then the operands.
    pub values: Vec<Type>,
}

/// What [`step`] gives if it has raised no error.
pub const WENT_ON: i64 = 1;
pub const JUMPED: i64 = 2;

fn helper(run: &mut Run<'_>, body: impl FnOnce(&mut Run<'_>) -> Native<u64>) -> u64 {
    let panicked = |_| Err(PyRuntimeError::new_err("internal error in ndfuse, in a compiled loop").into());
    catch_unwind(AssertUnwindSafe(|| body(run))).unwrap_or_else(panicked).unwrap_or_else(|stop| {
        run.error = Some(stop).filter(|stop| matches!(stop, Stop::Raised(_)));
        0
    })
}

impl Run<'_> {
    fn keep(&mut self, object: Owned) -> u64 {
        let address = address_of(&object);
        self.kept.push(object);
        address
    }

    /// Lets go of an object that has been replaced. Any that could run code as it dies waits until Python may.
    fn release(&mut self, object: Owned) {
        if !(object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>()) {
            self.kept.push(object);
        }
    }

    fn unbox(&mut self, object: Owned, expected: &Seen, place: usize) -> Native<u64> {
        let mut words = Words::new();
        expected.unbox(&object, true, &mut words)?;
        self.words(place)[..words.len()].copy_from_slice(&words);
        if !expected.ty.is_plain() {
            self.kept.push(object);
        }
        Ok(1)
    }

    /// # Safety
    /// The scratch words are a value of this type, with no array in it.
    unsafe fn scratch_value(&self, ty: &Type) -> Native<Owned> {
        // SAFETY: the caller vouches for the words.
        unsafe { Boxer::default().take(ty, &mut &*self.words(word::SCRATCH)) }
    }
}

/// Machine code passes each of these its [`Run`], what its version keeps, and the addresses of live objects.
macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident($run:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        $(#[$doc])*
        pub unsafe extern "C" fn $name($run: Option<&mut Run<'_>> $(, $argument: $type)*) -> u64 {
            // Another thread's block already has what an entry would unbox.
            let Some($run) = $run else { return 1 };
            // SAFETY: machine code passes true words and live objects, as the macro's description says.
            #[allow(unused_unsafe)]
            helper($run, |$run| unsafe { $body })
        }
    )*};
}

/// Boxed, so that machine code can pass a reference to it in one word.
type Fetches = Box<[Fetched]>;

helpers! {
    fn fetch(run, variables: &Fetches) {
        for Fetched { number, home, expected, sightings } in variables {
            let object = home.read(&run.activation.frame, &run.activation.unit)?;
            let unboxed = object.clone().or_decline().and_then(|object| run.unbox(object, expected, word::variable(*number) + 1));
            if let (Err(Stop::Declined), Some(sightings)) = (&unboxed, sightings) {
                sightings.note_surprise(home, object.as_ref());
            }
            unboxed?;
        }
        Ok(1)
    }

    /// Unboxes an object into the scratch words.
    fn open(run, opened: &Opened, object: u64) {
        run.unbox(object_at(object), &opened.expected, word::SCRATCH).inspect_err(|_| opened.profile.observe(&object_at(object)))
    }

    /// Makes an object of the scratch words.
    fn make_object(run, ty: &Type) {
        run.scratch_value(ty).map(|object| run.keep(object))
    }

    /// Runs one instruction, and leaves in the scratch words the addresses of the other values, and then of the
    /// results.
    fn step(run, step: &Step) {
        let (unit, mut boxer, mut words) = (run.activation.unit.clone(), Boxer::default(), &*run.words(word::SCRATCH));
        let values: Native<Vec<_>> = step.values.iter().map(|ty| boxer.take(ty, &mut words)).collect();
        let (instruction, base) = (&unit.instructions[step.instruction], run.activation.stack.len());
        run.activation.move_to(instruction);
        run.write_back(boxer)?;
        run.activation.stack.extend(values?);
        let flow = run.activation.in_frame_of(instruction, |this| this.execute(&instruction.op)).map_err(|stop| Stop::from(PyErr::from(stop)))?;
        run.kept.extend(run.activation.stack.drain(base..));
        run.words(word::SCRATCH).iter_mut().zip(&run.kept).for_each(|(word, object)| *word = address_of(object));
        Ok(if flow == Flow::Next { WENT_ON } else { JUMPED } as u64)
    }

    fn attribute(run, object: u64, name: u64) {
        let object = object_at(object);
        require(!object.is_instance_of::<PyModule>())?;
        plain_attribute(&object, &object_at(name))?.or_decline().map(|found| run.keep(found))
    }

    /// Stores the scratch words in an attribute, as the next two do in a list.
    fn set_attribute(run, ty: &Type, object: u64, name: u64) {
        let (object, name) = (object_at(object), object_at(name));
        require(is_plainly_stored(&object, &name)?)?;
        let old = plain_attribute(&object, &name)?;
        object.setattr(name.cast_unchecked::<PyString>(), run.scratch_value(ty)?).or_decline()?;
        old.into_iter().for_each(|old| run.release(old));
        Ok(1)
    }

    fn set_item(run, ty: &Type, list: u64, index: usize) {
        let list = object_at(list).cast_into_unchecked::<PyList>();
        let old = list.get_item(index)?;
        list.set_item(index, run.scratch_value(ty)?)?;
        run.release(old);
        Ok(1)
    }

    fn append(run, ty: &Type, list: u64) {
        object_at(list).cast_unchecked::<PyList>().append(run.scratch_value(ty)?)?;
        Ok(1)
    }

    /// Calls a function that runs no Python, and that changes nothing if it fails, on the tuple in the scratch words.
    fn call_directly(run, ty: &Type, function: u64) {
        let result = object_at(function).call1(run.scratch_value(ty)?.cast_into_unchecked::<PyTuple>());
        result.map_err(unless_ordinary).map(|result| run.keep(result))
    }

    /// The same, for an operator on Python's own numbers.
    fn operate_directly(run, ty: &Type, operator: u64) {
        let operands = Vec::from_iter(run.scratch_value(ty)?.cast_into_unchecked::<PyTuple>());
        let result = checked::apply(operator as u8, &operands).map_err(PyErr::from);
        result.map_err(unless_ordinary).map(|result| run.keep(result))
    }
}

/// The interpreter raises an ordinary error again, in its place.
fn unless_ordinary(error: PyErr) -> Stop {
    if error.is_instance_of::<PyException>(py()) { Stop::Declined } else { error.into() }
}

/// The value of an `int`, or `i64::MIN` if it is too large.
pub unsafe extern "C" fn value_of_int(object: *mut ffi::PyObject) -> i64 {
    let mut overflow = 0;
    // SAFETY: machine code has checked the object's type.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object, &mut overflow) };
    if overflow == 0 { value } else { i64::MIN }
}
