//! Memory that crosses between NumPy and the runtime with no copy.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use ndfuse_core::{HeldMemory, Hold, Layout, Runtime, View};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

use crate::array::Array;
use crate::boundary::{Native, OrDecline};
use crate::caller::record;
use crate::numpy::{NumpyArray, array_on};
use crate::object::{Header, Held, destroy, has_type, instantiate, make_type};
use crate::{Object, held, program};

/// The `base` of an exported array.
#[repr(C)]
struct Loan {
    header: Header,
    memory: Memory,
    /// The array that a crossing made the export of.
    ours: Option<Held>,
}

enum Memory {
    /// Work on it finishes at once.
    Visited(ndfuse_core::Loan),
    /// Work on it finishes before foreign code runs.
    Held(Hold),
}

impl Memory {
    fn view(&self) -> &View {
        match self {
            Memory::Visited(visit) => visit.view(),
            Memory::Held(hold) => hold.view(),
        }
    }

    fn origin(&self) -> *mut u8 {
        match self {
            Memory::Visited(visit) => visit.on_host().unwrap_or_default(),
            Memory::Held(hold) => hold.origin(),
        }
    }
}

impl Loan {
    /// The loan that this array is the export of.
    fn of<'a>(array: NumpyArray<'a, '_>) -> Option<&'a Loan> {
        let owner = array.owner().filter(|owner| LOAN_CLASS.get().is_some_and(|class| has_type(owner, class)))?;
        // SAFETY: the instances of this class are `Loan`s, and the array keeps this one alive.
        Some(unsafe { &*owner.as_ptr().cast() })
    }

    /// Whether the export still has the shape, type and flags that it was made with.
    fn describes(&self, export: NumpyArray<'_, '_>) -> bool {
        let (view, layout) = (self.memory.view(), export.layout());
        let is_same = |layout: Layout| layout.dtype == view.dtype() && layout.axes().eq(view.layout().axes());
        layout.is_some_and(is_same) && export.is_writable() == view.is_writable()
    }
}

static LOAN_CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

unsafe extern "C" fn end_loan(loan: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes a `Loan` with no reference left.
    unsafe {
        destroy::<Loan>(loan);
        release_foreign_memory(Python::assume_attached());
    }
}

/// NumPy lets an array be made writable only if its base gives a writable buffer. An empty one will do.
unsafe extern "C" fn empty_buffer(loan: *mut PyObject, buffer: *mut ffi::Py_buffer, flags: c_int) -> c_int {
    // SAFETY: CPython holds the GIL, and passes a `Loan` and a buffer to fill.
    unsafe {
        let memory = &(*loan.cast::<Loan>()).memory;
        let (origin, is_read_only) = (memory.origin(), !memory.view().is_writable());
        ffi::PyBuffer_FillInfo(buffer, loan, origin.cast(), 0, is_read_only.into(), flags)
    }
}

pub fn make_loan_type(py: Python<'_>) -> PyResult<()> {
    let slots =
        vec![(ffi::Py_tp_dealloc, end_loan as *mut c_void), (ffi::Py_bf_getbuffer, empty_buffer as *mut c_void)];
    let flags = (ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION | ffi::Py_TPFLAGS_IMMUTABLETYPE) as u32;
    // SAFETY: a `Loan` begins with a header, and each slot has its proper signature.
    let class = unsafe { make_type::<Loan>(py, c"ndfuse._native.Loan", flags, &[], slots) }?;
    LOAN_CLASS.get_or_init(|| class.unbind());
    Ok(())
}

/// A NumPy array on the view's memory. The base is exposed until it and all of NumPy's views of it are gone.
pub fn export<'py>(py: Python<'py>, view: &View) -> Native<Object<'py>> {
    lend(py, Memory::Visited(record(py, view.runtime(), |recorder| Ok(recorder.visit(view)?))?), None)
}

/// As [`export`], for an array that NumPy may keep as an element. A crossing gives ours back for it.
pub fn export_item<'py>(ours: &Object<'py>, view: &View) -> Native<Object<'py>> {
    let visit = record(ours.py(), view.runtime(), |recorder| Ok(recorder.visit(view)?))?;
    lend(ours.py(), Memory::Visited(visit), Some(Held::new(ours)))
}

fn lend<'py>(py: Python<'py>, memory: Memory, ours: Option<Held>) -> Native<Object<'py>> {
    let class = LOAN_CLASS.get().expect("the type is made with the module");
    let (origin, layout, is_writable) = (memory.origin(), memory.view().layout().clone(), memory.view().is_writable());
    // SAFETY: the class was made for `Loan`, which keeps the memory valid, and writable if the view is.
    unsafe {
        let loan = instantiate(py, class, Loan { header: Header::blank(), memory, ours })?;
        Ok(array_on(origin, &layout, is_writable, loan)?)
    }
}

/// The NumPy array that foreign code gets for one of ours at a crossing: the same one for as long as that lives. If
/// the receiver may keep a bare address, the memory is held for good.
pub fn hand_over<'py>(ours: &Object<'py>, is_lasting: bool) -> Native<Object<'py>> {
    let (py, array) = (ours.py(), Array::of(ours).or_decline()?);
    let export = match array.live_export(py)?.filter(|export| exported_from(export).is_some()) {
        Some(export) => export,
        None => {
            let view = array.settled()?.clone();
            let memory = record(py, view.runtime(), |recorder| {
                let is_held = view.runtime().lets_libraries_hold();
                Ok(if is_held { Memory::Held(recorder.hold(&view)?) } else { Memory::Visited(recorder.visit(&view)?) })
            })?;
            let export = lend(py, memory, Some(Held::new(ours)))?;
            array.export.replace(Some(Held::new(PyWeakrefReference::new(&export)?.as_any())));
            export
        }
    };
    if is_lasting && let Some(Loan { memory: Memory::Held(hold), .. }) = NumpyArray::of(&export).and_then(Loan::of) {
        hold.make_lasting();
        held::register(py, hold.memory());
    }
    Ok(export)
}

/// The array of ours that this is the export of, if neither has changed its shape, type or flags since.
pub fn exported_from<'py>(object: &Object<'py>) -> Option<Object<'py>> {
    let export = NumpyArray::of(object)?;
    let loan = Loan::of(export)?;
    let (ours, then) = (loan.ours.as_ref()?.get(object.py()), loan.memory.view());
    let now = Array::of(ours)?.view();
    let is_same = now.shares_base(then) && now.layout() == then.layout() && now.is_writable() == then.is_writable();
    (is_same && loan.describes(export)).then(|| ours.clone())
}

/// Whether foreign code has changed an export's shape, type or flags.
pub fn has_changed(export: &Object<'_>) -> bool {
    NumpyArray::of(export).is_some_and(|export| Loan::of(export).is_some_and(|loan| !loan.describes(export)))
}

/// The base that a library holds through this export.
pub fn held_memory(export: NumpyArray<'_, '_>) -> Option<HeldMemory> {
    if let Memory::Held(hold) = &Loan::of(export)?.memory { Some(hold.memory()) } else { None }
}

/// The array as a view of ours, if it is a view of a crossing's export.
pub fn view_of_export<'py>(array: NumpyArray<'_, 'py>) -> Native<Option<Object<'py>>> {
    let (Some(Loan { memory, ours: Some(ours), .. }), Some(layout)) = (Loan::of(array.root()), array.layout()) else {
        return Ok(None);
    };
    let view = locate(array, &layout, memory.view(), memory.origin()).filter(|_| layout.size() > 0);
    let view = view.map(|view| if array.is_writable() { view } else { view.read_only() });
    view.map(|view| Array::viewing(ours.get(array.object().py()), view)).transpose()
}

/// The array as another view of the base of `view`, whose element at index zero is at `origin`, if it lies there.
pub fn locate(array: NumpyArray<'_, '_>, layout: &Layout, view: &View, origin: *mut u8) -> Option<View> {
    let (own, size) = (view.layout(), layout.dtype.size() as isize);
    let distance = array.data().addr().wrapping_sub(origin.addr()) as isize;
    let offset = distance.checked_add(own.offset * own.dtype.size() as isize)?;
    if offset % size != 0 || own.size() == 0 || array.is_writable() && !view.is_writable() {
        return None;
    }
    view.with_layout(Layout { offset: offset / size, ..layout.clone() }).ok()
}

/// A view of a NumPy array that others can still reach. Operations on it finish before they return, or, in code with
/// crossings, before foreign code runs.
pub fn share(array: NumpyArray<'_, '_>, runtime: &'static Runtime) -> Native<View> {
    if gains(array, runtime)
        && program::is_crossing_frame(array.object().py(), true)?
        && let Some(view) = held::held_view(array, runtime)?
    {
        return Ok(view);
    }
    // SAFETY: the memory is marked as shared.
    unsafe { wrap(array, runtime, true) }
}

/// A view of a NumPy array, on which operations may wait and fuse.
///
/// # Safety
/// Nothing may reach the array's memory afterwards except through the view.
pub unsafe fn adopt(array: NumpyArray<'_, '_>, runtime: &'static Runtime) -> Native<View> {
    // SAFETY: the caller vouches that the memory is not shared.
    unsafe { wrap(array, runtime, false) }
}

/// # Safety
/// Unless `shared`, as for [`adopt`].
unsafe fn wrap(array: NumpyArray<'_, '_>, runtime: &'static Runtime, shared: bool) -> Native<View> {
    let (object, layout, writable) = (array.object(), array.layout().or_decline()?, array.is_writable());
    let keeper = Keeper::of(object);
    record(object.py(), runtime, |recorder| {
        // SAFETY: an array keeps its memory, and NumPy refuses to resize one that has other references.
        let view = unsafe { recorder.wrap(array.data(), layout, writable, shared, keeper) }.or_decline()?;
        Ok(if writable { view } else { view.read_only() })
    })
}

/// Holds the owner of a base's memory. A base may die under the runtime's lock or without the GIL, where no Python
/// may run, so the owner is only set aside then.
pub struct Keeper(Option<Py<PyAny>>);

impl Keeper {
    pub fn of(owner: &Object<'_>) -> Box<Keeper> {
        Box::new(Keeper(Some(owner.clone().unbind())))
    }
}

static SET_ASIDE: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());
static ANY_SET_ASIDE: AtomicBool = AtomicBool::new(false);

impl Drop for Keeper {
    fn drop(&mut self) {
        SET_ASIDE.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
        ANY_SET_ASIDE.store(true, Ordering::Release);
    }
}

/// Lets go of the owners whose bases have died.
#[inline]
pub fn release_foreign_memory(py: Python<'_>) {
    #[cold]
    fn release(py: Python<'_>) {
        ANY_SET_ASIDE.store(false, Ordering::Release);
        let arrays = std::mem::take(&mut *SET_ASIDE.lock().unwrap_or_else(PoisonError::into_inner));
        arrays.into_iter().for_each(|array| drop(array.into_bound(py)));
    }
    if ANY_SET_ASIDE.load(Ordering::Acquire) {
        release(py);
    }
}

/// Whether adopting the array gains more than it costs. Beside a GPU's arrays, even a small one must be ours.
#[inline]
pub fn gains(array: NumpyArray<'_, '_>, runtime: &Runtime) -> bool {
    array.size() >= runtime.eager_below() || !runtime.lets_libraries_hold()
}
