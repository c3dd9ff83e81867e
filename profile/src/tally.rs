//! Adds events up as they come, so that a profile's size depends on the program's text and not on how long it runs.

use std::thread::ThreadId;
use std::time::Instant;

use ndfuse_core::profile::{Ended, Event, Kind, Launch, Line, Span, Work};
use ndfuse_core::{DType, Runtime};
use rustc_hash::FxHashMap;

use crate::ending::Cause;
use crate::report::{self, Amount, LargeArray, Place, Totals};
use crate::timeline::Recording;

const MOST_KERNELS: usize = 4096;
const MOST_ARRAYS: usize = 20;
/// Further names, which only a program that makes them up can have, count as one.
const MOST_NAMES: usize = 4096;

/// An operation's line, and the number of its name.
pub(crate) type Site = (Place, usize);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub device: usize,
    pub kind: Kind,
    pub on_host: bool,
    /// Sorted, and each only once.
    pub sites: Vec<Site>,
}

#[derive(Default)]
pub(crate) struct KernelTally {
    /// Its place in the order of first launches.
    pub number: usize,
    pub amount: Amount,
    pub compile_seconds: f64,
    pub shape: Vec<usize>,
    /// The time of each site.
    pub seconds: Vec<f64>,
    pub endings: FxHashMap<(Ended, Option<Cause>), u64>,
    pub code: String,
}

pub(crate) struct DeviceTally {
    pub runtime: &'static Runtime,
    pub peak_bytes: u64,
}

pub(crate) struct Tally {
    pub start: Instant,
    pub totals: Totals,
    pub peak_bytes: u64,
    pub devices: Vec<DeviceTally>,
    pub names: FxHashMap<String, usize>,
    pub kernels: FxHashMap<Identity, KernelTally>,
    pub unlisted_launches: u64,
    pub operations: FxHashMap<Site, Amount>,
    pub lines: FxHashMap<Place, Totals>,
    pub fallbacks: FxHashMap<(Site, &'static str), Amount>,
    pub transfers: FxHashMap<(Place, &'static str), Amount>,
    pub arrays: Vec<LargeArray>,
    pub recording: Recording,
    /// The time that each thread has spent compiling for its next launch.
    compiling: FxHashMap<ThreadId, f64>,
}

impl Amount {
    fn add(&mut self, seconds: f64, bytes: u64) {
        (self.count, self.seconds, self.bytes) =
            (self.count + 1, self.seconds + seconds, self.bytes.saturating_add(bytes));
    }
}

impl From<Line> for Place {
    fn from(line: Line) -> Place {
        Place { file: line.file, line: line.number }
    }
}

/// The name of a field of [`Totals`], and the way to it.
type Category = (&'static str, fn(&mut Totals) -> &mut Amount);

const KERNELS: Category = ("kernels", |totals| &mut totals.kernels);
const COMPILATION: Category = ("compilation", |totals| &mut totals.compilation);
const TRANSFERS: Category = ("transfers", |totals| &mut totals.transfers);
const FALLBACKS: Category = ("fallbacks", |totals| &mut totals.fallbacks);
const PLANNING: Category = ("planning", |totals| &mut totals.planning);

impl Tally {
    pub fn new() -> Tally {
        let (totals, peak_bytes, devices, names, kernels, unlisted_launches) = Default::default();
        let (operations, lines, fallbacks, transfers, arrays, recording) = Default::default();
        Tally {
            start: Instant::now(),
            totals,
            peak_bytes,
            devices,
            names,
            kernels,
            unlisted_launches,
            operations,
            lines,
            fallbacks,
            transfers,
            arrays,
            recording,
            compiling: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, event: &Event<'_>) {
        match *event {
            Event::Work { span, line, ref work } => self.add_work(span, line.into(), work),
            Event::Array { runtime, line, dtype, shape, bytes } => {
                self.note_device(runtime);
                self.add_array(runtime.device(), line.into(), dtype, shape, bytes as u64);
            }
            Event::Pause(length) => self.start = (self.start + length).min(Instant::now()),
        }
    }

    fn add_work(&mut self, span: Span, place: Place, work: &Work<'_>) {
        let (seconds, mut kernel) = (span.own.as_secs_f64(), None);
        let ((category, field), bytes) = match *work {
            Work::Launch(ref launch) => {
                let category = if launch.is_fallback { FALLBACKS } else { KERNELS };
                kernel = self.add_launch(span, launch, category);
                (category, launch.bytes as u64)
            }
            Work::Planning => (PLANNING, 0),
            Work::Compilation => {
                *self.compiling.entry(std::thread::current().id()).or_default() += seconds;
                (COMPILATION, 0)
            }
            Work::Transfer { bytes, to_device } => {
                let to = if to_device { "device" } else { "host" };
                self.transfers.entry((place, to)).or_default().add(seconds, bytes as u64);
                (TRANSFERS, bytes as u64)
            }
            Work::Fallback(name) => {
                let site = (place, self.number(name));
                self.fallbacks.entry((site, "numpy")).or_default().add(seconds, 0);
                (FALLBACKS, 0)
            }
        };
        field(&mut self.totals).add(seconds, bytes);
        let is_launch = matches!(work, Work::Launch(_));
        if !is_launch {
            field(self.lines.entry(place).or_default()).add(seconds, bytes);
        }
        // A launch comes after its compilation and its transfers, and planning before its launches.
        let start = if is_launch { span.start + (span.length - span.own) } else { span.start };
        let start = start.duration_since(self.start).as_secs_f64();
        let seconds = if matches!(work, Work::Fallback(_)) { span.length.as_secs_f64() } else { seconds };
        self.recording.add(report::Span { category, thread: 0, start, seconds, count: 1, kernel, place });
    }

    /// Shares the launch out among its operations and their lines. Returns its kernel's number, if that is listed.
    fn add_launch(&mut self, span: Span, launch: &Launch<'_>, (_, field): Category) -> Option<usize> {
        let (seconds, bytes) = (span.own.as_secs_f64(), launch.bytes as u64);
        let compiled = self.compiling.remove(&std::thread::current().id()).unwrap_or(0.0);
        let whole: f64 = launch.steps.iter().map(|step| f64::from(step.cost)).sum();
        let share_of = |step: &ndfuse_core::profile::Step<'_>| {
            ((Place::from(step.line), self.number(step.name)), f64::from(step.cost) / whole)
        };
        let mut shares: Vec<(Site, f64)> = launch.steps.iter().map(share_of).collect();
        shares.sort_by_key(|&(site, _)| site);
        shares.dedup_by(|later, first| (later.0 == first.0).then(|| first.1 += later.1).is_some());
        for &(site, share) in &shares {
            self.operations.entry(site).or_default().add(share * seconds, 0);
            if launch.is_fallback {
                self.fallbacks.entry((site, "host")).or_default().add(share * seconds, 0);
            }
        }
        for line in shares.chunk_by(|a, b| a.0.0 == b.0.0) {
            let share: f64 = line.iter().map(|&(_, share)| share).sum();
            field(self.lines.entry(line[0].0.0).or_default()).add(share * seconds, (share * bytes as f64) as u64);
        }

        let (device, sites) = (self.note_device(launch.runtime), shares.iter().map(|&(site, _)| site).collect());
        let (identity, known) =
            (Identity { device, kind: launch.kind, on_host: launch.on_host, sites }, self.kernels.len());
        if known == MOST_KERNELS && !self.kernels.contains_key(&identity) {
            self.unlisted_launches += 1;
            return None;
        }
        let kernel = self.kernels.entry(identity).or_insert_with(|| KernelTally {
            number: known,
            shape: launch.shape.to_vec(),
            seconds: vec![0.0; shares.len()],
            code: launch.stages.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
            ..KernelTally::default()
        });
        kernel.amount.add(seconds, bytes);
        kernel.compile_seconds += compiled;
        kernel.seconds.iter_mut().zip(&shares).for_each(|(total, &(_, share))| *total += share * seconds);
        if launch.shape.iter().product::<usize>() > kernel.shape.iter().product() {
            kernel.shape = launch.shape.to_vec();
        }
        if let Some(ended) = launch.ended {
            *kernel.endings.entry((ended, Cause::of(&ended))).or_default() += 1;
        }
        Some(kernel.number)
    }

    fn number(&mut self, name: &str) -> usize {
        let known = self.names.len();
        let name = if known < MOST_NAMES || self.names.contains_key(name) { name } else { "others" };
        self.names.get(name).copied().unwrap_or_else(|| *self.names.entry(name.into()).or_insert(known))
    }

    /// Looks at the memory that arrays hold, and returns the runtime's number.
    fn note_device(&mut self, runtime: &'static Runtime) -> usize {
        let at = self.devices.iter().position(|known| std::ptr::eq(known.runtime, runtime)).unwrap_or_else(|| {
            self.devices.push(DeviceTally { runtime, peak_bytes: 0 });
            self.devices.len() - 1
        });
        let mut all = 0;
        for device in &mut self.devices {
            let held = device.runtime.held_bytes() as u64;
            (device.peak_bytes, all) = (device.peak_bytes.max(held), all + held);
        }
        self.peak_bytes = self.peak_bytes.max(all);
        self.recording.note_memory(self.start.elapsed().as_secs_f64(), all);
        at
    }

    fn add_array(&mut self, device: &'static str, place: Place, dtype: DType, shape: &[usize], bytes: u64) {
        let dtype = dtype.name();
        let is_like = |known: &&mut LargeArray| {
            (known.bytes, known.place, known.dtype, known.device) == (bytes, place, dtype, device)
                && known.shape == shape
        };
        if let Some(known) = self.arrays.iter_mut().find(is_like) {
            known.count += 1;
        } else if let at @ ..MOST_ARRAYS = self.arrays.partition_point(|known| known.bytes >= bytes) {
            self.arrays.insert(at, LargeArray { device, dtype, shape: shape.to_vec(), bytes, place, count: 1 });
            self.arrays.truncate(MOST_ARRAYS);
        }
    }
}
