//! Everything that a kernel's source depends on, and the parameters through which it gets the rest.

use ndfuse_core::bytecode::{Distribution, Fold};
use ndfuse_core::kernel::{Expr, Kernel, Value};
use ndfuse_core::{DType, Op};

use crate::addresses::Addressing;
use crate::nest::{Level, Nest, Track, axes_of};

/// A kernel, specialised on classes of shape and stride. No extent, offset or scalar is part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub kernel: Kernel,
    pub form: Form,
    pub ndim: usize,
    pub outer_axes: usize,
    pub inner_axes: usize,
    pub inner_is_folded: bool,
    /// For each array, then for the position and the indices.
    pub steps: Vec<Step>,
    pub addressing: Addressing,
    pub threads: usize,
    /// Indices have 64 bits, not 32.
    pub wide: bool,
}

/// One of the stages of a kernel that works row by row.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RowStage {
    pub variant: Variant,
    /// The arrays of which a group has only its own rows, in local memory.
    pub in_group: Vec<usize>,
}

/// The local memory for such rows, and that for a scatter's bins. OpenCL promises 32 KiB.
pub(crate) const ROW_BYTES: usize = 24 << 10;
pub(crate) const BIN_BYTES: usize = 28 << 10;
/// The elements that a thread of a compaction takes in one step.
pub(crate) const COMPACTED_RUN: usize = 7;

/// The neighbouring elements that a thread scans by itself. An odd number spreads the threads' runs over the banks.
pub(crate) fn scan_run(threads: usize) -> usize {
    if threads == 1 { 1 } else { 7 }
}

/// The class of a stride along the inner axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Zero,
    Unit,
    Any,
    /// It differs between the axes of the inner level.
    Uneven,
}

impl Step {
    pub fn of(nest: &Nest, track: &Track) -> Step {
        match track.inner_stride() {
            _ if !nest.is_even(track) => Step::Uneven,
            0 => Step::Zero,
            1 => Step::Unit,
            _ => Step::Any,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Where the launch is aligned, a thread moves `pack` neighbouring elements of each dense array at once.
    Map { pack: usize },
    /// These arrays are read along the middle axis into local memory first.
    Staged { arrays: Vec<usize> },
    /// A lone thread keeps `lanes` totals, so that its loop can be vectorised. Each of several threads takes `run`
    /// neighbouring elements in turn, whether or not it can move them as a pack.
    Reduce { pass: Pass, pack: usize, run: usize, lanes: usize },
    /// If `carried`, the last arrays hold each sink's totals up to the end of every part.
    Scan { carried: bool },
    /// The last array is reached through indices, and has this many axes. The `nodes` are those of the index, and of a
    /// scatter's value and mask.
    Indexed { access: Access, keys: Keys, ndim: usize, nodes: Vec<usize> },
    /// The array before the last gets the number of true elements in each group's box.
    Count { mask: Value },
    /// From those numbers, the last array gets the values where the mask is true, or else their positions.
    Compact { mask: Value, value: Option<Value> },
    /// The arrays are the two factors and the result. The nest is the result's.
    Matmul,
    /// The nodes are the call, the key and the parameters, and the last array is the result. An index of the nest
    /// stands for [`elements_per_index`] of its elements.
    Random(Distribution),
}

/// Neighbours that share a block of Philox are drawn by one thread, unless each takes long.
pub(crate) fn elements_per_index(distribution: Distribution) -> usize {
    use Distribution::*;
    if matches!(distribution, Gamma | Beta | Binomial | Poisson) { 1 } else { 2 }
}

/// Which part of a reduction a kernel does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pass {
    Whole,
    /// Each part's totals go to their own place. The last arrays take the arg-reductions' best values.
    Parts,
    /// Combines those. The node after an arg-reduction's value is its position.
    Merge,
    /// As `Parts`, for a reduction to one value, and the group that finishes last then merges them. Further arrays take
    /// each result, and the last counts the groups that have finished.
    PartsAndMerge,
}

/// What a kernel's indices are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Keys {
    /// Positions in C order. One that is outside is passed over.
    Positions,
    /// They count from either end of the array. One that is outside also raises a flag, in one more array before it.
    OfElements,
    /// The same, but each picks a row, along which the nest's last axes run.
    OfRows,
}

/// What is done at the element that an index names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// Copies it to the array before the last.
    Gather,
    Add,
    /// Adds to the group's own copy of the array in local memory, which is added to the array at the end.
    Bin,
    /// Claims it, in the table that is the array before the last.
    Claim,
    /// Stores to it if the claim has held.
    Store,
}

/// An integer parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Word {
    Count(Level),
    Tile(Level),
    Groups(Level),
    /// The logarithm of the level's threads.
    Shift(Level),
    Extent(usize),
    Offset(usize),
    Stride {
        track: usize,
        axis: usize,
    },
    /// A bound of a window, or an extent or a stride of a gather's source.
    Address(usize),
    /// One that only this form has.
    Own(usize),
}

/// The positions among a form's own words.
pub(crate) mod own {
    /// Whether the launch may move packs.
    pub const ALIGNED: usize = 0;
    /// The distance between the totals of two parts.
    pub const PART_STRIDE: usize = 1;
    /// How many threads share the parts' totals in `PartsAndMerge`.
    pub const MERGING_THREADS: usize = 2;

    pub const INDEXED_SIZE: usize = 0;
    pub const INDEX_COUNT: usize = 1;
    pub const TABLE_BITS: usize = 2;
    pub const KEYED_ROWS: usize = 3;
    pub const KEYED_ROW_SIZE: usize = 4;
    /// From here on, the extent and the stride of each axis of the indexed array.
    pub const INDEXED_AXES: usize = 5;

    pub const COMPACTED_SIZE: usize = 0;

    pub const RANDOM_SIZE: usize = 0;

    pub const DEPTH: usize = 0;
    /// The left factor's stride along the summed axis. The right one's follows.
    pub const DEPTH_STRIDES: usize = 1;
}

impl Variant {
    pub fn axes(&self, level: Level) -> std::ops::Range<usize> {
        axes_of(level, [self.outer_axes, self.inner_axes], self.ndim)
    }

    /// The track of the position.
    pub fn position(&self) -> usize {
        self.kernel.args.len()
    }

    pub fn index_bytes(&self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    /// The parameter struct starts with these scalars of the launch, each in as many 64-bit fields as it needs.
    pub fn scalars(&self) -> impl Iterator<Item = (usize, DType)> {
        self.kernel.nodes.iter().filter_map(|node| match node.expr {
            Expr::Scalar(scalar) => Some((scalar, node.dtype)),
            _ => None,
        })
    }

    /// The fields after the scalars.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        let own = match self.form {
            Form::Staged { .. } => 0,
            Form::Count { .. } | Form::Compact { .. } => own::COMPACTED_SIZE + 1,
            Form::Reduce { pass: Pass::PartsAndMerge, .. } => own::MERGING_THREADS + 1,
            Form::Map { .. } | Form::Reduce { .. } | Form::Scan { .. } => own::PART_STRIDE + 1,
            Form::Indexed { ndim, .. } => own::INDEXED_AXES + 2 * ndim,
            Form::Matmul => own::DEPTH_STRIDES + 2,
            Form::Random(_) => own::RANDOM_SIZE + 1,
        };
        let levels = Level::ALL
            .into_iter()
            .flat_map(|at| [Word::Count, Word::Tile, Word::Groups, Word::Shift].map(|word| word(at)));
        let tracks = self.steps.iter().enumerate().flat_map(|(track, &step)| {
            let axes = 0..self.ndim - usize::from(matches!(step, Step::Zero | Step::Unit));
            axes.map(move |axis| Word::Stride { track, axis }).chain([Word::Offset(track)])
        });
        let extents = (0..self.ndim - usize::from(self.inner_axes == 1)).map(Word::Extent);
        levels
            .chain(extents)
            .chain(tracks)
            .chain((0..self.addressing.words).map(Word::Address))
            .chain((0..own).map(Word::Own))
    }

    /// The size of the parameter struct, which is aligned to 8 bytes.
    pub fn struct_bytes(&self) -> usize {
        let scalars: usize = self.scalars().map(|(_, dtype)| dtype.size().next_multiple_of(8)).sum();
        (scalars + self.words().count() * self.index_bytes()).next_multiple_of(8)
    }

    /// Whether the struct is too large to be a parameter, and so comes in one more array.
    pub fn spills(&self, most_parameter_bytes: usize) -> bool {
        8 * self.kernel.args.len() + self.struct_bytes() > most_parameter_bytes
    }
}

/// The type in which values of `dtype` are folded. Sums and products of floats are kept in double precision.
pub(crate) fn total_dtype(fold: Fold, dtype: DType) -> DType {
    match fold {
        Fold::Reduce(Op::Add | Op::Multiply) | Fold::Scan(Op::Add | Op::Multiply) if dtype.is_inexact() => {
            dtype.promote(DType::F64)
        }
        _ => dtype,
    }
}

/// The type in which a matrix product's terms are multiplied.
pub(crate) fn product_dtype(dtype: DType) -> DType {
    if dtype == DType::F16 { DType::F32 } else { dtype }
}
