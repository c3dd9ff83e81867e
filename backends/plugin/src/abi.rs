//! The structs of `ndfuse_plugin.h`, which says what they mean. A test holds the two to the same layout.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use ndfuse_core::{Error, Result};

pub const VERSION: u32 = 1;
pub const REVISION: u32 = 1;

pub type Status = u32;
pub const OK: Status = 0;
pub const FAILED: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;

/// A pointer that only the plugin looks into.
pub type Handle = *mut c_void;

#[repr(C)]
#[derive(Default)]
pub struct Action {
    pub struct_size: usize,
    pub kind: u32,
    pub op: u32,
    pub operand_types: [u32; 3],
    pub result_type: u32,
    pub axes: u64,
    pub call: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Operand {
    pub scalar: *const c_void,
    pub memory: Handle,
    pub bytes: usize,
    pub offset: isize,
    pub shape: *const usize,
    pub strides: *const isize,
    pub ndim: u32,
    pub dtype: u32,
}

#[repr(C)]
pub struct Instruction {
    pub struct_size: usize,
    pub action: *const Action,
    pub out: *const Operand,
    pub inputs: *const Operand,
    pub input_count: usize,
}

#[repr(C)]
pub struct Node {
    pub kind: u32,
    pub dtype: u32,
    pub op: u32,
    pub inputs: [u32; 3],
    pub watch: u32,
}

#[repr(C)]
pub struct Sink {
    pub kind: u32,
    pub op: u32,
    pub node: u32,
    pub array: u32,
    pub watch: u32,
}

#[repr(C)]
pub struct Kernel {
    pub struct_size: usize,
    pub array_types: *const u32,
    pub array_count: usize,
    pub nodes: *const Node,
    pub node_count: usize,
    pub sinks: *const Sink,
    pub sink_count: usize,
}

#[repr(C)]
pub struct Launch {
    pub struct_size: usize,
    pub kernel: *const Kernel,
    pub program: Handle,
    pub shape: *const usize,
    pub ndim: usize,
    pub axes: u64,
    pub arrays: *const Operand,
    pub scalars: *const Operand,
    pub scalar_count: usize,
    pub raised: *mut u8,
}

#[repr(C)]
pub struct Reply {
    pub struct_size: usize,
    pub native: usize,
    pub raised: u32,
    pub compilations: u32,
    pub machine_code: u32,
    pub message: [u8; 1024],
}

#[repr(C)]
#[derive(Default)]
#[allow(clippy::type_complexity)]
pub struct Device {
    pub struct_size: usize,
    pub state: Handle,
    pub description: *const c_char,
    pub supports: Option<unsafe extern "C" fn(Handle, &Action, *const u32, usize, &mut u32, &mut Reply) -> Status>,
    pub execute: Option<unsafe extern "C" fn(Handle, &Instruction, &mut Reply) -> Status>,
    pub launch: Option<unsafe extern "C" fn(Handle, &Launch, &mut Reply) -> Status>,
    pub compile: Option<unsafe extern "C" fn(Handle, &Kernel, &mut Handle, &mut Reply) -> Status>,
    pub release: Option<Dispose>,
    pub alloc: Option<unsafe extern "C" fn(Handle, usize, u32, *const usize, usize, &mut Handle, &mut Reply) -> Status>,
    pub free: Option<Dispose>,
    pub write: Option<unsafe extern "C" fn(Handle, Handle, usize, *const u8, usize, &mut Reply) -> Status>,
    pub read: Option<unsafe extern "C" fn(Handle, Handle, usize, *mut u8, usize, &mut Reply) -> Status>,
    pub sync: Option<unsafe extern "C" fn(Handle, &mut Reply) -> Status>,
}

pub type Dispose = unsafe extern "C" fn(Handle, Handle, &mut Reply) -> Status;
pub type Open = unsafe extern "C" fn(&Request, &mut *const Device, &mut Reply) -> Status;

#[repr(C)]
pub struct Request {
    pub struct_size: usize,
    pub options: *const c_char,
    pub revision: u32,
}

#[repr(C)]
pub struct Plugin {
    pub struct_size: usize,
    pub version: u32,
    pub revision: u32,
    pub open: Option<Open>,
}

impl Plugin {
    pub const fn new(open: Open) -> Plugin {
        Plugin { struct_size: size_of::<Plugin>(), version: VERSION, revision: REVISION, open: Some(open) }
    }
}

impl Request {
    /// # Safety
    /// `options` is a C string that lives as long as the request.
    pub unsafe fn options(&self) -> &CStr {
        // SAFETY: the caller vouches for it.
        unsafe { CStr::from_ptr(self.options) }
    }
}

impl Reply {
    pub(crate) fn new() -> Reply {
        let struct_size = size_of::<Reply>();
        Reply { struct_size, native: 0, raised: 0, compilations: 0, machine_code: 0, message: [0; _] }
    }

    /// Writes as much of the error as fits, and returns its status.
    pub(crate) fn fail(&mut self, error: &Error) -> Status {
        let text = error.to_string().replace('\0', "\\0");
        let length = (0..self.message.len()).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
        self.message[..length].copy_from_slice(&text.as_bytes()[..length]);
        if matches!(error, Error::Memory(_)) { OUT_OF_MEMORY } else { FAILED }
    }

    /// The reply of a call that succeeded, or else its cause as `explain` words it.
    pub(crate) fn checked(self, status: Status, explain: impl FnOnce(&str) -> String) -> Result<Reply> {
        if status == OK {
            return Ok(self);
        }
        let text = match self.message.split(|&byte| byte == 0).next() {
            None | Some([]) => explain(&format!("status {status}, with no message")),
            Some(message) => explain(&String::from_utf8_lossy(message)),
        };
        Err(if status == OUT_OF_MEMORY { Error::Memory(text) } else { Error::Device(text) })
    }
}

/// A copy of one of the plugin's tables, with zeros for the fields that it lacks and without those that we lack.
///
/// # Safety
/// `T` begins with `struct_size` and may be all zeros. `table` is readable for as many bytes as it says.
pub(crate) unsafe fn read_table<T>(table: *const T) -> T {
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller vouches for the source and for the zeros. Whole words are copied, so no pointer is cut.
    unsafe {
        let words = table.cast::<usize>().read().min(size_of::<T>()) / size_of::<usize>();
        copy.as_mut_ptr().cast::<usize>().copy_from(table.cast(), words);
        copy.assume_init()
    }
}

/// # Safety
/// Unless `count` is zero, `first` is the first of `count` values that live for `'a`.
pub(crate) unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for them.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}
