//! The helpers that reach attributes and the items of lists.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyString};

use super::deaths::has_finalizer;
use super::helpers::helpers;
use super::homes::{generic_attribute, is_generic, is_plainly_stored, plain_attribute};
use super::machine::Run;
use super::types::Type;
use super::{Identity, Owned, object_at};
use crate::boundary::{Native, OrDecline, require};
use crate::crossing::checked;

/// An attribute that one instruction loads or stores.
pub struct Member {
    name: Identity,
    /// The class that has passed the instruction's test, and the [`Run::period`] for which that holds.
    passed: Cell<(usize, u64)>,
}

impl Member {
    pub fn named(name: &Identity) -> Member {
        Member { name: name.clone(), passed: Cell::default() }
    }

    #[inline]
    fn passes(&self, run: &Run<'_>, object: &Owned, test: fn(&Owned, &Owned) -> Native<bool>) -> Native<bool> {
        let now = (object.get_type_ptr().addr(), run.period);
        if self.passed.get() != now && test(object, &self.name.0)? {
            self.passed.set(now);
        }
        Ok(self.passed.get() == now)
    }
}

impl Run<'_> {
    /// Replaces an object, unless Python must run as that dies. Machine code may have its address, so it is kept.
    #[inline]
    fn replace(&mut self, old: Option<Owned>, store: impl FnOnce(&Self) -> Native<()>) -> Native<u64> {
        let old = old.filter(|old| !old.is_exact_instance_of::<PyFloat>() && !old.is_exact_instance_of::<PyInt>());
        require(!old.as_ref().is_some_and(has_finalizer))?;
        self.kept.extend(old);
        store(self).map(|()| 1)
    }
}

helpers! {
    /// Keeps an item alive, in case its list lets go of it.
    fn keep(run, object: u64) {
        Ok(run.keep(object_at(object)))
    }

    fn attribute(run, member: &Member, object: u64) {
        let object = object_at(object);
        let found = match member.passes(run, &object, is_generic)? {
            true => generic_attribute(&object, &member.name.0),
            false => require(!object.is_instance_of::<PyModule>()).and_then(|()| plain_attribute(&object, &member.name.0))?,
        };
        found.or_decline().map(|found| run.keep(found))
    }

    /// Stores the scratch words in an attribute, as the next two do in a list.
    fn set_attribute(run, ty: &Type, member: &Member, object: u64) {
        let (object, name) = (object_at(object), &member.name.0);
        require(member.passes(run, &object, is_plainly_stored)?)?;
        let store = |run: &Run<'_>| object.setattr(name.cast_unchecked::<PyString>(), run.scratch_value(ty)?).or_decline();
        run.replace(generic_attribute(&object, name), store)
    }

    fn set_item(run, ty: &Type, list: u64, index: usize) {
        let list = object_at(list).cast_into_unchecked::<PyList>();
        run.replace(Some(list.get_item(index)?), |run| Ok(list.set_item(index, run.scratch_value(ty)?)?))
    }

    fn append(run, ty: &Type, list: u64) {
        object_at(list).cast_unchecked::<PyList>().append(run.scratch_value(ty)?)?;
        Ok(1)
    }

    /// The shape, the size or the length of an array that is left to the queue.
    fn measure(run, array: u64, name: u64) {
        let array = object_at(array);
        let found = match name {
            0 => array.len().map(|length| PyInt::new(array.py(), length).into_any()),
            _ => array.getattr(object_at(name).cast_unchecked::<PyString>()),
        };
        found.or_decline().map(|found| run.keep(found))
    }

    /// Passes if `is` may compare the objects' addresses.
    fn check_identities(_run, first: u64, second: u64) {
        require(checked::is_own_identity(&object_at(first))? && checked::is_own_identity(&object_at(second))?).map(|()| 1)
    }
}

/// The value of an `int`, or `i64::MIN` if it is too large.
pub unsafe extern "C" fn value_of_int(object: *mut ffi::PyObject) -> i64 {
    let mut overflow = 0;
    // SAFETY: machine code has checked the object's type.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object, &mut overflow) };
    if overflow == 0 { value } else { i64::MIN }
}
