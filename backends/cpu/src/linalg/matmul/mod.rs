//! Matrix products. A large one is cut into blocks, and each block is computed by the routine that suits its shape.
//!
//! The result is cut into blocks by its shape alone, so its bits do not depend on the number of threads. The exception is
//! a product that OpenBLAS takes whole.

mod blas;
mod few_rows;
mod narrow;
mod serial;
mod sums;
mod sweep;
mod symmetric;
mod vector;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub use blas::{Blas, use_blas};
use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::{DType, Flags, Kind, Layout, Result, Scalar, Stop};
use smallvec::smallvec;
pub use sweep::{BLOCK_ROWS, sweep};

use crate::scratch::Scratch;
use crate::threads::Threads;
use serial::{by_vectors, multiply};
use symmetric::Strips;

/// Fewer multiplications than this are not cut into blocks.
const PARALLEL_PRODUCTS: usize = 1 << 18;
const PRODUCTS_IN_A_NANOSECOND: usize = 16;
/// The multiplications in a task of small matrices.
const TASK_PRODUCTS: usize = 1 << 16;
/// Each block packs the whole of one factor again, so blocks are few, and thick enough to repay that.
const PREFERRED_BLOCK: usize = 256;
const BLOCK_ALIGNMENT: usize = 16;
const MOST_BLOCKS: usize = 16;
/// A block that is read where it lies is this many times as wide, since memory is quickest in long runs.
const STREAMED_BLOCK_FACTOR: usize = 8;
/// Reading a matrix costs about as much as multiplying it by this many columns.
const THIN_PRODUCT_WEIGHT: usize = 8;

/// The multiplications of float32, about a quarter of a second, after which a large product sees whether to stop.
const PIECE_PRODUCTS: u64 = 1 << 33;
/// A multiplication in a plain loop takes as long as this many of those.
const PLAIN_WEIGHT: usize = 64;

/// The library packs at most this much of the summed axis at a time.
const DEEPEST_PACK: usize = 1024;
/// Working memory from this size is checked for, with this much to spare.
const CHECKED_BYTES: usize = 4 << 20;

/// Rows and columns lie this many elements apart.
#[derive(Clone, Copy)]
struct Matrix {
    ptr: *mut u8,
    row: isize,
    col: isize,
}

impl Matrix {
    #[inline(always)]
    fn at<T>(self, row: usize, col: usize) -> *mut T {
        self.ptr.cast::<T>().wrapping_offset(row as isize * self.row + col as isize * self.col)
    }
}

/// `out = a @ b`, with `a` of `rows` by `inner` elements.
#[derive(Clone, Copy)]
struct Product {
    out: Matrix,
    a: Matrix,
    b: Matrix,
    rows: usize,
    inner: usize,
    cols: usize,
}

impl Product {
    /// Whether it multiplies a matrix by its own transpose.
    fn is_symmetric(&self) -> bool {
        let Product { a, b, rows, cols, .. } = self;
        a.ptr == b.ptr && (a.row, a.col) == (b.col, b.row) && rows == cols
    }

    /// The first in an instruction's stack.
    fn of(instruction: &Instruction<Arg<'_>>) -> Product {
        let (mut factors, last) = (instruction.reads(), instruction.out.layout.ndim() - 1);
        let [a, b] = [(); 2].map(|()| factors.next().expect("a product has two factors"));
        let matrix = |array: &Arg<'_>| Matrix {
            ptr: array.host_origin(),
            row: array.layout.strides[last - 1],
            col: array.layout.strides[last],
        };
        let (rows, inner, cols) = (a.layout.shape[last - 1], a.layout.shape[last], b.layout.shape[last]);
        Product { out: matrix(&instruction.out), a: matrix(a), b: matrix(b), rows, inner, cols }
    }
}

/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with a `Matmul` instruction.
pub unsafe fn matmul(threads: &Threads, instruction: &Instruction<Arg<'_>>) -> Result<Flags> {
    let mut inputs = instruction.reads();
    let (out, Some(a), Some(b)) = (&instruction.out, inputs.next(), inputs.next()) else {
        unreachable!("a product has two factors")
    };
    let (dtype, stack) = (out.layout.dtype, out.layout.ndim() - 2);
    if let Some([flat_out, flat_a, flat_b]) =
        (stack > 0).then(|| without_stack(out.layout, a.layout, b.layout)).flatten()
    {
        let inputs = [Arg { layout: &flat_a, ..*a }, Arg { layout: &flat_b, ..*b }].map(Operand::Array);
        // SAFETY: these are the same elements.
        return unsafe {
            matmul(threads, &Instruction::new(Action::Matmul, Arg { layout: &flat_out, ..*out }, inputs))
        };
    }
    let (rows, inner, cols) = (a.layout.shape[stack], a.layout.shape[stack + 1], b.layout.shape[stack + 1]);
    let count: usize = out.layout.shape[..stack].iter().product();
    let products = rows.max(cols).saturating_mul(inner * rows.min(cols).max(THIN_PRODUCT_WEIGHT));
    if stack < 2 && products.saturating_mul(count) < PARALLEL_PRODUCTS {
        let matrix = |array: &Arg<'_>, at: usize| {
            let strides = &array.layout.strides;
            let ptr = array.host_origin().wrapping_offset(at as isize * strides[0] * dtype.size() as isize);
            Matrix { ptr, row: strides[stack], col: strides[stack + 1] }
        };
        Flags::take();
        for at in 0..count {
            let product = Product { out: matrix(out, at), a: matrix(a, at), b: matrix(b, at), rows, inner, cols };
            // SAFETY: the matrices lie inside the arrays.
            unsafe { multiply(dtype, product) };
        }
        // SAFETY: the output is dense and has just been written.
        return Ok(unsafe { reported(Flags::take().bits(), out) });
    }
    let (whole, longer) = (Product::of(instruction), rows.max(cols));
    let has_few_rows = few_rows::suits(dtype, &whole);
    // Only strips make sure that a matrix times its own transpose is symmetric to the last bit.
    let may_use_blas = !has_few_rows && products >= PARALLEL_PRODUCTS && (count == 1 || !whole.is_symmetric());
    let blas_threads = if whole.is_symmetric() { 1 } else { threads.count() };
    let blas = may_use_blas.then(|| blas::Routines::suiting(dtype, &whole, blas_threads)).flatten();
    let blas_shares = blas.is_some() && !whole.is_symmetric();
    let blocks = match () {
        () if products < PARALLEL_PRODUCTS || count >= MOST_BLOCKS || blas_shares => 1,
        () => block_count(if has_few_rows { longer / STREAMED_BLOCK_FACTOR } else { longer }),
    };
    let thickness = longer.div_ceil(blocks).next_multiple_of(BLOCK_ALIGNMENT);
    let blocks = longer.div_ceil(thickness);
    let (jobs, jobs_in_a_task) = (count * blocks, (TASK_PRODUCTS / products).max(1));
    let working_elements = match rows.min(cols) {
        1 => inner + longer * (inner / vector::FEWEST_TERMS).min(vector::MOST_TASKS),
        shorter => (thickness + shorter) * inner.min(DEEPEST_PACK) * threads.count().min(jobs),
    };
    check_room(working_elements.saturating_mul(dtype.size()))?;

    let product = |job: usize| {
        let (first, size) = (job % blocks * thickness, dtype.size() as isize);
        let (row, col) = if rows >= cols { (first, 0) } else { (0, first) };
        let matrix = |array: &Arg<'_>, row: usize, col: usize| {
            let strides = &array.layout.strides;
            let (mut offset, mut rest) =
                (row as isize * strides[stack] + col as isize * strides[stack + 1], job / blocks);
            for axis in (0..stack).rev() {
                offset += (rest % out.layout.shape[axis]) as isize * strides[axis];
                rest /= out.layout.shape[axis];
            }
            Matrix {
                ptr: array.host_origin().wrapping_offset(offset * size),
                row: strides[stack],
                col: strides[stack + 1],
            }
        };
        let cut = thickness.min(longer - first);
        let (rows, cols) = if rows >= cols { (cut, cols) } else { (rows, cut) };
        Product { out: matrix(out, row, col), a: matrix(a, row, 0), b: matrix(b, 0, col), rows, inner, cols }
    };
    let (raised, stop) = (AtomicU8::new(0), Stop::current());
    let share = |tasks: usize, work: &(dyn Fn(usize) + Sync)| {
        let nanoseconds = products.saturating_mul(count) / PRODUCTS_IN_A_NANOSECOND;
        let parallel = tasks > 1 && !blas_shares && threads.would_help(nanoseconds);
        threads.run(tasks, parallel, &|tasks| {
            Flags::take();
            tasks.for_each(work);
            raised.fetch_or(Flags::take().bits(), Relaxed);
        });
    };
    // SAFETY: the products lie inside the arrays, and no two jobs write the same block.
    unsafe {
        let routine = |part: Product| match &blas {
            Some(blas) => blas.multiply(part),
            None if has_few_rows => few_rows::multiply(dtype, &part),
            None => multiply(dtype, part),
        };
        let most = PIECE_PRODUCTS * if blas_shares { 2 * blas_threads as u64 } else { 1 };
        let in_pieces = |part: Product| multiply_in_pieces(dtype, part, most, stop, &routine);
        if let Some(strips) = Strips::of(whole, dtype.size(), blas.is_some()).filter(|_| count == 1) {
            let square = |part| blas.as_ref().map_or_else(|| in_pieces(part), |blas| blas.multiply_by_transpose(part));
            share(strips.count(), &|strip| strips.run(strip, square, in_pieces));
        } else if count > 1 || !by_vectors(dtype, &whole, &share) {
            share(jobs.div_ceil(jobs_in_a_task), &|task| {
                (task * jobs_in_a_task..jobs.min((task + 1) * jobs_in_a_task)).map(product).for_each(in_pieces);
            });
        }
    }
    // SAFETY: the output is dense and has just been written.
    Ok(unsafe { reported(raised.into_inner() | Flags::take().bits(), out) })
}

/// `out = a @ b` on the calling thread, as [`matmul`] computes it. Each matrix is an address and the elements between
/// its rows and between its columns. Says whether the product was small enough for that.
///
/// # Safety
/// The matrices hold elements of this type in these shapes, none of which is empty, and `out` is dense and its own.
#[doc(hidden)]
#[inline]
pub unsafe fn multiply_if_small(dtype: DType, matrices: [(*mut u8, isize, isize); 3], shape: [usize; 3]) -> bool {
    let (matrix, [rows, inner, cols]) = (|(ptr, row, col)| Matrix { ptr, row, col }, shape);
    let (out, a, b) = (matrix(matrices[0]), matrix(matrices[1]), matrix(matrices[2]));
    let is_small = rows.max(cols).saturating_mul(inner * rows.min(cols).max(THIN_PRODUCT_WEIGHT)) < PARALLEL_PRODUCTS;
    if is_small {
        // SAFETY: the caller vouches for the matrices.
        unsafe { multiply(dtype, Product { out, a, b, rows, inner, cols }) };
    }
    is_small
}

/// A stack times one matrix as one tall product, if its rows are evenly spaced.
fn without_stack(out: &Layout, a: &Layout, b: &Layout) -> Option<[Layout; 3]> {
    let last = out.ndim() - 1;
    if !b.axes().take(last - 1).all(|(extent, stride)| extent == 1 || stride == 0) {
        return None;
    }
    let matrix = |model: &Layout, (rows, pitch): (usize, isize)| Layout {
        shape: smallvec![rows, model.shape[last]],
        strides: smallvec![pitch, model.strides[last]],
        ..*model
    };
    let tall = |model: &Layout| {
        let rows = Layout { shape: model.shape[..last].into(), strides: model.strides[..last].into(), ..*model };
        let [rows] = rows.merged_axes()[..] else { return None };
        Some(matrix(model, rows))
    };
    Some([tall(out)?, tall(a)?, matrix(b, (b.shape[last - 1], b.strides[last - 1]))])
}

/// The library ends the process if it is refused working memory, so that much is asked for first.
fn check_room(bytes: usize) -> Result<()> {
    if bytes < CHECKED_BYTES { Ok(()) } else { Scratch::new(bytes.saturating_add(CHECKED_BYTES)).map(drop) }
}

/// Those of the raised exceptions that a dense result bears out.
#[inline]
unsafe fn reported(raised: u8, out: &Arg<'_>) -> Flags {
    if raised == 0 || !out.layout.dtype.is_inexact() {
        return Flags::NONE;
    }
    // SAFETY: the caller vouches for the result.
    let shown = unsafe { visible_exceptions(out) };
    shown & Flags::from_bits(raised)
}

/// A power of two, so that the usual numbers of threads share the blocks evenly.
fn block_count(extent: usize) -> usize {
    1 << (extent / PREFERRED_BLOCK).clamp(2, MOST_BLOCKS).ilog2()
}

/// The library computes on padding too, so only the exceptions that left a mark in the result count.
unsafe fn visible_exceptions(out: &Arg<'_>) -> Flags {
    let dtype = out.layout.dtype;
    (0..out.layout.size()).fold(Flags::NONE, |flags, at| {
        // SAFETY: this is an element of the dense output.
        let (re, im) = unsafe { Scalar::read(dtype, out.host_origin().add(at * dtype.size())) }.number().parts();
        match (re.is_nan() || im.is_nan(), re.is_infinite() || im.is_infinite()) {
            (true, _) => flags | Flags::INVALID | Flags::OVERFLOW,
            (_, true) => flags | Flags::OVERFLOW,
            _ => flags,
        }
    })
}

/// Halves the result until each piece has at most so many multiplications of float32, or is too thin for the library.
fn multiply_in_pieces(dtype: DType, product: Product, most: u64, stop: Stop, routine: &dyn Fn(Product)) {
    let Product { out, a, b, rows, inner, cols } = product;
    let (weight, thinnest) = match dtype.kind() {
        Kind::Complex => (dtype.size() / 2, PREFERRED_BLOCK),
        Kind::Float if dtype != DType::F16 => (dtype.size() / 4, PREFERRED_BLOCK),
        _ => (PLAIN_WEIGHT, BLOCK_ALIGNMENT),
    };
    let is_quick = (rows * cols).saturating_mul(inner).saturating_mul(weight) as u64 <= most;
    if is_quick || rows.max(cols) < 2 * thinnest {
        return routine(product);
    }
    let half = (rows.max(cols) / 2).next_multiple_of(BLOCK_ALIGNMENT).min(rows.max(cols) - thinnest);
    let skip = |matrix: Matrix, stride: isize| Matrix {
        ptr: matrix.ptr.wrapping_offset((half * dtype.size()) as isize * stride),
        ..matrix
    };
    let halves = if rows >= cols {
        [
            Product { rows: half, ..product },
            Product { out: skip(out, out.row), a: skip(a, a.row), rows: rows - half, ..product },
        ]
    } else {
        [
            Product { cols: half, ..product },
            Product { out: skip(out, out.col), b: skip(b, b.col), cols: cols - half, ..product },
        ]
    };
    for half in halves.into_iter().take_while(|_| !stop.is_asked()) {
        multiply_in_pieces(dtype, half, most, stop, routine);
    }
}
