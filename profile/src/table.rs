//! A report for the terminal.

use std::cmp::Reverse;
use std::fmt::{Display, Formatter, Result};

use ndfuse_trace::printable;

use crate::report::{Amount, Kernel, Place, Report};

const MOST_ROWS: usize = 10;
/// Of a kernel's lines, of its endings, and of the arrays.
const MOST_DETAILS: usize = 5;
const MOST_CHARACTERS: usize = 72;

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        self.write_totals(out)?;
        self.notes.iter().try_for_each(|note| writeln!(out, "\n{}", printable(&note.text)))?;
        self.write_other_code(out)?;
        self.write_kernels(out)?;
        let operations = self.operations.iter().map(|operation| {
            let (seconds, name) = (operation.seconds, cut(&operation.name));
            ([time(seconds), self.share(seconds), operation.count.to_string(), name], operation.place)
        });
        self.write_rows(out, "Operations", ["time", "share", "launches", "operation"], operations)?;

        let mut endings: Vec<_> = self.lines.iter().flat_map(|line| &line.endings).collect();
        endings.sort_by_key(|ending| Reverse(ending.count));
        let endings = endings.iter().map(|ending| ([ending.count.to_string(), ending.reason.into()], ending.place));
        self.write_rows(out, "Lines that ended kernels", ["kernels", "reason"], endings)?;

        let fallbacks = self.fallbacks.iter().map(|fallback| {
            let Amount { count, seconds, .. } = fallback.amount;
            let name = cut(&fallback.name) + if fallback.to == "host" { " on the host" } else { "" };
            ([time(seconds), self.share(seconds), count.to_string(), name], fallback.place)
        });
        self.write_rows(out, "Fallbacks", ["time", "share", "calls", "function"], fallbacks)?;

        let transfers = self.transfers.iter().map(|transfer| {
            let Amount { count, seconds, bytes } = transfer.amount;
            (
                [time(seconds), self.share(seconds), count.to_string(), size(bytes as f64), transfer.to.into()],
                transfer.place,
            )
        });
        self.write_rows(out, "Transfers", ["time", "share", "copies", "moved", "to"], transfers)?;

        let arrays = self.arrays.iter().take(MOST_DETAILS).map(|array| {
            let described = format!("{}{:?}", array.dtype, array.shape);
            ([size(array.bytes as f64), array.count.to_string(), described], array.place)
        });
        self.write_rows(out, "Largest arrays", ["size", "made", "array"], arrays)?;
        if self.unlisted_launches > 0 {
            let (launches, kernels) = (self.unlisted_launches, self.kernels.len());
            writeln!(out, "\n{launches} launches are not listed by kernel, being past the first {kernels} kernels.")?;
        }
        let note = |at| writeln!(out, "\nThe timeline was cut at {}. These tables cover the whole run.", time(at));
        self.timeline.cut_at.map_or(Ok(()), note)
    }
}

impl Report {
    fn share(&self, seconds: f64) -> String {
        percent(seconds / self.seconds.max(1e-9))
    }

    fn write_totals(&self, out: &mut Formatter<'_>) -> Result {
        writeln!(out, "ndfuse profile: {}, peak memory {}", time(self.seconds), size(self.peak_bytes as f64))?;
        for device in &self.devices {
            let bandwidth = device.bandwidth.map(|bytes| format!(", bandwidth {}/s", size(bytes))).unwrap_or_default();
            writeln!(out, "  {}: peak {}{bandwidth}", printable(device.name), size(device.peak_bytes as f64))?;
        }
        writeln!(out, "\n  {:<12}{:>9}{:>7}{:>10}{:>10}", "", "time", "share", "count", "moved")?;
        let totals = &self.totals;
        for (name, Amount { count, seconds, bytes }) in [
            ("kernels", totals.kernels),
            ("compilation", totals.compilation),
            ("transfers", totals.transfers),
            ("fallbacks", totals.fallbacks),
            ("planning", totals.planning),
        ] {
            let moved = if bytes > 0 { format!("{:>10}", size(bytes as f64)) } else { String::new() };
            writeln!(out, "  {name:<12}{:>9}{:>7}{count:>10}{moved}", time(seconds), self.share(seconds))?;
        }
        let rest = self.other.seconds;
        writeln!(out, "  {:<12}{:>9}{:>7}", "other code", time(rest), self.share(rest))
    }

    fn write_other_code(&self, out: &mut Formatter<'_>) -> Result {
        let lines = self.other.lines.iter().map(|line| {
            let most = line.packages.first().filter(|package| package.seconds >= line.seconds / 2.0);
            let package = most.map_or("-".into(), |package| cut(&package.name));
            ([time(line.seconds), self.share(line.seconds), package], line.place)
        });
        self.write_rows(out, "Other code, by line", ["time", "share", "mostly in"], lines)?;
        let packages = &self.other.packages;
        if !packages.is_empty() {
            writeln!(
                out,
                "\nOther code, by installed package\n{:>9}{:>7}{:>10}  package",
                "time", "share", "in NumPy"
            )?;
        }
        for package in packages.iter().take(MOST_ROWS) {
            let (spent, share) = (time(package.seconds), self.share(package.seconds));
            let in_numpy = if package.numpy_seconds > 0.0 { time(package.numpy_seconds) } else { "-".into() };
            writeln!(out, "{spent:>9}{share:>7}{in_numpy:>10}  {}", cut(&package.name))?;
        }
        write_rest(out, 2, packages.len(), MOST_ROWS)
    }

    fn write_kernels(&self, out: &mut Formatter<'_>) -> Result {
        let row = |out: &mut Formatter<'_>, [rank, time, share, count, moved, speed, compiled, what]: [&str; 8]| {
            writeln!(out, "{rank:>4}{time:>9}{share:>7}{count:>10}{moved:>10}{speed:>11}{compiled:>9}  {what}")
        };
        if !self.kernels.is_empty() {
            writeln!(out, "\nKernels")?;
            row(out, ["", "time", "share", "launches", "moved", "bandwidth", "compile", "kernel"])?;
        }
        for (kernel, rank) in self.kernels.iter().zip(1..=MOST_ROWS) {
            let Amount { count, seconds, bytes } = kernel.amount;
            let cells = [
                rank.to_string(),
                time(seconds),
                self.share(seconds),
                count.to_string(),
                if bytes > 0 { size(bytes as f64) } else { "-".into() },
                kernel.bandwidth_share.map_or("-".into(), percent),
                if kernel.compile_seconds > 0.0 { time(kernel.compile_seconds) } else { "-".into() },
                self.title(kernel),
            ];
            row(out, cells.each_ref().map(String::as_str))?;
            let mut places: Vec<_> = kernel.operations.iter().map(|operation| operation.place).collect();
            places.dedup();
            places.iter().take(MOST_DETAILS).try_for_each(|&place| writeln!(out, "        {}", self.cite(place)))?;
            write_rest(out, 8, places.len(), MOST_DETAILS)?;
            for ending in kernel.endings.iter().take(MOST_DETAILS) {
                let times =
                    if ending.count == count { String::new() } else { format!(" {} of {count} times", ending.count) };
                writeln!(
                    out,
                    "        ended{times} at {} because {}",
                    self.locate(ending.place),
                    printable(&ending.text)
                )?;
            }
            write_rest(out, 8, kernel.endings.len(), MOST_DETAILS)?;
        }
        write_rest(out, 2, self.kernels.len(), MOST_ROWS)
    }

    fn title(&self, kernel: &Kernel) -> String {
        let on = match kernel.device {
            _ if kernel.on_host => " on the host".into(),
            device if self.devices.len() > 1 => format!(" on {}", printable(device)),
            _ => String::new(),
        };
        format!("{} {:?}{on}", cut(&kernel.name()), kernel.shape)
    }

    /// Columns of figures, then one of words, then the line.
    fn write_rows<const N: usize>(
        &self,
        out: &mut Formatter<'_>,
        title: &str,
        heads: [&str; N],
        rows: impl ExactSizeIterator<Item = ([String; N], Place)>,
    ) -> Result {
        let count = rows.len();
        if count == 0 {
            return Ok(());
        }
        let rows = rows.take(MOST_ROWS).map(|(cells, place)| (cells, self.cite(place)));
        let rows: Vec<_> = [(heads.map(String::from), "line".into())].into_iter().chain(rows).collect();
        writeln!(out, "\n{title}")?;
        for (cells, line) in &rows {
            for (column, cell) in cells.iter().enumerate() {
                let width = rows.iter().map(|row| row.0[column].chars().count()).max().unwrap_or(0);
                if column + 1 < N { write!(out, "  {cell:>width$}") } else { write!(out, "  {cell:<width$}") }?;
            }
            writeln!(out, "  {line}")?;
        }
        write_rest(out, 2, count, MOST_ROWS)
    }

    /// The file goes by its last part, unless another has the same.
    fn locate(&self, Place { file, line }: Place) -> String {
        let last = |path: &'static str| path.rsplit(['/', '\\']).next().unwrap_or(path);
        let is_ambiguous = self.sources.keys().any(|&other| other != file && last(other) == last(file));
        let name = printable(if is_ambiguous { file } else { last(file) });
        if line == 0 { name } else { format!("{name}:{line}") }
    }

    fn cite(&self, place: Place) -> String {
        self.locate(place) + &self.source_of(place).map(|source| format!("  {}", cut(source))).unwrap_or_default()
    }
}

impl Kernel {
    /// Its operations, each named once.
    pub(crate) fn name(&self) -> String {
        let mut names = Vec::new();
        for operation in &self.operations {
            if !names.contains(&&*operation.name) {
                names.push(&operation.name);
            }
        }
        names.join(", ")
    }
}

fn write_rest(out: &mut Formatter<'_>, indent: usize, count: usize, shown: usize) -> Result {
    if count > shown { writeln!(out, "{:indent$}and {} more", "", count - shown) } else { Ok(()) }
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Three digits, and the unit that needs no more. Each unit is a thousand of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

pub(crate) fn time(seconds: f64) -> String {
    if seconds == 0.0 { "0 s".into() } else { scaled(seconds * 1e9, &["ns", "us", "ms", "s"]) }
}

fn size(bytes: f64) -> String {
    scaled(bytes, &["B", "kB", "MB", "GB", "TB", "PB"])
}
