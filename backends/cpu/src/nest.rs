//! A stage's loops: axes put in memory order and merged, and two of them cut into tiles.
//!
//! All of it depends on shapes and strides alone, so a reduction adds in the same order on either tier and on any
//! number of threads.

use ndfuse_core::array::memory_order;
use ndfuse_core::backend::Stage;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::Sink;
use ndfuse_core::{DType, Layout, Op};
use smallvec::{SmallVec, smallvec};

use crate::program::Access;

/// The bytes in a tile of the kernel's widest type.
const TILE_BYTES: usize = 8192;
/// The elements in a tile of a kernel that folds, whatever else is fused into it.
pub const FOLD_TILE: usize = 1024;
const CACHE_LINE: usize = 64;
/// Rows up to this long are packed end to end, so that the steps see one long row.
const SHORT_ROW_BYTES: usize = 128;
/// A tile with fewer elements looks for a longer axis for its rows.
const SMALL_TILE: usize = 128;
/// The width of a tile that has a transposed operand.
const TRANSPOSED_COLS: usize = 64;
/// A fold along no more elements than this is better done in each lane apart.
const SHORT_FOLD: usize = 16;
const STREAMED_BYTES: usize = 32 << 20;
const STREAMED_PIECE_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Axis {
    pub extent: usize,
    pub folded: bool,
    /// How many indices one tile takes.
    pub tile: usize,
    /// In bytes, for each argument.
    pub strides: SmallVec<[isize; 8]>,
    /// The step in the kernel's index, or in the position that an arg-reduction reports.
    pub position: isize,
}

impl Axis {
    fn continues_in(&self, inner: &Axis) -> bool {
        let extent = inner.extent as isize;
        self.folded == inner.folded
            && self.position == inner.position * extent
            && self.strides.iter().zip(&inner.strides).all(|(outer, inner)| *outer == inner * extent)
    }
}

pub struct Nest {
    /// At least two, the outermost first. The last runs along a tile's rows.
    pub axes: SmallVec<[Axis; 3]>,
    /// The axis that runs down a tile's columns.
    pub down: usize,
    /// The axis that is outermost in memory and not padding.
    pub outer: usize,
    /// A tile's rows lie end to end in every operand that the steps see.
    pub flat: bool,
    /// How many elements of a fold are innermost in memory, where NumPy adds pairwise.
    pub folded_row: usize,
    /// Some fold [`is_sequential`].
    pub is_sequential: bool,
}

/// Whether the fold takes its elements strictly in turn. In a product of floats a zero, an underflow or an overflow
/// decides all that follows, so another order would change far more than the rounding.
pub fn is_sequential(fold: Fold, dtype: DType) -> bool {
    matches!(fold, Fold::Scan(_)) || fold == Fold::Reduce(Op::Multiply) && dtype.is_inexact()
}

impl Nest {
    /// The loops over the arguments' `layouts`. An `outermost` axis of the stage becomes the outer part of
    /// [`Nest::outer`].
    pub fn new(stage: &Stage<'_>, layouts: &[&Layout], outermost: Option<usize>) -> Nest {
        let mut order = memory_order(stage.shape.len(), layouts.iter().copied());
        if let Some(at) = order.iter().position(|&axis| Some(axis) == outermost) {
            order[..=at].rotate_right(1);
        }
        let positions = stage.kernel.positions(stage.shape, stage.folded);
        let mut axes = SmallVec::<[Axis; 3]>::new();
        for axis in order.into_iter().filter(|&axis| stage.shape[axis] != 1) {
            let strides = layouts.iter().map(|layout| layout.strides[axis] * layout.dtype.size() as isize).collect();
            let (extent, folded) = (stage.shape[axis], stage.folded.contains(axis));
            let axis = Axis { extent, folded, tile: 1, strides, position: positions[axis] };
            match axes.last_mut() {
                Some(outer) if outer.continues_in(&axis) => *outer = Axis { extent: outer.extent * extent, ..axis },
                _ => axes.push(axis),
            }
        }
        let outer = usize::from(axes.len() < 2);
        while axes.len() < 2 {
            axes.insert(
                0,
                Axis { extent: 1, folded: false, tile: 1, strides: smallvec![0; layouts.len()], position: 0 },
            );
        }
        let folded_row = axes.iter().rev().take_while(|axis| axis.folded).map(|axis| axis.extent).product();
        let dtype = |sink: &Sink| stage.kernel.nodes[sink.value].dtype;
        let is_sequential = stage.kernel.sinks.iter().any(|s| s.fold.is_some_and(|fold| is_sequential(fold, dtype(s))));
        let mut nest = Nest { down: axes.len() - 2, axes, outer, flat: false, folded_row, is_sequential };
        nest.turn_short_fold(stage);
        nest.cut_tiles(stage);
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

    /// A fold over a few innermost elements spends its time across lanes. If the operands allow, the last axis that is
    /// not folded goes innermost instead, and each lane has a fold of its own.
    fn turn_short_fold(&mut self, stage: &Stage<'_>) {
        let (kernel, last) = (stage.kernel, self.axes.len() - 1);
        if !self.along().folded || self.along().extent > SHORT_FOLD {
            return;
        }
        let Some(turned) = self.axes.iter().rposition(|axis| !axis.folded) else { return };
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
            self.outer = if self.outer == turned { last } else { self.outer };
        }
    }

    fn cut_tiles(&mut self, stage: &Stage<'_>) {
        let widest = stage.kernel.nodes.iter().map(|node| node.dtype.size()).max().unwrap_or(1);
        let folds = stage.kernel.sinks.iter().any(|sink| sink.fold.is_some());
        let (room, last) = (if folds { FOLD_TILE } else { TILE_BYTES / widest }, self.axes.len() - 1);
        let mut cols = self.along().extent.min(room);
        let is_near = |stride: isize| (1..CACHE_LINE).contains(&stride.unsigned_abs());
        let transposed = (0..stage.args.len())
            .filter(|&arg| self.along().strides[arg].unsigned_abs() >= CACHE_LINE)
            .find_map(|arg| (0..last).rfind(|&axis| is_near(self.axes[axis].strides[arg])));
        if self.is_sequential && self.axes.iter().filter(|axis| axis.folded).count() > 1 {
            // Only tiles of the last two axes keep the order of several folded ones.
        } else if let Some(axis) = transposed {
            self.down = axis;
            cols = cols.min(TRANSPOSED_COLS.max(room / self.axes[axis].extent));
        } else if cols * self.axes[self.down].extent < SMALL_TILE {
            self.down = (0..last).max_by_key(|&axis| self.axes[axis].extent.min(SMALL_TILE)).unwrap_or(self.down);
        }
        let rows = self.axes[self.down].extent.min(room / cols);
        (self.axes[self.down].tile, self.axes[last].tile) = (rows, cols);
        self.flat = rows > 1 && cols == self.along().extent && cols * widest <= SHORT_ROW_BYTES;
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
