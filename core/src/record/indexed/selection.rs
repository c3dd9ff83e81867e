//! Indexing by a mask as selects, which fuse, need no length, and so read nothing back.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use ndfuse_types::{DType, Op};

use super::with_trailing_axes;
use crate::array::{Formula, Picks, Selected, Selection, Stamp, Subscript, View};
use crate::bytecode::Axes;
use crate::error::Result;
use crate::record::{Input, Order, Recorder};

/// What a select, which passes over every element, and a compaction, which visits the selected rows, cost on the host,
/// in additions: for each element, and for each row.
const SELECT_COST: f64 = 3.0;
const COMPACTION_COST: (f64, f64) = (8.0, 32.0);
/// Operations that cost more than this are worth computing the mask for, to see whether it is sparse.
const COSTLY: u32 = 10;

impl Recorder<'_> {
    /// The picked elements as a selection, if one mask picks them and compacting them now would gain nothing.
    pub fn select(&self, picks: &Picks<'_>) -> Result<Option<Selection>> {
        let in_order = || picks.place == 0 && picks.row_order().is_sorted();
        let Some(mask) = picks.mask().filter(|mask| self.may_select(picks) && !mask.base.is_shared() && in_order())
        else {
            return Ok(None);
        };
        let density = self.density(mask, false)?;
        if !favours_selects(density, 0, picks.row()) {
            return Ok(None);
        }
        // The copies wait in the queue, and reach memory only if the originals change while they are still needed.
        let copy = |view: &View| self.cast(view, view.dtype(), Order::Like(&view.layout));
        let (key, source) = (Stamp::of(mask), (!picks.table.base.is_held()).then(|| Stamp::of(&picks.table)));
        let formula = self.formula_of(mask).map(Arc::new);
        let (values, mask) = (copy(&picks.table)?, copy(mask)?);
        mask.base.make_optional();
        Ok(Some(Selection { values, mask, key, formula, source, cost: 0, filler: None, density }))
    }

    /// The selected elements, in a new array.
    pub fn compact(&self, selection: &Selection) -> Result<View> {
        let (source, key) = (selection.source.as_ref().and_then(|s| self.unchanged(s)), self.unchanged(&selection.key));
        // Until now the copy has stood for the work of gathering.
        selection.values.base.is_optional.store(source.is_some(), Relaxed);
        selection.values.expect_drop();
        selection.mask.expect_drop();
        let mask = Subscript::Array(key.as_ref().unwrap_or(&selection.mask));
        self.gather(&source.as_ref().unwrap_or(&selection.values).pick(&[mask])?, true)
    }

    /// `op` on scalars and on selections by one mask, as a selection of type `result` if that is given. `None` if
    /// they must be compacted first.
    pub fn map_selections(
        &self,
        op: Op,
        operands: &[Selected<'_>],
        result: Option<DType>,
    ) -> Result<Option<Selection>> {
        let selections = operands.iter().filter_map(Selected::selection);
        let Some(first) = selections.clone().next().filter(|_| operands.len() == op.arity()) else { return Ok(None) };
        let has_same_mask = |other: &Selection| other.key == first.key || first.has_formula(other.formula.as_deref());
        if !selections.clone().all(|other| has_same_mask(other) && other.values.shape() == first.values.shape()) {
            return Ok(None);
        }
        let inputs: ArrayVec<_, 3> = operands.iter().map(Selected::input).collect();
        let is_square = op == Op::Power && matches!(inputs[1], Input::Weak(exponent) if exponent.parts() == (2.0, 0.0));
        let own_cost = if is_square { Op::Square.cost() } else { op.cost() };
        let cost = selections.clone().fold(own_cost, |cost, selection| cost.saturating_add(selection.cost));
        let density = match selections.clone().find_map(|selection| selection.density) {
            None if cost > COSTLY => self.density(self.unchanged(&first.key).as_ref().unwrap_or(&first.mask), true)?,
            known => known,
        };
        if !favours_selects(density, cost, &first.values.shape()[first.mask.ndim()..]) {
            return Ok(None);
        }
        let fillers = std::array::from_fn(|at| operands.get(at)?.selection()?.filler);
        let mask = with_trailing_axes(&first.mask, first.values.ndim());
        let Some((mut values, mut filler)) = self.map_filled(op, &inputs, fillers, None, &mask)? else {
            return Ok(None);
        };
        match result.filter(|&result| result != values.dtype()) {
            Some(result) if !values.dtype().casts_same_kind(result) => return Ok(None),
            Some(result) => (values, filler) = (self.convert_where(&values, result, &mask)?, None),
            None => {}
        }
        let others = selections.filter(|other| other.key != first.key);
        others.filter_map(|other| other.formula.as_deref()).for_each(Formula::waive);
        Ok(Some(Selection {
            values,
            mask: first.mask.clone(),
            key: first.key.clone(),
            formula: first.formula.clone(),
            source: None,
            cost,
            filler,
            density,
        }))
    }

    /// `op.reduce` of all the selected elements, for an operation that has an identity.
    pub fn reduce_selection(&self, op: Op, selection: &Selection) -> Result<View> {
        let Selection { values, mask, .. } = selection;
        let mask = with_trailing_axes(mask, values.ndim());
        let total = self.reduce_where(op, values, Axes::all(values.ndim()), None, Some(&mask), None)?;
        Ok(total.select_axes(std::iter::empty()))
    }

    /// Assigns a scalar, or a selection by the same mask, to the picked elements as a select. Says whether it has.
    pub fn assign_selected(&self, picks: &Picks<'_>, value: Selected<'_>) -> Result<bool> {
        let table = &picks.table;
        let Some(mask) = picks.mask().filter(|_| self.may_select(picks)) else { return Ok(false) };
        let mask = match value.selection() {
            None if favours_selects(self.density(mask, false)?, 0, picks.row()) => mask.clone(),
            Some(selection) if picks.place == 0 && selection.values.shape() == table.shape() => {
                let Some(mask) = self.common_mask(selection, mask)? else { return Ok(false) };
                mask
            }
            _ => return Ok(false),
        };
        self.assign_where(table, value.input(), &with_trailing_axes(&mask, table.ndim())).map(|()| true)
    }

    /// The array to use for `mask`, if that is known to equal the selection's. In `d[d > 0] = 1 / d[d > 0]` the two
    /// are different arrays with one formula, and only the first need be computed.
    fn common_mask(&self, selection: &Selection, mask: &View) -> Result<Option<View>> {
        if selection.key == Stamp::of(mask) {
            return Ok(Some(mask.clone()));
        }
        let Some(formula) = self.formula_of(mask).filter(|formula| selection.has_formula(Some(formula))) else {
            return Ok(None);
        };
        formula.waive();
        match formula.may_warn {
            // Each must give its warnings, and one that nothing read would be stored for that.
            true => self.map(Op::LogicalAnd, &[mask.into(), (&selection.mask).into()], None).map(Some),
            false => Ok(Some(selection.mask.clone())),
        }
    }

    /// Work on small or exposed arrays does not wait, so it has nothing to fuse with.
    #[inline]
    fn may_select(&self, picks: &Picks<'_>) -> bool {
        picks.table.size() >= self.runtime.eager_below().max(1) && !picks.table.base.is_exposed()
    }

    /// An estimate of the share of a mask that is true, if the host has it at hand or should `compute` it.
    fn density(&self, mask: &View, compute: bool) -> Result<Option<f64>> {
        let is_dense = mask.layout.is_c_contiguous() || mask.layout.is_f_contiguous();
        if !is_dense || !self.queues_indexing() || !(compute || self.is_computed_on_host(mask)) {
            return Ok(None);
        }
        // SAFETY: `survey` gives the array's own buffer and layout, which is dense.
        self.survey(mask, |surveyor, mask| unsafe { surveyor.sample_true(mask) })
    }
}

/// Whether operations of this cost are quicker on every element than on the compacted ones.
fn favours_selects(density: Option<f64>, cost: u32, row: &[usize]) -> bool {
    let compaction = COMPACTION_COST.0 + COMPACTION_COST.1 / row.iter().product::<usize>() as f64;
    density.is_none_or(|density| SELECT_COST + f64::from(cost) < density * (compaction + f64::from(cost)))
}
