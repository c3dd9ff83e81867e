//! Where Python keeps what machine code treats as a variable. Reading a home runs none of the program's code.

use std::rc::Rc;
use std::sync::OnceLock;

use ndfuse_core::Flags;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyTuple, PyType};

use super::frame::{Frame, cell_contents, set_cell};
use super::unboxing::is_host;
use super::unit::Unit;
use super::{Identity, Owned, py};
use crate::boundary::{Native, Stop};
use crate::crossing::checked::{code_of_function, has_own_attributes, parts_of_method};
use crate::unstable::unstable_api;
use crate::{caller, device};

unstable_api! {
    fn _PyType_Lookup(class: *mut ffi::PyTypeObject, name: *mut PyObject) -> *mut PyObject;
    fn PyFunction_GetGlobals(function: *mut PyObject) -> *mut PyObject;
    fn PyFunction_GetDefaults(function: *mut PyObject) -> *mut PyObject;
    fn PyFunction_GetKwDefaults(function: *mut PyObject) -> *mut PyObject;
    fn PyFunction_GetClosure(function: *mut PyObject) -> *mut PyObject;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Namespace {
    /// The globals of the frame.
    Own,
    Module(Identity),
}

impl Namespace {
    pub fn dictionary(&self, frame: &Frame) -> Owned {
        match self {
            Namespace::Own => frame.globals.clone(),
            // SAFETY: the object is a module, and the result is a borrowed reference.
            Namespace::Module(module) => unsafe {
                Bound::from_borrowed_ptr(py(), ffi::PyModule_GetDict(module.0.as_ptr()))
            },
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Default {
    /// Among those of the positional parameters, with 0 for the last.
    FromEnd(usize),
    Named(Identity),
}

/// A home inside another, such as an attribute's, is used only if machine code never stores to the outer one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Home {
    /// A slot of the frame.
    Fast(usize),
    /// A variable of a comprehension, which the frame's own code does not have.
    Hidden(usize),
    /// The cell in a slot of the frame.
    Cell(usize),
    Global(Namespace, Identity),
    /// It is empty while a global hides it.
    Builtin(Namespace, Identity),
    Attribute(Rc<Home>, Identity),
    /// The item of a dictionary under a text.
    Item(Rc<Home>, Identity),
    /// The instance of a bound method.
    Receiver(Rc<Home>),
    Default(Rc<Home>, Default),
    /// A cell of a function's closure.
    Closure(Rc<Home>, usize),
    /// The slot in which the frame has that same cell, or -1.
    SlotOfCell(Rc<Home>, usize),
    /// The bits of the floating-point exceptions that NumPy reports. It is empty if machine code could not do as NumPy
    /// does: when underflow is reported, or when the device is not `cpu`.
    Watched,
}

impl Home {
    /// Whether machine code takes its value, a small integer, for a constant.
    pub fn is_setting(&self) -> bool {
        matches!(self, Home::SlotOfCell(..) | Home::Watched)
    }

    pub fn read(&self, frame: &Frame, unit: &Unit) -> Native<Option<Owned>> {
        let inner = |home: &Home, part: &dyn Fn(Owned) -> Option<Owned>| Ok(home.read(frame, unit)?.and_then(part));
        match self {
            &Home::Fast(slot) => Ok(frame.get(slot)),
            &Home::Hidden(at) => Ok(frame.hidden.borrow().get(&at).cloned()),
            &Home::Cell(slot) => Ok(frame.get(slot).and_then(|cell| cell_contents(&cell))),
            Home::Global(namespace, name) => Ok(entry(&namespace.dictionary(frame), &name.0)),
            Home::Builtin(namespace, name) => Ok(match entry(&namespace.dictionary(frame), &name.0) {
                Some(_) => None,
                None => entry(&frame.builtins, &name.0),
            }),
            Home::Attribute(home, name) => {
                home.read(frame, unit)?.map_or(Ok(None), |object| plain_attribute(&object, &name.0))
            }
            Home::Item(home, key) => {
                inner(home, &|table| table.is_exact_instance_of::<PyDict>().then(|| entry(&table, &key.0))?)
            }
            Home::Receiver(home) => inner(home, &|method| parts_of_method(&method).map(|[_, instance]| instance)),
            Home::Default(home, which) => inner(home, &|callee| Function::of(&callee)?.default(which)),
            Home::Closure(home, at) => inner(home, &|callee| cell_contents(&Function::of(&callee)?.cell(*at)?)),
            Home::SlotOfCell(home, at) => inner(home, &|callee| {
                let cell = Function::of(&callee)?.cell(*at)?;
                let slots = unit
                    .names
                    .iter()
                    .filter_map(|name| if let Home::Cell(slot) = name.home { Some(slot) } else { None });
                let slot = slots.into_iter().find(|&slot| frame.get(slot).is_some_and(|own| own.is(&cell)));
                Some(PyInt::new(py(), slot.map_or(-1, |slot| slot as i64)).into_any())
            }),
            Home::Watched => {
                let watched = caller::watched_exceptions(py())?;
                let is_usual = !(watched & Flags::UNDERFLOW).any() && is_host(device::current()?);
                Ok(is_usual.then(|| PyInt::new(py(), watched.bits()).into_any()))
            }
        }
    }

    pub fn write(&self, frame: &Frame, value: Owned) -> Native<()> {
        match self {
            &Home::Fast(slot) => frame.set(slot, Some(value)),
            &Home::Hidden(at) => {
                let old = frame.hidden.borrow_mut().insert(at, value);
                drop(old);
            }
            &Home::Cell(slot) => set_cell(&frame.get(slot).ok_or(Stop::Declined)?, &value)?,
            Home::Global(namespace, name) => namespace.dictionary(frame).set_item(&name.0, value)?,
            _ => return Err(Stop::Declined),
        }
        Ok(())
    }
}

#[inline]
pub fn entry(dictionary: &Owned, name: &Owned) -> Option<Owned> {
    // SAFETY: both are alive, and the result is a borrowed reference or null, with no error set.
    unsafe { Bound::from_borrowed_ptr_or_opt(py(), ffi::PyDict_GetItem(dictionary.as_ptr(), name.as_ptr())) }
}

/// A Python function, perhaps as a bound method.
pub struct Function {
    pub function: Owned,
    pub receiver: Option<Owned>,
    pub code: Owned,
}

impl Function {
    #[inline]
    pub fn of(callee: &Owned) -> Option<Function> {
        let (function, receiver) =
            parts_of_method(callee).map_or((callee.clone(), None), |[inner, of]| (inner, Some(of)));
        Some(Function { code: code_of_function(&function)?, function, receiver })
    }

    fn part(&self, getter: unsafe extern "C" fn(*mut PyObject) -> *mut PyObject) -> Option<Owned> {
        // SAFETY: the object is a function, and each getter gives a borrowed reference or null.
        unsafe { Bound::from_borrowed_ptr_or_opt(py(), getter(self.function.as_ptr())) }
    }

    pub fn globals(&self) -> Owned {
        self.part(PyFunction_GetGlobals).expect("a function has globals")
    }

    pub fn cell(&self, at: usize) -> Option<Owned> {
        self.part(PyFunction_GetClosure)?.cast_into::<PyTuple>().ok()?.get_item(at).ok()
    }

    pub fn default(&self, which: &Default) -> Option<Owned> {
        match which {
            Default::FromEnd(from_end) => {
                let defaults = self.part(PyFunction_GetDefaults)?.cast_into::<PyTuple>().ok()?;
                defaults.get_item(defaults.len().checked_sub(from_end + 1)?).ok()
            }
            Default::Named(name) => entry(&self.part(PyFunction_GetKwDefaults)?, &name.0),
        }
    }
}

fn slot(class: *mut ffi::PyTypeObject, number: i32) -> usize {
    // SAFETY: the class is alive, and every type answers for its slots.
    unsafe { ffi::PyType_GetSlot(class, number) }.addr()
}

fn class_member(class: *mut ffi::PyTypeObject, name: &Owned) -> Option<Owned> {
    // SAFETY: the class is alive, the name is a string, and the result is a borrowed reference or null.
    unsafe { Bound::from_borrowed_ptr_or_opt(py(), _PyType_Lookup(class, name.as_ptr())) }
}

/// Whether a class's member of this name keeps a value in the instance and runs no code, as `__slots__` make them.
fn is_slot(member: &Owned) -> bool {
    member.get_type_ptr() == &raw mut ffi::PyMemberDescr_Type
}

/// Whether loading a class's member runs none of the program's code.
fn is_plain(member: &Owned) -> bool {
    slot(member.get_type_ptr(), ffi::Py_tp_descr_get) == 0 || code_of_function(member).is_some()
}

/// Whether it is a field of a named tuple.
fn is_field(member: &Owned) -> bool {
    static CLASS: OnceLock<usize> = OnceLock::new();
    let find = || py().import("_collections")?.getattr("_tuplegetter");
    let class = CLASS.get().copied().unwrap_or_else(|| {
        let found = find().map_or(0, |class| class.into_ptr().addr());
        *CLASS.get_or_init(|| found)
    });
    member.get_type_ptr().addr() == class
}

fn has_generic_lookup(object: &Owned) -> Native<bool> {
    let is_generic =
        slot(object.get_type_ptr(), ffi::Py_tp_getattro) == (ffi::PyObject_GenericGetAttr as *const ()).addr();
    Ok(is_generic && has_own_attributes(object, false)?)
}

/// Whether [`generic_attribute`] finds this attribute of any instance of the object's class as Python would, and runs
/// none of the program's code.
pub fn is_generic(object: &Owned, name: &Owned) -> Native<bool> {
    let is_data = |member: Owned| is_plain(&member) || is_slot(&member) || is_field(&member);
    Ok(class_member(object.get_type_ptr(), name).is_none_or(is_data) && has_generic_lookup(object)?)
}

#[inline]
pub fn generic_attribute(object: &Owned, name: &Owned) -> Option<Owned> {
    // SAFETY: both are alive, and the result is a new reference, or null with an error set.
    unsafe { Bound::from_owned_ptr_or_err(py(), ffi::PyObject_GenericGetAttr(object.as_ptr(), name.as_ptr())) }.ok()
}

/// An attribute that Python would find without running a property or `__getattr__`.
pub fn plain_attribute(object: &Owned, name: &Owned) -> Native<Option<Owned>> {
    if is_generic(object, name)? {
        return Ok(generic_attribute(object, name));
    }
    let member = class_member(object.get_type_ptr(), name);
    if object.is_exact_instance_of::<PyType>() && has_own_attributes(object, false)? {
        return Ok(class_member(object.as_ptr().cast(), name).filter(|own| is_plain(own) && member.is_none()));
    }
    // A cached property gives way to the instance's own entry.
    if !has_generic_lookup(object)?
        || member.is_none_or(|member| slot(member.get_type_ptr(), ffi::Py_tp_descr_set) != 0)
    {
        return Ok(None);
    }
    // SAFETY: the object is alive, and the result is a new reference, or null with an error set.
    let own = unsafe {
        Bound::from_owned_ptr_or_err(py(), ffi::PyObject_GenericGetDict(object.as_ptr(), std::ptr::null_mut()))
    };
    Ok(own.ok().filter(|own| own.is_exact_instance_of::<PyDict>()).and_then(|own| entry(&own, name)))
}

/// Whether Python would store the attribute without running a property or `__setattr__`, and could load it so.
pub fn is_plainly_stored(object: &Owned, name: &Owned) -> Native<bool> {
    let class = object.get_type_ptr();
    let is_data =
        |member: Owned| is_slot(&member) || is_plain(&member) && slot(member.get_type_ptr(), ffi::Py_tp_descr_set) == 0;
    Ok(slot(class, ffi::Py_tp_setattro) == (ffi::PyObject_GenericSetAttr as *const ()).addr()
        && class_member(class, name).is_none_or(is_data)
        && has_own_attributes(object, true)?)
}
