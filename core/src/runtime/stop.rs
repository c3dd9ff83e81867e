//! Ending a long flush early, as for Ctrl-C. Nothing is lost: what has not been done stays queued.
//!
//! A flush can end before any launch, and inside one that could be run again from its start.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};

use super::State;
use super::execute::Outcome;
use crate::error::{Error, Result};
use crate::record::Recorder;

/// A flush starts to listen once it has come to this many additions, which take a millisecond or more.
const LISTENS_FROM_WORK: usize = 1 << 24;

thread_local!(static CURRENT: Cell<Stop> = const { Cell::new(Stop(None)) });

/// A flag that asks work to stop. Once set, it must stay so until the runtime asks whether its caller resumes.
#[doc(hidden)]
#[derive(Clone, Copy, Default)]
pub struct Stop(pub Option<&'static AtomicBool>);

impl Stop {
    /// That of the launch which this thread has been given. Once it is asked, the launch may leave its outputs in any
    /// state, and may return any result.
    #[inline]
    pub fn current() -> Stop {
        CURRENT.get()
    }

    #[inline]
    pub fn is_asked(self) -> bool {
        self.0.is_some_and(|flag| flag.load(Acquire))
    }

    /// Makes this the current one until the result is dropped.
    pub(super) fn enter(self) -> impl Drop {
        struct Entered(Stop);
        impl Drop for Entered {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        Entered(CURRENT.replace(self))
    }
}

/// What the flushes of one call know of stopping. By default they run to their end.
#[derive(Default)]
pub(super) struct Cancellation {
    source: Option<fn() -> Stop>,
    work: usize,
    pub stop: Stop,
    /// A flush has ended short of its goal.
    pub has_stopped: bool,
}

impl Cancellation {
    /// Whether to stop before a launch of this many additions.
    #[inline]
    pub fn stops_before(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        if self.work >= LISTENS_FROM_WORK {
            self.stop = self.source.take().map_or(self.stop, |source| source());
            self.has_stopped |= self.stop.is_asked();
        }
        self.has_stopped
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.has_stopped { Err(Error::Interrupted) } else { Ok(()) }
    }
}

impl Recorder<'_> {
    /// As [`Recorder::run_locked`], for work that checks for cancellation after its flushes, and may be called again.
    pub(super) fn run_stoppable<T: Send>(
        &self,
        mut work: impl FnMut(&mut State, &mut Outcome) -> Result<T> + Send,
    ) -> Result<T> {
        let (source, mut failure) = (self.caller.stop_source(), None);
        loop {
            let result = self.run_locked(|state, outcome| {
                (outcome.cancellation.source, outcome.failure) = (source, failure.take());
                work(state, outcome).inspect_err(|_| failure = outcome.failure.take())
            });
            if !matches!(result, Err(Error::Interrupted)) {
                return result;
            }
            if !self.caller.resumes() {
                // The user has given up on this work. It runs only if something reads it.
                self.run_locked(|state, _| {
                    state.queue.entries.iter_mut().for_each(|entry| entry.is_owed = false);
                    state.queue.work = 0;
                    Ok(())
                })?;
                return result;
            }
        }
    }
}
