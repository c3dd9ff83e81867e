//! A thread that notes where each of Python's threads is, some hundreds of times a second.
//!
//! It never takes the GIL. A thread gives that up only at certain instructions, so samples would gather there, and none
//! would fall inside C code that holds it. It reads the interpreter's memory as a debugger would instead.

mod ledger;
mod positions;
mod stacks;

use std::ffi::{c_int, c_void};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ndfuse_core::profile::{Event, Listener, Listening, listen};
use ndfuse_os::sampling;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rustc_hash::FxHashMap;

use crate::Object;
use crate::boundary::without_panic;
use ledger::Ledger;
use stacks::{Layout, Stack};

const INTERVAL: Duration = Duration::from_millis(3);
/// With deep stacks or many threads the interval grows, so that sampling takes at most one part in this of a processor.
const REST_FOR_WORK: u32 = 20;
/// Some systems advance a thread's clock in steps of up to this many seconds.
const CLOCK_STEP: f64 = 0.02;

#[derive(Default)]
struct Shared(Mutex<Ledger>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener for Shared {
    fn hear(&self, event: &Event<'_>) {
        let start = match *event {
            Event::Work { span, .. } => Some(span.start),
            Event::Pause(length) => Instant::now().checked_sub(length),
            Event::Array { .. } => None,
        };
        if let Some(start) = start {
            self.lock().forget_since(start);
        }
    }
}

/// Another thread is given the processor time that it has used, so one that waits has none. The rest of the wall time
/// goes to `home`, the state of the thread that started the profile.
fn sample(layout: &Layout, home: usize, shared: &Shared, stop: &Receiver<()>) {
    let clocks = || -> FxHashMap<(usize, usize), Duration> {
        let threads = layout.threads(home).into_iter();
        threads.filter_map(|(state, id)| Some(((state, id), sampling::processor_time(id)?))).collect()
    };
    let (mut before, mut last, mut rest, mut unbooked) = (clocks(), Instant::now(), INTERVAL, 0.0);
    let home_id = layout.thread_id(home).unwrap_or(0);
    while stop.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
        let book = |state, id, seconds| layout.stack(state).map(|stack| shared.lock().add(id, stack, seconds));
        let (now, after) = (Instant::now(), clocks());
        unbooked += (now - last).as_secs_f64();
        for (&(state, id), &time) in &after {
            let used = time.saturating_sub(before.get(&(state, id)).copied().unwrap_or_default()).as_secs_f64();
            // A thread that has just come to Python may have run for long outside it.
            let used = used.min((now - last).as_secs_f64() + CLOCK_STEP);
            if used > 0.0 && book(state, id, used).is_some() {
                unbooked -= used;
            }
        }
        // The time of a stack that could not be read goes to the next.
        if unbooked > 0.0 && book(home, home_id, unbooked).is_some() {
            unbooked = 0.0;
        }
        unbooked = unbooked.max(-CLOCK_STEP);
        (before, last, rest) = (after, now, INTERVAL.max(now.elapsed().min(INTERVAL) * REST_FOR_WORK));
    }
}

/// Samples of the time that is outside the work which a profile times.
#[pyclass(module = "ndfuse._native")]
struct StackSampler {
    layout: Layout,
    home: usize,
    shared: Arc<Shared>,
    listening: Option<Listening>,
    /// The thread ends when the sender is dropped.
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

#[pymethods]
impl StackSampler {
    #[new]
    fn new(py: Python<'_>, layout: Layout) -> StackSampler {
        let shared = Arc::new(Shared::default());
        StackSampler {
            layout,
            home: thread_state_address(py),
            listening: Some(listen(shared.clone())),
            shared,
            running: None,
        }
    }

    fn resume(&mut self) -> PyResult<()> {
        if self.running.is_none() && self.listening.is_some() {
            let (layout, home, shared, (sender, stop)) = (self.layout, self.home, self.shared.clone(), mpsc::channel());
            let thread = std::thread::Builder::new().name("ndfuse-sampler".into());
            let thread = sampling::without_signals(|| thread.spawn(move || sample(&layout, home, &shared, &stop)))?;
            self.running = Some((sender, thread));
        }
        Ok(())
    }

    /// Ends the thread.
    fn pause(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            _ = thread.join();
        }
    }

    /// Each stack that was seen, with its seconds.
    fn stop(&mut self) -> PyResult<Vec<(Stack, f64)>> {
        self.pause();
        self.listening = None;
        without_panic(|| Ok(std::mem::take(&mut *self.shared.lock()).into_totals()))
    }
}

/// This thread's stack as a sample would have it, by which a layout is tested.
#[pyfunction]
fn sample_own_stack(py: Python<'_>, layout: Layout) -> PyResult<Option<Stack>> {
    without_panic(|| Ok(layout.stack(thread_state_address(py))))
}

#[pyfunction]
fn thread_state_address(_py: Python<'_>) -> usize {
    // SAFETY: the GIL is held, so the thread has a state.
    unsafe { pyo3::ffi::PyThreadState_Get() }.addr()
}

/// As many of these bytes of the process's memory as can be read.
#[pyfunction]
fn peek(py: Python<'_>, address: usize, length: u16) -> Bound<'_, PyBytes> {
    PyBytes::new(py, &sampling::read(address, length.into()))
}

/// Calls `function` when the main thread next runs Python code. On another thread it is called at once.
#[pyfunction]
fn call_after_return(function: Object<'_>) -> PyResult<()> {
    extern "C" fn call(function: *mut c_void) -> c_int {
        // SAFETY: a pending call has the GIL, and runs once, so it owns the reference that it was queued with.
        let function = unsafe { Bound::from_owned_ptr(Python::assume_attached(), function.cast()) };
        function.call0().map_err(|error| error.restore(function.py())).map_or(-1, |_| 0)
    }
    let is_main = sampling::thread_id() == std::process::id() as usize;
    // SAFETY: the GIL is held, so `call` cannot run before this has given up its reference.
    if is_main && unsafe { pyo3::ffi::Py_AddPendingCall(Some(call), function.as_ptr().cast()) } == 0 {
        std::mem::forget(function);
        return Ok(());
    }
    function.call0().map(drop)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<StackSampler>()?;
    module.add_function(wrap_pyfunction!(sample_own_stack, module)?)?;
    module.add_function(wrap_pyfunction!(thread_state_address, module)?)?;
    module.add_function(wrap_pyfunction!(call_after_return, module)?)?;
    module.add_function(wrap_pyfunction!(peek, module)?)
}
