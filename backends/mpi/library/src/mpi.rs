//! The library's life: starting, calling and ending it.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use ndfuse_core::{Error, Result};
use ndfuse_os::library::Library;

use crate::abi::{Constants, Handles, THREAD_SERIALIZED};
use crate::functions::{Functions, call, symbol};
use crate::{Comm, Family, Launcher, load};

/// MPI, initialised in this process.
pub struct Mpi {
    pub(crate) functions: Functions,
    pub(crate) handles: Handles,
    pub(crate) constants: Constants,
    family: Family,
    /// Never closed: the one `Mpi` is a static.
    library: Library,
    /// Whether we initialised it, and so must finalise it.
    ours: bool,
    process: u32,
    turn: Mutex<()>,
}

static MPI: OnceLock<Result<Mpi>> = OnceLock::new();

impl Mpi {
    /// Loads and initialises MPI, or joins it if the program has done so. With no launcher there is one rank.
    pub fn start() -> Result<&'static Mpi> {
        MPI.get_or_init(Mpi::initialise).as_ref().map_err(Error::clone)
    }

    /// MPI, if [`Mpi::start`] has succeeded.
    pub fn started() -> Option<&'static Mpi> {
        MPI.get()?.as_ref().ok()
    }

    fn initialise() -> Result<Mpi> {
        let launcher = Launcher::detect();
        let (library, family) = load::open(launcher.and_then(|launcher| launcher.family))?;
        // SAFETY: the library is an MPI, and is kept with its functions.
        let functions = unsafe { Functions::find(&library)? };
        let (handles, constants) = (Handles::find(&library, family)?, Constants::of(family));
        let process = std::process::id();
        let mut mpi =
            Mpi { functions, handles, constants, family, library, ours: false, process, turn: Mutex::new(()) };
        let (mut initialised, mut threads, mut size) = (0, 0, 0);
        // SAFETY: the outputs are live, MPI is initialised once, and it accepts null for the command line.
        unsafe {
            call!(mpi, MPI_Initialized(&mut initialised))?;
            mpi.ours = initialised == 0;
            if mpi.ours {
                call!(mpi, MPI_Init_thread(null_mut(), null_mut(), THREAD_SERIALIZED, &mut threads))?;
                call!(mpi, MPI_Comm_set_errhandler(mpi.handles.world, mpi.handles.errors_return))?;
                call!(mpi, MPI_Comm_set_errhandler(mpi.handles.alone, mpi.handles.errors_return))?;
            }
            call!(mpi, MPI_Query_thread(&mut threads))?;
            call!(mpi, MPI_Comm_size(mpi.handles.world, &mut size))?;
        }
        if threads < THREAD_SERIALIZED {
            return Err(Error::Device("ndfuse needs MPI to be initialised with MPI_THREAD_SERIALIZED or more".into()));
        }
        // Under another MPI's launcher, each process takes itself for a whole job of one rank.
        if let Some(Launcher { size: Some(launched @ 2..), family: theirs, .. }) = launcher
            && size == 1
        {
            return Err(Error::Device(format!(
                "the launcher and the MPI library do not match: the launcher{} started {launched} ranks, but the \
                 library ({}) sees one. Use the library's own mpirun, or install the launcher's library",
                theirs.map_or(String::new(), |family| format!(" ({})", family.name())),
                mpi.version(),
            )));
        }
        Ok(mpi)
    }

    /// A communicator of all ranks, whose messages meet nobody else's. Collective.
    pub fn world(&'static self) -> Result<Comm> {
        Comm::duplicate(self, self.handles.world)
    }

    pub fn family(&self) -> Family {
        self.family
    }

    /// The library's name and version, such as `Open MPI v4.1.4`.
    pub fn version(&self) -> String {
        // SAFETY: the call is allowed at any time, and `text` gives it enough room.
        let all = text(|text, length| unsafe { (self.functions.MPI_Get_library_version)(text, length) });
        all.split([',', '\n']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Whether messages may lie in CUDA's device memory.
    pub fn is_cuda_aware(&self) -> bool {
        let mut aware = false;
        // SAFETY: both families give the function this signature.
        let asked = self.in_turn("MPIX_Query_cuda_support", || unsafe {
            let query = symbol::<unsafe extern "C" fn() -> c_int>(&self.library, "MPIX_Query_cuda_support");
            aware = query.is_ok_and(|query| query() == 1);
            0
        });
        asked.is_ok() && aware
    }

    /// Whether calls can be made: MPI is not finalised, and this process is not a fork of the one that started it.
    pub fn is_running(&self) -> bool {
        self.in_turn("MPI_Finalized", || 0).is_ok()
    }

    /// Finalises MPI if it is running and [`Mpi::start`] initialised it. Collective. Later calls are errors.
    pub fn finalize(&self) -> Result<()> {
        // SAFETY: MPI is running, and `in_turn` lets no call follow this one.
        if self.ours && self.is_running() { unsafe { call!(self, MPI_Finalize()) } } else { Ok(()) }
    }

    /// Ends every rank of the job, with this exit status.
    pub fn abort(&self, status: i32) -> ! {
        // SAFETY: the communicator is predefined.
        let _ = unsafe { call!(self, MPI_Abort(self.handles.world, status)) };
        ndfuse_os::process::exit_at_once(status)
    }

    /// Makes one call, while no other thread of ours is in MPI.
    pub(crate) fn in_turn(&self, name: &str, call: impl FnOnce() -> c_int) -> Result<()> {
        if std::process::id() != self.process {
            return Err(Error::Device("MPI cannot be used in a forked process".into()));
        }
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut finalised = 0;
        // SAFETY: the call is allowed at any time.
        unsafe { (self.functions.MPI_Finalized)(&mut finalised) };
        if finalised != 0 {
            return Err(Error::Device("MPI has been finalised".into()));
        }
        match call() {
            0 => Ok(()),
            code => {
                // SAFETY: the code is MPI's own, and `text` gives it enough room.
                let why = text(|text, length| unsafe { (self.functions.MPI_Error_string)(code, text, length) });
                Err(Error::Device(format!("{name} failed: {why}")))
            }
        }
    }
}

/// A string that MPI writes. The longest, MPICH's version, may take 8,192 bytes.
fn text(write: impl FnOnce(*mut c_char, *mut c_int) -> c_int) -> String {
    let mut bytes = vec![0u8; 8193];
    write(bytes.as_mut_ptr().cast(), &mut 0);
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}
