//! Our arrays as Arrow's.

use std::any::Any;
use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use ndfuse_core::{DType, Error, Order, Recorder, Result, View};

use super::{Array, FIXED_LIST, FORMATS, Schema};

/// Arrow's own libraries set this on every field, and count it as part of a list's type.
const NULLABLE: i64 = 2;

/// What one level of a schema or an array points to. A consumer may move the child out and keep it longer.
struct Level<T> {
    child: [*mut T; 1],
    buffers: [*const c_void; 2],
    _keeper: Box<dyn Any>,
}

impl<T> Level<T> {
    fn leak(child: Option<T>, values: *const c_void, keeper: Box<dyn Any>) -> *mut Level<T> {
        let child = [child.map_or(null_mut(), |child| Box::into_raw(Box::new(child)))];
        Box::into_raw(Box::new(Level { child, buffers: [null(), values], _keeper: keeper }))
    }

    /// # Safety
    /// It must come from [`Level::leak`], and not be used again.
    unsafe fn free(private: *mut c_void) {
        // SAFETY: the caller's promise. The child is null or a box.
        let free = || unsafe {
            let level = Box::from_raw(private.cast::<Level<T>>());
            if !level.child[0].is_null() {
                drop(Box::from_raw(level.child[0]));
            }
        };
        _ = catch_unwind(AssertUnwindSafe(free));
    }
}

unsafe extern "C" fn release_schema(schema: *mut Schema) {
    // SAFETY: the consumer calls this once, on a schema that `schema` made.
    unsafe {
        (*schema).release = None;
        Level::<Schema>::free((*schema).private);
    }
}

unsafe extern "C" fn release_array(array: *mut Array) {
    // SAFETY: the consumer calls this once, on an array that `array` made.
    unsafe {
        (*array).release = None;
        Level::<Array>::free((*array).private);
    }
}

fn schema(format: String, is_outermost: bool, child: Option<Schema>) -> Schema {
    let (format, child_count) = (CString::new(format).expect("a format has no zero byte"), child.is_some().into());
    let (text, level) = (format.as_ptr(), Level::leak(child, null(), Box::new(format)));
    Schema {
        format: text,
        name: if is_outermost { c"" } else { c"item" }.as_ptr(),
        metadata: null(),
        flags: NULLABLE,
        child_count,
        // SAFETY: the level has just been made.
        children: unsafe { &raw mut (*level).child }.cast(),
        dictionary: null_mut(),
        release: Some(release_schema),
        private: level.cast(),
    }
}

fn array(length: usize, child: Option<Array>, values: *const c_void, keeper: Box<dyn Any>) -> Array {
    let (child_count, level) = (i64::from(child.is_some()), Level::leak(child, values, keeper));
    // SAFETY: the level has just been made.
    let (buffers, children) = unsafe { ((&raw mut (*level).buffers).cast(), (&raw mut (*level).child).cast()) };
    Array {
        length: length as i64,
        null_count: 0,
        offset: 0,
        buffer_count: 2 - child_count,
        child_count,
        buffers,
        children,
        dictionary: null_mut(),
        release: Some(release_array),
        private: level.cast(),
    }
}

/// The array as a column on the host. It is the same memory, unless the array is of bools or is not in C order.
pub fn export(on: Recorder<'_>, view: &View) -> Result<(Schema, Array)> {
    let (dtype, shape) = (view.dtype(), view.shape());
    let Some(&(_, format)) = FORMATS.iter().find(|(known, _)| *known == dtype) else {
        return Err(Error::Type(format!("Arrow has no type for {dtype}")));
    };
    if shape.is_empty() || shape[1..].iter().any(|&extent| i32::try_from(extent).is_err()) {
        return Err(Error::Type(format!("Arrow has no column for an array of shape {shape:?}")));
    }
    let dense = if view.layout().is_c_contiguous() { view.clone() } else { on.cast(view, dtype, Order::C)? };
    let loan = on.visit(&dense)?;
    let start = loan.on_host().expect("a visit is on the host");
    let values = if dtype == DType::Bool {
        // SAFETY: the loan keeps the dense elements, of one byte each.
        let bytes = unsafe { std::slice::from_raw_parts(start, view.size()) };
        let pack = |eight: &[u8]| eight.iter().rev().fold(0u8, |bits, &byte| bits << 1 | u8::from(byte != 0));
        let bits: Vec<u8> = bytes.chunks(8).map(pack).collect();
        array(view.size(), None, bits.as_ptr().cast(), Box::new(bits))
    } else {
        array(view.size(), None, start.cast(), Box::new(loan))
    };
    let innermost = (schema(format.into(), shape.len() == 1, None), values);
    Ok((1..shape.len()).rev().fold(innermost, |(kind, items), axis| {
        let lists = array(shape[..axis].iter().product(), Some(items), null(), Box::new(()));
        (schema(format!("{FIXED_LIST}{}", shape[axis]), axis == 1, Some(kind)), lists)
    }))
}
