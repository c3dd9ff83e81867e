//! MPI's functions, as the standard declares them.

use std::ffi::{c_char, c_int};

use ndfuse_core::{Error, Result};
use ndfuse_os::library::Library;

use crate::abi::{Handle, Status};

/// # Safety
/// `T` is the symbol's type, and is not used after `library` is closed.
pub(crate) unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.symbol::<T>(name) };
    found.ok_or_else(|| Error::Device(format!("the MPI library has no {name}: MPI 3 is needed")))
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Functions {
            /// # Safety
            /// `library` is an MPI, and stays open.
            pub unsafe fn find(library: &Library) -> Result<Functions> {
                // SAFETY: each signature is the standard's, with handles as `Handle` describes them.
                unsafe { Ok(Functions { $($name: symbol(library, stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    MPI_Abort(Handle, c_int);
    MPI_Accumulate(*const u8, c_int, Handle, c_int, isize, c_int, Handle, Handle, Handle);
    MPI_Comm_dup(Handle, *mut Handle);
    MPI_Comm_free(*mut Handle);
    MPI_Comm_rank(Handle, *mut c_int);
    MPI_Comm_set_errhandler(Handle, Handle);
    MPI_Comm_size(Handle, *mut c_int);
    MPI_Comm_split_type(Handle, c_int, c_int, Handle, *mut Handle);
    MPI_Compare_and_swap(*const u8, *const u8, *mut u8, Handle, c_int, isize, Handle);
    MPI_Error_string(c_int, *mut c_char, *mut c_int);
    MPI_Finalize();
    MPI_Finalized(*mut c_int);
    MPI_Get(*mut u8, c_int, Handle, c_int, isize, c_int, Handle, Handle);
    MPI_Get_accumulate(*const u8, c_int, Handle, *mut u8, c_int, Handle, c_int, isize, c_int, Handle, Handle, Handle);
    MPI_Get_elements_x(*const Status, Handle, *mut i64);
    MPI_Get_library_version(*mut c_char, *mut c_int);
    MPI_Iallgatherv(*const u8, c_int, Handle, *mut u8, *const c_int, *const c_int, Handle, Handle, *mut Handle);
    MPI_Iallreduce(*const u8, *mut u8, c_int, Handle, Handle, Handle, *mut Handle);
    MPI_Ibarrier(Handle, *mut Handle);
    MPI_Ibcast(*mut u8, c_int, Handle, c_int, Handle, *mut Handle);
    MPI_Init_thread(*mut c_int, *mut *mut *mut c_char, c_int, *mut c_int);
    MPI_Initialized(*mut c_int);
    MPI_Iprobe(c_int, c_int, Handle, *mut c_int, *mut Status);
    MPI_Irecv(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    MPI_Isend(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    MPI_Query_thread(*mut c_int);
    MPI_Test(*mut Handle, *mut c_int, *mut Status);
    MPI_Type_commit(*mut Handle);
    MPI_Type_create_hindexed(c_int, *const c_int, *const isize, Handle, *mut Handle);
    MPI_Type_free(*mut Handle);
    MPI_Win_allocate(isize, c_int, Handle, Handle, *mut *mut u8, *mut Handle);
    MPI_Win_allocate_shared(isize, c_int, Handle, Handle, *mut *mut u8, *mut Handle);
    MPI_Win_flush_all(Handle);
    MPI_Win_free(*mut Handle);
    MPI_Win_lock_all(c_int, Handle);
    MPI_Win_set_errhandler(Handle, Handle);
    MPI_Win_sync(Handle);
    MPI_Win_unlock_all(Handle);
}

/// Calls an MPI function in its turn, and makes an error of its status. It goes in an `unsafe` block.
macro_rules! call {
    ($mpi:expr, $name:ident($($argument:expr),*)) => {
        $mpi.in_turn(stringify!($name), || ($mpi.functions.$name)($($argument),*))
    };
}
pub(crate) use call;
