//! The order of a float sum, which is the same however the work is cut into tiles and tasks.
//!
//! The operand's [`FoldOrder`] names a *row*: the folded axes that are innermost in its memory. A row is added
//! pairwise, as a tree whose *nodes* are halves, quarters and so on, and the rows' sums are added in turn. Both are as
//! in NumPy. But threads could not share a tall sum such as that of `(1000000, 3)` down its columns, so the outermost
//! axis that is folded in turn is cut into *sections*, each with a sum of its own.

use std::ops::Range;

use ndfuse_core::backend::Stage;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::FoldOrder;
use ndfuse_core::{DType, Kind, Op};
use ndfuse_tiles::first_half;

/// A sum of up to this many terms has no sections. A longer one has about one for each as many.
pub const LONGEST_IN_TURN: usize = 4096;
const MOST_SECTIONS: usize = 64;

pub fn is_float_sum(fold: Fold, dtype: DType) -> bool {
    fold == Fold::Reduce(Op::Add) && dtype.is_inexact()
}

/// How a stage's float sums go through its nest.
#[derive(Clone, Copy)]
pub struct Sums {
    /// The terms in a row: 1 if the innermost axis is not folded.
    pub row: usize,
    /// How many rows each result has.
    pub rows: usize,
    /// The lanes in which a block of a row is summed.
    lanes: usize,
    /// The sections that there may be, and the extent of the axis that they cut.
    sections: (usize, usize),
    /// If a tile does not hold whole rows, they are taken a node at a time. A node that is not one tile has its terms
    /// collected first, in room for this many.
    pub node_room: Option<usize>,
}

impl Sums {
    /// `None` if the stage has no float sum.
    pub fn new(stage: &Stage<'_>, order: &FoldOrder) -> Option<Sums> {
        let (kernel, shape) = (stage.kernel, stage.shape);
        kernel.sinks.iter().find(|s| s.fold.is_some_and(|fold| is_float_sum(fold, kernel.nodes[s.value].dtype)))?;
        let (row, terms) = (order.row().iter().map(|&axis| shape[axis]).product(), stage.folded.count_in(shape));
        let outermost = order.axes.iter().find(|&&axis| stage.folded.contains(axis)).map_or(1, |&axis| shape[axis]);
        let sections =
            if terms > row { terms.div_ceil(LONGEST_IN_TURN).next_power_of_two().min(MOST_SECTIONS) } else { 1 };
        let lanes = if order.dtype.kind() == Kind::Complex { 4 } else { 8 };
        Some(Sums { row, rows: terms / row, lanes, sections: (sections, outermost), node_room: None })
    }

    /// The indices in a section of the outermost folded axis, which has this extent now that axes have merged.
    pub fn section(&self, extent: usize) -> Option<usize> {
        let (count, unmerged) = self.sections;
        (count > 1).then(|| unmerged.div_ceil(count) * (extent / unmerged))
    }

    /// The two halves of a node of more than 128 terms.
    pub fn halves(&self, Range { start, end }: Range<usize>) -> [Range<usize>; 2] {
        let middle = start + first_half(end - start, self.lanes).expect("the node is longer than a block");
        [start..middle, middle..end]
    }

    /// One of the nodes that halving a row gives, until there are `count` of them, a power of two.
    pub fn node(&self, number: usize, count: usize) -> Range<usize> {
        (0..count.ilog2()).rev().fold(0..self.row, |node, bit| self.halves(node)[number >> bit & 1].clone())
    }
}
