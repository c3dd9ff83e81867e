//! Machine code lets go of an object only when Python next runs. So an instruction that ends the life of one whose
//! death runs code is a step.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::homes::plain_attribute;
use super::interpret::Activation;
use super::turns::{Iter, Turns};
use super::unit::Op;
use super::{Owned, ask};
use crate::arguments::small_int;
use crate::boundary::Native;
use crate::object::reference_count;
use crate::operand::value;

#[inline]
pub fn has_finalizer(object: &Owned) -> bool {
    // SAFETY: the object's class is alive.
    !unsafe { ffi::PyType_GetSlot(object.get_type_ptr(), ffi::Py_tp_finalize) }.is_null()
}

fn has_mortal_iterator(iter: &Iter) -> bool {
    match iter {
        Iter::Foreign(iterator) => has_finalizer(iterator),
        Iter::Enumerate(_, inner) => has_mortal_iterator(inner),
        Iter::Zip(inner) => inner.iter().any(has_mortal_iterator),
        Iter::Counter(_) | Iter::Items { .. } => false,
    }
}

impl Activation {
    /// What the instruction is about to let go of.
    fn released_by(&self, op: &Op) -> Native<Option<Owned>> {
        Ok(match (op, &self.stack[..]) {
            (&Op::Store(name), _) => self.unit.names[name].home.read(&self.frame, &self.unit)?,
            (Op::Pop, [.., top]) => Some(top.clone()),
            (Op::SetAttribute(name), [.., object]) => plain_attribute(object, &name.0)?,
            (Op::SetItem, [.., list, key]) if list.is_exact_instance_of::<PyList>() => {
                small_int(key).and_then(|_| list.get_item(key).ok())
            }
            _ => None,
        })
    }

    /// Whether the program could notice when the instruction lets go of an object.
    pub fn is_release_noticed(&self, op: &Op) -> Native<bool> {
        let Some(object) = self.released_by(op)? else { return Ok(false) };
        if let Some(turns) = Turns::of(&object) {
            return Ok(has_mortal_iterator(&turns.iter.borrow()));
        }
        let is_dying = reference_count(&object) == 2 && value(&object).is_none();
        Ok(has_finalizer(&object) || is_dying && ask("is_death_noticed", (object,))?.is_truthy()?)
    }
}
