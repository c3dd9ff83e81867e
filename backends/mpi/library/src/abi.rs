//! What differs between the two binary interfaces: handles, constants and the layout of a status.

use std::ffi::{c_int, c_void};

use ndfuse_core::Result;
use ndfuse_os::library::Library;

use crate::functions::symbol;

/// Libraries of one family share a binary interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Open MPI 3 to 5.
    OpenMpi,
    /// MPICH, Intel MPI, MVAPICH and Cray's MPI.
    Mpich,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Family::OpenMpi => "Open MPI",
            Family::Mpich => "MPICH",
        }
    }
}

/// A pointer in Open MPI and an `int` in MPICH. On 64-bit little-endian Linux either fills one argument slot, and an
/// `int` that is written to a zeroed handle lands in its low half, so one set of signatures serves both.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub(crate) struct Handle(usize);

pub(crate) const HANDLES_FIT: bool =
    cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"), target_endian = "little"));

pub(crate) const THREAD_SERIALIZED: c_int = 2;

/// Room for either family's `MPI_Status`, of 24 or 20 bytes.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Status([c_int; 8]);

impl Status {
    pub fn source(&self, family: Family) -> c_int {
        match family {
            Family::OpenMpi => self.0[0],
            Family::Mpich => self.0[2],
        }
    }
}

macro_rules! predefined {
    ($($name:ident: $open_mpi:literal, $mpich:literal;)*) => {
        /// The predefined handles: addresses of Open MPI's objects, or MPICH's numbers.
        pub(crate) struct Handles {
            $(pub $name: Handle,)*
        }

        impl Handles {
            pub fn find(library: &Library, family: Family) -> Result<Handles> {
                Ok(Handles {
                    $($name: Handle(match family {
                        // SAFETY: only the symbol's address is taken.
                        Family::OpenMpi => unsafe { symbol::<*mut c_void>(library, $open_mpi)? as usize },
                        Family::Mpich => $mpich,
                    }),)*
                })
            }
        }
    };
}

predefined! {
    world: "ompi_mpi_comm_world", 0x4400_0000;
    alone: "ompi_mpi_comm_self", 0x4400_0001;
    errors_return: "ompi_mpi_errors_return", 0x5400_0001;
    no_info: "ompi_mpi_info_null", 0x1c00_0000;
    byte: "ompi_mpi_byte", 0x4c00_010d;
    int32: "ompi_mpi_int32_t", 0x4c00_0439;
    int64: "ompi_mpi_int64_t", 0x4c00_083a;
    uint32: "ompi_mpi_uint32_t", 0x4c00_043d;
    uint64: "ompi_mpi_uint64_t", 0x4c00_083e;
    float32: "ompi_mpi_float", 0x4c00_040a;
    float64: "ompi_mpi_double", 0x4c00_080b;
    max: "ompi_mpi_op_max", 0x5800_0001;
    min: "ompi_mpi_op_min", 0x5800_0002;
    sum: "ompi_mpi_op_sum", 0x5800_0003;
    replace: "ompi_mpi_op_replace", 0x5800_000d;
}

/// The constants that are plain numbers in both families.
pub(crate) struct Constants {
    pub any_source: c_int,
    pub in_place: isize,
    pub split_by_node: c_int,
    pub no_check: c_int,
}

impl Constants {
    pub fn of(family: Family) -> Constants {
        match family {
            Family::OpenMpi => Constants { any_source: -1, in_place: 1, split_by_node: 0, no_check: 1 },
            Family::Mpich => Constants { any_source: -2, in_place: -1, split_by_node: 1, no_check: 1024 },
        }
    }
}
