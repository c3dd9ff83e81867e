//! `ndfuse.ndarray`: a Python object that holds a view.

mod attributes;
mod convert;
mod deferred;
mod index;
mod operators;

use std::cell::{Cell, OnceCell, Ref, RefCell, UnsafeCell};
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndfuse_core::array::Selection;
use ndfuse_core::{DType, Runtime, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;

pub use deferred::{compact_all_but, map_deferred};
pub use index::{basic_index, names_elements};

use crate::boundary::{Native, enter_for_object};
use crate::object::{Header, Held, destroy, has_type, instantiate, make_type};
use crate::{Object, exchange};

#[repr(C)]
pub struct Array {
    header: Header,
    weakrefs: UnsafeCell<*mut PyObject>,
    /// Borrowed for the length of a call, during which another thread may try to set `shape`.
    view: RefCell<View>,
    /// What the array is until anything needs its view.
    selection: RefCell<Option<Rc<Selection>>>,
    /// NumPy's `base`. It has the same memory as the view, so it keeps nothing else alive.
    owner: Option<Held>,
    /// How many arrays have this one as their owner.
    owned: Cell<usize>,
    /// Exports that last as long as the array, once its bare address has been given away.
    pin: OnceCell<Held>,
    /// A weak reference to what foreign code was last given for it.
    pub export: RefCell<Option<Held>>,
    /// The user made it read-only, and so may undo that.
    frozen: Cell<bool>,
}

static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();

#[inline]
pub fn class() -> &'static Py<PyAny> {
    CLASS.get().expect("the type is made with the module")
}

static MADE: AtomicU64 = AtomicU64::new(0);

impl Array {
    /// How many arrays this process has made.
    pub fn count_made() -> u64 {
        MADE.load(Relaxed)
    }

    #[inline]
    pub fn of<'a>(object: &'a Object<'_>) -> Option<&'a Array> {
        // SAFETY: the instances of this class are `Array`s.
        has_type(object, class()).then(|| unsafe { &*object.as_ptr().cast() })
    }

    /// The array that a slot or a private function was called on.
    #[inline(always)]
    fn expected<'a>(object: &'a Object<'_>) -> Native<&'a Array> {
        let array = Array::of(object).ok_or_else(|| PyTypeError::new_err("expected an ndfuse array"))?;
        array.settled().map(|_| array)
    }

    /// An array with memory of its own.
    #[inline(always)]
    pub fn owning(py: Python<'_>, view: View) -> Native<Object<'_>> {
        Array::make(py, view, None)
    }

    /// An array that was derived from `source`, ours or NumPy's, and that may be a view of it.
    #[inline(always)]
    pub fn viewing<'py>(source: &Object<'py>, view: View) -> Native<Object<'py>> {
        let owner = match Array::of(source) {
            Some(array) if !array.view().shares_base(&view) => None,
            Some(Array { owner: Some(owner), .. }) => Some(owner.get(source.py())),
            _ => Some(source),
        };
        let made = Array::make(source.py(), view, owner.map(Held::new))?;
        owner.and_then(Array::of).inspect(|owner| owner.owned.update(|count| count + 1));
        Ok(made)
    }

    #[inline(always)]
    fn make(py: Python<'_>, view: View, owner: Option<Held>) -> Native<Object<'_>> {
        // The GIL orders these, which spares a locked instruction.
        MADE.store(MADE.load(Relaxed).wrapping_add(1), Relaxed);
        let array = Array {
            header: Header::blank(),
            weakrefs: UnsafeCell::new(std::ptr::null_mut()),
            view: RefCell::new(view),
            selection: RefCell::new(None),
            owner,
            owned: Cell::new(0),
            pin: OnceCell::new(),
            export: RefCell::new(None),
            frozen: Cell::new(false),
        };
        // SAFETY: the class was made for `Array`.
        unsafe { instantiate(py, class(), array) }
    }

    #[inline]
    pub fn view(&self) -> Ref<'_, View> {
        if self.is_deferred() {
            self.compact_or_poison();
        }
        self.view.borrow()
    }

    /// As [`Array::view`], but returning any error in the compaction of a deferred array.
    #[inline(always)]
    pub fn settled(&self) -> Native<Ref<'_, View>> {
        if self.is_deferred() {
            self.compact()?;
        }
        Ok(self.view.borrow())
    }

    /// This and [`Array::dtype`] leave a deferred array as it is.
    #[inline(always)]
    pub fn runtime(&self) -> &'static Runtime {
        self.view.borrow().runtime()
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.view.borrow().dtype()
    }

    /// Whether no other array object has this one's memory, but for an owner that only this one keeps alive.
    #[inline]
    pub fn is_only_handle(&self, py: Python<'_>) -> bool {
        self.owner.as_ref().is_none_or(|owner| crate::object::reference_count(owner.get(py)) == 1)
    }

    /// The array that lives for as long as any view of this one's memory does.
    fn memory_owner<'a>(&'a self, py: Python<'a>) -> &'a Array {
        self.owner.as_ref().and_then(|owner| Array::of(owner.get(py))).unwrap_or(self)
    }

    /// Whether another array, ours or a library's, is on its memory.
    pub fn has_views(&self, py: Python<'_>) -> Native<bool> {
        Ok(self.owned.get() > 0 || self.view().is_exposed() || self.live_export(py)?.is_some())
    }

    /// What foreign code was last given for it, if that still lives.
    pub fn live_export<'py>(&self, py: Python<'py>) -> Native<Option<Object<'py>>> {
        let reference = self.export.borrow().as_ref().map(|reference| reference.get(py).clone());
        Ok(reference.map(|reference| reference.call0()).transpose()?.filter(|export| !export.is_none()))
    }

    fn set_view(&self, view: View) -> Native<()> {
        let in_use = |_| PyValueError::new_err("cannot change an array's shape, type or flags while it is in use");
        *self.view.try_borrow_mut().map_err(in_use)? = view;
        Ok(())
    }
}

unsafe extern "C" fn deallocate(object: *mut PyObject) {
    // SAFETY: CPython holds the GIL, and passes an `Array` with no reference left.
    unsafe {
        let array = &*object.cast::<Array>();
        if array.is_deferred() {
            array.stop_waiting();
        }
        if array.owner.is_none() {
            crate::device::note_dropped(&array.view.borrow());
        }
        if !(*array.weakrefs.get()).is_null() {
            ffi::PyObject_ClearWeakRefs(object);
        }
        let owner = array.owner.as_ref().and_then(|owner| Array::of(owner.get(Python::assume_attached())));
        owner.inspect(|owner| owner.owned.update(|count| count - 1));
        destroy::<Array>(object);
        exchange::release_foreign_memory(Python::assume_attached());
    }
}

/// Keeps `object.__new__` from making an array with no view.
unsafe extern "C" fn refuse_to_allocate(_: *mut ffi::PyTypeObject, _: isize) -> *mut PyObject {
    // SAFETY: CPython holds the GIL.
    unsafe { enter_for_object(|_| Err(PyTypeError::new_err("an ndfuse array cannot be left uninitialised").into())) }
}

/// Gives the array class its metaclass. The stable ABI cannot do that as it makes a class until Python 3.12.
#[pyfunction]
fn set_metaclass(metaclass: &Bound<'_, PyType>) -> PyResult<()> {
    let py = metaclass.py();
    let plain = py.get_type::<PyType>();
    if !metaclass.is_subclass(&plain)? || !metaclass.getattr("__basicsize__")?.eq(plain.getattr("__basicsize__")?)? {
        return Err(PyTypeError::new_err("the metaclass must be laid out as `type` is"));
    }
    // SAFETY: the class is a valid instance of either metaclass, and holds a reference to the new one for ever.
    unsafe { (*class().as_ptr()).ob_type = metaclass.clone().into_ptr().cast() };
    Ok(())
}

pub fn add_type(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let lifetime = vec![
        (ffi::Py_tp_alloc, refuse_to_allocate as *mut c_void),
        (ffi::Py_tp_dealloc, deallocate as *mut c_void),
        (ffi::Py_tp_hash, ffi::PyObject_HashNotImplemented as *mut c_void),
    ];
    let slots = [lifetime, attributes::slots(), convert::slots(), index::slots(), operators::slots()].concat();
    let flags = ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION as u32;
    let offsets = [(c"__weaklistoffset__", std::mem::offset_of!(Array, weakrefs))];
    // SAFETY: an `Array` begins with a header, and each slot has its proper signature.
    let class = unsafe { make_type::<Array>(module.py(), c"ndfuse.ndarray", flags, &offsets, slots) }?;
    module.add("ndarray", &class)?;
    CLASS.get_or_init(|| class.unbind());
    module.add_function(wrap_pyfunction!(set_metaclass, module)?)?;
    attributes::add_functions(module)?;
    convert::add_functions(module)
}
