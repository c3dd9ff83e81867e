//! Settings, and the pool of memory.

use std::borrow::Cow;
use std::ffi::c_char;

use ndfuse::runtime::settings::{self, Value};

use crate::boundary::call;
use crate::failure::{Failure, Result, Status};
use crate::handles::RuntimeHandle;
use crate::pointers::{Growing, Out, Text};
use crate::runtimes::lasting;

#[repr(C)]
struct Pool {
    struct_size: usize,
    used_bytes: u64,
    total_bytes: u64,
    limit: u64,
}

fn named(key: &Text) -> Result<Cow<'_, str>> {
    key.get().ok_or_else(|| Failure::value("`key` is NULL"))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_configure(key: Text, value: Text) -> Status {
    call("ndf_configure", |_| {
        Ok(settings::change(&[(&named(&key)?, value.get().map(|text| Value::Text(text.as_ref().into())))])?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_get_setting(key: Text, value: Out<*const c_char>) -> Status {
    call("ndf_get_setting", |_| value.store("value", || Ok(lasting(&settings::look_up(&named(&key)?)?.0.to_string()))))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_get_pool(runtime: RuntimeHandle, pool: Growing<Pool>) -> Status {
    call("ndf_get_pool", |_| {
        pool.store("pool", || {
            let runtime = runtime.get()?;
            Ok(Pool {
                struct_size: size_of::<Pool>(),
                used_bytes: runtime.used_bytes() as u64,
                total_bytes: runtime.total_bytes() as u64,
                limit: runtime.memory_limit().unwrap_or(0) as u64,
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_set_memory_limit(runtime: RuntimeHandle, bytes: u64) -> Status {
    call("ndf_set_memory_limit", |_| {
        runtime.get()?.set_memory_limit(usize::try_from(bytes).ok().filter(|&bytes| bytes > 0));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_free_all_blocks(runtime: RuntimeHandle) -> Status {
    call("ndf_free_all_blocks", |_| {
        runtime.get()?.free_idle_memory();
        Ok(())
    })
}
