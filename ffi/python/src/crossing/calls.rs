//! Calls that the program makes of other code, and returns from calls that other code makes of the program.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::convert::{Outward, export_result, inward};
use super::cpython::{Frame, call_giving, call_with, code_of_function, parts_of_method};
use super::guard::{Site, apparent};
use super::held::finish_held_work;
use super::kinds::{Callee, Kind, Mode, callee_of, kind_of, mode_of_frame};
use super::{adopts_all, ask};
use crate::arguments::Call;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, enter_for_object};
use crate::function::{HAVE_VECTORCALL, Vectorcall, unpack_vectorcall};
use crate::object::{Header, Held, destroy, instantiate, reference_count};
use crate::{Object, device};

thread_local! {
    /// The frame that made this thread's innermost crossing, and the mode of that. Compiled code has no frame, so
    /// without this a callback would take the program for its caller.
    static CROSSING: Cell<(usize, Mode)> = const { Cell::new((0, Mode::Direct)) };
}

/// A function, for the length of one call. It adds no Python frame, so the function sees the program as its caller.
#[repr(C)]
struct Crossed {
    header: Header,
    vectorcall: Vectorcall,
    function: Held,
    /// The first argument, if the function is a temporary object's method. The call takes it.
    temporary: Cell<Option<Held>>,
    guard: Held,
    mode: Mode,
}

static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

/// What the program calls, once, in place of `function`.
pub fn callee<'py>(site: Site<'_, 'py>, function: &Object<'py>) -> Native<Object<'py>> {
    stand_in(site, function, true)
}

#[inline]
fn stand_in<'py>(site: Site<'_, 'py>, function: &Object<'py>, is_called_once: bool) -> Native<Object<'py>> {
    let mode = match callee_of(function)? {
        Callee::Replaced(ours) => {
            site.stay_armed();
            return Ok(ours);
        }
        Callee::Crosses(mode) => mode,
    };
    // Python words the error for what cannot be called.
    if mode == Mode::Direct || !function.is_callable() {
        site.meet(Kind::Scalar);
        return Ok(function.clone());
    }
    // A library may count references to warn that `table[key].fill(0)` changes only a copy. A temporary has at most
    // three here: a proxy's, the bound method's and this one.
    let (py, parts) = (function.py(), parts_of_method(function).filter(|_| is_called_once && mode == Mode::Library));
    let (function, temporary) = match parts {
        Some([inner, instance]) if reference_count(&instance) <= 3 && code_of_function(&inner).is_some() => {
            (Held::new(&inner), Cell::new(Some(Held::new(&instance))))
        }
        _ => (Held::new(function), Cell::new(None)),
    };
    let crossed = Crossed { header: Header::blank(), vectorcall, function, temporary, guard: Held::new(site.0), mode };
    // SAFETY: the class was made for `Crossed`.
    unsafe { instantiate(py, CLASS.get().or_decline()?, crossed) }
}

/// Runs code that has no crossings.
#[inline]
pub fn outside<T>(py: Python<'_>, mode: Mode, work: impl FnOnce() -> Native<T>) -> Native<T> {
    finish_held_work(py)?;
    let outer = CROSSING.replace((Frame::innermost(py).map_or(0, |frame| frame.address()), mode));
    let result = work();
    CROSSING.set(outer);
    result
}

/// Runs `work` on the objects as code of this mode must get them, and gives its result as the program must.
pub fn cross<'py>(
    py: Python<'py>,
    mode: Mode,
    objects: &[Object<'py>],
    work: impl FnOnce(&[Object<'py>]) -> Native<Object<'py>>,
) -> Native<Object<'py>> {
    let adopts = adopts_all() || mode == Mode::Library;
    if !mode.gets_numpys_arrays() {
        let result = outside(py, mode, || work(objects))?;
        return if adopts { inward(result, true) } else { Ok(result) };
    }
    device::release_inputs(py)?;
    let mut outward = Outward::new(mode == Mode::Library);
    let converted: Native<SmallVec<[_; 6]>> = objects.iter().map(|object| outward.convert(object)).collect();
    let result = converted.and_then(|converted| outside(py, mode, || work(&converted)));
    let ended = outward.end();
    inward(result.and_then(|result| ended.map(|()| result))?, adopts)
}

/// How the standard library must be called with this argument.
fn mode_beside(argument: &Object<'_>) -> Native<Mode> {
    Ok(match kind_of(argument)? {
        Kind::Function | Kind::Namespace if argument.is_callable() => match callee_of(argument)? {
            Callee::Crosses(Mode::Library) => Mode::Library,
            _ => Mode::Standard,
        },
        Kind::Foreign => Mode::Library,
        _ => Mode::Standard,
    })
}

impl Crossed {
    fn call<'py>(&self, all: &[Object<'py>], call: Call<'_, 'py>) -> Native<Object<'py>> {
        let py = call.py;
        let (site, function, mut mode) = (Site(self.guard.get(py)), self.function.get(py), self.mode);
        let run = |all: &[Object<'py>]| match self.temporary.take().map(|temporary| temporary.get(py).clone()) {
            Some(temporary) => call_giving(function, temporary, all, call),
            None => call_with(function, all, call),
        };
        let mut strongest = Kind::Scalar;
        if matches!(mode, Mode::Own | Mode::Container | Mode::HigherOrder | Mode::Standard) {
            for argument in all {
                let kind = kind_of(argument)?;
                strongest = if kind as u8 > strongest as u8 { kind } else { strongest };
                if mode == Mode::Standard {
                    mode = mode_beside(argument)?;
                }
            }
        }
        match mode {
            Mode::Own | Mode::Container => {
                site.meet(strongest);
                if strongest.is_harmless() { run(all) } else { outside(py, mode, || run(all)) }
            }
            Mode::HigherOrder => {
                site.meet(strongest);
                let all = with_callees(site, all, call)?;
                if strongest.is_harmless() { run(&all) } else { outside(py, mode, || run(&all)) }
            }
            Mode::Standard => {
                site.meet(strongest);
                cross(py, mode, all, run)
            }
            Mode::Type => {
                site.meet(Kind::Scalar);
                apparent(&run(all)?)
            }
            Mode::Clock => {
                site.stay_armed();
                ask(intern!(py, "before_clock"), function)?;
                run(all)
            }
            _ => {
                site.stay_armed();
                cross(py, mode, all, run)
            }
        }
    }
}

/// The arguments of `map`, `sorted` or the like, with the function among them made to cross.
fn with_callees<'py>(
    site: Site<'_, 'py>,
    all: &[Object<'py>],
    call: Call<'_, 'py>,
) -> Native<SmallVec<[Object<'py>; 4]>> {
    let mut all: SmallVec<[_; 4]> = all.iter().cloned().collect();
    // `min(f, g)` compares its functions, and `map(f, items)` has something to iterate over.
    let is_first = matches!(&all[..call.positional.len()], [function, items, ..] if function.is_callable() && !items.is_callable());
    let key = call.keywords().position(|(name, _)| name.eq("key").unwrap_or(false));
    if let Some(at) = key.map(|at| at + call.positional.len()).or(is_first.then_some(0)) {
        all[at] = stand_in(site, &all[at], false)?;
    }
    Ok(all)
}

/// The mode of the code that the running function returns to.
fn mode_of_caller(py: Python<'_>) -> Native<Mode> {
    let Some(caller) = Frame::innermost(py).and_then(|frame| frame.caller()) else { return Ok(Mode::Standard) };
    match CROSSING.get() {
        (frame, mode) if frame == caller.address() => Ok(mode),
        _ => mode_of_frame(&caller),
    }
}

/// Whether the running function has no crossings, and a library has called it.
pub fn is_called_by_library(py: Python<'_>) -> Native<bool> {
    let Some(frame) = Frame::innermost(py).filter(|_| super::POLICY.get().is_some()) else { return Ok(false) };
    let is_library = |caller: Frame<'_>| mode_of_frame(&caller).map(|mode| mode == Mode::Library);
    Ok(mode_of_frame(&frame)? == Mode::Uncrossed && frame.caller().map_or(Ok(false), is_library)?)
}

/// A value that the running function returns or yields, as its caller must get it.
pub fn result<'py>(site: Site<'_, 'py>, value: &Object<'py>) -> Native<Object<'py>> {
    let mode = mode_of_caller(value.py())?;
    if mode.gets_numpys_arrays() {
        site.stay_armed();
        return export_result(value);
    }
    site.meet(if Array::of(value).is_some() { Kind::Ours } else { Kind::Scalar });
    if mode != Mode::Direct {
        finish_held_work(value.py())?;
    }
    Ok(value.clone())
}

unsafe extern "C" fn vectorcall(
    crossed: *mut PyObject,
    arguments: *const *mut PyObject,
    count: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Crossed` and the arguments of a vectorcall.
    unsafe {
        enter_for_object(|py| {
            let (all, call) = unpack_vectorcall(py, arguments, count, &names);
            (*crossed.cast::<Crossed>()).call(all, call)
        })
    }
}

/// Python names a function in the error for a repeated keyword.
unsafe extern "C" fn get_attribute(crossed: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython holds the GIL, and passes a `Crossed` and a string.
    unsafe {
        ffi::PyObject_GetAttr((*crossed.cast::<Crossed>()).function.get(Python::assume_attached()).as_ptr(), name)
    }
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Crossed` with no reference left.
    unsafe { destroy::<Crossed>(object) }
}

pub fn make_type(py: Python<'_>) -> PyResult<()> {
    let slots = vec![
        (ffi::Py_tp_call, super::cpython::PyVectorcall_Call as *mut c_void),
        (ffi::Py_tp_getattro, get_attribute as *mut c_void),
        (ffi::Py_tp_dealloc, deallocate as *mut c_void),
    ];
    let flags = HAVE_VECTORCALL | (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    let offsets = [(c"__vectorcalloffset__", std::mem::offset_of!(Crossed, vectorcall))];
    // SAFETY: a `Crossed` begins with a header, and each slot has its proper signature.
    let class = unsafe { crate::object::make_type::<Crossed>(py, c"ndfuse._native.Crossed", flags, &offsets, slots) }?;
    CLASS.get_or_init(|| class.unbind());
    Ok(())
}
