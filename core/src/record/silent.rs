//! Work whose floating-point exceptions are not reported, whatever the caller's error state.

use ndfuse_types::Flags;

use super::Recorder;
use crate::bytecode::{Caller, Origin, Warning};
use crate::runtime::Stop;

struct Silent<'a>(&'a dyn Caller, Flags);

impl Caller for Silent<'_> {
    fn origin(&self) -> Origin {
        let origin = self.0.origin();
        let watch = origin.watch.without(self.1);
        Origin { watch, strict: origin.strict && watch.any(), ..origin }
    }

    /// These come from work that was recorded earlier.
    fn warn(&self, warning: Warning) {
        self.0.warn(warning);
    }

    fn raises_when_strict(&self) -> bool {
        self.0.raises_when_strict()
    }

    fn defers_held_work(&self) -> bool {
        self.0.defers_held_work()
    }

    fn wait(&self, work: &mut (dyn FnMut() + Send)) {
        self.0.wait(work);
    }

    fn stop_source(&self) -> Option<fn() -> Stop> {
        self.0.stop_source()
    }

    fn resumes(&self) -> bool {
        self.0.resumes()
    }
}

impl Recorder<'_> {
    pub fn silently<T>(&self, work: impl FnOnce(Recorder<'_>) -> T) -> T {
        self.ignoring(Flags::ALL, work)
    }

    pub(crate) fn ignoring<T>(&self, flags: Flags, work: impl FnOnce(Recorder<'_>) -> T) -> T {
        work(self.runtime.recorder(&Silent(self.caller, flags)))
    }
}
