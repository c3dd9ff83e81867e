//! Folds along the axis that is cut. Each share gives a partial result, and those are combined in the order of rows.

use ndfuse_core::array::memory_order;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Expr, Sink, Site};
use ndfuse_core::{Axes, DType, Dims, Flags, Layout, Op, Result};

use super::Rank;
use super::loops::uses;
use super::pieces::Piece;
use crate::command::{Array, Loop};
use crate::formula::{Formula, integer, push};
use crate::geometry::{Cuts, Share, slice};
use crate::local::{Raised, all_flags};

/// The partial result of one share.
pub(super) fn partial(partials: &Array, axis: usize, share: usize) -> Layout {
    slice(&partials.layout, axis, &(share..share + 1))
}

impl Rank {
    /// Room for one `result`, whose length along `axis` is 1, for each share. Each lies where it is computed, unless
    /// they are so small that every rank may as well have all.
    pub(super) fn partials(&mut self, result: &Layout, axis: usize, shares: &[Share]) -> Result<Array> {
        let (mut order, mut shape) = (memory_order(result.ndim(), [result].into_iter()), result.shape.clone());
        order.retain(|other| *other != axis);
        order.insert(0, axis);
        shape[axis] = shares.len();
        let mut layout = Layout::dense_in(result.dtype, &shape, order.into_iter());
        if !shares.is_sorted_by_key(|share| share.rank) {
            layout.offset = (shares.len() as isize - 1) * layout.strides[axis];
            layout.strides[axis] *= -1;
        }
        let mut lengths = vec![0; self.ranks];
        shares.iter().for_each(|share| lengths[share.rank] += result.size() * result.dtype.size());
        let is_split = result.size() > 1 && layout.size() >= self.split_from;
        self.temporary_with(layout, is_split.then(|| Cuts::of_lengths(lengths.into_iter())))
    }

    /// Folds the partial results into `out`.
    pub(super) fn combine(
        &mut self,
        partials: &Array,
        fold: Fold,
        axis: usize,
        out: &Array,
        watch: Flags,
    ) -> Result<Flags> {
        let mut formula = Formula::new(&partials.layout.shape, watch);
        let value = formula.load(partials);
        self.run_loop(&formula.fold(out, value, fold, axis), Axes::one(axis)).map(all_flags)
    }

    pub(super) fn fold_across(&mut self, work: &Loop, axis: usize, shares: &[Share]) -> Result<Raised> {
        let results: Vec<Array> =
            work.kernel.sinks.iter().map(|sink| kept(&work.args[sink.arg], work.folded)).collect();
        // The first loop sends its folds to partial results. An arg-reduction also needs the values that it found.
        let (mut first, mut redirected, mut extremes) = (work.clone(), Vec::new(), Vec::new());
        for (number, &sink) in work.kernel.sinks.iter().enumerate() {
            let (dtype, mut result) = (work.kernel.nodes[sink.value].dtype, results[number].layout.clone());
            match sink.fold {
                None | Some(Fold::Scan(_)) => continue,
                Some(Fold::Reduce(Op::Add | Op::Multiply)) if dtype == DType::F16 => {
                    result.dtype = DType::F32;
                    first.kernel.args[sink.arg] = DType::F32;
                    first.kernel.sinks[number].value =
                        push(&mut first.kernel, Expr::Cast(sink.value), DType::F32, Flags::NONE);
                }
                Some(Fold::Reduce(_)) => {}
                Some(fold) => {
                    let (arg, op) = (first.args.len(), if fold == Fold::ArgMax { Op::Maximum } else { Op::Minimum });
                    first.args.push(self.partials(&Layout { dtype, ..result.clone() }, axis, shares)?);
                    first.kernel.args.push(dtype);
                    first.kernel.sinks.push(Sink { arg, fold: Some(Fold::Reduce(op)), ..sink });
                    redirected.push(arg);
                    extremes.push((number, arg, op));
                }
            }
            first.args[sink.arg] = self.partials(&result, axis, shares)?;
            redirected.push(sink.arg);
        }
        let mut uses = uses(&first, Some(axis));
        redirected.iter().for_each(|&arg| uses[arg].axis = None);
        let mut pieces = Piece::each(&uses, shares);
        for (number, piece) in pieces.iter_mut().enumerate() {
            let mut shape = work.shape.clone();
            shape[axis] = piece.rows.len();
            redirected
                .iter()
                .for_each(|&arg| piece.layouts[arg] = partial(&first.args[arg], axis, number).broadcast(&shape));
        }
        let mut raised = self.launch(&first, &uses, &pieces)?;

        for (number, sink) in work.kernel.sinks.iter().enumerate() {
            let (partials, out) = (&first.args[sink.arg], &results[number]);
            let flags = match sink.fold {
                Some(Fold::Scan(op)) => self.carry(partials, op, axis, shares, sink.watch)?,
                Some(fold @ Fold::Reduce(_)) if partials.layout.dtype != out.layout.dtype => {
                    let wide = self.temporary(Layout::dense(partials.layout.dtype, &out.layout.shape))?;
                    self.combine(partials, fold, axis, &wide, sink.watch)?
                        | all_flags(self.run_loop(&Formula::copy(&wide, out, sink.watch), Axes::NONE)?)
                }
                Some(fold @ Fold::Reduce(_)) => self.combine(partials, fold, axis, out, sink.watch)?,
                _ => Flags::NONE,
            };
            raised.extend(flags.any().then_some((Site::Sink(number), flags)));
        }
        for (number, arg, op) in extremes {
            let found = [&first.args[arg], &first.args[work.kernel.sinks[number].arg]];
            self.locate(work, axis, shares, op, found, &results[number])?;
        }
        Ok(raised)
    }

    /// Of the positions at which the shares found their extremes, stores the first that has the best value, or a NaN.
    fn locate(
        &mut self,
        work: &Loop,
        axis: usize,
        shares: &[Share],
        op: Op,
        found: [&Array; 2],
        out: &Array,
    ) -> Result<()> {
        let [values, positions] = found;
        let best = self.temporary(Layout::dense(values.layout.dtype, &out.layout.shape))?;
        self.combine(values, Fold::Reduce(op), axis, &best, Flags::NONE)?;

        // A share counts positions over its own rows. Each time that it has passed them, it has skipped the others'.
        let later = (axis + 1..work.shape.len()).filter(|&later| work.folded.contains(later));
        let row: usize = later.map(|later| work.shape[later]).product();
        let starts = self.table(work.shape.len(), axis, shares.iter().map(|share| share.rows.start * row))?;
        let lengths = self.table(work.shape.len(), axis, shares.iter().map(|share| share.rows.len() * row))?;
        let mut formula = Formula::new(&values.layout.shape, Flags::NONE);
        let [value, own, best, start, length] = [values, positions, &best, &starts, &lengths].map(|a| formula.load(a));
        let [all, never] = [work.shape[axis] * row, i64::MAX as usize].map(|number| formula.scalar(integer(number)));
        let [passes, rest] = [Op::FloorDivide, Op::Remainder].map(|op| formula.apply(op, &[own, length]));
        let (skipped, rest) = (formula.apply(Op::Multiply, &[passes, all]), formula.apply(Op::Add, &[start, rest]));
        let position = formula.apply(Op::Add, &[skipped, rest]);
        let signs = [formula.apply(Op::Equal, &[value, best]), formula.apply(Op::IsNan, &[value])];
        let counts = formula.apply(Op::LogicalOr, &signs);
        let candidate = formula.apply(Op::Where, &[counts, position, never]);
        self.run_loop(&formula.fold(out, candidate, Fold::Reduce(Op::Minimum), axis), Axes::one(axis)).map(drop)
    }

    /// A replicated array of these numbers along `axis`.
    fn table(&mut self, ndim: usize, axis: usize, numbers: impl Iterator<Item = usize>) -> Result<Array> {
        let bytes: Vec<u8> = numbers.flat_map(|number| (number as u64).to_le_bytes()).collect();
        let mut shape = Dims::from_elem(1, ndim);
        shape[axis] = bytes.len() / 8;
        let table = self.temporary_with(Layout::dense(DType::I64, &shape), None)?;
        self.local.write(&self.bases[&table.id].window, 0, &bytes).map(|()| table)
    }

    /// Each share has scanned its own rows. This combines them with the total of those before.
    fn carry(&mut self, out: &Array, op: Op, axis: usize, shares: &[Share], watch: Flags) -> Result<Flags> {
        let row = |at: usize| slice(&out.layout, axis, &(at..at + 1));
        let piece = |share: &Share, layouts| Piece { rank: Some(share.rank), rows: 0..0, layouts, holds_back: false };
        let (totals, running) = (self.partials(&row(0), axis, shares)?, self.partials(&row(0), axis, shares)?);

        let copy = Formula::copy(&out.with(row(0)), &totals.with(partial(&totals, axis, 0)), Flags::NONE);
        let last =
            |(at, share): (usize, &Share)| piece(share, vec![row(share.rows.end - 1), partial(&totals, axis, at)]);
        self.launch(&copy, &uses(&copy, None), &shares.iter().enumerate().map(last).collect::<Vec<_>>())?;
        self.combine(&totals, Fold::Scan(op), axis, &running, Flags::NONE)?;

        let update = Formula::update(op, &running.with(partial(&running, axis, 0)), out, watch);
        let later = |(before, share): (usize, &Share)| {
            let own = slice(&out.layout, axis, &share.rows);
            piece(share, vec![partial(&running, axis, before).broadcast(&own.shape), own])
        };
        let pieces: Vec<Piece> = shares[1..].iter().enumerate().map(later).collect();
        self.launch(&update, &uses(&update, None), &pieces).map(all_flags)
    }
}

/// The array with length 1 along the folded axes.
fn kept(array: &Array, folded: Axes) -> Array {
    let axes = (0..array.layout.ndim()).filter(|&axis| folded.contains(axis));
    array.with(axes.fold(array.layout.clone(), |layout, axis| slice(&layout, axis, &(0..1))))
}
