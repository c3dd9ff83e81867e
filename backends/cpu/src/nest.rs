//! A stage's loops: axes put in memory order and merged, and two of them cut into tiles.

mod tracks;

use ndfuse_core::array::memory_order;
use ndfuse_core::backend::Stage;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{FoldOrder, Sink};
use ndfuse_core::{DType, Dims, Layout, Op};
use smallvec::{SmallVec, smallvec};
use tracks::Tracks;

use crate::jit::{Lanes, lanes};
use crate::program::{Access, Work};
use crate::sums::Sums;

/// The bytes in a tile of the kernel's widest type.
const TILE_BYTES: usize = 8192;
/// The elements in a tile of a kernel that folds.
pub const FOLD_TILE: usize = 1024;
const CACHE_LINE: usize = 64;
/// Threads share the columns of a sum in multiples of this.
pub const NARROWEST_STRIP: usize = 8;
/// Rows up to this long are packed end to end, so that the steps see one long row.
const SHORT_ROW_BYTES: usize = 128;
/// Machine code's loop over rows of this length is quicker than packing them.
const VECTOR_ROW_BYTES: usize = 32;
/// A tile with fewer elements looks for a longer axis for its rows.
const SMALL_TILE: usize = 128;
/// The width of a tile that has a transposed operand.
const TRANSPOSED_COLS: usize = 64;
/// A fold along no more elements than this is better done in each lane apart.
const SHORT_FOLD: usize = 16;
/// Room for the terms that a sum collects: beside a program's slots, without them, and at most, which a transposed
/// operand may take.
const NODE_ROOM: usize = 2048;
const LARGE_NODE_ROOM: usize = 8192;
const MOST_NODE_ROOM: usize = 1 << 16;
const STREAMED_BYTES: usize = 32 << 20;
const STREAMED_PIECE_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Axis {
    pub extent: usize,
    pub folded: bool,
    /// It is an axis of the row of a float sum.
    pub in_row: bool,
    /// How many indices one tile takes.
    pub tile: usize,
    /// In bytes, for each argument. Those of the [`Tracks`] follow.
    pub strides: SmallVec<[isize; 8]>,
    /// The step in the kernel's index, or in the position that an arg-reduction reports.
    pub position: isize,
}

impl Axis {
    fn continues_in(&self, inner: &Axis) -> bool {
        let extent = inner.extent as isize;
        (self.folded, self.in_row) == (inner.folded, inner.in_row)
            && self.position == inner.position * extent
            && self.strides.iter().zip(&inner.strides).all(|(outer, inner)| *outer == inner * extent)
    }
}

#[derive(Clone)]
pub struct Nest {
    /// At least two, the outermost first. The last runs along a tile's rows.
    pub axes: SmallVec<[Axis; 3]>,
    /// The axis that runs down a tile's columns.
    pub down: usize,
    /// The axis that is outermost in memory and not padding.
    pub outer: usize,
    /// A tile's rows lie end to end in every operand that the steps see.
    pub flat: bool,
    pub sums: Option<Sums>,
    /// Each of a tile's columns is the row of a float sum.
    pub is_turned: bool,
    /// Some fold [`is_sequential`].
    pub is_sequential: bool,
    pub tracks: Tracks,
}

/// Whether the fold takes its elements strictly in turn. In a product of floats a zero, an underflow or an overflow
/// decides all that follows, so another order would change far more than the rounding.
pub fn is_sequential(fold: Fold, dtype: DType) -> bool {
    matches!(fold, Fold::Scan(_)) || fold == Fold::Reduce(Op::Multiply) && dtype.is_inexact()
}

impl Nest {
    /// The loops over the arguments' `layouts`, in the folds' order if they have one. An `outermost` axis of the stage
    /// becomes the outer part of [`Nest::outer`].
    pub fn new(stage: &Stage<'_>, layouts: &[&Layout], folds: Option<&FoldOrder>, outermost: Option<usize>) -> Nest {
        let tracked = layouts.iter().copied().chain(&stage.addresses.positions);
        let mut order =
            folds.map_or_else(|| memory_order(stage.shape.len(), tracked.clone()), |folds| folds.axes.clone());
        if let Some(at) = order.iter().position(|&axis| Some(axis) == outermost) {
            order[..=at].rotate_right(1);
        }
        let sums = folds.and_then(|folds| Sums::new(stage, folds));
        let row = folds.filter(|_| sums.is_some()).map_or(&[][..], FoldOrder::row);
        let positions = stage.kernel.positions(stage.shape, stage.folded);
        let (mut axes, mut cut_axes) = (SmallVec::<[Axis; 3]>::new(), Dims::new());
        for own in order.into_iter().filter(|&axis| stage.shape[axis] != 1) {
            let strides = tracked.clone().map(|layout| layout.strides[own] * layout.dtype.size() as isize).collect();
            let (extent, folded) = (stage.shape[own], stage.folded.contains(own));
            let axis = Axis { extent, folded, in_row: row.contains(&own), tile: 1, strides, position: positions[own] };
            let is_cut = stage.addresses.windows.iter().any(|window| window[own].len() != extent);
            cut_axes.extend(is_cut.then_some((own, axes.len())));
            match axes.last_mut() {
                Some(outer) if !is_cut && outer.continues_in(&axis) => {
                    *outer = Axis { extent: outer.extent * extent, ..axis }
                }
                _ => axes.push(axis),
            }
        }
        let tracks = Tracks::new(stage, &mut axes, &cut_axes);
        let outer = usize::from(axes.len() < 2 || axes[0].in_row);
        while axes.len() < 2 || axes[0].in_row {
            let strides = smallvec![0; tracks.first + tracks.origins.len()];
            axes.insert(0, Axis { extent: 1, folded: false, in_row: false, tile: 1, strides, position: 0 });
        }
        let dtype = |sink: &Sink| stage.kernel.nodes[sink.value].dtype;
        let is_sequential = stage.kernel.sinks.iter().any(|s| s.fold.is_some_and(|fold| is_sequential(fold, dtype(s))));
        let mut nest =
            Nest { down: axes.len() - 2, axes, outer, flat: false, sums, is_turned: false, is_sequential, tracks };
        nest.turn_short_fold(stage);
        nest.cut_tiles(stage);
        // A fold must take its elements in order.
        let folds = stage.kernel.sinks.iter().any(|sink| sink.fold.is_some());
        if !cut_axes.is_empty() && !folds && !nest.flat && nest.axes[nest.down].extent > 1 {
            nest.tracks.cut_strips(&nest.axes[nest.axes.len() - 1]);
        }
        nest
    }

    pub fn along(&self) -> &Axis {
        &self.axes[self.axes.len() - 1]
    }

    pub fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The elements in a full tile.
    pub fn tile_size(&self) -> usize {
        self.axes[self.down].tile * self.along().tile
    }

    /// The elements at one index of an axis.
    pub fn elements_within(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(|axis| axis.extent).product()
    }

    /// The axis that a float sum cuts into sections, and the indices in each.
    pub fn sections(&self) -> Option<(usize, usize)> {
        let (sums, axis) = (self.sums?, self.axes.iter().position(|axis| axis.folded)?);
        Some((axis, sums.section(self.axes[axis].extent)?))
    }

    /// The first axis of a float sum's row.
    pub fn row_axis(&self) -> Option<usize> {
        self.axes.iter().position(|axis| axis.in_row)
    }

    /// A fold over a few innermost elements spends its time across lanes. If the operands allow, the last axis that is
    /// not folded goes innermost instead, and each lane has a fold of its own.
    fn turn_short_fold(&mut self, stage: &Stage<'_>) {
        let (kernel, last) = (stage.kernel, self.axes.len() - 1);
        if !self.along().folded || self.along().extent > SHORT_FOLD {
            return;
        }
        let Some(turned) = self.axes.iter().rposition(|axis| !axis.folded) else { return };
        if self.sums.is_some() && self.along().in_row && turned + 1 != last {
            return;
        }
        let (axis, tile) = (&self.axes[turned], self.axes[turned].extent * self.along().extent);
        let is_cheap = |arg: usize| {
            let is_reduced = |sink: &Sink| sink.arg == arg && matches!(sink.fold, Some(Fold::Reduce(_)));
            // An operand that all tiles share is gathered once.
            let is_shared = turned + 1 == last
                && tile <= FOLD_TILE
                && turned > self.outer
                && self.axes[..turned].iter().all(|outer| outer.strides[arg] == 0);
            [0, kernel.args[arg].size() as isize].contains(&axis.strides[arg])
                || is_shared
                || kernel.sinks.iter().any(is_reduced)
        };
        let only_reduces = kernel.sinks.iter().all(|sink| matches!(sink.fold, None | Some(Fold::Reduce(_))));
        if only_reduces && axis.extent >= SHORT_FOLD && (0..kernel.args.len()).all(is_cheap) {
            self.axes[turned..].rotate_left(1);
            self.is_turned = self.row_axis().is_some();
            self.outer = if self.outer == turned { last } else { self.outer };
        }
    }

    fn cut_tiles(&mut self, stage: &Stage<'_>) {
        let widest = stage.kernel.nodes.iter().map(|node| node.dtype.size()).max().unwrap_or(1);
        let folds = stage.kernel.sinks.iter().any(|sink| sink.fold.is_some());
        let (room, last) = (if folds { FOLD_TILE } else { TILE_BYTES / widest }, self.axes.len() - 1);
        let mut cols = self.along().extent.min(room);
        let is_near = |stride: isize| (1..CACHE_LINE).contains(&stride.unsigned_abs());
        let transposed = (0..stage.args.len() + stage.addresses.positions.len())
            .filter(|&arg| self.along().strides[arg].unsigned_abs() >= CACHE_LINE)
            .find_map(|arg| (0..last).rfind(|&axis| self.may_go_down(axis) && is_near(self.axes[axis].strides[arg])));
        if self.is_turned {
            let most = room / self.axes[self.down].extent;
            cols = if cols <= most { cols } else { most - most % SHORT_FOLD };
        } else if let Some(axis) = transposed {
            self.down = axis;
            cols = cols.min(TRANSPOSED_COLS.max(room / self.axes[axis].extent));
        } else if cols * self.axes[self.down].extent < SMALL_TILE {
            let rows = |axis: usize| self.axes[axis].extent.min(SMALL_TILE).min(self.most_rows(axis, NODE_ROOM));
            self.down =
                (0..last).filter(|&axis| self.may_go_down(axis)).max_by_key(|&axis| rows(axis)).unwrap_or(self.down);
        }
        let rows = self.axes[self.down].extent.min(room / cols);
        (self.axes[self.down].tile, self.axes[last].tile) = (rows, cols);
        self.flat = rows > 1 && !self.is_turned && cols == self.along().extent && cols * widest <= SHORT_ROW_BYTES;
        self.flat = self.flat && (cols * widest < VECTOR_ROW_BYTES || !self.packs_needlessly(stage));

        let node_room = transposed.map_or(0, |axis| rows * self.elements_within(axis) * 5 / 4);
        if let Some(sums) = self.sums.as_mut().filter(|sums| !self.is_turned && sums.row > cols && sums.row > 1) {
            sums.node_room = Some(node_room.clamp(NODE_ROOM, MOST_NODE_ROOM));
        }
    }

    /// Whether a flat tile would pack an operand that machine code could reach where it lies, a row at a time.
    fn packs_needlessly(&self, stage: &Stage<'_>) -> bool {
        let (kernel, along, down) = (stage.kernel, self.along(), &self.axes[self.down]);
        let lies_apart = |(arg, dtype): (usize, &DType)| {
            let step = along.strides[arg];
            let is_reduced = |sink: &Sink| sink.arg == arg && sink.fold.is_some();
            [0, dtype.size() as isize].contains(&step)
                && down.strides[arg] != step * along.extent as isize
                && self.axes[..self.axes.len() - 1].iter().any(|axis| axis.strides[arg] != 0)
                && !kernel.sinks.iter().any(is_reduced)
        };
        let mut works = (0..kernel.nodes.len()).filter_map(|value| Work::of(kernel, value));
        kernel.args.iter().enumerate().any(lies_apart) && works.all(|(work, _)| lanes(work) != Lanes::Unknown)
    }

    /// Whether tiles may run down an axis, and keep the order of the folds.
    fn may_go_down(&self, axis: usize) -> bool {
        let is_last = axis + 2 == self.axes.len();
        if self.is_sequential && self.axes.iter().filter(|axis| axis.folded).count() > 1 {
            return is_last && !self.axes[axis].folded;
        }
        let Some(sums) = self.sums else { return true };
        match self.row_axis() {
            Some(first) if self.has_nodes(sums) => axis + 1 >= first && self.most_rows(axis, MOST_NODE_ROOM) >= 8,
            _ => !self.axes[axis].folded || self.axes[axis + 1..].iter().all(|inner| inner.in_row || !inner.folded),
        }
    }

    /// Whether a sum's rows may be cut by tiles.
    fn has_nodes(&self, sums: Sums) -> bool {
        sums.row > self.along().extent.min(TRANSPOSED_COLS)
    }

    /// How many indices of an axis a tile can take, if a sum has this much room to collect its terms.
    fn most_rows(&self, axis: usize, room: usize) -> usize {
        if self.sums.is_some_and(|sums| self.has_nodes(sums)) { room / self.elements_within(axis) } else { usize::MAX }
    }

    /// Makes the tiles of folded rows larger, and up to this long, for a program that keeps nothing in its slots.
    pub fn enlarge_fold(&mut self, longest: usize) {
        let Axis { extent, tile, folded, .. } = *self.along();
        if !folded || tile < extent.min(FOLD_TILE) {
            return;
        }
        let (last, cols) = (self.axes.len() - 1, extent.min(longest));
        self.axes[last].tile = cols;
        if let Some(Sums { row, node_room: Some(room), .. }) = &mut self.sums
            && *row > extent
        {
            *room = (*room).max(LARGE_NODE_ROOM);
            let down = &mut self.axes[self.down];
            down.tile = down.extent.min(LARGE_NODE_ROOM / cols).max(1);
        }
    }

    /// Makes tiles narrower and higher, so that this many threads can share the columns of a sum.
    pub fn share_columns(&mut self, threads: usize) {
        let (size, last) = (self.tile_size(), self.axes.len() - 1);
        let cols = self.along().extent.div_ceil(threads).next_multiple_of(NARROWEST_STRIP);
        if !self.flat && !self.along().folded && !self.is_turned && cols < self.along().tile {
            self.axes[last].tile = cols;
            self.axes[self.down].tile = self.axes[self.down].extent.min(size / cols);
        }
    }

    /// Makes the tiles of long rows longer, for a program that keeps nothing between its steps.
    pub fn lengthen_tiles(&mut self) {
        if let [.., along] = &mut self.axes[..]
            && along.tile >= FOLD_TILE / 2
        {
            along.tile = along.extent.min(4 * along.tile);
        }
    }

    /// Makes the tiles of long rows shorter, for a program whose slots would otherwise leave the first-level cache.
    pub fn shorten_tiles(&mut self) {
        if let [.., along] = &mut self.axes[..]
            && along.tile >= FOLD_TILE
        {
            along.tile /= 2;
        }
    }

    /// Whether an argument with contiguous rows is too large for the caches, and comes in long enough pieces.
    pub fn is_worth_streaming(&self, arg: usize) -> bool {
        let (along, down) = (self.along(), &self.axes[self.down]);
        let (size, row_bytes) = (along.strides[arg].unsigned_abs(), along.tile * along.strides[arg].unsigned_abs());
        let piece = if down.strides[arg] == row_bytes as isize { down.tile * row_bytes } else { row_bytes };
        self.size().saturating_mul(size) >= STREAMED_BYTES && piece >= STREAMED_PIECE_BYTES
    }

    /// How the steps reach an argument whose elements have this size.
    pub fn access(&self, arg: usize, size: usize) -> Access {
        let (step, pitch) = (self.along().strides[arg], self.axes[self.down].strides[arg]);
        let joins = |row_bytes: isize| !self.flat || pitch == row_bytes;
        if self.along().extent == 1 || (step == size as isize && joins(step * self.along().extent as isize)) {
            Access::Direct
        } else if step == 0 && joins(0) {
            Access::Repeated
        } else {
            Access::Packed
        }
    }
}
