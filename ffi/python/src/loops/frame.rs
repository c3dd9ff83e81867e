//! A running Python frame, whose variables and position are read and set in place.
//!
//! No API sets a frame's position. CPython 3.11 to 3.13 have one layout and 3.14 another, and `ndfuse._loops.frames`
//! tests it before any loop is taken over.

use std::cell::RefCell;
use std::ffi::c_int;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::{Owned, is_python_3_14, py};
use crate::Object;
use crate::object::reference_count;
use crate::unstable::unstable_api;

// In words: `f_frame` in a frame object, and the instruction pointer and `localsplus` in what that points to.
const DATA: usize = 3;
const INSTRUCTION: usize = 7;
const SLOTS: usize = 9;
/// From Python 3.14, the slots come a word later. This bit is set in one that is empty or that counts no reference, as
/// it must be for `None`, `True` and `False`.
const UNCOUNTED: usize = 1;

unstable_api! {
    fn PyFrame_GetLasti(frame: *mut PyObject) -> c_int;
    fn PyCell_New(contents: *mut PyObject) -> *mut PyObject;
    fn PyCell_Get(cell: *mut PyObject) -> *mut PyObject;
    fn PyCell_Set(cell: *mut PyObject, contents: *mut PyObject) -> c_int;
}

/// It must not outlive the call from Python in which it was made.
pub struct Frame {
    object: Owned,
    data: *mut *mut PyObject,
    slots: *mut *mut PyObject,
    /// [`UNCOUNTED`], or 0 if slots have no such bit.
    tag: usize,
    first_instruction: *const u16,
    /// The instruction that made the call.
    calling: usize,
    pub globals: Owned,
    pub builtins: Owned,
    pub hidden: RefCell<FxHashMap<usize, Owned>>,
}

impl Frame {
    pub fn innermost() -> Option<Frame> {
        let object = crate::caller::innermost_frame(py())?;
        // SAFETY: the frame is running, so it has the fields above, and these give its own dictionaries.
        unsafe {
            let data = object.as_ptr().cast::<*mut *mut PyObject>().add(DATA).read();
            let calling = usize::try_from(PyFrame_GetLasti(object.as_ptr())).ok()? / size_of::<u16>();
            let first_instruction = data.add(INSTRUCTION).read().cast::<u16>().wrapping_sub(calling);
            let globals = Bound::from_borrowed_ptr_or_opt(py(), ffi::PyEval_GetGlobals())?;
            let builtins = Bound::from_borrowed_ptr_or_opt(py(), ffi::PyEval_GetBuiltins())?;
            let (slots, tag) = if is_python_3_14() { (data.add(SLOTS + 1), UNCOUNTED) } else { (data.add(SLOTS), 0) };
            let hidden = RefCell::default();
            Some(Frame { object, data, slots, tag, first_instruction, calling, globals, builtins, hidden })
        }
    }

    pub fn code(&self) -> Owned {
        // SAFETY: the frame is alive, and the result is a new reference.
        unsafe { Bound::from_owned_ptr(py(), ffi::PyFrame_GetCode(self.object.as_ptr().cast()).cast()) }
    }

    /// Whether the innermost frame, which runs no function, keeps its variables in its globals.
    pub fn is_at_top_level(&self) -> bool {
        // SAFETY: the GIL is held, and the result is only compared.
        unsafe { ffi::PyEval_GetLocals() == self.globals.as_ptr() }
    }

    /// Makes tracebacks, warnings and profilers see the frame at this instruction, which its code must have.
    #[inline]
    pub fn move_to(&self, instruction: usize) {
        // SAFETY: the interpreter has its own copy of the pointer, and sets this one again at its next instruction.
        unsafe { self.data.add(INSTRUCTION).write(self.first_instruction.wrapping_add(instruction).cast_mut().cast()) }
    }

    pub fn move_back(&self) {
        self.move_to(self.calling);
    }

    /// What is in a slot that the frame's code has: a variable's value, or its cell.
    #[inline]
    pub fn get(&self, slot: usize) -> Option<Owned> {
        // SAFETY: a slot holds a reference or null.
        unsafe { Bound::from_borrowed_ptr_or_opt(py(), self.slots.add(slot).read().map_addr(|bits| bits & !self.tag)) }
    }

    #[inline]
    pub fn set(&self, slot: usize, value: Option<Owned>) {
        let is_immortal = |object: &Owned| (reference_count(object) as i32) < 0;
        let tag = if value.as_ref().is_none_or(is_immortal) { self.tag } else { 0 };
        let new = value.map_or(std::ptr::null_mut(), Bound::into_ptr).map_addr(|bits| bits | tag);
        // SAFETY: the slot takes over one reference, and gives up any that it had.
        unsafe {
            let old = self.slots.add(slot).replace(new);
            if old.addr() & self.tag == 0 {
                drop(Bound::from_owned_ptr_or_opt(py(), old));
            }
        }
    }
}

fn pointer(value: Option<&Owned>) -> *mut PyObject {
    value.map_or(std::ptr::null_mut(), Bound::as_ptr)
}

pub fn new_cell(contents: Option<&Owned>) -> PyResult<Owned> {
    // SAFETY: the contents are a live object or null.
    unsafe { Bound::from_owned_ptr_or_err(py(), PyCell_New(pointer(contents))) }
}

#[inline]
pub fn cell_contents(cell: &Owned) -> Option<Owned> {
    // SAFETY: the function checks that it has a cell, and gives a new reference or null.
    unsafe { Bound::from_owned_ptr_or_opt(py(), PyCell_Get(cell.as_ptr())) }
}

pub fn set_cell(cell: &Owned, contents: &Owned) -> PyResult<()> {
    // SAFETY: the function checks that it has a cell.
    if unsafe { PyCell_Set(cell.as_ptr(), contents.as_ptr()) } < 0 { Err(PyErr::fetch(py())) } else { Ok(()) }
}

/// Whether the calling frame, whose first two variables are these, is laid out as expected.
#[pyfunction]
pub fn is_frame_readable(first: &Object<'_>, second: &Object<'_>) -> bool {
    let Some(frame) = Frame::innermost() else { return false };
    // SAFETY: the words are only compared, and every known layout has this many.
    let slots = unsafe { frame.slots.cast::<[usize; 2]>().read() };
    if slots.map(|bits| bits & !frame.tag) != [first, second].map(|object| object.as_ptr().addr()) {
        return false;
    }
    frame.move_to(frame.calling - 1);
    // SAFETY: the frame is alive.
    let moved = unsafe { PyFrame_GetLasti(frame.object.as_ptr()) };
    frame.move_back();
    moved as usize == (frame.calling - 1) * size_of::<u16>()
}
