//! Joins consecutive groups that work row by row into one launch, for a device whose work-groups each take whole rows.
//!
//! ```text
//! top = x.max(-1, keepdims=True)
//! e = exp(x - top)
//! y = e / e.sum(-1, keepdims=True)
//! ```
//!
//! These are three groups, and row `i` of each needs only row `i` of the others. So they are one launch, to which `top`,
//! `e` and the sums are local. The rows are numbered by the *leading* axes: those before the folded ones.

use std::ops::Range;

use super::group::Access;
use super::{BaseId, Batch, Group, Life};
use crate::array::Layout;
use crate::backend::leading_axes;
use crate::bytecode::{Action, Fold};

/// A launch is compiled as one kernel, whose parameters and time to build are limited.
const MOST_GROUPS: usize = 8;
/// A longer row is shared between work-groups.
const MOST_ROW_ELEMENTS: usize = 8192;

/// The groups of each launch. Marks the bases that are local to one.
pub(super) fn join(batch: &Batch<'_>, groups: &[Group<'_>], lives: &mut [Life]) -> Vec<Range<usize>> {
    let (mut launches, mut start) = (Vec::new(), 0);
    while start < groups.len() {
        let launch = start..start + longest_launch(batch, &groups[start..groups.len().min(start + MOST_GROUPS)]);
        let members = &groups[launch.clone()];
        for base in members.iter().flat_map(Group::bases) {
            let Life { kept, groups, .. } = lives[base];
            let is_inside = groups.is_some_and(|(first, last)| start <= first && first < last && last < launch.end);
            let mut accesses = members.iter().flat_map(|group| &group.accesses);
            let is_made = batch.is_new[base] && accesses.any(|access| access.base == base && access.writes);
            lives[base].local |= is_inside && is_made && !kept;
        }
        start = launch.end;
        launches.push(launch);
    }
    launches
}

/// How many of these groups make a launch. Several do only if one of them folds.
fn longest_launch(batch: &Batch<'_>, groups: &[Group<'_>]) -> usize {
    let Some((fold, folded)) = groups.iter().enumerate().find_map(|(at, group)| Some((at, group.folded?))) else {
        return 1;
    };
    let leading = &groups[fold].shape[..leading_axes(groups[fold].shape, folded)];
    let joins = |&at: &usize| {
        let touches =
            |base: BaseId| groups[..=at].iter().flat_map(|group| &group.accesses).filter(move |a| a.base == base);
        groups[at].segment == groups[0].segment
            && has_rows(batch, &groups[at], leading)
            && groups[at].bases().all(|base| !touches(base).any(|a| a.writes) || keep_to_rows(touches(base), leading))
    };
    Some((0..groups.len()).take_while(joins).count()).filter(|&length| length > fold).unwrap_or(1)
}

/// Whether the group has these leading axes, outermost in memory, and reduces along all the others or along none.
fn has_rows(batch: &Batch<'_>, group: &Group<'_>, leading: &[usize]) -> bool {
    let (ndim, rows) = (leading.len(), leading.iter().product::<usize>());
    let scans =
        |&root: &usize| matches!(batch.entries[root].instruction.action, Action::Fold { fold: Fold::Scan(_), .. });
    let lies_in_rows = |access: &Access<'_>| {
        let steps = access.view.layout.axes().map(|(extent, stride)| if extent > 1 { stride.abs() } else { 0 });
        let widest = steps.clone().skip(ndim).max().unwrap_or(0);
        access.scattered || steps.take(ndim).all(|step| step == 0 || step >= widest)
    };
    ndim > 0
        && !group.closed
        && group.shape.starts_with(leading)
        && group.size / rows <= MOST_ROW_ELEMENTS
        && group.folded.is_none_or(|axes| {
            leading_axes(group.shape, axes) == ndim && axes.count_in(group.shape) == group.size / rows
        })
        && !group.roots.iter().any(scans)
        && group.accesses.iter().all(lies_in_rows)
}

/// Whether all these accesses to one base have the same bytes for a row, apart from those of any other row.
fn keep_to_rows<'g>(accesses: impl Iterator<Item = &'g Access<'g>>, leading: &[usize]) -> bool {
    let mut common: Option<(isize, Range<isize>)> = None;
    for access in accesses {
        let Some((pitch, bytes)) = first_row(&access.view.layout, leading).filter(|_| !access.scattered) else {
            return false;
        };
        let (known_pitch, known) = common.get_or_insert((pitch, bytes.clone()));
        *known = known.start.min(bytes.start)..known.end.max(bytes.end);
        if *known_pitch != pitch || known.end - known.start > pitch {
            return false;
        }
    }
    true
}

/// The bytes from one row to the next, if the rows are evenly spaced, and the bytes of the first.
fn first_row(layout: &Layout, leading: &[usize]) -> Option<(isize, Range<isize>)> {
    let ndim = Some(leading.len()).filter(|_| layout.shape.starts_with(leading))?;
    let axes = |axes: Range<usize>| Layout {
        shape: layout.shape[axes.clone()].into(),
        strides: layout.strides[axes].into(),
        ..*layout
    };
    let [(_, stride)] = axes(0..ndim).merged_axes()[..] else { return None };
    Some((stride * layout.dtype.size() as isize, axes(ndim..layout.ndim()).byte_span()))
}
