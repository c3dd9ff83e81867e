//! A launch's loops: its axes put in memory order, merged, and sorted into three levels.

use ndfuse_core::array::memory_order;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{Axes, Dims, Layout};

/// An operand is worth tiling only if both axes are at least this long.
const SHORTEST_TRANSPOSED: usize = 16;

/// One of the three loops of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    /// Every axis that is in neither of the others. None is folded.
    Outer,
    /// In a fold, the folded axes but for the inner one. Otherwise at most one axis: that along which a transposed
    /// operand is dense, or else the next in memory.
    Middle,
    /// The axis that is innermost in memory.
    Inner,
}

impl Level {
    pub const ALL: [Level; 3] = [Level::Outer, Level::Middle, Level::Inner];
}

/// The way through one array, in elements, with a stride for each axis of the nest.
#[derive(Clone, Debug)]
pub(crate) struct Track {
    pub offset: isize,
    pub strides: Dims<isize>,
}

impl Track {
    pub fn inner_stride(&self) -> isize {
        self.strides[self.strides.len() - 1]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Nest {
    /// The axes of the outer level, then those of the middle one, then the inner axis.
    pub extents: Dims<usize>,
    pub outer_axes: usize,
    pub folds: bool,
    pub inner_is_folded: bool,
    /// One for each array.
    pub tracks: Vec<Track>,
    /// The kernel's index, or the position that an arg-reduction reports.
    pub position: Track,
}

struct Axis {
    extent: usize,
    /// For each array, then for the position.
    strides: Vec<isize>,
}

impl Nest {
    /// The loops of a kernel whose arguments have these layouts, which all have one shape.
    pub fn new(kernel: &Kernel, layouts: &[&Layout], folded: Axes) -> Nest {
        let shape = &layouts[0].shape;
        let folds = kernel.sinks.iter().any(|sink| sink.fold.is_some());
        let folded = if folds { folded } else { Axes::NONE };
        // Scattered stores cost more than scattered loads, so without a fold the first store sets the order.
        let leaders = match kernel.sinks.first() {
            Some(sink) if !folds => &layouts[sink.arg..=sink.arg],
            _ => layouts,
        };
        let mut order = memory_order(shape.len(), leaders.iter().copied());
        order.retain(|axis| shape[*axis] != 1);
        let inner_is_folded = order.last().is_some_and(|&axis| folded.contains(axis));

        let positions = kernel.positions(shape, folded);
        let axis = |axis: usize| Axis {
            extent: shape[axis],
            strides: layouts.iter().map(|layout| layout.strides[axis]).chain([positions[axis]]).collect(),
        };
        let [mut outer, mut middle] = [false, true]
            .map(|is_folded| merge(order.iter().copied().filter(|&at| folded.contains(at) == is_folded).map(axis)));
        let inner = if inner_is_folded { middle.pop() } else { outer.pop() };
        let inner = inner.unwrap_or_else(|| Axis { extent: 1, strides: vec![1; layouts.len() + 1] });
        if !folds && !outer.is_empty() {
            let crosses = |axis: &Axis| {
                let extents = [axis.extent, inner.extent];
                (0..layouts.len()).any(|array| is_transposed(extents, [axis.strides[array], inner.strides[array]]))
            };
            middle.push(outer.remove(outer.iter().rposition(crosses).unwrap_or(outer.len() - 1)));
        }

        let axes = || outer.iter().chain(&middle).chain([&inner]);
        let track = |at: usize, offset| Track { offset, strides: axes().map(|axis| axis.strides[at]).collect() };
        Nest {
            extents: axes().map(|axis| axis.extent).collect(),
            outer_axes: outer.len(),
            folds,
            inner_is_folded,
            tracks: layouts.iter().enumerate().map(|(at, layout)| track(at, layout.offset)).collect(),
            position: track(layouts.len(), 0),
        }
    }

    pub fn axes(&self, level: Level) -> std::ops::Range<usize> {
        axes_of(level, self.outer_axes, self.extents.len())
    }

    /// The number of indices in a level.
    pub fn count(&self, level: Level) -> usize {
        self.extents[self.axes(level)].iter().product()
    }

    pub fn size(&self) -> usize {
        self.extents.iter().product()
    }

    /// The axes that a fold keeps.
    pub fn kept_axes(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        self.axes(Level::Outer).chain(self.axes(Level::Inner).skip(usize::from(self.inner_is_folded)))
    }

    /// Whether an array of an elementwise kernel is dense along the middle axis and not along the inner one.
    pub fn is_transposed(&self, array: usize) -> bool {
        let last_two = self.extents.last_chunk().zip(self.tracks[array].strides.last_chunk());
        !self.folds && last_two.is_some_and(|(extents, strides)| is_transposed(*extents, *strides))
    }

    /// A bound on every count, and on every offset that the loops reach.
    pub fn reach(&self) -> usize {
        let reach = |track: &Track| {
            let spans = self.extents.iter().zip(&track.strides).map(|(extent, stride)| extent * stride.unsigned_abs());
            track.offset.unsigned_abs() + spans.sum::<usize>()
        };
        self.tracks.iter().map(reach).fold(self.size(), usize::max)
    }
}

/// The axes of a level, in a nest of `ndim` axes.
pub(crate) fn axes_of(level: Level, outer_axes: usize, ndim: usize) -> std::ops::Range<usize> {
    match level {
        Level::Outer => 0..outer_axes,
        Level::Middle => outer_axes..ndim - 1,
        Level::Inner => ndim - 1..ndim,
    }
}

fn merge(outermost_first: impl Iterator<Item = Axis>) -> Vec<Axis> {
    let mut merged = Vec::<Axis>::new();
    for axis in outermost_first {
        let continues = |outer: &Axis| {
            outer.strides.iter().zip(&axis.strides).all(|(outer, inner)| *outer == inner * axis.extent as isize)
        };
        match merged.last_mut() {
            Some(outer) if continues(outer) => *outer = Axis { extent: outer.extent * axis.extent, ..axis },
            _ => merged.push(axis),
        }
    }
    merged
}

fn is_transposed(extents: [usize; 2], [middle, inner]: [isize; 2]) -> bool {
    extents.iter().all(|&extent| extent >= SHORTEST_TRANSPOSED)
        && middle.unsigned_abs() == 1
        && inner.unsigned_abs() >= SHORTEST_TRANSPOSED
}

pub(crate) fn locates(fold: Option<Fold>) -> bool {
    matches!(fold, Some(Fold::ArgMax | Fold::ArgMin))
}
