//! An interpreter for the PTX that NVRTC makes of ndfuse's kernels. The tests' CUDA driver, `gpu/fakes/cuda.c`, runs
//! its launches here.
//!
//! A launch fails if it leaves an allocation, makes a misaligned access, reads memory that nothing has written, or has
//! threads that do not all meet at a barrier or a shuffle. Threads run one at a time, from one of those to the next, in an
//! [`Order`]. So a kernel that depends on their order gives other results, but nothing here shows time or true concurrency.
//!
//! Only the instructions that the kernels use are known. Any other is an error when the module is loaded.

mod float;
mod integer;
mod launch;
mod memory;
mod module;
mod parse;
#[cfg(test)]
mod tests;
mod thread;

use std::ffi::{CStr, c_char, c_int};
use std::sync::{Mutex, MutexGuard, PoisonError};

use launch::{Counts, Launch, Order};
use memory::Global;
use module::Module;

type Result<T> = std::result::Result<T, String>;

#[derive(Default)]
struct Device {
    global: Global,
    counts: Counts,
}

fn device() -> MutexGuard<'static, Device> {
    static DEVICE: std::sync::LazyLock<Mutex<Device>> = std::sync::LazyLock::new(Mutex::default);
    DEVICE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn reported<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|fault| eprintln!("PTX fault: {fault}")).ok()
}

/// Null if the text has something that is not known here.
///
/// # Safety
/// `text` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptx_load(text: *const c_char) -> Option<Box<Module>> {
    // SAFETY: the caller vouches for the string.
    reported(parse::module(&unsafe { CStr::from_ptr(text) }.to_string_lossy())).map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn ptx_unload(_module: Box<Module>) {}

/// Lets kernels use some memory. If `is_checked`, they may read only what has been written.
///
/// # Safety
/// The memory stays valid until `ptx_unmap`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptx_map(start: *mut u8, bytes: usize, is_checked: bool) {
    // SAFETY: the caller's promise is passed on.
    unsafe { device().global.map(start, bytes, is_checked) }
}

#[unsafe(no_mangle)]
extern "C" fn ptx_unmap(start: *mut u8) {
    device().global.unmap(start);
}

/// Notes that the host has written these bytes.
#[unsafe(no_mangle)]
extern "C" fn ptx_written(start: *mut u8, bytes: usize) {
    reported(device().global.write(start.addr() as u64, bytes).map(drop));
}

#[unsafe(no_mangle)]
extern "C" fn ptx_parameter_bytes(module: &Module, number: usize) -> usize {
    module.parameters.get(number).map_or(0, |place| place.len())
}

/// Returns 0 if the kernel ran without a fault. The variable `FAKE_CUDA_ORDER` names the order.
///
/// # Safety
/// There is a parameter of the right size for each of the kernel's.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptx_launch(
    module: &Module,
    grid: &[u32; 3],
    block: &[u32; 3],
    shared_bytes: u32,
    parameters: *const *const u8,
) -> c_int {
    let mut bytes = vec![0; module.parameters.last().map_or(0, |last| last.end)];
    for (number, place) in module.parameters.iter().enumerate() {
        // SAFETY: the caller vouches for this parameter.
        bytes[place.clone()]
            .copy_from_slice(unsafe { std::slice::from_raw_parts(*parameters.add(number), place.len()) });
    }
    let order = match std::env::var("FAKE_CUDA_ORDER").as_deref() {
        Ok("forwards") => Order::Forwards,
        Ok("backwards") => Order::Backwards,
        _ => Order::Shuffled,
    };
    let launch = Launch { module, grid: *grid, block: *block, shared_bytes: shared_bytes as usize, order };
    let Device { global, counts } = &mut *device();
    reported(launch.run(bytes, global, counts)).map_or(1, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn ptx_counts(counts: &mut Counts) {
    *counts = device().counts;
}
