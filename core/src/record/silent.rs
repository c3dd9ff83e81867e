//! Work whose floating-point exceptions are not reported, whatever the caller's error state.

use ndfuse_types::Flags;

use super::Recorder;
use crate::bytecode::{Caller, Origin, Warning};
use crate::runtime::Stop;

struct Silent<'a>(&'a dyn Caller);

impl Caller for Silent<'_> {
    fn origin(&self) -> Origin {
        Origin { watch: Flags::NONE, strict: false, ..self.0.origin() }
    }

    /// These come from work that was recorded earlier.
    fn warn(&self, warning: Warning) {
        self.0.warn(warning);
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
        work(self.runtime.recorder(&Silent(self.caller)))
    }
}
