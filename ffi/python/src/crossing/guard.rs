//! The guard of a rewritten statement. `y = f(x)` becomes:
//!
//! ```text
//! if guard.armed: y = guard.callee(f)(x)
//! else:           y = f(x)
//! ```
//!
//! A check costs as much as the statement, so a guard disarms once hundreds of its checks in a row have met nothing
//! foreign. One that has ever met something foreign stays armed. All are armed again at any sign that the program has
//! moved on: a statement runs for the first time, a new type appears, or work on held memory is queued.
//!
//! The body of a short loop or function is a region. Its guard chooses a copy of the body with no guards at all, and
//! disarms once each guard inside has run, and none has met anything foreign.

use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;

use super::held::{finish_held_work, has_held_work};
use super::kinds::{Kind, kind_of};
use super::proxy::{Purpose, receiver};
use super::{UnderGil, adopts_all, ask, calls, convert, operators, stands_for_numpy};
use crate::boundary::{Native, OrDecline, argument, enter_for_object};
use crate::object::{Header, Held, destroy, instantiate, make_type_with};
use crate::{Object, array, device};

/// A guard disarms at this many points.
const QUIET_POINTS: u32 = 1 << 13;
/// A check on one of our arrays earns one point, since it costs little beside the operation and its statement is the
/// likelier to meet a library later. Any other earns these.
const PLAIN_POINTS: u32 = 16;
/// Under a handler for any exception, a result from this size is allocated before the `try` ends.
const LARGE_RESULT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Counting,
    Disarmed,
    ArmedForGood,
}

#[repr(C)]
pub struct Guard {
    header: Header,
    /// `True` or `False`, which never die.
    armed: Cell<*mut PyObject>,
    state: Cell<State>,
    points: Cell<u32>,
    /// The epoch in which the points were earned.
    epoch: Cell<u32>,
    /// The guard of its region.
    region: OnceCell<Held>,
    /// How many guards inside its own region have never run.
    unvisited: Cell<usize>,
}

#[derive(Default)]
struct Arming {
    epoch: u32,
    disarmed: Vec<Held>,
}

static ARMING: UnderGil<Arming> = UnderGil::new(Arming { epoch: 0, disarmed: Vec::new() });
static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

/// A guard, as one of its methods has it.
#[derive(Clone, Copy)]
pub struct Site<'a, 'py>(pub &'a Object<'py>);

impl Site<'_, '_> {
    #[inline(always)]
    fn guard(&self) -> &Guard {
        // SAFETY: a site is made only of a guard.
        unsafe { &*self.0.as_ptr().cast() }
    }

    fn set_armed(self, armed: bool) {
        self.guard().armed.set(pyo3::types::PyBool::new(self.0.py(), armed).as_ptr());
    }

    /// Notes a check that has met an object of this kind.
    #[inline]
    pub fn meet(self, kind: Kind) {
        match kind {
            _ if self.guard().state.get() == State::ArmedForGood => {}
            Kind::Ours | Kind::StandIn => self.earn(1),
            _ if kind.is_outside() => self.stay_armed(),
            _ => self.earn(PLAIN_POINTS),
        }
    }

    #[inline]
    pub fn stay_armed(self) {
        if self.guard().state.replace(State::ArmedForGood) != State::ArmedForGood {
            arm_all(self.0.py());
            self.set_armed(true);
            self.guard().region.get().inspect(|region| Site(region.get(self.0.py())).stay_armed());
        }
    }

    fn earn(self, points: u32) {
        let (guard, py) = (self.guard(), self.0.py());
        let region = guard.region.get().map(|region| Site(region.get(py)));
        if guard.state.get() == State::New {
            guard.state.set(State::Counting);
            region.inspect(|region| region.guard().unvisited.update(|count| count - 1));
            arm_all(py);
        }
        if let Some(region) = region.filter(|region| region.guard().unvisited.get() == 0) {
            region.earn(points);
        }
        ARMING.with(py, |arming| {
            let is_current = guard.epoch.replace(arming.epoch) == arming.epoch && !has_held_work();
            guard.points.set(if is_current { guard.points.get().saturating_add(points) } else { 0 });
            if guard.points.get() >= QUIET_POINTS && guard.state.get() == State::Counting {
                guard.state.set(State::Disarmed);
                self.set_armed(false);
                arming.disarmed.push(Held::new(self.0));
            }
        });
    }
}

pub fn arm_all(py: Python<'_>) {
    let disarmed = ARMING.with(py, |arming| {
        arming.epoch = arming.epoch.wrapping_add(1);
        std::mem::take(&mut arming.disarmed)
    });
    for site in disarmed.iter().map(|guard| Site(guard.get(py))) {
        site.set_armed(true);
        if site.guard().state.get() == State::Disarmed {
            site.guard().state.set(State::Counting);
        }
    }
}

/// A value that Python is about to test, format, unpack or iterate over.
pub(super) fn used<'py>(site: Site<'_, 'py>, value: &Object<'py>) -> Native<Object<'py>> {
    let kind = kind_of(value)?;
    site.meet(kind);
    if !kind.is_harmless() {
        finish_held_work(value.py())?;
    }
    Ok(value.clone())
}

/// A value after which any code may run.
fn finished<'py>(site: Site<'_, 'py>, value: &Object<'py>) -> Native<Object<'py>> {
    site.meet(Kind::Scalar);
    finish_held_work(value.py()).map(|()| value.clone())
}

/// An operand of `is`, for which an array and its export are one object.
pub(super) fn identity<'py>(site: Site<'_, 'py>, value: &Object<'py>) -> Native<Object<'py>> {
    let kind = kind_of(value)?;
    site.meet(if kind == Kind::NumpyArray { kind } else { Kind::Scalar });
    match kind {
        Kind::NumpyArray if adopts_all() => Ok(crate::exchange::exported_from(value).unwrap_or_else(|| value.clone())),
        Kind::StandIn if stands_for_numpy() => ask(intern!(value.py(), "numpys"), value),
        _ => Ok(value.clone()),
    }
}

/// The result of `type`.
pub(super) fn apparent<'py>(class: &Object<'py>) -> Native<Object<'py>> {
    let py = class.py();
    if !stands_for_numpy() || class.get_type_ptr() == &raw mut ffi::PyType_Type {
        // Each of our classes has a metaclass.
        Ok(class.clone())
    } else if class.is(array::class()) {
        Ok(crate::numpy::numpy().ndarray.bind(py).clone())
    } else {
        ask(intern!(py, "apparent_type"), class)
    }
}

/// Makes the pending allocations, so that one that fails does so inside or outside a `try`, as it would in NumPy.
fn allocated<'py>(site: Site<'_, 'py>, value: &Object<'py>, from_bytes: usize) -> Native<Object<'py>> {
    let largest = ndfuse::runtime::opened().iter().map(|runtime| runtime.largest_pending_result()).max().unwrap_or(0);
    site.meet(if largest > 0 { Kind::Foreign } else { Kind::Scalar });
    if largest >= from_bytes {
        device::flush(site.0.py())?;
    }
    Ok(value.clone())
}

/// A method with one argument.
macro_rules! method {
    ($name:literal, $body:expr) => {{
        unsafe extern "C" fn method(guard: *mut PyObject, value: *mut PyObject) -> *mut PyObject {
            let body: for<'a, 'py> fn(Site<'a, 'py>, &'a Object<'py>) -> Native<Object<'py>> = $body;
            // SAFETY: CPython holds the GIL, and passes a guard and a live object.
            unsafe { enter_for_object(|_| body(Site(argument(&guard)), argument(&value))) }
        }
        definition($name, ffi::PyMethodDefPointer { PyCFunction: method }, ffi::METH_O)
    }};
}

/// A method whose first argument is the number of an operator.
macro_rules! operator_method {
    ($name:literal, $body:expr) => {{
        unsafe extern "C" fn method(guard: *mut PyObject, all: *mut *mut PyObject, count: isize) -> *mut PyObject {
            let body: for<'a, 'py> fn(Site<'a, 'py>, u8, &'a [Object<'py>]) -> Native<Object<'py>> = $body;
            // SAFETY: CPython holds the GIL, and passes a guard and `count` live objects.
            unsafe {
                enter_for_object(|_| {
                    let all =
                        if count == 0 { &[] } else { std::slice::from_raw_parts(all.cast::<Object>(), count as usize) };
                    let (operator, operands) = all.split_first().or_decline()?;
                    body(Site(argument(&guard)), crate::arguments::small_int(operator).or_decline()? as u8, operands)
                })
            }
        }
        definition($name, ffi::PyMethodDefPointer { PyCFunctionFast: method }, ffi::METH_FASTCALL)
    }};
}

fn definition(name: &'static CStr, ml_meth: ffi::PyMethodDefPointer, ml_flags: i32) -> ffi::PyMethodDef {
    ffi::PyMethodDef { ml_name: name.as_ptr(), ml_meth, ml_flags, ml_doc: std::ptr::null() }
}

fn methods() -> Vec<ffi::PyMethodDef> {
    vec![
        method!(c"callee", calls::callee),
        method!(c"result", calls::result),
        method!(c"exported", |_, value| convert::export_result(value)),
        method!(c"owner", |site, object| receiver(site, object, Purpose::Load)),
        method!(c"target", |site, object| receiver(site, object, Purpose::Store)),
        method!(c"methods", |site, object| receiver(site, object, Purpose::Call)),
        operator_method!(c"updated", |site, operator, objects| receiver(
            site,
            objects.first().or_decline()?,
            Purpose::Update(operator)
        )),
        operator_method!(c"operate", operators::operate),
        method!(c"used", used),
        method!(c"finished", finished),
        method!(c"identity", identity),
        method!(c"allocated", |site, value| allocated(site, value, 1)),
        method!(c"large_allocated", |site, value| allocated(site, value, LARGE_RESULT_BYTES)),
        method!(c"apparent", |_, class| apparent(class)),
        method!(c"extended", |_, module| ask(intern!(module.py(), "extended"), module)),
        method!(c"module_name", |_, name| ask(intern!(name.py(), "module_name"), name)),
        ffi::PyMethodDef::zeroed(),
    ]
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Guard` with no reference left.
    unsafe { destroy::<Guard>(object) }
}

/// A guard, with the new ones that are `inside` its region.
#[pyfunction]
pub(super) fn new_guard<'py>(py: Python<'py>, inside: Vec<Object<'py>>) -> PyResult<Object<'py>> {
    let (armed, state) = (Cell::new(std::ptr::null_mut()), Cell::new(State::New));
    let (points, epoch, region, unvisited) = Default::default();
    let guard = Guard { header: Header::blank(), armed, state, points, epoch, region, unvisited };
    // SAFETY: the class was made for `Guard`.
    let guard = unsafe { instantiate(py, CLASS.get().or_decline()?, guard) }?;
    Site(&guard).set_armed(true);
    for inner in inside.iter().filter(|inner| inner.get_type_ptr() == guard.get_type_ptr()).map(Site) {
        if inner.guard().state.get() == State::New && inner.guard().region.set(Held::new(&guard)).is_ok() {
            Site(&guard).guard().unvisited.update(|count| count + 1);
        }
    }
    Ok(guard)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let slots = vec![
        (ffi::Py_tp_dealloc, deallocate as *mut c_void),
        (ffi::Py_tp_methods, methods().leak().as_mut_ptr().cast()),
    ];
    let flags = (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    // CPython reads a member of this kind with one specialised instruction.
    let members = [(c"armed", ffi::Py_T_OBJECT_EX, std::mem::offset_of!(Guard, armed))];
    // SAFETY: a `Guard` begins with a header, `armed` is a live object, and each slot has its proper signature.
    let class = unsafe { make_type_with::<Guard>(py, c"ndfuse._native.Guard", flags, &members, slots) }?;
    CLASS.get_or_init(|| class.unbind());
    module.add_function(wrap_pyfunction!(new_guard, module)?)
}
