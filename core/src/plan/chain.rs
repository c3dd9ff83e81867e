//! Joins consecutive groups into one launch, which sweeps down their rows together and so stays in the cache.
//!
//! ```text
//! for step in range(20):
//!     new = u.copy()
//!     new[1:-1] = 0.5 * (u[2:] + u[:-2])
//!     u = new
//! ```
//!
//! These 40 groups are one launch, in which each step runs one row behind the last. The 19 arrays that pass between the
//! steps are *local*: they get no memory but a few rows. Softmax is the simplest case, three groups with no lag.

use std::ops::Range;
use std::sync::LazyLock;

use ndfuse_types::Op;

use super::{BaseId, Batch, Group, Life, duration};
use crate::array::Layout;
use crate::backend::wavefront::{LoopNest, Operand, Wavefront, Window};
use crate::bytecode::{Action, Axes, Fold};

/// The groups in a launch. Planning takes the square of their number, which only large arrays repay.
const MOST_GROUPS: usize = 128;
const MOST_SMALL_GROUPS: usize = 16;
const SMALL_GROUP: usize = 1 << 16;
/// Fewer rows leave threads idle, and longer ones do not stay in cache.
const FEWEST_ROWS: usize = 16;
const MOST_ROW_ELEMENTS: usize = 1 << 18;
/// The rows between the first group and the last should fit the last cache.
const MOST_ELEMENTS_IN_FLIGHT: usize = 1 << 21;
/// A constant array is left to the system's zero pages if others touch less than this part of it.
const SPARSE: usize = 4;

/// The rows must make this many independent bands. It follows the machine and not the number of threads in use, which
/// so changes no plan.
static FEWEST_BANDS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).saturating_mul(2).max(8));

/// The groups of each launch. Marks the bases that are local to one.
pub(super) fn chain(batch: &Batch<'_>, groups: &[Group<'_>], lives: &mut [Life]) -> Vec<Range<usize>> {
    if groups.len() < 2 {
        return (0..groups.len()).map(|group| group..group + 1).collect();
    }
    let nests: Vec<LoopNest<'_>> = groups.iter().map(|group| loop_nest(batch, group)).collect();
    let mut touched = vec![0usize; batch.bases.len()];
    for (group, base) in groups.iter().flat_map(|group| group.bases().map(move |base| (group, base))) {
        touched[base] = touched[base].saturating_add(group.size);
    }
    let may_join: Vec<bool> = groups.iter().zip(&nests).map(|(group, nest)| may_join(group, nest, &touched)).collect();
    let (mut launches, mut start) = (Vec::new(), 0);
    while start < groups.len() {
        let is_candidate = |&at: &usize| may_join[at] && groups[at].segment == groups[start].segment;
        let end = start + (start..groups.len()).take(MOST_GROUPS).take_while(is_candidate).count();
        let end = (start..end).find(|&at| is_total(batch, &groups[at])).map_or(end, |total| total + 1);
        let (length, wavefront) = longest_launch(batch, start, &groups[start..end], &nests[start..end], lives);
        let launch = start..start + length;
        if let Some(wavefront) = wavefront {
            for base in groups[launch.clone()].iter().flat_map(Group::bases) {
                lives[base].local = lives[base].local || can_be_local(batch, base, &launch, &wavefront, lives);
            }
        }
        launches.push(launch);
        start += length;
    }
    launches
}

/// Whether a group folds a large array to one value, in an order that can be cut into pieces. It may end a launch whose
/// other groups make only its inputs.
fn is_total(batch: &Batch<'_>, group: &Group<'_>) -> bool {
    let is_sequential = |&root: &usize| {
        matches!(
            batch.entries[root].instruction.action,
            Action::Fold { fold: Fold::Scan(_) | Fold::Reduce(Op::Multiply), .. }
        )
    };
    group.size >= SMALL_GROUP
        && group.folded.is_some_and(|axes| axes.count_in(group.shape) == group.size)
        && group.order.as_ref().is_none_or(|order| order.row_axes == order.axes.len())
        && !group.roots.iter().any(is_sequential)
}

/// Whether each piece of a total can compute the rows that it needs, at little cost for those that it shares.
fn feeds_total(batch: &Batch<'_>, groups: &[Group<'_>], first: usize, wavefront: &Wavefront, lives: &[Life]) -> bool {
    let (Some((total, earlier)), Some(pass)) = (groups.split_last(), wavefront.passes.last()) else { return false };
    let mut accesses = earlier.iter().flat_map(|group| &group.accesses);
    let is_rewritten = |base| total.accesses.iter().any(|access| access.writes && access.base == base);
    let is_unstored = |base: BaseId| !lives[base].kept && lives[base].groups.is_some_and(|(first, last)| first == last);
    let stays_inside =
        |base| is_unstored(base) || can_be_local(batch, base, &(first..first + groups.len()), wavefront, lives);
    pass.rows >= *FEWEST_BANDS * FEWEST_ROWS * (wavefront.spread() + 1)
        && wavefront.positions().len() <= pass.rows + pass.rows / FEWEST_ROWS
        && pass.late.abs_diff(pass.early) == wavefront.spread()
        && accesses.all(|access| !is_rewritten(access.base) && (!access.writes || stays_inside(access.base)))
}

fn loop_nest<'g>(batch: &Batch<'_>, group: &'g Group<'_>) -> LoopNest<'g> {
    let operands = group.accesses.iter().map(|access| Operand {
        array: access.base,
        layout: &access.view.layout,
        writes: access.writes,
        is_affine: !access.scattered && access.view.ndim() == group.shape.len(),
    });
    let (shape, shift, folded) =
        (group.shape, group.shift, group.folded.filter(|_| !is_total(batch, group)).unwrap_or(Axes::NONE));
    LoopNest { shape, folded, order: group.order.as_ref(), shift, operands: operands.collect() }
}

/// Whether a group loses nothing by being run a few rows at a time.
fn may_join(group: &Group<'_>, nest: &LoopNest<'_>, touched: &[usize]) -> bool {
    if group.closed && group.shift.is_none() {
        return false;
    }
    if let [fill] = &group.accesses[..]
        && fill.fresh
        && touched[fill.base] - group.size < group.size / SPARSE
    {
        return false;
    }
    let Some(axis) = nest.row_axis() else { return group.folded.is_none() };
    nest.operands.iter().filter(|operand| operand.is_affine).all(|Operand { layout, .. }| has_rows_apart(layout, axis))
}

/// Whether an operand suits blocks of rows along `axis`. A transposed one does not: it needs square tiles.
pub(super) fn has_rows_apart(layout: &Layout, axis: usize) -> bool {
    let pitch = layout.strides[axis].abs();
    pitch == 0 || layout.axes().all(|(extent, stride)| extent == 1 || stride.abs() <= pitch)
}

/// How many of these groups, which start at number `first`, make a launch, and its wavefront if they are several.
fn longest_launch(
    batch: &Batch<'_>,
    first: usize,
    groups: &[Group<'_>],
    nests: &[LoopNest<'_>],
    lives: &[Life],
) -> (usize, Option<Wavefront>) {
    let shares = |at: usize| {
        let is_met = |base| groups[..at].iter().any(|earlier| earlier.bases().any(|known| known == base));
        let is_worth_sharing = |base: usize, size: usize| !lives[base].kept || size * FEWEST_ROWS >= groups[at].size;
        let mut accesses = groups[at].accesses.iter();
        accesses.any(|access| is_worth_sharing(access.base, access.view.layout.distinct_size()) && is_met(access.base))
    };
    // Two fluxes may have nothing in common until a third group reads both.
    let makes_array = |at: usize| groups[at].accesses.iter().any(|access| access.writes && batch.is_new[access.base]);
    let attempt = |length: usize, known: usize| {
        let is_related = (known..length).all(|at| shares(at) || makes_array(at));
        let wavefront = is_related.then(|| Wavefront::new(&nests[..length]))?;
        let is_fed =
            !is_total(batch, &groups[length - 1]) || feeds_total(batch, &groups[..length], first, &wavefront, lives);
        (is_fed && is_worthwhile(&groups[..length], &wavefront)).then_some(wavefront)
    };
    // The length is doubled until it fails, and then the gap is halved.
    let (mut good, mut bad, mut wavefront) = (1, groups.len() + 1, None);
    // Edges that come first line up with nothing until their grid does.
    let is_grid = |group: &Group<'_>| group.size / FEWEST_ROWS >= groups[0].size;
    if let Some(grid) = groups.iter().take(MOST_SMALL_GROUPS).position(is_grid)
        && let Some(found) = attempt(grid + 1, 1)
    {
        (good, wavefront) = (grid + 1, Some(found));
    }
    while good + 1 < bad {
        let length = if bad > groups.len() { groups.len().min(2 * good) } else { good.midpoint(bad) };
        match attempt(length, good) {
            None => bad = length,
            found => (good, wavefront) = (length, found),
        }
    }
    match (1..good).rfind(|&at| shares(at)) {
        Some(last) if last + 1 == good => (good, wavefront),
        Some(last) => attempt(last + 1, last + 1).map_or((1, None), |wavefront| (last + 1, Some(wavefront))),
        None => (1, None),
    }
}

fn is_worthwhile(groups: &[Group<'_>], wavefront: &Wavefront) -> bool {
    let Some(largest) = wavefront.passes.iter().max_by_key(|pass| groups[pass.nest].size) else { return false };
    let longest_row = wavefront.passes.iter().map(|pass| groups[pass.nest].size / pass.rows).fold(1, usize::max);
    let (size, spread) = (groups[largest.nest].size, wavefront.spread());
    groups.len() <= if size < SMALL_GROUP { MOST_SMALL_GROUPS } else { MOST_GROUPS }
        && longest_row <= MOST_ROW_ELEMENTS.min(size / FEWEST_ROWS)
        && spread <= (largest.rows / *FEWEST_BANDS).min(MOST_ELEMENTS_IN_FLIGHT / longest_row)
        && !duration::are_too_long(groups.iter())
}

fn can_be_local(batch: &Batch<'_>, base: BaseId, launch: &Range<usize>, wavefront: &Wavefront, lives: &[Life]) -> bool {
    let Life { kept, groups, .. } = lives[base];
    let is_inside = groups.is_some_and(|(first, last)| launch.start <= first && first < last && last < launch.end);
    // Each thread has a window of its own, which must be far smaller than the array.
    let is_small = |window: Window| window.rows.len() * window.pitch <= batch.bases[base].bytes / 4;
    !kept && is_inside && batch.is_new[base] && wavefront.window(base).is_some_and(is_small)
}
