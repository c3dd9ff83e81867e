//! Compaction by a mask: each group counts its stretch of the mask, and then writes its elements after the earlier groups'.

use ndfuse_core::{DType, Result};

use super::{Array, Launcher, Picks, Plan};
use crate::driver::Driver;
use crate::grid::Grid;
use crate::nest::Arrangement;
use crate::variant::{COMPACTED_RUN, Form};

impl<D: Driver> Launcher<'_, D> {
    /// The picks are the mask and then the values. Without values, the output gets the positions of the true elements.
    pub fn compact(&mut self, picks: &Picks<'_, D::Memory>, out: Array<'_, D::Memory>) -> Result<()> {
        let grid = Grid::line(picks.size(), self.tuning, COMPACTED_RUN);
        let counts = self.scratch(grid.groups() * DType::U64.size())?;
        let (mask, value, size) = (picks.nodes[0], picks.nodes.get(1).copied(), out.layout.size());
        [Form::Count { mask }, Form::Compact { mask, value }].into_iter().try_for_each(|form| {
            let mut work = picks.work(Arrangement::Flat);
            work.push_whole(&counts, DType::U64, 0);
            work.push_whole(out.memory, out.layout.dtype, out.layout.offset);
            self.run(work, Plan { form, grid, own: &[size as isize], reach: size })
        })
    }
}
