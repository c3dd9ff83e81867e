//! Turns a tally into a report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ndfuse_core::profile::Kind;

use crate::ending::describe_ending;
use crate::other::OtherCode;
use crate::report::{DeviceUse, Ending, Fallback, Kernel, LineUse, Operation, Place, Report, Totals, Transfer};
use crate::tally::{Identity, KernelTally, Site, Tally};

/// A longer file is no one's own text, and would swamp the page.
const MOST_SOURCE_BYTES: u64 = 1 << 20;

impl Tally {
    /// It measures the bandwidth of each device that has not been measured.
    pub fn into_report(self, seconds: f64) -> Report {
        let mut names = vec![""; self.names.len()];
        self.names.iter().for_each(|(name, &number)| names[number] = name);
        let operation =
            |(place, name): Site, count, seconds| Operation { name: names[name].into(), place, count, seconds };
        let devices = self.devices.iter().enumerate().map(|(number, device)| {
            let has_run = self.kernels.keys().any(|kernel| kernel.device == number && !kernel.on_host);
            let bandwidth = has_run.then(|| device.runtime.bandwidth()).flatten();
            DeviceUse { name: device.runtime.device(), bandwidth, peak_bytes: device.peak_bytes }
        });
        let devices: Vec<_> = devices.collect();

        let tallies = longest_first(self.kernels.into_iter(), |(_, tally)| tally.amount.seconds);
        let mut ranks = vec![0; tallies.len()];
        tallies.iter().enumerate().for_each(|(rank, (_, tally))| ranks[tally.number] = rank);
        let mut timeline = self.recording.timeline;
        timeline.spans.iter_mut().for_each(|span| span.kernel = span.kernel.map(|number| ranks[number]));
        let kernel = |(identity, tally): (Identity, KernelTally)| {
            let (device, amount) = (&devices[identity.device], tally.amount);
            // The bytes of an indexing loop are only a bound.
            let is_comparable = !identity.on_host && identity.kind != Kind::Indexing && amount.seconds > 0.0;
            let bandwidth = device.bandwidth.filter(|_| is_comparable);
            let sites = identity.sites.iter().zip(&tally.seconds);
            let endings = tally.endings.iter().map(|((ended, cause), &count)| {
                let (reason, text) = describe_ending(ended.ending, ended.operation, cause.as_ref());
                Ending { reason, text, place: ended.line.into(), count }
            });
            Kernel {
                kind: kind_name(identity.kind),
                device: device.name,
                on_host: identity.on_host,
                amount,
                compile_seconds: tally.compile_seconds,
                bandwidth_share: bandwidth.map(|bandwidth| amount.bytes as f64 / amount.seconds / bandwidth),
                shape: tally.shape,
                operations: sites.map(|(&site, &seconds)| operation(site, amount.count, seconds)).collect(),
                endings: merged(endings.collect()),
                code: tally.code,
            }
        };
        let kernels: Vec<_> = tallies.into_iter().map(kernel).collect();

        let operations = self.operations.iter().map(|(&site, amount)| operation(site, amount.count, amount.seconds));
        let fallbacks = (self.fallbacks.iter()).map(|(&((place, name), to), &amount)| Fallback {
            name: names[name].into(),
            to,
            place,
            amount,
        });
        let transfers = self.transfers.iter().map(|(&(place, to), &amount)| Transfer { to, place, amount });
        let mut report = Report {
            seconds,
            totals: self.totals,
            peak_bytes: self.peak_bytes,
            unlisted_launches: self.unlisted_launches,
            operations: longest_first(operations, |operation| operation.seconds),
            lines: lines(self.lines.into_iter(), &kernels),
            fallbacks: longest_first(fallbacks, |fallback| fallback.amount.seconds),
            transfers: longest_first(transfers, |transfer| transfer.amount.seconds),
            arrays: self.arrays,
            devices,
            kernels,
            timeline,
            other: OtherCode { seconds: (seconds - self.totals.seconds()).max(0.0), ..OtherCode::default() },
            notes: Vec::new(),
            sources: BTreeMap::new(),
        };
        report.notes.extend(report.note_on_kernels());
        report
    }
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Fused => "fused",
        Kind::Eager => "immediate",
        Kind::Library => "library",
        Kind::Indexing => "indexing",
        Kind::Custom => "custom",
    }
}

pub(crate) fn longest_first<T>(entries: impl Iterator<Item = T>, seconds: impl Fn(&T) -> f64) -> Vec<T> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
    entries
}

/// Those that say the same are counted together, and the most frequent comes first.
fn merged(mut endings: Vec<Ending>) -> Vec<Ending> {
    endings.sort_by(|a, b| (a.place, &a.text).cmp(&(b.place, &b.text)));
    endings.dedup_by(|later, first| {
        ((later.place, &later.text) == (first.place, &first.text)).then(|| first.count += later.count).is_some()
    });
    endings.sort_by_key(|ending| Reverse(ending.count));
    endings
}

fn lines(totals: impl Iterator<Item = (Place, Totals)>, kernels: &[Kernel]) -> Vec<LineUse> {
    let mut lines: BTreeMap<_, _> = totals.map(|(place, totals)| (place, (totals, Vec::new()))).collect();
    for ending in kernels.iter().flat_map(|kernel| &kernel.endings) {
        lines.entry(ending.place).or_default().1.push(ending.clone());
    }
    let lines = lines.into_iter().map(|(place, (totals, endings))| LineUse {
        place,
        source: None,
        seconds: totals.seconds(),
        totals,
        endings: merged(endings),
    });
    longest_first(lines, |line| line.seconds)
}

impl Totals {
    pub(crate) fn seconds(&self) -> f64 {
        [self.kernels, self.compilation, self.transfers, self.fallbacks, self.planning].iter().map(|a| a.seconds).sum()
    }
}

impl Report {
    /// Gives the report the text of its files. Where `find` has none, the file is read.
    #[doc(hidden)]
    pub fn with_sources(mut self, find: impl Fn(&str) -> Option<String>) -> Report {
        let places = self.lines.iter().map(|line| line.place).chain(self.arrays.iter().map(|array| array.place));
        let places = places.chain(self.other.lines.iter().map(|line| line.place));
        for Place { file, .. } in places.filter(|place| place.line > 0) {
            self.sources.entry(file).or_insert_with(|| {
                let text =
                    find(file).or_else(|| read_source(file)).filter(|text| text.len() as u64 <= MOST_SOURCE_BYTES);
                text.unwrap_or_default().lines().map(String::from).collect()
            });
        }
        for at in 0..self.lines.len() {
            self.lines[at].source = self.source_of(self.lines[at].place).map(String::from);
        }
        for at in 0..self.other.lines.len() {
            self.other.lines[at].source = self.source_of(self.other.lines[at].place).map(String::from);
        }
        self
    }

    pub(crate) fn source_of(&self, place: Place) -> Option<&str> {
        Some(self.sources.get(place.file)?.get((place.line as usize).checked_sub(1)?)?.trim())
    }
}

fn read_source(file: &str) -> Option<String> {
    std::fs::metadata(file).ok().filter(|about| about.is_file() && about.len() <= MOST_SOURCE_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
}
