//! What a profile shows, and its reports.
//!
//! A [`Session`] listens to every runtime, and `tally` adds up what it hears. `summary` makes a [`Report`] of that,
//! `other` adds a front end's samples, and `table` and `output` write it.

mod ending;
mod other;
mod output;
mod report;
mod summary;
mod table;
mod tally;
mod timeline;

use std::sync::{Arc, Mutex, PoisonError};

use ndfuse_core::profile::{Event, Listener, Listening, listen};

pub use ending::{Blame, Cause, describe_ending};
pub use other::Sampled;
pub use output::Format;
pub use report::*;
use tally::Tally;

/// A profile that is running. Any number may run at once, and each hears all threads and devices.
pub struct Session {
    tally: Arc<Shared>,
    listening: Listening,
}

struct Shared(Mutex<Tally>);

impl Listener for Shared {
    fn hear(&self, event: &Event<'_>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).add(event);
    }
}

impl Session {
    pub fn start() -> Session {
        let tally = Arc::new(Shared(Mutex::new(Tally::new())));
        Session { listening: listen(tally.clone()), tally }
    }

    /// The first report on a device takes the time to measure its bandwidth.
    pub fn stop(self) -> Report {
        drop(self.listening);
        let tally = std::mem::replace(&mut *self.tally.0.lock().unwrap_or_else(PoisonError::into_inner), Tally::new());
        let seconds = tally.start.elapsed().as_secs_f64();
        tally.into_report(seconds)
    }
}

#[cfg(test)]
mod tests;
