//! A call of NumPy's, as a profile sees it.

use std::sync::Arc;

use ndfuse_core::View;
use ndfuse_core::profile::{self, Kind, Launch, Span, Step, Timer, Work};
use ndfuse_profile::{Blame, Cause};
use pyo3::prelude::*;

use crate::fallback::Role;
use crate::{Object, caller, device};

pub struct TimedCall {
    name: Arc<str>,
    is_library: bool,
    /// Until the arguments have been exported.
    blame: Option<Blame>,
    timing: Option<(Timer, Span)>,
}

impl TimedCall {
    /// `None` unless a profile is running and the call is of a kind that counts.
    #[inline]
    pub fn begin(target: &Object<'_>, role: Role) -> Option<TimedCall> {
        let counts = profile::is_on() && !matches!(role, Role::Converts | Role::Lends);
        counts.then(|| TimedCall::new(target, role == Role::Library))
    }

    #[cold]
    fn new(target: &Object<'_>, is_library: bool) -> TimedCall {
        let named = target.py().import("ndfuse._fallback_report").and_then(|it| it.call_method1("name_of", (target,)));
        let name: Arc<str> = named.map_or("a function".into(), |name| name.to_string().into());
        let cause = if is_library { Cause::Library(name.clone()) } else { Cause::Fallback(name.clone()) };
        TimedCall { name, is_library, blame: Some(cause.blame()), timing: None }
    }

    /// Times NumPy's own part.
    pub fn time<T>(timed: &mut Option<TimedCall>, call: impl FnOnce() -> T) -> T {
        let Some(timed) = timed else { return call() };
        timed.blame = None;
        let (timer, result) = (Timer::start(), call());
        timed.timing = timer.map(|timer| (timer, timer.span()));
        result
    }

    /// Reports a call that has proved to be on arrays. `first` is the first of them that is ours.
    #[cold]
    pub fn finish(self, py: Python<'_>, first: Option<&View>) -> PyResult<()> {
        let Some((timer, span)) = self.timing else { return Ok(()) };
        let (name, line) = (&*self.name, caller::line(py));
        if !self.is_library {
            timer.finish(span, line, Work::Fallback(name));
            return Ok(());
        }
        let launch = Launch {
            runtime: first.map_or_else(device::current, |view| Ok(view.runtime()))?,
            kind: Kind::Library,
            on_host: true,
            is_fallback: false,
            steps: &[Step { name, line, cost: 1 }],
            shape: first.map_or(&[], View::shape),
            stages: &[],
            bytes: 0,
            ended: None,
        };
        timer.finish(span, line, Work::Launch(launch));
        Ok(())
    }
}
