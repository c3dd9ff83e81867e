//! The extension methods, as series of launches or as calls of a vendor's library.

mod factor;
mod fourier;
mod order;
mod radix;
mod routine;

use ndfuse_core::bytecode::Method;
use ndfuse_core::{Layout, Result};

use crate::driver::{Call, Driver, Region};
use crate::launch::{Array, Launcher, PACK_BYTES};
pub(crate) use routine::Routine;
use routine::Worker;

impl<D: Driver> Launcher<'_, D> {
    pub fn method(&mut self, method: Method, inputs: &[Array<'_, D::Memory>], out: Array<'_, D::Memory>) -> Result<()> {
        match method {
            Method::Sort | Method::ArgSort => self.sort(&inputs[0], &out, method == Method::ArgSort),
            Method::SearchSorted { right } => self.search(&inputs[0], &inputs[1], &out, right),
            Method::Fft { inverse } => self.transform(&inputs[0], &out, inverse),
            Method::Solve => self.factor(&inputs[0], Some(&inputs[1]), &out),
            Method::Cholesky => self.factor(&inputs[0], None, &out),
        }
    }

    /// The scratch memory that the vendor's library needs for a call, if it takes that.
    fn workspace(&self, call: &Call<'_, D::Memory>) -> Option<usize> {
        self.tuning.uses_library.then(|| self.driver.workspace(call))?
    }

    /// Whether the vendor's library has taken the call. The caller's regions must be as the call describes them.
    fn call(&mut self, call: &Call<'_, D::Memory>) -> Result<bool> {
        let Some(bytes) = self.workspace(call) else { return Ok(false) };
        let workspace = self.scratch(bytes)?;
        // SAFETY: the caller vouches for the regions, and the workspace has the size that was asked for.
        unsafe { self.driver.call(call, &workspace) }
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

impl<'a, M> Region<'a, M> {
    fn of(array: &Array<'a, M>) -> Region<'a, M> {
        Region { memory: array.memory, start: array.layout.offset as usize * array.layout.dtype.size() }
    }

    fn after(self, bytes: usize) -> Region<'a, M> {
        Region { start: self.start + bytes, ..self }
    }
}

fn bytes_of<M>(array: &Array<'_, M>) -> usize {
    array.layout.size() * array.layout.dtype.size()
}

fn last_extent<M>(array: &Array<'_, M>) -> usize {
    array.layout.shape.last().copied().unwrap_or(1)
}
