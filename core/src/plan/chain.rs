//! Joins consecutive groups into one launch where each row depends only on the same row of those before it.
//!
//! A row is everything at one index of the first axis. Softmax is three groups and one launch: a block of rows stays
//! in cache through all three, and what passes only between them needs room for one block.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{BaseId, Batch, Group, Life, duration};
use crate::array::Layout;

const MOST_STAGES: usize = 16;
/// Fewer rows leave threads idle, and longer ones do not stay in cache.
const FEWEST_ROWS: usize = 16;
const MOST_ROW_ELEMENTS: usize = 1 << 16;

/// The bytes of a base that row 0 touches, and the distance to those of row 1.
#[derive(Clone)]
struct Rows {
    first: Range<isize>,
    /// `None` if accesses differ in it.
    pitch: Option<isize>,
    written: bool,
}

impl Rows {
    fn of(layout: &Layout, written: bool) -> Rows {
        let mut row = layout.clone();
        row.shape[0] = 1;
        Rows { first: row.byte_span(), pitch: Some(layout.strides[0] * layout.dtype.size() as isize), written }
    }

    fn merge(&mut self, other: &Rows) {
        self.first = self.first.start.min(other.first.start)..self.first.end.max(other.first.end);
        self.pitch = self.pitch.filter(|_| self.pitch == other.pitch);
        self.written |= other.written;
    }

    /// Whether different rows touch different bytes.
    fn are_apart(&self) -> bool {
        self.pitch.is_some_and(|pitch| self.first.len() <= pitch.unsigned_abs())
    }
}

type Footprint = FxHashMap<BaseId, Rows>;

/// The groups of each launch. Marks the bases that are local to one.
pub(super) fn chain(batch: &Batch<'_>, groups: &[Group<'_>], lives: &mut [Life]) -> Vec<Range<usize>> {
    let (mut launches, mut start) = (Vec::new(), 0);
    while start < groups.len() {
        let mut end = start + 1;
        if end < groups.len() && runs_by_rows(&groups[start]) {
            let mut footprint = footprint_of(&groups[start]);
            while end < groups.len().min(start + MOST_STAGES)
                && !duration::are_too_long(groups[start..=end].iter())
                && extend(&mut footprint, &groups[start], &groups[end])
            {
                end += 1;
            }
            for (&base, rows) in &footprint {
                let Life { kept, groups: touched, .. } = lives[base];
                let inside = touched.is_some_and(|(first, last)| start <= first && first < last && last < end);
                let made_here = groups[start..end].iter().flat_map(|group| &group.roots);
                let made_here = made_here.into_iter().any(|&root| batch.definition[base] == Some(root));
                let fits = rows.first.start >= 0 && rows.pitch.is_some_and(|pitch| rows.first.end <= pitch);
                lives[base].local |= !kept && inside && fits && made_here;
            }
        }
        launches.push(start..end);
        start = end;
    }
    launches
}

fn runs_by_rows(group: &Group<'_>) -> bool {
    let Some((&rows, row)) = group.shape.split_first() else { return false };
    let is_outermost = |layout: &Layout| {
        let pitch = layout.strides[0].abs();
        pitch == 0 || layout.axes().all(|(extent, stride)| extent == 1 || stride.abs() <= pitch)
    };
    !group.closed
        && rows >= FEWEST_ROWS
        && row.iter().product::<usize>() <= MOST_ROW_ELEMENTS
        && !group.folded.is_some_and(|axes| axes.contains(0))
        && group.order.as_ref().is_none_or(|order| order.axes[0] == 0)
        && group.accesses.iter().all(|access| !access.scattered && is_outermost(&access.view.layout))
}

fn footprint_of(group: &Group<'_>) -> Footprint {
    let mut footprint = Footprint::default();
    for access in &group.accesses {
        let rows = Rows::of(&access.view.layout, access.writes);
        footprint.entry(access.base).and_modify(|known| known.merge(&rows)).or_insert(rows);
    }
    footprint
}

/// Adds a group to the launch that began with `first`, if that is sound and they have data in common.
fn extend(footprint: &mut Footprint, first: &Group<'_>, group: &Group<'_>) -> bool {
    if !runs_by_rows(group) || group.shape[0] != first.shape[0] || group.segment != first.segment {
        return false;
    }
    let (mut added, mut shares) = (footprint_of(group), false);
    for (base, rows) in &mut added {
        if let Some(known) = footprint.get(base) {
            rows.merge(known);
            if rows.written && !rows.are_apart() {
                return false;
            }
            shares |= rows.are_apart();
        }
    }
    if shares {
        footprint.extend(added);
    }
    shares
}
