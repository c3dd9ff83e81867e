//! Why a kernel ended, in words.

use std::cell::RefCell;
use std::sync::Arc;

use ndfuse_core::FusionBreak;
use ndfuse_core::profile::Ended;

/// What a front end knows of the reads and flushes that it is about to ask for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// NumPy is to compute this function in ndfuse's place.
    Fallback(Arc<str>),
    /// This function of the host's tuned libraries is to be called.
    Library(Arc<str>),
    /// A profile starts or ends.
    Profile,
}

thread_local! {
    static CAUSE: RefCell<Option<Cause>> = const { RefCell::new(None) };
}

/// While it lives, the reads and flushes of its thread have a cause.
pub struct Blame(Option<Cause>);

impl Cause {
    pub fn blame(self) -> Blame {
        Blame(CAUSE.replace(Some(self)))
    }

    pub(crate) fn of(ended: &Ended) -> Option<Cause> {
        let applies = matches!(ended.ending, FusionBreak::Read | FusionBreak::Flush);
        // A thread that is ending may have lost the variable.
        CAUSE.try_with(|cause| cause.borrow().clone().filter(|_| applies)).ok().flatten()
    }
}

impl Drop for Blame {
    fn drop(&mut self) {
        CAUSE.set(self.0.take());
    }
}

/// A word for programs, and a clause that can follow "because".
pub fn describe_ending(ending: FusionBreak, operation: Option<&str>, cause: Option<&Cause>) -> (&'static str, String) {
    let next = format!("a later {}", operation.unwrap_or("operation"));
    match (ending, cause) {
        (_, Some(Cause::Fallback(name))) => ("fallback", format!("{name} fell back to NumPy")),
        (_, Some(Cause::Library(name))) => ("library", format!("{name} ran in NumPy's library")),
        (_, Some(Cause::Profile)) => ("profile", "a profile started or ended".into()),
        (FusionBreak::Read, _) => ("read", "the program read an array".into()),
        (FusionBreak::Flush, _) => ("flush", "the program asked for a flush, or read a clock".into()),
        (FusionBreak::Indexing, _) => ("indexing", "indexing by an array or a mask needed its values".into()),
        (FusionBreak::Urgent, _) => ("small", "a small operation could not wait".into()),
        (FusionBreak::Exposed, _) => ("shared", "an operation was on memory that other code can see".into()),
        (FusionBreak::Strict, _) => ("strict", "an operation was under an error state that raises".into()),
        (FusionBreak::FusionOff, _) => ("unfused", "fusion is switched off".into()),
        (FusionBreak::QueueFull, _) => ("queue", "the queue was full".into()),
        (FusionBreak::Overlap, _) => ("overlap", format!("{next} uses the same memory through another view")),
        (FusionBreak::Result, _) => ("result", format!("{next} needs its finished result")),
        (FusionBreak::Mismatch, _) => ("mismatch", format!("{next} cannot share its loop")),
        (FusionBreak::Limit, _) => ("limit", "it reached the limit of operations or arrays".into()),
        _ => ("other", "the planner chose so".into()),
    }
}
