//! Matrix products: as a reduction if the result is thin, else in the driver's library, else in tiles.

use ndfuse_core::backend::pool::making_room;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Expr, Kernel};
use ndfuse_core::{Axes, DType, Dims, Layout, Op, Result};

use super::{Array, Launcher, Plan, Work, push_load, push_node, push_sink};
use crate::driver::{Driver, Gemm, Matrices};
use crate::grid::Grid;
use crate::nest::{Nest, Track};
use crate::render::tile_side;
use crate::variant::{Form, product_dtype};

/// With fewer rows or columns, most of a tile would be padding.
const FEWEST_TILED: usize = 8;

impl<D: Driver> Launcher<'_, D> {
    /// The arrays are the two factors and the result.
    pub fn matmul(&mut self, arrays: [Array<'_, D::Memory>; 3]) -> Result<()> {
        let [left, right, out] = arrays.each_ref().map(|array| array.layout);
        let (rows, cols) = (out.ndim() - 2, out.ndim() - 1);
        if out.shape[rows].min(out.shape[cols]) < FEWEST_TILED {
            return self.sum_products(arrays);
        }
        if let Some(product) = as_gemm(&arrays).filter(|_| self.tuning.uses_library) {
            // SAFETY: the matrices are the layouts', for which `Launcher::new` has the promise.
            if making_room(|| unsafe { self.driver.gemm(&product) })? {
                return Ok(());
            }
        }
        let track = |layout: &Layout, unused: Option<usize>| {
            let strides =
                layout.axes().enumerate().map(|(axis, (_, stride))| if Some(axis) == unused { 0 } else { stride });
            Track { offset: layout.offset, strides: strides.collect() }
        };
        let nest = Nest {
            indices: Vec::new(),
            inner_axes: 1,
            ordered: None,
            extents: out.shape.clone(),
            outer_axes: rows,
            folds: false,
            inner_is_folded: false,
            tracks: vec![track(left, Some(cols)), track(right, Some(rows)), track(out, None)],
            position: Track { offset: 0, strides: Dims::from_elem(0, out.ndim()) },
        };
        let threads = self.tuning.threads;
        let grid = Grid::squares(&nest, tile_side(threads), threads.isqrt(), threads);
        let (depth, strides) = (left.shape[cols], [left.strides[cols], right.strides[rows]]);
        let reach = depth * strides[0].unsigned_abs().max(strides[1].unsigned_abs()).max(1);
        let kernel = Kernel { args: vec![out.dtype; 3], ..Kernel::default() };
        let work = Work {
            kernel,
            nest,
            addresses: Default::default(),
            memories: arrays.iter().map(|array| array.memory).collect(),
            scalars: &[],
        };
        self.run(work, Plan { form: Form::Matmul, grid, own: &[depth as isize, strides[0], strides[1]], reach })
    }

    /// The product as a sum over the middle one of three axes: rows, depth and columns.
    fn sum_products(&mut self, arrays: [Array<'_, D::Memory>; 3]) -> Result<()> {
        let (dtype, rows) = (arrays[2].layout.dtype, arrays[2].layout.ndim() - 2);
        let mut shape = arrays[0].layout.shape.clone();
        shape.push(arrays[2].layout.shape[rows + 1]);
        let layouts = [(0, rows + 2), (1, rows), (2, rows + 1)].map(|(array, missing): (usize, usize)| {
            let mut layout = Layout { shape: shape.clone(), ..arrays[array].layout.clone() };
            layout.strides.insert(missing, 0);
            layout
        });
        let (mut kernel, wide) = (Kernel::default(), product_dtype(dtype));
        let [x, y] = [(); 2].map(|()| {
            let element = push_load(&mut kernel, dtype);
            push_node(&mut kernel, Expr::Cast(element), wide)
        });
        let product = push_node(&mut kernel, Expr::Apply(Op::Multiply, [x, y, x]), wide);
        push_sink(&mut kernel, dtype, product, Some(Fold::Reduce(Op::Add)));
        let arrays = [0, 1, 2].map(|array| Array { memory: arrays[array].memory, layout: &layouts[array] });
        self.kernel(kernel, &arrays, Axes::one(rows + 1), &[])
    }
}

/// The product as BLAS takes it, if its type and strides allow.
fn as_gemm<'a, M>(arrays: &[Array<'a, M>; 3]) -> Option<Gemm<'a, M>> {
    let [left, right, out] = arrays;
    let (dtype, (stack, &[rows, cols])) = (out.layout.dtype, out.layout.shape.split_last_chunk()?);
    let (count, depth) = (stack.iter().product(), *left.layout.shape.last()?);
    let (left, right, out) = (as_matrices(left)?, as_matrices(right)?, as_matrices(out)?);
    let is_taken = dtype.is_inexact() && dtype != DType::F16 && !out.transposed;
    is_taken.then_some(Gemm { dtype, count, rows, cols, depth, left, right, out })
}

fn as_matrices<'a, M>(array: &Array<'a, M>) -> Option<Matrices<'a, M>> {
    let (stack, &[rows, cols]) = array.layout.shape.split_last_chunk()?;
    let (stack_strides, &[down, along]) = array.layout.strides.split_last_chunk()?;
    let stack = Layout { shape: stack.into(), strides: stack_strides.into(), ..*array.layout };
    let stride = match stack.merged_axes()[..] {
        // No library steps past a single matrix, but CLBlast refuses a stride of 0 for it.
        [] => rows * cols,
        [(_, stride)] => usize::try_from(stride).ok()?,
        _ => return None,
    };
    let (transposed, pitch) = match (down, along) {
        (_, 1) if down >= cols as isize => (false, down),
        (1, _) if along >= rows as isize => (true, along),
        _ => return None,
    };
    let offset = usize::try_from(array.layout.offset).ok()?;
    Some(Matrices { memory: array.memory, offset, transposed, pitch: pitch.unsigned_abs(), stride })
}
