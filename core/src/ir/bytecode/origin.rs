//! Who recorded an instruction, and what they are told of it.

use ndfuse_types::Flags;

use crate::runtime::Stop;

/// The line that recorded an instruction, and the floating-point error state there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: &'static str,
    pub line: u32,
    /// The exceptions to report.
    pub watch: Flags,
    /// The instruction must finish before its call returns, as under `errstate(...="raise")`.
    pub strict: bool,
}

/// A place in the user's program. From C it is a function's name and line 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    pub file: &'static str,
    pub number: u32,
}

impl Line {
    pub const UNKNOWN: Line = Line { file: "<unknown>", number: 0 };
}

impl From<Origin> for Line {
    fn from(origin: Origin) -> Line {
        Line { file: origin.file, number: origin.line }
    }
}

/// Floating-point exceptions that an operation raised and that its origin watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warning {
    pub flags: Flags,
    /// NumPy's name for the operation.
    pub operation: &'static str,
    pub origin: Origin,
}

/// The front end on whose behalf the runtime works. No method is called under the runtime's lock.
pub trait Caller {
    /// Where the program is. Small operations ask only when they have something to report.
    fn origin(&self) -> Origin;

    /// The line alone, for a profile. Asking must change nothing.
    fn place(&self) -> Line {
        self.origin().into()
    }

    /// Takes a warning from work that ran during this call, which may have been recorded long before.
    fn warn(&self, warning: Warning);

    /// Whether a warning from a strict origin changes what the program does. A replay is strict only to finish at once.
    fn raises_when_strict(&self) -> bool {
        false
    }

    /// Runs work that may take long. Python releases the GIL around it.
    fn wait(&self, work: &mut (dyn FnMut() + Send)) {
        work();
    }

    /// Whether the caller undertakes to finish the work on held memory before any foreign code runs.
    #[doc(hidden)]
    fn defers_held_work(&self) -> bool {
        false
    }

    /// A function that gives the flag by which this caller stops a flush. A flush that turns out to be long calls it,
    /// under the lock.
    #[doc(hidden)]
    fn stop_source(&self) -> Option<fn() -> Stop> {
        None
    }

    /// Clears the flag after a flush has stopped, and says whether to go on with it.
    #[doc(hidden)]
    fn resumes(&self) -> bool {
        false
    }
}

/// A Rust caller: errors name its line, and floating-point exceptions pass in silence, as they do in Rust.
impl Caller for &'static std::panic::Location<'static> {
    fn origin(&self) -> Origin {
        Origin { file: self.file(), line: self.line(), watch: Flags::NONE, strict: false }
    }

    fn warn(&self, _: Warning) {}
}
