//! Gathers and scatters.

use ndfuse_core::backend::Stage;
use ndfuse_core::kernel::{Addresses, Expr, Kernel};
use ndfuse_core::{Axes, DType, Error, Flags, Layout, Number, Result, Scalar};

use super::{Array, Launcher, Plan, Work, push_load, push_node, push_sink, signal};
use crate::addresses::BoundAddresses;
use crate::driver::Driver;
use crate::grid::Grid;
use crate::nest::{Arrangement, Nest};
use crate::tuning::Tuning;
use crate::variant::{Access, BIN_BYTES, Form, Keys};

/// The narrowest memory that devices update atomically.
const WORD_BYTES: isize = 4;
/// A group has bins of its own if it adds this many elements for each, which repays adding them to the array.
const ELEMENTS_FOR_A_BIN: usize = 8;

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
    pub(super) nodes: Vec<usize>,
    /// The size of the row that an index picks, if the indices are keys that must be checked.
    row: Option<usize>,
}

impl<'a, M> Picks<'a, M> {
    /// With nothing computed yet.
    pub fn new(shape: &'a [usize]) -> Picks<'a, M> {
        let (kernel, arrays, nodes) = Default::default();
        Picks { kernel, addresses: Addresses::NONE, arrays, scalars: &[], shape, nodes, row: None }
    }

    /// With a key for each row, which has the last axes of the shape.
    pub fn of_key(key: &Array<'a, M>, shape: &'a [usize]) -> Picks<'a, M> {
        let mut layout = Layout { shape: shape.into(), ..key.layout.clone() };
        layout.strides.resize(shape.len(), 0);
        let mut picks = Picks { row: Some(shape[key.layout.ndim()..].iter().product()), ..Picks::new(shape) };
        picks.nodes.push(push_load(&mut picks.kernel, layout.dtype));
        picks.arrays.push((key.memory, layout));
        picks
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

    /// Takes it from the one scalar.
    pub fn push_scalar(&mut self, scalar: &'a Scalar) {
        self.scalars = std::slice::from_ref(scalar);
        self.nodes.push(push_node(&mut self.kernel, Expr::Scalar(0), scalar.dtype()));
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

    pub(super) fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn work(&self, arrangement: Arrangement) -> Work<'a, M> {
        // A claim needs each element's position in C order, which is one more track that the nest treats as an array's.
        let order = Layout::dense(DType::I64, self.shape);
        let layouts: Vec<&Layout> = self.arrays.iter().map(|array| &array.1).chain([&order]).collect();
        let mut nest = Nest::in_order((&self.kernel, self.addresses), &layouts, (Axes::NONE, None, arrangement));
        nest.position = nest.tracks.remove(self.arrays.len());
        Work {
            kernel: self.kernel.clone(),
            nest,
            addresses: BoundAddresses::new(self.addresses, self.shape),
            memories: self.arrays.iter().map(|array| array.0).collect(),
            scalars: self.scalars,
        }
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
        self.indexed(Access::Gather, &picks, &source, None)?;
        self.check_keys(&picks)
    }

    /// Elements narrower than an atomic word are added to by exchanging their whole word. Where that would reach
    /// outside `is_foreign` memory, the additions go to a copy.
    pub fn add_at(&mut self, inputs: &Picks<'_, D::Memory>, out: Array<'_, D::Memory>, is_foreign: bool) -> Result<()> {
        let (span, size) = (out.layout.byte_span(), out.layout.dtype.size() as isize);
        let bins = out.layout.size();
        if size >= WORD_BYTES && bins * size as usize <= BIN_BYTES && bins * ELEMENTS_FOR_A_BIN <= inputs.size() {
            return self.indexed(Access::Bin, inputs, &out, None);
        }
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
        let (count, targets) = (inputs.size(), out.layout.size());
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
        self.kernel(clear, &[table], Axes::NONE, &[Scalar::new(DType::U64, Number::Int(0))])?;
        self.indexed(Access::Claim, inputs, &out, Some(&claims))?;
        self.check_keys(inputs)?;
        self.indexed(Access::Store, inputs, &out, Some(&claims))
    }

    /// Waits for a launch that has checked its keys, and fails if one was outside.
    fn check_keys(&mut self, picks: &Picks<'_, D::Memory>) -> Result<()> {
        if picks.row.is_none() {
            return Ok(());
        }
        let (signals, mut flag) = (self.signals()?, [0; 4]);
        let offset = signal::OUTSIDE as usize * flag.len();
        // SAFETY: the flag lies in that memory.
        unsafe { self.driver.read(&signals, offset, &mut flag) }?;
        if flag == [0; 4] {
            return Ok(());
        }
        // SAFETY: as above.
        unsafe { self.driver.write(&signals, offset, &[0; 4]) }?;
        Err(Error::Index("an index is out of bounds".into()))
    }

    fn indexed(
        &mut self,
        access: Access,
        picks: &Picks<'_, D::Memory>,
        target: &Array<'_, D::Memory>,
        claims: Option<&Claims<'_, D::Memory>>,
    ) -> Result<()> {
        let signals = picks.row.map(|_| self.signals()).transpose()?;
        let (mut work, axes, size) = (picks.work(Arrangement::Free), target.layout.merged_axes(), target.layout.size());
        let fewest = if access == Access::Bin { size * ELEMENTS_FOR_A_BIN } else { 0 };
        let grid =
            Grid::new(&work.nest, &Tuning { map_elements: self.tuning.map_elements.max(fewest), ..*self.tuning }, 1);
        claims.iter().for_each(|claims| work.push_whole(claims.memory, DType::U64, 0));
        signals.iter().for_each(|signals| work.push_whole(signals, DType::U32, signal::OUTSIDE));
        work.push_whole(target.memory, target.layout.dtype, target.layout.offset);

        let (keys, row) = match picks.row {
            None => (Keys::Positions, 1),
            Some(1) => (Keys::OfElements, 1),
            Some(row) => (Keys::OfRows, row),
        };
        let own = [size, picks.size(), claims.map_or(0, |claims| claims.bits as usize), size / row, row];
        let mut own = own.map(|word| word as isize).to_vec();
        own.extend(axes.iter().flat_map(|&(extent, stride)| [extent as isize, stride]));
        let span = target.layout.byte_span().end.unsigned_abs() / target.layout.dtype.size();
        let form = Form::Indexed { access, keys, ndim: axes.len(), nodes: picks.nodes.clone() };
        self.run(work, Plan { form, grid, own: &own, reach: span.max(size) })
    }
}
