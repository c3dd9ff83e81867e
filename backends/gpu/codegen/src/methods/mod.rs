//! The extension methods, as series of launches in which every item of work stands alone.

mod factor;
mod fourier;
mod order;
mod routine;

use ndfuse_core::bytecode::Method;
use ndfuse_core::{Layout, Result};

use crate::driver::Driver;
use crate::launch::{Array, Launcher, PACK_BYTES};
use routine::Region;
pub(crate) use routine::Routine;

impl<D: Driver> Launcher<'_, D> {
    pub fn method(&mut self, method: Method, inputs: &[Array<'_, D::Memory>], out: Array<'_, D::Memory>) -> Result<()> {
        match method {
            Method::Sort | Method::ArgSort => self.sort(&inputs[0], &out, method == Method::ArgSort),
            Method::SearchSorted { right } => self.search(&inputs[0], &inputs[1], &out, right),
            Method::Fft { inverse } => self.transform(&inputs[0], &out, inverse),
            Method::Solve => self.solve(&inputs[0], &inputs[1], &out),
            Method::Cholesky => self.cholesky(&inputs[0], &out),
        }
    }

    /// Runs `work` with scratch regions of these numbers of bytes.
    fn with_regions<const N: usize>(
        &mut self,
        sizes: [usize; N],
        work: impl FnOnce(&mut Self, [Region<'_, D::Memory>; N]) -> Result<()>,
    ) -> Result<()> {
        let mut end = 0usize;
        let starts = sizes.map(|size| {
            let start = end;
            end = (start + size).next_multiple_of(PACK_BYTES);
            start
        });
        let scratch = self.scratch(end)?;
        work(self, starts.map(|start| Region { memory: &*scratch, start }))
    }

    /// Copies an array to where the layout, counted from the region's start, says.
    fn copy(&mut self, from: &Array<'_, D::Memory>, to: Region<'_, D::Memory>, mut layout: Layout) -> Result<()> {
        layout.offset += (to.start / layout.dtype.size()) as isize;
        self.copy_array(from, &Array { memory: to.memory, layout: &layout })
    }

    /// The array's elements in C order: where they lie if they can, or else in `spare`.
    fn dense<'a>(
        &mut self,
        array: &Array<'a, D::Memory>,
        spare: Region<'a, D::Memory>,
    ) -> Result<Region<'a, D::Memory>> {
        if array.layout.is_c_contiguous() {
            return Ok(Region::of(array));
        }
        self.copy(array, spare, Layout::dense(array.layout.dtype, &array.layout.shape)).map(|()| spare)
    }
}

fn bytes_of<M>(array: &Array<'_, M>) -> usize {
    array.layout.size() * array.layout.dtype.size()
}

fn last_extent<M>(array: &Array<'_, M>) -> usize {
    array.layout.shape.last().copied().unwrap_or(1)
}
