//! The callable that stands for one of NumPy's functions, ufuncs or array methods.

use std::ffi::c_void;
use std::sync::OnceLock;

use pyo3::exceptions::{PyAttributeError, PyValueError};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyNotImplemented, PyString, PyTuple, PyType};

use crate::Object;
use crate::arguments::{Call, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, argument, enter_for_object, unless_declined};
use crate::device;
use crate::fallback::{self, Role};
use crate::native::{Ufunc, UfuncMethod};
use crate::numpy::{numpy, with_our_loops};
use crate::object::{Header, Held, destroy, has_type, instantiate, make_type};

/// The stable ABI names this flag only from Python 3.12, but it has meant the same since 3.8.
pub const HAVE_VECTORCALL: u32 = 1 << 11;
/// A bit of a vectorcall's argument count that is not part of the count.
const ARGUMENTS_OFFSET: usize = 1 << (usize::BITS - 1);

pub type Routine = for<'a, 'py> fn(Call<'a, 'py>) -> Native<Object<'py>>;

#[derive(Clone, Copy)]
pub enum Implementation {
    Ufunc(Ufunc),
    UfuncMethod(Ufunc, UfuncMethod),
    Routine(Routine),
    /// A routine whose declined calls NumPy must compute with our loops.
    Formula(Routine),
    NumpyAlone,
}

pub type Vectorcall = unsafe extern "C" fn(*mut PyObject, *const *mut PyObject, usize, *mut PyObject) -> *mut PyObject;

#[repr(C)]
pub struct Function {
    header: Header,
    vectorcall: Vectorcall,
    /// NumPy's own, which takes the calls that the implementation declines.
    target: Held,
    implementation: Implementation,
    composition: OnceLock<Composition>,
    role: Role,
}

/// A Python function that gets the calls that the implementation declines, and may return `NotImplemented`.
struct Composition {
    function: Held,
    /// NumPy is the faster while every array is on `cpu` and has fewer elements than this.
    numpy_below: Option<usize>,
    /// Those calls count as a library's, and not as fallbacks.
    is_library: bool,
}

struct Classes {
    function: Py<PyAny>,
    /// The same, but binding to an instance as a Python function does.
    method: Py<PyAny>,
}

static CLASSES: OnceLock<Classes> = OnceLock::new();

fn classes() -> &'static Classes {
    CLASSES.get().expect("the types are made with the module")
}

impl Function {
    #[inline]
    pub fn of<'a>(object: &'a Object<'_>) -> Option<&'a Function> {
        // SAFETY: the instances of this class are `Function`s.
        has_type(object, &classes().function).then(|| unsafe { &*object.as_ptr().cast() })
    }

    pub fn function<'py>(target: &Object<'py>, implementation: Implementation, role: Role) -> Native<Object<'py>> {
        Function::make(&classes().function, target, implementation, role)
    }

    pub fn method<'py>(target: &Object<'py>, implementation: Implementation, role: Role) -> Native<Object<'py>> {
        Function::make(&classes().method, target, implementation, role)
    }

    fn make<'py>(
        class: &Py<PyAny>,
        to: &Object<'py>,
        implementation: Implementation,
        role: Role,
    ) -> Native<Object<'py>> {
        let (target, composition) = (Held::new(to), OnceLock::new());
        let function = Function { header: Header::blank(), vectorcall, target, implementation, composition, role };
        // SAFETY: both classes were made for `Function`.
        unsafe { instantiate(to.py(), class, function) }
    }

    pub fn target<'py>(&self, py: Python<'py>) -> &Object<'py> {
        self.target.get(py)
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// What implements this ufunc's method of that name.
    pub fn method_implementation(&self, name: &str) -> Implementation {
        match (self.implementation, UfuncMethod::named(name)) {
            (Implementation::Ufunc(ufunc), Some(method)) => Implementation::UfuncMethod(ufunc, method),
            _ => Implementation::NumpyAlone,
        }
    }

    #[inline]
    pub fn call_natively<'py>(&self, call: Call<'_, 'py>) -> Native<Object<'py>> {
        let result = match self.implementation {
            Implementation::Ufunc(ufunc) => ufunc.call(self.target(call.py), call),
            Implementation::UfuncMethod(ufunc, method) => method.call(ufunc, call),
            Implementation::Routine(routine) | Implementation::Formula(routine) => routine(call),
            Implementation::NumpyAlone => Err(Stop::Declined),
        };
        match (result, self.composition.get()) {
            (Err(Stop::Declined), Some(composition)) => composition.call(self.target(call.py), call),
            (result, _) => result,
        }
    }

    #[inline]
    pub fn call<'py>(&self, call: Call<'_, 'py>) -> Native<Object<'py>> {
        unless_declined(self.call_natively(call), || self.call_declined(call))
    }

    /// Whether other calls of it may use the functions of `cpu`, with which NumPy's answer must then agree.
    fn has_own_arithmetic(&self) -> bool {
        matches!(
            self.implementation,
            Implementation::Ufunc(_) | Implementation::UfuncMethod(..) | Implementation::Formula(_)
        ) || self.composition.get().is_some() && self.role == Role::Computes
    }

    /// Native routines decline a `device=` string, and NumPy knows only one, so the call is made again without it.
    fn call_declined<'py>(&self, call: Call<'_, 'py>) -> Native<Object<'py>> {
        let names_device = |(name, value): (Object<'_>, &Object<'_>)| {
            value.is_instance_of::<PyString>() && name.eq("device").unwrap_or(false)
        };
        let Some(at) = call.keywords().position(names_device) else {
            let in_numpy = || fallback::call(self.target(call.py), self.role, call);
            return if self.has_own_arithmetic() { with_our_loops(in_numpy) } else { in_numpy() };
        };
        let mut values = call.values.to_vec();
        let name = std::mem::replace(&mut values[at], call.py.None().into_bound(call.py));
        device::make_on(&name, || self.call(Call { values: &values, ..call }))
    }
}

impl Composition {
    fn call<'py>(&self, target: &Object<'py>, call: Call<'_, 'py>) -> Native<Object<'py>> {
        let mut views = call.positional.iter().filter_map(Array::of).map(|array| array.view());
        if self.numpy_below.is_some_and(|size| views.all(|view| view.size() < size && view.runtime().device() == "cpu"))
        {
            return if self.is_library { fallback::call(target, Role::Library, call) } else { Err(Stop::Declined) };
        }
        crate::held::finish_held_work_for(call.py, call.positional.iter().chain(call.values))?;
        let keywords = call.names.map(|_| PyDict::new(call.py));
        for ((name, value), keywords) in call.keywords().zip(keywords.iter().cycle()) {
            keywords.set_item(name, value)?;
        }
        let result = self.function.get(call.py).call(PyTuple::new(call.py, call.positional)?, keywords.as_ref())?;
        if result.is_exact_instance_of::<PyNotImplemented>() { Err(Stop::Declined) } else { Ok(result) }
    }
}

unsafe extern "C" fn vectorcall(
    function: *mut PyObject,
    arguments: *const *mut PyObject,
    count: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Function` and the arguments of a vectorcall.
    unsafe {
        enter_for_object(|py| (*function.cast::<Function>()).call(unpack_vectorcall(py, arguments, count, &names).1))
    }
}

/// The arguments of a vectorcall, all in a row and as a call.
///
/// # Safety
/// There must be `count` live objects, and one more for each item of `names`, which is a tuple or null.
#[inline(always)]
pub unsafe fn unpack_vectorcall<'a, 'py>(
    py: Python<'py>,
    arguments: *const *mut PyObject,
    count: usize,
    names: &'a *mut PyObject,
) -> (&'a [Object<'py>], Call<'a, 'py>) {
    // SAFETY: the caller vouches for the objects. `Bound` is a transparent wrapper of an object pointer.
    unsafe {
        let names = (!names.is_null()).then(|| argument(names).cast_unchecked::<PyTuple>());
        let count = count & !ARGUMENTS_OFFSET;
        let total = count + names.map_or(0, |names| names.len());
        let all = if total == 0 { &[] } else { std::slice::from_raw_parts(arguments.cast::<Object>(), total) };
        let (positional, values) = all.split_at(count);
        (all, Call { py, positional, values, names })
    }
}

unsafe extern "C" fn call(
    function: *mut PyObject,
    positional: *mut PyObject,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Function`, a tuple, and a dictionary or null.
    unsafe {
        enter_for_object(|_| {
            let keywords = (!keywords.is_null()).then(|| argument(&keywords).cast_unchecked::<PyDict>());
            let function = &*function.cast::<Function>();
            Call::unpack(argument(&positional).cast_unchecked(), keywords, |call| function.call(call))
        })
    }
}

/// Whatever a function lacks it takes from NumPy's, so that `help` and `inspect` see that one.
unsafe extern "C" fn get_attribute(object: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Function` and a string.
    unsafe {
        enter_for_object(|py| {
            let function = &*object.cast::<Function>();
            let (target, key) = (function.target(py), argument(&name));
            let key = key.cast::<PyString>().or_decline()?;
            let is_ufunc = has_type(target, &numpy().ufunc);
            match text(key.as_any())? {
                "__wrapped__" => Ok(target.clone()),
                "__doc__" | "__module__" => Ok(target.getattr(key)?),
                // This makes `isinstance(ndfuse.add, ndfuse.ufunc)` true.
                "__class__" if is_ufunc => Ok(target.get_type().into_any()),
                method @ ("reduce" | "accumulate" | "reduceat" | "outer" | "at") if is_ufunc => {
                    Function::function(&target.getattr(key)?, function.method_implementation(method), Role::Computes)
                }
                _ => match Bound::from_owned_ptr_or_err(py, ffi::PyObject_GenericGetAttr(object, name)) {
                    Err(error) if error.is_instance_of::<PyAttributeError>(py) => Ok(target.getattr(key)?),
                    found => Ok(found?),
                },
            }
        })
    }
}

unsafe extern "C" fn represent(object: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Function`.
    unsafe { enter_for_object(|py| Ok((*object.cast::<Function>()).target(py).repr()?.into_any())) }
}

unsafe extern "C" fn bind(method: *mut PyObject, instance: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    static BOUND_METHOD: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    // SAFETY: CPython holds the GIL, and passes a live method, and an instance or null.
    unsafe {
        enter_for_object(|py| {
            if instance.is_null() || argument(&instance).is_none() {
                return Ok(argument(&method).clone());
            }
            Ok(BOUND_METHOD.import(py, "types", "MethodType")?.call1((argument(&method), argument(&instance)))?)
        })
    }
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Function` with no reference left.
    unsafe { destroy::<Function>(object) }
}

fn parse_role(role: &str) -> PyResult<Role> {
    match role {
        "computes" => Ok(Role::Computes),
        "converts" => Ok(Role::Converts),
        "library" => Ok(Role::Library),
        "shuffles" => Ok(Role::Shuffles),
        _ => Err(PyValueError::new_err(format!("unknown role '{role}'"))),
    }
}

/// A function that runs NumPy's `target` on ndfuse's arrays.
#[pyfunction]
fn fallback_function<'py>(target: &Object<'py>, role: &str) -> PyResult<Object<'py>> {
    Ok(Function::function(target, Implementation::NumpyAlone, parse_role(role)?)?)
}

/// A method that runs NumPy's `target` on ndfuse's arrays.
#[pyfunction]
fn fallback_method<'py>(target: &Object<'py>, role: &str) -> PyResult<Object<'py>> {
    Ok(Function::method(target, Implementation::NumpyAlone, parse_role(role)?)?)
}

/// Has a Python function take the calls that this function or method would leave to NumPy.
#[pyfunction]
#[pyo3(signature = (function, composition, numpy_below=None, *, is_library=false))]
fn compose(
    function: &Object<'_>,
    composition: &Object<'_>,
    numpy_below: Option<usize>,
    is_library: bool,
) -> PyResult<()> {
    let composition = Composition { function: Held::new(composition), numpy_below, is_library };
    let is_ours = has_type(function, &classes().function) || has_type(function, &classes().method);
    // SAFETY: the instances of both classes are `Function`s.
    let function = is_ours.then(|| unsafe { &*function.as_ptr().cast::<Function>() });
    let composed = function.is_some_and(|function| function.composition.set(composition).is_ok());
    if composed { Ok(()) } else { Err(PyValueError::new_err("only ndfuse's functions are composed, and only once")) }
}

pub fn add_types(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let slots = vec![
        (ffi::Py_tp_call, call as *mut c_void),
        (ffi::Py_tp_getattro, get_attribute as *mut c_void),
        (ffi::Py_tp_repr, represent as *mut c_void),
        (ffi::Py_tp_dealloc, deallocate as *mut c_void),
    ];
    let method_slots = [&slots[..], &[(ffi::Py_tp_descr_get, bind as *mut c_void)]].concat();
    let flags = HAVE_VECTORCALL | ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION as u32;
    // With these, CPython calls a method without binding it first.
    let method_flags = flags | (ffi::Py_TPFLAGS_METHOD_DESCRIPTOR | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    let offsets = [(c"__vectorcalloffset__", std::mem::offset_of!(Function, vectorcall))];
    // SAFETY: a `Function` begins with a header, and each slot above has its proper signature.
    let (function, method) = unsafe {
        (
            make_type::<Function>(py, c"ndfuse._native.Function", flags, &offsets, slots)?,
            make_type::<Function>(py, c"ndfuse._native.Method", method_flags, &offsets, method_slots)?,
        )
    };
    module.add("Function", &function)?;
    CLASSES.get_or_init(|| Classes { function: function.unbind(), method: method.unbind() });
    module.add_function(wrap_pyfunction!(compose, module)?)?;
    module.add_function(wrap_pyfunction!(fallback_function, module)?)?;
    module.add_function(wrap_pyfunction!(fallback_method, module)?)
}
