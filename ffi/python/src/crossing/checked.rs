//! Python's operations with their crossings, as an armed statement makes them, for the loop compiler's interpreter.

use std::sync::OnceLock;

use pyo3::prelude::*;

use super::guard::{self, Site};
use super::kinds::{Callee, Kind, Mode, callee_of, kind_of};
use super::proxy::{Purpose, receiver};
use super::{calls, operators};
use crate::Object;
use crate::boundary::Native;

pub use super::cpython::{code_of_function, owner_of_builtin, parts_of_method, untraced, vectorcall};
pub use super::operators::{COMPARISONS, IN, IN_PLACE, UNARY, apply};

fn site(py: Python<'_>) -> Native<Site<'_, '_>> {
    static GUARD: OnceLock<Py<PyAny>> = OnceLock::new();
    if GUARD.get().is_none() {
        let made = guard::new_guard(py, Vec::new())?;
        Site(&made).stay_armed();
        GUARD.get_or_init(|| made.unbind());
    }
    Ok(Site(GUARD.get().expect("it has just been set").bind(py)))
}

pub fn operate<'py>(py: Python<'py>, operator: u8, operands: &[Object<'py>]) -> Native<Object<'py>> {
    operators::operate(site(py)?, operator, operands)
}

/// What to call in place of the function.
pub fn callee<'py>(function: &Object<'py>) -> Native<Object<'py>> {
    calls::callee(site(function.py())?, function)
}

/// What to load an item or an attribute from, in place of the object.
pub fn owner<'py>(object: &Object<'py>) -> Native<Object<'py>> {
    receiver(site(object.py())?, object, Purpose::Load)
}

/// What to store an item or an attribute in, in place of the object.
pub fn target<'py>(object: &Object<'py>) -> Native<Object<'py>> {
    receiver(site(object.py())?, object, Purpose::Store)
}

/// Prepares for Python to test, unpack or iterate over the object.
pub fn used(object: &Object<'_>) -> Native<()> {
    guard::used(site(object.py())?, object).map(drop)
}

pub fn identity<'py>(object: &Object<'py>) -> Native<Object<'py>> {
    guard::identity(site(object.py())?, object)
}

/// Whether `is` takes the object for itself alone, and not for an array or a function that it stands for.
pub fn is_own_identity(object: &Object<'_>) -> Native<bool> {
    Ok(!matches!(kind_of(object)?, Kind::NumpyArray | Kind::StandIn))
}

/// The value as the running function's caller must get it.
pub fn result<'py>(value: &Object<'py>) -> Native<Object<'py>> {
    calls::result(site(value.py())?, value)
}

/// Whether the object's attributes need no crossing when they are loaded, or when they are stored.
pub fn has_own_attributes(object: &Object<'_>, stores: bool) -> Native<bool> {
    Ok(match kind_of(object)? {
        Kind::Program | Kind::Container => true,
        Kind::Namespace | Kind::StandIn => !stores,
        _ => false,
    })
}

/// What a callable is to the loop compiler.
pub enum Calling {
    /// It has crossings of its own, or looks at no array.
    Direct,
    /// It is NumPy's, or stands for NumPy's.
    Numpys,
    Other,
}

pub fn calling(function: &Object<'_>) -> Native<Calling> {
    if kind_of(function)? == Kind::StandIn {
        return Ok(Calling::Numpys);
    }
    Ok(match callee_of(function)? {
        Callee::Replaced(_) | Callee::Crosses(Mode::Numpy) => Calling::Numpys,
        Callee::Crosses(Mode::Direct) => Calling::Direct,
        Callee::Crosses(_) => Calling::Other,
    })
}
