//! NVIDIA's run-time compiler. It needs no driver and no GPU.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use ndfuse_codegen::dialect;
use ndfuse_core::{Error, Result};
use ndfuse_os::library::Library;

use crate::libraries::{NVRTC, candidates};

/// NumPy's bits: no contraction, subnormals kept, and correctly rounded division and square root. The last
/// lets users write functions without `__device__`.
const OPTIONS: [&str; 6] =
    ["--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--disable-warnings", "-default-device"];

type Program = *mut c_void;
type Strings = *const *const c_char;

/// What to compile for. The number is a compute capability, as in 80 for 8.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Machine code. Any driver of the compiler's major release loads it, which is not true of PTX.
    Cubin(i32),
    /// For a GPU that the compiler does not know. The driver finishes the compilation.
    Ptx(i32),
}

/// The pair of functions that fetch one product of a compilation.
struct Output {
    size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
    copy: unsafe extern "C" fn(Program, *mut u8) -> c_int,
}

pub struct Nvrtc {
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: Output,
    cubin: Output,
    ptx: Output,
    version: (c_int, c_int),
    capabilities: Vec<c_int>,
}

impl Nvrtc {
    /// The first compiler, of this major release or older, that can compile for a GPU, and how it does.
    pub fn find(newest_major: i32, capability: i32) -> Result<(Nvrtc, Target)> {
        // CUDA 12's wheels work with every later driver, and CUDA 13's have dropped the GPUs before capability 7.5.
        let extra = if newest_major >= 13 && capability >= 75 { "cuda13" } else { "cuda" };
        let mut problem =
            format!("NVRTC, which compiles CUDA kernels, was not found: `pip install 'ndfuse[{extra}]'` brings it");
        for nvrtc in candidates(NVRTC, newest_major).filter_map(Nvrtc::bind) {
            match nvrtc.capabilities.iter().copied().filter(|&known| known <= capability).max() {
                Some(known) if known == capability => return Ok((nvrtc, Target::Cubin(known))),
                Some(older) => return Ok((nvrtc, Target::Ptx(older))),
                None => {
                    let (major, minor) = nvrtc.version;
                    let capability = format!("{}.{}", capability / 10, capability % 10);
                    problem =
                        format!("the GPU, of compute capability {capability}, is too old for NVRTC {major}.{minor}");
                }
            }
        }
        Err(Error::Device(problem))
    }

    fn bind(library: Library) -> Option<Nvrtc> {
        // NVIDIA's libraries are not made to be unloaded.
        let library = &*Box::leak(Box::new(library));
        // SAFETY: the types are those in `nvrtc.h`, and the library stays. The three calls write only the integers that
        // they are given, the last as many as the one before it counted.
        unsafe {
            let output = |name: &str| {
                let (size, copy) = (format!("nvrtcGet{name}Size"), format!("nvrtcGet{name}"));
                Some(Output { size: library.symbol(&size)?, copy: library.symbol(&copy)? })
            };
            let list = |name| library.symbol::<unsafe extern "C" fn(*mut c_int) -> c_int>(name);
            let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int = library.symbol("nvrtcVersion")?;
            let (mut version, mut count) = ((0, 0), 0);
            succeeded(get_version(&mut version.0, &mut version.1))?;
            succeeded(list("nvrtcGetNumSupportedArchs")?(&mut count))?;
            let mut capabilities = vec![0; usize::try_from(count).ok()?];
            succeeded(list("nvrtcGetSupportedArchs")?(capabilities.as_mut_ptr()))?;
            Some(Nvrtc {
                create: library.symbol("nvrtcCreateProgram")?,
                compile: library.symbol("nvrtcCompileProgram")?,
                destroy: library.symbol("nvrtcDestroyProgram")?,
                log: output("ProgramLog")?,
                cubin: output("CUBIN")?,
                ptx: output("PTX")?,
                version,
                capabilities,
            })
        }
    }

    /// Everything but the source that a binary depends on.
    pub(crate) fn toolchain(&self, target: Target) -> String {
        format!("NVRTC {:?} {target:?} {OPTIONS:?}\n{}", self.version, dialect::CUDA)
    }

    /// Compiles a rendered kernel to what `cuModuleLoadData` takes. PTX ends in a zero byte.
    pub fn compile(&self, source: &str, target: Target) -> Result<Vec<u8>> {
        let (architecture, output) = match target {
            Target::Cubin(capability) => (format!("--gpu-architecture=sm_{capability}"), &self.cubin),
            Target::Ptx(capability) => (format!("--gpu-architecture=compute_{capability}"), &self.ptx),
        };
        let string = |text: &str| CString::new(text).expect("generated code has no zero byte");
        let source = string(&[dialect::CUDA, source].concat());
        let options: Vec<CString> = OPTIONS.into_iter().chain([architecture.as_str()]).map(string).collect();
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, and the program is used only between its creation and its destruction.
        unsafe {
            let status = (self.create)(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
            succeeded(status).ok_or_else(|| Error::Device(format!("NVRTC failed to create a program ({status})")))?;
            let status = (self.compile)(program, pointers.len() as c_int, pointers.as_ptr());
            let outcome = succeeded(status).and_then(|()| output.fetch(program)).ok_or_else(|| {
                let log = self.log.fetch(program).unwrap_or_default();
                let log = String::from_utf8_lossy(&log);
                Error::Device(format!("NVRTC failed to compile a kernel ({status}):\n{}", log.trim_end_matches('\0')))
            });
            (self.destroy)(&mut program);
            outcome
        }
    }
}

impl Output {
    /// # Safety
    /// The program exists.
    unsafe fn fetch(&self, program: Program) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller vouches for the program.
        succeeded(unsafe { (self.size)(program, &mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: there is room for the size that NVRTC gave.
        succeeded(unsafe { (self.copy)(program, bytes.as_mut_ptr()) })?;
        Some(bytes).filter(|bytes| !bytes.is_empty())
    }
}

fn succeeded(status: c_int) -> Option<()> {
    (status == 0).then_some(())
}
