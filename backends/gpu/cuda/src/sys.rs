//! The driver's functions, with cudarc's types.
//!
//! cudarc's own loader tries `libcuda.so` first. That is the linker's name for it, and where a toolkit's `stubs` folder
//! is on the library path it is a stub that only fails.

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};
use std::sync::OnceLock;

pub(crate) use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUfunction_attribute,
    CUgraph, CUgraphExec, CUgraphNode, CUipcMemHandle, CUmodule, CUpointer_attribute, CUresult, CUstream,
};
use ndfuse_os::library::Library;

pub(crate) const LIBRARY: &str = "libcuda.so.1";

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> CUresult,)*
        }

        /// Makes the functions callable, or names one that the library lacks.
        ///
        /// # Safety
        /// The library is NVIDIA's driver.
        pub(crate) unsafe fn bind(library: &'static Library) -> Result<(), &'static str> {
            // SAFETY: the library stays, and the compiler checks each signature against cudarc's.
            let found = unsafe { Functions { $($name: library.symbol(stringify!($name)).ok_or(stringify!($name))?,)* } };
            FUNCTIONS.get_or_init(|| found);
            Ok(())
        }

        $(
            const _: unsafe fn($($type),*) -> CUresult = cudarc::driver::sys::$name;

            #[allow(non_snake_case, clippy::too_many_arguments)]
            pub(crate) unsafe fn $name($($argument: $type),*) -> CUresult {
                let Some(functions) = FUNCTIONS.get() else { return CUresult::CUDA_ERROR_NOT_INITIALIZED };
                // SAFETY: the caller keeps the rules of `cuda.h`.
                unsafe { (functions.$name)($($argument),*) }
            }
        )*
    };
}

functions! {
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxSynchronize();
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDriverGetVersion(version: *mut c_int);
    cuFuncSetAttribute(kernel: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, before: *const CUgraphNode, count: usize,
        launch: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(runnable: CUgraphExec);
    cuGraphExecKernelNodeSetParams_v2(runnable: CUgraphExec, node: CUgraphNode, launch: *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphInstantiateWithFlags(runnable: *mut CUgraphExec, graph: CUgraph, flags: c_ulonglong);
    cuGraphLaunch(runnable: CUgraphExec, stream: CUstream);
    cuInit(flags: c_uint);
    cuIpcCloseMemHandle(address: CUdeviceptr);
    cuIpcGetMemHandle(handle: *mut CUipcMemHandle, address: CUdeviceptr);
    cuIpcOpenMemHandle_v2(address: *mut CUdeviceptr, handle: CUipcMemHandle, flags: c_uint);
    cuLaunchKernel(
        kernel: CUfunction, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint,
        shared_bytes: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemGetAddressRange_v2(start: *mut CUdeviceptr, bytes: *mut usize, address: CUdeviceptr);
    cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize);
    cuMemcpyHtoD_v2(to: CUdeviceptr, from: *const c_void, bytes: usize);
    cuModuleGetFunction(kernel: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute, address: CUdeviceptr);
    cuStreamSynchronize(stream: CUstream);
}
