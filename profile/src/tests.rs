//! What only a very long or an odd run would show, from made-up events.

use std::time::Duration;

use ndfuse_core::Runtime;
use ndfuse_core::backend::{Arg, Backend, Compiler};
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::profile::{Event, Kind, Launch, Line, Span, Step, Work};

use crate::tally::Tally;
use crate::{Format, Report};

struct Idle;

impl Backend for Idle {
    fn name(&self) -> &str {
        "idle"
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, _: &Instruction<Arg<'_>>) -> ndfuse_core::Result<Option<ndfuse_core::Flags>> {
        unreachable!("no launch is on the device")
    }
}

/// The report of launches of one length, one after another, from these lines.
fn report(length: Duration, lines: impl Iterator<Item = Line>) -> Report {
    let (runtime, mut tally) = (Runtime::new(Box::new(Idle)), Tally::new());
    let mut start = tally.start;
    for line in lines {
        let (steps, kind) = (&[Step { name: "add", line, cost: 1 }], Kind::Eager);
        let launch = Launch {
            runtime,
            kind,
            on_host: true,
            is_fallback: false,
            steps,
            shape: &[1],
            stages: &[],
            bytes: 8,
            ended: None,
        };
        tally.add(&Event::Work { span: Span { start, length, own: length }, line, work: Work::Launch(launch) });
        start += length;
    }
    let seconds = (start - tally.start).as_secs_f64();
    tally.into_report(seconds)
}

#[test]
fn a_long_run_is_counted_whole_and_says_what_it_cut() {
    let report = report(Duration::from_millis(1), (0..25_000).map(|at| Line { file: "a.py", number: at % 5000 }));
    assert_eq!((report.totals.kernels.count, report.totals.kernels.bytes), (25_000, 200_000));
    assert_eq!((report.kernels.len(), report.unlisted_launches), (4096, 5 * (5000 - 4096)));
    assert_eq!((report.timeline.spans.len(), report.timeline.cut_at), (20_000, Some(20.0)));
    let table = report.to_string();
    assert!(table.contains("The timeline was cut at 20.0 s") && table.contains("4520 launches are not listed"));
    assert!(report.render(Format::ChromeTrace).contains("the timeline was cut here"));
}

#[test]
fn brief_launches_share_a_span() {
    let report = report(Duration::from_micros(1), (0..25_000).map(|at| Line { file: "a.py", number: at % 2 }));
    let spans: Vec<_> = report.timeline.spans.iter().map(|span| (span.count, span.kernel)).collect();
    assert_eq!((spans, report.timeline.cut_at), (vec![(25_000, None)], None));
}

#[test]
fn the_table_has_nothing_that_a_terminal_would_obey() {
    let report = report(Duration::from_millis(1), [Line { file: "\x1b[2J.py", number: 1 }].into_iter());
    let table = report.with_sources(|_| Some("x + 1 # \x1b[31m".into())).to_string();
    assert!(table.contains("\\u{1b}[2J.py:1  x + 1 # \\u{1b}[31m") && !table.contains('\x1b'), "{table}");
}
