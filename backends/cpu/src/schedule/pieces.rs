//! A fold of everything to one value, fed by stages that make only temporaries.
//!
//! In `t = sin(x); (t[1:] - t[:-1]).sum()` the sum's order fixes its pieces, so they cannot follow a wavefront's bands.
//! Each piece computes the rows of `t` that it needs instead, and the few at its ends are computed twice.

use ndfuse_core::Op;
use ndfuse_core::backend::{Place, Stage, StageArg};
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::FoldOrder;

use super::Job;
use super::cut::Cut;
use super::rings::Memory;
use super::wavefront::{Sweep, Task};
use crate::nest::Nest;

/// A piece's temporaries should stay in the second-level cache, but each piece keeps its accumulators to the end.
const PIECE_ELEMENTS: usize = 1 << 14;
const MOST_PIECES: usize = 512;
/// A piece has this many times the rows that it shares with the next.
const ROWS_PER_SHARED_ROW: usize = 8;

pub(super) struct Pieces {
    sweep: Sweep,
    cut: Cut,
    /// For each piece, the first of its rows, and the rows of the other stages that it needs.
    feeds: Vec<(isize, Task)>,
}

impl Pieces {
    /// The stages' sweep, if they are of this kind.
    pub fn sweep(stages: &[Stage<'_>], orders: &[Option<&FoldOrder>]) -> Option<Sweep> {
        let (last, earlier) = stages.split_last()?;
        let size: usize = last.shape.iter().product();
        let is_touched_earlier = |arg: &StageArg<'_>| {
            let mut others = earlier.iter().flat_map(|stage| &stage.args);
            others.any(
                |other| matches!((other.place, arg.place), (Place::Buffer(a), Place::Buffer(b)) if std::ptr::eq(a, b)),
            )
        };
        let only_feeds = |stage: &Stage<'_>| {
            stage.kernel.sinks.iter().all(|sink| matches!(stage.args[sink.arg].place, Place::Local(_)))
        };
        let fits = size >= 2 * PIECE_ELEMENTS
            && last.folded.count_in(last.shape) == size
            && last.kernel.sinks.iter().any(|sink| sink.fold.is_some())
            && last.kernel.sinks.iter().all(|sink| {
                !matches!(sink.fold, Some(Fold::Scan(_) | Fold::Reduce(Op::Multiply)))
                    && !is_touched_earlier(&last.args[sink.arg])
            })
            && orders[earlier.len()].is_none_or(|order| order.row_axes == order.axes.len())
            && earlier.iter().all(only_feeds);
        let sweep = fits.then(|| Sweep::new(stages, orders, true))?;
        let fold = sweep.wavefront.passes.last()?;
        // With a shorter interval than another stage's, the pieces would leave some of that stage's rows out.
        let is_widest = fold.late.abs_diff(fold.early) == sweep.wavefront.spread();
        (fold.axis.is_some() && is_widest && sweep.rings.all_have_windows()).then_some(sweep)
    }

    /// The pieces do not depend on the threads, since they decide which of two equal extremes wins.
    pub fn new(mut sweep: Sweep, nest: &Nest) -> Pieces {
        let (wavefront, size) = (&sweep.wavefront, nest.size());
        let (fold, all) = (wavefront.passes.last().expect("the fold is a pass"), wavefront.positions());
        let most = (size / PIECE_ELEMENTS).min(fold.rows / (ROWS_PER_SHARED_ROW * (wavefront.spread() + 1)));
        let cut = Cut::of_fold(nest, most.clamp(1, MOST_PIECES));
        let indices = nest.sums.map_or(nest.axes[nest.outer].extent, |sums| sums.row) / fold.rows;
        let feed = |piece: usize| {
            let range = cut.part(nest, piece).range;
            let (first, end) = ((range.start / indices) as isize, range.end.div_ceil(indices) as isize);
            // Rows that nothing reads are computed too, for their warnings.
            let start = if piece == 0 { all.start } else { first + fold.early };
            let end = if piece + 1 == cut.tasks { all.end } else { end + fold.late };
            (first, Task { starts: start..all.end, ends: start..end })
        };
        let feeds: Vec<_> = (0..cut.tasks).map(feed).collect();
        let block = feeds.iter().map(|(_, task)| task.ends.len()).max().unwrap_or(1);
        sweep.rings.lay_out(&sweep.wavefront, &[], block);
        Pieces { sweep, cut, feeds }
    }

    /// # Safety
    /// As for [`Sweep::run`].
    pub unsafe fn run(&self, job: &Job<'_>) {
        let (sweep, fold) = (&self.sweep, self.sweep.wavefront.passes.len() - 1);
        // SAFETY: a piece is one block, so its rows lie end to end in rings that are its thread's own. The feeding stages
        // write nothing else, and read nothing that the fold writes.
        unsafe {
            self.cut.fold(job, Some(sweep.rings.own_bytes), |walkers, piece, room, origins| {
                let (first, task) = &self.feeds[piece];
                let memory = Memory::new(room.expect("room was asked for"), None, task.ends.start);
                sweep.run_block(job, walkers, 0..fold, task, &memory)?;
                sweep.point_into_rings(fold, *first, &memory, origins);
                Ok(())
            })
        }
    }
}
