//! How two layouts in one base overlap. The answer is conservative: when in doubt it is `Unknown`.

use smallvec::SmallVec;

use super::Layout;
use crate::backend::Shift;

/// Partial sums tried before the search for a shared byte gives up.
const SEARCH_BUDGET: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// The same elements at the same indices.
    Same,
    /// No byte in common.
    Disjoint,
    /// The same shape and strides at another offset: shared elements have indices this close along this axis.
    Shifted(Shift),
    Unknown,
}

pub fn overlap(a: &Layout, b: &Layout) -> Overlap {
    if a.same_elements(b) {
        Overlap::Same
    } else if a.size() == 0 || b.size() == 0 || !may_share_a_byte(a, b) {
        Overlap::Disjoint
    } else {
        shift(a, b).map_or(Overlap::Unknown, Overlap::Shifted)
    }
}

fn shift(a: &Layout, b: &Layout) -> Option<Shift> {
    if !a.same_elements(&Layout { offset: a.offset, ..b.clone() }) {
        return None;
    }
    let moving = a.axes().enumerate().filter(|&(_, (extent, _))| extent > 1);
    let (axis, (_, outer)) = moving.clone().max_by_key(|&(_, (_, stride))| stride.unsigned_abs())?;
    let inner = moving.filter(|&(other, _)| other != axis);
    let row_span: usize = inner.map(|(_, (extent, stride))| (extent - 1) * stride.unsigned_abs()).sum();
    let reach = (a.offset.abs_diff(b.offset) + row_span).checked_div(outer.unsigned_abs())?;
    Some(Shift { axis, reach })
}

/// Counting `a` up from its lowest byte and `b` down from its highest, they meet if the steps taken along all their
/// axes can add up to the distance between those bytes, less what lies within the two elements.
fn may_share_a_byte(a: &Layout, b: &Layout) -> bool {
    let mut terms: SmallVec<[(isize, isize); 8]> = SmallVec::new();
    for layout in [a, b] {
        for (extent, stride) in layout.axes().filter(|&(extent, stride)| extent > 1 && stride != 0) {
            let step = stride.abs() * layout.dtype.size() as isize;
            match terms.iter_mut().find(|term| term.0 == step) {
                Some(term) => term.1 += extent as isize - 1,
                None => terms.push((step, extent as isize - 1)),
            }
        }
    }
    terms.sort_unstable_by(|a, b| b.cmp(a));
    let distance = b.byte_span().end - 1 - a.byte_span().start;
    let slack = (a.dtype.size() + b.dtype.size() - 2) as isize;
    may_sum_to(&terms, distance - slack, distance, &mut { SEARCH_BUDGET })
}

/// Whether some `Σ step * count`, each count from 0 to its term's limit, may lie in `low..=high`.
fn may_sum_to(terms: &[(isize, isize)], low: isize, high: isize, budget: &mut u32) -> bool {
    let Some((&(step, limit), rest)) = terms.split_first() else { return low <= 0 && 0 <= high };
    let divisor = terms.iter().fold(0, |divisor, term| gcd(divisor, term.0));
    if high < 0 || high / divisor * divisor < low {
        return false;
    }
    let rest_reach: isize = rest.iter().map(|(step, limit)| step * limit).sum();
    let fewest = ((low - rest_reach).max(0) + step - 1) / step;
    (fewest..=limit.min(high / step)).any(|count| {
        *budget = budget.saturating_sub(1);
        *budget == 0 || may_sum_to(rest, low - count * step, high - count * step, budget)
    })
}

fn gcd(a: isize, b: isize) -> isize {
    if a == 0 { b } else { gcd(b % a, a) }
}
