//! What a profile has found. The JSON form has these fields, so they may be added to but not changed.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::other::{Note, OtherCode};

/// A finished profile. It displays as the table. Times are in seconds, and lists have the largest entry first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// From its start to its end, by the wall clock.
    pub seconds: f64,
    /// The time in each kind of work, on all threads.
    pub totals: Totals,
    /// The most memory that arrays held, on all devices together.
    pub peak_bytes: u64,
    /// The devices that did anything.
    pub devices: Vec<DeviceUse>,
    /// Launches of the same operations from the same lines count as one kernel.
    pub kernels: Vec<Kernel>,
    /// Launches that are in the totals but not in `kernels`, which has a limit.
    pub unlisted_launches: u64,
    /// The kernels' time, by operation and line.
    pub operations: Vec<Operation>,
    /// The time in `totals`, by line.
    pub lines: Vec<LineUse>,
    /// What was left to NumPy, or by a device to the host.
    pub fallbacks: Vec<Fallback>,
    /// Copies between the host and a device's own memory.
    pub transfers: Vec<Transfer>,
    /// The largest arrays that were given memory.
    pub arrays: Vec<LargeArray>,
    /// What happened when.
    pub timeline: Timeline,
    pub(crate) other: OtherCode,
    pub(crate) notes: Vec<Note>,
    #[serde(skip)]
    pub(crate) sources: BTreeMap<&'static str, Vec<String>>,
}

/// A line of the program. From C it is the name of a function, and line 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// As the program names it.
    pub file: &'static str,
    /// Counted from 1.
    pub line: u32,
}

/// How much there was of some work.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Amount {
    /// How often it was done.
    pub count: u64,
    /// The time that it took, without that of other work inside it.
    pub seconds: f64,
    /// What it read and wrote, where that is known.
    pub bytes: u64,
}

/// Each kind of work. No time is in two of them.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Launches of any kind.
    pub kernels: Amount,
    /// Making kernels' code.
    pub compilation: Amount,
    /// Copies between the host and a device.
    pub transfers: Amount,
    /// Work left to NumPy or to the host.
    pub fallbacks: Amount,
    /// Flushes: choosing the kernels, and allocating their arrays.
    pub planning: Amount,
}

/// A device in a profile.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// The device string.
    pub name: &'static str,
    /// The bytes that a large copy on it reads and writes in a second.
    pub bandwidth: Option<f64>,
    /// The most memory that its arrays held, their copies on the host included.
    pub peak_bytes: u64,
}

/// The launches of one kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// `fused`, `immediate`, `library`, `indexing` or `custom`.
    pub kind: &'static str,
    /// The device string.
    pub device: &'static str,
    /// It ran on the host, not on that device.
    pub on_host: bool,
    /// Its launches.
    #[serde(flatten)]
    pub amount: Amount,
    /// The time that it took to compile, which is not in `amount`.
    pub compile_seconds: f64,
    /// Its bytes in a second, over the device's bandwidth. Arrays that stay in a cache can take it past 1.
    pub bandwidth_share: Option<f64>,
    /// The loop nest of its largest launch.
    pub shape: Vec<usize>,
    /// What it computes, in the order of the lines. `count` is that of its launches.
    pub operations: Vec<Operation>,
    /// Why it took in nothing further. Only a fused kernel has any.
    pub endings: Vec<Ending>,
    /// The kernel IR of its first launch.
    pub code: String,
}

/// An operation at one line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Operation {
    /// NumPy's name for it.
    pub name: String,
    /// Where it was recorded.
    #[serde(flatten)]
    pub place: Place,
    /// The launches that it was in.
    pub count: u64,
    /// Its part of their time. That of a fused kernel is divided by the estimated cost of each operation.
    pub seconds: f64,
}

/// One reason for which a kernel ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Ending {
    /// A word that stays the same between releases, such as `read`, `overlap` or `fallback`.
    pub reason: &'static str,
    /// The reason for people.
    pub text: String,
    /// The line that ended the kernel.
    #[serde(flatten)]
    pub place: Place,
    /// How many launches ended so.
    pub count: u64,
}

/// The work that one line asked for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineUse {
    /// The line.
    #[serde(flatten)]
    pub place: Place,
    /// Its text, if the file could be read.
    pub source: Option<String>,
    /// The sum of `totals`.
    pub seconds: f64,
    /// Its part of each kind of work.
    pub totals: Totals,
    /// The kernels that it ended, by reason.
    pub endings: Vec<Ending>,
}

/// Calls at one line that the device did not compute.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fallback {
    /// The function or the operation.
    pub name: String,
    /// `numpy` or `host`.
    pub to: &'static str,
    /// The line.
    #[serde(flatten)]
    pub place: Place,
    /// The calls.
    #[serde(flatten)]
    pub amount: Amount,
}

/// Copies in one direction for one line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Transfer {
    /// `device` or `host`.
    pub to: &'static str,
    /// The line that needed the values there.
    #[serde(flatten)]
    pub place: Place,
    /// The copies.
    #[serde(flatten)]
    pub amount: Amount,
}

/// Arrays of one type and shape from one line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LargeArray {
    /// The device string.
    pub device: &'static str,
    /// NumPy's name for the type.
    pub dtype: &'static str,
    /// The shape of each.
    pub shape: Vec<usize>,
    /// The size of each.
    pub bytes: u64,
    /// The line that first needed its memory.
    #[serde(flatten)]
    pub place: Place,
    /// How many were given memory.
    pub count: u64,
}

/// The first part of a run, in order. Times count from the profile's start.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// In the order in which they ended.
    pub spans: Vec<Span>,
    /// Pairs of a time, and the memory that arrays held from then.
    pub memory: Vec<(f64, u64)>,
    /// When it reached its limit, if it did. All else in a report covers the whole run.
    pub cut_at: Option<f64>,
}

/// A piece of work, or a run of very short ones.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// The name of a field of [`Totals`].
    pub category: &'static str,
    /// Threads are numbered from 0 as they first appear.
    pub thread: usize,
    /// When it began.
    pub start: f64,
    /// Until it ended.
    pub seconds: f64,
    /// How many pieces it stands for.
    pub count: u64,
    /// Its position in the report's kernels, if all the pieces are launches of one.
    pub kernel: Option<usize>,
    /// The line of its first piece.
    #[serde(flatten)]
    pub place: Place,
}
