//! The forms of a report.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::report::{Report, Span};

/// It changes only if a field is removed or comes to mean something else.
const JSON_VERSION: u32 = 1;

/// What each form of report starts with, and what follows within [`HEAD_BYTES`].
const MARKS: [(&str, &str); 4] = [
    ("ndfuse profile: ", "peak memory"),
    (r#"{"format":"ndfuse-profile""#, "version"),
    (r#"{"traceEvents":["#, r#"{"name":"ndfuse"}"#),
    ("<!doctype html>", "<title>ndfuse profile</title>"),
];
const HEAD_BYTES: u64 = 1024;

/// A form in which a [`Report`] can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal, and files that end in `.txt`.
    Table,
    /// All the data, for files that end in `.json`.
    Json,
    /// The timeline in Chrome's trace format, which Perfetto opens, for files that end in `.trace.json`.
    ChromeTrace,
    /// A page with a timeline and the annotated source, which needs nothing else, for files that end in `.html`.
    Html,
}

impl Format {
    /// The form that a file's name asks for.
    #[doc(hidden)]
    pub fn of(path: &Path) -> Result<Format, String> {
        let name = path.to_string_lossy().to_lowercase();
        let forms = [
            (".txt", Format::Table),
            (".trace.json", Format::ChromeTrace),
            (".json", Format::Json),
            (".html", Format::Html),
        ];
        let found = forms.into_iter().find(|(end, _)| name.ends_with(end)).map(|(_, format)| format);
        found.ok_or_else(|| {
            format!("a profile's file must end in .txt, .json, .trace.json or .html, and {path:?} does not")
        })
    }

    /// The form for a file that may be written: one that is new, empty or a report. No other is ndfuse's to replace.
    #[doc(hidden)]
    pub fn for_writing(path: &Path) -> io::Result<Format> {
        let format = Format::of(path).map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))?;
        let mut head = Vec::new();
        if path.is_file() {
            File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        }
        let head = String::from_utf8_lossy(&head);
        if head.is_empty() || MARKS.iter().any(|(first, later)| head.starts_with(first) && head.contains(later)) {
            return Ok(format);
        }
        let why = format!("{path:?} exists and is not a profile, so it is not replaced; remove it or name another");
        Err(io::Error::new(io::ErrorKind::AlreadyExists, why))
    }
}

#[derive(Serialize)]
struct Stored<'a> {
    format: &'static str,
    version: u32,
    #[serde(flatten)]
    report: &'a Report,
}

impl Report {
    /// The report in one form.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => self.to_string(),
            Format::Json => to_json(&Stored { format: "ndfuse-profile", version: JSON_VERSION, report: self }),
            Format::ChromeTrace => self.chrome_trace(),
            Format::Html => self.page(),
        }
    }

    /// Writes the report, in the [`Format`] that the end of the name tells. It replaces only an older report.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let format = Format::for_writing(path.as_ref())?;
        std::fs::write(path, self.render(format))
    }

    fn page(&self) -> String {
        // With no `<`, nothing in the data can end its element or start a comment. The script shows it only as text.
        let data = to_json(&(self, &self.sources)).replace('<', "\\u003c");
        let (style, script) =
            (include_str!("page/style.css"), concat!(include_str!("page/report.js"), include_str!("page/timeline.js")));
        format!(include_str!("page/page.html"), style = style, data = data, script = script)
    }

    /// Each kind of work has a track of its own on each thread, since runs of brief spans need not nest.
    fn chrome_trace(&self) -> String {
        let (timeline, micros) = (&self.timeline, |seconds: f64| seconds * 1e6);
        let tracks: BTreeSet<_> = timeline.spans.iter().map(|span| (span.thread, span.category)).collect();
        let tracks: Vec<_> = tracks.into_iter().collect();
        let names = tracks.iter().enumerate().map(|(track, (thread, category))| {
            let name = format!("{category}, thread {thread}");
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track + 1, "args": {"name": name}})
        });
        let spans = timeline.spans.iter().map(|span| {
            let track = tracks.partition_point(|&track| track < (span.thread, span.category)) + 1;
            let (ts, dur, name) = (micros(span.start), micros(span.seconds), self.span_name(span));
            let args = json!({"file": span.place.file, "line": span.place.line, "count": span.count});
            json!({"ph": "X", "name": name, "cat": span.category, "pid": 1, "tid": track, "ts": ts, "dur": dur, "args": args})
        });
        let memory = (timeline.memory.iter()).map(
            |&(at, bytes)| json!({"ph": "C", "name": "memory", "pid": 1, "ts": micros(at), "args": {"bytes": bytes}}),
        );
        let cut = (timeline.cut_at)
            .map(|at| json!({"ph": "i", "name": "the timeline was cut here", "s": "g", "pid": 1, "tid": 1, "ts": micros(at)}));
        let process = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "ndfuse"}});
        let events = [process].into_iter().chain(names).chain(spans).chain(memory).chain(cut);
        let events: Vec<_> = events.map(|event: Value| event.to_string()).collect();
        format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }

    fn span_name(&self, span: &Span) -> String {
        let fallback = self.fallbacks.iter().filter(|it| span.category == "fallbacks" && it.place == span.place);
        match span.kernel {
            Some(kernel) => self.kernels[kernel].name(),
            None if span.count > 1 => format!("brief {}", span.category),
            None => fallback.map(|it| it.name.clone()).reduce(|a, b| a + " or " + &b).unwrap_or(span.category.into()),
        }
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a report has only strings for keys")
}
