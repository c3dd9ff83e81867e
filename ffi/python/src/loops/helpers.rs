//! What machine code calls to reach objects. Only a [step](super::steps) runs the program's code.
//!
//! Each gives 0 if it has done nothing, and machine code then takes a side exit. An error, such as Ctrl-C while an
//! array is computed, is kept in the [`Run`] and raised after that exit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::boxing::Boxer;
use super::homes::Home;
use super::machine::{Run, word};
use super::profiles::{Profile, Seen};
use super::translate::Sightings;
use super::types::Type;
use super::unboxing::Words;
use super::{Owned, address_of, object_at, py};
use crate::boundary::{Native, OrDecline, Stop};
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

#[inline(always)]
pub fn helper(run: &mut Run<'_>, body: impl FnOnce(&mut Run<'_>) -> Native<u64>) -> u64 {
    let panicked = |_| Err(PyRuntimeError::new_err("internal error in ndfuse, in a compiled loop").into());
    catch_unwind(AssertUnwindSafe(|| body(run))).unwrap_or_else(panicked).unwrap_or_else(|stop| {
        run.error = Some(stop).filter(|stop| matches!(stop, Stop::Raised(_)));
        0
    })
}

impl Run<'_> {
    #[inline]
    pub fn keep(&mut self, object: Owned) -> u64 {
        let address = address_of(&object);
        self.kept.push(object);
        address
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
    #[inline]
    pub unsafe fn scratch_value(&self, ty: &Type) -> Native<Owned> {
        // SAFETY: the caller vouches for the words.
        unsafe { Boxer::default().take(ty, &mut &*self.words(word::SCRATCH)) }
    }

    /// # Safety
    /// The scratch words are a tuple of this type, with no array in it.
    unsafe fn scratch_items(&self, ty: &Type) -> Native<SmallVec<[Owned; 4]>> {
        let (mut boxer, mut words) = (Boxer::default(), &*self.words(word::SCRATCH));
        // SAFETY: the caller vouches for the words.
        ty.parts().iter().map(|part| unsafe { boxer.take(part, &mut words) }).collect()
    }
}

/// Machine code passes each of these its [`Run`], what its version keeps, and the addresses of live objects.
macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident($run:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        $(#[$doc])*
        pub unsafe extern "C" fn $name($run: Option<&mut $crate::loops::machine::Run<'_>> $(, $argument: $type)*) -> u64 {
            // Another thread's block already has what an entry would unbox.
            let Some($run) = $run else { return 1 };
            // SAFETY: machine code passes true words and live objects, as the macro's description says.
            #[allow(unused_unsafe)]
            $crate::loops::helpers::helper($run, |$run| unsafe { $body })
        }
    )*};
}
pub(super) use helpers;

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

    /// Gives the object that a variable has.
    fn object_in(run, home: &Home) {
        home.read(&run.activation.frame, &run.activation.unit)?.or_decline().map(|object| run.keep(object))
    }

    /// Calls a function that runs no Python, and that changes nothing if it fails, on the tuple in the scratch words.
    fn call_directly(run, ty: &Type, function: u64) {
        let result = checked::vectorcall(&object_at(function), &run.scratch_items(ty)?, None).map_err(PyErr::from);
        result.map_err(unless_ordinary).map(|result| run.keep(result))
    }

    /// The same, for an operator on Python's own numbers.
    fn operate_directly(run, ty: &Type, operator: u64) {
        let result = checked::apply(operator as u8, &run.scratch_items(ty)?).map_err(PyErr::from);
        result.map_err(unless_ordinary).map(|result| run.keep(result))
    }
}

/// The interpreter raises an ordinary error again, in its place.
fn unless_ordinary(error: PyErr) -> Stop {
    if error.is_instance_of::<PyException>(py()) { Stop::Declined } else { error.into() }
}
