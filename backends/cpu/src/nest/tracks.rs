//! What a nest follows for a kernel's positions and windows.

use std::ops::Range;

use ndfuse_core::Dims;
use ndfuse_core::backend::Stage;
use smallvec::SmallVec;

use super::Axis;

/// Columns are cut into strips if each is this wide, or if one has all but this part of them.
const WIDE_STRIP: usize = 64;
const EDGES_IN_A_ROW: usize = 8;

type Limits = SmallVec<[(usize, Range<isize>); 2]>;

/// What a nest follows besides its arguments, as if they were further arguments with no memory: first the kernel's
/// positions, as int64 arrays, and then the index along each axis that a window cuts.
#[derive(Clone, Default)]
pub struct Tracks {
    /// The number of the first, and where each is at index zero.
    pub first: usize,
    pub origins: Vec<isize>,
    /// For each window, the range that it allows some of the tracks.
    pub windows: Vec<Limits>,
    /// Each argument that is gathered from, with its extents and its strides in bytes.
    pub sources: Vec<(usize, Dims<(usize, isize)>)>,
    /// Columns that lie wholly inside or outside each window, if the nest is walked a strip at a time. For a roll of
    /// 256 columns by one, they are `0..1` and `1..256`, and no tile has to copy the two pieces into one slot.
    pub strips: Vec<Range<usize>>,
}

impl Tracks {
    /// Adds a track to the nest's axes for each axis of the stage that is cut, which is given with the one that it
    /// leads.
    #[inline]
    pub(super) fn new(stage: &Stage<'_>, axes: &mut [Axis], cut_axes: &[(usize, usize)]) -> Tracks {
        let (first, addresses) = (stage.args.len(), stage.addresses);
        let mut tracks = Tracks { first, ..Tracks::default() };
        tracks.origins.extend(addresses.positions.iter().map(|layout| layout.offset * size_of::<i64>() as isize));
        tracks.windows.resize(addresses.windows.len(), SmallVec::new());
        for &(own, merged) in cut_axes {
            let (track, scale) = (first + tracks.origins.len(), axes[merged].extent / stage.shape[own]);
            tracks.origins.push(0);
            axes.iter_mut().enumerate().for_each(|(at, axis)| axis.strides.push((at == merged).into()));
            for (limits, window) in tracks.windows.iter_mut().zip(&addresses.windows) {
                limits.push((track, (window[own].start * scale) as isize..(window[own].end * scale) as isize));
            }
        }
        for (arg, layout) in &addresses.sources {
            let in_bytes = |(extent, stride)| (extent, stride * layout.dtype.size() as isize);
            tracks.sources.push((*arg, layout.merged_axes().into_iter().map(in_bytes).collect()));
        }
        tracks
    }

    /// The columns at which a window begins or ends, in order.
    pub fn edges(&self, along: &Axis) -> Vec<usize> {
        let limits = self.windows.iter().flatten().filter(|(track, _)| along.strides[*track] != 0);
        let mut edges: Vec<usize> = limits.flat_map(|(_, range)| [range.start as usize, range.end as usize]).collect();
        edges.retain(|&edge| 0 < edge && edge < along.extent);
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    /// Chooses the strips, unless narrow ones would cost more than the copies that they save.
    pub(super) fn cut_strips(&mut self, along: &Axis) {
        let edges = self.edges(along);
        let (starts, ends) = ([&0].into_iter().chain(&edges), edges.iter().chain([&along.extent]));
        let strips: Vec<_> = starts.zip(ends).map(|(&start, &end)| start..end).collect();
        let has_interior = strips.iter().any(|strip| along.extent - strip.len() <= along.extent / EDGES_IN_A_ROW);
        if strips.len() > 1 && (has_interior || strips.iter().all(|strip| strip.len() >= WIDE_STRIP)) {
            self.strips = strips;
        }
    }
}
