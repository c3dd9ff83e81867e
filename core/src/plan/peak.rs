//! Keeps a flush's memory near what the program would need if its operations ran one at a time.
//!
//! Fusion reorders work. In `for k in range(40): total = total + a @ b[k]`, all the products would be made before one
//! kernel adds them. Such a batch is planned again in segments, and no work moves from one segment to another.

use std::ops::Range;

use super::select::Demand;
use super::{Batch, Plan};

/// A plan may need this much more than the program's own order does, and a fifth besides.
const SLACK_BYTES: usize = 64 << 20;
/// A segment ends once it has freed this much.
const SEGMENT_BYTES: usize = 32 << 20;

/// The entries at which the segments after the first begin.
#[derive(Default)]
pub(super) struct Segments(Vec<usize>);

impl Segments {
    pub fn of(&self, entry: usize) -> usize {
        self.0.partition_point(|&start| start <= entry)
    }
}

/// How a plan uses one base.
#[derive(Clone, Default)]
struct Span {
    /// The first and last entry that touch it.
    entries: Option<(usize, usize)>,
    /// The batch writes it before it reads it, so it may have no memory until then.
    is_new: bool,
    is_stored: bool,
}

/// The segments to plan the batch in, if the plan needs too much memory.
pub(super) fn segments(plan: &Plan<'_>, demands: &[Demand]) -> Option<Segments> {
    let batch = &plan.batch;
    if batch.bases.iter().map(|base| base.bytes).fold(0, usize::saturating_add) <= SLACK_BYTES {
        return None;
    }
    let spans = survey(plan, demands);
    let in_order = peak_in_program_order(plan, &spans);
    (planned_peak(plan, &spans) > in_order + in_order / 5 + SLACK_BYTES).then(|| cut(batch, plan, &spans))
}

fn survey(plan: &Plan<'_>, demands: &[Demand]) -> Vec<Span> {
    let mut spans = vec![Span::default(); plan.batch.bases.len()];
    for (at, links) in plan.batch.links.iter().enumerate().filter(|&(at, _)| demands[at] != Demand::Dead) {
        spans[links.out].is_new |= spans[links.out].entries.is_none() && !links.reads.contains(&links.out);
        for &base in links.reads.iter().chain([&links.out]) {
            spans[base].entries = Some((spans[base].entries.map_or(at, |(first, _)| first), at));
        }
    }
    for (span, life) in spans.iter_mut().zip(&plan.lives) {
        let outlives_kernel = |(first, _)| !span.is_new || life.kept || life.last_read > first;
        span.is_stored = !life.local && life.groups.is_some_and(outlives_kernel);
    }
    spans
}

/// The largest sum of the bytes whose ranges hold one step.
fn peak(steps: usize, ranges: impl Iterator<Item = (Range<usize>, usize)>) -> usize {
    let mut changes = vec![0i128; steps + 1];
    for (range, bytes) in ranges {
        changes[range.start] += bytes as i128;
        changes[range.end] -= bytes as i128;
    }
    let sums = changes.iter().scan(0, |sum, change| {
        *sum += change;
        Some(*sum)
    });
    sums.max().unwrap_or(0) as usize
}

fn planned_peak(plan: &Plan<'_>, spans: &[Span]) -> usize {
    let (launch, steps) = (|group| plan.launches.partition_point(|groups| groups.end <= group), plan.launches.len());
    let ranges = spans.iter().zip(&plan.lives).zip(&plan.batch.bases).filter_map(|((span, life), base)| {
        let (first, last) = life.groups.filter(|_| span.is_stored)?;
        Some((
            if span.is_new { launch(first) } else { 0 }..if life.kept { steps } else { launch(last) + 1 },
            base.bytes,
        ))
    });
    peak(steps, ranges)
}

/// A low estimate of what NumPy needs. It leaves out huge temporaries, which may be ndfuse's own.
fn peak_in_program_order(plan: &Plan<'_>, spans: &[Span]) -> usize {
    let (batch, steps) = (&plan.batch, plan.batch.entries.len());
    let sized = spans.iter().zip(batch.bases.iter().map(|base| base.bytes));
    let largest = sized.clone().filter(|(span, _)| span.is_stored).map(|(_, bytes)| bytes).max().unwrap_or(0);
    let ranges = sized.zip(&batch.named).filter_map(|((span, bytes), &named)| {
        let (first, last) = span.entries.filter(|_| bytes <= largest)?;
        // NumPy may compute a formula in the memory of a temporary that it is the last to read.
        let end = if named { steps } else { last + usize::from(!batch.is_formula(last)) };
        Some((if span.is_new { first } else { 0 }..end, bytes))
    });
    peak(steps, ranges)
}

/// Ends a segment where it has freed enough, and more than the values that would have to be stored to cross the end.
fn cut(batch: &Batch<'_>, plan: &Plan<'_>, spans: &[Span]) -> Segments {
    let (mut freed_by, mut crossing_change) = (vec![0; batch.entries.len()], vec![0i128; batch.entries.len()]);
    for (base, span) in spans.iter().enumerate().filter(|&(base, _)| !batch.named[base]) {
        let (Some((first, last)), bytes) = (span.entries, batch.bases[base].bytes) else { continue };
        if span.is_stored && !plan.lives[base].kept {
            freed_by[last] += bytes;
        } else if span.is_new && !span.is_stored {
            crossing_change[first] += bytes as i128;
            crossing_change[last] -= bytes as i128;
        }
    }
    let (mut starts, mut freed, mut crossing) = (Vec::new(), 0, 0);
    for (at, (bytes, change)) in freed_by.into_iter().zip(crossing_change).enumerate() {
        (freed, crossing) = (freed + bytes, crossing + change);
        if freed >= SEGMENT_BYTES && crossing <= freed as i128 {
            starts.push(at + 1);
            freed = 0;
        }
    }
    Segments(starts)
}
