//! What a backend is handed to run, and what it answers.

use ndfuse_types::{Flags, Scalar};

use super::{Buffer, Program};
use crate::array::Layout;
use crate::bytecode::Axes;
use crate::kernel::{Addresses, FoldOrder, Kernel, Site};

/// An array of a raw instruction.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub buffer: &'a Buffer,
    pub layout: &'a Layout,
}

impl Arg<'_> {
    /// The address of the element at index zero of a host buffer.
    #[inline]
    pub fn host_origin(&self) -> *mut u8 {
        self.buffer.host_ptr().wrapping_offset(self.layout.offset * self.layout.dtype.size() as isize)
    }
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Buffer(&'a Buffer),
    /// An array that exists only between the stages of one launch, numbered from 0. Its first axis is outermost,
    /// every use of it has the same stride in bytes there, and a row's elements lie within that stride.
    Local(usize),
}

/// An array argument of a kernel. Its layout has the stage's shape; a reduction's result repeats along folded axes.
#[derive(Clone, Copy)]
pub struct StageArg<'a> {
    pub place: Place<'a>,
    pub layout: &'a Layout,
}

/// The kernel's only sink overlaps its loads, as in a stencil done in place: what is stored at index `i` of `axis`
/// may be loaded at indices from `i - reach` to `i + reach`, and those loads must see the old value. The sink's
/// argument is not one of the loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    pub axis: usize,
    pub reach: usize,
}

/// A kernel with its arguments. The shape is the program's own: no axes have been merged or reordered.
pub struct Stage<'a> {
    pub kernel: &'a Kernel,
    pub program: &'a Program,
    pub shape: &'a [usize],
    /// The axes along which the sinks fold.
    pub folded: Axes,
    pub args: Vec<StageArg<'a>>,
    pub scalars: &'a [Scalar],
    pub shift: Option<Shift>,
    /// Empty, unless the compiler has the ability `addresses`. An argument that is loaded only in a window may leave its
    /// buffer outside that window.
    #[doc(hidden)]
    pub addresses: &'a Addresses,
}

impl Stage<'_> {
    /// The order that the arguments suggest, for a launch that does not say how its folds' operands lie.
    #[doc(hidden)]
    pub fn likely_order(&self) -> Option<FoldOrder> {
        let layouts: Vec<&Layout> = self.args.iter().map(|arg| arg.layout).collect();
        let Kernel { nodes, sinks, .. } = self.kernel;
        sinks.iter().find_map(|sink| FoldOrder::new(sink.fold?, nodes[sink.value].dtype, self.folded, &layouts))
    }
}

/// How many axes number the rows of a fold: those up to the last that is kept and longer than 1.
pub fn leading_axes(shape: &[usize], folded: Axes) -> usize {
    (0..shape.len()).rfind(|&axis| shape[axis] > 1 && !folded.contains(axis)).map_or(0, |last| last + 1)
}

/// What happened in a launch.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The watched exceptions, each with the stage and the place that raised it.
    pub raised: Vec<(usize, Site, Flags)>,
    /// Whether machine code ran that was generated for these kernels.
    pub machine_code: bool,
    /// How often the backend generated code during the launch.
    pub compilations: u64,
}
