//! One CUDA device.

mod custom;
mod sharing;

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_uint};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use ndfuse_codegen::custom::{CustomDriver, LaunchSize};
use ndfuse_codegen::{Call, Device, Driver, ENTRY_POINT, Gemm, Region};
use ndfuse_core::{Error, Result};

use crate::api::{self, Started, check};
use crate::batches::Launch;
use crate::context::Context;
use crate::cublas::Cublas;
use crate::cufft::Cufft;
use crate::cusolver::Cusolver;
use crate::nvrtc::{Nvrtc, Target};
use crate::sys::{self, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUmodule};

// These two hold for every compute capability that NVRTC supports.
const MOST_THREADS: usize = 1024;
const MOST_PARAMETER_BYTES: usize = 4096;
/// A launch of more groups takes long enough to hide the cost of starting the next.
const MOST_HELD_GROUPS: usize = 1024;

pub struct Cuda {
    device: Device,
    nvrtc: Nvrtc,
    target: Target,
    driver_major: i32,
    /// These take long to load, so each waits for its first use.
    cublas: OnceLock<Option<Cublas>>,
    cufft: OnceLock<Option<Cufft>>,
    cusolver: OnceLock<Option<Cusolver>>,
    context: Arc<Context>,
}

pub struct Memory {
    address: CUdeviceptr,
    context: Arc<Context>,
}

pub struct Function {
    handle: CUfunction,
    module: CUmodule,
    binary: Vec<u8>,
    /// A first launch loads the code and reserves its memory, so it may fail in ways that its caller can mend.
    has_run: Cell<bool>,
    context: Arc<Context>,
}

// SAFETY: the handles belong to the context, not to a thread.
unsafe impl Send for Function {}

impl Cuda {
    /// Opens `cuda<index>`.
    pub fn open(index: usize) -> Result<Cuda> {
        let started = api::start()?;
        if index >= started.device_count {
            return Err(Error::Device(format!("CUDA device {index} is out of range: found {}", started.device_count)));
        }
        let (handle, product, capability) = describe(started, index as c_int)?;
        let driver_major = started.version / 1000;
        let (nvrtc, target) = Nvrtc::find(driver_major, capability)?;
        let device = Device {
            name: api::device_string(index),
            toolchain: format!("{product}\nCUDA {}\n{}", started.version, nvrtc.toolchain(target)),
            product,
            is_processor: false,
            most_threads: MOST_THREADS,
            most_parameter_bytes: MOST_PARAMETER_BYTES,
            divides_exactly: true,
            has_wide_atomics: true,
            groups_cooperate: true,
        };
        let context = Arc::new(Context::retain(started, handle)?);
        let (cublas, cufft, cusolver) = Default::default();
        Ok(Cuda { device, nvrtc, target, driver_major, cublas, cufft, cusolver, context })
    }

    fn cufft(&self) -> Option<&Cufft> {
        self.cufft.get_or_init(|| Cufft::start(&self.context, self.driver_major)).as_ref()
    }

    fn cusolver(&self) -> Option<&Cusolver> {
        self.cusolver.get_or_init(|| Cusolver::start(&self.context, self.driver_major)).as_ref()
    }
}

/// A device's handle, name and compute capability.
fn describe(_: Started, ordinal: c_int) -> Result<(CUdevice, String, i32)> {
    use CUdevice_attribute::{
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
    };
    let (mut device, mut name, mut major, mut minor, action) = (0, [0u8; 256], 0, 0, "describe the device");
    // SAFETY: the driver has started, these calls need no context, and each writes only within what it is given.
    unsafe {
        check(sys::cuDeviceGet(&mut device, ordinal), action)?;
        check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device), action)?;
        check(sys::cuDeviceGetAttribute(&mut major, MAJOR, device), action)?;
        check(sys::cuDeviceGetAttribute(&mut minor, MINOR, device), action)?;
    }
    Ok((device, CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(), 10 * major + minor))
}

impl Driver for Cuda {
    type Memory = Memory;
    type Function = Function;

    fn device(&self) -> &Device {
        &self.device
    }

    fn alloc(&self, bytes: usize) -> Result<Memory> {
        let (mut address, action) = (0, format!("allocate {bytes} bytes on '{}'", self.device.name));
        // SAFETY: it writes one address.
        self.context.call(&action, || unsafe { sys::cuMemAlloc_v2(&mut address, bytes) })?;
        Ok(Memory { address, context: self.context.clone() })
    }

    fn raw(&self, memory: &Memory) -> usize {
        memory.address as usize
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range. The driver has read or staged `bytes` when it returns.
        let copy = || unsafe { sys::cuMemcpyHtoD_v2(memory.at(offset), bytes.as_ptr().cast(), bytes.len()) };
        self.context.call("write to the device", copy)
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range. The copy has finished when the driver returns.
        let copy = || unsafe { sys::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), memory.at(offset), bytes.len()) };
        self.context.call("read from the device", copy)
    }

    /// A failure shows in every later call.
    fn submit(&self) {
        if !self.context.batches().is_empty() {
            _ = self.context.enter(|| ());
        }
    }

    fn sync(&self) -> Result<()> {
        self.context.sync()
    }

    fn build(&self, source: &str) -> Result<Function> {
        // SAFETY: the binary is this toolchain's own.
        unsafe { self.load(&self.nvrtc.compile(source, self.target)?) }
    }

    fn binary(&self, function: &Function) -> Option<Vec<u8>> {
        Some(function.binary.clone())
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Function> {
        // The driver may load a kernel lazily, so the image stays for as long as its module.
        let (binary, mut module) = (binary.to_vec(), null_mut());
        // SAFETY: the caller vouches that this is a whole cubin, or PTX with its zero byte.
        self.context.call("load a kernel", || unsafe { sys::cuModuleLoadData(&mut module, binary.as_ptr().cast()) })?;
        let mut function =
            Function { handle: null_mut(), module, binary, has_run: Cell::new(false), context: self.context.clone() };
        // SAFETY: the module is loaded, and the call writes one handle.
        let find = || unsafe { sys::cuModuleGetFunction(&mut function.handle, module, ENTRY_POINT.as_ptr()) };
        self.context.call("find a kernel", find)?;
        Ok(function)
    }

    unsafe fn launch(
        &self,
        function: &Function,
        groups: usize,
        threads: usize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        if groups > MOST_HELD_GROUPS || !function.has_run.get() {
            // SAFETY: the caller's promises are passed on.
            unsafe { self.launch_sized(function, LaunchSize::linear(groups, threads), arrays, words) }?;
            function.has_run.set(true);
            return Ok(());
        }
        let (groups, threads, arrays) =
            (groups as c_uint, threads as c_uint, arrays.iter().map(|memory| memory.address).collect());
        let is_full = self.context.batches().hold(Launch {
            function: function.handle,
            groups,
            threads,
            arrays,
            words: words.into(),
        });
        if is_full { self.context.enter(|| ()) } else { Ok(()) }
    }

    unsafe fn gemm(&self, product: &Gemm<'_, Memory>) -> Result<bool> {
        let cublas = self.cublas.get_or_init(|| Cublas::start(&self.context, self.driver_major));
        // SAFETY: the caller's promises are passed on.
        cublas.as_ref().map_or(Ok(false), |cublas| unsafe { cublas.gemm(product) })
    }

    fn workspace(&self, call: &Call<'_, Memory>) -> Option<usize> {
        match *call {
            Call::Transform { dtype, length, count, .. } => self.cufft()?.workspace((dtype, length, count)),
            _ => self.cusolver()?.workspace(call).map(|(dtype, elements)| dtype.size() * elements as usize),
        }
    }

    unsafe fn call(&self, call: &Call<'_, Memory>, workspace: &Memory) -> Result<bool> {
        // SAFETY: the caller's promises are passed on.
        let outcome = unsafe {
            match *call {
                Call::Transform { dtype, length, count, inverse, from, to } => self.cufft().map(|cufft| {
                    cufft.transform(
                        (dtype, length, count),
                        inverse,
                        [address_of(from), address_of(to), workspace.address],
                    )
                }),
                _ => self.cusolver().map(|cusolver| cusolver.factor(call, workspace.address)),
            }
        };
        outcome.unwrap_or(Ok(false))
    }
}

pub(crate) fn address_of(region: Region<'_, Memory>) -> CUdeviceptr {
    region.memory.at(region.start)
}

impl Memory {
    pub(crate) fn at(&self, offset: usize) -> CUdeviceptr {
        self.address + offset as CUdeviceptr
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and is not used again.
        self.context.release(|| unsafe { sys::cuMemFree_v2(self.address) });
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        self.context.release(|| {
            self.context.batches().forget(self.handle);
            // SAFETY: the module is ours, and is not used again.
            unsafe { sys::cuModuleUnload(self.module) }
        });
    }
}
