//! What happens around every call.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use ndfuse_core::{Caller, Flags, Origin, Recorder, View, Warning, panic_text};
use ndfuse_os::float::DefaultMode;

use crate::failure::{Failure, Result, Status};
use crate::release;

thread_local! {
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// A running function. C tells no source line, so the function's name is the origin of what it records.
pub struct Call(&'static str);

impl Call {
    /// A recorder on the array's own runtime.
    #[inline]
    pub fn beside(&self, array: &View) -> Recorder<'_> {
        array.runtime().recorder(self)
    }
}

impl Caller for Call {
    fn origin(&self) -> Origin {
        Origin { file: self.0, line: 0, watch: Flags::NONE, strict: false }
    }

    fn warn(&self, _: Warning) {}
}

/// Runs the body of an exported function. A failure or a panic becomes a status and a message.
#[inline(always)]
pub fn call(function: &'static str, body: impl FnOnce(&Call) -> Result) -> Status {
    call_without_arithmetic(function, || {
        let _mode = DefaultMode::enter();
        body(&Call(function))
    })
}

/// As [`call`], for a function that records and runs nothing, and so need not look at the floating-point mode.
#[inline(always)]
pub fn call_without_arithmetic(function: &'static str, body: impl FnOnce() -> Result) -> Status {
    silence_panics();
    IN_CALL.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    IN_CALL.set(false);
    // These may call the library and fail in it, so they come before this call's own message.
    release::run_due();
    match outcome {
        Ok(Ok(())) => Status::Ok,
        Ok(Err(failure)) => failure.report(function),
        Err(panic) => {
            Failure::new(Status::Internal, format!("internal error: {}", panic_text(&*panic))).report(function)
        }
    }
}

/// Keeps our panics off standard error. Other Rust code in a statically linked program keeps its hook.
#[inline]
fn silence_panics() {
    static INSTALLED: Once = Once::new();
    // Setting a hook during a panic would panic.
    if !INSTALLED.is_completed() && !std::thread::panicking() {
        INSTALLED.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                let is_worker = || std::thread::current().name().is_some_and(|name| name.starts_with("ndfuse-"));
                if !IN_CALL.get() && !is_worker() {
                    earlier(info);
                }
            }));
        });
    }
}
