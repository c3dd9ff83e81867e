//! A running Python frame, whose variables and position are read and set in place.
//!
//! No API sets a frame's position. CPython 3.11 to 3.13 have one layout, and `ndfuse._loops.frames` tests it before any
//! loop is taken over.

use std::cell::RefCell;
use std::ffi::c_int;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::{Owned, py};
use crate::Object;

// In words: `f_frame` in a frame object, and the instruction pointer and `localsplus` in what that points to.
const DATA: usize = 3;
const INSTRUCTION: usize = 7;
const SLOTS: usize = 9;

unsafe extern "C" {
    fn PyFrame_GetLasti(frame: *mut PyObject) -> c_int;
    fn PyCell_New(contents: *mut PyObject) -> *mut PyObject;
    fn PyCell_Get(cell: *mut PyObject) -> *mut PyObject;
    fn PyCell_Set(cell: *mut PyObject, contents: *mut PyObject) -> c_int;
}

/// It must not outlive the call from Python in which it was made.
pub struct Frame {
    object: Owned,
    data: *mut *mut PyObject,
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
            Some(Frame { object, data, first_instruction, calling, globals, builtins, hidden: RefCell::default() })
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
        unsafe { Bound::from_borrowed_ptr_or_opt(py(), self.data.add(SLOTS + slot).read()) }
    }

    #[inline]
    pub fn set(&self, slot: usize, value: Option<Owned>) {
        let new = value.map_or(std::ptr::null_mut(), Bound::into_ptr);
        // SAFETY: the slot takes over one reference, and gives up the one that it had.
        drop(unsafe { Bound::from_owned_ptr_or_opt(py(), self.data.add(SLOTS + slot).replace(new)) });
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
    if unsafe { frame.data.add(SLOTS).cast::<[*mut PyObject; 2]>().read() } != [first.as_ptr(), second.as_ptr()] {
        return false;
    }
    frame.move_to(frame.calling - 1);
    // SAFETY: the frame is alive.
    let moved = unsafe { PyFrame_GetLasti(frame.object.as_ptr()) };
    frame.move_back();
    moved as usize == (frame.calling - 1) * size_of::<u16>()
}
