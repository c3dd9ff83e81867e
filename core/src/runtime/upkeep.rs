//! Emptying a runtime: its queue, and what it keeps only for speed.

use super::observe::Event;
use crate::build::Recorder;
use crate::error::Result;
use crate::plan::{Ending, Goal};

impl Recorder<'_> {
    /// As [`Recorder::flush`], but it does not wait for the device.
    pub fn submit(&self) -> Result<()> {
        let runtime = self.runtime;
        self.announce(|| Event::Flush);
        self.run_locked(|state, outcome| {
            runtime.flush(state, Goal::Everything { keep_recipes: false }, Ending::Flush, outcome);
            outcome.failure.take().map_or(Ok(()), Err)
        })
    }

    /// Flushes, then drops the idle buffers and the compiled kernels, even if the flush fails.
    pub fn trim(&self) -> Result<()> {
        let (runtime, flushed) = (self.runtime, self.flush());
        let mut state = runtime.lock();
        state.caches = Default::default();
        state.queue.entries.shrink_to_fit();
        runtime.host_pool.idle().clear();
        runtime.device_pool.idle().clear();
        flushed
    }
}
