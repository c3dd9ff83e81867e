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
    /// `None` unless the product, of elements of `size` bytes, is symmetric and large enough to gain. With a routine
    /// that computes only a triangle, even one strip does.
    pub fn of(product: Product, size: usize, has_triangles: bool) -> Option<Strips> {
        let Product { rows, inner, .. } = product;
        let strips = (rows / THINNEST_STRIP).min(ENOUGH_STRIPS).max(rows / PREFERRED_BLOCK);
        (product.is_symmetric() && (has_triangles || strips >= 2 && inner >= THINNEST_STRIP)).then(|| {
            let thickness = rows.div_ceil(strips.max(1)).next_multiple_of(BLOCK_ALIGNMENT);
            Strips { product, size, thickness }
        })
    }

    pub fn count(&self) -> usize {
        self.product.rows.div_ceil(self.thickness)
    }

    /// Computes one strip, and mirrors it. Of the `square` on the diagonal only the upper triangle is used.
    ///
    /// # Safety
    /// The product's matrices are valid, and nothing else touches its result.
    pub unsafe fn run(&self, strip: usize, square: impl FnOnce(Product), multiply: impl FnOnce(Product)) {
        let (Product { out, a, b, rows: side, inner, .. }, size) = (self.product, self.size as isize);
        // Long and short strips alternate, so that each thread's share is about the same.
        let first = if strip.is_multiple_of(2) { strip / 2 } else { self.count() - 1 - strip / 2 } * self.thickness;
        let (rows, cols) = (self.thickness.min(side - first), side - first);
        let from = |matrix: Matrix, row: usize, col: usize| Matrix {
            ptr: matrix.ptr.wrapping_offset((row as isize * matrix.row + col as isize * matrix.col) * size),
            ..matrix
        };
        let part = |col: usize, cols: usize| Product {
            out: from(out, first, col),
            a: from(a, first, 0),
            b: from(b, 0, col),
            rows,
            inner,
            cols,
        };
        square(part(first, rows));
        if cols > rows {
            multiply(part(first + rows, cols - rows));
        }
        // Copies these rows, from a column to an end, to the other side of the diagonal.
        let mirror = |row: usize, count: usize, col: usize, end: usize| {
            let below = Strided { ptr: from(out, col, row).ptr, pitch: out.row * size, step: out.col * size };
            let beside = Strided { ptr: from(out, row, col).ptr, pitch: below.step, step: below.pitch };
            // SAFETY: both lie in the result, on different sides of the diagonal.
            unsafe { copy_tile(self.size, below, beside, end - col, count) };
        };
        for start in (first..first + rows).step_by(BLOCK_ALIGNMENT) {
            let end = (start + BLOCK_ALIGNMENT).min(first + rows);
            (start..end).for_each(|row| mirror(row, 1, row + 1, end));
            mirror(start, end - start, end, side);
        }
    }
}
