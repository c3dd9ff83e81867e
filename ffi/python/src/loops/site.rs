//! The site of a loop, as `ndfuse._crossings.hooks` calls it. It counts turns, and takes a hot loop over from Python.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::rc::{Rc, Weak};
use std::sync::OnceLock;

use pyo3::exceptions::PyStopIteration;
use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};

use super::frame::Frame;
use super::interpret::{Activation, Outcome};
use super::policy::{self, Thresholds};
use super::turns::{Iter, Turns, is_iterable};
use super::unit::{self, Unit};
use super::{Owned, address_of, ask, own, py};
use crate::boundary::{Native, OrDecline, Stop, argument, enter_for_object, without_panic};
use crate::crossing::checked;
use crate::object::{Header, UnderGil, destroy, instantiate, make_type_with, reference_count};
use crate::{Object, held};

#[repr(C)]
struct Site {
    header: Header,
    /// `True` or `False`, which never die. It is false once the loop is left to Python for good.
    armed: Cell<*mut PyObject>,
    /// Whether some frame has an ending to collect.
    ended: Cell<*mut PyObject>,
    place: (u32, u32),
    /// How often the loop has begun, and how many turns it has taken, while Python ran it.
    starts: Cell<u64>,
    turns: Cell<u64>,
    /// All the fuel that had been burnt when it last began.
    burnt_before: Cell<u64>,
    /// Its unit and its number there, once it is hot.
    hot: RefCell<Option<(Weak<Unit>, usize)>>,
    /// By the address of the frame.
    endings: RefCell<Vec<(u64, Ending)>>,
}

/// How a loop that was taken over has ended, unless it was exhausted.
enum Ending {
    Break,
    Return(Owned),
    /// Python would take a `StopIteration` from the iterator for the loop's end. With its position in the frame.
    Raise(Box<PyErr>, usize),
}

/// A call from a loop that has been taken over uses the C stack, as Python's own do not. So a deep recursion is
/// Python's.
const DEEPEST_TAKEOVER: usize = 8;

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

fn site_of(object: &Owned) -> &Site {
    // SAFETY: only a site's own methods, and the `Turns` that those make, pass an object here.
    unsafe { &*object.as_ptr().cast() }
}

fn truth(value: bool) -> Owned {
    PyBool::new(py(), value).to_owned().into_any()
}

fn over(object: &Owned, iterable: &Object<'_>) -> Native<Owned> {
    let (site, iterable) = (site_of(object), own(iterable));
    if !site.is_armed() || !is_iterable(&iterable) {
        return Ok(iterable);
    }
    site.starts.update(|starts| starts + 1);
    site.burnt_before.set(policy::burnt());
    // While Python runs the loop, its own iterator is the quicker.
    let is_hot = site.hot.borrow().is_some();
    let iter = match is_hot {
        // From Python 3.14 an argument may count no reference, so only the first turn can tell a temporary.
        true => Iter::over(&iterable, false),
        false => iterable.try_iter().map(|iterator| Iter::Foreign(iterator.into_any())).map_err(Stop::from),
    };
    let turns = Turns::holding(iter?)?;
    Turns::of(&turns).or_decline()?.site.replace(Some(object.clone()));
    Ok(turns)
}

/// Counts a turn, and perhaps runs the rest. False if the loop has ended.
pub fn goes_on(object: &Owned, turns: Option<&Owned>) -> Native<bool> {
    let site = site_of(object);
    site.turns.update(|turns| turns + 1);
    let inner_fuel = if turns.is_some() { policy::burnt().wrapping_sub(site.burnt_before.get()) } else { 0 };
    let is_due = Thresholds::current().map(|limits| limits.is_hot(site.turns.get(), site.starts.get(), inner_fuel));
    if is_due == Some(false) && site.hot.borrow().is_none() {
        return Ok(true);
    }
    let goes_on = match is_due {
        Some(_) if DEPTH.get() == DEEPEST_TAKEOVER => true,
        Some(_) if site.is_armed() => {
            DEPTH.set(DEPTH.get() + 1);
            let goes_on = without_panic(|| Ok(Python::attach(|_| site.take_over(turns))));
            DEPTH.set(DEPTH.get() - 1);
            goes_on??
        }
        _ => site.disarm(),
    };
    if !site.is_armed()
        && let Some(turns) = turns.and_then(Turns::of)
    {
        turns.site.take();
        let pythons = turns.iter.borrow().to_python()?;
        turns.iter.replace(Iter::Foreign(pythons));
    }
    Ok(goes_on)
}

/// Whether a debugger, a profiler or a coverage tool wants to see each line or call.
pub fn is_watched() -> Native<bool> {
    static QUESTIONS: UnderGil<Option<Rc<[Owned]>>> = UnderGil::new(None);
    const MONITORING_TOOLS: usize = 6;
    let questions = match QUESTIONS.with(py(), |questions| questions.clone()) {
        Some(questions) => questions,
        None => {
            let sys = py().import("sys")?;
            let tool = sys.getattr("monitoring").and_then(|monitoring| monitoring.getattr("get_tool"));
            let all: Rc<[_]> =
                [sys.getattr("gettrace")?, sys.getattr("getprofile")?].into_iter().chain(tool.ok()).collect();
            QUESTIONS.with(py(), |questions| questions.insert(all).clone())
        }
    };
    let mut is_watched = !questions[0].call0()?.is_none() || !questions[1].call0()?.is_none();
    for tool in questions.get(2).map_or(0..0, |_| 0..MONITORING_TOOLS) {
        is_watched |= !questions[2].call1((tool,))?.is_none();
    }
    Ok(is_watched)
}

fn are_frames_readable() -> Native<bool> {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    match ANSWER.get() {
        Some(&answer) => Ok(answer),
        None => Ok(*ask("checks_layout", ())?.is_truthy().map(|answer| ANSWER.get_or_init(|| answer))?),
    }
}

impl Site {
    fn is_armed(&self) -> bool {
        self.armed.get() == truth(true).as_ptr()
    }

    /// Leaves the loop to Python, which goes on with it.
    fn disarm(&self) -> bool {
        self.armed.set(truth(false).as_ptr());
        true
    }

    /// Its unit and its number there, or else why it has none.
    fn find(&self, frame: &Frame) -> Native<Result<(Rc<Unit>, usize), String>> {
        let known = self.hot.borrow().as_ref().and_then(|(unit, number)| Some((unit.upgrade()?, *number)));
        if let Some(known) = known {
            return Ok(Ok(known));
        }
        let (code, number_in) = (frame.code(), |unit: &Unit| unit.loops.iter().position(|one| one.place == self.place));
        let whole = if is_function(&code)? { unit::of(&code, &frame.globals, None)?.ok() } else { None };
        let unit = match whole.filter(|unit| number_in(unit).is_some()) {
            Some(unit) => Ok(unit),
            None => unit::of(&code, &frame.globals, Some(self.place))?,
        };
        let found = unit.and_then(|unit| Ok((number_in(&unit).ok_or("its source cannot be found")?, unit)));
        Ok(found.map(|(number, unit)| {
            self.hot.replace(Some((Rc::downgrade(&unit), number)));
            (unit, number)
        }))
    }

    fn take_over(&self, turns: Option<&Owned>) -> Native<bool> {
        if is_watched()? {
            // It is asked again after as many turns more.
            self.turns.set(0);
            self.hot.take();
            return Ok(true);
        }
        let Some(frame) = are_frames_readable()?.then(Frame::innermost).flatten() else {
            let Some(frame) = crate::caller::innermost_frame(py()) else { return Ok(self.disarm()) };
            let reason = "the compiler does not know this version of Python".into();
            return policy::note_unlowered(&frame.getattr("f_code")?, self.place.0, reason).map(|()| self.disarm());
        };
        let (unit, number) = match self.find(&frame)? {
            Ok(found) => found,
            Err(reason) => return policy::note_unlowered(&frame.code(), self.place.0, reason).map(|()| self.disarm()),
        };
        let are_plain =
            frame.globals.is_exact_instance_of::<PyDict>() && frame.builtins.is_exact_instance_of::<PyDict>();
        if !are_plain || !unit.is_function && !frame.is_at_top_level() || !policy::admits(&unit, number) {
            return Ok(self.disarm());
        }
        let own_turns = turns.and_then(Turns::of);
        let mut activation = Activation::new(unit, frame);
        if let Some(Turns { iter, .. }) = own_turns {
            let taken = match iter.replace(Iter::Counter([0, 0, 1])) {
                Iter::Foreign(iterator) if reference_count(&iterator) == 1 => {
                    Iter::taken_from(&iterator).unwrap_or(Iter::Foreign(iterator))
                }
                other => other,
            };
            activation.stack.push(Turns::holding(taken)?);
        }
        let outcome = activation.run_loop(number);
        let ending = match outcome.and_then(|outcome| held::finish_held_work(py()).map(|()| outcome)) {
            Err(Stop::Raised(error)) if error.is_instance_of::<PyStopIteration>(py()) => {
                Some(Ending::Raise(error, activation.position))
            }
            // The frame stays where the error is, for the traceback.
            Err(stop) => return Err(stop),
            Ok(Outcome::HandedBack) => {
                if let (Some(turns), Some(rest)) = (own_turns, activation.stack.last().and_then(Turns::of)) {
                    turns.iter.swap(&rest.iter);
                }
                activation.frame.move_back();
                // A loop that has been refused is not asked about again.
                return Ok(!activation.unit.loops[number].history.borrow().is_refused() || self.disarm());
            }
            Ok(Outcome::Exhausted) => None,
            Ok(Outcome::Broken) => Some(Ending::Break),
            Ok(Outcome::Returned(value)) => Some(Ending::Return(value)),
        };
        activation.frame.move_back();
        ending.into_iter().for_each(|ending| self.leave(ending));
        Ok(false)
    }

    fn leave(&self, ending: Ending) {
        self.endings.borrow_mut().push((running_frame(), ending));
        self.ended.set(truth(true).as_ptr());
    }

    /// Takes the running frame's ending.
    fn collect(&self) -> Option<Ending> {
        let (frame, mut endings) = (running_frame(), self.endings.borrow_mut());
        let ending = endings.iter().rposition(|&(known, _)| known == frame).map(|at| endings.remove(at).1);
        self.ended.set(truth(!endings.is_empty()).as_ptr());
        ending
    }

    /// Whether the loop ended early. What it returns is kept for the next two methods.
    fn left(&self) -> Native<Owned> {
        match self.collect() {
            Some(Ending::Raise(error, position)) => {
                Frame::innermost().inspect(|frame| frame.move_to(position));
                return Err(Stop::Raised(error));
            }
            Some(ending @ Ending::Return(_)) => self.leave(ending),
            other => return Ok(truth(other.is_some())),
        }
        Ok(truth(true))
    }

    /// `None` is not kept for `value`, which a bare `return` does not call.
    fn returns(&self) -> Owned {
        let ending = self.collect();
        let returns = ending.is_some();
        ending
            .filter(|ending| !matches!(ending, Ending::Return(value) if value.is_none()))
            .into_iter()
            .for_each(|ending| self.leave(ending));
        truth(returns)
    }

    fn value(&self) -> Native<Owned> {
        match self.collect() {
            Some(Ending::Return(value)) => checked::result(&value),
            _ => Ok(py().None().into_bound(py())),
        }
    }
}

pub fn is_function(code: &Owned) -> Native<bool> {
    const OPTIMIZED: u32 = 1;
    Ok(code.getattr(intern!(py(), "co_flags"))?.extract::<u32>()? & OPTIMIZED != 0)
}

fn running_frame() -> u64 {
    crate::caller::innermost_frame(py()).map_or(0, |frame| address_of(&frame))
}

macro_rules! method {
    ($name:literal, $flags:ident, |$site:ident, $argument:ident| $body:expr) => {{
        unsafe extern "C" fn method(site: *mut PyObject, $argument: *mut PyObject) -> *mut PyObject {
            // SAFETY: CPython holds the GIL, and passes a site and, if the method takes one, a live object.
            unsafe {
                enter_for_object(|_| {
                    let $site = &own(argument(&site));
                    $body
                })
            }
        }
        let name: &CStr = $name;
        let ml_meth = ffi::PyMethodDefPointer { PyCFunction: method };
        ffi::PyMethodDef { ml_name: name.as_ptr(), ml_meth, ml_flags: ffi::$flags, ml_doc: std::ptr::null() }
    }};
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Site` with no reference left.
    unsafe { destroy::<Site>(object) }
}

#[pyfunction]
fn new_site(py: Python<'_>, line: u32, column: u32) -> PyResult<Object<'_>> {
    let [armed, ended] = [true, false].map(|value| Cell::new(truth(value).as_ptr()));
    let (starts, turns, burnt_before, hot, endings) = Default::default();
    let site = Site {
        header: Header::blank(),
        armed,
        ended,
        place: (line, column),
        starts,
        turns,
        burnt_before,
        hot,
        endings,
    };
    // SAFETY: the class was made for `Site`.
    Ok(unsafe { instantiate(py, CLASS.get().or_decline()?, site) }?)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let methods = vec![
        method!(c"over", METH_O, |site, iterable| over(site, argument(&iterable))),
        method!(c"goes_on", METH_NOARGS, |site, _none| goes_on(site, None).map(truth)),
        method!(c"left", METH_NOARGS, |site, _none| site_of(site).left()),
        method!(c"returns", METH_NOARGS, |site, _none| Ok(site_of(site).returns())),
        method!(c"value", METH_NOARGS, |site, _none| site_of(site).value()),
        ffi::PyMethodDef::zeroed(),
    ];
    let slots =
        vec![(ffi::Py_tp_dealloc, deallocate as *mut c_void), (ffi::Py_tp_methods, methods.leak().as_mut_ptr().cast())];
    let flags = (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    let members = [
        (c"armed", ffi::Py_T_OBJECT_EX, std::mem::offset_of!(Site, armed)),
        (c"ended", ffi::Py_T_OBJECT_EX, std::mem::offset_of!(Site, ended)),
    ];
    // SAFETY: a `Site` begins with a header, both members are live objects, and each slot has its proper signature.
    let class = unsafe { make_type_with::<Site>(module.py(), c"ndfuse._native.Site", flags, &members, slots) }?;
    CLASS.get_or_init(|| class.unbind());
    module.add_function(wrap_pyfunction!(new_site, module)?)
}
