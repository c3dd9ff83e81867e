//! Elementwise launches.

use ndfuse_core::Result;
use ndfuse_core::kernel::{Expr, Node};

use super::{Launcher, PACK_BYTES, Plan, Work};
use crate::addresses::loaded_everywhere;
use crate::driver::Driver;
use crate::grid::{COALESCED, Grid};
use crate::nest::{Level, Track};
use crate::variant::Form;

/// OpenCL promises 32 KiB of local memory.
const MOST_STAGED_BYTES: usize = 28 << 10;
/// A pack repeats the kernel's code for each of its elements, up to this cost in all.
const MOST_PACKED_COST: usize = 512;

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn map(&mut self, work: Work<'_, D::Memory>) -> Result<()> {
        let (arrays, threads) = (work.staged_arrays(), self.tuning.threads);
        if threads > 1 && !arrays.is_empty() {
            let grid = Grid::squares(&work.nest, COALESCED, COALESCED, threads);
            return self.run(work, Plan { form: Form::Staged { arrays }, grid, own: &[], reach: 0 });
        }
        let (pack, aligned) = work.packing(threads);
        let grid = Grid::new(&work.nest, self.tuning, if aligned { pack } else { 1 });
        self.run(work, Plan { form: Form::Map { pack }, grid, own: &[aligned.into()], reach: 0 })
    }
}

impl<M> Work<'_, M> {
    /// The transposed inputs, as many as local memory holds.
    fn staged_arrays(&self) -> Vec<usize> {
        let loaded = loaded_everywhere(&self.kernel);
        let is_input = |&array: &usize| loaded[array] && self.kernel.sinks.iter().all(|sink| sink.arg != array);
        let mut bytes = 0;
        let fits = |&array: &usize| {
            bytes += COALESCED * (COALESCED + 1) * self.kernel.args[array].size();
            bytes <= MOST_STAGED_BYTES
        };
        (0..self.kernel.args.len())
            .filter(is_input)
            .filter(|&array| self.nest.is_transposed(array))
            .take_while(fits)
            .collect()
    }

    /// The elements in a pack, and whether every row of this launch starts on one. Only the first changes the code, so
    /// a loop over moving slices compiles once.
    pub(super) fn packing(&self, threads: usize) -> (usize, bool) {
        let dense = || self.nest.tracks.iter().zip(&self.kernel.args).filter(|(track, _)| track.inner_stride() == 1);
        let Some(widest) = dense().map(|(_, dtype)| dtype.size()).max().filter(|_| threads > 1) else {
            return (1, false);
        };
        let cost = |node: &Node| match node.expr {
            Expr::Apply(op, _) => op.cost() as usize,
            Expr::Draw { .. } => MOST_PACKED_COST / 4,
            _ => 1,
        };
        let affordable = MOST_PACKED_COST / self.kernel.nodes.iter().map(cost).sum::<usize>().max(1);
        let pack = (PACK_BYTES / widest).min(1 << affordable.max(1).ilog2());
        let is_aligned = |track: &Track| {
            let row_strides = &track.strides[..track.strides.len() - 1];
            row_strides.iter().chain([&track.offset]).all(|step| step.unsigned_abs().is_multiple_of(pack))
        };
        (pack, self.nest.count(Level::Inner) >= pack && dense().all(|(track, _)| is_aligned(track)))
    }
}
