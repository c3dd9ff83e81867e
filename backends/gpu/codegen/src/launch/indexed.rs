//! Gathers and scatters.

use ndfuse_core::backend::Stage;
use ndfuse_core::kernel::{Addresses, Expr, Kernel};
use ndfuse_core::{Axes, DType, Dims, Error, Flags, Layout, Number, Result, Scalar};

use super::{Array, Launcher, Plan, Work, push_load, push_node, push_sink};
use crate::addresses::BoundAddresses;
use crate::driver::Driver;
use crate::grid::Grid;
use crate::nest::{Nest, Track};
use crate::variant::{Access, Form};

/// The narrowest memory that devices update atomically.
const WORD_BYTES: isize = 4;

/// The table in which a scatter's elements claim their targets, as `claims.c` describes it.
struct Claims<'a, M> {
    memory: &'a M,
    bits: u32,
}

/// A kernel with no sinks that computes an index, and for a scatter a value and perhaps a mask.
pub(crate) struct Picks<'a, M> {
    kernel: Kernel,
    addresses: &'a Addresses,
    arrays: Vec<(&'a M, Layout)>,
    scalars: &'a [Scalar],
    shape: &'a [usize],
    nodes: Vec<usize>,
}

impl<'a, M> Picks<'a, M> {
    /// With nothing computed yet.
    pub fn new(shape: &'a [usize]) -> Picks<'a, M> {
        let (kernel, arrays, nodes) = Default::default();
        Picks { kernel, addresses: Addresses::NONE, arrays, scalars: &[], shape, nodes }
    }

    /// With the values of a stage that stores only local arrays. Those come after its other `arrays`.
    pub fn of_stage(stage: &Stage<'a>, arrays: &[Array<'a, M>]) -> Picks<'a, M> {
        let mut kernel = Kernel { sinks: Vec::new(), ..stage.kernel.clone() };
        kernel.args.truncate(arrays.len());
        kernel.nodes.iter_mut().for_each(|node| node.watch = Flags::NONE);
        let arrays = arrays.iter().map(|array| (array.memory, array.layout.clone())).collect();
        Picks { kernel, addresses: stage.addresses, arrays, scalars: stage.scalars, ..Picks::new(stage.shape) }
    }

    /// Takes the next of the index, the value and the mask from a node.
    pub fn push_node(&mut self, node: usize) {
        self.nodes.push(node);
    }

    /// Takes it from an array that has this shape, or else as many elements, evenly spaced.
    pub fn push_array(&mut self, array: &Array<'a, M>) {
        let mut layout = array.layout.clone();
        if layout.shape[..] != *self.shape {
            let step = layout.merged_axes().first().map_or(0, |axis| axis.1);
            let Layout { shape, strides, .. } = Layout::dense(layout.dtype, self.shape);
            (layout.shape, layout.strides) = (shape, strides.iter().map(|stride| stride * step).collect());
        }
        self.nodes.push(push_load(&mut self.kernel, layout.dtype));
        self.arrays.push((array.memory, layout));
    }
}

impl<D: Driver> Launcher<'_, D> {
    pub fn gather<'m>(
        &mut self,
        source: Array<'_, D::Memory>,
        mut picks: Picks<'m, D::Memory>,
        out: Array<'m, D::Memory>,
    ) -> Result<()> {
        picks.kernel.args.push(out.layout.dtype);
        picks
            .arrays
            .push((out.memory, Layout { offset: out.layout.offset, ..Layout::dense(out.layout.dtype, picks.shape) }));
        self.indexed(Access::Gather, &picks, &source, None)
    }

    /// Elements narrower than an atomic word are added to by exchanging their whole word. Where that would reach
    /// outside `is_foreign` memory, the additions go to a copy.
    pub fn add_at(&mut self, inputs: &Picks<'_, D::Memory>, out: Array<'_, D::Memory>, is_foreign: bool) -> Result<()> {
        let (span, size) = (out.layout.byte_span(), out.layout.dtype.size() as isize);
        if !is_foreign || (span.start % WORD_BYTES == 0 && span.end % WORD_BYTES == 0) {
            return self.indexed(Access::Add, inputs, &out, None);
        }
        let scratch = self.scratch(span.len())?;
        let layout = Layout { offset: out.layout.offset - span.start / size, ..out.layout.clone() };
        let staged = Array { memory: &*scratch, layout: &layout };
        self.copy_array(&out, &staged)?;
        self.indexed(Access::Add, inputs, &staged, None)?;
        self.copy_array(&staged, &out)
    }

    pub fn scatter(&mut self, inputs: &Picks<'_, D::Memory>, out: Array<'_, D::Memory>) -> Result<()> {
        let (count, targets) = (inputs.shape.iter().product::<usize>(), out.layout.size());
        if (count as u64).checked_mul(targets as u64 + 1).is_none() {
            return Err(Error::Device(format!("{count} elements are too many to scatter among {targets}")));
        }
        let hashed = (2 * count).next_power_of_two();
        let (slots, bits) = if hashed < targets { (hashed, hashed.ilog2()) } else { (targets, 0) };
        let scratch = self.scratch(slots * DType::U64.size())?;
        let claims = Claims { memory: &*scratch, bits };

        let mut clear = Kernel::default();
        let zero = push_node(&mut clear, Expr::Scalar(0), DType::U64);
        push_sink(&mut clear, DType::U64, zero, None);
        let table = Array { memory: claims.memory, layout: &Layout::dense(DType::U64, &[slots]) };
        self.kernel(
            (clear, Addresses::NONE),
            &[table],
            (Axes::NONE, None),
            &[Scalar::new(DType::U64, Number::Int(0))],
        )?;
        self.indexed(Access::Claim, inputs, &out, Some(&claims))?;
        self.indexed(Access::Store, inputs, &out, Some(&claims))
    }

    fn indexed(
        &mut self,
        access: Access,
        picks: &Picks<'_, D::Memory>,
        target: &Array<'_, D::Memory>,
        claims: Option<&Claims<'_, D::Memory>>,
    ) -> Result<()> {
        // A claim needs each element's position in C order, which is one more track that the nest treats as an array's.
        let order = Layout::dense(DType::I64, picks.shape);
        let layouts: Vec<&Layout> = picks.arrays.iter().map(|array| &array.1).chain([&order]).collect();
        let mut nest = Nest::in_order((&picks.kernel, picks.addresses), &layouts, Axes::NONE, None);
        nest.position = nest.tracks.remove(picks.arrays.len());
        let grid = Grid::new(&nest, self.tuning, 1);

        let mut work = Work {
            kernel: picks.kernel.clone(),
            nest,
            addresses: BoundAddresses::new(picks.addresses, picks.shape),
            memories: picks.arrays.iter().map(|array| array.0).collect(),
            scalars: picks.scalars,
        };
        let table = claims.map(|claims| (claims.memory, DType::U64, 0));
        for (memory, dtype, offset) in
            table.into_iter().chain([(target.memory, target.layout.dtype, target.layout.offset)])
        {
            work.kernel.args.push(dtype);
            work.nest.tracks.push(Track { offset, strides: Dims::from_elem(0, work.nest.extents.len()) });
            work.memories.push(memory);
        }
        let (axes, size) = (target.layout.merged_axes(), target.layout.size());
        let mut own = vec![size as isize, order.size() as isize, claims.map_or(0, |claims| claims.bits as isize)];
        own.extend(axes.iter().flat_map(|&(extent, stride)| [extent as isize, stride]));
        let span = target.layout.byte_span().end.unsigned_abs() / target.layout.dtype.size();
        let form = Form::Indexed { access, ndim: axes.len(), nodes: picks.nodes.clone() };
        self.run(work, Plan { form, grid, own: &own, reach: span.max(size) })
    }
}
