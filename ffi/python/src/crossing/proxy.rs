//! The receiver of a subscript, an attribute or a method call, for the length of that one use.
//!
//! The rewritten code keeps Python's own syntax, as in `guard.target(table)[key] = x`. A receiver that needs no
//! crossing stands for itself.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::calls::{callee, cross};
use super::convert::adopt_for_use;
use super::guard::Site;
use super::held::finish_held_work;
use super::kinds::{Callee, Kind, Mode, callee_of, kind_of};
use super::operators::operate;
use crate::Object;
use crate::arguments::text;
use crate::array::names_elements;
use crate::boundary::{Native, OrDecline, argument, enter, enter_for_object};
use crate::object::{Header, Held, destroy, instantiate};

/// What an array's header alone tells.
const DESCRIPTIONS: [&str; 7] = ["shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes"];
/// The attributes and methods of a library's large array that run as ours. The rest may concern that very object.
const COMPUTATIONS: [&str; 34] = [
    "T",
    "mT",
    "real",
    "imag",
    "all",
    "any",
    "argmax",
    "argmin",
    "astype",
    "clip",
    "conj",
    "conjugate",
    "copy",
    "cumprod",
    "cumsum",
    "dot",
    "fill",
    "flatten",
    "max",
    "mean",
    "min",
    "nonzero",
    "prod",
    "ravel",
    "repeat",
    "reshape",
    "round",
    "squeeze",
    "std",
    "sum",
    "swapaxes",
    "take",
    "transpose",
    "var",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Load,
    /// An assignment or `del`.
    Store,
    /// The attribute is called.
    Call,
    /// An augmented assignment with this operator, which the rewrite has turned into `+=`.
    Update(u8),
}

#[repr(C)]
struct Proxy {
    header: Header,
    object: Held,
    guard: Held,
    kind: Kind,
    purpose: Purpose,
}

static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

#[inline]
pub fn receiver<'py>(site: Site<'_, 'py>, object: &Object<'py>, purpose: Purpose) -> Native<Object<'py>> {
    let kind = kind_of(object)?;
    site.meet(kind);
    let stands_for_itself = match purpose {
        Purpose::Load => kind.is_harmless() || kind == Kind::Container,
        Purpose::Store => kind.is_harmless() && kind != Kind::Namespace || kind == Kind::Container,
        Purpose::Call => matches!(kind, Kind::Ours | Kind::StandIn),
        Purpose::Update(_) => false,
    };
    if stands_for_itself { Ok(object.clone()) } else { make(site, object, kind, purpose) }
}

fn make<'py>(site: Site<'_, 'py>, object: &Object<'py>, kind: Kind, purpose: Purpose) -> Native<Object<'py>> {
    let proxy = Proxy { header: Header::blank(), object: Held::new(object), guard: Held::new(site.0), kind, purpose };
    // SAFETY: the class was made for `Proxy`.
    unsafe { instantiate(object.py(), CLASS.get().or_decline()?, proxy) }
}

impl Proxy {
    /// Runs `work` on the receiver and on these objects, which cross if the receiver is not the program's.
    fn reach<'py>(
        &self,
        py: Python<'py>,
        objects: &[Object<'py>],
        work: impl FnOnce(&Object<'py>, &[Object<'py>]) -> Native<Object<'py>>,
    ) -> Native<Object<'py>> {
        let object = self.object.get(py);
        let mode = match self.kind {
            Kind::Namespace if !objects.is_empty() => match callee_of(object)? {
                Callee::Crosses(mode) if mode.gets_numpys_arrays() => mode,
                _ => Mode::Direct,
            },
            kind if kind.is_harmless() || kind == Kind::Container => Mode::Direct,
            kind => kind.mode(),
        };
        if mode == Mode::Direct {
            work(object, objects)
        } else {
            cross(py, mode, objects, |objects| work(object, objects))
        }
    }

    /// What was loaded, in the form that the purpose needs.
    fn loaded<'py>(&self, value: Object<'py>) -> Native<Object<'py>> {
        let site = Site(self.guard.get(value.py()));
        match self.purpose {
            Purpose::Call => callee(site, &value),
            Purpose::Update(_) => make(site, &value, Kind::Scalar, self.purpose),
            _ => Ok(value),
        }
    }

    fn get_attribute<'py>(&self, name: &Bound<'py, PyString>) -> Native<Object<'py>> {
        let (py, object) = (name.py(), self.object.get(name.py()));
        if self.kind == Kind::NumpyArray {
            let word = text(name.as_any())?;
            if DESCRIPTIONS.contains(&word) {
                return self.loaded(object.getattr(name)?);
            }
            if COMPUTATIONS.contains(&word)
                && let Some(ours) = adopt_for_use(object, false)?
            {
                return self.loaded(ours.getattr(name)?);
            }
        }
        self.loaded(self.reach(py, &[], |object, _| Ok(object.getattr(name)?))?)
    }

    /// The receiver as ours, if it is a library's large array and the key names more than one element.
    fn adopted_for<'py>(&self, key: &Object<'py>) -> Native<Option<Object<'py>>> {
        if self.kind == Kind::NumpyArray && !names_elements(key) {
            adopt_for_use(self.object.get(key.py()), false)
        } else {
            Ok(None)
        }
    }

    fn get_item<'py>(&self, key: &Object<'py>) -> Native<Object<'py>> {
        if self.kind == Kind::NumpyArray && names_elements(key) {
            finish_held_work(key.py())?;
            return self.loaded(self.object.get(key.py()).get_item(key)?);
        }
        self.loaded(match self.adopted_for(key)? {
            Some(ours) => ours.get_item(key)?,
            None => self.reach(key.py(), std::slice::from_ref(key), |object, key| Ok(object.get_item(&key[0])?))?,
        })
    }

    /// Sets, or with one object deletes, an item or an attribute.
    fn store<'py>(&self, objects: &[Object<'py>], is_item: bool) -> Native<c_int> {
        let py = objects[0].py();
        let store = |object: &Object<'py>, objects: &[Object<'py>]| {
            let (object, key) = (object.as_ptr(), objects[0].as_ptr());
            // SAFETY: these are live objects, and a null value deletes an attribute.
            let status = unsafe {
                match objects.get(1).map(Bound::as_ptr) {
                    Some(value) if is_item => ffi::PyObject_SetItem(object, key, value),
                    None if is_item => ffi::PyObject_DelItem(object, key),
                    value => ffi::PyObject_SetAttr(object, key, value.unwrap_or_default()),
                }
            };
            if status < 0 { Err(PyErr::fetch(py).into()) } else { Ok(py.None().into_bound(py)) }
        };
        match if is_item { self.adopted_for(&objects[0])? } else { None } {
            Some(ours) => store(&ours, objects),
            None => self.reach(py, objects, store),
        }
        .map(|_| 0)
    }
}

unsafe extern "C" fn get_attribute(proxy: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Proxy` and a string.
    unsafe { enter_for_object(|_| (*proxy.cast::<Proxy>()).get_attribute(argument(&name).cast_unchecked())) }
}

unsafe extern "C" fn get_item(proxy: *mut PyObject, key: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Proxy` and a live object.
    unsafe { enter_for_object(|_| (*proxy.cast::<Proxy>()).get_item(argument(&key))) }
}

unsafe extern "C" fn store<const IS_ITEM: bool>(
    proxy: *mut PyObject,
    key: *mut PyObject,
    value: *mut PyObject,
) -> c_int {
    // SAFETY: CPython holds the GIL, and passes a `Proxy` and live objects, except that `value` is null for `del`.
    // `Bound` is a transparent wrapper of an object pointer.
    unsafe {
        let objects = [key, value];
        let objects =
            std::slice::from_raw_parts(objects.as_ptr().cast::<Object>(), if value.is_null() { 1 } else { 2 });
        enter(-1, |_| (*proxy.cast::<Proxy>()).store(objects, IS_ITEM))
    }
}

unsafe extern "C" fn update(proxy: *mut PyObject, value: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and calls an in-place slot of the left operand alone, which is a `Proxy`.
    unsafe {
        enter_for_object(|py| {
            let Proxy { object, guard, purpose: Purpose::Update(operator), .. } = &*proxy.cast::<Proxy>() else {
                return Ok(py.NotImplemented().into_bound(py));
            };
            operate(Site(guard.get(py)), *operator, &[object.get(py).clone(), argument(&value).clone()])
        })
    }
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Proxy` with no reference left.
    unsafe { destroy::<Proxy>(object) }
}

pub fn make_type(py: Python<'_>) -> PyResult<()> {
    let slots = vec![
        (ffi::Py_tp_getattro, get_attribute as *mut c_void),
        (ffi::Py_tp_setattro, store::<false> as *mut c_void),
        (ffi::Py_mp_subscript, get_item as *mut c_void),
        (ffi::Py_mp_ass_subscript, store::<true> as *mut c_void),
        (ffi::Py_nb_inplace_add, update as *mut c_void),
        (ffi::Py_tp_dealloc, deallocate as *mut c_void),
    ];
    let flags = (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    // SAFETY: a `Proxy` begins with a header, and each slot has its proper signature.
    let class = unsafe { crate::object::make_type::<Proxy>(py, c"ndfuse._native.Proxy", flags, &[], slots) }?;
    CLASS.get_or_init(|| class.unbind());
    Ok(())
}
