//! A matrix times its own transpose. Only the part on and above the diagonal is computed, and the rest mirrors it.

use ndfuse_tiles::{Strided, copy_tile};

use super::{BLOCK_ALIGNMENT, Matrix, PREFERRED_BLOCK, Product};

/// Thinner strips would spend more on packing than they save.
const THINNEST_STRIP: usize = 64;
/// With this many, the work is within an eighth of a half. More are cut only if they can be thick.
const ENOUGH_STRIPS: usize = 8;

/// The result as strips of rows, each from the diagonal on.
pub struct Strips {
    product: Product,
    size: usize,
    thickness: usize,
}

// SAFETY: it holds only addresses; no two strips, with their mirror images, share an element.
unsafe impl Sync for Strips {}

impl Strips {
    /// `None` unless the product, of elements of `size` bytes, is symmetric and large enough to gain.
    pub fn of(product: Product, size: usize) -> Option<Strips> {
        let Product { a, b, rows, inner, cols, .. } = product;
        let is_symmetric = a.ptr == b.ptr && (a.row, a.col) == (b.col, b.row) && rows == cols;
        let strips = (rows / THINNEST_STRIP).min(ENOUGH_STRIPS).max(rows / PREFERRED_BLOCK);
        (is_symmetric && strips >= 2 && inner >= THINNEST_STRIP).then(|| {
            let thickness = rows.div_ceil(strips).next_multiple_of(BLOCK_ALIGNMENT);
            Strips { product, size, thickness }
        })
    }

    pub fn count(&self) -> usize {
        self.product.rows.div_ceil(self.thickness)
    }

    /// Computes one strip with `multiply`, and mirrors it.
    ///
    /// # Safety
    /// The product's matrices are valid, and nothing else touches its result.
    pub unsafe fn run(&self, strip: usize, multiply: impl FnOnce(Product)) {
        let (Product { out, a, b, rows: side, inner, .. }, size) = (self.product, self.size as isize);
        // Long and short strips alternate, so that each thread's share is about the same.
        let first = if strip.is_multiple_of(2) { strip / 2 } else { self.count() - 1 - strip / 2 } * self.thickness;
        let (rows, cols) = (self.thickness.min(side - first), side - first);
        let from = |matrix: Matrix, row: usize, col: usize| Matrix {
            ptr: matrix.ptr.wrapping_offset((row as isize * matrix.row + col as isize * matrix.col) * size),
            ..matrix
        };
        multiply(Product {
            out: from(out, first, first),
            a: from(a, first, 0),
            b: from(b, 0, first),
            rows,
            inner,
            cols,
        });
        let below = Strided { ptr: from(out, first + rows, first).ptr, pitch: out.row * size, step: out.col * size };
        let beside = Strided { ptr: from(out, first, first + rows).ptr, pitch: below.step, step: below.pitch };
        // SAFETY: both lie in the result, on different sides of the diagonal.
        unsafe { copy_tile(self.size, below, beside, cols - rows, rows) };
    }
}
