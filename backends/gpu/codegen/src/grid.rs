//! Shares out a nest: a box of it to each work-group, and a group's threads across the box.

use std::ops::Index;

use crate::nest::{Level, Nest};
use crate::tuning::Tuning;

/// A fold is cut into about this many groups at most, which bounds the partial results.
const MOST_FOLD_GROUPS: usize = 2048;
/// Threads side by side whose loads make whole memory transactions. It is also the side of a staged tile.
pub(crate) const COALESCED: usize = 32;
/// The columns that a lone thread folds at a time.
pub(crate) const COLUMN_LANES: usize = 256;
/// The elements of a row that each thread of a reduction takes, unless that leaves too few threads to load it in whole
/// memory transactions.
const FOLDED_BY_A_THREAD: usize = 8;
const FEWEST_ALONG_A_ROW: usize = 4;
/// The width of a lone thread's box that has a transposed operand.
const TRANSPOSED_WIDTH: usize = 64;

/// How one level is shared out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    /// The indices in one group's box.
    pub tile: usize,
    pub groups: usize,
    /// A power of two. Those of the three levels multiply to the size of a group.
    pub threads: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid([Share; 3]);

impl Grid {
    /// The grid of a kernel whose threads take `pack` neighbouring elements at a time.
    pub fn new(nest: &Nest, tuning: &Tuning, pack: usize) -> Grid {
        Grid::with_inner_threads(nest, tuning, pack, tuning.threads)
    }

    /// The grid of a reduction along the inner level. Combining its threads costs as much as several elements, so a
    /// short row gets few of them.
    pub fn along_rows(nest: &Nest, tuning: &Tuning, pack: usize) -> Grid {
        let most = nest.count(Level::Inner).div_ceil(FOLDED_BY_A_THREAD).next_power_of_two();
        Grid::with_inner_threads(nest, tuning, pack, most.max(FEWEST_ALONG_A_ROW))
    }

    fn with_inner_threads(nest: &Nest, tuning: &Tuning, pack: usize, most: usize) -> Grid {
        let [outer, middle, all_inner] = Level::ALL.map(|level| nest.count(level));
        let (threads, down_columns) = (tuning.threads, nest.folds && !nest.inner_is_folded);
        // An ordered fold is cut alike however its kept axes have merged, and a row however many others there are.
        let inner = nest.ordered.filter(|_| down_columns).map_or(all_inner, |ordered| ordered.columns);
        let budget_for = |elements: usize| match nest.folds {
            true => tuning.fold_elements.max(elements / MOST_FOLD_GROUPS),
            false => tuning.map_elements,
        };
        let budget = budget_for(if nest.ordered.is_some() && !down_columns { middle * inner } else { nest.size() });

        let widest = if down_columns { (threads / middle.next_power_of_two()).max(COALESCED) } else { most };
        let inner_threads = inner.div_ceil(pack).next_power_of_two().min(widest).min(threads);
        let middle_threads = middle.next_power_of_two().min(threads / inner_threads);
        let outer_threads = threads / (inner_threads * middle_threads);

        // A box goes down the middle level first if that is folded, or if an operand is dense along it.
        let narrowest = if down_columns {
            if threads == 1 { COLUMN_LANES } else { inner_threads }
        } else if (0..nest.tracks.len()).any(|array| nest.is_transposed(array)) {
            TRANSPOSED_WIDTH
        } else {
            budget
        };
        let along = |count| share(count, (budget / middle).max(narrowest), inner_threads, pack);
        let (inner, middle) = (along(all_inner), share(middle, budget / along(inner).tile, middle_threads, 1));
        Grid([share(outer, budget_for(nest.size()) / (inner.tile * middle.tile), outer_threads, 1), middle, inner])
    }

    /// The grid of a fold that is done in one pass, however long it is.
    pub fn unsplit(mut self, nest: &Nest) -> Grid {
        for level in folded_levels(nest) {
            let share = &mut self.0[level as usize];
            (share.tile, share.groups) = (share.tile * share.groups, 1);
        }
        self
    }

    /// The grid in which each group takes this many whole `rows`, of `count`.
    pub fn by_rows(self, count: usize, rows: usize) -> Grid {
        let [outer, middle, inner] = self.0.map(|share| Share { tile: share.tile * share.groups, groups: 1, ..share });
        Grid([Share { tile: rows, groups: count.div_ceil(rows), ..outer }, middle, inner])
    }

    /// The grid of `count` inner indices, of which each thread takes `run` in a step, in few enough groups to add up.
    pub fn line(count: usize, tuning: &Tuning, run: usize) -> Grid {
        let one = share(1, 1, 1, 1);
        Grid([one, one, share(count, tuning.map_elements.max(count / MOST_FOLD_GROUPS), tuning.threads, run)])
    }

    /// A grid of boxes that are squares of the middle and inner levels.
    pub fn squares(nest: &Nest, side: usize, inner_threads: usize, threads: usize) -> Grid {
        let share = |level, tile: usize, threads| Share { tile, groups: nest.count(level).div_ceil(tile), threads };
        let middle = share(Level::Middle, side, threads / inner_threads);
        Grid([share(Level::Outer, 1, 1), middle, share(Level::Inner, side, inner_threads)])
    }

    pub fn groups(&self) -> usize {
        self.0.iter().map(|share| share.groups).product()
    }

    /// Into how many parts the folded axes are cut.
    pub fn parts(&self, nest: &Nest) -> usize {
        folded_levels(nest).map(|level| self[level].groups).product()
    }
}

impl Index<Level> for Grid {
    type Output = Share;

    fn index(&self, level: Level) -> &Share {
        &self.0[level as usize]
    }
}

fn folded_levels(nest: &Nest) -> impl Iterator<Item = Level> + use<> {
    [Level::Middle].into_iter().chain(nest.inner_is_folded.then_some(Level::Inner))
}

/// Cuts `count` indices into even tiles of about `wanted`, each a whole number of steps of all the threads.
fn share(count: usize, wanted: usize, threads: usize, pack: usize) -> Share {
    let tile = count.div_ceil(count.div_ceil(wanted.max(1))).next_multiple_of(threads * pack);
    Share { tile, groups: count.div_ceil(tile), threads }
}
