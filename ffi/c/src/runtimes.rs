//! Versions, devices and their runtimes.

use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, OnceLock, PoisonError};

use ndfuse_core::Runtime;

use crate::boundary::call;
use crate::codes::API_VERSION;
use crate::failure::{Failure, Status};
use crate::handles::{Object, RuntimeHandle};
use crate::pointers::{Growing, Out, Text};

#[repr(C)]
struct Stats {
    struct_size: usize,
    kernels: u64,
    eager_kernels: u64,
    machine_code_kernels: u64,
    compilations: u64,
    allocations: u64,
    fallbacks: u64,
    transfers: u64,
    used_bytes: u64,
    peak_bytes: u64,
}

/// A device string for C, which lasts as long as the process.
pub fn lasting(device: &str) -> *const c_char {
    static KNOWN: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let text = CString::new(device).unwrap_or_default();
    let at = known.iter().position(|&known| known == &*text).unwrap_or_else(|| {
        known.push(Box::leak(text.into_boxed_c_str()));
        known.len() - 1
    });
    known[at].as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ndf_api_version() -> i32 {
    API_VERSION
}

#[unsafe(no_mangle)]
extern "C" fn ndf_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn ndf_list_device(index: i32, device: Out<*const c_char>) -> Status {
    static PRESENT: OnceLock<Vec<String>> = OnceLock::new();
    call("ndf_list_device", |_| {
        device.store("device", || {
            let index = usize::try_from(index).map_err(|_| Failure::value(format!("`index` cannot be {index}")))?;
            Ok(PRESENT.get_or_init(ndfuse::devices).get(index).map_or(std::ptr::null(), |device| lasting(device)))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_open(api_version: i32, device: Text, result: Out<RuntimeHandle>) -> Status {
    call("ndf_open", |_| {
        if !(API_VERSION / 1000 * 1000..=API_VERSION).contains(&api_version) {
            let [wanted, offered] = [api_version, API_VERSION].map(|both| format!("{}.{}", both / 1000, both % 1000));
            let cause = format!("the program was built for API {wanted}, but this libndfuse offers {offered}");
            return Err(Failure::new(Status::Version, cause));
        }
        ndfuse_core::log::subscribe(None);
        let open = |device: std::borrow::Cow<'_, str>| ndfuse::runtime::open(&device);
        result.create(|| Ok(device.get().map_or_else(ndfuse::runtime::from_environment, open)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_close(runtime: RuntimeHandle) -> Status {
    call("ndf_close", |call| {
        let runtime = runtime.end()?;
        if !<&Runtime>::table().objects().any(|&other| std::ptr::eq(other, runtime)) {
            // The handle has ended whatever happens here, and a failure stays with the arrays that it spoils.
            _ = runtime.recorder(call).trim();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_get_device(runtime: RuntimeHandle, device: Out<*const c_char>) -> Status {
    call("ndf_get_device", |_| device.store("device", || Ok(lasting(runtime.get()?.device()))))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_get_stats(runtime: RuntimeHandle, stats: Growing<Stats>) -> Status {
    call("ndf_get_stats", |_| {
        stats.store("stats", || {
            let stats = runtime.get()?.stats();
            Ok(Stats {
                struct_size: size_of::<Stats>(),
                kernels: stats.kernels,
                eager_kernels: stats.eager_kernels,
                machine_code_kernels: stats.machine_code_kernels,
                compilations: stats.compilations,
                allocations: stats.allocations,
                fallbacks: stats.fallbacks,
                transfers: stats.transfers,
                used_bytes: stats.used_bytes as u64,
                peak_bytes: stats.peak_bytes as u64,
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_flush(runtime: RuntimeHandle) -> Status {
    call("ndf_flush", |call| Ok(runtime.get()?.recorder(call).submit()?))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_sync(runtime: RuntimeHandle) -> Status {
    call("ndf_sync", |call| Ok(runtime.get()?.recorder(call).flush()?))
}
