//! Logs. They are `tracing` events. Where the program has no subscriber they go to standard error, and none is
//! installed behind its back, since its own could then no longer be.

use std::fmt::{self, Write as _};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

pub use tracing::Level;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::NoSubscriber;
use tracing::{Event, Metadata, Subscriber};

const LEVELS: [Level; 4] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG];

/// How many of the levels reach standard error.
static SHOWN: AtomicUsize = AtomicUsize::new(2);

/// Takes a message in place of standard error, or declines it. It may be called under any lock, on any thread.
pub type Sink = fn(Level, &str) -> bool;

static SINK: OnceLock<Sink> = OnceLock::new();

/// Logs a message at `ERROR`, `WARN`, `INFO` or `DEBUG`.
#[macro_export]
macro_rules! log {
    ($level:ident, $($message:tt)+) => {
        $crate::log::emit($crate::log::Level::$level, format_args!($($message)+))
    };
}

#[cold]
pub fn emit(level: Level, message: fmt::Arguments<'_>) {
    match level {
        _ if tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>()) => deliver(level, message),
        Level::ERROR => tracing::error!(target: "ndfuse", "{message}"),
        Level::WARN => tracing::warn!(target: "ndfuse", "{message}"),
        Level::INFO => tracing::info!(target: "ndfuse", "{message}"),
        _ => tracing::debug!(target: "ndfuse", "{message}"),
    }
}

/// Sets how many levels reach standard error, from 0 for none to 4 for `DEBUG` too.
pub fn show_levels(count: usize) {
    SHOWN.store(count.min(LEVELS.len()), Relaxed);
}

/// Becomes the subscriber, for a front end whose users can install none.
pub fn subscribe(sink: Option<Sink>) {
    static INSTALLED: Once = Once::new();
    sink.inspect(|&sink| _ = SINK.set(sink));
    INSTALLED.call_once(|| _ = tracing::subscriber::set_global_default(Deliverer));
}

fn deliver(level: Level, message: fmt::Arguments<'_>) {
    let is_taken = SINK.get().is_some_and(|sink| sink(level, &message.to_string()));
    if !is_taken && LEVELS[..SHOWN.load(Relaxed)].contains(&level) {
        // One write keeps a line whole among those of other processes. Unlike `eprintln!`, it cannot panic.
        _ = std::io::stderr().write_all(format!("ndfuse: {message}\n").as_bytes());
    }
}

struct Deliverer;

impl Subscriber for Deliverer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("ndfuse") && LEVELS.contains(metadata.level())
    }

    fn event(&self, event: &Event<'_>) {
        let (mut message, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(fields, " {name}={value:?}"),
            }
        });
        deliver(*event.metadata().level(), format_args!("{message}{fields}"));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
