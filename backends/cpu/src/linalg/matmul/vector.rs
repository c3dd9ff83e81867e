//! Matrix-vector and dot products. They are bound by memory, and the library neither streams nor shares them.

use std::ops::Range;

use ndfuse_core::Stop;

use super::Product;
use super::sums::{Element, processor_fuses, sums_of, total};
use crate::scratch::Scratch;

/// The rows that are read side by side: for dot products, and to be added up.
const ROWS: usize = 4;
const ADDED_ROWS: usize = 8;
/// The sums in flight in one dot product whose elements lie apart.
const STRANDS: usize = 8;
/// Shorter dot products of dense rows are mostly their final sum, and the library does them better, but for the very
/// short.
const SHORTEST_DOT: usize = 64;
const VERY_SHORT_DOT: usize = 12;
const CACHE_LINE: usize = 64;
const TASK_BYTES: usize = 1 << 17;
pub const MOST_TASKS: usize = 32;
/// A task that takes part of the summed axis has results of its own, so it must sum at least this many terms in each.
pub const FEWEST_TERMS: usize = 64;

/// Calls its second argument once with each number below its first, perhaps on several threads.
pub type Share<'a> = dyn Fn(usize, &(dyn Fn(usize) + Sync)) + 'a;

/// `out[o] = Σ matrix[o * across + k * along] * vector[k * step]`.
pub struct VectorProduct<T> {
    out: *mut T,
    matrix: *const T,
    vector: *const T,
    across: isize,
    along: isize,
    step: isize,
    outputs: usize,
    terms: usize,
}

// SAFETY: it holds only addresses; tasks write different results.
unsafe impl<T> Sync for VectorProduct<T> {}

impl<T: Element> VectorProduct<T> {
    /// `None` unless one side is a vector, the library is no better, and the processor multiplies and adds in one step.
    pub fn of(&Product { out, a, b, rows, inner: terms, cols }: &Product) -> Option<VectorProduct<T>> {
        let (matrix, across, along, vector, step) = match (rows, cols) {
            (_, 1) => (a.ptr, a.row, a.col, b.ptr, b.row),
            (1, _) => (b.ptr, b.col, b.row, a.ptr, a.col),
            _ => return None,
        };
        let (out, matrix, vector) = (out.ptr.cast(), matrix.cast_const().cast(), vector.cast_const().cast());
        let product = VectorProduct { out, matrix, vector, across, along, step, outputs: rows * cols, terms };
        let suits_library = along == 1 && product.outputs > 1 && (VERY_SHORT_DOT + 1..SHORTEST_DOT).contains(&terms);
        (processor_fuses() && !suits_library).then_some(product)
    }

    fn adds_rows(&self) -> bool {
        self.across == 1 && self.outputs > 1 && !self.takes_dots()
    }

    fn takes_dots(&self) -> bool {
        self.along == 1 && self.step == 1 && self.terms >= SHORTEST_DOT
    }

    /// Computes the product, unless working memory is refused. Says whether it did.
    ///
    /// # Safety
    /// The product's matrices are valid, hold `T`, and its result is dense and nobody else's.
    pub unsafe fn run(&self, share: &Share<'_>) -> bool {
        if self.along == 1 && self.step != 1 && self.terms >= SHORTEST_DOT && self.outputs > 1 {
            // SAFETY: these are the vector's elements, and their dense copy outlives the product.
            return unsafe {
                let dense: Vec<T> =
                    (0..self.terms as isize).map(|term| *self.vector.offset(term * self.step)).collect();
                VectorProduct { vector: dense.as_ptr(), step: 1, ..*self }.run(share)
            };
        }
        let wanted = (self.outputs.saturating_mul(self.terms) / (TASK_BYTES / size_of::<T>())).clamp(1, MOST_TASKS);
        let piece = |extent: usize, tasks: usize, task: usize| task * extent / tasks..(task + 1) * extent / tasks;
        let count = wanted.min(self.terms / FEWEST_TERMS);
        if count < 2 || (!self.adds_rows() && self.outputs >= wanted * ROWS) {
            share(wanted, &|task| {
                let outputs = piece(self.outputs, wanted, task);
                // SAFETY: these results are this task's alone.
                unsafe { self.compute(self.out.add(outputs.start), outputs, 0..self.terms) }
            });
            return true;
        }
        // A power of two is shared evenly by the usual numbers of threads. Each part has cache lines of its own.
        let (count, pitch) = (1 << count.ilog2(), self.outputs.next_multiple_of(CACHE_LINE / size_of::<T>()));
        let Ok(room) = Scratch::new(count * pitch * size_of::<T>()) else { return false };
        let parts = VectorProduct { out: room.ptr().cast::<T>(), ..*self };
        share(count, &|task| {
            // SAFETY: the task's part has room for every result.
            unsafe { parts.compute(parts.out.add(task * pitch), 0..self.outputs, piece(self.terms, count, task)) };
        });
        if Stop::current().is_asked() {
            return true;
        }
        // SAFETY: the result is dense, and every task has written its part.
        unsafe {
            let out = std::slice::from_raw_parts_mut(self.out, self.outputs);
            let part = |task: usize| std::slice::from_raw_parts(parts.out.add(task * pitch), self.outputs);
            out.copy_from_slice(part(0));
            (1..count)
                .for_each(|task| out.iter_mut().zip(part(task)).for_each(|(total, &part)| *total = *total + part));
        }
        true
    }

    /// The row for a term, given that for the first, and its factor.
    #[inline(always)]
    unsafe fn scaled_row(&self, first: *const T, term: usize) -> (*const T, T) {
        // SAFETY: the caller's term is one of the vector's.
        (first.wrapping_offset(term as isize * self.along), unsafe { *self.vector.offset(term as isize * self.step) })
    }

    /// Writes these outputs, summed over these terms, from `out` on.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    unsafe fn compute(&self, out: *mut T, outputs: Range<usize>, terms: Range<usize>) {
        let at = |output: usize, term: usize| {
            self.matrix.wrapping_offset(output as isize * self.across + term as isize * self.along)
        };
        // SAFETY: `of` found the features, every index is in range, and the runs that are taken as slices are dense.
        unsafe {
            let out = std::slice::from_raw_parts_mut(out, outputs.len());
            if self.takes_dots() {
                let vector = std::slice::from_raw_parts(self.vector.add(terms.start), terms.len());
                let row = |output: usize| at(outputs.start + output, terms.start);
                let (groups, rest) = out.as_chunks_mut::<ROWS>();
                for (group, results) in groups.iter_mut().enumerate() {
                    *results = T::dots::<ROWS, 8>(std::array::from_fn(|k| row(group * ROWS + k)), vector);
                }
                for (k, result) in rest.iter_mut().enumerate() {
                    [*result] = T::dots::<1, 32>([row(groups.len() * ROWS + k)], vector);
                }
                return;
            }
            if !self.adds_rows() {
                let factors = |output: usize, term: usize| {
                    let term = terms.start + term;
                    (*at(outputs.start + output, term), *self.vector.offset(term as isize * self.step))
                };
                let (groups, rest) = out.as_chunks_mut::<ROWS>();
                for (group, results) in groups.iter_mut().enumerate() {
                    *results = sums_of(terms.len(), |row, term| factors(group * ROWS + row, term));
                }
                let rounds = terms.len() / STRANDS;
                for (output, result) in (groups.len() * ROWS..).zip(rest) {
                    let strands: [T; STRANDS] = sums_of(rounds, |strand, at| factors(output, at * STRANDS + strand));
                    let [tail] = sums_of(terms.len() % STRANDS, |_, at| factors(output, rounds * STRANDS + at));
                    *result = total(strands) + tail;
                }
                return;
            }
            out.fill(T::default());
            let (first, mut rows) = (at(outputs.start, 0), [(std::ptr::null(), T::default()); ADDED_ROWS]);
            let whole = terms.start + terms.len() / ADDED_ROWS * ADDED_ROWS;
            for term in (terms.start..whole).step_by(ADDED_ROWS) {
                for (row, term) in rows.iter_mut().zip(term..) {
                    *row = self.scaled_row(first, term);
                }
                T::add_rows(out, rows);
            }
            for term in whole..terms.end {
                T::add_rows(out, [self.scaled_row(first, term)]);
            }
        }
    }
}
