//! Gathers and scatters.

use ndfuse_core::kernel::{Addresses, Expr, Kernel};
use ndfuse_core::{Axes, DType, Dims, Error, Layout, Number, Result, Scalar};

use super::{Array, Launcher, Plan, Work, push_load, push_node, push_sink};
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

impl<D: Driver> Launcher<'_, D> {
    pub fn gather(
        &mut self,
        source: Array<'_, D::Memory>,
        indices: Array<'_, D::Memory>,
        out: Array<'_, D::Memory>,
    ) -> Result<()> {
        self.indexed(Access::Gather, &[indices, out], &source, None)
    }

    /// The `inputs` are as for [`Launcher::scatter`]. Elements narrower than an atomic word are added to by exchanging
    /// their whole word. Where that would reach outside `is_foreign` memory, the additions go to a copy.
    pub fn add_at(
        &mut self,
        inputs: &[Array<'_, D::Memory>],
        out: Array<'_, D::Memory>,
        is_foreign: bool,
    ) -> Result<()> {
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

    /// The `inputs` are the indices, the values and perhaps a mask.
    pub fn scatter(&mut self, inputs: &[Array<'_, D::Memory>], out: Array<'_, D::Memory>) -> Result<()> {
        let (count, targets) = (inputs[0].layout.size(), out.layout.size());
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
        arrays: &[Array<'_, D::Memory>],
        target: &Array<'_, D::Memory>,
        claims: Option<&Claims<'_, D::Memory>>,
    ) -> Result<()> {
        let mut kernel = Kernel::default();
        for (at, array) in arrays.iter().enumerate() {
            match (access, at) {
                (Access::Gather, 1) => kernel.args.push(array.layout.dtype),
                _ => _ = push_load(&mut kernel, array.layout.dtype),
            }
        }
        // An element's position in C order is one more track, which the nest treats as an array's.
        let order = Layout::dense(DType::I64, &arrays[0].layout.shape);
        let layouts: Vec<&Layout> = arrays.iter().map(|array| array.layout).chain([&order]).collect();
        let mut nest = Nest::new(&kernel, &layouts, Axes::NONE);
        nest.position = nest.tracks.remove(arrays.len());
        let grid = Grid::new(&nest, self.tuning, 1);

        let mut work = Work {
            kernel,
            nest,
            addresses: Default::default(),
            memories: arrays.iter().map(|array| array.memory).collect(),
            scalars: &[],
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
        let form = Form::Indexed { access, ndim: axes.len() };
        self.run(work, Plan { form, grid, own: &own, reach: span.max(size) })
    }
}
