//! Matrix products: the gemm crate for floats and complex numbers, and our own loops for vectors and the rest.
//!
//! The result is cut into blocks by its shape alone, so its bits do not depend on the number of threads.

mod narrow;
mod sums;
mod symmetric;
mod vector;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use half::f16;
use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::{DType, Flags, Kind, Layout, Result, Scalar, Stop};
use smallvec::{SmallVec, smallvec};

use crate::scratch::Scratch;
use crate::threads::Threads;
use symmetric::Strips;
use vector::{Share, VectorProduct};

/// Fewer multiplications than this are not cut into blocks.
const PARALLEL_PRODUCTS: usize = 1 << 18;
const PRODUCTS_IN_A_NANOSECOND: usize = 16;
/// The multiplications in a task of small matrices.
const TASK_PRODUCTS: usize = 1 << 16;
/// Each block packs the whole of one factor again, so blocks are few, and thick enough to repay that.
const PREFERRED_BLOCK: usize = 256;
const BLOCK_ALIGNMENT: usize = 16;
const MOST_BLOCKS: usize = 16;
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

/// Up to this many multiplications take less time than a call of the library.
const TINY_PRODUCTS: usize = 128;
/// In a longer sum of a plain loop, each addition waits too long for the last.
const LONGEST_PLAIN_SUM: usize = 24;
/// A sum of this many terms is better kept in a register than in a row of sums.
const SHORT_SUM: usize = 4;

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
    let longer = rows.max(cols);
    let blocks = if products < PARALLEL_PRODUCTS || count >= MOST_BLOCKS { 1 } else { block_count(longer) };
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
        let parallel = tasks > 1 && threads.would_help(products.saturating_mul(count) / PRODUCTS_IN_A_NANOSECOND);
        threads.run(tasks, parallel, &|tasks| {
            Flags::take();
            tasks.for_each(work);
            raised.fetch_or(Flags::take().bits(), Relaxed);
        });
    };
    // SAFETY: the products lie inside the arrays, and no two jobs write the same block.
    unsafe {
        let whole = Product { rows, cols, ..product(0) };
        if let Some(strips) = Strips::of(whole, dtype.size()).filter(|_| count == 1) {
            share(strips.count(), &|strip| strips.run(strip, |part| multiply_in_pieces(dtype, part, stop)));
        } else if count > 1 || !by_vectors(dtype, &whole, &share) {
            share(jobs.div_ceil(jobs_in_a_task), &|task| {
                (task * jobs_in_a_task..jobs.min((task + 1) * jobs_in_a_task))
                    .for_each(|job| multiply_in_pieces(dtype, product(job), stop));
            });
        }
    }
    // SAFETY: the output is dense and has just been written.
    Ok(unsafe { reported(raised.into_inner() | Flags::take().bits(), out) })
}

/// `out = a @ b` on the calling thread, as [`matmul`] computes it. Each matrix is an address and the elements between its
/// rows and between its columns. Says whether the product was small enough for that.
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

/// Computes a product with a vector, if that is what it is.
unsafe fn by_vectors(dtype: DType, product: &Product, share: &Share<'_>) -> bool {
    // SAFETY: the caller vouches for the product, and each arm has its element type.
    unsafe {
        match dtype {
            DType::F32 => VectorProduct::<f32>::of(product).is_some_and(|product| product.run(share)),
            DType::F64 => VectorProduct::<f64>::of(product).is_some_and(|product| product.run(share)),
            DType::C64 => VectorProduct::<gemm::c32>::of(product).is_some_and(|product| product.run(share)),
            DType::C128 => VectorProduct::<gemm::c64>::of(product).is_some_and(|product| product.run(share)),
            _ => false,
        }
    }
}

/// Halves the result until each piece is quick, or too thin for the library.
unsafe fn multiply_in_pieces(dtype: DType, product: Product, stop: Stop) {
    let Product { out, a, b, rows, inner, cols } = product;
    let (weight, thinnest) = match dtype.kind() {
        Kind::Complex => (dtype.size() / 2, PREFERRED_BLOCK),
        Kind::Float if dtype != DType::F16 => (dtype.size() / 4, PREFERRED_BLOCK),
        _ => (PLAIN_WEIGHT, BLOCK_ALIGNMENT),
    };
    let is_quick = (rows * cols).saturating_mul(inner).saturating_mul(weight) as u64 <= PIECE_PRODUCTS;
    if is_quick || rows.max(cols) < 2 * thinnest {
        // SAFETY: the caller vouches for the product.
        return unsafe { multiply(dtype, product) };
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
        // SAFETY: each half lies inside the product.
        unsafe { multiply_in_pieces(dtype, half, stop) };
    }
}

unsafe fn multiply(dtype: DType, product: Product) {
    let is_tiny = (product.rows * product.cols).saturating_mul(product.inner) <= TINY_PRODUCTS;
    // SAFETY: each arm has the element type of `dtype`; signed integers wrap to the same bits as unsigned ones.
    unsafe {
        if (!is_tiny || product.inner > LONGEST_PLAIN_SUM)
            && by_vectors(dtype, &product, &|tasks, work| (0..tasks).for_each(work))
        {
            return;
        }
        match dtype {
            DType::F32 if is_tiny => plain(product, |sum, a: f32, b| sum + a * b, |sum: f32| sum),
            DType::F64 if is_tiny => plain(product, |sum, a: f64, b| sum + a * b, |sum: f64| sum),
            DType::C64 if is_tiny => plain(product, |sum, a: gemm::c32, b| sum + a * b, |sum: gemm::c32| sum),
            DType::C128 if is_tiny => plain(product, |sum, a: gemm::c64, b| sum + a * b, |sum: gemm::c64| sum),
            DType::F32 if narrow::multiply::<f32>(&product) => {}
            DType::F64 if narrow::multiply::<f64>(&product) => {}
            DType::F32 => tuned(product, 0.0f32, 1.0),
            DType::F64 => tuned(product, 0.0f64, 1.0),
            DType::C64 => tuned(product, gemm::c32::ZERO, gemm::c32::ONE),
            DType::C128 => tuned(product, gemm::c64::ZERO, gemm::c64::ONE),
            DType::F16 => plain(product, |sum, a: f16, b: f16| sum + a.to_f32() * b.to_f32(), f16::from_f32),
            DType::Bool => plain(product, |any: u8, a: u8, b: u8| any | u8::from(a != 0) & u8::from(b != 0), |any| any),
            DType::U8 | DType::I8 => plain(product, |sum, a: u8, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
            DType::U16 | DType::I16 => plain(product, |sum, a: u16, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
            DType::U32 | DType::I32 => plain(product, |sum, a: u32, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
            DType::U64 | DType::I64 => plain(product, |sum, a: u64, b| a.wrapping_mul(b).wrapping_add(sum), |sum| sum),
        }
    }
}

unsafe fn tuned<T: 'static>(Product { out, a, b, rows, inner, cols }: Product, zero: T, one: T) {
    // SAFETY: the caller's matrices hold elements of `T` in these shapes.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            rows, cols, inner,
            out.ptr.cast::<T>(), out.col, out.row, false,
            a.ptr.cast::<T>(), a.col, a.row,
            b.ptr.cast::<T>(), b.col, b.row,
            zero, one, false, false, false, gemm::Parallelism::None,
        )
    };
}

unsafe fn plain<T: Copy, Sum: Copy + Default>(
    product: Product,
    add: impl Fn(Sum, T, T) -> Sum,
    finish: impl Fn(Sum) -> T,
) {
    let Product { out, a, b, rows, inner, cols } = product;
    if cols == 1 || inner <= SHORT_SUM {
        for (row, col) in (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col))) {
            // SAFETY: all indices lie inside the caller's matrices, which hold elements of `T`.
            unsafe {
                let sum = (0..inner).fold(Sum::default(), |sum, k| add(sum, *a.at(row, k), *b.at(k, col)));
                *out.at(row, col) = finish(sum);
            }
        }
        return;
    }
    let mut storage: SmallVec<[Sum; 16]> = smallvec![Sum::default(); cols];
    let sums = &mut storage[..];
    for row in 0..rows {
        // SAFETY: all indices lie inside the caller's matrices, which hold elements of `T`.
        unsafe {
            for k in 0..inner {
                let factor = *a.at(row, k);
                sums.iter_mut().enumerate().for_each(|(col, sum)| *sum = add(*sum, factor, *b.at(k, col)));
            }
            sums.iter_mut().enumerate().for_each(|(col, sum)| *out.at(row, col) = finish(std::mem::take(sum)));
        }
    }
}
