//! Timing the work of every runtime in the process. Unlike an observer, a listener changes nothing that runs.

mod bandwidth;
mod event;
mod hooks;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

pub use crate::bytecode::Line;
pub use event::{Ended, Event, Kind, Launch, Span, Step, Work, name_of};
pub(super) use hooks::{Profiler, Single, finish_flush, note_array, work_for};

/// Hears the events of all threads, on the thread that has them and often under a runtime's lock. It must not call a
/// runtime.
pub trait Listener: Send + Sync {
    fn hear(&self, event: &Event<'_>);
}

static IS_ON: AtomicBool = AtomicBool::new(false);
static LISTENERS: RwLock<Vec<Arc<dyn Listener>>> = RwLock::new(Vec::new());

thread_local! {
    /// The line that is calling a runtime.
    static CALLER: Cell<Line> = const { Cell::new(Line::UNKNOWN) };
    /// The line that the present work is for: the caller's, or in a flush the one that recorded it.
    static SUBJECT: Cell<Line> = const { Cell::new(Line::UNKNOWN) };
    /// All the time that this thread's spans have taken, by which a span tells how much lay in others inside it.
    static SPENT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// The thread is calling a backend for something that is not the program's work.
    static UNHEARD: Cell<bool> = const { Cell::new(false) };
}

/// Whether anything listens. It is all that the hot paths pay.
#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// A listener hears events until this is dropped.
pub struct Listening(Arc<dyn Listener>);

pub fn listen(listener: Arc<dyn Listener>) -> Listening {
    let mut listeners = LISTENERS.write().unwrap_or_else(PoisonError::into_inner);
    listeners.push(listener.clone());
    IS_ON.store(true, Relaxed);
    Listening(listener)
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut listeners = LISTENERS.write().unwrap_or_else(PoisonError::into_inner);
        listeners.retain(|listener| !Arc::ptr_eq(listener, &self.0));
        IS_ON.store(!listeners.is_empty(), Relaxed);
    }
}

fn emit(event: &Event<'_>) {
    LISTENERS.read().unwrap_or_else(PoisonError::into_inner).iter().for_each(|listener| listener.hear(event));
}

/// Times a piece of work on one thread. It may be dropped if the work fails.
#[derive(Clone, Copy)]
pub struct Timer {
    start: Instant,
    spent_before: Duration,
}

impl Timer {
    /// `None` unless anything listens.
    #[inline(always)]
    pub fn start() -> Option<Timer> {
        is_on().then(Timer::now)
    }

    #[cold]
    fn now() -> Timer {
        Timer { spent_before: SPENT.get(), start: Instant::now() }
    }

    /// The time so far.
    pub fn span(&self) -> Span {
        let length = self.start.elapsed();
        Span { start: self.start, length, own: length.saturating_sub(SPENT.get().saturating_sub(self.spent_before)) }
    }

    /// Reports the work. The time that this takes counts towards no span.
    #[cold]
    pub fn finish(self, span: Span, line: Line, work: Work<'_>) {
        emit(&Event::Work { span, line, work });
        SPENT.set(self.spent_before + self.start.elapsed());
    }
}

pub(super) fn unheard<T>(work: impl FnOnce() -> T) -> T {
    UNHEARD.set(true);
    let result = work();
    UNHEARD.set(false);
    result
}

/// Runs `build`, and counts its time as compilation. It is for code that a backend makes during a launch.
pub fn compiling<T>(build: impl FnOnce() -> T) -> T {
    let timer = Timer::start().filter(|_| !UNHEARD.get());
    let built = build();
    if let Some(timer) = timer {
        timer.finish(timer.span(), SUBJECT.get(), Work::Compilation);
    }
    built
}
