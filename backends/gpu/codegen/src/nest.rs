//! A launch's loops: its axes put in memory order, merged, and sorted into three levels.

use ndfuse_core::array::memory_order;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Addresses, FoldOrder, Kernel};
use ndfuse_core::{Axes, DType, Dims, Layout};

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
    /// The axis that is innermost in memory. In an ordered fold, the axes that its operand has as one, even if some
    /// array keeps them apart.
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
    /// The axes of the outer level, then those of the middle one, then those of the inner one.
    pub extents: Dims<usize>,
    pub outer_axes: usize,
    pub inner_axes: usize,
    pub folds: bool,
    pub inner_is_folded: bool,
    pub ordered: Option<Ordered>,
    /// One for each array.
    pub tracks: Vec<Track>,
    /// The kernel's index, or the position that an arg-reduction reports.
    pub position: Track,
    /// The kernel's own positions, and then the index along each of the launch's [`cut_axes`].
    pub indices: Vec<Track>,
}

/// What decides the grid of a fold whose order changes how it rounds. It is the same whatever is fused into the fold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ordered {
    pub dtype: DType,
    /// The results that lie side by side in the operand, if its innermost axis is not folded.
    pub columns: usize,
}

/// What a launch demands of its levels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrangement {
    Free,
    /// The inner level has every axis, in C order.
    Flat,
    /// The outer level has just the leading axes, in C order, unless a fold's innermost axis is one of them.
    Rows {
        leading: usize,
    },
}

struct Axis {
    extent: usize,
    /// For each array, then for the position and the indices.
    strides: Vec<isize>,
}

impl Nest {
    /// The loops of a kernel whose arguments have these layouts, which all have one shape. They are in the folds' order
    /// if those have one. The inner level then takes axes of their row until it has this many indices.
    pub fn in_order(
        (kernel, addresses): (&Kernel, &Addresses),
        layouts: &[&Layout],
        (folded, given, arrangement): (Axes, Option<(&FoldOrder, usize)>, Arrangement),
    ) -> Nest {
        let shape = &layouts[0].shape;
        let folds = kernel.sinks.iter().any(|sink| sink.fold.is_some());
        let folded = if folds { folded } else { Axes::NONE };
        // Scattered stores cost more than scattered loads, so without a fold the first store sets the order.
        let leaders = match kernel.sinks.first() {
            Some(sink) if !folds => &layouts[sink.arg..=sink.arg],
            _ => layouts,
        };
        let given = given.filter(|_| folds);
        let mut order =
            given.map_or_else(|| memory_order(shape.len(), leaders.iter().copied()), |(o, _)| o.axes.clone());
        order.retain(|axis| shape[*axis] != 1);
        let inner_is_folded = order.last().is_some_and(|&axis| folded.contains(axis));
        let leading = match arrangement {
            Arrangement::Rows { leading } if inner_is_folded || !folds => Some(leading),
            _ => None,
        };
        if let Some(leading) = leading {
            order.sort_by_key(|&axis| axis.min(leading));
        }
        let is_below_outer = |axis: usize| leading.map_or(folded.contains(axis), |leading| axis >= leading);
        let flat: Dims<usize> =
            (0..shape.len()).filter(|&axis| arrangement == Arrangement::Flat && shape[axis] != 1).collect();

        let positions = kernel.positions(shape, folded);
        let cut = cut_axes(addresses, shape);
        let axis = |axis: usize| {
            let own = addresses.positions.iter().map(|layout| layout.strides[axis]);
            let indices = own.chain(cut.iter().map(|&cut| (cut == axis).into()));
            let strides = layouts.iter().map(|layout| layout.strides[axis]).chain([positions[axis]]).chain(indices);
            Axis { extent: shape[axis], strides: strides.collect() }
        };
        let origins = addresses.positions.iter().map(|layout| layout.offset).chain(cut.iter().map(|_| 0));
        let extent = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).product::<usize>();
        let row = given.map_or(&flat[..], |(given, enough)| {
            let row = given.row();
            &row[(0..row.len()).rfind(|&first| extent(&row[first..]) >= enough).unwrap_or(0)..]
        });
        let ordered = given.map(|(given, _)| {
            let columns = order.iter().rev().take_while(|&&axis| !folded.contains(axis)).map(|&axis| shape[axis]);
            Ordered { dtype: given.dtype, columns: columns.product() }
        });
        order.truncate(order.len() - row.len());
        let [mut outer, mut middle] = [false, true]
            .map(|is_below| merge(order.iter().copied().filter(|&at| is_below_outer(at) == is_below).map(axis)));
        let mut inner_axes = merge(row.iter().copied().map(axis));
        if inner_axes.is_empty() {
            let inner = if inner_is_folded || leading.is_some() { middle.pop() } else { outer.pop() };
            inner_axes.push(
                inner.unwrap_or_else(|| Axis {
                    extent: 1,
                    strides: vec![1; layouts.len() + 1 + origins.clone().count()],
                }),
            );
        }
        let inner = &inner_axes[0];
        if !folds && leading.is_none() && !outer.is_empty() {
            let crosses = |axis: &Axis| {
                let extents = [axis.extent, inner.extent];
                (0..layouts.len()).any(|array| is_transposed(extents, [axis.strides[array], inner.strides[array]]))
            };
            middle.push(outer.remove(outer.iter().rposition(crosses).unwrap_or(outer.len() - 1)));
        }

        let axes = || outer.iter().chain(&middle).chain(&inner_axes);
        let track = |at: usize, offset| Track { offset, strides: axes().map(|axis| axis.strides[at]).collect() };
        Nest {
            extents: axes().map(|axis| axis.extent).collect(),
            outer_axes: outer.len(),
            inner_axes: inner_axes.len(),
            folds,
            inner_is_folded,
            ordered,
            tracks: layouts.iter().enumerate().map(|(at, layout)| track(at, layout.offset)).collect(),
            position: track(layouts.len(), 0),
            indices: origins.zip(layouts.len() + 1..).map(|(origin, at)| track(at, origin)).collect(),
        }
    }

    pub fn axes(&self, level: Level) -> std::ops::Range<usize> {
        axes_of(level, [self.outer_axes, self.inner_axes], self.extents.len())
    }

    /// The number of indices in a level.
    pub fn count(&self, level: Level) -> usize {
        self.extents[self.axes(level)].iter().product()
    }

    /// The tracks of the arrays, of the position and of the indices.
    pub fn all_tracks(&self) -> impl Iterator<Item = &Track> {
        self.tracks.iter().chain([&self.position]).chain(&self.indices)
    }

    pub fn size(&self) -> usize {
        self.extents.iter().product()
    }

    /// Whether a track takes the axes of the inner level as one.
    pub fn is_even(&self, track: &Track) -> bool {
        let mut axes = self.axes(Level::Inner).skip(1);
        axes.all(|axis| track.strides[axis - 1] == track.strides[axis] * self.extents[axis] as isize)
    }

    /// The axes that a fold keeps.
    pub fn kept_axes(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        self.axes(Level::Outer).chain(self.axes(Level::Inner).skip(if self.inner_is_folded {
            self.inner_axes
        } else {
            0
        }))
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
        self.tracks.iter().chain(&self.indices).map(reach).fold(self.size(), usize::max)
    }
}

/// The axes of a launch along which some window leaves something out.
pub(crate) fn cut_axes(addresses: &Addresses, shape: &[usize]) -> Dims<usize> {
    (0..shape.len()).filter(|&axis| addresses.windows.iter().any(|window| window[axis].len() < shape[axis])).collect()
}

/// The axes of a level, in a nest of `ndim` axes.
pub(crate) fn axes_of(level: Level, [outer_axes, inner_axes]: [usize; 2], ndim: usize) -> std::ops::Range<usize> {
    match level {
        Level::Outer => 0..outer_axes,
        Level::Middle => outer_axes..ndim - inner_axes,
        Level::Inner => ndim - inner_axes..ndim,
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
