//! Emptying a runtime's queue, and bounding or dropping what it keeps only for speed.

use std::sync::atomic::Ordering::Relaxed;

use super::observe::Event;
use super::{Runtime, Side};
use crate::backend::pool::Pool;
use crate::error::Result;
use crate::plan::{FusionBreak, Goal};
use crate::record::Recorder;

impl Recorder<'_> {
    /// As [`Recorder::flush`], but it does not wait for the device.
    pub fn submit(&self) -> Result<()> {
        let runtime = self.runtime;
        self.announce(|| Event::Flush);
        self.run_stoppable(|state, outcome| {
            runtime.flush(state, Goal::Everything, FusionBreak::Flush, outcome);
            outcome.cancellation.check()?;
            outcome.failure.take().map_or(Ok(()), Err)
        })
    }

    /// Evaluates each queued operation that has not been, so that its warnings are given. An array that fails keeps
    /// its error, for whoever reads it.
    #[doc(hidden)]
    pub fn evaluate(&self) -> Result<()> {
        if self.runtime.lock().queue.entries.iter().all(|entry| !entry.is_owed) {
            return Ok(());
        }
        self.run_stoppable(|state, outcome| {
            self.runtime.flush(state, Goal::Evaluated, FusionBreak::Flush, outcome);
            outcome.cancellation.check()
        })
    }

    /// Waits for the work that the device has been given. A driver may crash if the process ends meanwhile.
    #[doc(hidden)]
    pub fn wait_for_device(&self) -> Result<()> {
        self.run_locked(|_, _| self.runtime.device.memory().map_or(Ok(()), |memory| memory.sync()))
    }

    /// Runs the queue if it holds too much memory that the program has let go of. It does not wait for another
    /// thread's flush, since the caller may be only watching that thread.
    #[doc(hidden)]
    pub fn release_inputs(&self) -> Result<()> {
        let Ok(state) = self.runtime.state.try_lock() else { return Ok(()) };
        if !state.queue.holds_too_much(&state.key) {
            return Ok(());
        }
        drop(state);
        self.run_stoppable(|state, outcome| {
            self.runtime.shorten_queue(state, outcome);
            outcome.cancellation.check()
        })
    }

    /// Flushes, then drops the idle buffers and the compiled kernels, even if the flush fails.
    pub fn trim(&self) -> Result<()> {
        let (runtime, flushed) = (self.runtime, self.flush());
        let mut state = runtime.lock();
        state.caches = Default::default();
        state.queue.entries.shrink_to_fit();
        drop(state);
        runtime.free_idle_memory();
        flushed
    }
}

impl Runtime {
    /// The pool of the memory that the device works on.
    fn own_pool(&self) -> &Pool {
        if self.memory(Side::Device).is_some() { &self.device_pool } else { &self.host_pool }
    }

    /// The bytes of the device's memory that arrays hold.
    pub fn used_bytes(&self) -> usize {
        self.own_pool().used_bytes.load(Relaxed)
    }

    /// Those, and the bytes that lie idle in the pool.
    pub fn total_bytes(&self) -> usize {
        self.own_pool().total_bytes()
    }

    pub fn memory_limit(&self) -> Option<usize> {
        self.own_pool().limit()
    }

    /// Bounds [`Runtime::total_bytes`] from now on. Arrays that exist already are kept.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.own_pool().set_limit(bytes);
    }

    /// Gives the idle buffers back to the system and to the driver.
    pub fn free_idle_memory(&self) {
        let freed = self.host_pool.free_idle() + self.device_pool.free_idle();
        if freed > 0 {
            crate::log!(DEBUG, "gave back {freed} idle bytes of {}", self.device());
        }
    }
}
