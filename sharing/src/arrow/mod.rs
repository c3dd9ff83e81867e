//! Apache Arrow's C data interface. An array of several axes is a column of nested lists of fixed size.

mod export;
mod import;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;

pub use export::export;
pub use import::Column;
use ndfuse_core::{DType, Error, Result};

const FORMATS: [(DType, &str); 12] = [
    (DType::Bool, "b"),
    (DType::I8, "c"),
    (DType::U8, "C"),
    (DType::I16, "s"),
    (DType::U16, "S"),
    (DType::I32, "i"),
    (DType::U32, "I"),
    (DType::I64, "l"),
    (DType::U64, "L"),
    (DType::F16, "e"),
    (DType::F32, "f"),
    (DType::F64, "g"),
];
/// The format of a list of fixed size is this and the size.
const FIXED_LIST: &str = "+w:";

/// `ArrowSchema`.
#[repr(C)]
pub struct Schema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    child_count: i64,
    children: *mut *mut Schema,
    dictionary: *mut Schema,
    release: Option<unsafe extern "C" fn(*mut Schema)>,
    private: *mut c_void,
}

/// `ArrowArray`.
#[repr(C)]
pub struct Array {
    length: i64,
    null_count: i64,
    offset: i64,
    buffer_count: i64,
    child_count: i64,
    buffers: *mut *const c_void,
    children: *mut *mut Array,
    dictionary: *mut Array,
    release: Option<unsafe extern "C" fn(*mut Array)>,
    private: *mut c_void,
}

/// `ArrowArrayStream`.
#[repr(C)]
pub struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Stream, *mut Schema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Stream, *mut Array) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Stream) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Stream)>,
    private: *mut c_void,
}

/// The three structs are owned alike: each is released when dropped, unless it has been moved out.
macro_rules! owned {
    ($($name:ident),*) => {$(
        impl $name {
            fn released() -> $name {
                // SAFETY: every field is a number, a pointer or an optional function.
                unsafe { std::mem::zeroed() }
            }

            /// Moves the struct out, and leaves it marked as released.
            ///
            /// # Safety
            /// It must be valid by Arrow's specification, or released.
            pub unsafe fn take(source: *mut $name) -> Result<$name> {
                // SAFETY: the caller's promise. Arrow lets these structs be moved bit by bit.
                let taken = unsafe { source.replace($name::released()) };
                taken.release.map(|_| taken).ok_or_else(|| Error::Value("this Arrow data has been consumed".into()))
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the struct is ours, and has not been released.
                self.release.inspect(|release| unsafe { release(self) });
            }
        }

        // SAFETY: Arrow lets any thread release the struct, and nothing changes it through a shared reference.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    )*};
}

owned!(Schema, Array, Stream);

impl Stream {
    pub fn schema(&mut self) -> Result<Schema> {
        let mut schema = Schema::released();
        // SAFETY: the stream is valid, and fills the struct.
        let status = self.get_schema.map(|get| unsafe { get(self, &mut schema) });
        self.check(status).map(|()| schema)
    }

    /// `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Array>> {
        let mut array = Array::released();
        // SAFETY: as in `schema`.
        let status = self.get_next.map(|get| unsafe { get(self, &mut array) });
        self.check(status).map(|()| array.release.map(|_| array))
    }

    fn check(&mut self, status: Option<c_int>) -> Result<()> {
        if status == Some(0) {
            return Ok(());
        }
        // SAFETY: the last call failed, and the message is null or a string that lasts until the next.
        let message = unsafe { text(self.get_last_error.map_or(null(), |get| get(self))) };
        Err(Error::Value(format!("the Arrow stream failed: {message}")))
    }
}

/// # Safety
/// It must be null or a string.
unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into() }
}
