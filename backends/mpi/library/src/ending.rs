//! Ending a job in which the program itself may have initialised MPI.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use ndfuse_core::Result;
use ndfuse_os::library::Library;

use crate::Mpi;
use crate::abi::Handle;
use crate::functions::{call, symbol};

type Hook = extern "C" fn();
type Copy = extern "C" fn(Handle, c_int, *mut c_void, *mut c_void, *mut c_void, &mut c_int) -> c_int;
type Delete = extern "C" fn(Handle, c_int, Hook, *mut c_void) -> c_int;
type CreateKey = unsafe extern "C" fn(Copy, Delete, *mut c_int, *mut c_void) -> c_int;
type SetAttribute = unsafe extern "C" fn(Handle, c_int, Hook) -> c_int;

extern "C" fn never_copy(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: &mut c_int,
) -> c_int {
    *copied = 0;
    0
}

extern "C" fn run_hook(_: Handle, _: c_int, hook: Hook, _: *mut c_void) -> c_int {
    hook();
    0
}

impl Mpi {
    /// Runs `hook` first of all when MPI is finalised. It may call MPI, unless it is this crate that finalises.
    pub fn before_finalizing(&self, hook: Hook) -> Result<()> {
        let (global, mut key) = (Library::this(), 0);
        // SAFETY: the signatures are the standard's, with a function pointer as the attribute's value. MPI's symbols
        // are global and stay loaded. The standard has it delete the attributes of this communicator first.
        unsafe {
            let create: CreateKey = symbol(&global, "MPI_Comm_create_keyval")?;
            let set: SetAttribute = symbol(&global, "MPI_Comm_set_attr")?;
            self.in_turn("MPI_Comm_create_keyval", || create(never_copy, run_hook, &mut key, null_mut()))?;
            self.in_turn("MPI_Comm_set_attr", || set(self.handles.alone, key, hook))
        }
    }

    /// Finalises MPI whoever initialised it, for a process that exits without returning to them. Collective.
    pub fn finalize_for_its_starter(&self) -> Result<()> {
        // SAFETY: `in_turn` makes the call only while MPI is running, and lets none follow it.
        unsafe { call!(self, MPI_Finalize()) }
    }
}
